"""Parts of structured strings and ids: the deck in "B/12/S", the title in "Braund, Mr. Owen"."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd

from jupyter_dsagent.planners.recipes.features.evidence import Evidence, bins, evidence, levels
from jupyter_dsagent.planners.recipes.naming import new_name
from jupyter_dsagent.planners.recipes.recipe import Context, Values, recipe
from jupyter_dsagent.planners.recipes.rendering import Code, code, regex
from jupyter_dsagent.tables.profile import ColumnProfile

MOST_COLUMNS = 8
MOST_PARTS = 12
MOST_FIELDS = 4
FEWEST_LEVELS = 12  # a column with fewer is as well learned whole
SEPARATORS = "/_-|:;@,."
NUMBER = r"([0-9]+(?:\.[0-9]+)?)"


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
    # A number in an id mostly counts the rows, which says nothing about new ones.
    usable = [p for p in string_parts(seen) if not _counts_rows(p) and not _is_too_fine(p)]
    tests = [
        (
            part,
            seen.test(bins(part.numbers) if part.is_number else levels(part.values), seen.target),
        )
        for part in usable
    ]
    strongest = list(seen.screen(tests))[:MOST_PARTS]
    chosen = [part for part in usable if part in strongest]
    if not chosen:
        return None
    examples = {
        part.column: f'{part.column} ("{seen.frame[part.column][part.values.notna()].iloc[0]}")'
        for part in chosen
    }
    return {"parts": chosen, "columns": list(examples), "examples": list(examples.values())}


@lru_cache(maxsize=1)
def string_parts(seen: Evidence) -> list[Part]:
    """Return the distinct parts that the short strings hold, whatever the target."""
    columns = [
        column
        for column in seen.profile.values()
        if column.storage == "string"
        and column.distinct >= FEWEST_LEVELS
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
    separators = [s for s in SEPARATORS if _share(glance, re.escape(s)) > 0.7]
    if separators and separators[0] == "," and column.words > 1.5:
        yield "before_comma", r"^([^,]+),"
        yield "after_comma", r",\s*([^\s,.]+)"
    elif separators and separators[0] == "@":
        yield "domain", r"@(.+)"
    elif separators:
        yield from _fields(separators[0], glance)
    if column.words > 1.15:
        yield "first_word", r"^\s*(\S+)"
    if column.words > 1.5:
        yield "last_word", r"(\S+)\s*$"
    if column.words > 2.5:
        yield "first_two_words", r"^\s*(\S+\s+\S+)"
        yield "third_word", r"^\s*\S+\s+\S+\s+(\S+)"
    if _share(glance, "[0-9]") > 0.8 and column.words < 2:
        yield "letters", r"^([A-Za-z]+)"
        yield "first_character", r"^(.)"
        yield "first_three", r"^(...)"
        yield "number", r"([0-9]+)[^0-9]*$"
    elif _share(glance, "[0-9]") > 0.15:
        yield "number", NUMBER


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
    present = part.values.dropna()
    numbers = present.astype(float) if part.is_number else present
    return numbers.is_monotonic_increasing or numbers.is_monotonic_decreasing


def _is_too_fine(part: Part) -> bool:
    """Levels of a few rows each suit counts and target means, but not a model's encoder."""
    return (
        not part.is_number and part.values.value_counts().head(100).sum() < part.values.count() / 2
    )
