"""Turn one column of any pandas dtype into numbers, text or naive dates."""

import datetime as dt
import warnings
from typing import Literal

import numpy as np
import pandas as pd
from pandas.api import types
from pandas.tseries.api import guess_datetime_format

from .errors import DSAgentError, PredictionNote

ColumnType = Literal["integer", "number", "boolean", "duration", "datetime", "text", "empty"]

TEXT = pd.Series(["text"]).dtype  # `str` from pandas 3, object before
DATETIME = "datetime64[us]"
GAP_WORDS = frozenset(
    {"", "?", "-", "--", ".", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "missing"}
)
DATES_TRIED = 50
BOOLEAN_WORDS = {"true": "1", "false": "0", "yes": "1", "no": "0"}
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


def to_integers(values: pd.Series, name: str) -> pd.Series:
    """Give int64, or float64 where this batch has gaps or fractions."""
    if values.dtype == np.int64:
        return values
    if types.infer_dtype(values) == "integer" and not values.hasnans and len(values):
        limits = np.iinfo(np.int64)
        if limits.min <= int(values.min()) and int(values.max()) <= limits.max:
            return values.astype(np.int64)
    numbers = to_numbers(values, name)
    whole = (numbers % 1 == 0) & (numbers.abs() <= 2**53)
    return numbers.astype(np.int64) if whole.all() else numbers


def to_numbers(values: pd.Series, name: str) -> pd.Series:
    """Give float64, with NaN for gaps and infinities. True is 1 and False is 0."""
    if values.dtype == np.float64:
        numbers = values
    elif values.dtype.kind in "iufb":
        numbers = pd.Series(values.to_numpy(np.float64, na_value=np.nan), values.index)
    else:
        words = _words(values)
        lowered = words.str.lower()
        spelled = words.mask(lowered.isin(BOOLEAN_WORDS), lowered.map(BOOLEAN_WORDS))
        numbers = pd.to_numeric(spelled.astype(object), errors="coerce").astype(np.float64)
        _report_unread(words, numbers, name, "numbers")
    infinite = np.isinf(numbers.to_numpy())
    return numbers.mask(infinite) if infinite.any() else numbers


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


def to_dates(values: pd.Series, name: str, zone: dt.tzinfo | None) -> pd.Series:
    """Give naive dates: those that carry a zone become wall time in `zone`, or in their own."""
    dates = parse_dates(values, name)
    if dates.dt.tz is not None:
        dates = dates.dt.tz_convert(zone or dates.dt.tz).dt.tz_localize(None)
    return dates.astype(DATETIME)


def parse_dates(values: pd.Series, name: str) -> pd.Series:
    """Give datetimes, in UTC where the values carry different zones."""
    if isinstance(values.dtype, pd.PeriodDtype):
        return values.dt.to_timestamp()
    if types.is_datetime64_any_dtype(values):
        return values
    if types.infer_dtype(values) == "period":
        return values.astype(pd.PeriodDtype(values.dropna().iloc[0].freq)).dt.to_timestamp()
    if types.is_datetime64_any_dtype(inferred := values.infer_objects()):
        return inferred
    words = _words(values)
    offsets = words.str.extract(r":\d\d(?:\.\d+)? ?(Z|[+-]\d\d:?\d\d)$")[0]
    several_zones = offsets[words.notna()].nunique(dropna=False) > 1
    dates = pd.to_datetime(words, format="ISO8601", errors="coerce", utc=several_zones)
    if dates.count() * 2 < words.count():
        dates = _parse_local_dates(words, name, several_zones)
    _report_unread(words, dates, name, "dates")
    return dates


def _parse_local_dates(words: pd.Series, name: str, utc: bool) -> pd.Series:
    first = words.dropna().iloc[0]
    readings = [
        pd.to_datetime(words, format=spelling, errors="coerce", utc=utc)
        for spelling in date_formats(words.dropna().drop_duplicates())
    ]
    best, *others = sorted(readings, key=lambda dates: -dates.count())
    if any(other.count() == best.count() > 0 and not other.equals(best) for other in others):
        raise DSAgentError(
            f"Column {name!r} held dates in training, and {first!r} could have the day or the "
            "month first. Write the dates as YYYY-MM-DD, or convert them with pd.to_datetime."
        )
    return best


def date_formats(texts: pd.Series) -> list[str]:
    """Return the formats that these distinct texts could have."""
    with warnings.catch_warnings():
        # pandas warns when a value contradicts dayfirst; both are tried on purpose.
        warnings.simplefilter("ignore", UserWarning)
        guesses = [
            guess_datetime_format(text, dayfirst=dayfirst)
            for text in texts.iloc[:: len(texts) // DATES_TRIED + 1]
            for dayfirst in (False, True)
        ]
    # Nobody writes year, day, month. pandas does not guess two-digit years.
    guessed = [f for f in guesses if f and not (f.startswith("%Y") and f[3:5] == "%d")]
    return list(dict.fromkeys(["ISO8601", *guessed, "%m/%d/%y", "%d/%m/%y", "%d.%m.%y"]))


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
    words = to_text(values).str.strip()
    return words.mask(words.str.lower().isin(GAP_WORDS))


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
