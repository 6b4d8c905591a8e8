"""Predictions for new rows: one for each, in their order, beside their ids."""

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from ...record.snapshot import FittedRun, Snapshot
from ...run.related import with_fresh
from ...runtime.coercion import type_of
from ...runtime.errors import DSAgentError, PredictionNote, listed
from ...runtime.reading.table import read_chunks, read_table
from ...runtime.writing import with_ids, with_text_ids, write_csv
from ...settings import READING
from ...task.checks.drift import drift_findings
from ...task.kinds import by_kind
from ..spared import spared_by
from .reasons import row_reasons
from .submission import as_submission

CHUNK_ROWS = 50_000


class Predictions:
    """Predictions for a table or a file. With no data, a competition's submission."""

    def __init__(
        self,
        snapshot: FittedRun,
        data: Any,
        reasons: bool,
        reading: Mapping[str, Any],
        against: Any = None,
    ) -> None:
        self._snapshot, self._reading = snapshot, reading
        self._reasons, self._against = reasons or against is not None, against
        self._ids = id_columns(snapshot)
        self._data, sample = _rows_and_sample(snapshot, data)
        self.sample = None if self._reasons else sample
        if unknown := set(reading) - set(READING if isinstance(self._data, Path) else ()):
            raise DSAgentError(f"{listed(unknown)} does not apply to these rows. Leave it out.")

    def frame(self) -> pd.DataFrame:
        if self.sample is None:
            return pd.concat(list(self._predicted(self._chunks())))
        chunks = list(self._chunks())
        predicted = pd.concat(list(self._predicted(chunks)))
        return as_submission(self._snapshot, pd.concat(chunks), predicted, read_table(self.sample))

    def write(self, out: Path) -> int:
        """Stream the predictions into a CSV file, and return the number of rows."""
        spared = spared_by(self._snapshot, self._data)
        if self.sample is None:
            return write_csv(self._predicted(self._chunks()), out, spared)
        # A grader reads this, and needs every id and label as it is.
        return write_csv([self.frame()], out, spared, verbatim=True)

    def _predicted(self, chunks: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        snapshot, model = self._snapshot, self._snapshot.model()
        drifted: set[str | None] = set(self._ids)  # new rows are meant to have new ids and times
        for rows in chunks:
            inputs = model.schema_.conform(rows)
            for finding in drift_findings(snapshot.table.X, inputs):
                if finding.column not in drifted:
                    drifted.add(finding.column)
                    warnings.warn(finding.message, PredictionNote, stacklevel=4)
            table = model.predict_table(inputs)
            if self._reasons:
                found = row_reasons(snapshot, rows, self._against)
                table = table.join(found.reset_index(drop=True))
            yield with_ids(table, rows, self._ids)

    def _chunks(self) -> Iterator[pd.DataFrame]:
        data, table = self._data, self._snapshot.table
        if isinstance(data, pd.DataFrame):
            starts = range(0, max(len(data), 1), CHUNK_ROWS)
            yield from (data.iloc[start : start + CHUNK_ROWS] for start in starts)
            return
        text_ids = [name for name in self._ids if type_of(table.frame[name]) == "text"]
        reading = {**self._snapshot.source.reading.get(data.suffix, {}), **self._reading}
        start = 0
        for rows in read_chunks(data, with_text_ids(table.schema, text_ids), CHUNK_ROWS, **reading):
            yield rows.set_axis(pd.RangeIndex(start, start + len(rows)))
            start += len(rows)


def predictions_of(
    snapshot: FittedRun, data: Any, reasons: bool, against: Any, settings: dict[str, Any]
) -> Predictions:
    """`settings` say how the rows are read, and which related tables they are looked up in."""
    snapshot, rows, reading = with_fresh(snapshot, data, settings)
    return predictions_for(snapshot, rows, reasons, reading, against)


@by_kind
def predictions_for(
    snapshot: FittedRun, data: Any, reasons: bool, reading: Mapping[str, Any], against: Any = None
) -> Predictions:
    return Predictions(snapshot, data, reasons, reading, against)


def id_columns(snapshot: Snapshot) -> list[str]:
    """Return the columns that tell the user which row a prediction is for."""
    competition, task = snapshot.source.competition, snapshot.task
    names = {*task.ids, *task.time, task.group, competition.id if competition else None}
    names.update(finding.column for finding in snapshot.findings if finding.kind == "id")
    names -= set(task.target)
    return [name for name in snapshot.table.frame if name in names]


def _rows_and_sample(snapshot: Snapshot, data: Any) -> tuple[Path | pd.DataFrame, Path | None]:
    if data is not None and not isinstance(data, str | os.PathLike):
        return snapshot.table.schema.rows(data), None
    path = None if data is None else Path(data).expanduser()
    competition = snapshot.source.competition
    test = competition.test if competition else None
    if competition and test and (path is None or path.resolve() == test.parent):
        return test, competition.sample
    if path is None:
        raise DSAgentError("This run has no test file. Name the new rows: a table or a file.")
    return path, None
