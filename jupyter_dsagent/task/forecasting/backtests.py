"""The origins that every path forecasts from, and the cells that are scored after each."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ...runtime.errors import DSAgentError, counted
from ...runtime.forecasting.doubts import doubts
from ...runtime.forecasting.panel import Layout, Panel
from ...runtime.forecasting.windows import before
from ...runtime.scheme import Scheme
from ..metrics.metric import Metric
from ..task import Task
from .layout import Series, usual_length
from .metrics import units

# Backtests reach back over this share of a typical series, so that the first has enough history.
TESTED_SHARE = 0.45
SHORTEST_SHARE = 0.45
FEWEST_BACKTESTS, MOST_BACKTESTS = 4, 24
# For 60 seconds on 2 cores.
USUAL_WINDOWS, USUAL_CELLS, USUAL_EXAMPLES = 2_400, 50_000, 60_000
ENOUGH_WINDOWS = 200


@dataclass(frozen=True)
class Backtests(Scheme):
    origins: tuple[int, ...] = ()  # each is the panel's first step that its forecasts do not know
    reach: str = ""

    def describe(self) -> str:
        return f"{counted(len(self.origins), 'backtest')} of {self.reach}"


def sized(series: Series, power: float) -> Task:
    """Choose how much to backtest and learn from. `power` is 1 for 60 seconds on 2 cores."""
    task, horizon = series.task, series.layout.horizon
    count, room = len(series.panel.keys), _room(series)
    wanted = int(np.clip(ENOUGH_WINDOWS / count, FEWEST_BACKTESTS, MOST_BACKTESTS))
    backtests = max(min(wanted, room // math.ceil(horizon / 4) + 1), FEWEST_BACKTESTS)
    backtests = min(max(backtests, int(task.folds)), series.panel.end - horizon - 1)
    windows = min(USUAL_WINDOWS, USUAL_CELLS / horizon) * max(power, 0.25)
    sample = max(_rounded(windows / backtests), 20)
    return replace(
        task,
        backtests=backtests,
        folds=min(int(task.folds), backtests),
        sample=sample if count > 1.3 * sample else None,
        examples=_rounded(USUAL_EXAMPLES * float(np.clip(power, 0.1, 30)) ** 0.75),
    )


def origins_of(series: Series) -> tuple[int, ...]:
    """Return the origins, earliest first: a horizon apart, or closer in a short table."""
    horizon, room = series.layout.horizon, _room(series)
    last = series.panel.end - horizon
    count = series.task.backtests or min(FEWEST_BACKTESTS, last - 1)
    if count >= last:
        raise DSAgentError(f"The table has room for {last - 1} backtests. Ask for no more.")
    stride = int(np.clip(room // max(count - 1, 1), 1, horizon))
    return tuple(last - stride * back for back in reversed(range(count)))


def scored_cells(series: Series, origins: tuple[int, ...], metric: Metric) -> pd.DataFrame:
    """Return a row for each value that is scored: its series, origin, step, size and weight."""
    task, layout, panel = series.task, series.layout, series.panel
    order = np.random.default_rng(task.seed).permutation(len(panel.keys))
    # With a small part of its history, a series says little of how it is forecast with all.
    starts = panel.starts
    mature = starts + SHORTEST_SHARE * (panel.end - starts)
    mature = mature if np.median(mature) <= origins[0] else starts
    parts = []
    for turn, origin in enumerate(origins):
        # Each backtest of a sample takes other series.
        chosen = np.roll(order, -turn * (task.sample or 0))
        chosen = chosen[mature[chosen] <= origin]
        chosen = np.sort(chosen[_is_running(layout, panel, chosen, origin)][: task.sample])
        actual = panel.y[chosen, origin : origin + layout.horizon]
        unit = units(metric, panel.y[chosen, :origin], (*layout.seasons, 1)[0])
        scored = ~np.isnan(actual) & (True if unit is None else unit[:, None] > 0)
        window, step = np.nonzero(scored)
        part = {"series": chosen[window], "origin": origin, "ahead": step + 1}
        part |= {"actual": actual[scored], "unit": 1.0 if unit is None else unit[window]}
        weight = 1.0 if unit is None else 1 / scored.sum(axis=1)[window]
        parts.append(pd.DataFrame(part | {"weight": weight}))
    cells = pd.concat(parts, ignore_index=True)
    if cells.empty or not cells["actual"].any():
        cause = " ".join(doubts(layout, panel, series.frame)) or (
            "The series are constant, or all 0, or have no values after the origins. Add rows, or "
            "use the metric mae."
        )
        raise DSAgentError(
            f"No backtest of {layout.target!r} can be scored by {metric.name}. {cause}"
        )
    return cells


def seasonal_naive(layout: Layout, panel: Panel, cells: pd.DataFrame) -> np.ndarray:
    """Forecast each cell by its latest value a whole number of seasons ago, or else the last."""
    season = (*layout.seasons, 1)[0]
    windows = cells.groupby(["series", "origin"])
    series, origins = windows.size().index.to_frame().to_numpy().T
    seasons = max(layout.lookback // season, 1)
    past = before(panel.y, series, origins, seasons * season)
    last = pd.DataFrame(before(panel.y, series, origins, origins.max())).T.ffill().to_numpy()[-1]
    by_season = past.reshape(len(past), seasons, season).transpose(1, 0, 2).reshape(seasons, -1)
    latest = pd.DataFrame(by_season).ffill().to_numpy()[-1].reshape(len(past), season)
    window = windows.ngroup().to_numpy()
    values = latest[window, (cells["ahead"].to_numpy() - 1) % season]
    return np.where(np.isnan(values), last[window], values)


def _is_running(layout: Layout, panel: Panel, series: np.ndarray, origin: int) -> np.ndarray:
    """Whether a series has a value shortly before the origin, and one after it."""
    lately = max(origin - min(max(layout.horizon, 4), layout.lookback), 0)
    stretches = panel.y[series, lately:origin], panel.y[series, origin : origin + layout.horizon]
    return ~np.isnan(stretches[0]).all(axis=1) & ~np.isnan(stretches[1]).all(axis=1)


def _room(series: Series) -> int:
    """Return how many steps may lie between the first origin and the last."""
    layout, panel = series.layout, series.panel
    if panel.end < layout.horizon + 3:
        raise DSAgentError(
            f"The table spans {layout.grid.steps(panel.end)}, too few to test a forecast of "
            f"{layout.horizon:,}. Give a horizon of {max(panel.end // 3, 1):,}, or add rows."
        )
    return max(int(TESTED_SHARE * usual_length(panel)) - layout.horizon, 0)


def _rounded(count: float) -> int:
    return int(float(f"{count:.2g}"))
