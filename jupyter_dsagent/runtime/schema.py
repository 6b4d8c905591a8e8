"""The columns that a model was trained on, and how any later table is brought to match them."""

import datetime as dt
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api import types

from . import coercion
from .coercion import ColumnType
from .errors import DSAgentError, listed

ROWS_SEARCHED_FOR_SPELLINGS = 50_000
SPELLINGS_KEPT = 1_000
# Sharing memory leaves one block per column, which slows pandas down on wide frames.
COLUMNS_SHARED = 40
DECIMAL_COMMA = r"\D*(\d+,(\d\d?|\d{4,})|\d+([. ]\d{3})+,\d+)\D*"
PANDAS_GAPS = ("None", "NA")


def column_name(label: object) -> str:
    """Return the name under which a column label of any type is known."""
    if not isinstance(label, tuple):
        return str(label)
    return "_".join(part for part in map(str, label) if part and not part.startswith("Unnamed: "))


def find_column(label: object, columns: Iterable[str]) -> str | None:
    """Return the column that a label names, allowing for spaces around either."""
    name, names = column_name(label), list(columns)
    if name in names:
        return name
    padded = [other for other in names if other.strip() == name.strip()]
    return padded[0] if len(padded) == 1 else None


def as_frame(data: Any) -> pd.DataFrame:
    """Return a pandas frame with unique string column names, leaving `data` as it is.

    Takes a pandas, Polars or Arrow table, an array, a dict of columns, or a list of rows.
    """
    frame = _to_pandas(data).copy(deep=False)
    names = [column_name(label) for label in frame.columns]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise DSAgentError(
            f"More than one column is named {listed(repeated)}. Rename or drop the repeats."
        )
    frame.columns = pd.Index(names)
    return frame


def _to_pandas(data: Any) -> pd.DataFrame:
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, pd.Series):
        return data.to_frame()
    if hasattr(data, "collect_schema") and hasattr(data, "collect"):
        data = data.collect()
    if hasattr(data, "to_pandas"):
        return _to_pandas(data.to_pandas())
    if hasattr(data, "toarray"):
        data = data.toarray()
    if isinstance(data, Mapping) and data and not any(map(types.is_list_like, data.values())):
        data = [data]
    if not isinstance(data, Mapping | list | tuple) and not hasattr(data, "__array__"):
        raise DSAgentError(
            f"Expected a table, but got {type(data).__name__}. "
            "Pass a pandas, Polars or Arrow table, an array, or a dict of columns."
        )
    try:
        return pd.DataFrame(data if isinstance(data, Mapping | list | tuple) else np.asarray(data))
    except (ValueError, TypeError) as error:
        raise DSAgentError(f"This {type(data).__name__} is not a table: {error}.") from error


@dataclass(frozen=True)
class Column:
    """One training column.

    `width` and `spellings` restore text that another reader took for numbers: 7 for "007",
    1.5 for "1.50", True for "TRUE". Text that was not `padded` is trimmed, as `read_table` does.
    `comma` writes such a number with the decimal comma that training had. `gaps` are words that
    `read_table` keeps, and that pandas may have taken out of the training rows.
    """

    name: str
    type: ColumnType
    zone: dt.tzinfo | None = None
    width: int = 0
    spellings: tuple[tuple[str, str], ...] = ()
    padded: bool = False
    comma: bool = False
    gaps: tuple[str, ...] = ()

    @classmethod
    def of(cls, name: str, column: pd.Series) -> Self:
        found = coercion.type_of(column)
        if found == "datetime":
            return cls(name, found, coercion.parse_dates(coercion.plain_values(column), name).dt.tz)
        if found == "text":
            text = coercion.to_text(coercion.plain_values(column))
            levels = text.iloc[:ROWS_SEARCHED_FOR_SPELLINGS].dropna().drop_duplicates()
            width = _code_width(levels)
            padded = bool((levels != levels.str.strip()).any())
            comma = bool(5 * levels.str.fullmatch(DECIMAL_COMMA).sum() > len(levels))
            gaps = tuple(word for word in PANDAS_GAPS if text.hasnans and not text.eq(word).any())
            spellings = () if width else _spellings(levels)
            return cls(name, found, None, width, spellings, padded, comma, gaps)
        return cls(name, found)

    def conform(self, column: pd.Series) -> pd.Series:
        values = coercion.plain_values(column.reset_index(drop=True))
        match self.type:
            case "integer":
                return coercion.to_integers(values, self.name)
            case "number" | "boolean":
                return coercion.to_numbers(values, self.name)
            case "duration":
                return coercion.to_seconds(values, self.name)
            case "datetime":
                return coercion.to_dates(values, self.name, self.zone)
            case "text":
                return self._text(values)
        return pd.Series(np.nan, values.index, dtype=np.float64)

    def _text(self, values: pd.Series) -> pd.Series:
        text = coercion.to_text(values)
        if not self.padded and text.notna().any():
            text = text.str.strip()
        if self.gaps:
            text = text.mask(text.isin(self.gaps))
        if not (self.width or self.spellings or self.comma):
            return text
        if coercion.type_of(values) not in ("integer", "number", "boolean"):
            return text
        if self.width:
            return text.str.zfill(self.width)
        if self.comma:
            return text.str.replace(".", ",", regex=False)
        return coercion.to_text(text.map(dict(self.spellings)).astype(object).fillna(text))


def _code_width(levels: pd.Series) -> int:
    digits = levels[levels.str.fullmatch("[0-9]+").astype(bool)]
    widths = digits.str.len().unique()
    padded = len(widths) == 1 and widths[0] > 1 and digits.str.startswith("0").any()
    return int(widths[0]) if padded else 0


def _spellings(levels: pd.Series) -> tuple[tuple[str, str], ...]:
    pattern = r"\s*([+-]?([0-9]+\.?[0-9]*|\.[0-9]+)|true|false)\s*"
    convertible = levels[levels.str.fullmatch(pattern, case=False).astype(bool)]
    known = set(convertible)
    spellings: dict[str, str] = {}
    for text in convertible:
        word = text.strip()
        plain = word.capitalize() if word.isalpha() else coercion.spell(float(word))
        if plain not in known and len(spellings) < SPELLINGS_KEPT:
            spellings.setdefault(plain, text)
    return tuple(spellings.items())


@dataclass(frozen=True)
class Schema:
    """The names and types of the training columns.

    `conform` gives only these dtypes: int64 (float64 in a batch with gaps); float64 for numbers,
    booleans, seconds and empty columns; naive datetime64[us]; and pandas' default for text.
    """

    fields: tuple[Column, ...]

    @classmethod
    def of(cls, data: Any) -> Self:
        return cls(tuple(Column.of(name, column) for name, column in as_frame(data).items()))

    @property
    def columns(self) -> list[str]:
        return [field.name for field in self.fields]

    def describe(self) -> dict[str, str]:
        """Map each name to its type, with the zone of a zoned date. Holds no values."""
        return {
            field.name: f"{field.type} ({field.zone})" if field.zone else field.type
            for field in self.fields
        }

    def select(self, names: Iterable[str]) -> Self:
        """Return the schema of these columns alone."""
        by_name = {field.name: field for field in self.fields}
        return type(self)(tuple(by_name[name] for name in names))

    def conform(self, data: Any) -> pd.DataFrame:
        """Return exactly these columns, in order and in plain dtypes, with a positional index."""
        frame = self._named(data)
        present = set(frame.columns)
        sources = {
            name: name if name in present else find_column(name, present - set(self.columns))
            for name in self.columns
        }
        if missing := [name for name, source in sources.items() if source is None]:
            raise DSAgentError(_missing_message(missing, present - set(self.columns)))
        columns = {field.name: field.conform(frame[sources[field.name]]) for field in self.fields}
        index = pd.RangeIndex(len(frame))
        return pd.DataFrame(columns, index=index, copy=len(columns) > COLUMNS_SHARED)

    def _named(self, data: Any) -> pd.DataFrame:
        if isinstance(data, pd.Series) and set(self.columns) <= set(map(column_name, data.index)):
            return as_frame(data.to_frame().T)
        frame = as_frame(data)
        positions = [str(position) for position in range(frame.shape[1])]
        if list(frame.columns) != positions or set(self.columns) <= set(positions):
            return frame
        if len(positions) != len(self.fields):
            raise DSAgentError(
                f"These rows have {len(positions):,} unnamed columns, but the model expects "
                f"{len(self.fields):,}: {listed(self.columns)}. Pass a frame with those names."
            )
        return frame.set_axis(self.columns, axis=1)


def _missing_message(missing: list[str], unused: set[str]) -> str:
    def letters(name: str) -> str:
        return "".join(filter(str.isalnum, name.casefold()))

    folded = set(map(letters, missing))
    near = sorted(name for name in unused if letters(name) in folded)
    noun = "the column" if len(missing) == 1 else f"{len(missing):,} columns:"
    remedy = (
        f"Rename {listed(near)} to match." if near else "Add what is missing, empty if unknown."
    )
    return f"The model needs {noun} {listed(missing)}, which these rows lack. {remedy}"
