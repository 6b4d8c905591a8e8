"""Recognise numbers as people type them: "$4.99", "10,000+", "1197 CC", "19M", "2h 50m"."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from .gaps import is_gap
from .numbers import SPACERS, THOUSANDS, amount, shown_marks
from .units import CURRENCY_SIGNS, MULTIPLES, families_of

MOST_UNITS = 4
MOST_LEVELS = 10  # so few values with differing words, as "1Story" and "1.5Fin", are a category
STRAY_SHARE = 0.02
FEWEST_TELLING_ROWS = 5  # a word that so many rows hold says something
LONGEST_DIGITS = 15  # a float holds no more, so longer runs are codes

# The preprocess cell is written from these patterns, and `NumberForm.parse` reads with them.
NUMBER = r"(-?[0-9]*\.?[0-9]+(?:[eE][-+]?[0-9]+)?)"
UNIT = r"\s*([a-z]*)"
PIECE = r"([0-9]*\.?[0-9]+)\s*([a-z]+|['\x22])"
TIME_OF_DAY = r"([0-9]+):([0-9]+)(?::([0-9]+))? ?([ap])m"
MINUS_SIGNS = {"−": "−", "(": r"^\("}

_PLAIN = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?")
_CLOCK = re.compile(r"[0-9]{1,3}([:.])[0-5][0-9](\1[0-5][0-9])?(?:\.[0-9]+)?")


def clock_pattern(dotted: bool) -> str:
    colon = "[:.]" if dotted else ":"
    return rf"(?:([0-9]+){colon})?([0-9]+){colon}([0-9]+\.?[0-9]*)"


def marks_pattern(marks: Iterable[str]) -> str:
    """Return a pattern for what surrounds and groups the digits."""
    words = sorted((re.escape(mark) for mark in marks if len(mark) > 1), reverse=True)
    return "|".join([*words, f"[{''.join(sorted(mark for mark in marks if len(mark) == 1))}]"])


def pieces(text: str) -> list[tuple[str, str]]:
    """Return the numbers and units of a value that holds nothing else, such as "2h 50m"."""
    text = text.lower()
    return [] if re.sub(PIECE, "", text).strip(" ,") else re.findall(PIECE, text)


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
    halves: bool = False  # the clock has twelve hours: "6:30 PM"
    labelled: bool = False  # the words around the number differ in ways that do not convert
    words: tuple[str, ...] = ()  # values with no number, commonest first
    worded: bool = False  # those are common enough to be kept beside the numbers

    def parse(self, text: pd.Series) -> pd.Series:
        """Read values as the preprocess cell does, for checks and charts that run no plan."""
        numbers = {value: self.value(value.strip()) for value in text.dropna().unique()}
        return text.map(numbers).astype(float)

    def value(self, text: str) -> float:
        sizes = dict(self.sizes)
        if self.halves:
            if not (found := re.search(TIME_OF_DAY, text.lower())):
                return np.nan
            hours, minutes, seconds, half = found.groups("0")
            return (int(hours) % 12 + 12 * (half == "p")) * 3600 + int(minutes) * 60 + int(seconds)
        if self.clock:
            found = re.search(clock_pattern(":" not in self.example), text)
            fields = found.groups("0")[::-1] if found else ["nan"]
            return sum(float(field) * 60**i for i, field in enumerate(fields))
        if self.compound:
            parts = re.findall(PIECE, text.lower()) or [("nan", "")]
            return sum(float(number) * sizes.get(unit, np.nan) for number, unit in parts)
        if self.marks:
            text = re.sub(marks_pattern(self.marks), "", text)
        text = re.sub("|".join(MINUS_SIGNS.values()), "-", text).replace(self.decimal, ".")
        if not (found := re.search(NUMBER + UNIT, text.lower())):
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
    if common_words and len(counts) <= MOST_LEVELS and _are_counts(numeric):
        return None  # "non-stop" is a level like "1 stop" and "2 stops"
    plain = form.plain and not any("inf" in word.lower() for word in words)
    commonest = tuple(word for word, _ in words.most_common(3))
    # "null kg" is a gap that has kept its unit, and says no more than a gap does.
    telling = [word for word in words if not is_gap(word.rsplit(" ", 1)[0])]
    worded = any(word in common_words or words[word] >= FEWEST_TELLING_ROWS for word in telling)
    return replace(form, plain=plain, words=commonest, worded=worded)


def _are_counts(values: Iterable[str]) -> bool:
    return all(re.fullmatch(r"[0-9]{1,2}(?![.,:])\D*", value) for value in values)


def _covers(fitting: Iterable[str], counts: Mapping[str, int]) -> bool:
    return sum(counts[value] for value in fitting) >= (1 - STRAY_SHARE) * sum(counts.values())


def _clock(counts: Mapping[str, int]) -> NumberForm | None:
    if _covers(times := [v for v in counts if re.fullmatch(TIME_OF_DAY, v.lower())], counts):
        return NumberForm(times[0], clock=3, halves=True)
    found = {v: m for v in counts if (m := _CLOCK.fullmatch(v)) and (m[1] == ":" or m[2])}
    if not _covers(found, counts):
        return None
    fields = 3 if any(match[2] for match in found.values()) else 2
    return NumberForm(next(iter(found)), clock=fields)


def _amounts(counts: Mapping[str, int]) -> NumberForm | None:
    # The cell does not read a minus behind the digits.
    found = {value: parts for value in counts if (parts := amount(value)) and parts.after != "-"}
    shown = shown_marks(found.values())
    # One value that only reads the other way round would be misread by a factor of a thousand.
    if len(shown) > 1 or not _covers(found, counts) or any(map(_is_code, found)):
        return None
    decimal, read = next(iter(shown), "."), list(found)
    if decimal == "." and all(_PLAIN.fullmatch(value) for value in read):
        return NumberForm(read[0], plain=True)
    before = {parts.before for parts in found.values()}
    signs = set("".join(before))
    currencies = set(re.findall(rf"[A-Za-z]+\.?|[ {CURRENCY_SIGNS}]", "|".join(before)))
    inside = set("".join(parts.digits for parts in found.values())) & set(SPACERS)
    form = NumberForm(
        example=max(read[:20], key=len),
        decimal=decimal,
        marks=tuple(sorted({*currencies, *inside, THOUSANDS[decimal]})),
        minus="".join(sorted(signs & set(MINUS_SIGNS))),
        labelled=len(signs & set(CURRENCY_SIGNS)) > 1 or bool(signs & set("<>≤≥")),
    )
    units: Counter[str] = Counter()
    for value, parts in found.items():
        units[parts.after.strip(" +).").lower()] += counts[value]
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
    for family in families_of(units):
        base = 1 if family is MULTIPLES else min(family[unit] for unit in units)
        sizes = {unit: round(family[unit] / base, 6) for unit in units}
        return tuple(sorted(sizes.items(), key=lambda item: -item[1]))
    return ()


def _compound(counts: Mapping[str, int]) -> NumberForm | None:
    read = {value: found for value in counts if (found := pieces(value))}
    if not _covers(read, counts):
        return None
    sizes = _sizes(Counter(unit for found in read.values() for _, unit in found))
    longest = max(read, key=lambda value: len(read[value]))
    is_compound = len(read[longest]) > 1 and sizes
    return NumberForm(longest, sizes=sizes, compound=True) if is_compound else None
