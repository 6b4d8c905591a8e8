"""The score to expect on new rows.

The best of many paths is partly the luckiest, and weights and thresholds fit the rows that they
were chosen on. So those choices are made again without each fifth of the rows, and scored on it.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..plans.ensemble_cell import EnsembleSpec
from ..record.blend import Estimate
from ..record.result import Result
from ..runtime.decision import Decision
from ..task.metrics.difference import jackknife, paired_difference, random_blocks
from ..task.metrics.metric import Metric
from .decisions import fit_decision
from .rows import Scored
from .weights import mix

PARTS = 5
REPEATS = 4
ROWS_FOR_ONE_REPEAT = 5000
# Each row also trains the models that score the others, which row-wise errors cannot see.
SHARED_TRAINING = 1.15
# The best of many must beat a constant by this many standard errors to rule out chance.
CLEAR_GAIN = 3.5
# Keeping each change that happens to help gains up to √(this × tries) standard errors on noise.
GAIN_PER_TRY = 0.75
# Under a time split, the rows to come have a luck of their own. Where periods differ by more than
# their rows explain, a difference lasts for about this many blocks, and so averages out less.
NEW_ROWS = 1.3
LASTING_BLOCKS = 5
# A flawless score on n rows is still compatible with this many mistakes in n.
UNSEEN_MISTAKES = 2.3
# A steep learning curve: loss falls as rows to this power, and by a limited share in all.
LEARNING_POWER = -0.3
MOST_LEARNED = 0.25
SIGNED_METRICS = ("mcc", "quadratic_kappa", "r2")


@dataclass(frozen=True)
class Choice:
    """Paths, and the way in which weights are chosen for them from `cross_products`."""

    predictions: Sequence[np.ndarray]
    products: np.ndarray
    weigh: Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Tries:
    """Plans written by someone who had seen the scores. Cross-fitting cannot undo their luck."""

    count: int = 0  # overwritten versions too
    rival: Result | None = None  # the best path without any, if the ensemble holds one


NO_TRIES = Tries()


@dataclass(frozen=True)
class Doubts:
    """Why new rows may score otherwise than the folds did."""

    luck: float  # by how much choosing the best has flattered the score
    growth: float  # the final model's rows, over those of each model that was scored
    is_forward: bool = False  # the new rows are those of a later period
    tries: Tries = NO_TRIES


def cross_fitted_score(rows: Scored, choice: Choice, spec: EnsembleSpec) -> float:
    scores = []
    for repeat in range(REPEATS if len(rows.truth) < ROWS_FOR_ONE_REPEAT else 1):
        answers = np.empty(choice.predictions[0].shape)
        for held_blocks, held in _parts(rows, repeat):
            blended = mix(choice.weigh(choice.products[~held_blocks]), choice.predictions)
            answers[held] = _answers(rows, blended, held, spec)
        scores.append(rows.metric.score(rows.truth, answers, rows.weights, Decision()))
    return float(np.mean(scores))


def cross_fitted_coverage(rows: Scored, blended: np.ndarray, spec: EnsembleSpec) -> float:
    inside = np.empty(blended.shape)
    for _, held in _parts(rows, 0):
        decision = fit_decision(rows.where(~held), blended[~held], spec)
        low, high = decision.bounds(decision.calibrate(blended[held]))
        inside[held] = (low <= rows.truth[held]) & (rows.truth[held] <= high)
    return float(inside.mean())


def constant_guess(rows: Scored) -> np.ndarray:
    """Return the predictions that score best without looking at the inputs."""
    metric, truth, problem = rows.metric, rows.truth, rows.metric.problem
    if problem.kind == "multiclass":
        guesses = [np.bincount(truth[:, 0].astype(int), rows.shares, problem.width) / len(truth)]
    else:
        guesses = [rows.shares @ truth / len(truth)]
    if problem.kind == "regression":
        mean = rows.shares @ problem.decode(truth) / len(truth)
        guesses += [np.median(truth, axis=0), np.log1p(mean) if problem.transform else mean]
        guesses += [np.quantile(truth, problem.quantile, axis=0)] if problem.quantile else []
    elif problem.kind != "multiclass" and metric.reads == "labels":
        guesses += [np.zeros(problem.width), np.ones(problem.width)]
    tiled = [np.tile(guess, (len(truth), 1)) for guess in guesses]
    if rows.units is not None:
        tiled.append(rows.units * (rows.shares @ truth) / (rows.shares @ rows.units))
    gains = [metric.sign * metric.score(truth, guess, rows.weights) for guess in tiled]
    return tiled[int(np.argmax(np.nan_to_num(gains, nan=-np.inf)))]


def estimate(
    rows: Scored, blended: np.ndarray, decision: Decision, score: float, doubts: Doubts
) -> Estimate:
    """Correct an out-of-fold score, and put a 90% interval around it."""
    metric, guess, growth = rows.metric, constant_guess(rows), doubts.growth
    value = score - metric.sign * doubts.luck

    def scores(taken: np.ndarray, counts: np.ndarray) -> np.ndarray:
        weights = None if rows.weights is None else rows.weights[taken]
        return metric.scores(rows.truth[taken], blended[taken], counts, weights, decision)

    margin = jackknife(scores, rows.blocks)[1]
    if doubts.is_forward:
        by_rows = jackknife(scores, random_blocks(len(blended)))[1]
        by_periods = max(margin**2 - by_rows**2, 0)
        margin = math.sqrt((NEW_ROWS * by_rows) ** 2 + LASTING_BLOCKS * by_periods)
    margin = math.hypot(SHARED_TRAINING * margin, doubts.luck)
    if metric.foreign is None and metric.reads in ("labels", "ranks"):
        margin = max(margin, UNSEEN_MISTAKES / len(blended))
    low, high = value - margin, value + margin
    constant = metric.score(rows.truth, guess, rows.weights)
    luck_of_tries = math.sqrt(GAIN_PER_TRY * doubts.tries.count)

    def is_ahead(other: np.ndarray, its_score: float, errors: float) -> bool:
        pair = metric, rows.truth, blended, other, rows.weights
        gain = paired_difference(*pair, blocks=rows.blocks, decisions=(decision, None))
        return not metric.sign * (value - its_score) < errors * gain.error

    # On noise, folds often score far worse than a constant, which new rows then do not.
    if not is_ahead(guess, constant, math.hypot(CLEAR_GAIN, luck_of_tries)):
        low, high = min(low, constant), max(high, constant)
    if doubts.tries.rival is not None:
        rival = rows.read(doubts.tries.rival.predictions)
        its_score = metric.score(rows.truth, rival, rows.weights, decision)
        if not is_ahead(rival, its_score, luck_of_tries):
            worst = its_score - metric.sign * margin
            low, high = (min(low, worst), high) if metric.sign > 0 else (low, max(high, worst))
    if metric.foreign is None:
        if metric.higher_is_better:
            high += _left_to_learn(1 - value, 1 - constant, growth)
        else:
            low -= _left_to_learn(value, constant, growth)
    return within_range(Estimate(value, low, high), metric)


def within_range(found: Estimate, metric: Metric) -> Estimate:
    """Cut an interval to the scores that a metric can give, where those are known."""
    if metric.foreign is not None:
        return found
    low = found.low if metric.name in SIGNED_METRICS else max(found.low, 0.0)
    high = min(found.high, 1.0) if metric.higher_is_better else found.high
    return Estimate(found.value, low, high)


def _left_to_learn(loss: float, constant_loss: float, growth: float) -> float:
    """Return how far more rows may lower a loss. A loss near a constant's is mostly noise."""
    explained = 1 - loss / constant_loss if loss < constant_loss else 0.0
    return loss * explained * min(1 - growth**LEARNING_POWER, MOST_LEARNED)


def _parts(rows: Scored, repeat: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield which blocks, and so which rows, are held out in each turn."""
    count = int(rows.blocks.max()) + 1
    part = np.random.default_rng(repeat).permutation(count) % PARTS
    for turn in range(min(PARTS, count)):
        yield part == turn, (part == turn)[rows.blocks]


def _answers(rows: Scored, blended: np.ndarray, held: np.ndarray, spec: EnsembleSpec) -> np.ndarray:
    """Decide the held rows by a rule fitted on the others, as predictions that need no rule."""
    problem = rows.metric.problem
    if rows.metric.reads in ("values", "ranks") and not problem.quantile:
        return blended[held]
    decision = fit_decision(rows.where(~held), blended[~held], spec)
    chances = decision.calibrate(blended[held])
    if rows.metric.reads in ("chances", "values"):
        return chances
    chosen = decision.choose(chances, problem)
    return chosen == np.arange(problem.width) if problem.kind == "multiclass" else chosen
