"""Turn a table of series, flags and words into the task of a forecast."""

from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from typing import Any

import pandas as pd
from pandas.api.types import is_numeric_dtype

from ...planners.recipes.forecasting.models import FAMILIES
from ...planners.recipes.forecasting.pretrained import with_room
from ...runtime.errors import DSAgentError, listed, suggest
from ...runtime.forecasting.grid import Grid, distinct_rows
from ...runtime.forecasting.wide import SERIES, TIME, VALUE, time_labels
from ...runtime.problem import Problem
from ...settings import DEFAULTS, Options
from ...tables.competition import Source
from ...task.findings import Finding, flag
from ...task.forecasting import metrics
from ...task.forecasting.backtests import origins_of, sized
from ...task.forecasting.findings import series_findings
from ...task.forecasting.layout import SHARED_SETTINGS, Series, long_frame, read_series
from ...task.forecasting.recognising import (
    evident_series,
    series_columns,
    time_columns,
    unindexed,
)
from ...task.forecasting.spacing import Irregular, grid_of
from ...task.metrics.metric import metric_name
from ...task.sizing import power_of
from ...task.table import named_columns
from ...task.task import FORECAST_SETTINGS, Task
from ..instructions import unheeded
from ..target import target_of
from ..words import metrics_named, sentences
from . import words as read

# Twice as many fits are affordable with twice the usual time, or with few rows.
FOLDS, FEW_ROWS = 2, 2_000
FEWEST_TIME_COLUMNS = 6
ROWS_ONLY = {field.name for field in fields(Task)} - {*SHARED_SETTINGS, *FORECAST_SETTINGS}
ROWS_ONLY = (ROWS_ONLY | {"keep", "cost", "engine", "tables"}) & DEFAULTS.keys()


def is_forecast(source: Source, target: Sequence[Any], words: str, options: Options) -> bool:
    """A horizon makes a forecast. So do words that name one, where the table has times."""
    if options.horizon is not None:
        return True
    reach = read.reach_named(words)
    if reach is None or _rows_only(options) or read.asks_of_rows(words, reach):
        return False
    if options.kind not in (None, "regression") or source.competition or source.tables:
        return False
    if _holds_answer(source.frame):
        return False
    source = _unindexed(source, options)
    try:
        task = _shaped(source, target, words, options)
        frame = long_frame(source.frame, task)
        y = frame[task.target[0]]
        if y.nunique() <= 2 or not y.dropna().head(100).astype(str).str.contains(r"\d").all():
            return False
        is_asked = read.FORECASTS.search(words) or options.series
        return bool(is_asked or evident_series(frame, task.target[0], task.time))
    except DSAgentError:
        return False


def understand_forecast(
    source: Source, target: Sequence[Any], words: str, options: Options
) -> tuple[Task, tuple[Finding, ...], str]:
    """Return the task, its findings and a summary. Flags decide, then words, then the values."""
    if stray := _rows_only(options):
        raise DSAgentError(f"`{stray[0]}` does not apply to a forecast. Remove it.")
    for family in (family for family in options.models if family not in FAMILIES):
        raise DSAgentError(f"A forecast has no model {family!r}. {suggest(family, FAMILIES)}")
    flat = _unindexed(source, options)
    task = _shaped(flat, target, words, options)
    frame = long_frame(flat.frame, task)
    grid = _grid(frame, task, words)
    task = replace(task, series=task.series or _series(frame, task, words))
    reach = read.reach_named(words)
    task = replace(
        task,
        spacing=grid.spacing,
        horizon=options.horizon or (reach.steps(grid) if reach else None),
    )
    task = replace(task, known=task.known or _known(frame, task, grid, words))
    series = read_series(source.frame, task)
    series = replace(series, task=sized(series, power_of(options)))
    series = replace(series, task=with_room(series, options))
    findings = (
        *_unheeded(series, words, options),
        *(Finding("reading", None, note) for note in source.notes),
        *series_findings(series),
    )
    return series.task, findings, _summary(series, source.label)


def _rows_only(options: Options) -> list[str]:
    return sorted(name for name in ROWS_ONLY if getattr(options, name) != DEFAULTS[name])


def _holds_answer(frame: pd.DataFrame) -> bool:
    """A column such as "sales_next_week" makes the question one of rows."""
    return any(word in name.casefold() for name in frame for word in ("next", "tomorrow", "ahead"))


def _shaped(source: Source, target: Sequence[Any], words: str, options: Options) -> Task:
    """Return the task with its target and time, and the shape of the table."""
    frame = source.frame
    named = [*metrics_named(words, frame.columns), None][0]
    metric = options.metric or read.metric_named(words) or named or metrics.DEFAULT
    task = Task(
        tuple(map(str, target)),
        options.kind or "regression",  # type: ignore[arg-type]
        metrics.own_name(metric) or (metric_name(metric) if isinstance(metric, str) else metric),
        ignore=named_columns(options.ignore, frame.columns, "ignore"),
        models=options.models,
        folds=options.folds or FOLDS * (1 + (power_of(options) >= 2 or len(frame) < FEW_ROWS)),
        seed=options.seed,
        horizon=options.horizon or 1,
        series=tuple(map(str, options.series)),
        known=named_columns(options.known, frame.columns, "known"),
        spacing=options.spacing,
        seasons=options.seasons or None,
        absent=options.absent,  # type: ignore[arg-type]
        duplicates=options.duplicates,  # type: ignore[arg-type]
    )
    is_absent = not any(name in frame for name in (*task.target, *options.time))
    if is_absent and len(time_labels(frame.columns)) >= FEWEST_TIME_COLUMNS:
        return replace(
            task, wide="times", target=task.target or (VALUE,), time=options.time or (TIME,)
        )
    taken = (*task.target, *task.series, *task.known, *task.ignore)
    time = named_columns(options.time, frame.columns, "time") or next(
        time_columns(frame, taken), ()
    )
    if not time:
        raise DSAgentError(f"No column looks like the time. Name it, as in {flag('time', 'COL')}.")
    task = replace(task, time=time)
    targets = named_columns(target, frame.columns, "target") or _targets(source, task, words)
    if len(targets) == 1:
        return replace(task, target=targets)
    if task.series or frame.duplicated(list(time)).mean() > 0.5:
        raise DSAgentError(
            f"A forecast of many series has one target, not {listed(targets)}. Forecast each in a "
            "run of its own."
        )
    others = tuple(name for name in frame if name not in (*targets, *time, *task.known))
    return replace(task, wide="series", target=(VALUE,), series=(SERIES,), ignore=others)


def _unindexed(source: Source, options: Options) -> Source:
    return replace(source, frame=unindexed(source.frame, (*options.time, *options.series)))


def _targets(source: Source, task: Task, words: str) -> tuple[str, ...]:
    taken = (*task.time, *task.series, *task.known, *task.ignore)
    rest = source.frame[[name for name in source.frame if name not in taken]]
    try:
        return target_of(replace(source, frame=rest), read.goal_of(words))
    except DSAgentError:
        numbers = [name for name in rest if is_numeric_dtype(rest[name])]
        numbers = [name for name in numbers if name not in read.series_named(words, numbers)]
        asks_for_all = read.EACH.search(words) and numbers == list(rest)
        if len(numbers) == 1 or (asks_for_all and not source.frame.duplicated(task.time).any()):
            return tuple(numbers)
        raise


def _series(frame: pd.DataFrame, task: Task, words: str) -> tuple[str, ...]:
    taken = (*task.target, *task.time, *task.known, *task.ignore)
    if named := read.series_named(words, [name for name in frame if name not in taken]):
        return tuple(named)
    if task.duplicates or "total" in words.casefold().split():
        return ()
    if (found := series_columns(frame, task.time, taken)) is None:
        raise DSAgentError(
            f"Several rows share each {listed(task.time)}, and no columns tell them apart. Name "
            f"the series with {flag('series', 'COL')}, or add them all up with "
            f"{flag('duplicates', 'sum')}."
        )
    return found


def _grid(frame: pd.DataFrame, task: Task, words: str) -> Grid:
    try:
        return grid_of(frame, task.time, task.spacing)
    except Irregular:
        reach = read.reach_named(words)
        spacing = read.pace_named(words, list(frame))
        spacing = spacing or (read.UNITS[reach.unit][0] if reach and reach.unit else None)
        if spacing is None:
            raise
        return grid_of(frame, task.time, spacing)


def _known(frame: pd.DataFrame, task: Task, grid: Grid, words: str) -> tuple[str, ...]:
    """Take those that the words name, and those filled in for rows beyond the last target."""
    taken = (*task.target, *task.time, *task.series, *task.ignore)
    if not (others := [name for name in frame if name not in taken]):
        return ()
    steps = pd.Series(grid.positions(frame))
    later = (steps > steps[frame[task.target[0]].notna().to_numpy()].max()).to_numpy()
    filled = [name for name in others if later.any() and frame[name][later].notna().all()]
    if filled and task.series:
        series = distinct_rows(frame[list(task.series)])[0]
        filled = [name for name in filled if frame[name].groupby(series).nunique().max() > 1]
    return tuple(dict.fromkeys([*read.known_named(words, others), *filled]))


def _unheeded(series: Series, words: str, options: Options) -> Iterator[Finding]:
    task, grid, columns = series.task, series.layout.grid, list(series.frame)
    if (reach := read.reach_named(words)) and reach.steps(grid) != task.horizon:
        remedy = f"The horizon is {grid.steps(series.layout.horizon)}, as the flag gives it."
        yield Finding("instruction", None, f'Not acted on: "{reach.quote.strip()}". {remedy}')
    if (pace := read.pace_named(words, columns)) and pace != grid.unit and grid.unit:
        remedy = f"One step is {grid.steps(1)}. To change that, use {flag('spacing', pace)}."
        yield Finding("instruction", None, f"Not acted on: the pace that the words name. {remedy}")
    rest = [
        sentence
        for sentence in sentences(read.without_reach(words))
        if not set(read.known_named(sentence, columns)) & set(task.known)
        and read.metric_named(sentence) != task.metric
    ]
    if not task.wide:
        goals = [read.goal_of(sentence) for sentence in rest]
        yield from unheeded(
            " ".join(goals), columns, task, Problem(task.target, "regression"), options
        )


def _summary(series: Series, label: str) -> str:
    task, layout, panel = series.task, series.layout, series.panel
    grid, count = layout.grid, len(panel.keys)
    each = f" for each of {count:,} series by {listed(task.series)}" if task.series else ""
    sentences = [
        f"Forecasting {layout.target!r} {grid.steps(layout.horizon)} ahead{each}, from the "
        f"{grid.steps(panel.end)} of {label} up to {grid.label(panel.first + panel.end - 1)}."
    ]
    if task.seasons:
        sentences.append(f"A season is {' or '.join(map(grid.steps, task.seasons))}.")
    if task.known:
        sentences.append(f"Known ahead: {listed(task.known)}.")
    sample = f", each of {task.sample:,} series" if task.sample else ""
    backtests = len(origins_of(series))
    sentences.append(f"Scored by {metric_name(task.metric)} on {backtests} backtests{sample}.")
    return " ".join(sentences)
