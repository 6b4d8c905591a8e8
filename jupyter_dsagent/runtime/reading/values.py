"""Give columns of text their types. A column converts only if every value in it does."""

from collections.abc import Collection, Mapping

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..coercion import DATETIME, GAP_WORDS, to_text
from ..errors import listed

# What pandas takes for a gap, less "None", which is usually a category.
TEXT_GAPS = ("", "NA", "N/A", "n/a", "#N/A", "#NA", "<NA>", "NaN", "nan", "NULL", "null")
NUMBER_GAPS = (*GAP_WORDS, "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!", "\\n")
SPACERS = " '’\xa0\u202f"
UNSIGNED = {
    decimal: rf"((\d+|[1-9]\d{{0,2}}([{thousands}{SPACERS}]\d{{3}})+)([{decimal}]\d*)?"
    rf"|[{decimal}]\d+)([eE][-+]?\d{{1,3}})?"
    for decimal, thousands in (".,", ",.")
}
# Accountants write -5 as (5) or 5-.
NUMBERS = {
    decimal: rf"[-+−]?({number}|(?i:inf|infinity))|\({number}\)|{number}-"
    for decimal, number in UNSIGNED.items()
}
CODE = r"^(0\d+|\d{19,})$"
ISO_DATE = r"\d{4}-\d\d-\d\d( \d\d:\d\d:\d\d(\.\d+)?)?"


class Converter:
    """Types one file's columns, batch after batch, with one view of its decimal mark."""

    def __init__(
        self,
        notes: list[str],
        decimal: str | None,
        separator: str | None,
        text: Collection[str] = (),
    ) -> None:
        self.notes = notes
        self.decimal = decimal
        self.separator = separator  # None in a workbook
        self.text = text  # the columns that must stay text
        self._marks_seen: set[str] = set()

    def frame(self, columns: Mapping[str, pa.Array]) -> pd.DataFrame:
        trimmed = {name: pc.utf8_trim_whitespace(values) for name, values in columns.items()}
        present = {
            name: _masked(values, pc.is_in(pc.ascii_lower(values), pa.array(NUMBER_GAPS)))
            for name, values in trimmed.items()
            if name not in self.text
        }
        marks = {name: self._marks(values) for name, values in present.items()}
        self._marks_seen |= {found[0] for found in marks.values() if len(found) == 1}
        decimals = {name: found[0] for name, found in marks.items() if found}
        decimals |= self._settle({name: present[name] for name in marks if len(marks[name]) > 1})
        commas = [name for name, found in marks.items() if found == [","]]
        if commas and not self.decimal:
            self.notes.append(f"Read decimal commas in {listed(commas)}.")
        return pd.DataFrame(
            {
                name: _numbers(present[name], decimals[name])
                if name in decimals
                else self._other(values, present.get(name))
                for name, values in trimmed.items()
            }
        )

    def _marks(self, values: pa.Array) -> list[str]:
        """Return the decimal marks under which every value is a number."""
        # A workbook's own numbers come with points, whatever its text cells use.
        allowed = self.decimal if self.decimal and self.separator else ".,"
        marks = [mark for mark in allowed if _all(values, NUMBERS[mark])]
        return [] if marks and _any(values, CODE) else marks

    def _settle(self, columns: Mapping[str, pa.Array]) -> dict[str, str]:
        """Choose a decimal mark for columns such as 1,234 or 1.234, which read under either."""
        chosen, doubtful = {}, {}
        for name, values in columns.items():
            marked = pc.filter(values, pc.match_substring_regex(values, "[.,]"))[:1]
            has_comma = _any(marked, ",")
            is_own_number = self.separator is None and not (has_comma or "," in self._marks_seen)
            if not len(marked) or is_own_number:
                continue
            known = {self.decimal} if self.decimal else self._marks_seen
            usual = "," if self.separator == ";" and has_comma else "."
            chosen[name] = next(iter(known)) if len(known) == 1 else usual
            if not self.decimal and (has_comma or chosen[name] == "," or self.separator == ";"):
                doubtful[name] = marked
        if doubtful:
            name, marked = next(iter(doubtful.items()))
            other = "." if chosen[name] == "," else ","
            self.notes.append(
                f"Read numbers such as {marked[0].as_py()!r} as "
                f"{_numbers(marked, chosen[name])[0]:.15g}, in {listed(doubtful)}. If the decimal "
                f"mark is {other!r}, set --decimal {other!r}."
            )
        return chosen

    def _other(self, values: pa.Array, present: pa.Array | None) -> pd.Series:
        if present is not None and _all(present, "(?i:true|false)"):
            return pc.equal(pc.ascii_lower(present), "true").to_pandas()
        if present is not None and self.separator is None and _all(present, ISO_DATE):
            return pc.cast(present, pa.timestamp("us")).to_pandas().astype(DATETIME)
        gaps = pc.is_in(values, pa.array(TEXT_GAPS))
        if _all(_masked(values, gaps), "[A-Z]{2}"):
            gaps = pc.and_(gaps, pc.not_equal(values, "NA"))  # Namibia, North America
        return to_text(_masked(values, gaps).to_pandas())


def _numbers(values: pa.Array, decimal: str) -> pd.Series:
    plain = values
    if decimal == "," or _any(values, f"[,+−({SPACERS}]|-$"):
        thousands = "," if decimal == "." else "."
        plain = pc.replace_substring_regex(plain, f"[{thousands}+){SPACERS}]", "")
        plain = pc.replace_substring_regex(plain, "^[(−](.*)|(.*)-$", r"-\1\2")
        plain = pc.replace_substring(plain, ",", ".")
    if not _all(plain, r"-?\d{1,18}"):
        return pc.cast(plain, pa.float64()).to_pandas()
    if plain.null_count and _any(plain, r"\d{16}"):
        return to_text(values.to_pandas())  # the floats that hold gaps would round these
    return pc.cast(plain, pa.int64()).to_pandas()


def _masked(values: pa.Array, mask: pa.Array) -> pa.Array:
    return pc.if_else(mask, None, values) if pc.any(mask).as_py() else values


def _all(values: pa.Array, pattern: str) -> bool:
    # Most columns fail on their first values.
    return all(
        pc.all(pc.match_substring_regex(part, f"^({pattern})$"), min_count=0).as_py()
        for part in ([values[:100], values] if len(values) > 5_000 else [values])
    )


def _any(values: pa.Array, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(values, pattern)).as_py())
