"""Read a table from a file, whole or in chunks."""

import os
import warnings
from collections.abc import Iterator
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from ..errors import DSAgentError, counted, listed
from ..schema import Schema, as_frame, find_column
from .files import check_file, detect_encoding, format_of
from .layout import Layout
from .limits import check_columns
from .rows import detect_dialect, sheet_rows, text_rows
from .typed import arrow_frames, json_frame
from .values import Converter

CELLS_PER_BATCH = 1_000_000
OPTIONS_OF = {
    "text": {"encoding", "sep", "header", "decimal"},
    "workbook": {"sheet", "header", "decimal"},
    "json": {"encoding"},
}


class ReadingNote(UserWarning):
    """Something that reading a file skipped or assumed."""


def read_table(
    path: str | os.PathLike[str],
    *,
    sheet: int | str | None = None,
    encoding: str | None = None,
    sep: str | None = None,
    header: int | None = None,
    decimal: str | None = None,
    schema: Schema | None = None,
) -> pd.DataFrame:
    """Read a CSV, TSV, Excel, Parquet, Feather or JSON file, compressed or not.

    Whatever is skipped or assumed is said in a warning.

    Parameters
    ----------
    path : str or path
        The file. Its suffix gives the format; an unknown one means delimited text.
    sheet : str or int, optional
        A workbook's sheet, by name or by position from 0.
    encoding, sep : str, optional
        The text encoding and the character between fields. Detected by default.
    header : int, optional
        The row of column names, from 0, counting empty rows. Detected by default.
    decimal : {".", ","}, optional
        The decimal mark. Detected by default.
    schema : Schema, optional
        A fitted model's `schema_`, for rows to predict: what was text in training stays text.
    """
    options = {"sheet": sheet, "encoding": encoding, "sep": sep, "header": header}
    frame, notes = read_with_notes(path, schema, decimal=decimal, **options)
    if notes:
        warnings.warn(f"{Path(path).name}: {' '.join(notes)}", ReadingNote, stacklevel=2)
    return frame


def read_with_notes(
    path: str | os.PathLike[str], schema: Schema | None = None, **options: Any
) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """Return the table, and sentences on what was skipped or assumed."""
    notes: list[str] = []
    [frame] = _frames(Path(path).expanduser(), notes, schema, None, options)
    unnamed = [name for name in frame.columns if name.startswith("Unnamed: ")]
    needed = schema.columns if schema else ()
    if empty := [name for name in unnamed if frame[name].isna().all() and name not in needed]:
        notes.append(f"Skipped {counted(len(empty), 'empty column')} with no name.")
    return frame.drop(columns=empty), tuple(notes)


def read_chunks(
    path: str | os.PathLike[str], schema: Schema, rows: int = 50_000, **options: Any
) -> Iterator[pd.DataFrame]:
    """Yield rows to predict, with all of the file's columns. Text and Parquet are streamed."""
    notes: list[str] = []
    yield from _frames(Path(path).expanduser(), notes, schema, rows, options)
    if notes:
        said = " ".join(dict.fromkeys(notes))
        warnings.warn(f"{Path(path).name}: {said}", ReadingNote, stacklevel=2)


def _frames(
    path: Path, notes: list[str], schema: Schema | None, rows: int | None, options: dict[str, Any]
) -> Iterator[pd.DataFrame]:
    check_file(path)
    kind = format_of(path)
    options = {name: value for name, value in options.items() if value is not None}
    _check_options(path, kind, options)
    if kind in ("text", "json") and "encoding" not in options:
        options["encoding"] = detect_encoding(path)
        if not options["encoding"].lower().startswith(("utf", "ascii")):
            notes.append(f"Read the text as {options['encoding']}. --encoding names another.")
    if kind == "json":
        frames = iter([json_frame(path, options["encoding"])])
    elif kind in ("parquet", "feather"):
        frames = arrow_frames(path, kind, rows)
    else:
        frames = _grid_frames(path, notes, schema, rows, options)
    count = 0
    for frame in frames:
        check_columns(path.name, frame.shape[1])
        count += frame.size
        yield as_frame(frame)
    if not count:
        raise DSAgentError(f"{path.name} has no rows. Export it again.")


def _check_options(path: Path, kind: str, options: dict[str, Any]) -> None:
    if idle := sorted(set(options) - OPTIONS_OF.get(kind, set())):
        raise DSAgentError(
            f"{listed(idle)} does not apply to a file like {path.name}. Leave it out."
        )
    if options.get("decimal", ".") not in (".", ","):
        raise DSAgentError(f"decimal must be '.' or ',', not {options['decimal']!r}.")
    header = options.get("header", 0)
    if not isinstance(header, int) or header < 0:
        raise DSAgentError(f"header must be a row's number, from 0, not {header!r}.")


def _grid_frames(
    path: Path, notes: list[str], schema: Schema | None, rows: int | None, options: dict[str, Any]
) -> Iterator[pd.DataFrame]:
    if "encoding" in options:
        dialect = detect_dialect(path, options["encoding"], options.get("sep"))
        cells, separator = text_rows(path, options["encoding"], dialect), dialect["delimiter"]
    else:
        cells, separator = sheet_rows(path, options.get("sheet"), notes), None
    layout = Layout(path.name, cells, notes, options.get("header"), keep_empty=schema is not None)
    names = layout.columns
    converter = Converter(notes, options.get("decimal"), separator, _text_columns(schema, names))
    batches = _batches(layout.rows(), len(names), rows or CELLS_PER_BATCH // len(names))
    for group in ([batch] for batch in batches) if rows else [list(batches)]:
        columns = (pa.chunked_array(parts) for parts in zip(*group, strict=True))
        yield converter.frame(dict(zip(names, columns, strict=False)))


def _text_columns(schema: Schema | None, names: list[str]) -> set[str]:
    fields = [field.name for field in schema.fields if field.type == "text"] if schema else []
    return {found for name in fields if (found := find_column(name, names))}


def _batches(rows: Iterator[list[str]], width: int, size: int) -> Iterator[list[pa.Array]]:
    """Turn rows into columns, a batch at a time, since Arrow holds text far more tightly."""
    while batch := list(islice(rows, size)):
        batch[0] = batch[0] + [""] * (width - len(batch[0]))
        columns = islice(zip_longest(*batch, fillvalue=""), width)
        yield [pa.array(cells, pa.large_string()) for cells in columns]
