"""Recognise numbers as people type them: "$4.99", "10,000+", "1197 CC", "19M", "2h 50m"."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

CURRENCIES = "$€£¥₹₩₽₺"
MOST_UNITS = 4
MOST_LEVELS = 10  # so few values with differing words, as "1Story" and "1.5Fin", are a category
STRAY_SHARE = 0.02
LONGEST_DIGITS = 15  # a float holds no more, so longer runs are codes

_AMOUNT = re.compile(
    rf"(?P<before>(?:[-+−(<>=~≤≥\s{CURRENCIES}]|[A-Z]{{1,2}}\$|USD|EUR|GBP|INR|CHF|Rs\.?)*)"
    r"(?P<digits>[0-9]{1,3}(?:[ '’\xa0\u202f][0-9]{3})+(?:[.,][0-9]+)?|[0-9.,]*[0-9])\.?"
    r"(?:[eE][-+]?[0-9]+)?\s*(?P<after>(?:[^\d\s.,/:;_-][^\d]{0,19})?(?:(?<=m)[23])?|/[^\d]{1,12})"
)
_PLAIN = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?")
_POINT = re.compile(r"(?:[0-9]*|[1-9][0-9]{0,2}(?:,[0-9]{2,3})*,[0-9]{3})(?:\.[0-9]+)?")
_COMMA = re.compile(r"(?:[0-9]*|[1-9][0-9]{0,2}(?:\.[0-9]{3})+)(?:,[0-9]+)?")
_SPACERS = re.compile("[ '’\xa0\u202f]")
_CLOCK = re.compile(r"[0-9]{1,3}([:.])[0-5][0-9](\1[0-5][0-9])?(?:\.[0-9]+)?")
_FIRST = re.compile(r"(-?[0-9]*\.?[0-9]+(?:e[-+]?[0-9]{1,2})?)\s*([a-z]*)")
_PIECE = re.compile(r"([0-9]+(?:\.[0-9]+)?)\s*([a-z]+|['\"])[\s,]*")


def _family(sizes: Mapping[str, float]) -> dict[str, float]:
    return {unit: size for units, size in sizes.items() for unit in units.split("|")}


MULTIPLES = _family(
    {"": 1, "k|thousand": 1e3, "lakh|lakhs|lac": 1e5, "m|mn|million": 1e6, "cr|crore": 1e7}
    | {"b|bn|billion": 1e9}
)
TIMES = _family(
    {"s|sec|secs|second|seconds": 1, "m|min|mins|minute|minutes": 60}
    | {"h|hr|hrs|hour|hours": 3600, "d|day|days": 86400, "w|wk|wks|week|weeks": 604800}
    | {"mo|mon|mos|month|months": 2629800, "y|yr|yrs|year|years": 31557600}
)
LENGTHS = _family(
    {"mm": 1, "cm": 10, "m": 1e3, "km": 1e6, 'in|inch|inches|"': 25.4, "ft|feet|foot|'": 304.8}
    | {"mi|mile|miles": 1609344}
)
MASSES = _family({"mg": 1e-3, "g": 1, "kg|kgs": 1e3, "oz": 28.349523125, "lb|lbs": 453.59237})
MONTHS = _family({"y|yr|yrs|year|years": 12, "m|mo|mon|mos|month|months": 1})
BYTES = _family({"b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12})
VOLUMES = _family({"ml": 1, "cl": 10, "l": 1e3})
FAMILIES = (MULTIPLES, MONTHS, TIMES, LENGTHS, MASSES, BYTES, VOLUMES)


@dataclass(frozen=True)
class NumberForm:
    """How a column of text spells its numbers."""

    example: str
    plain: bool = False  # pandas.to_numeric reads it as it is
    decimal: str = "."
    marks: tuple[str, ...] = ()  # what to remove first: currencies and thousands separators
    minus: str = ""  # other characters that stand for a minus sign
    sizes: tuple[tuple[str, float], ...] = ()  # units that convert, each with its size
    compound: bool = False  # several of those units add up in one value: "2h 50m"
    clock: int = 0  # the number of fields in "18:30" or "1:02:03"
    labelled: bool = False  # the words around the number differ in ways that do not convert
    words: tuple[str, ...] = ()  # values with no number, commonest first

    def parse(self, text: pd.Series) -> pd.Series:
        """Read values as the preprocess cell does, for checks and charts that run no plan."""
        numbers = {value: self._value(value.strip()) for value in text.dropna().unique()}
        return text.map(numbers).astype(float)

    def _value(self, text: str) -> float:
        sizes = dict(self.sizes)
        if self.clock:
            fields = re.split("[:.]" if ":" not in text else ":", text, maxsplit=2)[::-1]
            is_read = _CLOCK.fullmatch(text)
            return sum(float(f) * 60**i for i, f in enumerate(fields)) if is_read else np.nan
        if self.compound:
            pieces = _PIECE.findall(text.lower())
            return sum(float(n) * sizes.get(unit, np.nan) for n, unit in pieces or [("1", "?")])
        for mark in sorted(self.marks, key=len, reverse=True):
            text = text.replace(mark, "")
        text = re.sub(r"^\(|−", "-", text).replace(self.decimal, ".")
        if not (found := _FIRST.search(text.lower())):
            return np.nan
        return float(found[1]) * (sizes.get(found[2], np.nan) if sizes else 1)


def number_form(counts: Mapping[str, int]) -> NumberForm | None:
    """Return how the stripped values, with their row counts, read as numbers, if they do."""
    words = Counter({value: n for value, n in counts.items() if not re.search("[0-9]", value)})
    numeric = {value: n for value, n in counts.items() if value not in words}
    rows = sum(counts.values())
    common_words = [word for word, n in words.most_common() if n > STRAY_SHARE * rows]
    if len(numeric) <= 2 * len(common_words) or len(common_words) > 2:
        return None
    if words.total() - sum(words[word] for word in common_words) > max(STRAY_SHARE * rows, 1):
        return None
    form = _clock(numeric) or _amounts(numeric) or _compound(numeric)
    if form is None or (form.labelled and len(counts) <= MOST_LEVELS):
        return None
    # One word among the numbers is told apart by the gap that it leaves; two are not.
    labelled = form.labelled or len(common_words) > 1
    plain = form.plain and not any("inf" in word.lower() for word in words)
    commonest = tuple(word for word, _ in words.most_common(3))
    return replace(form, labelled=labelled, plain=plain, words=commonest)


def sentinel(values: np.ndarray) -> float | None:
    """Return an extreme value that stands for "unknown", such as -999, among sorted values."""
    if len(values) < 10 or values[0] == values[-1]:
        return None
    low, high = values[0], values[-1]
    above, below = values[values > low], values[values < high]
    is_low = re.fullmatch(r"-(9{2,}|9+\.9+|[12]0{2,})", f"{low:.12g}") and above[0] > low / 3
    repeated = values[1] == low or "999" in f"{low:.12g}"
    if is_low and repeated and above[0] != above[-1] and np.median(above) >= 0:
        return float(low)
    is_high = re.fullmatch(r"9{3,}(\.9+)?", f"{high:.12g}") and below[-1] < high / 4
    return float(high) if is_high and values[-2] == high and below[0] != below[-1] else None


def _covers(fitting: Iterable[str], counts: Mapping[str, int]) -> bool:
    return sum(counts[value] for value in fitting) >= (1 - STRAY_SHARE) * sum(counts.values())


def _clock(counts: Mapping[str, int]) -> NumberForm | None:
    found = {v: m for v in counts if (m := _CLOCK.fullmatch(v)) and (m[1] == ":" or m[2])}
    if not _covers(found, counts):
        return None
    fields = 3 if any(match[2] for match in found.values()) else 2
    return NumberForm(next(iter(found)), clock=fields)


def _amounts(counts: Mapping[str, int]) -> NumberForm | None:
    found = {value: match for value in counts if (match := _AMOUNT.fullmatch(value))}
    digits = {value: _SPACERS.sub("", match["digits"]) for value, match in found.items()}
    point = [value for value in found if _POINT.fullmatch(digits[value])]
    comma = [value for value in found if _COMMA.fullmatch(digits[value])]
    decimal, read = (",", comma) if len(comma) > len(point) else (".", point)
    if not _covers(read, counts) or any(_is_code(value) for value in read):
        return None
    # One value that only reads the other way round would be misread by a factor of a thousand.
    if set(point) - set(comma) and set(comma) - set(point):
        return None
    if decimal == "." and all(_PLAIN.fullmatch(value) for value in read):
        return NumberForm(read[0], plain=True)
    before = {found[value]["before"] for value in read}
    signs = set("".join(before))
    currencies = set(re.findall(rf"[A-Za-z]+\.?|[ {CURRENCIES}]", "|".join(before)))
    inside = set("".join(found[value]["digits"] for value in read)) - set("0123456789" + decimal)
    thousands = {"." if decimal == "," else ","}
    form = NumberForm(
        example=max(read[:20], key=len),
        decimal=decimal,
        marks=tuple(sorted(currencies | inside | thousands)),
        minus="".join(sorted(signs & set("(−"))),
    )
    units: Counter[str] = Counter()
    for value in read:
        units[found[value]["after"].strip(" +).").lower()] += counts[value]
    form = replace(form, labelled=len(signs & set(CURRENCIES)) > 1 or bool(signs & set("<>≤≥")))
    return _with_units(form, units)


def _is_code(value: str) -> bool:
    return bool(re.fullmatch(rf"[+]?(0[0-9]+[A-Za-z]?|[0-9]{{{LONGEST_DIGITS + 1},}})", value))


def _with_units(form: NumberForm, units: Counter[str]) -> NumberForm | None:
    leading: Counter[str] = Counter()
    for unit, n in units.items():
        leading[re.match("[a-z]*", unit)[0]] += n  # type: ignore[index]
    sizes = _sizes(leading)
    if len({size for _, size in sizes}) > 1 and len(leading) == len(units):
        return replace(form, sizes=sizes)
    common = [unit for unit, n in units.items() if n > STRAY_SHARE * units.total()]
    if len(common) > MOST_UNITS or len(units) > 3 * MOST_UNITS:
        return None
    if sum(len(unit) == 1 and unit.isalpha() for unit in common) > 1:
        return None  # "12A" and "12B" are codes
    distinct = {unit.removesuffix("s") for unit in units} - {"", "st", "nd", "rd", "th"}
    return replace(form, labelled=form.labelled or len(distinct) > 1)


def _sizes(units: Counter[str]) -> tuple[tuple[str, float], ...]:
    """Return each unit's size, in the smallest of them, if they all measure the same thing."""
    for family in FAMILIES:
        if set(units) <= set(family):
            base = 1 if family is MULTIPLES else min(family[unit] for unit in units)
            sizes = {unit: round(family[unit] / base, 6) for unit in units}
            return tuple(sorted(sizes.items(), key=lambda item: -item[1]))
    return ()


def _compound(counts: Mapping[str, int]) -> NumberForm | None:
    read = [value for value in counts if not _PIECE.sub("", value.lower())]
    if not _covers(read, counts):
        return None
    pieces = {value: _PIECE.findall(value.lower()) for value in read}
    sizes = _sizes(Counter(unit for found in pieces.values() for _, unit in found))
    longest = max(read, key=lambda value: len(pieces[value]))
    return (
        NumberForm(longest, sizes=sizes, compound=True)
        if len(pieces[longest]) > 1 and sizes
        else None
    )
