"""Checks that a fitted path scores rows honestly. They run in the worker, on the first fold."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd

from ..plans.compiling import CompiledPath
from ..plans.plan import Plan
from ..runtime.cells import PlanError
from ..runtime.fitting import FittedPath, FittedStep, Rows
from ..runtime.monotone import VALUES, swept
from ..runtime.problem import Problem
from .frames import first_difference, same_values
from .outside_target import READS_FILE, refuse_outside_target

ROWS_CHECKED = 200
ROWS_JUDGED = 2_000
ROWS_SWEPT = 10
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
    reach_out = any(cell.names or READS_FILE.search(cell.source) for cell in path.cells)
    size = ROWS_JUDGED if reach_out else ROWS_CHECKED
    # Spread over the fold, since a sorted file starts with one class.
    positions = np.linspace(0, len(X) - 1, min(size, len(X))).astype(int)
    rows, notes = Rows(X, y).take(positions), []
    for index, step in enumerate(fitted.steps):
        output = step.transform(rows.X)
        refuse_outside_target(path.cells[index], rows, output, problem)
        if fault := _depends_on_batch(step, rows.X, output):
            _refuse_reordering(step.name, rows.X, output)
            notes.append(_tolerated(path.plans[index], fault))
        rows = replace(rows, X=output)
    index = len(fitted.steps)
    if path.plans[index].author == "built-in":
        _refuse_free_features(fitted, X, problem)
    refuse_outside_target(path.cells[index], rows, rows.X, problem)
    if not notes and not _scores_alike(fitted, rows.X, predictions):
        notes.append(_tolerated(path.plans[index], "scores a row differently when it is alone"))
    return tuple(notes)


def _refuse_free_features(fitted: FittedPath, X: pd.DataFrame, problem: Problem) -> None:
    """A built-in model constrains only the columns themselves. A sweep could miss the rest."""
    for column in problem.signs:
        rows = swept(X, column, fitted.converted, ROWS_SWEPT)
        for step in fitted.steps if len(rows) else ():
            rows = step.transform(rows)
            others = rows.drop(columns=column, errors="ignore")
            firsts = others.take(np.arange(len(rows)) // VALUES * VALUES).reset_index(drop=True)
            if made := first_difference(firsts, others):
                raise PlanError(
                    f"{step.name} makes {made!r} from the constrained column {column!r}, and "
                    f"{fitted.model.name} is free to move either way with it. Give {made!r} a "
                    f"sign in the cell of {fitted.model.name}, or leave it out."
                )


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
        if changed := first_difference(output.take(positions).reset_index(drop=True), part):
            return f"gives a row another {changed!r} when the rows around it change"
    return None


def _refuse_reordering(name: str, X: pd.DataFrame, output: pd.DataFrame) -> None:
    """Sorting or merging, with a fresh index, leaves a column's values in other rows."""
    for column in X.columns.intersection(output.columns):
        before, after = (Counter(map(str, frame[column])) for frame in (X, output))
        if before == after and not same_values(X[column], output[column]):
            raise PlanError(
                f"{name} reordered the rows, which parts them from their targets. After sorting, "
                'end with `.sort_index()`; to join, use `X.merge(lookup, how="left")`.'
            )


def _scores_alike(fitted: FittedPath, inputs: pd.DataFrame, predictions: np.ndarray) -> bool:
    alone = fitted.model.predict(inputs.tail(1).reset_index(drop=True))
    return np.allclose(alone, predictions[-1:], rtol=1e-4, atol=1e-3 * predictions.std() + 1e-9)
