"""Parts of structured strings and ids: the deck in "B/12/S", the title in "Braund, Mr. Owen"."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby

import numpy as np
import pandas as pd

from jupyter_dsagent.planners.recipes.features.evidence import Evidence, bins, evidence, levels
from jupyter_dsagent.planners.recipes.naming import new_name
from jupyter_dsagent.planners.recipes.recipe import Context, Values, as_many_as_fit, recipe
from jupyter_dsagent.planners.recipes.rendering import Code, code, regex
from jupyter_dsagent.tables.examples import example_of
from jupyter_dsagent.tables.profile import ColumnProfile

MOST_COLUMNS = 8
MOST_PARTS = 10
MOST_FIELDS = 4
FEWEST_LEVELS = 40  # a column with fewer is as well learned whole
SEPARATORS = "/_-|:;@,."
# Each with the mean number of words above which it is tried.
WORDS = (
    ("first_word", r"^\s*(\S+)", 1.15),
    ("last_word", r"(\S+)\s*$", 1.5),
    ("first_two_words", r"^\s*(\S+\s+\S+)", 2.5),
)
CODES = (
    ("letters", r"^([A-Za-z]+)"),
    ("first_character", r"^(.)"),
    ("first_three", r"^(...)"),
    ("number", r"([0-9]+)[^0-9]*$"),
)


@dataclass(frozen=True, eq=False)
class Part:
    """What a pattern's one group takes from a column, with its values on the evidence's rows."""

    name: str
    column: str
    pattern: str
    values: pd.Series
    is_number: bool

    @property
    def text(self) -> Code:
        return code("X[{}].str.extract({})[0]", self.column, regex(self.pattern))

    @property
    def source(self) -> Code:
        return Code(f"{self.text}.astype(float)") if self.is_number else self.text

    @property
    def numbers(self) -> np.ndarray:
        return self.values.to_numpy(dtype=float)


@recipe("features/parts")
def parts(context: Context) -> Values | None:
    seen = evidence(context)
    usable = [p for p in string_parts(seen) if not _counts_rows(p) and not _is_too_fine(p)]
    chosen: list[Part] = []
    for column, group in groupby(usable, key=lambda part: part.column):
        codes = {p: bins(p.numbers) if p.is_number else levels(p.values) for p in group}
        telling = seen.telling(codes, seen.target_given(column), len(usable))
        if len(chosen) < MOST_PARTS:
            chosen += [part for part in codes if part in telling]

    def values_of(kept: Sequence[Part]) -> Values:
        by_column = {name: list(own) for name, own in groupby(kept, key=lambda part: part.column)}
        examples = [f'{name} ("{example_of(seen.frame[name])}")' for name in by_column]
        return {"parts": by_column, "examples": examples}

    return as_many_as_fit(chosen, values_of)


@lru_cache(maxsize=1)
def string_parts(seen: Evidence) -> list[Part]:
    """Return the distinct parts that the short strings hold, whatever the target."""
    columns = [
        column
        for column in seen.profile.values()
        if column.storage == "string"
        and column.distinct >= min(FEWEST_LEVELS, max(12, len(seen.frame) / 10))
        and column.role != "date"
        and column.words <= 8
        and column.length <= 80
    ]
    return [part for column in columns[:MOST_COLUMNS] for part in _parts_of(column, seen)]


def _parts_of(column: ColumnProfile, seen: Evidence) -> Iterator[Part]:
    codes, uniques = pd.factorize(seen.frame[column.name])
    strings = uniques.tolist()
    known = {levels(codes).tobytes()}
    for label, pattern in _patterns(column, strings[:: max(1, len(strings) // 300)]):
        search = re.compile(pattern).search
        found = [match[1] if (match := search(value)) else None for value in strings]
        present = [value for value in found if value is not None]
        values = pd.Series(np.array([*found, None], dtype=object)[codes], dtype=object)
        partition = levels(values).tobytes()
        if len(present) < 0.15 * len(strings) or len(set(present)) < 2 or partition in known:
            continue
        known.add(partition)
        name = new_name(f"{column.name}_{label}", seen.profile)
        yield Part(name, column.name, pattern, values, "([0-9]+" in pattern)


def _patterns(column: ColumnProfile, glance: list[str]) -> Iterator[tuple[str, str]]:
    """Yield a label and a pattern for each part that strings like these may have."""
    if column.role == "text" and _share(glance, r" [a-z]+ [a-z]") > 0.3:
        return  # a word's place in a sentence means little
    separator = next((s for s in SEPARATORS if _share(glance, re.escape(s)) > 0.7), None)
    if separator == "," and column.words > 1.5:
        yield "before_comma", r"^([^,]+),"
        yield "after_comma", r",\s*([^\s,.]+)"
        return
    if separator == "@":
        yield "domain", r"@(.+)"
        return
    if separator:
        yield from _fields(separator, glance)
    yield from ((label, pattern) for label, pattern, words in WORDS if column.words > words)
    digits = _share(glance, "[0-9]")
    if digits > 0.8 and column.words < 2 and not separator:
        yield from CODES
    elif digits > 0.15:
        yield "number", r"([0-9]+(?:\.[0-9]+)?)"


def _fields(separator: str, glance: list[str]) -> Iterator[tuple[str, str]]:
    rows = [value.split(separator) for value in glance]
    mark = re.escape(separator) if separator in ".|" else separator
    for position in range(min(MOST_FIELDS, int(np.median([len(row) for row in rows])))):
        fields = [row[position] for row in rows if len(row) > position]
        group = r" *([0-9]+)" if _share(fields, r"^ *[0-9]+ *$") > 0.95 else f"([^{separator}]+)"
        yield f"part{position + 1}", f"^{f'[^{separator}]*{mark}' * position}{group}"


def _share(values: list[str], pattern: str) -> float:
    return sum(map(bool, map(re.compile(pattern).search, values))) / max(len(values), 1)


def _counts_rows(part: Part) -> bool:
    """A part that rises with the rows is a serial number, which says nothing about new ones."""
    present = part.values.dropna()
    numbers = present.astype(float) if part.is_number else present
    return numbers.is_monotonic_increasing or numbers.is_monotonic_decreasing


def _is_too_fine(part: Part) -> bool:
    """Levels of a few rows each suit counts and target means, but not a model's encoder."""
    return (
        not part.is_number and part.values.value_counts().head(100).sum() < part.values.count() / 2
    )
