"""What workers do: fit one path on one fold and target, and the jobs around that."""

import pickle
import time
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd

from ..plans.compiling import CompiledPath
from ..runtime.cells import Cell
from ..runtime.estimators import final_estimator, library_of, target_origin
from ..runtime.fitting import (
    FittedStep,
    Rows,
    fit_estimator,
    fit_path,
    fit_step,
    model_inputs,
    seeded_globally,
    target_rows,
)
from ..runtime.problem import Problem
from ..task.kinds import ROWS, by_kind
from .contract import check_contract
from .failures import blaming, blaming_cause
from .rounds import Curve, cut, fit_watched
from .timing import row_seconds

STEP_CACHE_BYTES = 300 * 2**20

# The number of one of the Split's folds, or training and validation positions of the job's own.
Fold = int | tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class SharedTable:
    """The part of a table that goes to each worker, once."""

    X: pd.DataFrame
    truth: np.ndarray
    weights: np.ndarray | None
    problem: Problem
    folds: tuple[tuple[np.ndarray, np.ndarray], ...]
    task_kind: str = ROWS
    context: Any = None

    def rows(self, target: int, positions: np.ndarray) -> Rows:
        rows = target_rows(self.X, self.truth, self.weights, self.problem, target)
        return rows.take(positions)


@dataclass(frozen=True)
class FoldJob:
    path: CompiledPath
    fold: Fold | None  # None trains on all rows and scores none
    target: int
    check: bool = False
    curve: Curve | None = None  # asks for a round search
    later: np.ndarray | None = None  # positions of more rows to predict, to see the model age


@dataclass(frozen=True)
class FoldFit:
    parts: tuple[bytes, ...]  # the pickled steps, then the pickled model
    predictions: np.ndarray | None  # None until a round search has been cut
    seconds: float  # of the job that returned it
    predict_seconds: float = 0.0
    notes: tuple[str, ...] = ()
    curve: Curve | None = None
    valid: pd.DataFrame | None = None  # the model's validation inputs, kept for the cut
    row_seconds: float = 0.0  # for one row alone; only a checked fold is timed
    later: np.ndarray | None = None  # the predictions for the job's later rows
    later_inputs: pd.DataFrame | None = None  # kept for the cut, as `valid` is
    reused_seconds: float = 0.0  # what the steps had cost that an earlier job left


@dataclass(frozen=True)
class _Stage:
    """A fitted step with its output on a fold, for the next path that starts the same way."""

    step: FittedStep
    pickled: bytes
    train: Rows
    valid: pd.DataFrame
    seconds: float
    predict_seconds: float
    size: int


_stages: OrderedDict[tuple[str, int | None, int], _Stage] = OrderedDict()


class _Fitter:
    """Follows `fit_path` through one fold, carrying the validation rows along."""

    def __init__(self, table: SharedTable, job: FoldJob) -> None:
        self.job, self.problem = job, table.problem
        train, valid = _positions(table, job.fold)
        self.train, self.raw_valid = table.rows(job.target, train), table.rows(job.target, valid)
        self.valid = self.raw_valid.X
        self.stages: list[_Stage] = []
        self.reused_seconds = 0.0

    def fit_step(self, cell: Cell, rows: Rows, problem: Problem) -> tuple[FittedStep, Rows]:
        if not isinstance(self.job.fold, tuple):
            key = self.job.path.keys[len(self.stages)], self.job.fold, self.job.target
            self.reused_seconds += _stages[key].seconds if key in _stages else 0
            stage = _stages.pop(key, None) or self._fit_stage(cell, rows, problem)
            _remember(key, stage)
        else:
            stage = self._fit_stage(cell, rows, problem)
        self.stages.append(stage)
        self.train, self.valid = stage.train, stage.valid
        return stage.step, stage.train

    def fit_estimator(self, step: Any, rows: Rows) -> None:
        if library_of(step) == "catboost":
            # Alone among the boosters, it ignores the worker's limit on threads.
            final_estimator(step).set_params(thread_count=1)
        if self.job.curve is None or library_of(step) == "sklearn":
            fit_estimator(step, rows)
            return
        valid = replace(self.raw_valid, X=model_inputs(self.valid, self.problem))
        if np.issubdtype(rows.y.dtype, np.integer):
            seen = np.unique(self.train.y)
            valid = valid.take(np.flatnonzero(np.isin(valid.y, seen)))
            valid = replace(valid, y=np.searchsorted(seen, valid.y))
        else:
            valid = replace(valid, y=valid.y - target_origin(step, self.train.y))
        fit_watched(step, rows, valid, self.job.curve)

    def _fit_stage(self, cell: Cell, rows: Rows, problem: Problem) -> _Stage:
        with blaming(cell.name):
            started = time.perf_counter()
            step, train = fit_step(cell, rows, problem)
            fitted = time.perf_counter()
            valid = step.transform(self.valid) if len(self.valid) else self.valid
            ended = time.perf_counter()
            pickled = cloudpickle.dumps(step)
        size = 8 * (train.X.size + valid.size) + 2 * len(pickled)
        return _Stage(step, pickled, train, valid, ended - started, ended - fitted, size)


@by_kind
def fit_fold(table: SharedTable, job: FoldJob) -> FoldFit:
    started = time.perf_counter()
    fitter = _Fitter(table, job)

    with (
        blaming_cause(lambda: [(stage.step.name, stage.train.X) for stage in fitter.stages]),
        blaming(job.path.path.of("model")[0]),
        seeded_globally(table.problem.seed),
    ):
        fitted = fit_path(
            job.path.cells,
            fitter.train,
            table.problem,
            fit_step=fitter.fit_step,
            fit_estimator=fitter.fit_estimator,
        )
        parts = (*(stage.pickled for stage in fitter.stages), cloudpickle.dumps(fitted.model))
        fit = FoldFit(parts, None, 0.0, sum(stage.predict_seconds for stage in fitter.stages))
        is_search = job.curve is not None and bool(job.curve.losses)
        if job.later is not None:
            later = fitted.transform(table.rows(job.target, job.later).X)
            fit = replace(fit, later_inputs=later)
        if len(fitter.valid) and (job.check or not is_search):
            fit = _with_predictions(fit, fitted.model, fitter.valid)
        if job.check and fit.predictions is not None:
            X, y = fitter.raw_valid.X, fitter.raw_valid.y
            notes = check_contract(job.path, fitted, X, y, fit.predictions, table.problem)
            fit = replace(fit, notes=notes, row_seconds=row_seconds(fitted, X))
    if is_search:
        steps_seconds = sum(stage.predict_seconds for stage in fitter.stages)
        fit = replace(fit, predictions=None, predict_seconds=steps_seconds)
        fit = replace(fit, curve=job.curve, valid=fitter.valid)
    else:
        fit = replace(fit, later_inputs=None)
    return replace(fit, seconds=time.perf_counter() - started, reused_seconds=fitter.reused_seconds)


def cut_fold(table: SharedTable, job: tuple[FoldFit, int]) -> FoldFit:
    """Cut a round search's model to the chosen count, and score its fold."""
    started = time.perf_counter()
    fit, rounds = job
    model = pickle.loads(fit.parts[-1])
    with blaming(model.name):
        cut(model.estimator, rounds)
        fit = _with_predictions(fit, model, fit.valid)
    parts = (*fit.parts[:-1], cloudpickle.dumps(model))
    seconds = time.perf_counter() - started
    return replace(fit, parts=parts, valid=None, later_inputs=None, seconds=seconds)


@by_kind
def call_on_input(
    table: SharedTable, job: tuple[CompiledPath, np.ndarray, Callable[[Rows], Any]]
) -> Any:
    """Fit preprocess and feature plans on some rows, and hand what they give to a function."""
    steps, positions, function = job
    rows = table.rows(0, positions)
    for cell in steps.cells:
        with blaming(cell.name):
            # `train_rows` is left out, so that the output lines up with the positions.
            _, rows = fit_step(cell, rows, table.problem, select_rows=False)
    return function(replace(rows, X=rows.X.set_axis(positions)))


def _positions(table: SharedTable, fold: Fold | None) -> tuple[np.ndarray, np.ndarray]:
    if fold is None:
        return np.arange(len(table.X)), np.arange(0)
    return table.folds[fold] if isinstance(fold, int) else fold


def _with_predictions(fit: FoldFit, model: Any, X: pd.DataFrame) -> FoldFit:
    started = time.perf_counter()
    predictions = model.predict(X)
    seconds = fit.predict_seconds + time.perf_counter() - started
    later = None if fit.later_inputs is None else model.predict(fit.later_inputs)
    return replace(fit, predictions=predictions, predict_seconds=seconds, later=later)


def _remember(key: tuple[str, int | None, int], stage: _Stage) -> None:
    _stages[key] = stage
    while sum(kept.size for kept in _stages.values()) > STEP_CACHE_BYTES:
        _stages.popitem(last=False)
