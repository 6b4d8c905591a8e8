"""What a plan is handed. Nothing else reads the panel for a plan, so no plan sees the future.

A window is one series at one origin. `X` has a row for each step to forecast: the series and
describing columns, the time, the known columns at that time, `ahead` (1 for the next step) and
`window`. `past` maps the target and every other changing column to an array with a row for each
window and a column for each step before its origin, the latest last.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from .grid import DAY
from .panel import Layout, Panel

Past = dict[str, np.ndarray]

OWN_COLUMNS = ("window", "ahead", "level", "scale")
LONGEST_PAST = 2_048
MOST_PAST_VALUES = 10_000_000
FEWEST_STEPS_PER_WINDOW = 2
# An origin this share of the history ago, and at least a year, is drawn half as often as the last.
HALF_LIFE = 0.15
YEAR = 365 * DAY


@dataclass(frozen=True)
class Batch:
    X: pd.DataFrame
    past: Past


def input_name(column: str) -> str:
    """Return the name in `X` of one of the user's columns."""
    return f"{column}_" if column in OWN_COLUMNS else column


def time_name(layout: Layout) -> str:
    return input_name(layout.grid.columns[-1])


def before(matrix: np.ndarray, series: np.ndarray, origins: np.ndarray, steps: int) -> np.ndarray:
    """Return a copy of the steps before each origin, with NaN where the matrix has none."""
    places = origins[:, None] + np.arange(-steps, 0)
    values = matrix[series[:, None], places.clip(0, matrix.shape[1] - 1)]
    values[(places < 0) | (places >= matrix.shape[1])] = np.nan
    return values


def batch_of(
    layout: Layout,
    panel: Panel,
    series: np.ndarray,
    origins: np.ndarray,
    lookback: int,
    cells: tuple[np.ndarray, np.ndarray] | None = None,
) -> Batch:
    """Cut out windows. `cells` are each row's window and step ahead, by default all of them."""
    every = np.divmod(np.arange(len(series) * layout.horizon), layout.horizon)
    window, ahead = cells or (every[0], every[1] + 1)
    steps = origins[window] + ahead - 1
    X = panel.traits.take(series[window]).reset_index(drop=True)
    X[layout.grid.columns[-1]] = layout.grid.times(steps + panel.first)
    for name in layout.known:
        X[name] = layout.shown(before(panel.values[name], series[window], steps + 1, 1)[:, 0], name)
    X = X.rename(columns=input_name).assign(ahead=ahead, window=window)
    past = {name: before(each, series, origins, lookback) for name, each in panel.values.items()}
    return Batch(X, past)


def examples(
    layout: Layout, panel: Panel, cut: int, rows: int, seed: int
) -> tuple[Batch, np.ndarray]:
    """Draw forecasts whose answers were known before `cut`, and return them with those answers."""
    rng, y, horizon = np.random.default_rng(seed), panel.y[:, :cut], layout.horizon
    most = MOST_PAST_VALUES * max(rows / 50_000, 1) ** 0.5 / layout.lookback
    most = int(min(most / len(panel.values) ** 0.5, rows / min(FEWEST_STEPS_PER_WINDOW, horizon)))
    # A window's origin follows a known value.
    usable = ~np.isnan(y[:, :-1])
    if (count := int(usable.sum())) > most:
        year = YEAR / layout.grid.seconds if layout.grid.seconds else 0
        ages = np.arange(cut - 1)[::-1] / max(HALF_LIFE * cut, 2 * horizon, year)
        chances = 0.5**ages * most / (0.5**ages @ usable.sum(axis=0))
        usable &= rng.random(usable.shape, dtype=np.float32) < chances
    series, origins = np.nonzero(usable)
    origins += 1
    each = int(np.clip(np.ceil(rows / max(min(count, most), 1)), 1, horizon))
    spread = (np.arange(each) + rng.random((len(series), 1))) * horizon / each
    window, ahead = np.repeat(np.arange(len(series)), each), spread.astype(int).ravel() + 1
    answers = before(y, series[window], origins[window] + ahead, 1)[:, 0]
    known = ~np.isnan(answers)
    cells = window[known], ahead[known]
    return batch_of(layout, panel, series, origins, layout.lookback, cells), answers[known]
