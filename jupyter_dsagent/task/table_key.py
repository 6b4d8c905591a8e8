"""A table's key. Stored results are found by it, so a task's key is the same in every release."""

import hashlib
from collections.abc import Iterable
from dataclasses import fields

import numpy as np
import pandas as pd

from ..runtime.problem import Problem
from ..runtime.schema import Schema
from .split import Split

# Frozen. A later field of Column stays out, since the hash of the inputs covers what it does.
COLUMN_FIELDS = ("name", "type", "zone", "width", "spellings", "padded", "comma", "gaps")
# Frozen. A later field of Problem joins the key wherever it differs from its default.
PROBLEM_FIELDS = ("targets", "kind", "classes", "positive", "transform", "ids", "seed")


def table_key(
    X: pd.DataFrame,
    truth: np.ndarray,
    weights: np.ndarray | None,
    schema: Schema,
    problem: Problem,
    split: Split,
    *more: str,
) -> str:
    """Hash all that can change a fit. `more` holds the keys of any data besides these rows."""
    columns = [f"Column({_spelled(column, COLUMN_FIELDS)})" for column in schema.fields]
    later = [
        field.name
        for field in fields(problem)
        if field.name not in PROBLEM_FIELDS and getattr(problem, field.name) != field.default
    ]
    parts = [
        f"Schema(fields=({', '.join(columns)}{',' if len(columns) == 1 else ''}))",
        f"Problem({_spelled(problem, [*PROBLEM_FIELDS, *sorted(later)])})",
        *map(ascii, (split.key, split.refits, *more)),
    ]
    digest = hashlib.sha256(f"({', '.join(parts)})".encode())
    for array in (pd.util.hash_pandas_object(X, index=False).to_numpy(), truth, weights):
        if array is not None:
            digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:32]


def _spelled(holder: object, names: Iterable[str]) -> str:
    return ", ".join(f"{name}={getattr(holder, name)!a}" for name in names)
