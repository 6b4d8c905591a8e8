"""Scores in their natural sign, and the smooth losses that choices are made on."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer, get_scorer_names

from ...runtime.decision import SMALLEST_CHANCE, Decision, expected_class
from ...runtime.errors import DSAgentError, listed, suggest
from ...runtime.problem import Kind, Problem
from .formulas import EPSILON, chance_of_truth, deviances, pinballs
from .names import (
    ALIASES,
    CLASSIFICATION,
    DEFINITIONS,
    F_SCORES,
    REGRESSION,
    Loss,
    Reads,
    plain_name,
)
from .ordinal import kappa_cuts
from .scorers import Foreign, rehearsal

DEFAULTS = {
    "binary": "roc_auc",
    "multiclass": "log_loss",
    "multilabel": "roc_auc",
    "ordinal": "quadratic_kappa",
}
REGRESSION_WORDS = ("error", "deviance", "explained_variance")
SIGNIFICANT_DIGITS = 4


@dataclass(frozen=True)
class Metric:
    """A metric bound to a problem. `truth` and `predictions` are as `Problem` describes them."""

    name: str
    higher_is_better: bool
    reads: Reads
    loss: Loss
    problem: Problem = field(repr=False)
    foreign: Foreign | None = field(default=None, repr=False)

    @property
    def sign(self) -> int:
        """What to multiply scores by, so that higher is better."""
        return 1 if self.higher_is_better else -1

    @property
    def has_cuts(self) -> bool:
        """Whether labels come from cut points on the expected class."""
        return bool(self.problem.order) and self.loss == "squared"

    def score(
        self,
        truth: np.ndarray,
        predictions: np.ndarray,
        weights: np.ndarray | None = None,
        decision: Decision | None = None,
    ) -> float:
        """Score predictions after the decision. NaN where these rows leave it undefined."""
        once = np.ones((1, len(truth)))
        return float(self.scores(truth, predictions, once, weights, decision)[0])

    def scores(
        self,
        truth: np.ndarray,
        predictions: np.ndarray,
        counts: np.ndarray,
        weights: np.ndarray | None = None,
        decision: Decision | None = None,
    ) -> np.ndarray:
        """Score several resamples. Each row of `counts` says how often each table row is drawn."""
        decision = decision or self._plain_decision(truth, predictions, weights)
        output = decision.calibrate(predictions)
        if self.foreign is not None:
            chosen = decision.choose(output, self.problem)
            draws = (np.repeat(np.arange(len(truth)), row.astype(int)) for row in counts)
            return np.array([self._ask(truth, output, chosen, weights, rows) for rows in draws])
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            if self.reads == "labels":
                output = decision.choose(output, self.problem)
            elif self.reads == "values":
                truth, output = self.problem.decode(truth), self.problem.decode(output)
            weightings = counts * (1.0 if weights is None else weights)
            levels = {"deviance": [self.problem.power], "pinball": [self.quantile]}
            formula = DEFINITIONS[self.name].formula
            return formula(truth, output, weightings, *levels.get(self.loss, ()))

    @property
    def quantile(self) -> float:
        return self.problem.quantile or 0.5

    def losses(self, truth: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        """Return each row's smooth loss: log loss, a deviance, or the size of its error."""
        if self.loss == "deviance":
            return deviances(truth, predictions, self.problem.power).mean(axis=1)
        if self.loss == "pinball":
            return pinballs(truth, predictions, self.quantile).mean(axis=1)
        if self.loss == "log":
            chances = np.maximum(chance_of_truth(truth, predictions), SMALLEST_CHANCE)
            return -np.log(chances).mean(axis=1)
        errors = self.errors(truth, predictions)
        return (errors**2 if self.loss.startswith("squared") else np.abs(errors)).mean(axis=1)

    def errors(self, truth: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        """Return signed regression errors on the scale that the metric cares about."""
        if self.has_cuts:
            return expected_class(predictions)[:, None] - truth
        if self.loss == "squared log" and self.problem.transform == "log":
            return np.maximum(predictions, 0) - truth
        actual, values = self.problem.decode(truth), self.problem.decode(predictions)
        errors = values - actual
        if self.loss == "squared log":
            errors = np.log1p(np.maximum(values, 0)) - np.log1p(actual)
        elif self.loss == "relative":
            errors /= np.maximum(np.abs(actual), EPSILON)
        elif self.name == "r2" and truth.shape[1] > 1:
            errors /= np.maximum(actual.std(axis=0), EPSILON)
        return errors

    def format(self, value: float) -> str:
        size = abs(value)
        if not math.isfinite(value):
            return "undefined"
        if self.reads != "values" or self.name == "r2" or size == 0:
            return f"{value:,.4f}"
        if not 1e-4 <= size < 1e12:
            return f"{value:.3e}"
        return f"{value:,.{max(SIGNIFICANT_DIGITS - 1 - math.floor(math.log10(size)), 0)}f}"

    def _plain_decision(
        self, truth: np.ndarray, predictions: np.ndarray, weights: np.ndarray | None
    ) -> Decision:
        if not self.has_cuts:
            return Decision()
        cuts = kappa_cuts(truth, expected_class(predictions), weights, self.problem.width)
        return Decision(cuts=tuple(cuts))

    def _ask(
        self,
        truth: np.ndarray,
        predictions: np.ndarray,
        chosen: np.ndarray,
        weights: np.ndarray | None,
        rows: np.ndarray,
    ) -> float:
        assert self.foreign is not None
        if weights is not None and not self.foreign.takes_weights:
            raise DSAgentError(
                f"The task has sample weights, and the metric {self.name} takes none. Give it a "
                "`sample_weight` parameter, or remove `weight` from the task."
            )
        drawn = None if weights is None else weights[rows]
        try:
            return self.foreign(truth[rows], predictions[rows], chosen[rows], drawn)
        except Exception as error:
            if _lacks_a_class(truth[rows], self.problem):
                return math.nan
            raise _failure(self.name, self.problem.kind, error) from error


def default_metric(kind: str) -> str:
    return DEFAULTS.get(kind, "rmse")


def metric_name(metric: str | Callable[..., Any]) -> str:
    """Return the name under which a metric's scores are shown."""
    if isinstance(metric, str):
        return plain_name(metric)
    function = getattr(metric, "_score_func", getattr(metric, "func", metric))
    name = getattr(function, "__name__", type(function).__name__)
    return "score" if name == "<lambda>" else name


def metric_kinds(metric: str | Callable[..., Any]) -> tuple[Kind, ...]:
    """Return the kinds of task that a metric suits."""
    if _is_ours(metric):
        return DEFINITIONS[plain_name(metric_name(metric))].kinds
    if callable(metric):
        return (*CLASSIFICATION, *REGRESSION)
    name = _scorer_name(metric)
    if any(word in name for word in REGRESSION_WORDS):
        return REGRESSION
    return ("multilabel",) if name.endswith("_samples") else CLASSIFICATION


def make_metric(metric: str | Callable[..., Any], problem: Problem) -> Metric:
    """Bind a name, a scikit-learn scorer or a function `f(y_true, y_pred)` to a problem."""
    if problem.kind not in metric_kinds(metric):
        suitable = [name for name, known in DEFINITIONS.items() if problem.kind in known.kinds]
        raise DSAgentError(
            f"{metric_name(metric)} cannot score a {problem.kind} task. Choose another metric, "
            f"such as {listed(suitable[:5])}, or another kind of task with --kind."
        )
    if not _is_ours(metric):
        return _foreign_metric(metric, problem)
    name = plain_name(metric_name(metric))
    if name in F_SCORES and problem.kind != "binary":
        name += "_macro"
    known = DEFINITIONS[name]
    loss = "squared" if problem.order and name == "quadratic_kappa" else known.loss
    return Metric(name, known.higher_is_better, known.reads, loss, problem)


def _is_ours(metric: Any) -> bool:
    """Whether a name, or a function imported from scikit-learn, has a formula here."""
    from_sklearn = getattr(metric, "__module__", "").startswith("sklearn.metrics")
    name = getattr(metric, "__name__", "") if from_sklearn else metric
    return isinstance(name, str) and plain_name(name) in DEFINITIONS


def _scorer_name(metric: Any) -> str:
    scorers = {name.removeprefix("neg_"): name for name in get_scorer_names()}
    name = plain_name(str(metric))
    if name not in scorers:
        near = suggest(metric, [*DEFINITIONS, *scorers, *ALIASES])
        raise DSAgentError(f"There is no metric {metric!r}. {near}")
    return scorers[name]


def _foreign_metric(metric: str | Callable[..., Any], problem: Problem) -> Metric:
    name = metric_name(metric)
    function = metric if callable(metric) else get_scorer(_scorer_name(metric))
    truth, *trials = rehearsal(problem)
    failures = []
    # A function gets the user's own labels, unless it is one that only understands 0 and 1.
    for coded in (False, True) if callable(metric) else (True,):
        try:
            foreign = Foreign(function, problem, coded)
            good, poor = (foreign(truth, p, Decision().choose(p, problem), None) for p in trials)
        except Exception as error:  # noqa: BLE001 - the first is raised below
            failures.append(error)
            continue
        higher_is_better = foreign.sign > 0 if foreign.is_scorer else good > poor
        if not (foreign.is_scorer or good > poor or good < poor):
            raise DSAgentError(
                f"The metric {name} scored good predictions {good:g} and random ones {poor:g}, so "
                "its direction is unknown. Wrap it: make_scorer(function, greater_is_better=...)."
            )
        return Metric(name, higher_is_better, *_stand_in(name, foreign), problem, foreign)
    raise _failure(name, problem.kind, failures[0]) from failures[0]


def _stand_in(name: str, foreign: Foreign) -> tuple[Reads, Loss]:
    """Return what a foreign metric reads, and the smooth loss that is nearest to it."""
    if foreign.problem.quantile:
        return "values", "pinball"
    if not foreign.problem.is_classification:
        if foreign.problem.transform == "log":
            return "values", "squared" if "deviance" in name else "squared log"
        return "values", "absolute" if "abs" in name or "mae" in name else "squared"
    if not foreign.reads_chances:
        return "labels", "log"
    return ("ranks" if "auc" in name or "top_k" in name else "chances"), "log"


def _lacks_a_class(truth: np.ndarray, problem: Problem) -> bool:
    seen = (len(np.unique(column)) for column in truth.T)
    return any(count < len(labels) for count, labels in zip(seen, problem.classes, strict=False))


def _failure(name: str, kind: Kind, error: Exception) -> DSAgentError:
    cause = f"{type(error).__name__}: {error}".splitlines()[0]
    return DSAgentError(
        f"The metric {name} failed on this {kind} task ({cause}). Give a name such as "
        f"{default_metric(kind)!r}, a scorer, or a function f(y_true, y_pred) that gives a number."
    )
