"""What a model loses as time goes on, which folds that are retrained in turn do not show.

The estimate is for the rows that follow the table, about a third as many as it has.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..record.blend import Estimate
from ..record.result import Result
from ..runtime.decision import Decision
from ..task.metrics.difference import jackknife, random_blocks
from ..task.metrics.metric import Metric
from ..task.table import Table
from .estimate import within_range
from .rows import Scored
from .weights import mix

# In lengths of the table: the folds score its later half, and the estimate is for the next third.
SCORED, AHEAD = 1 / 2, 1 / 3
# The first fold's model is still fresh on this share of the scored rows.
FRESH = 0.2
# From the middle of the scored rows to that of the next, in halves of the scored rows.
STEPS_AHEAD = (SCORED + AHEAD) / SCORED
# The most by which a loss is taken to grow or shrink in one such step.
STEEPEST = 4.0
# A change between the halves counts as far as it exceeds this many of the score's errors.
CHANCE = 2.0
# How far the next rows may stray to the bad and the good side, in spreads of the periods' scores.
STRAY_WORSE, STRAY_BETTER = 2.0, 1.5


@dataclass(frozen=True)
class Ageing:
    """By how much later rows will score worse than the folds, and the doubt on either side."""

    lost: float
    worse: float
    better: float


def ageing(
    table: Table, results: Sequence[Result], weights: np.ndarray, decision: Decision
) -> Ageing | None:
    """Return None without a time split."""
    stale = [result.by_first_fold for result in results if result.by_first_fold is not None]
    if len(stale) < len(results):
        return None
    rows, sample = Scored.of(table), Scored.of(table, len(stale[0]))
    fresh, fresh_sample = (
        _Gain(each, mix(weights, [each.read(result.predictions) for result in results]), decision)
        for each in (rows, sample)
    )
    first = _Gain(sample, mix(weights, stale), decision)
    staler, spread = _staler(fresh_sample, first), first.spread()
    trend = _trend(fresh, staler)
    is_harder = _is_harder(fresh)
    lost = staler + (max(trend, 0.0) if is_harder else 0.0)
    # These are three views of one drift, so they do not add up.
    worse = max(lost, trend, STRAY_WORSE * spread)
    return Ageing(lost, worse, 0.0 if is_harder else STRAY_BETTER * max(spread, -trend))


def aged(new: Estimate, change: Ageing, metric: Metric, constant: float) -> Estimate:
    """Take the loss off an estimate, and widen its interval."""
    is_share = metric.foreign is None and metric.reads in ("labels", "ranks")
    # A model that has forgotten all still scores as a guess does.
    lost = min(change.lost, max(new.value - constant, 0.0)) if is_share else change.lost
    value, below, above = new.value - metric.sign * lost, new.value - new.low, new.high - new.value
    if metric.higher_is_better:
        low = value - math.hypot(below, change.worse)
        low = max(low, min(new.low, 0.0)) if is_share else low
        high = new.value + math.hypot(above, change.better)
    else:
        low = new.value - math.hypot(below, change.better)
        high = value + math.hypot(above, change.worse)
    return within_range(Estimate(value, low, high), metric)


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

    def error(self) -> float:
        """The score's standard error, if rows erred one by one."""
        return jackknife(self.resampled, random_blocks(len(self.place)))[0]

    def spread(self) -> float:
        """The standard deviation of the periods' scores, less what their rows explain."""
        blocks = self.rows.blocks
        excess = jackknife(self.resampled, blocks)[0] ** 2 - self.error() ** 2
        return math.sqrt((blocks.max() + 1) * excess) if excess > 0 else 0.0


def _is_harder(fresh: _Gain) -> bool:
    """Say whether rows are growing harder even for a fresh model, beyond chance."""

    def fall(taken: np.ndarray, counts: np.ndarray) -> np.ndarray:
        is_early = fresh.place[taken] < 1 / 2
        return fresh.resampled(taken, counts * is_early) - fresh.resampled(
            taken, counts * ~is_early
        )

    fallen = fresh.between(0, 1 / 2) - fresh.between(1 / 2, 1)
    return fallen > jackknife(fall, fresh.rows.blocks)[1]


def _trend(fresh: _Gain, staler: float) -> float:
    """Return what is lost if the change from the earlier folds to the later goes on."""
    early, late = fresh.between(0, 1 / 2), fresh.between(1 / 2, 1)
    if not (clear := (early - late) ** 2 - (CHANCE * fresh.error()) ** 2) > 0:
        return 0.0
    lost = STEPS_AHEAD * (early - late)
    if not fresh.rows.metric.higher_is_better and max(early, late) < 0:
        # Errors grow with the target, by a factor and not by an amount.
        factor = min(max(late / early, 1 / STEEPEST), STEEPEST)
        lost = (staler - fresh.between(0, 1)) * (factor**STEPS_AHEAD - 1)
    return lost * math.sqrt(clear) / abs(early - late)


def _staler(fresh: _Gain, stale: _Gain) -> float:
    """See how the first fold's model fares when it is left to predict all the later folds."""
    whole = stale.between(0, 1)
    # It is also behind for having had fewer rows, but that alone would not make it decline.
    behind, decline = fresh.between(0, 1) - whole, stale.between(0, FRESH) - whole
    return AHEAD / SCORED * max(0.0, float(np.fmin(behind, decline)))
