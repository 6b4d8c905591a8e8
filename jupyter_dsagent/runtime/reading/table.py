"""Read a table from a file, whole or in chunks."""

import os
import warnings
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from ..errors import DSAgentError, counted, listed
from ..frames import as_frame
from ..schema import Schema
from .files import check_file, format_of
from .grid import grid_frames
from .json_rows import json_frame, starts_as_json
from .limits import check_columns
from .text import detect_encoding
from .totals import totals_noticed
from .typed import arff_frame, arrow_frames, statistics_frame

OPTIONS_OF = {
    "text": {"encoding", "sep", "header", "decimal"},
    "workbook": {"sheet", "header", "decimal"},
    **{kind: {"encoding"} for kind in ("json", "arff", "statistics")},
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
    """Read a CSV, TSV, Excel, Parquet, Feather, JSON, ARFF, Stata, SPSS or SAS file.

    Whatever is skipped or assumed is said in a warning. The file may be compressed.

    Parameters
    ----------
    path : str or path
        The file. Its suffix gives the format; an unknown one means delimited text or JSON.
    sheet : str or int, optional
        A workbook's sheet, by name or by position from 0.
    encoding, sep : str, optional
        The text encoding and the character between fields. Detected by default.
    header : int, optional
        The row of column names, from 0, counting empty rows. Detected by default.
    decimal : {".", ","}, optional
        The decimal mark. Detected by default.
    schema : Schema, optional
        A fitted model's `schema_`, for rows to predict, which are then read as its own were.
    """
    options = {"sheet": sheet, "encoding": encoding, "sep": sep, "header": header}
    frame, notes = read_with_notes(path, schema, (), decimal=decimal, **options)
    if notes:
        warnings.warn(f"{Path(path).name}: {' '.join(notes)}", ReadingNote, stacklevel=2)
    return frame


def read_with_notes(
    path: str | os.PathLike[str],
    schema: Schema | None = None,
    wanted: Collection[str] = (),
    **options: Any,
) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """Return the table, and sentences on what was skipped or assumed.

    The sheet and the heading that hold the `wanted` names, such as a target, are preferred.
    """
    notes: list[str] = []
    [frame] = _frames(Path(path).expanduser(), notes, schema, wanted, None, options)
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
    yield from _frames(Path(path).expanduser(), notes, schema, (), rows, options)
    if notes:
        said = " ".join(dict.fromkeys(notes))
        warnings.warn(f"{Path(path).name}: {said}", ReadingNote, stacklevel=2)


def _frames(
    path: Path,
    notes: list[str],
    schema: Schema | None,
    wanted: Collection[str],
    rows: int | None,
    options: dict[str, Any],
) -> Iterator[pd.DataFrame]:
    check_file(path)
    kind = format_of(path)
    options = {name: value for name, value in options.items() if value is not None}
    _check_options(path, kind, options)
    if kind in ("text", "json", "arff") and "encoding" not in options:
        options["encoding"], assumed = detect_encoding(path)
        notes += assumed
    if kind == "text" and set(options) == {"encoding"} and starts_as_json(path, **options):
        kind = "json"
    if kind == "json":
        names = [*(schema.columns if schema else ()), *wanted]
        frames = iter([json_frame(path, options["encoding"], names, notes)])
    elif kind == "arff":
        frames = iter([arff_frame(path, options["encoding"])])
    elif kind == "statistics":
        frames = iter([statistics_frame(path, options.get("encoding"))])
    elif kind in ("parquet", "feather"):
        frames = arrow_frames(path, kind, rows)
    else:
        frames = grid_frames(path, notes, schema, wanted, rows, options)
    count = 0
    for frame in frames:
        check_columns(path.name, frame.shape[1])
        count += frame.size
        frame = as_frame(frame)
        if rows is None and kind not in ("text", "workbook"):
            notes += totals_noticed(frame)
        found = schema.matched(schema.columns, frame.columns) if schema else {}
        yield frame.rename(columns={written: name for name, written in found.items()})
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
