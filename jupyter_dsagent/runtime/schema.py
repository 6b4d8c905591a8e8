"""The columns that a model was trained on, and how any later table is brought to match them."""

import datetime as dt
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from . import coercion
from .coercion import ColumnType
from .errors import DSAgentError, PredictionNote, listed
from .frames import DECIMAL, as_frame, column_name, find_column, matched_columns, twins_among
from .parsing.gaps import LOST_BY_PANDAS
from .parsing.sizes import Span, span_of
from .spelling.changes import flag_surprises, replaced, size_surprises
from .spelling.text import Spelling

__all__ = ["Column", "Schema", "as_frame", "column_name", "find_column"]

ROWS_SEARCHED_FOR_SPELLINGS = 50_000
SPELLINGS_KEPT = 1_000
# Sharing memory leaves one block per column, which slows pandas down on wide frames.
COLUMNS_SHARED = 40
# Up to here, looking at each value in Python is quicker than any call to pandas.
FEW_ROWS = 32
DECIMAL_COMMA = r"\D*(\d+,(\d\d?|\d{4,})|\d+([. ]\d{3})+,\d+)\D*"
MOST_SAID = 5
ROWS_SAMPLED = 5_000


@dataclass(frozen=True)
class Column:
    """One training column, with all that is needed to read new values as its own were read.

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
    decimal: str = ""  # "," where the training file had decimal commas
    span: Span | None = None
    year: float | None = None  # the middle of a column of dates
    spelling: Spelling | None = field(default=None, repr=False)

    @classmethod
    def of(cls, name: str, column: pd.Series, decimal: str = "") -> Self:
        found, values = coercion.type_of(column), coercion.plain_values(column)
        if found == "datetime":
            dates = coercion.parse_dates(values, name)
            years = dates.iloc[:: len(values) // ROWS_SAMPLED + 1].dt.year.dropna()
            return cls(name, found, dates.dt.tz, year=float(years.median()) if len(years) else None)
        if found == "text":
            return cls._of_text(name, coercion.to_text(values), decimal)
        if found in ("integer", "number", "boolean"):
            numbers = coercion.to_numbers(values, name).to_numpy()
            span = span_of(np.ones(1) if found == "boolean" else numbers)
            dates = Spelling.compact(numbers[~np.isnan(numbers)]) if span and span.whole else None
            return cls(name, found, decimal=decimal, span=span, spelling=dates)
        if found == "duration":
            return cls(name, found, span=span_of(coercion.to_seconds(values, name).to_numpy()))
        return cls(name, found)

    @classmethod
    def _of_text(cls, name: str, text: pd.Series, decimal: str) -> Self:
        levels = text.iloc[:ROWS_SEARCHED_FOR_SPELLINGS].dropna().drop_duplicates()
        width = _code_width(levels)
        padded = bool((levels != levels.str.strip()).any())
        comma = bool(5 * levels.str.fullmatch(DECIMAL_COMMA).sum() > len(levels))
        gaps = tuple(word for word in LOST_BY_PANDAS if text.hasnans and not text.eq(word).any())
        spellings = () if width else _spellings(levels)
        spelling = Spelling.of(text if padded else text.str.strip())
        return cls(
            name, "text", None, width, spellings, padded, comma, gaps, decimal, spelling=spelling
        )

    def conform(self, column: pd.Series) -> pd.Series:
        values = coercion.plain_values(column.reset_index(drop=True))
        if self.spelling and self.type != "text" and values.dtype.kind not in "iufb":
            values = self.spelling.apply(coercion.to_text(values), self.name, are_numbers=False)
        match self.type:
            case "integer":
                return coercion.to_integers(values, self.name, self.decimal, self.span)
            case "number" | "boolean":
                return coercion.to_numbers(values, self.name, self.decimal, self.span)
            case "duration":
                return coercion.to_seconds(values, self.name)
            case "datetime":
                return coercion.to_dates(values, self.name, self.zone, self.year)
            case "text":
                return self._text(values)
        return pd.Series(np.nan, values.index, dtype=np.float64)

    def quickly(self, values: list[Any]) -> Any:
        """Return what `conform` would, as an array, if the values plainly need no reading."""
        if self.type == "text" and self.spelling:
            known = self.spelling.levels.names
            if all(v in known if type(v) is str else v is np.nan for v in values):
                return pd.array(values, dtype=coercion.TEXT)
        elif self.type in ("integer", "number") and not self.spelling:
            kinds = (int,) if self.type == "integer" else (int, float)
            if all(type(v) in kinds and not abs(v) > 2**53 for v in values):
                return np.array(values, dtype=np.int64 if self.type == "integer" else np.float64)
        return None

    def _text(self, values: pd.Series) -> pd.Series:
        text = coercion.to_text(values)
        if not self.padded and text.notna().any():
            text = text.str.strip()
        if self.gaps:
            text = text.mask(text.isin(self.gaps))
        is_text = values.dtype == coercion.TEXT and values.dtype != object
        are_numbers = not is_text and coercion.type_of(values) in ("integer", "number", "boolean")
        if are_numbers and not (self.spelling and self.spelling.written and self.comma):
            text = self._restored(text)
        return self.spelling.apply(text, self.name, are_numbers) if self.spelling else text

    def _restored(self, text: pd.Series) -> pd.Series:
        if self.width:
            return text.str.zfill(self.width)
        if self.comma:
            return text.str.replace(".", ",", regex=False)
        return replaced(text, dict(self.spellings))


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
    # Columns of the training table, inputs or not, whose names differ only in case or spacing.
    twins: tuple[str, ...] = ()

    @classmethod
    def of(cls, data: Any, beside: Iterable[str] = ()) -> Self:
        """`beside` names the table's other columns, so that none is later taken for an input."""
        frame = as_frame(data)
        decimal = "," if frame.attrs.get(DECIMAL) == "," else ""
        fields = tuple(Column.of(name, column, decimal) for name, column in frame.items())
        return cls(fields, twins_among([*frame.columns, *beside]))

    @property
    def columns(self) -> list[str]:
        return [column.name for column in self.fields]

    def describe(self) -> dict[str, str]:
        """Map each name to its type, with the zone of a zoned date. Holds no values."""
        return {
            column.name: f"{column.type} ({column.zone})" if column.zone else column.type
            for column in self.fields
        }

    def select(self, names: Iterable[str]) -> Self:
        """Return the schema of these columns alone."""
        by_name = {column.name: column for column in self.fields}
        return replace(self, fields=tuple(by_name[name] for name in names))

    def matched(self, names: Iterable[str], columns: Iterable[str]) -> dict[str, str]:
        """Find names of the training table among new columns. No twin stands in for another."""
        wanted = dict.fromkeys(names)
        found = matched_columns(wanted | dict.fromkeys(self.twins), columns)
        return {name: column for name, column in found.items() if name in wanted}

    def conform(self, data: Any) -> pd.DataFrame:
        """Return exactly these columns, in order and in plain dtypes, with a positional index."""
        frame = self.rows(data)
        present = set(frame.columns.tolist())
        if missing := [name for name in self.columns if name not in present]:
            raise DSAgentError(_missing_message(missing, present - {*self.columns, *self.twins}))
        columns, few = {}, _few_values(frame)
        for column in self.fields:
            quick = column.quickly(few[column.name]) if few else None
            columns[column.name] = column.conform(frame[column.name]) if quick is None else quick
        index = pd.RangeIndex(len(frame))
        return pd.DataFrame(columns, index=index, copy=len(columns) > COLUMNS_SHARED)

    def rows(self, data: Any) -> pd.DataFrame:
        """Return new rows as a frame, with the training's names. A Series or dict is one row."""
        frame = self._named(data)
        names = {found: name for name, found in self.matched(self.columns, frame).items()}
        if any(found != name for found, name in names.items()):
            frame.columns = pd.Index([names.get(name, name) for name in frame.columns])
        return frame

    def respelled(self, data: Any) -> pd.DataFrame:
        """Return rows to train on again, in the spelling that the plans were written for."""
        frame = self.rows(data)
        kinds = ("text", "integer", "number")
        plain = self.select(c.name for c in self.fields if c.type in kinds).conform(frame)
        for name, values in plain.items():
            frame[name] = values.set_axis(frame.index)
        for column in (column for column in self.fields if column.type == "datetime"):
            values = coercion.plain_values(frame[column.name].reset_index(drop=True))
            dates = coercion.parse_dates(values, column.name, column.year)
            if column.zone and dates.dt.tz:
                dates = dates.dt.tz_convert(column.zone)
            frame[column.name] = dates.set_axis(frame.index)
        return frame

    def warn_of_unseen(self, rows: pd.DataFrame) -> None:
        """Name the levels and sizes in conformed rows that models know nothing of."""
        few = _few_values(rows)
        said: list[str] = []
        for column in self.fields:
            if column.spelling and column.type == "text":
                is_known = few and not column.spelling.levels.unseen(few[column.name])
                if not is_known:
                    said += column.spelling.surprises(rows[column.name], column.name)
            elif column.span:
                numbers = few[column.name] if few else rows[column.name].to_numpy()[:100].tolist()
                if column.type == "boolean":
                    said += flag_surprises(column.name, numbers)
                else:
                    said += size_surprises(column.name, numbers, column.span)
        if len(said) > MOST_SAID + 1:
            said[MOST_SAID:] = [f"So it is in {len(said) - MOST_SAID:,} more columns."]
        if said:
            remedy = "Predictions for such rows are less sure."
            warnings.warn(" ".join([*said, remedy]), PredictionNote, stacklevel=4)

    def forgetting(self, ids: Iterable[str]) -> Self:
        """Return the schema without the values of these columns, which name people or things."""
        by_name = {column.name: column for column in self.fields}
        for name in by_name.keys() & set(ids):
            spelling = by_name[name].spelling
            by_name[name] = replace(
                by_name[name], span=None, spelling=spelling and spelling.without_levels()
            )
        return replace(self, fields=tuple(by_name.values()))

    def _named(self, data: Any) -> pd.DataFrame:
        if isinstance(data, pd.Series) and self._is_row(data):
            return as_frame(data.to_frame().T.infer_objects())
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

    def _is_row(self, values: pd.Series) -> bool:
        if self.columns == [column_name(values.name)] and len(values) > 1:
            return False
        return bool(matched_columns(self.columns, map(column_name, values.index)))


def _few_values(frame: pd.DataFrame) -> dict[str, list[Any]]:
    if not 0 < len(frame) <= FEW_ROWS:
        return {}
    return dict(zip(frame.columns.tolist(), frame.to_numpy(object).T.tolist(), strict=True))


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
