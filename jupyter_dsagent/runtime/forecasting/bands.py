"""Quantiles around a forecast, from the errors of the backtests."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from .panel import Layout, Panel
from .windows import MOST_PAST_VALUES, before

LEVELS = np.arange(1, 1_000) / 1_000
FEWEST_RECENT_STEPS = 24
LONGEST_SEASON_REPEATED = 200
# What foretells the size of an error, each with the power that it usually has. The last four are
# measured against the season that the series keeps best, and all but the first are 1 when usual.
SIGNS = {
    "ahead": 0.3,
    "swell": 0.4,  # the forecast's size
    "departure": 0.1,  # how far the forecast is from a season earlier
    "phase": 0.2,  # how much this point of the season changes
    "lately": 0.2,  # how much the last steps changed, as when holidays have begun
    "at_length": 0.3,  # and those of a long stretch
}
STEADYING = 0.3  # of the recent change, so that a change near 0 is no promise


@dataclass(frozen=True, eq=False)
class Unrest:
    """What was known, at its origin, of how far each forecast would be off."""

    changes: np.ndarray  # the series' usual change of late, above 0
    signs: np.ndarray  # a column of logarithms for each of SIGNS

    @classmethod
    def of(cls, layout: Layout, panel: Panel, cells: pd.DataFrame) -> "Unrest":
        """`cells` has the columns series, origin, ahead and forecast."""
        windows = cells.groupby(["series", "origin"])
        size = max(MOST_PAST_VALUES // (8 * (_reach(layout) + max(layout.seasons, default=1))), 1)
        changes, signs = np.empty(len(cells)), np.empty((len(cells), len(SIGNS)))
        for rows in cells.groupby(windows.ngroup() // size).indices.values():
            changes[rows], signs[rows] = _unrest(layout, panel, cells.take(rows))
        return cls(changes, signs)


@dataclass(frozen=True, eq=False)
class Bands:
    """An error is a draw from `offsets`, times a width.

    The width is the series' recent change, times its own factor, times each of SIGNS to its power.
    """

    offsets: np.ndarray = field(repr=False)  # at each of LEVELS
    powers: tuple[float, ...]
    factors: Mapping[str, float] = field(repr=False)  # by the label of a series

    def around(
        self, forecasts: np.ndarray, labels: Sequence[str], unrest: Unrest, levels: Sequence[float]
    ) -> np.ndarray:
        """Return a column for each level."""
        factors = pd.Index(labels).map(self.factors).to_numpy(dtype=float, na_value=1.0)
        widths = unrest.changes * factors * np.exp(unrest.signs @ self.powers)
        return forecasts[:, None] + widths[:, None] * np.interp(levels, LEVELS, self.offsets)


def _unrest(layout: Layout, panel: Panel, cells: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    windows = cells.groupby(["series", "origin"])
    series, origins = windows.size().index.to_frame().to_numpy().T
    window, ahead = windows.ngroup().to_numpy(), cells["ahead"].to_numpy()
    lags, reach = np.array(layout.seasons or (1,)), _reach(layout)
    season, past = lags[0], before(panel.y, series, origins, reach + lags.max())
    each = np.array([np.abs(past[:, -reach:] - past[:, -reach - lag : -lag]) for lag in lags])
    best = np.nan_to_num([_mean(moves) for moves in each], nan=np.inf).argmin(axis=0)
    moves, lag = each[best, np.arange(len(past))], lags[best][window]
    change, size = _recent(past, _recent_steps(layout), {1, *lags})
    cycles = moves[:, reach % season :].reshape(len(past), -1, season).transpose(0, 2, 1)
    phases = _mean(cycles.reshape(-1, reach // season)).reshape(-1, season)
    forecasts = cells["forecast"].to_numpy()
    distances = [
        np.abs(forecasts - past[window, (ahead - 1) % lag - lag]),
        phases[window, (ahead - 1) % season],
        _mean(moves[:, -(max(season, 4) if season <= FEWEST_RECENT_STEPS else 8) :])[window],
        _mean(moves)[window],
    ]
    ratios = (np.nan_to_num(distances / change[window], nan=1) + STEADYING) / (1 + STEADYING)
    swell = (np.abs(forecasts) / size[window] + 0.1) / 1.1
    return change[window], np.log([ahead, swell, *ratios]).T


def _recent(past: np.ndarray, steps: int, lags: set[int]) -> tuple[np.ndarray, np.ndarray]:
    """Return each window's usual change and its usual size. Both are above 0."""
    changes = [_mean(np.abs(past[:, -steps:] - past[:, -steps - lag : -lag])) for lag in lags]
    past = past[:, -steps:]
    size = _mean(np.abs(past))
    # Few values, or equal ones, do not show that a series is certain.
    doubt = size / np.maximum((~np.isnan(past)).sum(axis=1), 1) ** 2
    change = np.fmax(np.fmin.reduce(changes), doubt)
    least = 1 / steps
    return np.where(change > 0, change, least), np.where(size > 0, size, least)


def _recent_steps(layout: Layout) -> int:
    return max(2 * max(layout.horizon, *layout.seasons[:1], 1), FEWEST_RECENT_STEPS)


def _reach(layout: Layout) -> int:
    repeated = (3 * each for each in layout.seasons if each <= LONGEST_SEASON_REPEATED)
    return max([4 * _recent_steps(layout), *repeated])


def _mean(values: np.ndarray) -> np.ndarray:
    return pd.DataFrame(values).mean(axis=1).to_numpy()
