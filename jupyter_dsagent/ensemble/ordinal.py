"""The decision of an ordinal task: chances for an expected class, and cut points for kappa."""

import numpy as np
from scipy.optimize import minimize

from ..runtime.decision import SMALLEST_CHANCE, Decision, Ladder, expected_class
from ..task.metrics.ordinal import kappa_cuts
from .rows import Scored

MOST_ROWS = 5_000
# The limits keep the ladder strictly rising, and finite where the classes separate.
SLOPES = (0.01, 12.0)
GAPS = (1e-3, 40.0)


def ordinal_decision(rows: Scored, predictions: np.ndarray) -> Decision:
    classes, means = predictions.shape[1], expected_class(predictions)
    taken = slice(None, None, 1 + len(means) // MOST_ROWS)
    ladder = _ladder(rows.truth[taken, 0].astype(int), means[taken], rows.shares[taken], classes)
    # The labels are those that the ranking scored, since the ladder keeps the order of the rows.
    cuts = kappa_cuts(rows.truth, means, rows.weights, classes)
    return Decision(ladder=ladder, cuts=tuple(expected_class(ladder.chances(cuts)).tolist()))


def _ladder(actual: np.ndarray, means: np.ndarray, shares: np.ndarray, classes: int) -> Ladder:
    """Fit an ordered logit, from a slope, the first rung and the gaps to the others."""
    each, halves = np.arange(len(actual)), np.arange(classes - 1) + 0.5

    def ladder_of(values: np.ndarray) -> Ladder:
        return Ladder(float(values[0]), tuple(np.cumsum(values[1:]).tolist()))

    def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        ladder = ladder_of(values)
        above = ladder.above(means)
        given = np.maximum(above[each, actual] - above[each, actual + 1], SMALLEST_CHANCE)
        steep = above * (1 - above) * (shares / given)[:, None]
        lower, upper = steep[each, actual], steep[each, actual + 1]
        edges = np.bincount(actual, lower, classes + 1) - np.bincount(
            actual + 1, upper, classes + 1
        )
        slopes = [means @ (upper - lower), *edges[-2:0:-1].cumsum()[::-1]]
        return -shares @ np.log(given) / len(each), np.array(slopes) / len(each)

    slope = float(np.clip(1.8 / (np.std(actual - means) + 0.1), *SLOPES))
    start = [slope, *np.diff(slope * halves, prepend=0)]
    bounds = [SLOPES, (None, None), *[GAPS] * (classes - 2)]
    return ladder_of(minimize(loss, start, jac=True, bounds=bounds, options={"maxiter": 50}).x)
