"""From the cells of a text file or a sheet to frames: layout, then types, then totals."""

from collections.abc import Collection, Iterator
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..frames import matched_columns
from ..schema import Column, Schema
from .headings import Merge
from .layout import ROWS_SURVEYED, Layout
from .rows import detect_dialect, text_rows
from .survey import Row, quoted, which_rows
from .totals import find_totals
from .values import Cells, Converter
from .workbook import Stored, sheet_rows

CELLS_PER_BATCH = 1_000_000


def grid_frames(
    path: Path,
    notes: list[str],
    schema: Schema | None,
    wanted: Collection[str],
    rows: int | None,
    options: dict[str, Any],
) -> Iterator[pd.DataFrame]:
    """Yield the table whole, or `rows` at a time."""
    trained = {column.name: column for column in schema.fields} if schema else {}
    wanted, header = list(dict.fromkeys([*trained, *wanted])), options.get("header")
    merges: list[Merge] = []
    separator, has_strays = None, False
    if "encoding" in options:
        dialect = detect_dialect(path, options["encoding"], options.get("sep"))
        cells = text_rows(path, options["encoding"], dialect, notes)
        separator, has_strays = dialect.delimiter, dialect.has_strays
        if separator == " " and "sep" not in options:
            notes.append("Split the rows at spaces. --sep names another separator.")
    else:
        cells, merges = sheet_rows(path, options.get("sheet"), wanted, notes)
    merges = [merge for merge in merges if merge.top <= ROWS_SURVEYED + (header or 0)]
    layout = Layout(path.name, cells, notes, header, schema is not None, merges, wanted, has_strays)
    names = layout.columns
    if schema:
        trained = {found: trained[name] for name, found in schema.matched(trained, names).items()}
    if any(column.decimal for column in trained.values()):  # the target's too, in rows to refit on
        trained = {name: trained.get(name) or Column(name, "number", decimal=",") for name in names}
    converter = Converter(
        options.get("decimal"), separator, trained, matched_columns(wanted, names).values()
    )
    batches = _batches(
        layout.rows(), names, rows or CELLS_PER_BATCH // len(names), separator is None
    )
    for group in ([batch] for batch in batches) if rows else [list(batches)]:
        if group:
            numbers, texts, stored = zip(*group, strict=True)
            table = pa.concat_tables(texts), None if separator else pa.concat_tables(stored)
            yield _typed(converter, np.concatenate(numbers), *table, notes)


def _typed(
    converter: Converter,
    numbers: np.ndarray,
    text: pa.Table,
    stored: pa.Table | None,
    notes: list[str],
) -> pd.DataFrame:
    def convert(keep: np.ndarray | None = None) -> tuple[pd.DataFrame, list[str]]:
        tables = [t if keep is None else t.filter(keep) for t in (text, stored) if t is not None]
        return converter.frame(
            {name: Cells(*(t[name] for t in tables)) for name in text.column_names}
        )

    def cited(positions: np.ndarray) -> str:
        first = Row(0, [column[positions[0]].as_py() for column in text.columns])
        return f"{which_rows(numbers[positions].tolist())}, such as {quoted(first)}"

    frame, assumed = convert()
    totals = find_totals(frame, converter.levels)
    if len(totals.rows):
        # Their labels may have kept a column from being numbers.
        frame, assumed = convert(~np.isin(np.arange(len(frame)), totals.rows))
        notes.append(f"Skipped totals of other rows: {cited(totals.rows)}.")
    if len(totals.doubtful):
        notes.append(
            f"Kept {cited(totals.doubtful)}, whose figures are no sums of other rows. "
            "If they are totals all the same, delete them."
        )
    notes += assumed
    return frame


def _batches(
    rows: Iterator[Row], names: list[str], size: int, is_workbook: bool
) -> Iterator[tuple[list[int], pa.Table, pa.Table | None]]:
    """Turn rows into columns, a batch at a time, since Arrow holds text far more tightly."""
    while batch := list(islice(rows, size)):
        cells = [row.cells for row in batch]
        cells[0] = cells[0] + [""] * (len(names) - len(cells[0]))
        columns = list(islice(zip_longest(*cells, fillvalue=""), len(names)))
        text = pa.table([pa.array(column, pa.large_string()) for column in columns], names)
        stored = ([isinstance(cell, Stored) for cell in column] for column in columns)
        yield (
            [row.number for row in batch],
            text,
            pa.table(list(stored), names) if is_workbook else None,
        )
