"""Write files whole or not at all, and never over a file that was read."""

import contextlib
import re
import uuid
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from .errors import DSAgentError, PredictionNote
from .frames import matched_columns
from .reading.table import read_chunks
from .schema import Column, Schema

# What a spreadsheet would run. Labels such as "-1", "+ve" and "@home" stay as they are.
FORMULA = re.compile(r"\s*(=.|[-+@].*[(|!])", re.DOTALL)
QUANTILE = re.compile(r"_q0\.\d+$")


@dataclass(frozen=True)
class Spared:
    """What no output may replace. Every writer takes one."""

    files: tuple[Path, ...] = ()
    # The model's inputs. They show a file of data that was moved, or read by other means.
    columns: Sequence[str] = ()
    names: Collection[str] = ()  # of files that plans open, in whichever folder
    # A forecast's series and time columns. A file with those and no quantile holds data.
    keys: Sequence[str] = ()

    def check(self, out: Path) -> None:
        if not out.exists():
            return
        if out.name in self.names or any(f.exists() and out.samefile(f) for f in self.files):
            raise DSAgentError(f"Writing to {out} would overwrite the input. Name another file.")

    def check_table(self, out: Path, written: Iterable[str]) -> None:
        """Refuse to put a table that lacks the model's inputs over one that has most of them."""
        lacking = set(self.columns) - set(matched_columns(self.columns, written))
        header = _header(out) if (lacking or self.keys) and out.is_file() else []
        is_series = matched_columns(self.keys, header) and not any(map(QUANTILE.search, header))
        if is_series or 2 * len(matched_columns(lacking, header)) > len(lacking):
            raise DSAgentError(
                f"{out} holds rows with the model's columns, so writing to it would "
                "overwrite the input. Name another file, or delete that one first."
            )


def with_text_ids(schema: Schema, ids: Sequence[str]) -> Schema:
    """Return a schema for reading a file, under which ids such as "1.10" stay as they are."""
    extra = (Column(name, "text") for name in ids if name not in schema.columns)
    return replace(schema, fields=(*schema.fields, *extra))


def with_ids(predictions: pd.DataFrame, rows: pd.DataFrame, ids: Sequence[str]) -> pd.DataFrame:
    """Put the id columns that the rows have before their predictions, under the rows' index."""
    matched = matched_columns(ids, rows.columns)
    found = [matched[name] for name in ids if name in matched]
    both = pd.concat([rows[found].reset_index(drop=True), predictions], axis=1)
    return both.set_axis(rows.index)


def write_csv(
    chunks: Iterable[pd.DataFrame], out: Path, spared: Spared, verbatim: bool = False
) -> int:
    """Write all chunks or, after any error, leave `out` as it was. Return the number of rows.

    Text that a spreadsheet would run gets a leading apostrophe, unless `verbatim` is set.
    """
    if out.is_dir() or out.suffix.lower() not in (".csv", ".txt", ""):
        raise DSAgentError(f"The output is a CSV file, which {out} is not. Name one, as out.csv.")
    spared.check(out)
    rows, defused = 0, False
    with _replacing(out) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        for number, chunk in enumerate(chunks):
            if number == 0:
                spared.check_table(out, chunk.columns)
            safe = chunk if verbatim else _defused(chunk)
            defused |= not safe.astype(object).equals(chunk.astype(object))
            safe.to_csv(file, index=False, header=number == 0)
            rows += len(chunk)
    if defused:
        message = f"In {out.name}, text that a spreadsheet would run starts with an apostrophe."
        warnings.warn(message, PredictionNote, stacklevel=2)
    return rows


def write_files(files: Mapping[Path, bytes], spared: Spared) -> None:
    """Write files that belong together. None is written if one would replace an input."""
    for out in files:
        spared.check(out)
    for out, contents in files.items():
        with _replacing(out) as draft:
            draft.write_bytes(contents)


def _header(file: Path) -> list[str]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return list(next(read_chunks(file, Schema(()), 1)).columns)
    except DSAgentError:  # it is no table
        return []


@contextlib.contextmanager
def _replacing(out: Path) -> Iterator[Path]:
    draft = out.with_name(f".{uuid.uuid4().hex}.part")
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        draft.replace(out)
    except OSError as error:
        raise DSAgentError(f"Cannot write {out}: {error}. Name another file.") from error
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def _defused(frame: pd.DataFrame) -> pd.DataFrame:
    columns = [
        column.map(_as_text) if column.dtype.kind == "O" else column for _, column in frame.items()
    ]
    return pd.concat(columns, axis=1).set_axis(frame.columns.map(_as_text), axis=1)


def _as_text(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and FORMULA.match(value) else value
