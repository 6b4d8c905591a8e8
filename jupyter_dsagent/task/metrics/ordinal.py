"""Cut points that turn an expected class into the label with the best quadratic kappa.

Kappa is highest when each row's expected class is moved away from the mean class by a factor of
1 / kappa and then rounded. So one number places all cuts, and there is little to overfit.
"""

import numpy as np

from .formulas import quadratic_kappa

ROUNDS = 4
LEAST_KAPPA = 0.05


def kappa_cuts(
    truth: np.ndarray, means: np.ndarray, weights: np.ndarray | None, classes: int
) -> np.ndarray:
    """Return the ascending values of `means` at which the label steps up by one class."""
    weights = np.ones(len(means)) if weights is None else weights
    actual, halves = truth[:, 0], np.arange(classes - 1) + 0.5
    centre, middle = np.average(actual, weights=weights), np.average(means, weights=weights)
    shared = weights @ ((actual - centre) * (means - middle))
    if np.ptp(means) < 1e-9 or shared <= 0:
        return halves
    # How far a mean moves for each class that the truth moves; 1 for a calibrated model.
    scale = weights @ (means - middle) ** 2 / shared
    kappa = 0.5
    for _ in range(ROUNDS):
        cuts = middle + scale * kappa * (halves - centre)
        labels = np.searchsorted(cuts, means).astype(float)[:, None]
        kappa = max(float(quadratic_kappa(truth, labels, weights[None])[0]), LEAST_KAPPA)
    return cuts
