"""Check a forecast's task against its table, fill in what it leaves open, and read the panel."""

from dataclasses import dataclass, fields, replace

import numpy as np
import pandas as pd
from pandas.api.types import is_hashable

from ...runtime.coercion import to_text
from ...runtime.errors import DSAgentError, listed
from ...runtime.forecasting.grid import Grid, distinct_rows
from ...runtime.forecasting.panel import Layout, Panel
from ...runtime.forecasting.wide import stacked, with_index
from ...runtime.labels import clean_numbers
from ...runtime.schema import Schema, as_frame
from ..findings import flag
from ..table import named_columns
from ..task import FORECAST_SETTINGS, Task
from .spacing import grid_of, seasons_of

SHARED_SETTINGS = (
    "target",
    "kind",
    "metric",
    "ignore",
    "models",
    "folds",
    "time",
    "sample",
    "seed",
)
MOST_HORIZON = 2_000
# Text with more values than this tells a model nothing of the next step.
MOST_LEVELS = 1_000
# Repeats rarer than this are slips, or the hour at which clocks go back.
RARE_REPEATS = 0.02
FEWEST_ABSENT = 0.03
OVERLAP = 0.25  # the most that two files share, of all steps


@dataclass(frozen=True, eq=False)
class Series:
    """A table of series, read under a task in which nothing is left open."""

    task: Task
    frame: pd.DataFrame  # long
    layout: Layout
    panel: Panel
    unread: tuple[str, ...]  # text columns that are too varied to be used


def read_series(data: pd.DataFrame, task: Task) -> Series:
    _check_settings(task)
    frame = long_frame(as_frame(data), task)
    task = _resolved(task, frame)
    assert task.horizon is not None
    (target,), horizon = task.target, task.horizon
    grid = grid_of(frame, task.time, task.spacing)
    series = (
        distinct_rows(frame[list(task.series)])[0] if task.series else np.zeros(len(frame), int)
    )
    taken = {target, *task.time, *task.series, *task.known, *task.ignore}
    others = [name for name in frame if name not in taken]
    if nested := [name for name in (*task.known, *others) if not _is_flat(frame[name])]:
        raise DSAgentError(
            f"A forecast cannot use the lists or dicts in {listed(nested)}. Leave them out with "
            f"{flag('ignore', *nested)}."
        )
    static = [name for name in others if _is_constant(frame[name], series)]
    schema = Schema.of(frame[[*task.series, *task.known, *others]], beside=frame.columns)
    levels = {f.name: _levels(frame, schema, f.name) for f in schema.fields if f.type == "text"}
    unread = [n for n in others if n not in static and len(levels.get(n, ())) > MOST_LEVELS]
    if task.duplicates is None or task.absent is None:
        task = _with_rules(task, frame, grid, series)
    del series
    layout = Layout(
        target,
        grid,
        horizon,
        (),
        schema.select(name for name in schema.columns if name not in unread),
        series=task.series,
        known=task.known,
        static=tuple(static),
        past=tuple(name for name in others if name not in (*static, *unread)),
        levels=tuple((name, each) for name, each in levels.items() if name not in unread),
        absent=task.absent or "gap",
        duplicates=task.duplicates or "mean",
        wide=task.wide,
        ignore=task.ignore,
        examples=task.examples or Layout.examples,
    )
    panel = layout.read(frame)
    length = usual_length(panel)
    seasons = seasons_of(grid, length, horizon) if task.seasons is None else task.seasons
    lookback = task.lookback or _lookback(seasons, horizon, panel.end)
    if lookback < max(seasons, default=1):
        raise DSAgentError(f"A lookback of {lookback} is less than a season. Make it longer.")
    task = replace(task, spacing=grid.spacing, seasons=seasons, lookback=lookback)
    layout = replace(layout, seasons=seasons, lookback=lookback)
    return Series(task, frame, layout, panel, tuple(unread))


def long_frame(frame: pd.DataFrame, task: Task) -> pd.DataFrame:
    frame = with_index(frame, (*task.time, *task.series, *task.known, *task.ignore))
    if task.wide is None:
        return frame
    if task.wide == "series" and len(task.series) != 1:
        raise DSAgentError('With `wide = "series"`, `series` is one name, for the new column.')
    others = (*task.known, *task.ignore)
    return stacked(frame, task.wide, task.target[0], task.time[0], task.series, others)


def usual_length(panel: Panel) -> float:
    """The steps from the start of a typical series to the end of the table."""
    starts = panel.starts
    return float(np.median(panel.end - starts[starts < panel.end]))


def _check_settings(task: Task) -> None:
    for field in fields(Task):
        is_ours = field.name in (*SHARED_SETTINGS, *FORECAST_SETTINGS)
        if not is_ours and getattr(task, field.name) != field.default:
            raise DSAgentError(f"`{field.name}` does not apply to a forecast. Remove it.")
    if task.kind != "regression" or len(task.target) != 1:
        raise DSAgentError(
            "A forecast is of one column of numbers. Name one target, and leave `kind` at "
            '"regression", or remove `horizon`.'
        )
    if not task.time:
        raise DSAgentError("A forecast needs the column that holds its times. Name it as `time`.")
    if task.fold_column:
        raise DSAgentError("A forecast is scored by backtests. Give `folds` a count, or remove it.")
    if (task.horizon or 0) > MOST_HORIZON:
        raise DSAgentError(f"The longest horizon is {MOST_HORIZON:,} steps. Use a coarser spacing.")


def _resolved(task: Task, frame: pd.DataFrame) -> Task:
    uses = ("target", "time", "series", "known", "ignore")
    names = {use: named_columns(getattr(task, use), frame.columns, use) for use in uses}
    for name in frame:
        if len(both := [use for use in uses if name in names[use]]) > 1:
            raise DSAgentError(f"{name!r} is given as {listed(both)}. Keep it in one of them.")
    return replace(task, **names)  # type: ignore[arg-type]


def _is_flat(column: pd.Series) -> bool:
    return column.dtype != object or all(map(is_hashable, column))


def _is_constant(column: pd.Series, series: np.ndarray) -> bool:
    codes = pd.Series(pd.factorize(column)[0]).where(lambda codes: codes >= 0).groupby(series)
    return not (codes.min() < codes.max()).any()


def _levels(frame: pd.DataFrame, schema: Schema, name: str) -> tuple[str, ...]:
    distinct = schema.select([name]).conform(distinct_rows(frame[[name]])[1])[name]
    return tuple(sorted(to_text(distinct).dropna().unique()))


def _with_rules(task: Task, frame: pd.DataFrame, grid: Grid, series: np.ndarray) -> Task:
    """Decide what several rows for one time mean, and what none means."""
    y = clean_numbers(frame[task.target[0]]).to_numpy(dtype=float, na_value=np.nan)
    steps = grid.positions(frame)
    if not (timed := ~np.isnan(steps)).all():
        y, steps, series = y[timed], steps[timed], series[timed]
    spans = pd.Series(steps).groupby(series).agg(["min", "max"])
    cells = series * (np.ptp(steps) + 1) + steps
    distinct = 1 + np.count_nonzero(np.diff(np.sort(cells)))
    absent = 1 - distinct / (spans["max"] - spans["min"] + 1).sum()
    duplicates = task.duplicates or "mean"
    if task.duplicates is None and distinct < (1 - RARE_REPEATS) * len(cells):
        different = len(pd.DataFrame({"cell": cells, "y": y}).drop_duplicates())
        is_copies = different < (1 + RARE_REPEATS) * distinct and len(np.unique(y)) > 2
        # Transactions would repeat all along, and two files that overlap do so in one stretch.
        repeated = np.unique(steps[pd.Series(cells).duplicated()])
        is_overlap = absent < FEWEST_ABSENT and len(repeated) < OVERLAP * (np.ptp(steps) + 1)
        duplicates = "mean" if is_copies or is_overlap else "sum"
    # Sales are often recorded only when there are any: the table then holds 1s, and never a 0.
    are_counts = bool(np.mean(y == 1) > 0.05 and not (np.nan_to_num(y) % 1).any())
    is_plain = duplicates == "sum" or (are_counts and absent > FEWEST_ABSENT and np.nanmin(y) > 0)
    return replace(
        task, duplicates=duplicates, absent=task.absent or ("zero" if is_plain else "gap")
    )


def _lookback(seasons: tuple[int, ...], horizon: int, steps: int) -> int:
    longest = max(seasons, default=1)
    wanted = max(min(5 * longest, max(longest * 2 + 28, 840)), min(4 * horizon, 1_000), 120)
    return max(min(wanted, steps), 2 * longest, 24)
