"""Run a plan's `look_up(tables)`, for the keys and times that the rows came in with.

Those ride along from step to step in columns that no plan receives. So a plan can neither spoil
a key by cleaning it, nor ask for a later time.
"""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..cells import Cell, PlanError
from ..errors import DSAgentError, listed
from .database import Database
from .window import Tables

ANCHOR = "__anchor__"
BATCH_ROWS = 100_000
CELLS_REMEMBERED = 20_000_000
EXAMPLE = '`return [tables["orders"].within("30 days").count()]`'

Memory = dict[str, pd.DataFrame]
# What is in use is kept on the thread. A model carries this module by value, so one process can
# hold several copies of it, and they must agree.
IN_USE = "related_tables_in_use"


def _in_use() -> tuple[Database, Memory] | None:
    return getattr(threading.current_thread(), IN_USE, None)


@contextmanager
def using(database: Database, memory: Memory | None = None) -> Iterator[None]:
    """Let the steps in this block look rows up. They hold no table, so an export holds none."""
    outer = _in_use()
    if memory is None:
        memory = outer[1] if outer and outer[0] is database else {}
    setattr(threading.current_thread(), IN_USE, (database, memory))
    try:
        yield
    finally:
        setattr(threading.current_thread(), IN_USE, outer)


def anchored(X: pd.DataFrame, names: Sequence[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Part what a plan receives from the anchors, which a path's first step finds by name."""
    if not names:
        return X, X.iloc[:, :0]
    carried = [ANCHOR + name for name in names]
    if carried[0] not in X:
        return X, X[list(names)]
    return X.drop(columns=carried), X[carried].set_axis(names, axis=1)


def with_anchors(X: pd.DataFrame, anchors: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([X, anchors.add_prefix(ANCHOR)], axis=1) if anchors.shape[1] else X


def without_anchors(X: pd.DataFrame) -> pd.DataFrame:
    carried = [name for name in X.columns if str(name).startswith(ANCHOR)]
    return X.drop(columns=carried) if carried else X


@dataclass(frozen=True)
class LookUp:
    """It sees no target and no fold, so each main row is looked up once for all of them."""

    name: str
    function: Callable[[Tables], Any]
    key: str | None  # None where the notebook's values could change the result

    @classmethod
    def of(cls, cell: Cell, defined: Mapping[str, Any]) -> "LookUp | None":
        function = defined.get("look_up")
        if not callable(function) or "look_up" in cell.names:
            return None
        return cls(cell.name, function, None if cell.names else cell.source)

    def added(self, X: pd.DataFrame, anchors: pd.DataFrame) -> pd.DataFrame:
        """Return X with the new columns. One that an earlier plan looked up is not repeated."""
        new = self._remembered(anchors).set_axis(X.index)
        for name in new.columns.intersection(X.columns):
            if not X[name].equals(new[name]):
                new = new.rename(columns={name: f"{name}_{self.name.partition('/')[2]}"})
        return pd.concat([X, new.drop(columns=new.columns.intersection(X.columns))], axis=1)

    def columns(self, anchors: pd.DataFrame, now: np.ndarray | None = None) -> pd.DataFrame:
        """Call the function afresh. Only the harness's checks give `now`."""
        try:
            found = self.function(Tables(self.database(), anchors.reset_index(drop=True), now))
        except DSAgentError as error:
            raise PlanError(f"In {self.name}: {error}") from error
        return self._checked(found, len(anchors))

    def database(self) -> Database:
        return self._context()[0]

    def _context(self) -> tuple[Database, Memory]:
        if (context := _in_use()) is None:
            raise PlanError(
                f"{self.name} looks rows up in related tables, and there are none. Give the run "
                "`tables`, and its task `links`."
            )
        return context

    def _remembered(self, anchors: pd.DataFrame) -> pd.DataFrame:
        memory = self._context()[1]
        if self.key is None or anchors.empty:
            return self._in_batches(anchors)
        rows = pd.Index(pd.util.hash_pandas_object(anchors, index=False))
        known = memory.pop(self.key, None)
        new = ~rows.duplicated() & (True if known is None else known.index.get_indexer(rows) < 0)
        if known is None or new.any():
            found = self._in_batches(anchors[new]).set_axis(rows[new])
            known = found if known is None else pd.concat([known, found])
        memory[self.key] = known
        while sum(frame.size for frame in memory.values()) > CELLS_REMEMBERED:
            del memory[next(iter(memory))]
        return known.take(known.index.get_indexer(rows))

    def _in_batches(self, anchors: pd.DataFrame) -> pd.DataFrame:
        starts = range(0, max(len(anchors), 1), BATCH_ROWS)
        parts = [self.columns(anchors.iloc[start : start + BATCH_ROWS]) for start in starts]
        return pd.concat(parts, ignore_index=True)

    def _checked(self, found: Any, rows: int) -> pd.DataFrame:
        if isinstance(found, Mapping):
            found = [pd.Series(values).rename(name) for name, values in found.items()]
        parts = list(found) if isinstance(found, list | tuple) else [found]
        if not parts or not all(isinstance(part, pd.Series | pd.DataFrame) for part in parts):
            raise PlanError(f"`look_up` in {self.name} must return columns, as in {EXAMPLE}.")
        if any(isinstance(part, pd.Series) and part.name is None for part in parts):
            raise PlanError(f'A column of {self.name} has no name. End it with `.rename("NAME")`.')
        index = pd.RangeIndex(rows)
        frames = [pd.DataFrame(part).set_axis(np.asarray(part.index)) for part in parts]
        if not all(frame.index.is_unique and frame.index.isin(index).all() for frame in frames):
            raise PlanError(
                f"`look_up` in {self.name} returned several rows for one main row. Summarise "
                'them, as in `window.rows().groupby("row")["amount"].median()`.'
            )
        frame = pd.concat([frame.reindex(index) for frame in frames], axis=1).rename(columns=str)
        if frame.columns.has_duplicates:
            twice = listed(frame.columns[frame.columns.duplicated()].unique())
            raise PlanError(f'{self.name} returned {twice} twice. Use `.rename("NAME")` on one.')
        return frame.astype(dict.fromkeys(frame.select_dtypes(["integer", "bool"]), float))
