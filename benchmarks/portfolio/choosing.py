"""Order models by what each adds to an ensemble for its seconds, and judge that on other tables."""

from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np
from sklearn.metrics import roc_auc_score

from jupyter_dsagent.ensemble.weights import LARGEST_RATIO, greedy_weights
from jupyter_dsagent.runtime.decision import SMALLEST_CHANCE

from .fitting import Fitted
from .folds import Prepared

YARDSTICK = "model/base"
BLOCKS = 20


class Measured:
    """One table's models, from which the loss of any ensemble of them takes moments."""

    def __init__(self, table: Prepared, fits: Mapping[str, Fitted]) -> None:
        self._kind, self._truth, self._test_truth = table.shape.kind, table.truth, table.test_truth
        self._fits, self._names = fits, list(fits)
        terms = np.array([self._of_truth(fit.unseen, self._truth) for fit in fits.values()])
        if self._kind != "regression":  # as `cross_products` expands a log loss
            terms = np.minimum(terms / terms.mean(axis=0), LARGEST_RATIO) - 2
        parts = [terms[:, block::BLOCKS] for block in range(BLOCKS)]
        self._products = np.array([part @ part.T for part in parts])
        self.losses = cache(self._losses)

    def cost(self, name: str) -> float:
        """Return a model's share of the time that all of them take."""
        total = sum(fit.seconds for fit in self._fits.values())
        return self._fits[name].seconds / total if name in self._fits else 0.0

    def within(self, order: Sequence[str], share: float) -> frozenset[str]:
        """Return the models that a search reaches in a share of that time."""
        spent = np.cumsum([self.cost(name) for name in order])
        return frozenset(order[: max(int(np.searchsorted(spent, share, "right")), 1)])

    def _losses(self, names: frozenset[str]) -> tuple[float, float]:
        """Return the logarithm of the greedy ensemble's loss, out of fold and on the test rows."""
        places = [at for at, name in enumerate(self._names) if name in names]
        weights = greedy_weights(self._products[:, places][:, :, places])
        fits = [self._fits[self._names[at]] for at in places]
        unseen = np.tensordot(weights, [fit.unseen for fit in fits], axes=1)
        test = np.tensordot(weights, [fit.test for fit in fits], axes=1)
        return self._log_loss(unseen, self._truth), self._log_loss(test, self._test_truth)

    def _log_loss(self, predictions: np.ndarray, truth: np.ndarray) -> float:
        if self._kind == "binary":
            return float(np.log(1 - roc_auc_score(truth, predictions[:, 0])))
        values = self._of_truth(predictions, truth)
        is_error = self._kind == "regression"
        return float(np.log(np.sqrt(np.mean(values**2)) if is_error else -np.log(values).mean()))

    def _of_truth(self, predictions: np.ndarray, truth: np.ndarray) -> np.ndarray:
        """Return each row's error, or the chance that it gave its own class."""
        if self._kind == "regression":
            return predictions[:, 0] - truth
        chances = np.c_[1 - predictions, predictions] if self._kind == "binary" else predictions
        return np.maximum(chances[np.arange(len(truth)), truth.astype(int)], SMALLEST_CHANCE)


def learned_order(tables: Sequence[Measured], names: Sequence[str]) -> list[str]:
    """Add the model with the most out-of-fold gain for its time, until none is left."""
    order = [YARDSTICK]

    def worth(name: str) -> float:
        before, after = frozenset(order), frozenset([*order, name])
        gain = sum(table.losses(before)[0] - table.losses(after)[0] for table in tables)
        return gain / (sum(table.cost(name) for table in tables) or 1)

    while left := [name for name in names if name not in order]:
        order.append(max(left, key=worth))
    return order


def excess(table: Measured, order: Sequence[str], share: float) -> float:
    """Return by what share the test loss in part of the time is above that with all models."""
    reached, every = table.within(order, share), frozenset(order)
    return float(np.expm1(table.losses(reached)[1] - table.losses(every)[1]))
