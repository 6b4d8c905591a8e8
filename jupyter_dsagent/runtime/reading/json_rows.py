"""JSON Lines, lists of records, and the layouts that pandas writes."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from ..errors import DSAgentError, listed
from .text import open_text
from .typed import with_long_integers

BETWEEN_DOCUMENTS = re.compile(r"[\s\ufeff]*")


def json_frame(path: Path, encoding: str) -> pd.DataFrame:
    """Read a file of JSON as a table. Nested keys join with dots."""
    with open_text(path, encoding) as text:
        documents = list(_documents(path, text.read()))
    try:
        records = _records(documents[0]) if len(documents) == 1 else documents
    except ValueError as error:
        raise DSAgentError(f"{path.name} is JSON, but not a table: {error}.") from error
    if not _are_records(records):
        raise DSAgentError(
            f'{path.name} is JSON, but not a table. Write one object per row: {{"age": 31}}.'
        )
    return with_long_integers(
        pd.json_normalize(records), lambda: pd.json_normalize(_with_text_integers(records))
    )


def _records(whole: Any) -> list[Any]:
    """Name the layout of a single document, and let pandas turn it into rows."""
    if not isinstance(whole, dict):
        return whole if isinstance(whole, list) else [whole]
    parts = list(whole.values())
    if {"columns", "data"} <= set(whole) <= {"columns", "data", "index"}:
        return _rows(whole["data"], whole["columns"])
    is_grid = set(map(type, parts)) in ({list}, {dict}) and len(set(map(len, parts))) == 1
    # Beside other lists of its length, a list of objects is one nested column.
    is_columns = is_grid and len(parts) > 1 and isinstance(parts[0], list)
    if not is_columns and (tables := _tables(whole)):
        if len(tables) > 1:
            raise ValueError(f"it holds several, under {listed(tables)}. Save one by itself")
        return next(iter(tables.values()))
    if not is_grid:
        return [whole]
    is_by_row = isinstance(parts[0], dict) and not _is_numbered(parts[0])
    return parts if is_by_row and (_is_numbered(whole) or _are_mixed(parts)) else _rows(whole)


def _are_mixed(parts: list[dict[str, Any]]) -> bool:
    """Rows hold text beside numbers, and columns seldom do."""
    kinds = ({isinstance(v, str) for v in part.values() if v is not None} for part in parts)
    return 2 * sum(len(each) > 1 for each in kinds) > len(parts) > 1


def _tables(whole: dict[str, Any]) -> dict[str, list[Any]]:
    """Find the outermost lists of records, as a web service wraps them."""
    if found := {key: part for key, part in whole.items() if part and _are_records(part)}:
        return found
    objects = (part for part in whole.values() if isinstance(part, dict))
    wrappers = [] if _is_numbered(whole) else [part for part in objects if not _is_numbered(part)]
    return {key: table for part in wrappers for key, table in _tables(part).items()}


def _is_numbered(part: dict[str, Any]) -> bool:
    return "".join(part).isdecimal()


def _are_records(part: Any) -> bool:
    return isinstance(part, list) and all(isinstance(record, dict) for record in part)


def _rows(data: Any, columns: Any = None) -> list[Any]:
    return pd.DataFrame(data, columns=columns, dtype=object).to_dict("records")


def _with_text_integers(records: list[Any]) -> list[Any]:
    return json.loads(json.dumps(records), parse_int=str)


def _documents(path: Path, text: str) -> Iterator[Any]:
    decoder, position = json.JSONDecoder(), 0
    while (position := BETWEEN_DOCUMENTS.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        try:
            document, position = decoder.raw_decode(text, position)
        except (ValueError, RecursionError) as error:
            raise DSAgentError(f"{path.name} is not valid JSON: {error}. Mend it there.") from error
        yield document
