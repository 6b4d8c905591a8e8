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
        only = documents[0]
        parts = list(only.values()) if isinstance(only, dict) else []
        if isinstance(only, list):
            documents = only
        elif set(map(type, parts)) in ({list}, {dict}) and len(set(map(len, parts))) == 1:
            if len(parts) > 1:
                return pd.DataFrame(only).reset_index(drop=True)
            documents = parts[0]
    if not all(isinstance(record, dict) for record in documents):
        raise DSAgentError(
            f'{path.name} is JSON, but not a table. Write one object per row: {{"age": 31}}.'
        )
    return pd.json_normalize(documents)


def _documents(path: Path, text: str) -> Iterator[Any]:
    decoder, position = json.JSONDecoder(), 0
    while (position := BETWEEN_DOCUMENTS.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        try:
            document, position = decoder.raw_decode(text, position)
        except (ValueError, RecursionError) as error:
            raise DSAgentError(f"{path.name} is not valid JSON: {error}. Mend it there.") from error
        yield document
