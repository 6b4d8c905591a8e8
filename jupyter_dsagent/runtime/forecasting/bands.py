"""Quantiles around a forecast, from the errors of the backtests."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from .panel import Layout, Panel
from .windows import before

LEVELS = np.arange(1, 1_000) / 1_000
FEWEST_RECENT_STEPS = 24


def recent(
    layout: Layout, panel: Panel, series: np.ndarray, origins: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each window's usual change and its usual size, of late. Both are above 0."""
    season = layout.seasons[0] if layout.seasons else 1
    steps = max(2 * max(layout.horizon, season), FEWEST_RECENT_STEPS)
    past = before(panel.y, series, origins, steps + season)
    changes = [_mean(np.abs(past[:, lag:] - past[:, :-lag])) for lag in (1, season)]
    size = _mean(np.abs(past))
    # Few values, or equal ones, do not show that a series is certain.
    doubt = size / np.maximum((~np.isnan(past)).sum(axis=1), 1) ** 2
    change = np.fmax(np.fmin(*changes), doubt)
    least = 1 / (steps + season)
    return np.where(change > 0, change, least), np.where(size > 0, size, least)


def _mean(values: np.ndarray) -> np.ndarray:
    return pd.DataFrame(values).mean(axis=1).to_numpy()


def swell(forecasts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return how large forecasts are for their series: 1 is usual."""
    return (np.abs(forecasts) / sizes + 0.1) / 1.1


@dataclass(frozen=True, eq=False)
class Bands:
    """An error is a draw from `offsets`, times a width.

    The width is the series' recent change, times its own factor, the step ahead to the power
    `growth`, and the forecast's `swell` to the power `elasticity`.
    """

    offsets: np.ndarray = field(repr=False)  # at each of LEVELS
    growth: float
    elasticity: float
    factors: Mapping[str, float] = field(repr=False)  # by the label of a series

    def widths(
        self, labels: Sequence[str], changes: np.ndarray, ahead: np.ndarray, swells: np.ndarray
    ) -> np.ndarray:
        factors = pd.Index(labels).map(self.factors).to_numpy(dtype=float, na_value=1.0)
        return changes * factors * ahead**self.growth * swells**self.elasticity

    def around(
        self, forecasts: np.ndarray, widths: np.ndarray, levels: Sequence[float]
    ) -> np.ndarray:
        """Return a column for each level."""
        return forecasts[:, None] + widths[:, None] * np.interp(levels, LEVELS, self.offsets)
