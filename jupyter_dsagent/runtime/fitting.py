"""Fit one path on one target. Measuring, `Model.fit` and exports all come through here."""

import math
import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, softmax
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.validation import has_fit_parameter

from .cells import Cell, PlanError, build_estimator, build_transformer
from .decision import SMALLEST_MEAN, chances_around
from .estimators import final_estimator, is_regressor, target_origin, without_false_alarms
from .exposure import exposures, per_unit, rate_weights
from .monotone import check_monotone
from .problem import Problem
from .quick.inputs import Inputs
from .quick.route import Encodings, Route
from .related.look_up import LookUp, anchored, with_anchors, without_anchors
from .unread import Unread, unread_in

TRANSFORMING_STAGES = ("preprocess", "features")
COPY_ON_WRITE = not pd.__version__.startswith("2.")


@dataclass(frozen=True)
class Rows:
    """Training rows under a positional index, with one target in its numeric form."""

    X: pd.DataFrame
    y: np.ndarray
    weights: np.ndarray | None = None

    def take(self, positions: np.ndarray) -> "Rows":
        weights = None if self.weights is None else self.weights[positions]
        return Rows(self.X.take(positions).reset_index(drop=True), self.y[positions], weights)


@dataclass(frozen=True)
class FittedStep:
    """A fitted preprocess or feature plan."""

    name: str
    transformer: Any
    unread: Unread = ()
    anchors: tuple[str, ...] = ()
    look_up: LookUp | None = None

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        X, anchors = self.received(X) if self.anchors or self.look_up else (X, None)
        output = checked_output(self.name, self.transformer.transform(_own_copy(X)), X)
        return output if anchors is None else with_anchors(output, anchors)

    def received(self, X: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return what the plan's `step` is given, and the anchors that pass it by."""
        X, anchors = anchored(X, self.anchors)
        return self.look_up.added(X, anchors) if self.look_up else X, anchors

    def converted(self, X: pd.DataFrame) -> pd.DataFrame:
        """Run only the function that a Pipeline starts with, since later parts may fill gaps."""
        conversion = _conversion(self.transformer)
        if conversion is None:
            return without_anchors(self.transform(X))
        output = conversion.transform(_own_copy(self.received(X)[0]))
        return output if isinstance(output, pd.DataFrame) and len(output) == len(X) else X


@dataclass(frozen=True)
class FittedModel:
    """A fitted model plan, which predicts in the layout that `Problem` describes."""

    name: str
    estimator: Any
    problem: Problem
    seen: np.ndarray | None  # the classes in its training rows
    origin: float = 0.0  # taken off the target before fitting

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        # As a decorator it would hold a generator, and this class is pickled by value.
        with without_false_alarms():
            return self._predicted(self.estimator, model_inputs(X, self.problem), len(X))

    def inputs(self, X: pd.DataFrame) -> Inputs:
        return Inputs(X, partial(model_inputs, problem=self.problem))

    def predict_shared(self, shared: Encodings) -> np.ndarray:
        """Give what `predict` does, sooner. `shared` holds what other models made of the frame."""
        estimator, values = self.route.last_step(shared)
        return self._predicted(estimator, values, len(shared.inputs))

    @property
    def route(self) -> Route:
        if "_route" not in vars(self):
            vars(self)["_route"] = Route(self.estimator)
        return vars(self)["_route"]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_route"}

    def _predicted(self, estimator: Any, inputs: Any, rows: int) -> np.ndarray:
        if self.seen is None:
            values = self._checked(estimator.predict(inputs), (rows, 1)) + self.origin
            if self.problem.order:
                return chances_around(values[:, 0], self.problem.width)
            return np.maximum(values, SMALLEST_MEAN) if self.problem.power else values
        chances = self._checked(_probabilities(estimator, inputs), (rows, len(self.seen)))
        multiclass = self.problem.kind == "multiclass"
        every_class = np.zeros((rows, self.problem.width if multiclass else 2))
        every_class[:, self.seen] = chances
        return every_class if multiclass else every_class[:, 1:]

    def _checked(self, output: Any, shape: tuple[int, int]) -> np.ndarray:
        values = np.asarray(output, dtype=float)
        if values.shape != shape and (values.shape != shape[:1] or shape[1] != 1):
            raise PlanError(f"{self.name} predicted the shape {values.shape} instead of {shape}.")
        if not np.isfinite(values).all():
            raise PlanError(f"{self.name} predicted NaN or infinity. Check its inputs for both.")
        return values.reshape(shape)


@dataclass(frozen=True)
class FittedPath:
    """A path fitted on one target and one set of rows."""

    steps: tuple[FittedStep, ...]
    model: FittedModel

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        for step in self.steps:
            X = step.transform(X)
        return without_anchors(X)

    def converted(self, X: pd.DataFrame) -> pd.DataFrame:
        return self.steps[0].converted(X) if self.steps else X

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return self.model.predict(self.transform(X))


def fit_step(
    cell: Cell, rows: Rows, problem: Problem, select_rows: bool = True
) -> tuple[FittedStep, Rows]:
    """Fit a preprocess or feature plan, and return it with the rows that it passes on."""
    defined = cell.run()
    transformer = build_transformer(cell, defined, problem.seed)
    if select_rows and "train_rows" in defined:
        rows = rows.take(_training_positions(cell, defined["train_rows"], rows))
    step = FittedStep(cell.name, transformer, (), problem.anchors, LookUp.of(cell, defined))
    given, anchors = step.received(rows.X)
    X, y = _own_copy(given), pd.Series(rows.y, copy=True)
    if hasattr(transformer, "fit_transform"):
        output = transformer.fit_transform(X, y)
    else:
        transformer.fit(X, y)
        output = transformer.transform(X)
    output = checked_output(cell.name, output, rows.X)
    if cell.stage == "preprocess":
        converted = step.converted(rows.X) if _conversion(transformer) else output
        step = replace(step, unread=unread_in(rows.X, converted))
    return step, replace(rows, X=with_anchors(output, anchors))


def fit_estimator(estimator: Any, rows: Rows, **fit_params: Any) -> None:
    """Fit a model plan's estimator, handing sample weights to its last step."""
    if rows.weights is not None:
        last = final_estimator(estimator)
        if not has_fit_parameter(last, "sample_weight"):
            raise PlanError(
                f"{type(last).__name__} takes no sample weights. Choose an estimator that does, "
                "or remove `weight` from the task."
            )
        fit_params[_route(estimator) + "sample_weight"] = rows.weights
    estimator.fit(rows.X, rows.y.copy(), **fit_params)


def fit_path(
    cells: Sequence[Cell],
    rows: Rows,
    problem: Problem,
    *,
    fit_step: Callable[[Cell, Rows, Problem], tuple[FittedStep, Rows]] = fit_step,
    fit_estimator: Callable[[Any, Rows], None] = fit_estimator,
) -> FittedPath:
    """Fit a path's cells from left to right.

    Workers pass their own `fit_step`, which remembers shared steps, and `fit_estimator`, which
    records a booster's learning curve.
    """
    steps, given = [], rows.X
    for cell in cells:
        if cell.stage in TRANSFORMING_STAGES:
            with seeded_globally(problem.seed):
                step, rows = fit_step(cell, rows, problem)
            steps.append(step)
    name = next(cell.name for cell in cells if cell.stage == "model")
    with seeded_globally(problem.seed):
        estimator = build_estimator(cells, problem.seed)
        seen, origin = None, 0.0
        if problem.is_classification and not (problem.order and is_regressor(estimator)):
            # XGBoost wants classes without holes, and a fold can lack a rare one.
            seen, y = np.unique(rows.y, return_inverse=True)
            if len(seen) == 1:
                estimator = DummyClassifier()
        else:
            origin = target_origin(estimator, rows.y)
            y = rows.y - origin
        fit_estimator(estimator, Rows(model_inputs(rows.X, problem), y, rows.weights))
    fitted = FittedPath(tuple(steps), FittedModel(name, estimator, problem, seen, origin))
    if problem.signs:
        check_monotone(name, fitted.predict, fitted.converted, given, problem)
    return fitted


@contextmanager
def seeded_globally(seed: int) -> Iterator[None]:
    """Make plans that draw from the global generators repeatable, and leave those as they were."""
    plain, of_numpy = random.getstate(), np.random.get_state()
    random.seed(seed)
    np.random.seed(seed)
    try:
        yield
    finally:
        random.setstate(plain)
        np.random.set_state(of_numpy)


def target_rows(
    X: pd.DataFrame, truth: np.ndarray, weights: np.ndarray | None, problem: Problem, target: int
) -> Rows:
    """Return all rows with one of the targets, as a rate where there is an exposure."""
    y = truth[:, target]
    if problem.exposure:
        units = exposures(X, problem, training=True)
        X, y = per_unit(X, problem), y / units
        weights = rate_weights(units, problem) * (1 if weights is None else weights)
    return Rows(X, y.astype(int) if problem.is_classification else y, weights)


def model_inputs(X: pd.DataFrame, problem: Problem) -> pd.DataFrame:
    """Return the columns that a model receives. A ratio that divided by zero is missing."""
    X, hidden = without_anchors(X), [name for name in problem.ids if name in X]
    X = X.drop(columns=hidden) if hidden else _own_copy(X)
    if len(X) == 1 and not any(
        isinstance(v, float) and math.isinf(v) for v in X.to_numpy(object)[0]
    ):
        return X  # several times sooner than below
    floats = X.select_dtypes("floating")
    infinite = np.isinf(floats.to_numpy(dtype=float, na_value=np.nan)).any(axis=0)
    for name in floats.columns[infinite]:
        X[name] = X[name].replace([np.inf, -np.inf], np.nan)
    return X


def _conversion(transformer: Any) -> FunctionTransformer | None:
    first = transformer[0] if isinstance(transformer, Pipeline) else None
    return first if isinstance(first, FunctionTransformer) else None


def _own_copy(X: pd.DataFrame) -> pd.DataFrame:
    return X.copy(deep=not COPY_ON_WRITE)


def _route(estimator: Any) -> str:
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return f"{name}__{_route(last)}"
    wrapped = getattr(estimator, "regressor", None)
    return "" if wrapped is None else _route(wrapped)


def _probabilities(estimator: Any, X: pd.DataFrame) -> np.ndarray:
    if hasattr(estimator, "predict_proba"):
        return estimator.predict_proba(X)
    if not hasattr(estimator, "decision_function"):
        raise PlanError(
            f"{type(final_estimator(estimator)).__name__} gives no probabilities, and the task is "
            "classification. Use a classifier."
        )
    margins = estimator.decision_function(X)
    if margins.ndim == 1:
        return np.column_stack([expit(-margins), expit(margins)])
    return softmax(margins, axis=1)


def _training_positions(cell: Cell, train_rows: Callable[..., Any], rows: Rows) -> np.ndarray:
    mask = np.asarray(train_rows(_own_copy(without_anchors(rows.X)), pd.Series(rows.y, copy=True)))
    if mask.dtype != bool or mask.shape != rows.y.shape or not mask.any():
        raise PlanError(
            f"`train_rows` in {cell.name} must return True or False for each row and keep some, "
            'as in `return X["area"] < 4000`.'
        )
    return np.flatnonzero(mask)


def checked_output(name: str, output: Any, X: pd.DataFrame) -> pd.DataFrame:
    if isinstance(output, np.ndarray) and output.ndim == 2:
        output = pd.DataFrame(output).add_prefix("x").infer_objects()
    if not isinstance(output, pd.DataFrame):
        raise PlanError(
            f"`step` in {name} returned {type(output).__name__} instead of a DataFrame. "
            "End it with `return X.assign(new_column=...)`."
        )
    if len(output) != len(X):
        raise PlanError(
            f"{name} turned {len(X):,} rows into {len(output):,}, but every row needs one "
            "prediction. To leave training rows out, define `train_rows(X, y)` in a preprocess "
            'plan; to join, use `X.merge(lookup, how="left", validate="many_to_one")`.'
        )
    if not output.index.equals(X.index):
        raise PlanError(
            f"{name} reordered or relabelled the rows, which parts them from their targets. "
            "Keep the index, or end with `.sort_index()` after sorting."
        )
    if output.columns.has_duplicates:
        twice = output.columns[output.columns.duplicated()][0]
        raise PlanError(f"{name} returned two columns called {twice!r}. Rename one of them.")
    return output if output.columns.inferred_type == "string" else output.rename(columns=str)
