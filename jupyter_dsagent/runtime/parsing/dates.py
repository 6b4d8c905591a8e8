"""The one reader of written dates: find the explicit formats that fit a column, and apply them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pandas as pd

from .date_formats import ISO, MOST_SHAPES, candidates, guesses

READ_SHARE = 0.95
MOST_FORMATS = 4
ZONE = r":\d\d(?:\.\d+)? ?(Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)$"

_DATE_LIKE = re.compile(
    r"\d{1,4}([-/.])\d{1,2}\1\d{2}|\d\d?[-/.][12]\d{3}$|[12]\d{3}[-/][01]\d$|[12]\d{7}T|"
    r"(\w+,? )?(\d\d?[-/ ]?)?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-/ ,.]*\d",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class DateForm:
    """The formats that read a column, commonest first."""

    example: str
    formats: tuple[str, ...]
    rival: str | None = None  # another format that reads every value that the first does
    zoned: bool = False

    def parse(self, text: pd.Series) -> pd.Series:
        """Read each value with the first format that fits it, as naive UTC."""
        parsed = _parse(text, self.formats[0])
        # As in the preprocess cell: real dates reach a column of text in ISO spelling.
        for spelling in dict.fromkeys([*self.formats[1:], ISO]):
            if (unread := parsed.isna() & text.notna()).any():
                parsed = parsed.fillna(_parse(text.where(unread), spelling))
        return parsed

    @property
    def day_first(self) -> bool | None:
        """Whether the day comes before the month, where both are numbers before the year."""
        return next((f.startswith("%d") for f in self.formats if _swapped(f)), None)


def date_form(counts: Mapping[str, int]) -> DateForm | None:
    """Return how the stripped values, with their row counts, read as dates, if they do."""
    values = list(counts)
    glance = values[:: max(1, len(values) // 40)]
    if not glance or sum(bool(_DATE_LIKE.match(value)) for value in glance) < len(glance) / 2:
        return None
    text, rows = pd.Series(values, dtype=object), np.array(list(counts.values()))
    parsed = {spelling: _parse(text, spelling) for spelling in candidates(values)}
    fits = {spelling: dates.notna().to_numpy() for spelling, dates in parsed.items()}
    formats, unread = _cover(fits, rows)
    if not formats or rows[unread].sum() > (1 - READ_SHARE) * rows.sum():
        return None
    first = formats[0]
    if _swapped(first) in formats or _is_version(parsed[first], first):
        return None  # day first in some rows and month first in others: no reading is right
    rival = _swapped(first)
    if (
        rival not in fits
        or (fits[first] & ~fits[rival]).any()
        or parsed[first].equals(parsed[rival])
    ):
        rival = None
    elif _is_likelier(parsed[rival], parsed[first]):
        formats[0], rival = rival, first
    zoned = any(re.search(ZONE, value) for value in values)
    return DateForm(values[int(fits[first].argmax())], tuple(formats), rival, zoned)


def compact_form(numbers: np.ndarray) -> DateForm | None:
    """Return the form of numbers without gaps that are all dates, such as 20240304."""
    if not len(numbers) or numbers.min() < 1900_01_01 or numbers.max() > 2100_12_31:
        return None
    days = pd.Series(np.unique(numbers))
    are_dates = (days % 1 == 0).all() and _parse(
        days.astype(int).astype(str), "%Y%m%d"
    ).notna().all()
    return DateForm(str(int(numbers[0])), ("%Y%m%d",)) if are_dates else None


def date_readings(
    texts: pd.Series, day_first: bool | None = None, around: float | None = None
) -> list[pd.Series]:
    """Read stripped values in any spellings as naive UTC, with NaT where none fits.

    There are two readings, the likelier first, where the day and the month could be either way
    round and `day_first` does not say. Years of two digits fall in the century nearest `around`.
    """
    iso = _parse(texts, ISO)
    if not (rest := texts[iso.isna()].dropna().unique().tolist()):
        return [iso]
    spellings = [
        f for f in dict.fromkeys([*candidates(rest), *guesses(rest)]) if not f.startswith("%y")
    ]
    parsed = {f: _in_century(_parse(texts, f), f, around) for f in spellings} | {ISO: iso}
    fits = {spelling: dates.notna().to_numpy() for spelling, dates in parsed.items()}
    leaning = next((f[:2] for f in spellings if _swapped(f)), "%d")
    leaning = leaning if day_first is None else "%d" if day_first else "%m"
    readings = []
    for start in sorted(("%d", "%m"), key=leaning.__ne__):
        usable = {f: fit for f, fit in fits.items() if not _swapped(f) or f.startswith(start)}
        formats = _cover(usable, np.ones(len(texts)), MOST_SHAPES)[0] or [ISO]
        readings.append(reduce(pd.Series.fillna, (parsed[spelling] for spelling in formats)))
    first, second = sorted(readings, key=lambda dates: -dates.count())
    if first.count() > second.count() or first.equals(second) or day_first is not None:
        return [first]
    return [second, first] if _is_likelier(second, first) else [first, second]


def counted_dates(numbers: pd.Series) -> pd.Series:
    """Read a spreadsheet's day numbers, and seconds or milliseconds from 1970, as JSON holds."""
    seconds = ((numbers - 25_569) * 86_400).where(numbers.between(10_000, 80_000))
    seconds = seconds.fillna(numbers.where(numbers.between(1e8, 5e9)))
    seconds = seconds.fillna(numbers.where(numbers.between(1e11, 5e12)) / 1_000)
    return pd.to_datetime((seconds * 1_000).round(), unit="ms").astype("datetime64[us]")


def _parse(text: pd.Series, spelling: str) -> pd.Series:
    dates = pd.to_datetime(text, format=spelling, errors="coerce", utc=True)
    return dates.dt.tz_localize(None).astype("datetime64[us]")


def _is_likelier(dates: pd.Series, other: pd.Series) -> bool:
    """Prefer the first of each month to twelve days of January."""
    return other.dt.month.nunique() == 1 < dates.dt.month.nunique()


def _in_century(dates: pd.Series, spelling: str, around: float | None) -> pd.Series:
    if around is None or "%y" not in spelling:
        return dates
    return dates.mask(dates.dt.year > around + 50, dates - pd.DateOffset(years=100))


def _cover(
    fits: Mapping[str, np.ndarray], rows: np.ndarray, most: int = MOST_FORMATS
) -> tuple[list[str], np.ndarray]:
    """Choose formats greedily by the rows that they read; ties go to the earlier candidate."""
    formats: list[str] = []
    unread = np.ones(len(rows), dtype=bool)
    while fits and len(formats) < most:
        gains = {spelling: rows[fit & unread].sum() for spelling, fit in fits.items()}
        best = max(gains, key=gains.__getitem__)
        if not gains[best]:
            break
        formats.append(best)
        unread &= ~fits[best]
    return formats, unread


def _swapped(spelling: str) -> str | None:
    swapped = re.sub(r"^(%[dm])(.)(%[dm])", r"\3\2\1", spelling)
    return swapped if swapped != spelling else None


def _is_version(dates: pd.Series, spelling: str) -> bool:
    """Tell "1.2.10" from a date: real dates with short years rarely stay so near 01.01.00."""
    short = "%y" in spelling and "." in spelling
    return short and dates.dt.day.max() < 13 and dates.dt.day.nunique() > 1
