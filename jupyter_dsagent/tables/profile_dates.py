"""Find the explicit formats that read a column of text as dates."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pandas as pd

READ_SHARE = 0.95
MOST_FORMATS = 4
MOST_SHAPES = 12
ISO = "ISO8601"

_ISO = re.compile(r"[12]\d{3}-[01]\d(-[0-3]\d([T ]\d\d:.*)?)?|[12]\d{7}T\d{4}.*")
_TIME = re.compile(
    r"(,? |T| at |:)\d{1,2}([:.])\d\d(\2\d\d)?(\.\d+)?( ?[AaPp][Mm])?( ?[-+Z].*| UTC| GMT)?$"
)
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
        for spelling in self.formats[1:]:
            parsed = parsed.fillna(_parse(text, spelling))
        return parsed


def date_form(counts: Mapping[str, int]) -> DateForm | None:
    """Return how the stripped values, with their row counts, read as dates, if they do."""
    values = list(counts)
    glance = values[:: max(1, len(values) // 40)]
    if not glance or sum(bool(_DATE_LIKE.match(value)) for value in glance) < len(glance) / 2:
        return None
    text, rows = pd.Series(values, dtype=object), np.array(list(counts.values()))
    parsed = {spelling: _parse(text, spelling) for spelling in _candidates(values)}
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
    elif parsed[first].dt.month.nunique() == 1 < parsed[rival].dt.month.nunique():
        formats[0], rival = rival, first  # the first of each month, not twelve days of January
    zoned = any(re.search(r":\d\d(\.\d+)? ?(Z|[-+]\d\d:?(\d\d)?|UTC|GMT)$", v) for v in values)
    return DateForm(values[int(fits[first].argmax())], tuple(formats), rival, zoned)


def _parse(text: pd.Series, spelling: str) -> pd.Series:
    return pd.to_datetime(text, format=spelling, errors="coerce", utc=True).dt.tz_localize(None)


def _cover(fits: Mapping[str, np.ndarray], rows: np.ndarray) -> tuple[list[str], np.ndarray]:
    """Choose formats greedily by the rows that they read; ties go to the earlier candidate."""
    formats: list[str] = []
    unread = np.ones(len(rows), dtype=bool)
    while fits and len(formats) < MOST_FORMATS:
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


def _candidates(values: list[str]) -> list[str]:
    """Return the formats that fit the commonest shapes of value."""
    shapes: dict[str, list[str]] = {}
    for value in values[:: max(1, len(values) // 2000)]:
        shape = re.sub(r"[A-Za-z]{4,}", "A", re.sub(r"\b\d\d?\b", "9", value))
        shapes.setdefault(re.sub(r"\d", "9", re.sub(r"[A-Za-z]", "a", shape)), []).append(value)
    found: dict[str, None] = {}
    for alike in sorted(shapes.values(), key=len, reverse=True)[:MOST_SHAPES]:
        for value in alike[:: max(1, len(alike) // 3)]:
            found |= dict.fromkeys([ISO] if _ISO.fullmatch(value) else _spellings(value))
    return list(found)


def _spellings(value: str) -> Iterator[str]:
    time = _TIME.search(value)
    day, clock = (value[: time.start()], _clock_format(time)) if time else (value, "")
    gaps = re.split(r"\d+|[A-Za-z]+", day)
    for order in _orders(re.findall(r"\d+|[A-Za-z]+", day), day):
        spelling = "".join(f"{gap}%{field}" for gap, field in zip(gaps, order, strict=False))
        try:
            datetime.strptime(day, spelling + gaps[-1])
        except ValueError:
            # The other order must still be tried on all values, to learn if it is a rival.
            if set(order) not in ({"d", "m", "y"}, {"d", "m", "Y"}) or "%" in day:
                continue
        yield spelling + gaps[-1] + clock


def _orders(fields: list[str], day: str) -> list[str]:
    """Return the orders of strftime fields that the pieces of a date could have."""
    shape = "".join("w" if f.isalpha() else "Y" if len(f) == 4 else "n" for f in fields)
    month_first = -1 if "/" in day else 1  # only a tie-break: slashes are mostly American
    return {
        "nnY": ["dmY", "mdY"][::month_first],
        "nnn": [*["dmy", "mdy"][::month_first], "ymd"],
        "Ynn": ["Ymd"],
        "nwY": ["dbY", "dBY"],
        "nwn": ["dby", "dBy"],
        "wnY": ["BdY", "bdY"],
        "wwnY": ["ABdY", "abdY", "AbdY"],
        "wnwY": ["AdBY", "adbY"],
        "wY": ["BY", "bY"],
        "wn": ["by", "By"],
        "nY": ["mY"],
        "Yn": ["Ym"],
        "Y": ["Y"],
    }.get(shape, [])


def _clock_format(time: re.Match[str]) -> str:
    gap, colon, seconds, fraction, half, zone = time.groups("")
    return "".join(
        [
            f"{gap}{'%I' if half else '%H'}{colon}%M",
            f"{colon}%S" if seconds else "",
            ".%f" if fraction else "",
            re.sub(r"\w+", "%p", half),
            re.sub(r"\S+", "%Z" if zone.strip() in ("UTC", "GMT") else "%z", zone),
        ]
    )
