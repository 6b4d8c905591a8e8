"""Give columns of text their types. A column converts only if every value in it does."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..coercion import DATETIME, to_text
from ..errors import listed
from ..frames import DECIMAL
from ..parsing import gaps
from ..parsing.characters import composed, narrow
from ..parsing.numbers import (
    THOUSANDS,
    all_match,
    any_match,
    column_digits,
    column_marks,
)
from ..parsing.sizes import fits_better
from ..schema import Column

ROWS_COMPARED = 50_000
LONGEST_NUMBER = 40
MOST_LABELS = 20
ROWS_PER_LABEL = 5
CODE = r"^(0\d+|\d{19,})$"
ISO_DATE = r"\d{4}-\d\d-\d\d( \d\d:\d\d:\d\d(\.\d+)?)?"
DOUBTFUL = r"^(-?[1-9]\d{0,2}\.\d{3})$"


class Cells(NamedTuple):
    text: pa.Array
    stored: pa.Array | None = None  # in a workbook, True where the cell holds a number


class Converter:
    """Types one file's columns, batch after batch, with one view of its decimal mark."""

    def __init__(
        self,
        decimal: str | None,
        separator: str | None,
        trained: Mapping[str, Column],
        wanted: Collection[str],
    ) -> None:
        self.decimal = decimal
        self.separator = separator  # None in a workbook
        self.trained = trained  # in rows to predict, what training knew of each column
        self.targets = set(wanted) - set(trained)
        self._marks_seen: dict[str, str] = {}  # by the column that shows it

    @property
    def levels(self) -> set[str]:
        """The training's values in its columns of categories."""
        spellings = (column.spelling for column in self.trained.values() if column.spelling)
        return {level for spelling in spellings for level in spelling.levels.names}

    def frame(self, columns: Mapping[str, Cells]) -> tuple[pd.DataFrame, list[str]]:
        """Return the typed columns, and sentences on what was assumed."""
        notes: list[str] = []
        trimmed = {name: pc.utf8_trim_whitespace(cells.text) for name, cells in columns.items()}
        present = {
            name: _without_gaps(values)
            for name, values in trimmed.items()
            if name not in self.trained or self.trained[name].type != "text"
        }
        typed = {name: _masked(values, columns[name].stored) for name, values in present.items()}
        marks = {name: self._marks(values) for name, values in typed.items()}
        self._marks_seen |= {name: found[0] for name, found in marks.items() if len(found) == 1}
        decimals = {name: found[0] for name, found in marks.items() if found}
        decimals |= self._settle(
            {name: typed[name] for name in marks if len(marks[name]) > 1}, notes
        )
        commas = [name for name, found in marks.items() if found == [","]]
        if commas and not self.decimal:
            notes.append(f"Read decimal commas in {listed(commas)}.")
        for name, mark in list(decimals.items()):
            if pair := _same_number(typed[name], mark):
                both = f"{pair[0]!r} and {pair[1]!r} in {name!r}"
                if self._are_labels(name, typed[name]):
                    del decimals[name]
                    notes.append(f"Kept {both} apart, as text, since they may be codes.")
                else:
                    notes.append(
                        f"Read {both} as one number. If they are codes, read the file with pandas "
                        "and dtype=str, and pass the frame."
                    )
        frame = pd.DataFrame(
            {
                name: _numbers(present[name], typed[name], decimals[name])
                if name in decimals
                else self._other(name, values, present.get(name), columns[name].stored)
                for name, values in trimmed.items()
            }
        )
        if "," in (self.decimal, *self._marks_seen.values(), *decimals.values()):
            frame.attrs[DECIMAL] = ","
        return frame, notes

    def _are_labels(self, name: str, values: pa.Array) -> bool:
        """A target stays as written, and the task's kind says whether it is a quantity."""
        most = min(MOST_LABELS, len(values) / ROWS_PER_LABEL)
        return name in self.targets or (name not in self.trained and len(pc.unique(values)) <= most)

    def _marks(self, values: pa.Array) -> list[str]:
        marks = column_marks(values, self.decimal or ".,")
        if not marks and self.separator is None:
            marks = column_marks(values)
        return [] if marks and any_match(values, CODE) else marks

    def _settle(self, columns: Mapping[str, pa.Array], notes: list[str]) -> dict[str, str]:
        """Choose a decimal mark for columns such as 1,234 or 1.234, which read under either."""
        chosen, doubtful, votes = {}, {}, Counter(self._marks_seen.values())
        for name, values in columns.items():
            if not len(marked := pc.filter(values, pc.match_substring_regex(values, "[.,]"))):
                continue
            has_comma, trained = any_match(marked[:1], ","), self.trained.get(name)
            is_odd = trained and (trained.decimal or (trained.span and trained.span.whole))
            is_plain = not (has_comma or self.separator == ";" or is_odd)
            if votes[","] != votes["."] and not (is_plain and votes["."]):
                chosen[name] = max(votes, key=votes.__getitem__)
            else:
                chosen[name] = "." if is_plain else self._likelier(marked, has_comma, trained)
            if not is_plain or chosen[name] == ",":
                doubtful[name] = marked[:1]
        if doubtful:
            name, marked = next(iter(doubtful.items()))
            other = THOUSANDS[chosen[name]]
            notes.append(
                f"Read numbers such as {marked[0].as_py()!r} as "
                f"{_floats(marked, chosen[name])[0]:.15g}, in {listed(doubtful)}. If the decimal "
                f"mark is {other!r}, set --decimal {other!r}."
            )
        return chosen

    def _likelier(self, marked: pa.Array, has_comma: bool, trained: Column | None) -> str:
        """Follow the training file, or else the separator, unless only the other mark fits."""
        usual = "," if self.separator == ";" and has_comma else "."
        if trained is None:
            return usual
        if trained.decimal and self.separator == ";":
            return trained.decimal
        usual = trained.decimal or usual
        other = THOUSANDS[usual]
        is_other = fits_better(_floats(marked, other), _floats(marked, usual), trained.span)
        return other if is_other else usual

    def _other(
        self, name: str, values: pa.Array, present: pa.Array | None, stored: pa.Array | None
    ) -> pd.Series:
        if present is not None and all_match(present, "(?i:true|false)"):
            return pc.equal(pc.ascii_lower(present), "true").to_pandas()
        if present is not None and self.separator is None and all_match(present, ISO_DATE):
            return pc.cast(present, pa.timestamp("us")).to_pandas().astype(DATETIME)
        spelling = self.trained[name].spelling if name in self.trained else None
        words = gaps.WRITTEN.difference(spelling.words if spelling else ())
        empty = pc.is_in(values, pa.array(sorted(words | {""})))
        if all_match(_masked(values, empty), "[A-Z]{2}"):
            empty = pc.and_(empty, pc.not_equal(values, "NA"))  # Namibia, North America
        if stored is not None and (present is not None or (spelling and spelling.written)):
            # Among text such as "1.234,5 €", a fourth decimal keeps 7.155 from meaning 7155.
            is_european = (spelling and self.trained[name].comma) or any_match(
                values, r"\d,\d\d?\b"
            )
            longer = pc.replace_substring_regex(values, DOUBTFUL, r"\1" + "0")
            values = pc.if_else(stored, longer, values) if is_european else values
        return to_text(_rewritten(_masked(values, empty), composed).to_pandas())


def _without_gaps(values: pa.Array) -> pa.Array:
    if (pc.max(pc.utf8_length(values)).as_py() or 0) <= LONGEST_NUMBER:
        values = _rewritten(values, narrow)
    return _masked(values, pc.is_in(pc.ascii_lower(values), pa.array(sorted(gaps.AMONG_NUMBERS))))


def _rewritten(values: pa.Array, rewrite: Callable[[str], str]) -> pa.Array:
    """Apply a function that changes only text outside ASCII, once to each distinct value."""
    foreign = pc.unique(pc.filter(values, pc.invert(pc.string_is_ascii(values))))
    if (new := [rewrite(text) for text in foreign.to_pylist()]) == foreign.to_pylist():
        return values
    return pc.coalesce(pc.take(pa.array(new, values.type), pc.index_in(values, foreign)), values)


def _numbers(values: pa.Array, typed: pa.Array, decimal: str) -> pd.Series:
    """`typed` lacks the values that a workbook stores as numbers, which need no rewriting."""
    plain = pc.coalesce(column_digits(typed, decimal), values)
    if not all_match(plain, r"-?\d{1,18}"):
        return pc.cast(plain, pa.float64()).to_pandas()
    if plain.null_count and any_match(plain, r"\d{16}"):
        return to_text(values.to_pandas())  # the floats that hold gaps would round these
    return pc.cast(plain, pa.int64()).to_pandas()


def _same_number(values: pa.Array, decimal: str) -> tuple[str, str] | None:
    """Find a pair such as 250.1 and 250.10, which are two diagnoses or two versions."""
    texts = pc.unique(values[:ROWS_COMPARED])
    longer = pc.filter(texts, pc.match_substring_regex(texts, rf"[{decimal}]\d+0$"))
    for zeros in ("0", "00"):
        shorter = pc.utf8_slice_codeunits(
            pc.filter(longer, pc.ends_with(longer, zeros)), 0, -len(zeros)
        )
        if len(both := pc.filter(shorter, pc.is_in(shorter, texts))):
            return both[0].as_py(), both[0].as_py() + zeros
    return None


def _floats(values: pa.Array, decimal: str) -> pd.Series:
    return pc.cast(column_digits(values, decimal), pa.float64()).to_pandas()


def _masked(values: pa.Array, mask: pa.Array | None) -> pa.Array:
    return pc.if_else(mask, None, values) if mask is not None and pc.any(mask).as_py() else values
