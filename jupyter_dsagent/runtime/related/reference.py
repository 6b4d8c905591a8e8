"""Check the columns that plans read in related tables, as the main table's are checked."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from ..watching.columns import Drift, Subject, Summary
from ..watching.evidence import Sign, independence
from ..watching.reference import Reference
from .database import Database
from .model import RelatedModel

ROWS_READ = 100_000


@dataclass(frozen=True, eq=False)
class RelatedReference(Reference):
    related: dict[tuple[str, str], Summary] = field(default_factory=dict)
    until: float = np.nan  # the time of the latest training row

    def of_training(self, model: Any, frame: pd.DataFrame) -> Reference:
        return Reference.of_training(self.of_tables(model, frame), model, frame)

    def of_tables(self, model: RelatedModel, frame: pd.DataFrame) -> "RelatedReference":
        """Describe the related rows that these training rows could see."""
        database, related = model.database, {}
        layout, until = database.layout, _latest(database, frame)
        for table, name in sorted(model.columns_read):
            is_value = name not in (*layout.linked(table), layout.stamps.get(table))
            if is_value and len(rows := _rows(database, table, np.nan, until)):
                related[table, name] = Summary.of(*_column(database, table, name, rows))
        return replace(self, related=related, until=until)

    def compared(
        self, model: Any, inputs: pd.DataFrame, worth: float
    ) -> Iterator[tuple[Drift, list[Sign]]]:
        yield from super().compared(model, inputs, worth)
        database: Database = model.database
        latest = _latest(database, inputs)
        for (table, name), summary in self.related.items():
            is_there = database.layout.find(table, name, database.frames.get(table, ())) is not None
            if is_there and len(rows := _rows(database, table, self.until, latest)):
                column = _column(database, table, name, rows)
                yield summary.compare(Subject(f"{table}.{name}"), *column)


def _latest(database: Database, rows: pd.DataFrame) -> float:
    return pd.Series(database.times(rows)).max()


def _rows(database: Database, table: str, start: float, end: float) -> np.ndarray:
    """Return some rows known before `end`: those since `start`, if it has any."""
    if (known := database.known(table)) is None:
        rows = np.arange(len(database.frames[table]))
    else:
        is_new = (known >= start) & (known < end)
        rows = np.flatnonzero(is_new if is_new.any() else known < end)
    return rows[:: len(rows) // ROWS_READ + 1]


def _column(database: Database, table: str, name: str, rows: np.ndarray) -> tuple[pd.Series, float]:
    """Return the values, and what one is worth as evidence, where an owner's rows may be alike."""
    owners = (link.column for link in database.layout.links if link.table == table)
    worth = max((independence(database.raw(table, key).take(rows)) for key in owners), default=1.0)
    return database.values(table, name, rows), worth
