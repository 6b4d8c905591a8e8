"""Formats that carry their own types: Parquet, Feather, JSON, ARFF, Stata, SPSS and SAS."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from ..coercion import plain_values
from ..errors import DSAgentError
from .files import PACKED, open_bytes, open_text, read_bytes, suffix_of
from .limits import check_columns

BETWEEN_DOCUMENTS = re.compile(r"[\s\ufeff]*")
ARFF_DATE = re.compile(r"""(?i)^(\s*@attribute +(?:'.*?'|".*?"|\S+)) +date\b.*""")
STATISTICS_READERS = {
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}


def arrow_frames(path: Path, kind: str, rows: int | None) -> Iterator[pd.DataFrame]:
    """Yield a Parquet or Feather file whole, or `rows` at a time."""
    with open_bytes(path) as stream:
        source = pa.BufferReader(stream.read()) if path.suffix.lower() in PACKED else stream
        try:
            if kind == "parquet":
                file = parquet.ParquetFile(source)
                check_columns(path.name, len(file.schema_arrow))
                parts = file.iter_batches(rows) if rows else [file.read()]
            else:
                table = pa.ipc.open_file(source).read_all()
                parts = table.to_batches(rows) if rows else [table]
            for part in parts:
                frame = part.to_pandas()
                named = [name for name in frame.index.names if name and name not in frame]
                yield (frame.reset_index(named) if named else frame).reset_index(drop=True)
        except pa.ArrowException as error:
            raise DSAgentError(
                f"{path.name} could not be read as {kind.title()}: {error} Export it again."
            ) from error


def json_frame(path: Path, encoding: str) -> pd.DataFrame:
    """Read JSON Lines, a list of records, or an object of columns. Nested keys join with dots."""
    with open_text(path, encoding) as text:
        documents = list(_documents(path, text.read()))
    try:
        records = _records(documents[0]) if len(documents) == 1 else documents
    except ValueError as error:
        raise DSAgentError(f"{path.name} is JSON, but not a table: {error}.") from error
    if not all(isinstance(record, dict) for record in records):
        raise DSAgentError(
            f'{path.name} is JSON, but not a table. Write one object per row: {{"age": 31}}.'
        )
    return pd.json_normalize(records)


def statistics_frame(path: Path, encoding: str | None) -> pd.DataFrame:
    """Read a Stata, SPSS or SAS file, with its value labels in place of their codes."""
    import pyreadstat

    suffix = suffix_of(path)
    reader = getattr(pyreadstat, STATISTICS_READERS[suffix])
    options = {"apply_value_formats": True} if suffix not in (".sas7bdat", ".xpt") else {}
    try:
        frame, _ = reader(
            read_bytes(path), **options, **({"encoding": encoding} if encoding else {})
        )
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise DSAgentError(
            f"{path.name} could not be read as a {suffix} file: {error}. Export it again, or name "
            "its --encoding."
        ) from error
    frame = frame.apply(plain_values)
    return frame.mask(frame.isin([""]))  # these programs have no other gap in text


def arff_frame(path: Path, encoding: str) -> pd.DataFrame:
    import arff

    with open_text(path, encoding) as text:
        # The library knows no dates, which the preprocess cell reads from text anyway.
        lines = (ARFF_DATE.sub(r"\1 string", line.lstrip("\ufeff").expandtabs(1)) for line in text)
        try:
            content = arff.load(lines)
        except arff.ArffException as error:
            raise DSAgentError(f"{path.name} is not valid ARFF: {error} Mend it there.") from error
    frame = pd.DataFrame(content["data"], columns=[name for name, _ in content["attributes"]])
    return frame.infer_objects()


def _records(whole: Any) -> list[Any]:
    """Name the layout of a single document, and let pandas turn it into rows."""
    if not isinstance(whole, dict):
        return whole if isinstance(whole, list) else [whole]
    parts = list(whole.values())
    lists = [part for part in parts if isinstance(part, list)]
    if len(lists) == 1 and lists[0] and all(isinstance(record, dict) for record in lists[0]):
        return lists[0]
    if {"columns", "data"} <= set(whole) <= {"columns", "data", "index"}:
        return pd.DataFrame(whole["data"], columns=whole["columns"], dtype=object).to_dict(
            "records"
        )
    if set(map(type, parts)) not in ({list}, {dict}) or len(set(map(len, parts))) > 1:
        return [whole]
    is_by_row = not lists and "".join(whole).isdecimal() and not "".join(parts[0]).isdecimal()
    return parts if is_by_row else pd.DataFrame(whole).to_dict("records")


def _documents(path: Path, text: str) -> Iterator[Any]:
    decoder, position = json.JSONDecoder(), 0
    while (position := BETWEEN_DOCUMENTS.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        try:
            document, position = decoder.raw_decode(text, position)
        except (ValueError, RecursionError) as error:
            raise DSAgentError(f"{path.name} is not valid JSON: {error}. Mend it there.") from error
        yield document
