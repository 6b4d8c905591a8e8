"""Signs that a history is not all there, which would mislead a forecast without any error."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from .grid import Grid, distinct_rows
from .panel import Layout, Panel

# The last step is unfinished if its rows stop this share of a step before those of most others.
SHORT_BY = 0.1
FEWEST_STEPS = 8  # to tell what is usual from


def doubts(layout: Layout, panel: Panel, frame: pd.DataFrame) -> Iterator[str]:
    """`frame` is the long table that `panel` was read from."""
    times = _times(layout.grid, frame.loc[frame[layout.target].notna(), list(layout.grid.columns)])
    yield from _unfinished(layout, times)
    yield from _hole(layout, times["step"])
    yield from _last_zeros(layout, panel)


def has_finer_times(grid: Grid, frame: pd.DataFrame) -> bool:
    """Whether a step takes in several of the table's times, as a week does days."""
    steps = _times(grid, frame)["step"]
    return len(steps) > 1.5 * steps.nunique()


def _times(grid: Grid, frame: pd.DataFrame) -> pd.DataFrame:
    """Return the table's distinct times in order, each with its step."""
    distinct = distinct_rows(frame[list(grid.columns)])[1]
    times = pd.DataFrame({"time": grid.local(distinct), "step": grid.positions(distinct)})
    return times.dropna().astype({"step": np.int64}).sort_values(["step", "time"])


def _unfinished(layout: Layout, times: pd.DataFrame) -> Iterator[str]:
    grid, latest = layout.grid, times.groupby("step")["time"].max()
    if layout.duplicates != "sum" or len(times) == len(latest) or len(latest) < FEWEST_STEPS:
        return
    length = pd.Timedelta(seconds=grid.seconds) if grid.seconds else grid.stride
    reach = (latest.to_numpy() - grid.times(latest.index.to_numpy())) / length
    if reach[-1] < np.quantile(reach[:-1], 0.1) - SHORT_BY:
        end = f"{latest.iloc[-1]:%Y-%m-%d %H:%M}" if grid.unit else f"{latest.iloc[-1]:.10g}"
        yield (
            f"The rows end at {end.removesuffix(' 00:00')}, so the last step's total is "
            "incomplete and will pull forecasts down. Drop the rows of that step, or add the rest."
        )


def _hole(layout: Layout, steps: pd.Series) -> Iterator[str]:
    """Name a stretch without any row that is unlike the others, if forecasts start soon after."""
    grid, filled = layout.grid, steps.unique()
    if len(filled) < FEWEST_STEPS:
        return
    lengths = np.diff(filled) - 1
    *_, second, first = np.argsort(lengths)
    if lengths[first] > 2 * lengths[second] and len(filled) - first <= 2 * layout.horizon:
        before, after = (grid.label(step) for step in filled[first : first + 2])
        yield (
            f"No row has {layout.target!r} for the {grid.steps(int(lengths[first]))} "
            f"between {before} and {after}, so it counts as "
            f"{'0' if layout.absent == 'zero' else 'unknown'} there. Add any rows that are "
            "missing, or correct the dates after it."
        )


def _last_zeros(layout: Layout, panel: Panel) -> Iterator[str]:
    """Steps still to come are often filled with 0."""
    busy = np.flatnonzero(((panel.y != 0) & ~np.isnan(panel.y)).any(axis=0))
    if len(busy) < FEWEST_STEPS:
        return
    if (count := panel.end - 1 - busy[-1]) > 2 * (np.diff(busy).max() - 1):
        yield (
            f"Every {layout.target!r} of the last {layout.grid.steps(int(count))} is 0, which is "
            f"unlike the rest and will pull forecasts down. If those after "
            f"{layout.grid.label(panel.first + busy[-1])} are not known yet, leave them empty."
        )
