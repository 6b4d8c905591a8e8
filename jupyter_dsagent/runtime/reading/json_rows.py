"""JSON Lines, lists of records, and the layouts that pandas writes."""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from ..errors import DSAgentError, listed
from ..frames import matched_columns
from .files import format_of
from .text import open_text
from .typed import with_long_integers

BETWEEN_DOCUMENTS = re.compile(r"[\s\ufeff]*")
# Brackets and then a string or a row of numbers. A heading such as [id],[name] has neither.
OPENING = re.compile(r'[\s\ufeff]*(([\[{]\s*)+"|(\[\s*){2}[-\d])')


def starts_as_json(path: Path, encoding: str) -> bool:
    with open_text(path, encoding) as text:
        return bool(OPENING.match(text.read(1000)))


def json_frame(
    path: Path, encoding: str, wanted: Collection[str], notes: list[str]
) -> pd.DataFrame:
    """Read a file of JSON as a table, which may have the `wanted` columns.

    Nested keys join with dots.
    """
    with open_text(path, encoding) as text:
        documents = list(_documents(path, text.read()))
    try:
        records = _records(documents[0], wanted, notes) if len(documents) == 1 else documents
    except ValueError as error:
        raise DSAgentError(f"{path.name} is JSON, but not a table: {error}.") from error
    if not _are_records(records):
        raise DSAgentError(
            f'{path.name} is JSON, but not a table. Write one object per row: {{"age": 31}}.'
        )
    return with_long_integers(
        pd.json_normalize(records), lambda: pd.json_normalize(_with_text_integers(records))
    )


def _records(whole: Any, wanted: Collection[str], notes: list[str]) -> list[Any]:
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
    is_by_row = isinstance(parts[0], dict) and _holds_rows(whole, wanted, notes)
    return parts if is_by_row else _rows(whole)


def _holds_rows(
    whole: dict[str, dict[str, Any]], wanted: Collection[str], notes: list[str]
) -> bool:
    """Say whether the outer keys of an object of objects name its rows, or else its columns."""
    first = next(iter(whole.values()))
    if not first:
        return False
    inside, outside = (len(matched_columns(wanted, keys)) for keys in (first, whole))
    if inside != outside:
        return inside > outside
    if _is_numbered(first) or _is_numbered(whole):
        return not _is_numbered(first)
    within = _are_mixed([part.values() for part in whole.values()])
    across = _are_mixed([[part.get(key) for part in whole.values()] for key in first])
    is_by_row = within and not across  # in doubt, the layout that pandas writes
    rows, columns = (whole, first) if is_by_row else (first, whole)
    if within == across or len(rows) < len(columns):
        notes.append(
            f"The JSON does not show which keys name its rows. Took {listed(rows)} as rows, and "
            f"{listed(columns)} as columns. If that is wrong, save a list with one object per row."
        )
    return is_by_row


def _are_mixed(lines: list[Iterable[Any]]) -> bool:
    """Rows hold text beside numbers, and columns seldom do."""
    kinds = ({isinstance(value, str) for value in line if value is not None} for line in lines)
    return 2 * sum(len(each) > 1 for each in kinds) > len(lines)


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
            other = "" if format_of(path) == "json" else ", or give --sep if it is delimited text"
            raise DSAgentError(
                f"{path.name} is not valid JSON: {error}. Mend it there{other}."
            ) from error
        yield document
