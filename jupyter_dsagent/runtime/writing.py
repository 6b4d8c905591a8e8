"""Write predictions to a CSV file, chunk by chunk."""

import contextlib
import re
import uuid
import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import pandas as pd

from .errors import DSAgentError, PredictionNote
from .schema import Column, Schema, find_column

# What a spreadsheet would run. Labels such as "-1", "+ve" and "@home" stay as they are.
FORMULA = re.compile(r"\s*(=.|[-+@].*[(|!])", re.DOTALL)


def with_text_ids(schema: Schema, ids: Sequence[str]) -> Schema:
    """Return a schema for reading a file, under which ids such as "1.10" stay as they are."""
    extra = (Column(name, "text") for name in ids if name not in schema.columns)
    return Schema((*schema.fields, *extra))


def with_ids(predictions: pd.DataFrame, rows: pd.DataFrame, ids: Sequence[str]) -> pd.DataFrame:
    """Put the id columns that the rows have before their predictions, under the rows' index."""
    found = [column for name in ids if (column := find_column(name, rows.columns)) is not None]
    both = pd.concat([rows[found].reset_index(drop=True), predictions], axis=1)
    return both.set_axis(rows.index)


def write_csv(chunks: Iterable[pd.DataFrame], out: Path, verbatim: bool = False) -> int:
    """Write all chunks or, after any error, leave `out` as it was. Return the number of rows.

    Text that a spreadsheet would run gets a leading apostrophe, unless `verbatim` is set.
    """
    rows, defused = 0, False
    with _replacing(out) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        for number, chunk in enumerate(chunks):
            safe = chunk if verbatim else _defused(chunk)
            defused |= not safe.astype(object).equals(chunk.astype(object))
            safe.to_csv(file, index=False, header=number == 0)
            rows += len(chunk)
    if defused:
        message = f"In {out.name}, text that a spreadsheet would run starts with an apostrophe."
        warnings.warn(message, PredictionNote, stacklevel=2)
    return rows


def check_destination(out: Path, inputs: Iterable[Path | None] = ()) -> None:
    if out.is_dir() or out.suffix.lower() not in (".csv", ".txt", ""):
        raise DSAgentError(f"The output is a CSV file, which {out} is not. Name one, as out.csv.")
    if out.exists() and any(path and path.exists() and out.samefile(path) for path in inputs):
        raise DSAgentError(f"Writing to {out} would overwrite the input. Name another file.")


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
