"""The metrics of a forecast.

A scaled metric divides each series' values by its own unit before they reach a table's `truth`.
What remains is a weighted mean over cells, so ranking, weighing and resampling are as for rows.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...runtime.decision import Decision
from ...runtime.forecasting.model import QUANTILES
from ...runtime.problem import Problem
from ..metrics import formulas
from ..metrics.metric import Metric, make_metric
from ..metrics.names import Loss, plain_name

DEFAULT = "mase"
SPELLINGS = {
    "mean_absolute_scaled_error": "mase",
    "root_mean_squared_scaled_error": "rmsse",
    "wmape": "wape",
    "quantile_loss": "pinball",
    "pinball_loss": "pinball",
}


def _wape(truth: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return (weights @ np.abs(values - truth) / (weights @ np.abs(truth)))[:, 0]


def _pinball(truth: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Twice the loss at 10%, 50% and 90%, of a band made from the forecasts' own errors."""
    errors, levels = truth - values, np.array(QUANTILES)
    misses = errors - np.where(levels == 0.5, 0, np.quantile(errors, levels))
    losses = 2 * np.maximum(levels * misses, (levels - 1) * misses).mean(axis=1)
    return weights @ losses / weights.sum(axis=1)


# Each with its formula, its smooth loss, and the power whose mean over past changes is its unit.
OWN: dict[str, tuple[formulas.Formula, Loss, int | None]] = {
    "mase": (formulas.mae, "absolute", 1),
    "rmsse": (formulas.rmse, "squared", 2),
    "pinball": (_pinball, "absolute", 1),
    "wape": (_wape, "absolute", None),
}


@dataclass(frozen=True)
class ForecastMetric(Metric):
    def scores(
        self,
        truth: np.ndarray,
        predictions: np.ndarray,
        counts: np.ndarray,
        weights: np.ndarray | None = None,
        decision: Decision | None = None,
    ) -> np.ndarray:
        with np.errstate(divide="ignore", invalid="ignore"):
            weightings = counts * (1.0 if weights is None else weights)
            return OWN[self.name][0](truth, predictions, weightings)


def own_name(metric: Any) -> str | None:
    """Return the name of a metric that only forecasts have."""
    name = plain_name(metric) if isinstance(metric, str) else ""
    name = SPELLINGS.get(name, name)
    return name if name in OWN else None


def forecast_metric(metric: Any, problem: Problem) -> Metric:
    if (name := own_name(metric)) is None:
        return make_metric(metric, problem)
    return ForecastMetric(name, False, "values", OWN[name][1], problem)


def is_scaled(metric: Metric) -> bool:
    return isinstance(metric, ForecastMetric) and OWN[metric.name][2] is not None


def units(metric: Metric, past: np.ndarray, season: int) -> np.ndarray | None:
    """Return each series' usual change from one season to the next, if the metric is scaled.

    A series too short for that takes its change from step to step.
    """
    if not isinstance(metric, ForecastMetric) or (power := OWN[metric.name][2]) is None:
        return None
    found = np.full(len(past), np.nan)
    for lag in (season, 1):
        changes = np.abs(past[:, lag:] - past[:, :-lag]) ** power
        counts = (~np.isnan(changes)).sum(axis=1)
        np.divide(np.nansum(changes, axis=1), counts, found, where=np.isnan(found) & (counts > 0))
    return found ** (1 / power)
