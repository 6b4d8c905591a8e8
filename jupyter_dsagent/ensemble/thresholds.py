"""Where a chance becomes a yes: for the metric, for costs, or for a precision or recall."""

import math

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from ..plans.ensemble_cell import EnsembleSpec
from ..runtime.decision import SMALLEST_CHANCE, Decision
from ..task.metrics.metric import Metric
from .rows import Scored

CANDIDATES = 400
SLOW_METRIC_CANDIDATES = 20
# With this many rows of the rarer class, what happened counts as much as the fitted curve.
TRUSTED_CASES = 1000
CURVE_PRIOR = 8.0
# The order of the four counts: true negative, false positive, false negative, true positive.
ACTUAL, CALLED = np.array([0.0, 0, 1, 1]), np.array([0.0, 1, 0, 1])


def is_tuned(metric: Metric) -> bool:
    """Whether a metric gains from a tuned choice. Precision or recall alone would run wild."""
    return metric.reads == "labels" and not metric.name.startswith(("precision", "recall"))


def fit_thresholds(rows: Scored, chances: np.ndarray, spec: EnsembleSpec) -> tuple[float, ...]:
    if spec.threshold is not None and spec.threshold != "auto":
        return (spec.threshold,) * chances.shape[1]
    if not (spec.cost or spec.precision or spec.recall or is_tuned(rows.metric)):
        return ()
    pairs = zip(rows.truth.T, chances.T, strict=True)
    return tuple(_threshold(rows, actual, column, spec) for actual, column in pairs)


def fit_class_weights(rows: Scored, chances: np.ndarray) -> tuple[float, ...]:
    """Favour the rare classes of a multiclass target as far as the metric rewards it."""
    if not is_tuned(rows.metric):
        return ()
    counts = np.bincount(rows.truth[:, 0].astype(int), rows.shares, chances.shape[1]) + 1
    powers = (0.25, 0.5, 0.75, 1.0)
    trials = [(), *(tuple(((counts.max() / counts) ** p).round(3).tolist()) for p in powers)]
    scores = [
        rows.metric.score(rows.truth, chances, rows.weights, Decision(class_weights=trial))
        for trial in trials
    ]
    return trials[_clear_winner(rows.metric.sign * np.array(scores), 0, len(chances) / 4)]


def confusions(
    actual: np.ndarray, chances: np.ndarray, shares: np.ndarray, thresholds: np.ndarray
) -> np.ndarray:
    """Return the four counts at each of some sorted thresholds. `actual` may be a chance too."""
    bins = np.searchsorted(thresholds, chances)
    no, yes = (
        np.bincount(bins, shares * side, len(thresholds) + 1).cumsum()
        for side in (1 - actual, actual)
    )
    return np.column_stack([no[:-1], no[-1] - no[:-1], yes[:-1], yes[-1] - yes[:-1]])


def candidates(chances: np.ndarray, count: int = CANDIDATES) -> np.ndarray:
    """Return short, sorted thresholds, spread over both the rows and the range of chances."""
    steps = np.linspace(0, 1, count // 2 + 1)
    ranked = np.sort(chances)[(steps * (len(chances) - 1)).astype(int)]
    return np.unique([float(f"{value:.3g}") for value in (*ranked, *steps, 0.5)])


def _threshold(rows: Scored, actual: np.ndarray, chances: np.ndarray, spec: EnsembleSpec) -> float:
    by_metric = not (spec.cost or spec.precision or spec.recall)
    is_slow = by_metric and rows.metric.foreign is not None
    trials = candidates(chances, SLOW_METRIC_CANDIDATES if is_slow else CANDIDATES)
    if spec.precision or spec.recall:
        return float(trials[_required(confusions(actual, chances, rows.shares, trials), spec)])
    counts = confusions(_smoothed(actual, chances, rows.shares), chances, rows.shares, trials)
    if spec.cost:
        return float(trials[_middle_of_best(-counts @ [0, spec.cost.fp, spec.cost.fn, 0])])
    width = rows.truth.shape[1]
    actuals, calls = (np.tile(side[:, None], width) for side in (ACTUAL, CALLED))
    scores = rows.metric.scores(actuals, calls, counts.round() if is_slow else counts)
    usual = int(np.searchsorted(trials, 0.5))
    return float(trials[_clear_winner(rows.metric.sign * scores, usual, len(actual))])


def _required(counts: np.ndarray, spec: EnsembleSpec) -> int:
    """Return the best threshold that meets the requirement, or else the nearest to it."""
    _, false_alarms, missed, caught = counts.T
    precision = caught / np.maximum(caught + false_alarms, SMALLEST_CHANCE)
    recall = caught / np.maximum(caught + missed, SMALLEST_CHANCE)
    held, other = (precision, recall) if spec.precision else (recall, precision)
    meets = held >= (spec.precision or spec.recall or 0) - 1e-12
    return _middle_of_best(np.where(meets, other + 1e-9 * held, -1) if meets.any() else held)


def _smoothed(actual: np.ndarray, chances: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Replace outcomes by their expectation, since the best cut of a few rows is mostly luck."""
    odds = logit(np.clip(chances, 1e-4, 1 - 1e-4))
    inputs = np.column_stack([odds - odds.mean(), np.ones(len(odds))])

    def loss(change: np.ndarray) -> tuple[float, np.ndarray]:
        moved = odds + inputs @ change
        misfit = shares @ (np.logaddexp(0, moved) - actual * moved)
        slope = (shares * (expit(moved) - actual)) @ inputs + CURVE_PRIOR * change
        return (misfit + CURVE_PRIOR * change @ change / 2) / len(odds), slope / len(odds)

    curve = expit(odds + inputs @ minimize(loss, np.zeros(2), jac=True, method="L-BFGS-B").x)
    cases = min(actual.sum(), len(actual) - actual.sum())
    trust = cases / (cases + TRUSTED_CASES)
    return trust * actual + (1 - trust) * curve


def _middle_of_best(gains: np.ndarray) -> int:
    tied = np.flatnonzero(gains == gains.max())
    return int(tied[len(tied) // 2])


def _clear_winner(gains: np.ndarray, usual: int, rows: float) -> int:
    """Return the best choice if it beats the usual one by more than a whisker."""
    gains = np.nan_to_num(gains, nan=-np.inf)
    best = _middle_of_best(gains)
    whisker = 0.1 * abs(gains[best]) / math.sqrt(rows)
    return best if gains[best] - whisker > gains[usual] else usual
