"""Checks that a fitted path scores rows honestly. They run in the worker, on the first fold."""

import io
import pickle
from collections.abc import Collection
from dataclasses import replace
from types import ModuleType
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from ..plans.compiling import CompiledPath
from ..plans.plan import Plan
from ..runtime.cells import Cell, PlanError
from ..runtime.fitting import FittedPath, FittedStep, Rows, fit_path, fit_step
from ..runtime.problem import Problem
from ..runtime.schema import column_name
from ..task.signal import Outcome

ROWS_CHECKED = 200
ROWS_JUDGED = 2_000
GIVES_AWAY = 0.98
READING_CALLS = ("read_", "open(", "load")
LEARN_IN_FIT = (
    "Learn it in a transformer's `fit(X, y)`, which sees only training rows, as in `step = "
    'make_column_transformer((TargetEncoder(), ["city"]), remainder="passthrough")`.'
)
STATISTIC_IN_FIT = (
    "A mean, count, rank, lag or list of levels taken from the rows being scored changes with the "
    'batch. Learn it in a transformer: `self.mean_ = X["a"].mean()` in `fit`, and '
    '`X.assign(b=X["a"] - self.mean_)` in `transform`.'
)


def check_contract(
    path: CompiledPath,
    fitted: FittedPath,
    X: pd.DataFrame,
    y: np.ndarray,
    predictions: np.ndarray,
    problem: Problem,
) -> tuple[str, ...]:
    """Raise `PlanError` for a breach, and return notes on what a user's own plan gets away with.

    `X`, `y` and `predictions` are those of the fold's validation rows.
    """
    outside = [_reaches_outside(cell) for cell in path.cells]
    size = ROWS_JUDGED if any(outside) else ROWS_CHECKED
    # Spread over the fold, since a sorted file starts with one class.
    positions = np.linspace(0, len(X) - 1, min(size, len(X))).astype(int)
    rows, notes = Rows(X, y).take(positions), []
    for index, step in enumerate(fitted.steps):
        output = step.transform(rows.X)
        if outside[index]:
            _refuse_named_target(path.cells[index], rows, problem)
            _refuse_copied_target(step.name, rows, output, problem)
        if fault := _depends_on_batch(step, rows.X, output):
            notes.append(_tolerated(path.plans[index], fault))
        rows = replace(rows, X=output)
    index = len(fitted.steps)
    if outside[index]:
        _refuse_named_target(path.cells[index], rows, problem)
    if not notes and not _scores_alike(fitted, rows.X, predictions):
        author = next((plan for plan in path.plans if plan.author == "you"), path.plans[index])
        notes.append(_tolerated(author, "scores a row differently alone than among others"))
    return tuple(notes)


def _tolerated(plan: Plan, fault: str) -> str:
    message = f"{plan.name} {fault}. {STATISTIC_IN_FIT}"
    if plan.author != "you":
        raise PlanError(message)
    return message


def _depends_on_batch(step: FittedStep, X: pd.DataFrame, output: pd.DataFrame) -> str | None:
    """Give the step fewer rows in another order, then one row, and see if its answers change."""
    last = len(X) - 1
    for positions in (np.arange(last, -1, -2), np.array([last])):
        try:
            part = step.transform(X.take(positions).reset_index(drop=True))
        except Exception as error:  # noqa: BLE001 - plans can raise anything
            return f"raises {type(error).__name__} on {len(positions)} of the rows that it can take"
        if changed := _first_difference(output.take(positions).reset_index(drop=True), part):
            return f"gives a row another {changed!r} when the rows around it change"
    return None


def _first_difference(first: pd.DataFrame, second: pd.DataFrame) -> str | None:
    if first.equals(second):
        return None
    if unshared := first.columns.symmetric_difference(second.columns).tolist():
        return unshared[0]
    return next((name for name in first.columns if not _same(first[name], second[name])), None)


def _same(first: pd.Series, second: pd.Series) -> bool:
    if is_numeric_dtype(first) and is_numeric_dtype(second):
        one, other = (column.to_numpy(dtype=float, na_value=np.nan) for column in (first, second))
        # Matrix products in single precision round differently from batch to batch.
        return np.allclose(one, other, rtol=1e-3, atol=1e-5, equal_nan=True)
    gaps = first.isna().to_numpy()
    if not np.array_equal(gaps, second.isna()):
        return False
    return list(map(str, first[~gaps])) == list(map(str, second[~gaps]))


def _scores_alike(fitted: FittedPath, inputs: pd.DataFrame, predictions: np.ndarray) -> bool:
    alone = fitted.model.predict(inputs.tail(1).reset_index(drop=True))
    return np.allclose(alone, predictions[-1:], rtol=1e-4, atol=1e-3 * predictions.std() + 1e-9)


def _reaches_outside(cell: Cell) -> bool:
    values = [value for value in cell.names.values() if not isinstance(value, ModuleType)]
    return bool(values) or any(call in cell.source for call in READING_CALLS)


def _refuse_named_target(cell: Cell, rows: Rows, problem: Problem) -> None:
    """Shuffle the target wherever the notebook's values hold it, and see if the plan notices."""
    buffer = io.BytesIO()
    shuffler = _TargetShuffler(buffer, problem.targets)
    shuffler.dump(dict(cell.names))
    if shuffler.found is None:
        return
    # Loading resets a notebook's classes in place, so the true values go last.
    versions = buffer.getvalue(), *[cloudpickle.dumps(dict(cell.names))] * 2
    shuffled, true, again = (
        _output(replace(cell, names=pickle.loads(names)), rows, problem) for names in versions
    )
    if _first_difference(true, shuffled) and not _first_difference(true, again):
        raise PlanError(
            f"{cell.name} reads the target {shuffler.found!r} from a variable of the notebook, "
            f"which holds the answers of the rows being scored. {LEARN_IN_FIT} If that column is "
            "not the target, rename it."
        )


def _output(cell: Cell, rows: Rows, problem: Problem) -> pd.DataFrame:
    if cell.stage == "model":
        return pd.DataFrame(fit_path([cell], rows, problem).predict(rows.X)).rename(columns=str)
    return fit_step(cell, rows, problem)[1].X


class _TargetShuffler(cloudpickle.Pickler):
    """Pickling reaches every frame that a plan can, also through the globals of helpers."""

    def __init__(self, file: io.BytesIO, targets: Collection[str]) -> None:
        super().__init__(file)
        self.targets = targets
        self.found: str | None = None

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, pd.Series) and self._is_target(value.name):
            return self._shuffled(value).__reduce_ex__(pickle.HIGHEST_PROTOCOL)
        if isinstance(value, pd.DataFrame):
            frame = value.copy(deep=False)
            for position, label in enumerate(frame.columns):
                if self._is_target(label):
                    frame.isetitem(position, self._shuffled(frame.iloc[:, position]).array)
            return frame.__reduce_ex__(pickle.HIGHEST_PROTOCOL)
        return super().reducer_override(value)

    def _is_target(self, label: object) -> bool:
        return column_name(label) in self.targets

    def _shuffled(self, column: pd.Series) -> pd.Series:
        self.found = column_name(column.name)
        return column.sample(frac=1, random_state=0).set_axis(column.index)


def _refuse_copied_target(name: str, rows: Rows, output: pd.DataFrame, problem: Problem) -> None:
    """Catch a target that came under another name, in a dict or from a file."""
    order = np.random.default_rng(0).permutation(len(rows.y))
    labels = tuple(range(int(rows.y.max()) + 1)) if problem.is_classification else ()
    outcome = Outcome("", rows.y[order], labels)
    added = [column for column in output.columns if column not in rows.X.columns]
    for column in added:
        if _explained(outcome, output[column].take(order)) >= GIVES_AWAY and not _is_easy(
            outcome, rows.X.take(order)
        ):
            raise PlanError(
                f"{name} brings in {column!r} from outside the table, and it gives away the "
                f"target of rows that the plan has not seen. {LEARN_IN_FIT}"
            )


def _is_easy(outcome: Outcome, X: pd.DataFrame) -> bool:
    return any(_explained(outcome, column) >= GIVES_AWAY for _, column in X.items())


def _explained(outcome: Outcome, column: pd.Series) -> float:
    present = column.notna().to_numpy()
    known, values = outcome.where(present), column[present]
    if is_numeric_dtype(values):
        return known.along(values.to_numpy(dtype=float))
    return known.by_level(values.astype(str).to_numpy())
