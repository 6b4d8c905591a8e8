"""The common metrics, for many weightings of the rows at once.

Each takes the truth, the model's output and a (weightings, rows) matrix, and returns a score per
weighting. Resampling is then a matrix product, where scikit-learn would sort and validate again
for every resample. A score that is undefined, such as the AUC of one class, is NaN.
"""

from collections.abc import Callable, Iterator
from typing import Literal

import numpy as np
from scipy.special import xlogy

from ...runtime.decision import SMALLEST_MEAN

Formula = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
Average = Literal["positive", "macro", "micro", "weighted"]
EPSILON = float(np.finfo(float).eps)


def chance_of_truth(truth: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """Return the probability given to what really happened, per row and target."""
    if chances.shape[1] > truth.shape[1]:
        return np.take_along_axis(chances, truth.astype(int), axis=1)
    return np.where(truth == 1, chances, 1 - chances)


def mse(truth: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return _means((values - truth) ** 2, weights).mean(axis=1)


def rmse(truth: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.sqrt(_means((values - truth) ** 2, weights)).mean(axis=1)


def rmsle(truth: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return rmse(np.log1p(truth), np.log1p(np.maximum(values, 0)), weights)


def msle(truth: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return mse(np.log1p(truth), np.log1p(np.maximum(values, 0)), weights)


def mae(truth: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return _means(np.abs(values - truth), weights).mean(axis=1)


def mape(truth: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    shares = np.abs(values - truth) / np.maximum(np.abs(truth), EPSILON)
    return _means(shares, weights).mean(axis=1)


def r2(truth: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    centred = truth - truth.mean(axis=0)
    variance = _means(centred**2, weights) - _means(centred, weights) ** 2
    unexplained = _means((values - truth) ** 2, weights) / np.where(variance > 0, variance, np.nan)
    return _mean_of_defined(1 - unexplained)


def deviances(truth: np.ndarray, means: np.ndarray, power: float) -> np.ndarray:
    """Return each value's Tweedie deviance, which is Poisson's at power 1 and gamma's at 2."""
    means = np.maximum(means, SMALLEST_MEAN)
    if power == 1:
        return 2 * (xlogy(truth, truth / means) - truth + means)
    if power == 2:
        return 2 * (np.log(means / truth) + truth / means - 1)
    one, two = 1 - power, 2 - power
    return 2 * (truth**two / (one * two) - truth * means**one / one + means**two / two)


def pinballs(truth: np.ndarray, values: np.ndarray, quantile: float) -> np.ndarray:
    return np.maximum(quantile * (truth - values), (1 - quantile) * (values - truth))


def deviance(truth: np.ndarray, means: np.ndarray, weights: np.ndarray, power: float) -> np.ndarray:
    return _means(deviances(truth, means, power), weights).mean(axis=1)


def pinball(
    truth: np.ndarray, values: np.ndarray, weights: np.ndarray, quantile: float
) -> np.ndarray:
    return _means(pinballs(truth, values, quantile), weights).mean(axis=1)


def log_loss(truth: np.ndarray, chances: np.ndarray, weights: np.ndarray) -> np.ndarray:
    given = np.clip(chance_of_truth(truth, chances), EPSILON, 1 - EPSILON)
    return _means(-np.log(given), weights).mean(axis=1)


def brier(truth: np.ndarray, chances: np.ndarray, weights: np.ndarray) -> np.ndarray:
    squares = 1 - 2 * chance_of_truth(truth, chances)
    if chances.shape[1] > truth.shape[1]:
        return _means(squares + (chances**2).sum(axis=1, keepdims=True), weights)[:, 0]
    return mse(truth, chances, weights)


def roc_auc(truth: np.ndarray, chances: np.ndarray, weights: np.ndarray) -> np.ndarray:
    areas = []
    for yes, no in _ranked(truth, chances, weights):
        above = yes.cumsum(axis=1) - yes / 2
        areas.append((no * above).sum(axis=1) / (yes.sum(axis=1) * no.sum(axis=1)))
    return _mean_of_defined(np.column_stack(areas))


def average_precision(truth: np.ndarray, chances: np.ndarray, weights: np.ndarray) -> np.ndarray:
    areas = []
    for yes, no in _ranked(truth, chances, weights):
        precisions = _share(yes.cumsum(axis=1), (yes + no).cumsum(axis=1))
        areas.append((yes * precisions).sum(axis=1) / yes.sum(axis=1))
    return _mean_of_defined(np.column_stack(areas))


def accuracy(truth: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return _means((truth == labels).all(axis=1, keepdims=True), weights)[:, 0]


def balanced_accuracy(truth: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    right, actual, _ = _tallies(truth, labels, weights)
    return np.mean([_mean_of_defined(recalls) for recalls in right / actual], axis=0)


def mcc(truth: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    right, actual, called = _tallies(truth, labels, weights) / weights.sum(axis=1, keepdims=True)
    covariance = right.sum(axis=2) - (actual * called).sum(axis=2)
    spread = (1 - (actual**2).sum(axis=2)) * (1 - (called**2).sum(axis=2))
    return _share(covariance, np.sqrt(np.where(spread > 4 * EPSILON, spread, 0))).mean(axis=0)


def quadratic_kappa(truth: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    by_chance = _means(truth**2 + labels**2, weights)
    by_chance -= 2 * _means(truth, weights) * _means(labels, weights)
    return (1 - _means((truth - labels) ** 2, weights) / by_chance).mean(axis=1)


def f_score(recall_share: float, average: Average) -> Formula:
    """Return a harmonic mean of precision (share 0) and recall (share 1); F1 is halfway."""

    def formula(truth: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
        tallies = _tallies(truth, labels, weights)
        per_label = average == "positive" or truth.shape[1] > 1
        right, actual, called = tallies[..., 1].swapaxes(1, 2) if per_label else tallies[:, 0]
        total = recall_share * actual + (1 - recall_share) * called
        if average == "micro":
            return _share(right.sum(axis=1), total.sum(axis=1))
        counted = actual if average == "weighted" else per_label | (actual + called > 0)
        return _share((_share(right, total) * counted).sum(axis=1), counted.sum(axis=1))

    return formula


def _means(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return weights @ values / weights.sum(axis=1, keepdims=True)


def _share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return np.divide(part, whole, out=np.zeros(part.shape), where=whole > 0)


def _mean_of_defined(scores: np.ndarray) -> np.ndarray:
    return np.nansum(scores, axis=1) / np.isfinite(scores).sum(axis=1)


def _ranked(
    truth: np.ndarray, chances: np.ndarray, weights: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Per column, yield the weight of positives and negatives at each chance, highest first."""
    multiclass = chances.shape[1] > truth.shape[1]
    for index, column in enumerate(chances.T):
        order = np.argsort(-column)
        ordered = weights.take(order, axis=1)
        yes = ordered * (truth[order, 0] == index if multiclass else truth[order, index])
        no = ordered - yes
        starts = np.flatnonzero(np.diff(column[order], prepend=np.inf))
        if len(starts) < len(order):
            yes, no = np.add.reduceat(yes, starts, axis=1), np.add.reduceat(no, starts, axis=1)
        yield yes, no


def _tallies(truth: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Weigh the right, actual and called rows, in the shape (3, targets, weightings, classes)."""
    classes = int(max(truth.max(), labels.max(), 1)) + 1
    cells = (truth * classes + labels).astype(int).T
    counts = [[np.bincount(cell, row, classes**2) for row in weights] for cell in cells]
    confusion = np.reshape(counts, (len(cells), len(weights), classes, classes))
    return np.stack([confusion.diagonal(axis1=2, axis2=3), confusion.sum(3), confusion.sum(2)])
