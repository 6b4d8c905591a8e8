"""Gather named tables from frames, files, a folder, a workbook or a database."""

import os
import warnings
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
from python_calamine import CalamineWorkbook

from .. import coercion
from ..errors import DSAgentError, listed
from ..reading.files import check_file, format_of, is_table_file
from ..reading.table import ReadingNote, read_with_notes
from ..schema import as_frame
from .sql import ForeignKey, connected, database_kind, is_url, query_frames

MOST_ROWS = 100_000_000


@dataclass
class Gathered:
    frames: dict[str, pd.DataFrame] = field(default_factory=dict)
    foreign_keys: list[ForeignKey] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)
    selected: pd.DataFrame | None = None  # what a query gave
    offered: list[str] = field(default_factory=list)  # every name, read or not

    def add(self, name: str, table: Any) -> None:
        if name in self.frames:
            raise DSAgentError(f"Two of the tables are called {name!r}. Rename or leave out one.")
        frame = as_frame(table)
        for column in frame.columns[frame.dtypes == "object"]:
            if coercion.type_of(frame[column]) == "text":  # also lists, which cannot be hashed
                frame[column] = coercion.to_text(frame[column])
        self.frames[name] = frame


def is_database(place: object) -> bool:
    is_path = isinstance(place, str | os.PathLike)
    return is_url(place) or (is_path and database_kind(Path(place).expanduser()) is not None)  # type: ignore[arg-type]


def read_tables(place: Any) -> dict[str, pd.DataFrame]:
    """Read every table of a SQLite or DuckDB file, a SQLAlchemy URL, a folder or a workbook.

    A database is only read. Whatever is skipped or assumed is said in a warning.
    """
    found = gather(place)
    if found.notes:
        warnings.warn(" ".join(found.notes), ReadingNote, stacklevel=2)
    return found.frames


def gather(
    *places: Any, only: Collection[str] | None = None, query: str | None = None, **reading: Any
) -> Gathered:
    """Read each place: a mapping of names to tables or files, a file, a folder or a database.

    `only` names the tables worth reading. `query` runs on the first place.
    """
    found = Gathered()
    for place in places:
        if isinstance(place, Mapping):
            found.offered += map(str, place)
            for name, table in place.items():
                _named(found, str(name), table, reading)
        elif is_database(place):
            _database(found, place, only, query if found.selected is None else None)
        elif isinstance(place, str | os.PathLike):
            _files(found, Path(place).expanduser().resolve(), only, reading)
        else:
            raise DSAgentError(
                f"Related tables need names, and a {type(place).__name__} has none. Write "
                '`tables={"orders": orders}`, or name a folder or a database.'
            )
        if query and found.selected is None:
            found.selected = query_frames(found.frames, query)
    return found


def _named(found: Gathered, name: str, table: Any, reading: Mapping[str, Any]) -> None:
    if is_url(table):
        raise DSAgentError(f"A database holds many tables, so it cannot be the table {name!r}.")
    if isinstance(table, str | os.PathLike):
        _file(found, name, Path(table).expanduser().resolve(), reading)
    else:
        found.add(name, table)


def _database(found: Gathered, place: Any, only: Collection[str] | None, query: str | None) -> None:
    if not is_url(place):
        found.files.append(place := Path(place).expanduser().resolve())
    with connected(place) as database:
        found.offered += database.names()
        names = [name for name in database.names() if only is None or name in only]
        sizes = {name: database.count(name) for name in names}
        if sum(sizes.values()) > MOST_ROWS:
            largest = max(sizes, key=sizes.__getitem__)
            raise DSAgentError(
                f"The tables hold {sum(sizes.values()):,} rows, and the limit is {MOST_ROWS:,}. "
                f"Name those to read with --tables. The largest is {largest!r}."
            )
        if query:
            found.selected = as_frame(database.query(query))
        for name in names:
            found.add(name, database.table(name))
        found.foreign_keys += database.foreign_keys()


def _files(
    found: Gathered, path: Path, only: Collection[str] | None, reading: Mapping[str, Any]
) -> None:
    files = [path]
    if path.is_dir():
        files = sorted(file for file in path.iterdir() if file.is_file() and is_table_file(file))
        if not files:
            raise DSAgentError(f"The folder {path} holds no table. Name another.")
        visible = (each.name for each in sorted(path.glob("[!.]*")) if each not in files)
        if unread := list(visible):
            found.notes.append(f"Not read, since they are no tables: {listed(unread)}.")
    for file in files:
        check_file(file)
        sheets = CalamineWorkbook.from_path(file).sheet_names if _is_workbook(file) else []
        stem = file.name.removesuffix(
            "".join(s for s in file.suffixes if is_table_file(Path(f"x{s}")))
        )
        parts: dict[str, str | None] = {stem: None}
        if len(sheets) > 1 or (sheets and file == path):
            parts = {sheet: sheet for sheet in sheets}
        found.offered += parts
        for name, sheet in parts.items():
            if only is None or name in only:
                _file(found, name, file, reading, sheet)


def _is_workbook(file: Path) -> bool:
    return format_of(file) == "workbook" and file.suffix.lower().startswith((".xl", ".ods"))


def _file(
    found: Gathered, name: str, file: Path, reading: Mapping[str, Any], sheet: str | None = None
) -> None:
    try:
        frame, notes = read_with_notes(file, **{**reading, "sheet": sheet})
    except DSAgentError as error:
        if sheet is None:
            raise
        found.notes.append(f"The sheet {sheet!r} is left out. {error}")
        return
    found.add(name, frame)
    found.notes += [f"{name}: {note}" for note in notes]
    found.files.append(file)
