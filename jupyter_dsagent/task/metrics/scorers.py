"""Metrics that are not ours: scikit-learn's scorers and the user's own functions."""

import inspect
import re
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from ...runtime.problem import Problem, label_array

WANTS_CHANCES = re.compile("prob|score|chance")


class Recorded(BaseEstimator):
    """Stands in for the model, so that a scorer can ask it for predictions already made."""

    def __init__(self, answers: np.ndarray, chances: Any = None, classes: Any = None) -> None:
        self.answers, self.chances, self.classes = answers, chances, classes
        self.classes_ = classes
        self.asked_for_chances_ = False

    def predict(self, X: Any) -> np.ndarray:
        return self.answers

    def predict_proba(self, X: Any) -> np.ndarray:
        self.asked_for_chances_ = True
        return self.chances

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "regressor" if self.classes is None else "classifier"
        return tags


class Foreign:
    """Calls a scorer `f(estimator, X, y)` or a function `f(y_true, y_pred)`.

    coded: pass classes as numbers, 1 for the positive one, rather than as the user's labels.
    """

    def __init__(self, function: Callable[..., Any], problem: Problem, coded: bool) -> None:
        self.function, self.problem, self.coded = function, problem, coded
        parameters = inspect.signature(function).parameters
        required = [p.name for p in parameters.values() if _is_required(p)]
        self.is_scorer = len(required) == 3
        self.takes_weights = "sample_weight" in parameters
        second = "".join(list(parameters)[1:2])
        self.reads_chances = problem.is_classification and bool(WANTS_CHANCES.search(second))

    def __call__(
        self,
        truth: np.ndarray,
        predictions: np.ndarray,
        chosen: np.ndarray,
        weights: np.ndarray | None,
    ) -> float:
        """Return the score in its natural sign."""
        keywords = {} if weights is None else {"sample_weight": weights}
        with warnings.catch_warnings():
            # Resamples and trial thresholds meet every "precision is ill-defined" there is.
            warnings.simplefilter("ignore")
            if self.is_scorer:
                return self._ask_scorer(truth, predictions, chosen, keywords)
            if self.reads_chances:
                return float(
                    self.function(_flat(truth.astype(int)), _flat(predictions), **keywords)
                )
            return float(self.function(self._shown(truth), self._shown(chosen), **keywords))

    @property
    def sign(self) -> int:
        """-1 for a scorer that negates a loss, as `greater_is_better=False` makes it do."""
        return getattr(self.function, "_sign", 1)

    def _ask_scorer(
        self, truth: np.ndarray, predictions: np.ndarray, chosen: np.ndarray, keywords: dict
    ) -> float:
        model = Recorded(self._shown(chosen), *self._chances_and_classes(predictions))
        score = self.function(model, np.empty((len(truth), 0)), self._shown(truth), **keywords)
        self.reads_chances = model.asked_for_chances_
        return self.sign * float(score)

    def _chances_and_classes(self, predictions: np.ndarray) -> tuple[Any, Any]:
        problem = self.problem
        if not problem.is_classification:
            return None, None
        if problem.kind == "multilabel":
            chances = [np.column_stack([1 - column, column]) for column in predictions.T]
            return chances, [np.arange(2)] * problem.width
        if not self.coded:
            return problem.probabilities(predictions), label_array(problem.sorted_classes)
        if problem.kind == "binary":
            predictions = np.hstack([1 - predictions, predictions])
        return predictions, np.arange(predictions.shape[1])

    def _shown(self, truth: np.ndarray) -> np.ndarray:
        as_codes = self.problem.kind == "multilabel" or (self.coded and self.problem.classes)
        return _flat(truth.astype(int) if as_codes else self.problem.decode(truth))


def rehearsal(problem: Problem) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Make up a truth with good and poor predictions, to learn which way a metric points."""
    rng = np.random.default_rng(0)
    rows = 60 * max(problem.width, 2)
    if problem.kind == "regression":
        truth = rng.uniform(1, 3, (rows, problem.width))
        return truth, truth * rng.uniform(0.99, 1.01, truth.shape), rng.permutation(truth)
    if problem.kind == "multiclass":
        truth = (np.arange(rows) % problem.width)[:, None].astype(float)
        good = 0.8 * (truth == np.arange(problem.width)) + 0.2 / problem.width
    else:
        truth = rng.integers(2, size=(rows, problem.width)).astype(float)
        good = 0.1 + 0.8 * truth
    # A few mistakes keep ratios of errors finite.
    good[: rows // 10] = rng.permutation(good)[: rows // 10]
    return truth, good, rng.permutation(good)


def _is_required(parameter: inspect.Parameter) -> bool:
    positional = parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD)
    return positional and parameter.default is parameter.empty


def _flat(values: np.ndarray) -> np.ndarray:
    return values[:, 0] if values.shape[1] == 1 else values
