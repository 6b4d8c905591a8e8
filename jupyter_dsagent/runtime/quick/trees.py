"""Copies of fitted forests and LightGBM models that answer a plain array sooner."""

import copy
import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit, softmax

from .masks import Trees

MANY_ROWS = 2_000  # repay the tables of masks, and the start of threads
ROWS_COMPARED = 16
BOOSTERS = ("LGBMRegressor", "LGBMClassifier")
FORESTS = ("ExtraTrees", "RandomForest")
# From raw scores to predictions, by the objective as a booster's text gives it.
LINKS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "regression|regression_l1|huber|fair|quantile|mape": lambda raw: raw[:, 0],
    "poisson|gamma|tweedie": lambda raw: np.exp(raw[:, 0]),
    "binary sigmoid:1": lambda raw: expit(raw[:, 0]),
    r"multiclass num_class:\d+": partial(softmax, axis=1),
}


def quickened(estimator: Any) -> Any:
    """Return an estimator that predicts the same, also where it wraps the trees."""
    if (twin := _twin(estimator)) is not None:
        return twin
    parts = getattr(estimator, "__dict__", {})
    twins = {name: twin for name, part in parts.items() if (twin := _twin(part)) is not None}
    if not twins:
        return estimator
    wrapper = copy.copy(estimator)
    vars(wrapper).update(twins)
    return wrapper


def _twin(model: Any) -> Any:
    module, name = type(model).__module__, type(model).__name__
    quick: Callable[[np.ndarray], np.ndarray | None]
    if module == "lightgbm.sklearn" and name in BOOSTERS and model.__sklearn_is_fitted__():
        if callable(model.objective) or any(key.startswith("pred") for key in model.get_params()):
            return None
        quick = _Booster(model.booster_, name == "LGBMClassifier")
    elif module.startswith("sklearn.") and name.startswith(FORESTS):
        if getattr(model, "n_outputs_", 0) != 1 or model.monotonic_cst is not None:
            return None
        quick = partial(_forest, [tree.tree_ for tree in model], name.endswith("Classifier"))
    else:
        return None
    method = "predict_proba" if name.endswith("Classifier") else "predict"
    plainly, twin = getattr(model, method), copy.copy(model)

    def predict(X: Any, *arguments: Any, **keywords: Any) -> Any:
        is_plain = type(X) is np.ndarray and X.shape[1:] == (model.n_features_in_,)
        is_plain = is_plain and X.dtype.kind in "if" and not arguments and not keywords
        found = quick(X) if is_plain else None
        return plainly(X, *arguments, **keywords) if found is None else found

    setattr(twin, method, predict)
    return twin


def _forest(trees: list[Any], is_classifier: bool, X: np.ndarray) -> np.ndarray | None:
    if len(X) >= MANY_ROWS or (np.abs(X) > np.finfo(np.float32).max).any():
        return None
    X = X.astype(np.float32)
    means = np.mean([tree.predict(X) for tree in trees], axis=0)
    return means if is_classifier else means[:, 0]


class _Booster:
    """Few rows go straight to the booster on one thread, and many through masks."""

    def __init__(self, booster: Any, is_classifier: bool) -> None:
        self.booster, self.is_classifier = booster, is_classifier
        self.read: tuple[Trees | None, Callable[[np.ndarray], np.ndarray] | None] | None = None

    def __call__(self, X: np.ndarray) -> np.ndarray | None:
        found = self._masked(X) if len(X) >= MANY_ROWS else self._walked(X)
        if found is not None and self.is_classifier and found.ndim == 1:
            return np.column_stack([1 - found, found])
        return found

    def _walked(self, X: np.ndarray) -> np.ndarray:
        return self.booster.predict(X, num_threads=1)

    def _masked(self, X: np.ndarray) -> np.ndarray | None:
        if self.read is None:
            text = self.booster.model_to_string()
            links = (
                link for name, link in LINKS.items() if re.search(f"\nobjective=({name})\n", text)
            )
            self.read = Trees.read(text), next(links, None)
        trees, link = self.read
        if trees is None or link is None:
            return None
        # LightGBM reads whole numbers as float32.
        found = link(trees.sums(X if X.dtype.kind == "f" else X.astype(np.float32)))
        # The text is LightGBM's to change, so the booster has the last word.
        some = slice(None, None, len(X) // ROWS_COMPARED)
        return found if np.allclose(found[some], self._walked(X[some]), 1e-9, 1e-12) else None
