"""The strftime formats that written dates could have."""

import re
import warnings
from collections.abc import Iterator
from datetime import datetime

from pandas.tseries.api import guess_datetime_format

ISO = "ISO8601"
MOST_SHAPES = 12

_ISO = re.compile(r"[12]\d{3}-[01]\d(-[0-3]\d([T ]\d\d:(?!.*[AaPp][Mm]).*)?)?|[12]\d{7}T\d{4}.*")
_TIME = re.compile(
    r"(,? |T| at |:)\d{1,2}([:.])\d\d(\2\d\d)?(\.\d+)?( ?[AaPp][Mm])?( ?[-+Z].*| UTC| GMT)?$"
)


def candidates(values: list[str]) -> list[str]:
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


def guesses(values: list[str]) -> list[str]:
    """Return pandas' own guesses, which know rarer layouts and miss some common ones."""
    with warnings.catch_warnings():
        # pandas warns when a value contradicts dayfirst; both are tried on purpose.
        warnings.simplefilter("ignore", UserWarning)
        guesses = [
            guess_datetime_format(value, dayfirst=day_first)
            for value in values[:: len(values) // 50 + 1]
            for day_first in (False, True)
        ]
    # Nobody writes year, day, month.
    return [f for f in dict.fromkeys(guesses) if f and "%Y" in f and not re.match("%Y.?%d", f)]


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
        "wnn": ["bdy", "Bdy"],
        "Ywn": ["Ybd"],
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
