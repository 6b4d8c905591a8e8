"""The one grammar of a written number: 1,234.5 or 1.234,5, with a sign, a currency and a unit.

The patterns hold for both Python and Arrow, which reads whole columns of a file at once.
"""

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from .sizes import Span, fits_better
from .units import CURRENCY_CODES, CURRENCY_SIGNS

ANSWERS = {"yes": 1, "no": 0, "y": 1, "n": 0, "true": 1, "false": 0, "t": 1, "f": 0}
SPACERS = " '’\xa0\u202f"
THOUSANDS = {".": ",", ",": "."}  # by the decimal mark
EXPONENT = "[eE][-+]?[0-9]{1,3}"
_WHOLE = {
    ".": rf"[1-9][0-9]{{0,2}}(?:[,{SPACERS}][0-9]{{3}})+|[1-9][0-9]?(?:,[0-9]{{2}})+,[0-9]{{3}}",
    ",": rf"[1-9][0-9]{{0,2}}(?:[.{SPACERS}][0-9]{{3}})+",
}
UNSIGNED = {
    mark: rf"(?:(?:[0-9]+|{grouped})(?:[{mark}][0-9]*)?|[{mark}][0-9]+)"
    for mark, grouped in _WHOLE.items()
}
# Accountants write -5 as (5) or 5-.
SIGNED = {
    mark: rf"[-+−]?(?:{digits}(?:{EXPONENT})?|(?i:inf|infinity))|\({digits}\)|{digits}-"
    for mark, digits in UNSIGNED.items()
}
_CURRENCY = (
    rf"[A-Z]{{1,2}}\$|[{CURRENCY_SIGNS}]|Rs\.?|{'|'.join(filter(str.isalpha, CURRENCY_CODES))}"
)
_AMOUNT = re.compile(
    rf"(?P<before>(?:[-+−(<>=~≤≥\s]|{_CURRENCY})*)"
    rf"(?P<digits>[0-9]{{1,3}}(?:[{SPACERS}][0-9]{{3}})+(?:[.,][0-9]+)?|[0-9.,]*[0-9])\.?"
    rf"(?P<exponent>(?:{EXPONENT})?)\s*"
    r"(?P<after>-|(?:[^\d\s.,/:;_-][^\d]{0,19})?(?:(?<=m)[23])?|/[^\d]{1,12})"
)
_UNSIGNED = {mark: re.compile(pattern) for mark, pattern in UNSIGNED.items()}


class Amount(NamedTuple):
    """One written value in its parts: "-$1,200.50 a day"."""

    before: str
    digits: str
    exponent: str
    after: str

    @property
    def marks(self) -> str:
        """The decimal marks under which the digits are a number: both for 12, and for 1,234."""
        return "".join(mark for mark in THOUSANDS if _UNSIGNED[mark].fullmatch(self.digits))

    @property
    def doubtful(self) -> bool:
        """Whether the decimal mark changes the number a thousandfold."""
        return len(self.marks) == 2 and bool(re.search("[.,]", self.digits))

    @property
    def currency(self) -> str:
        found = re.search(_CURRENCY, self.before) or re.match(rf"(?:{_CURRENCY})(?!\w)", self.after)
        return CURRENCY_CODES.get(found[0], found[0]) if found else ""

    @property
    def unit(self) -> str:
        return re.sub(rf"^(?:{_CURRENCY})(?!\w)", "", self.after).strip(" +-).").lower()

    def number(self, decimal: str) -> float:
        """Read the digits with this decimal mark, or with the other where only that fits."""
        decimal = decimal if decimal in self.marks else THOUSANDS[decimal]
        digits = re.sub(f"[^0-9{decimal}]", "", self.digits).replace(",", ".")
        is_negative = self.after == "-" or re.search("[-−(]", self.before)
        return float(("-" if is_negative else "") + digits + self.exponent)


def amount(text: str) -> Amount | None:
    """Take a stripped value apart, if it is one number with nothing but signs and words."""
    found = _AMOUNT.fullmatch(text)
    parts = Amount(*found.groups()) if found else None
    return parts if parts and parts.marks else None


def shown_marks(amounts: Iterable[Amount]) -> set[str]:
    """Return the decimal marks that some of these values cannot be read without."""
    return {marks for value in amounts if len(marks := value.marks) == 1}


def decimal_mark(amounts: Collection[Amount], usual: str, span: Span | None) -> str:
    """Choose the mark for values such as 1,234: by the others, by their size, or as usual."""
    if len(shown := shown_marks(amounts)) == 1:
        return shown.pop()
    doubtful, other = [value for value in amounts if value.doubtful], THOUSANDS[usual]
    if usual == "." and not (span and span.whole) and all("." in v.digits for v in doubtful):
        return usual  # 7.155 is a thousand times more only where training had no fractions
    readings = ([value.number(mark) for value in doubtful] for mark in (other, usual))
    return other if fits_better(next(readings), next(readings), span) else usual


def column_marks(values: pa.Array, allowed: str = ".,") -> list[str]:
    """Return the decimal marks under which every value of a column is a bare number."""
    return [mark for mark in allowed if all_match(values, SIGNED[mark])]


def column_digits(values: pa.Array, decimal: str) -> pa.Array:
    """Rewrite a column of bare numbers as Python writes them, so that it casts."""
    if decimal == "." and not any_match(values, f"[,+−({SPACERS}]|-$"):
        return values
    values = pc.replace_substring_regex(values, f"[{THOUSANDS[decimal]}+){SPACERS}]", "")
    values = pc.replace_substring_regex(values, "^[(−](.*)|(.*)-$", r"-\1\2")
    return pc.replace_substring(values, ",", ".")


def all_match(values: pa.Array, pattern: str) -> bool:
    # Most columns fail on their first values.
    return all(
        pc.all(pc.match_substring_regex(part, f"^({pattern})$"), min_count=0).as_py()
        for part in ([values[:100], values] if len(values) > 5_000 else [values])
    )


def any_match(values: pa.Array, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(values, pattern)).as_py())
