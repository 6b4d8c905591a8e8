"""Formats that carry their own types: Parquet, Feather and JSON."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from ..errors import DSAgentError
from .files import PACKED, open_bytes, open_text
from .limits import check_columns

BETWEEN_DOCUMENTS = re.compile(r"[\s\ufeff]*")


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
    if len(documents) == 1:
        documents = _records(documents[0])
    if not all(isinstance(record, dict) for record in documents):
        raise DSAgentError(
            f'{path.name} is JSON, but not a table. Write one object per row: {{"age": 31}}.'
        )
    return pd.json_normalize(documents)


def _records(whole: Any) -> list[Any]:
    """Find the rows of a single document, in the layouts that pandas and web services write."""
    if not isinstance(whole, dict):
        return whole if isinstance(whole, list) else [whole]
    parts = list(whole.values())
    lists = [part for part in parts if isinstance(part, list)]
    if len(lists) == 1 and lists[0] and all(isinstance(record, dict) for record in lists[0]):
        return lists[0]
    if {"columns", "data"} <= set(whole) <= {"columns", "data", "index"} and _is_grid(
        whole["data"]
    ):
        return [dict(zip(whole["columns"], row, strict=False)) for row in whole["data"]]
    if set(map(type, parts)) not in ({list}, {dict}) or len(set(map(len, parts))) > 1:
        return [whole]
    is_by_row = not lists and "".join(whole).isdecimal() and not "".join(parts[0]).isdecimal()
    return parts if is_by_row else pd.DataFrame(whole).to_dict("records")


def _is_grid(rows: Any) -> bool:
    return isinstance(rows, list) and all(isinstance(row, list) for row in rows)


def _documents(path: Path, text: str) -> Iterator[Any]:
    decoder, position = json.JSONDecoder(), 0
    while (position := BETWEEN_DOCUMENTS.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        try:
            document, position = decoder.raw_decode(text, position)
        except (ValueError, RecursionError) as error:
            raise DSAgentError(f"{path.name} is not valid JSON: {error}. Mend it there.") from error
        yield document
