"""Column names that take two or three rows: merged, stacked, or above a row of units."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from ..frames import matched_columns
from ..parsing.gaps import is_gap
from ..parsing.units import FAMILIES
from .survey import YEAR, Row, numbers_in, words_in

MOST_ROWS = 4
ROWS_COMPARED = 10
LONGEST_NAME = 40
UNIT = re.compile(
    r"[(\[].*[)\]]|.*[/%°µ²³^$€£¥].*|[A-Z]{3}|[#-]|(?i:in .*|deg.*|per .*|units?|count|pcs|n|[cfkv]"
    r"|euros?|dollars?|percent|points|pp[mb]|[kmg]?(wh?|pa|hz|j|cal)|hpa|m?bar|psi|rpm|bpm|mmhg|db"
    r"|mp[hg]|kph|hp|ms|ha|sq.*|m[23]|(int|float)\d*|integer|double|number|numeric|string|str|text"
    r"|bool|boolean|date|datetime|object|category|continuous|discrete)"
)
CAPTION = re.compile(r".*:$|.*\d[-/.:]\d\d?[-/.:]\d.*|(?i:page \d.*)")


class Merge(NamedTuple):
    """Merged cells of a workbook. Rows count from 1 and columns from 0, ends included."""

    top: int
    bottom: int
    left: int
    right: int


@dataclass(frozen=True)
class Headings:
    """The first rows of a file. `wanted` names, such as a model's columns, settle all doubt."""

    head: list[Row]
    numeric: set[int]
    merges: Collection[Merge]
    wanted: Collection[str]

    def named_row(self) -> int | None:
        """Return the first row that holds all of several wanted names."""
        complete = (
            i for i in range(len(self.head)) if self.names_wanted(i) == len(self.wanted) > 1
        )
        return next(complete, None)

    def names_wanted(self, start: int, end: int | None = None) -> int:
        names = self.names(start, end or start + 1) if self.wanted else []
        counts = Counter(names)
        return len(matched_columns(self.wanted, [name for name in names if counts[name] == 1]))

    def around(self, at: int, alone: bool) -> tuple[int, int, int]:
        """Return where the heading with this row starts and ends, and where the data starts."""
        body = self._data_start(at)
        end = at + 1
        while not alone and end < body and not self._is_units(at, end):
            end += 1
        start = at
        while not alone and start and end - start < MOST_ROWS and self._is_group(start - 1, end):
            start -= 1
        if not alone and self.names_wanted(start, end) < len(self.wanted):
            others = [
                (first, last)
                for first in range(at, max(at - MOST_ROWS, -1), -1)
                for last in range(at + 1, min(first + MOST_ROWS + 1, len(self.head)))
                if self._distinct(first, last) >= self._distinct(start, end)
            ]
            start, end = max([(start, end), *others], key=lambda rows: self.names_wanted(*rows))
        return start, end, max(end, body)

    def names(self, start: int, end: int) -> list[str]:
        """Join each column's labels from the top down."""
        rows = [row for row in self.head[start:end] if row.filled]
        if len(rows) < 2:
            return self.head[start].cells
        parts: list[list[str]] = [[] for _ in range(max(len(row.cells) for row in rows))]
        for row in reversed(rows):
            for position, label in self._spread(row, [" ".join(part) for part in parts]).items():
                label = " ".join(label.split())
                if label not in parts[position] and not label.startswith("Unnamed: "):
                    parts[position].insert(0, label)
        return [" ".join(part) for part in parts]

    def known_names(self, start: int, end: int) -> list[str]:
        """Return the joined names, but leave a column the one label by which it is wanted."""
        names = list(self.names(start, end))
        missing = set(self.wanted) - set(matched_columns(self.wanted, names))
        for row in reversed(self.head[start:end]) if missing else ():
            labels = list(row.filled.values())
            for position, label in row.filled.items():
                if (
                    label in missing
                    and labels.count(label) == 1
                    and names[position] not in self.wanted
                ):
                    names[position] = label
                    missing.remove(label)
        return names

    def _distinct(self, start: int, end: int) -> int:
        return len({name.strip() for name in self.names(start, end)} - {""})

    def _spread(self, row: Row, below: list[str]) -> dict[int, str]:
        """Give each label to all the columns under it. Text files do not say which those are."""
        labels = row.filled
        if spans := self._spans(row):
            return labels | {i: labels[m.left] for m in spans for i in range(m.left, m.right + 1)}
        counts = Counter(name for name in below if name)
        starts = [position for position in labels if below[position]]
        gaps = [after - before for before, after in pairwise(starts)]
        # Where lone columns have their name in this row, no blank in it is a lone column.
        is_full = any(below) and len(starts) < len(labels)
        repeats = not is_full and len(counts) < counts.total()
        widest = len(below) if repeats or is_full else max(gaps) if min(gaps, default=1) > 1 else 1
        for start in starts:
            for position in range(start + 1, min(start + widest, len(below))):
                if position in labels or counts[below[position]] < 1 + repeats:
                    break
                labels[position] = labels[start]
        return labels

    def _spans(self, row: Row) -> list[Merge]:
        across = (m for m in self.merges if m.top <= row.number <= m.bottom and m.right > m.left)
        return [merge for merge in across if merge.left in row.filled]

    def _is_merged_down(self, row: Row) -> set[int]:
        """Return the columns whose cell in this row goes on into the next."""
        return {merge.left for merge in self.merges if merge.top <= row.number < merge.bottom}

    def _data_start(self, at: int) -> int:
        head, end = self.head, at + 1
        while end < min(at + MOST_ROWS, len(head) - 1) and self._is_label_row(at, end):
            end += 1
        words = any(words_in(row, self.numeric) for row in head[end : end + ROWS_COMPARED])
        is_merged = self._spans(head[at]) or self._is_merged_down(head[at])
        units = (text for row in head[at + 1 : end] for text in row.filled.values())
        is_clear = len(head) - end > 1 or all(map(_is_unit, units))
        return end if is_merged or (is_clear and not words) else at + 1

    def _is_label_row(self, at: int, position: int) -> bool:
        """Tell a row of names or units from the first row of data."""
        row, above, below = self.head[position], self.head[position - 1], self.head[position + 1 :]
        if not row.filled:
            return False
        if self._is_merged_down(above) or set(row.filled.values()) == {"-"}:  # "-" is no unit
            return True
        names = self.names(at, position)
        unnamed = {i for i in row.filled if i >= len(names) or not names[i].strip()}
        is_third = position > at + 1 or (at and self._spans(self.head[at - 1]))
        if is_third and unnamed == set(row.filled) and not numbers_in(row, self.numeric):
            return True  # pandas writes the name of the index in a row of its own
        if numbers := numbers_in(row, self.numeric):
            under = [text for other in below[:3] for text in numbers_in(other, self.numeric)]
            is_grouped = unnamed - {0} or len(set(names)) < len(names)
            are_years = all(map(YEAR.fullmatch, numbers)) and not any(map(YEAR.fullmatch, under))
            return bool(is_grouped) and are_years
        words = words_in(row, self.numeric)
        values = [text for text in row.filled.values() if not is_gap(text)]
        is_like_data = any(
            re.search(r"\d", text) or any(other.filled.get(i) == text for other in below)
            for i, text in row.filled.items()
            if i not in self.numeric
        )
        if self._spans(above) and unnamed:
            return bool(words) or not is_like_data
        if len(set(words)) == len(self.numeric) > 2:  # as a survey's questions, and their ids
            return True
        return 0 < len(words) == len(values) or (len(set(words)) > 1 and not is_like_data)

    def _is_units(self, at: int, position: int) -> bool:
        """Tell units, types and descriptions from labels that the names above need."""
        row, names = self.head[position], self.names(at, position)
        labels = {i: text for i, text in row.filled.items() if i in self.numeric}
        above = {names[i].strip() for i in labels if i < len(names)} - {""}
        if self._is_merged_down(self.head[position - 1]) or not 0 < len(labels) == len(above):
            return False
        texts = set(row.filled.values())
        are_units = 2 * sum(map(_is_unit, labels.values())) >= len(labels)
        return are_units or len(texts) == 1 < len(labels) or max(map(len, texts)) > LONGEST_NAME

    def _is_group(self, position: int, end: int) -> bool:
        """Tell labels that stand over groups of columns from a title."""
        row, under = self.head[position], self.head[position + 1]
        labels, names = row.filled, self.names(position + 1, end)
        named = [i for i, name in enumerate(names) if name.strip()]
        if not labels or not named or row.number + 1 != under.number:
            return False
        spans, down = self._spans(row), self._is_merged_down(row)
        if down & set(labels):
            return True
        if any(CAPTION.fullmatch(text) or len(text) > LONGEST_NAME for text in labels.values()):
            return False
        if list(labels) == [min(named[0], *labels)] and not (spans and spans[0].right < named[-1]):
            return False
        if self._distinct(position, end) > self._distinct(position + 1, end):
            return True
        if end == position + 2:
            return False  # one row names every column already, and users know them so
        if spans:
            return len(spans) > 1 or (list(labels) == [spans[0].left] != named[:1])
        gaps = [after - before for before, after in pairwise([*labels, len(names)])]
        is_spaced = min(gaps[:2] + gaps[2:-1]) > 1  # a third group may be one column wide
        return len(labels) > 1 and gaps[-1] > 0 and (named[0] < min(labels) or is_spaced)


def _is_unit(text: str) -> bool:
    return bool(UNIT.fullmatch(text)) or any(text.lower() in family for family in FAMILIES)
