"""The fitted ensemble, as a scikit-learn estimator."""

import sys
from collections.abc import Sequence
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import ClassifierTags, RegressorTags, Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
)

from .averaging import MemberFits, applied, averaged
from .cells import Cell
from .decision import Decision
from .errors import DSAgentError, counted, listed
from .exposure import per_unit, totals
from .fitting import fit_path, target_rows
from .labels import clean_targets
from .problem import Problem, label_array
from .schema import Schema, as_frame
from .scheme import Scheme
from .unread import warn_of_unread


class Model(BaseEstimator):
    """A weighted mean of paths, each averaged over its fold models.

    Parameters
    ----------
    paths : sequence of sequences of Cell
        The plans of each member, from left to right.
    weights : sequence of float
        One weight per path.
    problem : Problem
        The targets and their kind.
    scheme : Scheme, optional
        The folds whose models are averaged. Without one, each path is fitted once on all rows.
    decision : Decision, optional
        Calibration, thresholds and intervals.
    inputs : sequence of str, optional
        The columns to read. By default, all.
    weight : str, optional
        The column that holds sample weights.

    Attributes
    ----------
    classes_ : ndarray
        The sorted labels; for a multilabel task, the names of the targets.
    members_ : list
        For each path and target, the fitted paths that are averaged.
    """

    def __init__(
        self,
        paths: Sequence[Sequence[Cell]],
        weights: Sequence[float],
        problem: Problem,
        scheme: Scheme | None = None,
        decision: Decision | None = None,
        inputs: Sequence[str] | None = None,
        weight: str | None = None,
    ) -> None:
        self.paths = paths
        self.weights = weights
        self.problem = problem
        self.scheme = scheme
        self.decision = decision
        self.inputs = inputs
        self.weight = weight

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "Model":
        """Fit every path afresh, in this process."""
        X, labels = _checked_array(X), self._labels(y)
        check_consistent_length(X, labels, sample_weight)
        frame = as_frame(X)
        if self.inputs is not None and isinstance(X, np.ndarray):
            frame = frame.set_axis(self.inputs, axis=1)
        problem = self.problem.with_labels(labels)
        truth = problem.encode(labels)
        read = frame if self.inputs is None else frame.filter(self.inputs)
        schema = Schema.of(read, beside=[*frame.columns, *problem.targets])
        if missing := [name for name in self.inputs or () if name not in frame]:
            raise DSAgentError(f"The plans need the column {missing[0]!r}. Add it to X.")
        if sample_weight is None and self.weight is not None:
            sample_weight = frame[self.weight]
        weights = None if sample_weight is None else np.asarray(sample_weight, dtype=float)
        inputs = schema.conform(frame)
        targets = [target_rows(inputs, truth, weights, problem, i) for i in range(truth.shape[1])]
        folds = self._training_sets(frame, truth)
        members = [
            [[fit_path(path, rows.take(fold), problem) for fold in folds] for rows in targets]
            for path in self.paths
        ]
        return self._adopt(members, schema, problem)

    def predict(self, X: Any) -> np.ndarray:
        """Return labels of the target's own type, or numbers on its own scale."""
        chosen = self._decision.choose(self._scored(self._inputs(X)), self.problem_)
        return self._decoded(chosen)

    @available_if(lambda self: self.problem.is_classification)
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return a column per class in `classes_`, or per target of a multilabel task."""
        predictions = self._scored(self._inputs(X))
        return self.problem_.probabilities(predictions)

    @available_if(lambda self: not self.problem.is_classification)
    def predict_interval(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return the low and high ends of each row's prediction interval."""
        low, high = self._decision.bounds(self._scored(self._inputs(X)))
        return self._decoded(low), self._decoded(high)

    def predict_table(self, X: Any) -> pd.DataFrame:
        """Return a column per target, then the probabilities or the ends of the intervals."""
        return self._table(self._scored(self._inputs(X)))

    def _table(self, predictions: np.ndarray) -> pd.DataFrame:
        problem = self.problem_
        chosen = problem.decode(self._decision.choose(predictions, problem))
        parts = [pd.DataFrame(chosen, columns=list(problem.targets)).infer_objects()]
        if problem.kind == "multiclass":
            names = [f"{problem.targets[0]}_probability_{label}" for label in problem.classes[0]]
            parts.append(pd.DataFrame(predictions, columns=names))
        elif problem.is_classification:
            parts.append(_per_target(predictions, problem, "probability"))
        elif self._decision.bands:
            ends = zip(self._decision.bounds(predictions), ("low", "high"), strict=True)
            parts += [_per_target(problem.decode(end), problem, name) for end, name in ends]
        return pd.concat(parts, axis=1)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return accuracy or R², as scikit-learn's estimators do."""
        metric = accuracy_score if self.problem.is_classification else r2_score
        return metric(y, self.predict(X), sample_weight=sample_weight)

    def _adopt(self, members: list[MemberFits], schema: Schema, problem: Problem) -> "Model":
        """Take fitted paths, from `fit` or from the folds that measuring made."""
        self.members_ = members
        self.schema_ = schema.forgetting(n for n in problem.ids if n != problem.exposure)
        self.problem_ = problem
        self.feature_names_in_ = np.array(schema.columns, dtype=object)
        self.n_features_in_ = len(schema.columns)
        if problem.is_classification:
            multilabel = problem.kind == "multilabel"
            self.classes_ = label_array(problem.targets if multilabel else problem.sorted_classes)
        return self

    def _labels(self, y: Any) -> pd.DataFrame:
        targets = self.problem.targets
        if y is None:
            raise DSAgentError("Model requires y to be passed, but the target y is None.")
        if not isinstance(y, pd.Series | pd.DataFrame):
            y = check_array(y, dtype=None, ensure_2d=False, input_name="y")
            y = column_or_1d(y, warn=True) if len(targets) == 1 else y
        labels = clean_targets(pd.DataFrame(y), self.problem.is_classification)
        if labels.shape[1] != len(targets) or labels.isna().any(axis=None):
            raise DSAgentError(
                f"y should be {counted(len(targets), 'column')} without NaN: {', '.join(targets)}. "
                "Drop the rows that have no target."
            )
        known = [label for classes in self.problem.classes for label in classes]
        floats = labels.select_dtypes(float).to_numpy()
        if self.problem.is_classification and not set(floats[floats % 1 != 0]) <= set(known):
            raise DSAgentError("y is continuous, and this model is a classifier. Give it labels.")
        return labels

    def _training_sets(self, frame: pd.DataFrame, truth: np.ndarray) -> list[np.ndarray]:
        if self.scheme is None:
            return [np.arange(len(frame))]
        if self.scheme.refits:
            return [self.scheme.final_positions(len(frame))]
        return [train for train, _ in self.scheme.split(frame.reset_index(drop=True), truth)]

    @property
    def _decision(self) -> Decision:
        return self.decision or Decision()

    def _calibrated(self, X: Any) -> np.ndarray:
        return self._scored(self._inputs(X))

    def _inputs(self, X: Any) -> pd.DataFrame:
        """Read new rows as the training rows were, and warn of what is new in them."""
        check_is_fitted(self)
        X = _checked_array(X)
        if isinstance(X, np.ndarray) and X.shape[1] != self.n_features_in_:
            raise DSAgentError(
                f"X has {X.shape[1]} features, but Model is expecting {self.n_features_in_} "
                f"features as input: {listed(self.schema_.columns)}. Pass a frame with those names."
            )
        inputs = self.schema_.conform(X)
        if not len(inputs):
            return inputs
        self.schema_.warn_of_unseen(inputs)
        firsts = [fit.steps[0] for member in self.members_ for fit in member[0] if fit.steps]
        for name, step in {step.name: step for step in firsts if step.unread}.items():
            folds = (other.unread for other in firsts if other.name == name)
            warn_of_unread(name, inputs, applied(name, step.converted, inputs), folds)
        return inputs

    def _scored(self, inputs: pd.DataFrame) -> np.ndarray:
        return self._blended(inputs) if len(inputs) else np.empty((0, self.problem_.width))

    def _blended(self, inputs: pd.DataFrame) -> np.ndarray:
        """Return calibrated predictions for rows that conform to the schema."""
        means = averaged(self.members_, self.weights, per_unit(inputs, self.problem_))
        return self._decision.calibrate(totals(means, inputs, self.problem_))

    def _decoded(self, truth: np.ndarray) -> np.ndarray:
        values = self.problem_.decode(truth)
        return values[:, 0] if values.shape[1] == 1 else values

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        tags.input_tags.sparse = True
        tags.target_tags.required = True
        tags.target_tags.multi_output = len(self.problem.targets) > 1
        if self.problem.is_classification:
            tags.estimator_type = "classifier"
            tags.classifier_tags = ClassifierTags(
                multi_class=self.problem.kind == "multiclass",
                multi_label=self.problem.kind == "multilabel",
            )
        else:
            tags.estimator_type = "regressor"
            tags.regressor_tags = RegressorTags()
        return tags

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        lines = [
            f"\n  {weight:.2f}  " + " > ".join(cell.label for cell in path)
            for weight, path in zip(self.weights, self.paths, strict=True)
        ]
        return f"Model({''.join(lines)}\n)"

    def __copy__(self) -> "Model":
        twin = object.__new__(type(self))
        twin.__dict__.update(vars(self))
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        # Plain pickle and joblib cannot store what cells define, and would refer to this package.
        return cloudpickle.loads, (_dump_by_value(_Contents(self)),)


class _Contents:
    """Pickles as the model that it wraps, without passing through `Model.__reduce__` again."""

    def __init__(self, model: Model) -> None:
        self.model = model

    def __reduce__(self) -> tuple[Any, ...]:
        return object.__new__, (type(self.model),), vars(self.model)


def _checked_array(X: Any) -> Any:
    """Check an array as scikit-learn does. Tables and records are the schema's to check."""
    if hasattr(X, "__array__") and not hasattr(X, "columns") and not isinstance(X, pd.Series):
        return check_array(X, dtype=None, ensure_all_finite=False)
    return X


def _per_target(values: np.ndarray, problem: Problem, suffix: str) -> pd.DataFrame:
    return pd.DataFrame(values, columns=[f"{target}_{suffix}" for target in problem.targets])


def _dump_by_value(value: Any) -> bytes:
    package = sys.modules.get(__package__)
    if package is None or __package__ in cloudpickle.list_registry_pickle_by_value():
        return cloudpickle.dumps(value)
    cloudpickle.register_pickle_by_value(package)
    try:
        return cloudpickle.dumps(value)
    finally:
        cloudpickle.unregister_pickle_by_value(package)
