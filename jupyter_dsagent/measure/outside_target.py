"""Catch a plan that reads the target from a notebook variable or a file."""

import io
import pickle
import re
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from ..runtime.cells import Cell, PlanError
from ..runtime.fitting import Rows, fit_path, fit_step
from ..runtime.problem import Problem
from ..runtime.schema import column_name
from ..task.checks.signal import TargetValues
from .frames import first_difference

GIVES_AWAY = 0.98
READS_FILE = re.compile(r"\b(?:read_\w+|open|load\w*)\(")
CONTAINERS = (pd.DataFrame, pd.Series, dict, list, tuple, set)
LEARN_IN_FIT = (
    "Learn it in a transformer's `fit(X, y)`, which sees only training rows, as in `step = "
    'make_column_transformer((TargetEncoder(), ["city"]), remainder="passthrough")`.'
)


def notebook_holdings(cell: Cell, targets: Collection[str]) -> tuple[bool, int]:
    """Say whether the notebook's values in a plan hold a target, and how long the longest is."""
    shuffler = _TargetShuffler(io.BytesIO(), targets)
    shuffler.dump(dict(cell.names))
    return shuffler.found is not None, shuffler.longest


def refuse_outside_target(cell: Cell, rows: Rows, output: pd.DataFrame, problem: Problem) -> None:
    buffer = io.BytesIO()
    shuffler = _TargetShuffler(buffer, problem.targets)
    shuffler.dump(dict(cell.names))
    if shuffler.found is not None and _notices(buffer.getvalue(), cell, rows, problem):
        raise PlanError(
            f"{cell.name} reads the target {shuffler.found!r} from a variable of the notebook, "
            f"which holds the answers of the rows being scored. {LEARN_IN_FIT} If that column is "
            "not the target, rename it."
        )
    # Under another name, in a dict or in a file, the target shows only by what it explains.
    could_hold_answers = shuffler.longest >= len(rows.y) or READS_FILE.search(cell.source)
    if could_hold_answers and (column := _giveaway(rows, output, problem)):
        raise PlanError(
            f"{cell.name} brings in {column!r} from outside the table, and it gives away the "
            f"target of rows that the plan has not seen. {LEARN_IN_FIT}"
        )


def _notices(shuffled_names: bytes, cell: Cell, rows: Rows, problem: Problem) -> bool:
    """Whether a plan's output changes when the target is shuffled in the notebook's values."""
    true_names = cloudpickle.dumps(dict(cell.names))
    # Loading resets a notebook's classes in place, so the true values go last.
    shuffled, true, again = (
        _output(replace(cell, names=pickle.loads(names)), rows, problem)
        for names in (shuffled_names, true_names, true_names)
    )
    return bool(first_difference(true, shuffled) and not first_difference(true, again))


def _output(cell: Cell, rows: Rows, problem: Problem) -> pd.DataFrame:
    try:
        if cell.stage != "model":
            return fit_step(cell, rows, problem)[1].X
        return pd.DataFrame(fit_path([cell], rows, problem).predict(rows.X)).rename(columns=str)
    except Exception as error:  # noqa: BLE001 - an honest plan may need more rows than these
        return pd.DataFrame({"error": [type(error).__name__]})


class _TargetShuffler(cloudpickle.Pickler):
    """Pickling reaches every frame that a plan can, also through the globals of helpers."""

    def __init__(self, file: io.BytesIO, targets: Collection[str]) -> None:
        super().__init__(file)
        self.targets = targets
        self.found: str | None = None
        self.longest = 0

    def persistent_id(self, value: Any) -> None:
        """Unlike `reducer_override`, this is shown dicts and lists too."""
        if isinstance(value, CONTAINERS) or (isinstance(value, np.ndarray) and value.ndim):
            self.longest = max(self.longest, len(value))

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


def _giveaway(rows: Rows, output: pd.DataFrame, problem: Problem) -> str | None:
    """Return an output column that explains the target, if no input column does."""
    order = np.random.default_rng(0).permutation(len(rows.y))
    labels = tuple(range(int(rows.y.max()) + 1)) if problem.is_classification else ()
    outcome = TargetValues("", rows.y[order], labels)

    def telling(frame: pd.DataFrame) -> str | None:
        columns = frame.take(order).items()
        return next((n for n, column in columns if _explained(outcome, column) >= GIVES_AWAY), None)

    found = telling(output)
    return None if found is None or telling(rows.X) else found


def _explained(outcome: TargetValues, column: pd.Series) -> float:
    present = column.notna().to_numpy()
    known, values = outcome.where(present), column[present]
    if is_numeric_dtype(values):
        return known.along(values.to_numpy(dtype=float))
    return known.by_level(values.astype(str).to_numpy())
