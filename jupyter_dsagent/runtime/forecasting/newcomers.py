"""Forecast a series that has no history, from the series that are most like it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from .panel import Layout, Panel
from .windows import before

FEWEST_ALIKE = 3
SEASONS_POOLED = 3


def like_others(
    layout: Layout, panel: Panel, rows: pd.DataFrame, ahead: np.ndarray, levels: Sequence[float]
) -> np.ndarray:
    """Return for each row the quantiles of like series' latest values at its point of the season.

    Series are alike as far as they share the values of the series and describing columns.
    """
    season, running = (*layout.seasons, 1)[0], np.flatnonzero(panel.ends > 0)
    count = SEASONS_POOLED if season > 1 else max(layout.horizon, SEASONS_POOLED)
    latest = before(panel.y, running, np.full(len(running), panel.end), count * season)
    lasts = panel.y[running, panel.ends[running] - 1]
    names = [name for name in panel.traits if name in rows]
    traits = pd.DataFrame({n: layout.numbers(rows, n) for n in names}, index=range(len(rows)))
    theirs = panel.traits[names].take(running).apply(_numbers).to_numpy(dtype=float)
    values = np.empty((len(rows), len(levels)))
    for _, own in traits.groupby(names or np.zeros(len(rows)), dropna=False):
        shared = (theirs == own.to_numpy()[0]).sum(axis=1)
        alike = shared >= np.sort(shared)[-min(FEWEST_ALIKE, len(shared))]
        cycles = latest[alike].reshape(-1, season)
        cycles[:, np.isnan(cycles).all(axis=0)] = np.resize(lasts[alike], (len(cycles), 1))
        values[own.index] = np.nanquantile(cycles, levels, axis=0).T[
            (ahead[own.index] - 1) % season
        ]
    return values


def _numbers(column: pd.Series) -> pd.Series:
    return column.cat.codes if isinstance(column.dtype, pd.CategoricalDtype) else column
