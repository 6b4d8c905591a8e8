"""What a model loses as time goes on, which folds that are retrained in turn do not show.

The estimate is for the rows that follow the table, about a third as many as it has.
"""

import math
from collections.abc import Sequence

import numpy as np

from ..record.blend import Estimate
from ..record.result import Result
from ..runtime.decision import Decision
from ..task.metrics.difference import jackknife
from ..task.metrics.metric import Metric
from ..task.table import Table
from .rows import Scored
from .weights import mix

# In lengths of the table: the folds score its later half, and the estimate is for the next third.
SCORED, AHEAD = 1 / 2, 1 / 3
# The first fold's model is still fresh on this share of the scored rows.
FRESH = 0.2


def ageing(
    table: Table, results: Sequence[Result], weights: np.ndarray, decision: Decision
) -> float | None:
    """Return by how much later rows will score worse than the folds. None without a time split."""
    stale = [result.by_first_fold for result in results if result.by_first_fold is not None]
    if len(stale) < len(results):
        return None
    rows, sample = Scored.of(table), Scored.of(table, len(stale[0]))
    fresh, fresh_sample = (
        _Gain(each, mix(weights, [each.read(result.predictions) for result in results]), decision)
        for each in (rows, sample)
    )
    return _harder(fresh) + _staler(fresh_sample, _Gain(sample, mix(weights, stale), decision))


def aged(new: Estimate, lost: float, metric: Metric, constant: float) -> Estimate:
    """Take a loss off an estimate. It is as uncertain as it is large, and the good end stays."""
    is_share = metric.foreign is None and metric.reads in ("labels", "ranks")
    if is_share:
        # A model that has forgotten all still scores as a guess does.
        lost = min(lost, max(new.value - constant, 0.0))
    value = new.value - metric.sign * lost
    if not metric.higher_is_better:
        return Estimate(value, new.low, value + math.hypot(new.high - new.value, lost))
    low = value - math.hypot(new.value - new.low, lost)
    return Estimate(value, max(low, min(new.low, 0.0)) if is_share else low, new.high)


class _Gain:
    """Scores, signed so that higher is better, of rows whose blocks are in time order."""

    def __init__(self, rows: Scored, predictions: np.ndarray, decision: Decision) -> None:
        self.rows, self._predictions, self._decision = rows, predictions, decision
        self.place = rows.blocks / (rows.blocks.max() + 1)

    def resampled(self, taken: np.ndarray, counts: np.ndarray) -> np.ndarray:
        metric, weights = self.rows.metric, self.rows.weights
        weights = None if weights is None else weights[taken]
        truth, predictions = self.rows.truth[taken], self._predictions[taken]
        return metric.sign * metric.scores(truth, predictions, counts, weights, self._decision)

    def between(self, start: float, end: float) -> float:
        counts = (start <= self.place) & (self.place < end)
        return float(self.resampled(np.arange(len(counts)), counts[None].astype(float))[0])


def _harder(fresh: _Gain) -> float:
    """Rows may be growing harder even for a fresh model. That goes on, if it is beyond chance."""

    def fall(taken: np.ndarray, counts: np.ndarray) -> np.ndarray:
        is_early = fresh.place[taken] < 1 / 2
        return fresh.resampled(taken, counts * is_early) - fresh.resampled(
            taken, counts * ~is_early
        )

    fallen = fresh.between(0, 1 / 2) - fresh.between(1 / 2, 1)
    error, margin = jackknife(fall, fresh.rows.blocks)
    return (SCORED + AHEAD) / SCORED * (fallen - error) if fallen > margin else 0.0


def _staler(fresh: _Gain, stale: _Gain) -> float:
    """See how the first fold's model fares when it is left to predict all the later folds."""
    whole = stale.between(0, 1)
    # It is also behind for having had fewer rows, but that alone would not make it decline.
    behind, decline = fresh.between(0, 1) - whole, stale.between(0, FRESH) - whole
    return AHEAD / SCORED * max(0.0, float(np.fmin(behind, decline)))
