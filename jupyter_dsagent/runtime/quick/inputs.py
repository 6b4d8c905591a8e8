"""One frame as many models read it: each column is taken out of pandas once."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from ..coercion import TEXT

# Up to here, one array of objects for the whole frame is quicker than a call for each column.
FEW_ROWS = 32


class Inputs:
    """The rows that reach the models after one run of steps, and all that was made of them."""

    def __init__(self, X: pd.DataFrame, prepare: Callable[[pd.DataFrame], pd.DataFrame]) -> None:
        self._X, self._prepare = X, prepare
        self._dtypes = dict(zip(X.columns.tolist(), X.dtypes.tolist(), strict=True))
        self._places = {name: place for place, name in enumerate(self._dtypes)}
        self._objects = X.to_numpy(object) if len(X) <= FEW_ROWS else None
        self._levels: dict[str, tuple[list[Any], np.ndarray] | None] = {}
        self._numbers: dict[tuple[str, ...], np.ndarray | None] = {}

    def __len__(self) -> int:
        return len(self._X)

    def frame(self) -> pd.DataFrame:
        """Return a copy of what a model's cell is given."""
        return self._prepare(self._X)

    def sample(self, count: int) -> "Inputs":
        return Inputs(self._X.iloc[:: 1 + len(self) // count], self._prepare)

    def has(self, names: frozenset[str]) -> bool:
        return self._dtypes.keys() >= names

    def numbers(self, names: tuple[str, ...]) -> np.ndarray | None:
        """Return a copy of these columns with NaN for infinity, or None unless they are numbers."""
        if names not in self._numbers:
            self._numbers[names] = self._read_numbers(names)
        return None if (found := self._numbers[names]) is None else found.copy()

    def levels(self, name: str) -> tuple[list[Any], np.ndarray] | None:
        """Return texts, with None for a gap, and each row's place among them; None if not text."""
        if name not in self._levels:
            self._levels[name] = self._read_levels(name)
        return self._levels[name]

    def _read_numbers(self, names: tuple[str, ...]) -> np.ndarray | None:
        dtypes = {self._dtypes[name] for name in names}
        if not all(isinstance(dtype, np.dtype) and dtype.kind in "if" for dtype in dtypes):
            return None
        dtype = np.result_type(*dtypes)
        if self._objects is None:
            values = self._X[list(names)].to_numpy(dtype)
        else:
            values = self._objects[:, [self._places[name] for name in names]].astype(dtype)
        return np.where(np.isinf(values), np.nan, values) if dtype.kind == "f" else values

    def _read_levels(self, name: str) -> tuple[list[Any], np.ndarray] | None:
        dtype = self._dtypes[name]
        if self._objects is not None:
            values, places = self._objects[:, self._places[name]].tolist(), np.arange(len(self))
        elif dtype == TEXT and dtype.name != "object":
            places, distinct = self._X[name].factorize(use_na_sentinel=False)
            values = distinct.tolist()
        else:  # here `factorize` would take None for NaN, and scikit-learn does not
            seen: dict[Any, int] = {}
            places = np.array([seen.setdefault(v, len(seen)) for v in self._X[name].tolist()])
            values = list(seen)
        texts = as_texts(values) if dtype == TEXT or dtype.name == "object" else None
        return None if texts is None else (texts, places)


def as_texts(values: list[Any]) -> list[str | None] | None:
    """Write NaN as None, which equals itself. Return None if a value is neither text nor NaN."""
    if all(type(value) is str or (isinstance(value, float) and value != value) for value in values):
        return [value if type(value) is str else None for value in values]
    return None
