"""Turn one column of any pandas dtype into numbers, text or naive dates."""

import datetime as dt
import warnings
from typing import Literal

import numpy as np
import pandas as pd
from pandas.api import types

from .errors import DSAgentError, PredictionNote
from .parsing import gaps
from .parsing.characters import narrow
from .parsing.dates import ZONE, counted_dates, date_readings
from .parsing.numbers import ANSWERS, amount, decimal_mark
from .parsing.sizes import Span, percent_scale
from .spelling.changes import warn_of

ColumnType = Literal["integer", "number", "boolean", "duration", "datetime", "text", "empty"]

TEXT = pd.Series(["text"]).dtype  # `str` from pandas 3, object before
DATETIME = "datetime64[us]"
INFERRED: dict[str, ColumnType] = {
    "integer": "integer",
    "floating": "number",
    "mixed-integer-float": "number",
    "decimal": "number",
    "boolean": "boolean",
    "datetime64": "datetime",
    "datetime": "datetime",
    "date": "datetime",
    "period": "datetime",
    "timedelta64": "duration",
    "timedelta": "duration",
}


def plain_values(column: pd.Series) -> pd.Series:
    """Unwrap categorical, sparse and Arrow storage into the values that it stands for."""
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        levels = plain_values(pd.Series(dtype.categories))
        if column.hasnans and types.is_integer_dtype(levels):
            levels = levels.convert_dtypes()  # floats would round long codes
        return levels.reindex(column.cat.codes.to_numpy()).set_axis(column.index)
    if isinstance(dtype, pd.IntervalDtype):
        return column.astype(object)
    if isinstance(dtype, pd.SparseDtype):
        return column.sparse.to_dense()
    if isinstance(dtype, pd.ArrowDtype):
        if dtype.kind in "iufb":
            return column
        values = column.array.__arrow_array__().to_pandas()
        return plain_values(values).set_axis(column.index)
    return column


def type_of(column: pd.Series) -> ColumnType:
    """Say what a column holds, looking at the values where the dtype does not tell."""
    values = plain_values(column)
    if values.dtype != object:
        if values.isna().all():
            return "empty"
        found = INFERRED.get(types.infer_dtype(values), "text")
        return "number" if found == "integer" and values.hasnans else found
    present = values.dropna()
    if present.empty:
        return "empty"
    inferred = types.infer_dtype(present)
    if inferred.startswith("mixed") and all(types.is_number(value) for value in present):
        return "number"
    found = INFERRED.get(inferred, "text")
    return "number" if found == "integer" and len(present) < len(values) else found


def to_integers(
    values: pd.Series, name: str, decimal: str = "", span: Span | None = None
) -> pd.Series:
    """Give int64, or float64 where this batch has gaps or fractions."""
    if values.dtype == np.int64:
        return values
    if types.infer_dtype(values) == "integer" and not values.hasnans and len(values):
        limits = np.iinfo(np.int64)
        if limits.min <= int(values.min()) and int(values.max()) <= limits.max:
            return values.astype(np.int64)
    numbers = to_numbers(values, name, decimal, span)
    whole = (numbers % 1 == 0) & (numbers.abs() <= 2**53)
    return numbers.astype(np.int64) if whole.all() else numbers


def to_numbers(
    values: pd.Series, name: str, decimal: str = "", span: Span | None = None
) -> pd.Series:
    """Give float64, with NaN for gaps and infinities. True is 1 and False is 0.

    The training's `decimal` mark and `span` settle text that reads in two ways: 1,234 and 12%.
    """
    if values.dtype == np.float64:
        numbers = values
    elif values.dtype.kind in "iufb":
        numbers = pd.Series(values.to_numpy(np.float64, na_value=np.nan), values.index)
    else:
        words = _words(values)
        are_text = values.map(lambda value: isinstance(value, str)).astype(bool)
        numbers = pd.to_numeric(words.astype(object), errors="coerce").astype(np.float64)
        if (
            typed := numbers.isna() | (are_text & (decimal == "," or bool(span and span.whole)))
        ).any():
            numbers = _typed_numbers(words.where(typed), name, decimal, span).fillna(numbers)
        _report_unread(words, numbers, name, "numbers")
    infinite = np.isinf(numbers.to_numpy())
    return numbers.mask(infinite) if infinite.any() else numbers


def _typed_numbers(words: pd.Series, name: str, decimal: str, span: Span | None) -> pd.Series:
    """Read what is sure to be the same quantity. A unit is not, as training named none."""
    texts = words.dropna().unique().tolist()
    parsed = {text: amount(text) for text in texts}
    amounts = {t: parts for t, parts in parsed.items() if parts and parts.unit in ("", "%")}
    mark = decimal_mark(amounts.values(), decimal or ".", span)
    numbers = {text: parts.number(mark) for text, parts in amounts.items()}
    if doubtful := [
        text for text, parts in amounts.items() if parts.doubtful and "," in mark + decimal
    ]:
        remark = f"could be read in two ways. That one was read as {numbers[doubtful[0]]:.15g}."
        warn_of(name, words, doubtful, remark)
    if percents := [text for text, parts in amounts.items() if parts.unit]:
        numbers |= {text: float(f"{numbers[text] * percent_scale(span):.15g}") for text in percents}
        remark = f"are percentages. That one was read as {numbers[percents[0]]:.15g}."
        warn_of(name, words, percents, remark)
    # Single letters are answers only in a column of 0 and 1.
    is_flag = span is not None and span.whole and span.most == 1
    answers = {word: bit for word, bit in ANSWERS.items() if len(word) > 1 or is_flag}
    numbers |= {text: answers[text.lower()] for text in texts if text.lower() in answers}
    return words.map(numbers).astype(np.float64)


def to_seconds(values: pd.Series, name: str) -> pd.Series:
    """Give a duration in seconds. Numbers are taken to be seconds already."""
    if values.dtype.kind in "iufb":
        return to_numbers(values, name)
    if values.dtype.kind == "m":
        return values.dt.total_seconds()
    words = _words(values)
    seconds = pd.to_numeric(words.astype(object), errors="coerce").astype(np.float64)
    spans = pd.to_timedelta(words.astype(object).where(seconds.isna()), errors="coerce")
    seconds = seconds.fillna(spans.dt.total_seconds())
    _report_unread(words, seconds, name, "durations")
    return seconds


def to_dates(
    values: pd.Series, name: str, zone: dt.tzinfo | None, year: float | None = None
) -> pd.Series:
    """Give naive dates: those that carry a zone become wall time in `zone`, or in their own."""
    dates = parse_dates(values, name, year)
    if dates.dt.tz is not None:
        dates = dates.dt.tz_convert(zone or dates.dt.tz).dt.tz_localize(None)
    return dates.astype(DATETIME)


def parse_dates(values: pd.Series, name: str, year: float | None = None) -> pd.Series:
    """Give datetimes, in UTC where the values carry different zones. `year` gives the century."""
    if isinstance(values.dtype, pd.PeriodDtype):
        return values.dt.to_timestamp()
    if types.is_datetime64_any_dtype(values):
        return values
    if types.infer_dtype(values) == "period":
        return values.astype(pd.PeriodDtype(values.dropna().iloc[0].freq)).dt.to_timestamp()
    if types.is_datetime64_any_dtype(inferred := values.infer_objects()):
        return inferred
    words = _words(values)
    dates, *others = date_readings(words, around=year)
    if others:
        unclear = words[dates.notna() & (dates != others[0])]
        raise DSAgentError(
            f"Column {name!r} held dates in training, and {unclear.iloc[0]!r} could have "
            "the day or the month first. Write the dates as YYYY-MM-DD, or convert them with "
            "pd.to_datetime."
        )
    if (unread := words.where(dates.isna())).notna().any():
        counted = counted_dates(pd.to_numeric(unread.astype(object), errors="coerce")).dropna()
        if len(counted):
            remark = f"are numbers, and were read as dates: that one as {spell(counted.iloc[0])}."
            warn_of(name, words, words[counted.index].tolist(), remark)
            dates = dates.fillna(counted)
    _report_unread(words, dates, name, "dates")
    zones = words.dropna().str.extract(ZONE)[0].unique()
    if pd.isna(zones).all():
        return dates
    zone = pd.Timestamp(f"2000-01-01 00:00 {zones[0]}").tz if len(zones) == 1 else "UTC"
    return dates.dt.tz_localize("UTC").dt.tz_convert(zone)


def to_text(values: pd.Series) -> pd.Series:
    """Give pandas' default text dtype, with NaN for gaps. 7 and 7.0 both become "7"."""
    if values.dtype == TEXT and values.dtype != object:
        return values
    if types.infer_dtype(values) != "string":
        values = _spell_all(values)
    if TEXT.name == "object":
        return values.astype(object).mask(values.isna(), np.nan)
    return values.astype(TEXT)


def _spell_all(values: pd.Series) -> pd.Series:
    if values.dtype == object:
        return values.map(spell, na_action="ignore").astype(object).mask(values.isna())
    codes, levels = pd.factorize(values)
    spelled = np.array([*map(spell, levels), np.nan], dtype=object)
    return pd.Series(spelled[codes], values.index, dtype=object)


def spell(value: object) -> str:
    """Write one value as text, the same way whichever type carried it."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, dt.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, np.ndarray):
        return str(value.tolist())
    if isinstance(value, set | frozenset):
        return str(sorted(value, key=str))
    return str(value)


def _words(values: pd.Series) -> pd.Series:
    words = to_text(to_text(values).map(narrow, na_action="ignore").astype(object)).str.strip()
    return words.mask(words.str.lower().isin(gaps.AMONG_NUMBERS))


def _report_unread(words: pd.Series, parsed: pd.Series, name: str, expected: str) -> None:
    unread = words[words.notna() & parsed.isna()]
    if unread.empty:
        return
    problem = (
        f"Column {name!r} held {expected} in training, but {len(unread):,} of its "
        f"{len(words):,} values here are something else, such as {unread.iloc[0][:60]!r}."
    )
    if len(unread) * 2 > words.count():
        raise DSAgentError(f"{problem} Convert the column, or check that it is the right one.")
    warnings.warn(f"{problem} They are treated as missing.", PredictionNote, stacklevel=2)
