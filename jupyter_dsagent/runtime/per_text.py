"""A cell's function `per_text(texts, ...)` runs once for each distinct text, whatever the fold.

It gives a matrix with a row for each text. It never gets the target, so folds may share its rows.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix, issparse

from .errors import DSAgentError

MOST_BYTES = 100 * 2**20
BYTES_PER_TEXT = 400  # of Python's own objects
MOST_FUNCTIONS = 8


class _Memory:
    """What this process has computed. It is pickled empty, since it holds the user's texts."""

    def __init__(self) -> None:
        self.functions: dict[str, Callable[..., Any]] = {}
        self.rows: dict[Hashable, dict[str, Any]] = {}
        self.size = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), ()


_memory = _Memory()


@contextmanager
def texts_kept_apart() -> Iterator[None]:
    """Remember texts only within this block, as for one batch of new rows."""
    before, _memory.rows, _memory.size = (_memory.rows, _memory.size), {}, 0
    try:
        yield
    finally:
        _memory.rows, _memory.size = before


class PerText:
    """Stands in for the function. `execute` runs its cell, once in each process."""

    def __init__(self, plan: str, source: str, execute: Callable[[], dict[str, Any]]) -> None:
        self.plan, self.source, self.execute = plan, source, execute

    def __call__(self, texts: Iterable[str], *arguments: Hashable, **keywords: Hashable) -> Any:
        texts = texts.tolist() if hasattr(texts, "tolist") else list(texts)
        function = self._function()
        if not texts:
            return function(texts, *arguments, **keywords)
        known = _memory.rows.setdefault((self.source, arguments, *keywords.items()), {})
        if new := [text for text in dict.fromkeys(texts) if text not in known]:
            rows, size = _rows_of(function(new, *arguments, **keywords))
            alone = function(new[-1:], *arguments, **keywords) if len(new) > 1 else None
            if len(rows) != len(new) or not (alone is None or _agree(rows[-1:], alone)):
                raise DSAgentError(
                    f"`per_text` in {self.plan} must return a matrix with a row for each text, "
                    "which does not depend on the other texts. If it does, give it another name."
                )
            known.update(zip(new, rows, strict=True))
            _memory.size += size + BYTES_PER_TEXT * len(new)
            if _memory.size > MOST_BYTES:
                _memory.rows, _memory.size = {}, 0
        return _stacked([known[text] for text in texts])

    def _function(self) -> Callable[..., Any]:
        # One namespace serves all folds, so that a model which the cell has loaded stays loaded.
        if (function := _memory.functions.get(self.source)) is None:
            if len(_memory.functions) >= MOST_FUNCTIONS:
                _memory.functions = {}
            function = _memory.functions[self.source] = self.execute()["per_text"]
        return function


def _rows_of(matrix: Any) -> tuple[list[Any], int]:
    """Return the rows and their bytes. A sparse row is its values, their places, and its width."""
    if not issparse(matrix):
        matrix = np.asarray(matrix)
        return list(matrix), matrix.nbytes
    matrix = csr_matrix(matrix)
    values, places, width, edges = matrix.data, matrix.indices, matrix.shape[1], matrix.indptr
    ends = zip(edges[:-1].tolist(), edges[1:].tolist(), strict=True)
    return [(values[a:b], places[a:b], width) for a, b in ends], values.nbytes + places.nbytes


def _stacked(rows: list[Any]) -> Any:
    if not isinstance(rows[0], tuple):
        return np.array(rows)
    values, places, widths = zip(*rows, strict=True)
    edges = np.cumsum([0, *map(len, values)])
    return csr_matrix(
        (np.concatenate(values), np.concatenate(places), edges), (len(rows), widths[0])
    )


def _agree(rows: list[Any], alone: Any) -> bool:
    first, second = (m.toarray() if issparse(m) else np.asarray(m) for m in (_stacked(rows), alone))
    return first.shape == second.shape and np.allclose(first, second, 1e-4, 1e-5, equal_nan=True)
