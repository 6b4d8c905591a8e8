"""Greedy weights, averaged over resamples of the rows so that they follow less of the luck.

Near a good blend, each smooth loss is a sum of squares that is linear in the weights. So one
small matrix of cross products per block of rows holds all that choosing needs, and a resample is
a weighted sum of those matrices.
"""

from collections.abc import Callable, Sequence

import numpy as np

from ..runtime.decision import SMALLEST_CHANCE, SMALLEST_MEAN
from ..task.metrics.formulas import chance_of_truth
from ..task.metrics.metric import Metric
from .rows import Scored

PICKS = 25
RESAMPLES = 48
FIRST_GUESS_PATHS = 5
REFINING_STEPS = 6
LARGEST_RATIO = 4.0
NEAR_ERRORS = 0.3  # the share of the rows from which the density of errors at 0 is judged

Weigh = Callable[[np.ndarray], np.ndarray]  # from `cross_products` to a weight for each path


def cross_products(rows: Scored, predictions: Sequence[np.ndarray]) -> np.ndarray:
    """Return (blocks, paths, paths) matrices G such that a blend's loss is about w'Gw."""
    metric, targets = rows.metric, rows.truth.shape[1]
    order = np.argsort(rows.blocks, kind="stable")
    measure = chance_of_truth if metric.loss == "log" else metric.errors
    values = np.array([measure(rows.truth, each)[order].ravel() for each in predictions])
    roots = np.repeat(np.sqrt(rows.shares[order]), targets)
    truth = rows.truth[order].ravel()
    edges = np.cumsum(np.bincount(rows.blocks))[:-1] * targets

    def around(weights: np.ndarray) -> np.ndarray:
        terms = _terms(metric, truth, values, weights @ values)
        terms *= roots
        return np.array([part @ part.T for part in np.split(terms, edges, axis=1)])

    if metric.loss == "log":
        values = np.maximum(values, SMALLEST_CHANCE)
    if metric.loss in ("deviance", "pinball"):
        losses = np.array([rows.shares @ metric.losses(rows.truth, each) for each in predictions])
    else:
        losses = (-np.log(values) if metric.loss == "log" else np.abs(values)) @ roots**2
    top = np.isin(np.arange(len(values)), np.argsort(losses)[:FIRST_GUESS_PATHS])
    products = around(top / top.sum())
    if metric.loss.startswith("squared"):
        return products
    if not rows.refines_weights:
        return around(greedy_weights(products))
    # A step can do harm where most errors are 0, as with intermittent demand, so the best counts.
    steps = []
    for _ in range(REFINING_STEPS):
        weights = greedy_weights(products)
        score = metric.score(rows.truth, mix(weights, predictions), rows.weights)
        steps.append((metric.sign * score, products))
        products = around(weights)
    return max(steps, key=lambda step: step[0])[1]


def greedy_weights(products: np.ndarray) -> np.ndarray:
    """Add the path that helps most, again and again, on each resample; then average."""
    draws = np.random.default_rng(0).exponential(size=(RESAMPLES, len(products)))
    resampled = np.tensordot(draws, products, axes=1)
    alone = np.diagonal(resampled, axis1=1, axis2=2)
    each = np.arange(RESAMPLES)
    with_chosen, picks = np.zeros(alone.shape), np.zeros(alone.shape)
    for _ in range(PICKS):
        best = np.argmin(2 * with_chosen + alone, axis=1)
        picks[each, best] += 1
        with_chosen += resampled[each, best]
    return picks.mean(axis=0) / PICKS


def best_alone(products: np.ndarray) -> np.ndarray:
    """Give all the weight to the path with the least loss."""
    losses = products.sum(axis=0).diagonal()
    return np.eye(len(losses))[losses.argmin()]


def shortlist(
    products: np.ndarray, most: int, least_weight: float, weigh: Weigh = greedy_weights
) -> list[int]:
    """Return the paths worth listing, heaviest first.

    Near twins share their weight, so the lightest go one at a time and the rest are weighed anew.
    """
    kept = np.flatnonzero(weigh(products))
    while True:
        weights = np.abs(weigh(products[:, kept][:, :, kept]))
        order = np.argsort(-weights, kind="stable")
        if len(kept) <= most and weights.min() >= least_weight:
            return kept[order].tolist()
        kept = np.delete(kept, order[-1])


def mix(weights: np.ndarray, predictions: Sequence[np.ndarray]) -> np.ndarray:
    total = np.zeros(predictions[0].shape)
    for weight, each in zip(weights, predictions, strict=True):
        if weight:
            total += weight * each
    return total


def _terms(
    metric: Metric, truth: np.ndarray, values: np.ndarray, blended: np.ndarray
) -> np.ndarray:
    """Return what is squared, from each path's errors or chances of the truth."""
    loss = metric.loss
    if loss == "deviance":
        # To second order, a deviance is the square of Pearson's residual.
        return values / np.maximum(truth + blended, SMALLEST_MEAN) ** (metric.problem.power / 2)
    if loss == "pinball":
        return _pinball_terms(values, blended, metric.quantile)
    if loss == "log":
        # To second order, -log(r) is (r - 2)² / 2 less a constant.
        return np.minimum(values / blended, LARGEST_RATIO) - 2
    if loss.startswith("squared"):
        return values.copy()
    sizes = np.abs(blended)
    return values / np.sqrt(np.maximum(sizes, np.median(sizes) / 2 or sizes.mean() or 1))


def _pinball_terms(errors: np.ndarray, blended: np.ndarray, quantile: float) -> np.ndarray:
    """Expand the loss around the blend. It bends only where a prediction is near the truth."""
    sizes = np.abs(blended)
    reach = np.quantile(sizes, NEAR_ERRORS) or sizes.mean() or 1
    bend = 0.5 / reach / (1 + (sizes / reach) ** 2) ** 1.5 + 0.01 / (reach + sizes)
    slope = (blended > 0) - quantile
    return (errors - blended + slope / bend) * np.sqrt(bend)
