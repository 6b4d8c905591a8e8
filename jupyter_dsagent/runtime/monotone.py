"""Check that a fitted path never moves against an increasing or decreasing column."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from .cells import PlanError
from .decision import expected_class
from .problem import Problem

ROWS = 240  # over all constrained columns
FEWEST_ROWS = 30
VALUES = 12
# A share of the predictions' size, for sums in single precision.
ROUNDING = 1e-6
REMEDY = (
    "Give the estimator monotone constraints, as `model/base` does, on that column and on every "
    "feature made from it."
)

Step = Callable[[pd.DataFrame], pd.DataFrame]


def check_monotone(
    name: str,
    predict: Callable[[pd.DataFrame], np.ndarray],
    converted: Step,
    X: pd.DataFrame,
    problem: Problem,
) -> None:
    """Sweep each constrained column in some rows of `X`, and raise at a move the wrong way."""
    count = max(ROWS // len(problem.signs), FEWEST_ROWS)
    for column, sign in problem.signs.items():
        rows = swept(X, column, converted, count)
        if rows.empty:
            continue
        outputs = predict(rows)
        outputs = expected_class(outputs) if problem.order else outputs[:, 0]
        outputs = outputs.reshape(-1, VALUES)
        against = -sign * np.diff(outputs, axis=1)
        is_wrong = against > ROUNDING * np.abs(outputs).max(axis=1, keepdims=True)
        if is_wrong.any():
            row, step = np.unravel_index(against.argmax(), against.shape)
            low, high = rows[column].iloc[row * VALUES + step :].head(2).tolist()
            raise PlanError(
                f"{name} breaks the constraint that the prediction never "
                f"{'falls' if sign > 0 else 'rises'} with {column!r}: it does so in "
                f"{is_wrong.any(axis=1).sum()} of {len(outputs)} rows tried, in one from "
                f"{outputs[row, step]:.6g} at {low!r} to {outputs[row, step + 1]:.6g} at "
                f"{high!r}.\n{REMEDY}"
            )


def swept(X: pd.DataFrame, column: str, converted: Step, count: int) -> pd.DataFrame:
    """Repeat some rows, each with ascending values of a column from its least to its greatest."""
    values = _ascending(X, column, converted)
    if len(values) < 2:
        return X.head(0)
    rng = np.random.default_rng(0)
    rows = rng.choice(len(X), min(count, len(X)), replace=False)
    # Every row gets other values, so that a narrow dip is met too.
    places = np.sort(rng.integers(len(values), size=(len(rows), VALUES)), axis=1)
    places[:, 0], places[:, -1] = 0, len(values) - 1
    repeated = X.take(np.repeat(rows, VALUES)).reset_index(drop=True)
    return repeated.assign(**{column: values.take(places.ravel()).reset_index(drop=True)})


def _ascending(X: pd.DataFrame, column: str, converted: Step) -> pd.Series:
    """Return a column's distinct values. Numbers held as text go by what the path reads."""
    rows = X[X[column].notna() & ~X[column].duplicated()].reset_index(drop=True)
    if pd.api.types.is_numeric_dtype(rows[column]):
        return rows[column].sort_values()
    numbers = converted(rows).get(column)
    if numbers is None or not pd.api.types.is_numeric_dtype(numbers):
        raise PlanError(
            f"{column!r} is constrained and held as text, so the preprocess plan must turn it into "
            "a number under the same name."
        )
    return rows[column].loc[numbers.dropna().sort_values().index]
