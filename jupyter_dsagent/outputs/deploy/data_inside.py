"""All the data that a fitted model would take along, found by watching it being pickled."""

import ast
import inspect
import io
import sys
import types
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import cloudpickle
import pandas as pd
from sklearn.base import BaseEstimator

from ...runtime.cells import Cell
from ...runtime.errors import counted
from ...runtime.model import Model

# What marks the neighbours, support vector and kernel models of scikit-learn, which keep rows.
ROW_ATTRIBUTES = {"_fit_X", "support_vectors_", "X_fit_", "X_train_", "component_indices_"}
# Fewer entries than this are settings, or a lookup that a reader takes in at a glance.
MANY = 20
LONG_TEXT = 1000
DEEPEST = 3
COLLECTIONS = (dict, list, tuple, set, frozenset)


@dataclass(frozen=True)
class Held:
    """Data that a plan read, or was handed by the notebook, and did not learn."""

    plan: str
    name: str
    what: str
    is_large: bool


@dataclass(frozen=True)
class Inside:
    with_rows: list[str]  # the plans whose fitted form holds training rows
    brought: list[Held]
    other_tables: dict[str, list[int]]  # by plan: the lengths of tables that have no name


class _Watcher(cloudpickle.Pickler):
    """Keeps every object that goes into a value's pickle."""

    def __init__(self, value: object) -> None:
        super().__init__(io.BytesIO())
        self.seen: dict[int, Any] = {}
        self.dump(value)

    def persistent_id(self, value: Any) -> None:
        if not isinstance(value, int | float):
            self.seen[id(value)] = value


def data_inside(model: Model, training_sizes: Collection[int]) -> Inside:
    cells = {cell.name: cell for path in model.paths for cell in path}
    with_rows, brought, others = set(), {}, {}
    for fitted in (member[0][0] for member in model.members_):
        parts: list[Any] = [*fitted.steps, fitted.model]
        for part in parts:
            cell = cells[part.name]
            seen = _Watcher((part, cell.names)).seen
            if any(_holds_rows(value, training_sizes) for value in seen.values()):
                with_rows.add(part.name)
            written, named = _constants(cell), set()
            for name, value in {**dict(_named_values(seen)), **cell.names}.items():
                for label, data, what, is_large in _data_in(name, value, written):
                    if id(data) not in named:
                        named.add(id(data))
                        brought[part.name, label] = Held(part.name, label, what, is_large)
            unnamed = (value for key, value in seen.items() if key not in named)
            if lengths := [len(v) for v in unnamed if _is_table(v) and len(v) >= MANY]:
                others[part.name] = lengths
    return Inside(sorted(with_rows), list(brought.values()), others)


def _holds_rows(value: Any, training_sizes: Collection[int]) -> bool:
    if _is_table(value) or len(_shape(value)) == 2:
        return value.shape[0] in training_sizes
    return not ROW_ATTRIBUTES.isdisjoint(getattr(value, "__dict__", ()))


def _is_table(value: Any) -> bool:
    """Tell pandas, Polars and Arrow tables from arrays, which is what models are made of."""
    return isinstance(value, pd.Series) or (bool(_shape(value)) and hasattr(value, "columns"))


def _shape(value: Any) -> tuple[int, ...]:
    shape = getattr(value, "shape", ())
    return shape if isinstance(shape, tuple) else ()


def _named_values(seen: Mapping[int, Any]) -> Iterator[tuple[str, Any]]:
    """Find what steps were built with, and what the user's functions refer to."""
    for value in seen.values():
        if isinstance(value, BaseEstimator):
            yield from value.get_params(deep=False).items()
        elif isinstance(value, types.FunctionType) and _is_users(value):
            reach = {**value.__globals__, **inspect.getclosurevars(value).nonlocals}
            reach |= {k: v.default for k, v in inspect.signature(value).parameters.items()}
            yield from ((k, v) for k, v in reach.items() if id(v) in seen and k[:2] != "__")
        elif isinstance(value, type) and _is_users(value):
            yield from ((k, v) for k, v in vars(value).items() if k[:2] != "__")


def _is_users(definition: Any) -> bool:
    return definition.__module__ == "__main__" or definition.__module__ not in sys.modules


def _data_in(
    name: str, value: Any, written: set[Any], depth: int = 0
) -> Iterator[tuple[str, Any, str, bool]]:
    """Yield the name, the object, a description, and whether it is large."""
    if _is_table(value):
        yield name, value, f"a table of {counted(len(value), 'row')}", len(value) >= MANY
    elif _shape(value):
        if value.shape[0] >= MANY:
            yield name, value, f"an array of {value.shape[0]:,} rows", True
    elif isinstance(value, str | bytes):
        if len(value) >= LONG_TEXT and value not in written:
            yield name, value, f"a text of {len(value):,} characters", True
    elif isinstance(value, COLLECTIONS):
        if len(value) >= MANY and not _is_written(value, written):
            yield name, value, f"a {type(value).__name__} of {len(value):,} entries", True
        elif depth < DEEPEST:
            for key, item in value.items() if isinstance(value, dict) else enumerate(value):
                yield from _data_in(f"{name}[{key!r}]", item, written, depth + 1)


def _is_written(value: Any, written: set[Any]) -> bool:
    """Whether the cell's own text spells the value out, as it does a list of columns."""
    if isinstance(value, COLLECTIONS):
        items = [*value, *value.values()] if isinstance(value, dict) else value
        return all(_is_written(item, written) for item in items)
    if isinstance(value, int | float):
        return abs(value) in written
    return value in written if isinstance(value, str) else not _shape(value)


def _constants(cell: Cell) -> set[Any]:
    nodes = ast.walk(ast.parse(cell.source))
    return {node.value for node in nodes if isinstance(node, ast.Constant)}
