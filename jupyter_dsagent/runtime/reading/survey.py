"""What the rows of a file hold, as far as finding its table needs to know."""

import re
from itertools import pairwise, zip_longest
from typing import NamedTuple

from ..parsing.gaps import is_gap

# Looser than any number that is read: it only tells figures from names.
NUMBER = re.compile(r"[-+−(]?[$€£]?\.?\d[\d.,\s]*([eE][-+]?\d+)?[%)]?")
YEAR = re.compile(r"(19|20)\d\d")


class Row(NamedTuple):
    number: int  # from 1, as a spreadsheet shows it
    cells: list[str]

    @property
    def filled(self) -> dict[int, str]:
        return {i: text for i, cell in enumerate(self.cells) if (text := cell.strip())}


def wide_rows(rows: list[Row]) -> list[int]:
    """Return the positions of the rows that fill over half as many cells as the fullest."""
    counts = [len(row.filled) for row in rows]
    half = max(counts) / 2
    return [i for i, count in enumerate(counts) if count > half]


def numeric_columns(head: list[Row]) -> set[int]:
    rows = [head[i].cells for i in wide_rows(head)[1:]]
    numeric = set()
    for position, cells in enumerate(zip_longest(*rows, fillvalue="")):
        values = [text for cell in cells if not is_gap(text := cell.strip())]
        are_numbers = [bool(NUMBER.fullmatch(text)) for text in values]
        # The last value breaks a tie, as between one row of units and one of data.
        if 2 * sum(are_numbers) + sum(are_numbers[-1:]) > len(values):
            numeric.add(position)
    return numeric


def numbers_in(row: Row, numeric: set[int]) -> list[str]:
    return [text for i, text in row.filled.items() if i in numeric and NUMBER.fullmatch(text)]


def words_in(row: Row, numeric: set[int]) -> list[str]:
    """Return what a row holds in the columns of numbers that is neither a number nor a gap."""
    values = (text for i, text in row.filled.items() if i in numeric)
    return [text for text in values if not NUMBER.fullmatch(text) and not is_gap(text)]


def header_position(head: list[Row], numeric: set[int]) -> int:
    """Choose the fullest row above the first row of numbers, unless those are themselves names."""
    wide = wide_rows(head)
    counts = [len(row.filled) for row in head]
    of_numbers = (
        i for i in wide if len(numbers_in(head[i], numeric)) > len(words_in(head[i], numeric))
    )
    first = next(of_numbers, None)
    if first is None:
        return wide[0]
    above = [i for i in range(first) if i in wide or len(words_in(head[i], numeric)) > 1]
    best = max(above, key=counts.__getitem__, default=first)
    is_sparse = counts[best] < counts[first] - 1
    return first if is_sparse and not is_data(head[first], numeric) else best


def is_data(row: Row, numeric: set[int]) -> bool:
    numbers = numbers_in(row, numeric)
    if not numbers or words_in(row, numeric):
        return False
    # Years, positions and wavelengths serve as names.
    if all(YEAR.fullmatch(text) for text in numbers):
        return False
    if numbers == [str(position) for position in range(len(numbers))]:
        return False
    plain = [float(text) for text in numbers if re.fullmatch(r"\d+(\.\d+)?", text)]
    return not (len(plain) == len(numbers) > 7 and all(a < b for a, b in pairwise(plain)))


def which_rows(numbers: list[int]) -> str:
    if len(numbers) == 1:
        return f"row {numbers[0]:,}"
    return f"{len(numbers):,} rows (from row {numbers[0]:,})"


def quoted(row: Row) -> str:
    text = " | ".join(row.filled.values())
    return repr(text if len(text) <= 60 else text[:59] + "…")
