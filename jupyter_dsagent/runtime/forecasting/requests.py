"""The rows that a forecast is wanted for, placed on a panel."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..errors import DSAgentError, counted, listed
from ..spelling.changes import size_surprises
from .panel import Layout, Panel, require

NEW = -1
ROWS_READ = 1_000


@dataclass(frozen=True)
class Request:
    rows: pd.DataFrame  # the series and time columns of the answer
    series: np.ndarray  # each row's series in the panel; NEW where it has no history
    ahead: np.ndarray
    origins: np.ndarray  # of each series in the panel
    panel: Panel  # with the known columns' future values


def next_steps(layout: Layout, panel: Panel) -> Request:
    """Ask for the `horizon` steps after each series' last value."""
    ends = panel.ends
    origins = np.where(ends > 0, ends, panel.end)
    series, ahead = np.divmod(np.arange(len(origins) * layout.horizon), layout.horizon)
    steps = origins[series] + ahead
    wanted = np.ones(len(series), dtype=bool)
    if layout.known:
        # Rows of the history that have no target yet may give the known columns.
        width = panel.values[layout.target].shape[1]
        given = [panel.values[name][series, steps.clip(max=width - 1)] for name in layout.known]
        wanted = (steps < width) & ~np.isnan(given).all(axis=0)
        if not wanted[steps >= panel.end].any():
            columns = [*layout.series, *layout.grid.columns, *layout.known]
            raise DSAgentError(
                f"The forecast needs the future values of {listed(layout.known)}. Give `future`, "
                f"a table of the rows wanted with the columns {listed(columns)}."
            )
    series, ahead, steps = series[wanted], ahead[wanted], steps[wanted]
    rows = panel.keys.take(series).reset_index(drop=True)
    rows = rows.assign(**layout.grid.written(steps + panel.first))
    return Request(rows, np.where(ends[series] > 0, series, NEW), ahead + 1, origins, panel)


def given_steps(layout: Layout, panel: Panel, future: pd.DataFrame) -> Request:
    """Ask for the rows of `future`, in their order."""
    columns = [*layout.series, *layout.grid.columns]
    require(future, [*columns, *layout.known], "`future`")
    positions = layout.grid.positions(future)
    if timeless := int(np.isnan(positions).sum()):
        raise DSAgentError(
            f"`future` has no usable time in {counted(timeless, 'row')}. Fill in "
            f"{listed(layout.grid.columns)}, or drop those rows."
        )
    steps, ends = positions.astype(np.int64) - panel.first, panel.ends
    codes, keys = layout.identify(future)
    series = layout.labels(panel.keys).get_indexer(layout.labels(keys))[codes]
    series = np.where(ends[series] > 0, series, NEW)
    old = series != NEW
    # A series goes on from its last value if that reaches all of its rows, and else across a gap.
    span = pd.Series(steps[old]).groupby(series[old]).agg(["min", "max"]).reindex(range(len(ends)))
    across = np.clip(span["min"].fillna(0).to_numpy(dtype=np.int64), ends, panel.end)
    origins = np.where(span["max"] < ends + layout.horizon, ends, across)
    starts = np.where(old, origins[series], panel.end)
    _check_reach(layout, panel, steps, starts)
    values = dict(panel.values)
    for name in layout.known:
        values[name] = np.pad(values[name], ((0, 0), (0, layout.horizon)), constant_values=np.nan)
        cells, given = (series[old], steps[old]), layout.numbers(future, name)[old]
        values[name][cells] = given
        if not np.array_equal(values[name][cells], given, equal_nan=True):
            raise DSAgentError(
                f"`future` gives more than one {name!r} for the same series and step. Keep one "
                "row for each, and forecast each scenario in a call of its own."
            )
    rows = future[columns].reset_index(drop=True)
    return Request(rows, series, steps - starts + 1, origins, replace(panel, values=values))


def other_units(layout: Layout, rows: pd.DataFrame) -> Iterator[tuple[str, str]]:
    """Yield each known column whose numbers are of quite another size than in training."""
    for column in layout.schema.select(layout.known).fields:
        if column.type in ("integer", "number"):
            numbers = layout.numbers(rows[:: len(rows) // ROWS_READ + 1], column.name).tolist()
            for text in size_surprises(column.name, numbers, column.span):
                yield column.name, text


def _check_reach(layout: Layout, panel: Panel, steps: np.ndarray, origins: np.ndarray) -> None:
    faults = {
        "is already in the history. Leave it out, or give a `history` that ends before it": (
            steps < origins
        ),
        f"is beyond the horizon of {layout.grid.steps(layout.horizon)}. Give a later `history`, "
        "or search again with a longer horizon": steps >= origins + layout.horizon,
    }
    for fault, rows in faults.items():
        if rows.any():
            row = rows.argmax()
            time, last = (
                layout.grid.label(n + panel.first) for n in (steps[row], origins[row] - 1)
            )
            raise DSAgentError(
                f"{counted(int(rows.sum()), 'row')} of `future` cannot be forecast. Counting from "
                f"{last}, the time {time} {fault}."
            )
