"""Find the table among a file's rows: below any titles, above any footer."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice, pairwise, zip_longest
from statistics import median
from typing import NamedTuple

from ..coercion import GAP_WORDS
from ..errors import DSAgentError, counted, listed
from .limits import check_columns

ROWS_SURVEYED = 100
NUMBER = re.compile(r"[-+−(]?[$€£]?\.?\d[\d.,\s]*([eE][-+]?\d+)?[%)]?")
TOTAL = re.compile(r"(?i)(grand )?(totals?|sum|summe|gesamt):?")
REMARK = re.compile(r"(?i)\W+$|#|(source|note)s?\b.*:")


class Row(NamedTuple):
    number: int  # from 1, as a spreadsheet shows it
    cells: list[str]

    @property
    def filled(self) -> dict[int, str]:
        return {i: text for i, cell in enumerate(self.cells) if (text := cell.strip())}


class Layout:
    """The column names of a file, and its data rows. What is left out goes into `notes`."""

    def __init__(
        self,
        name: str,
        rows: Iterable[list[str]],
        notes: list[str],
        header: int | None = None,
        keep_empty: bool = False,
    ) -> None:
        self.name, self.notes = name, notes
        rest = self._without_empty(rows, keep_empty)
        head = list(islice(rest, ROWS_SURVEYED + (header or 0)))
        if not head:
            raise DSAgentError(f"{name} is empty. Export or download it again.")
        check_columns(name, max(len(row.cells) for row in head))
        self._numeric = _numeric_columns(head)
        self._header, body = self._split(head, header)
        if not body:
            raise DSAgentError(f"{name} has column names but no rows. Export it again.")
        self.columns = self._names(body)
        self._body = chain(body, rest)

    def rows(self) -> Iterator[list[str]]:
        """Yield the data rows, none with a value beyond the last column."""
        width = len(self.columns)
        short, repeats = [], []
        for row in self._without_footer(self._body):
            if row.cells == self._header:
                repeats.append(row.number)
                continue
            if row.cells == [""] and width > 1:
                continue  # a line of spaces, which is no row
            if len(row.cells) > width and max(row.filled, default=0) >= width:
                raise DSAgentError(
                    f"Row {row.number:,} of {self.name} has {len(row.cells)} fields, but the "
                    f"header has {width}: {_quoted(row)}. Put quotes around any value that holds "
                    "the separator, or set --sep or --header."
                )
            if len(row.cells) < width and any(self._header[len(row.cells) :]):
                short.append(row.number)
            yield row.cells
        if repeats:
            self.notes.append(f"Skipped {_which(repeats)}: the column names again.")
        if short:
            self.notes.append(
                f"Kept {_which(short)} with too few fields. Values there may be shifted."
            )

    def _without_empty(self, rows: Iterable[list[str]], keep: bool) -> Iterator[Row]:
        """With `keep`, rows of empty fields inside the table stay, as each needs a prediction."""
        waiting: list[Row] = []
        skipped = 0
        for number, cells in enumerate(rows, 1):
            if "".join(cells).strip():
                yield from waiting
                skipped -= len(waiting)
                waiting.clear()
                yield Row(number, cells)
            elif len(cells) > 1 or cells == [""]:
                skipped += 1
                if keep:
                    waiting.append(Row(number, cells))
        if skipped:
            self.notes.append(f"Skipped {counted(skipped, 'empty row')}.")

    def _split(self, head: list[Row], header: int | None) -> tuple[list[str], list[Row]]:
        """Return the header's cells, if it has one, and the rows below."""
        if header is None:
            at = _header_position(head, self._numeric)
        elif (at := next((i for i, r in enumerate(head) if r.number == header + 1), -1)) < 0:
            raise DSAgentError(f"{self.name} has nothing in row {header} (from 0). Set --header.")
        if above := [row for row in head[:at] if row.filled]:
            self._note_skipped(above, "above the table", " --header names another start.")
        if header is None and _is_data(head[at], self._numeric):
            self.notes.append(
                f"Numbered the columns from 0, since row {head[at].number} holds data and no "
                f"names. If it does hold names, set --header {head[at].number - 1}."
            )
            return [], head[at:]
        body = head[at + 1 :]
        if len(body) > 2 and _is_units(body[0], body[1:], self._numeric):
            self._note_skipped([body.pop(0)], "as units")
        return head[at].cells, body

    def _names(self, body: list[Row]) -> list[str]:
        cells = self._header or [str(i) for i in range(max(len(row.cells) for row in body))]
        longer = all(len(row.cells) == len(cells) + 1 and row.cells[-1] for row in body)
        if longer and [row.cells[0] for row in body[:3]] == ["1", "2", "3"]:
            cells = ["", *cells]  # R leaves its row numbers without a name
        names: dict[str, None] = {}
        renamed = []
        for position, cell in enumerate(cells):
            name = written = cell.strip() or f"Unnamed: {position}"
            copies = 0
            while name in names:
                copies += 1
                name = f"{written}.{copies}"
            names[name] = None
            if copies:
                renamed.append(name)
        if renamed:
            self.notes.append(f"Renamed columns whose names repeat to {listed(renamed)}.")
        return list(names)

    def _without_footer(self, rows: Iterable[Row]) -> Iterator[Row]:
        held: deque[Row] = deque()
        for row in rows:
            held.append(row)
            if len(held) > ROWS_SURVEYED:
                yield held.popleft()
        tail = list(held)
        end = _footer_position(tail, self._numeric)
        if end > 1 and _is_total(tail[end - 1], tail[: end - 1]):
            end -= 1
        if footer := [row for row in tail[end:] if row.filled]:
            self._note_skipped(footer, "below the table")
        yield from tail[:end]

    def _note_skipped(self, rows: list[Row], where: str, remedy: str = "") -> None:
        which = _which([row.number for row in rows])
        self.notes.append(f"Skipped {which} {where}: {_quoted(rows[0])}.{remedy}")


def _is_gap(text: str) -> bool:
    return text.lower() in GAP_WORDS


def _wide(rows: list[Row]) -> list[int]:
    """Return the positions of the rows that fill over half as many cells as the fullest."""
    counts = [len(row.filled) for row in rows]
    half = max(counts) / 2
    return [i for i, count in enumerate(counts) if count > half]


def _numeric_columns(head: list[Row]) -> set[int]:
    rows = [head[i].cells for i in _wide(head)[1:]]
    numeric = set()
    for position, cells in enumerate(zip_longest(*rows, fillvalue="")):
        values = [text for cell in cells if not _is_gap(text := cell.strip())]
        if 2 * sum(bool(NUMBER.fullmatch(text)) for text in values) > len(values):
            numeric.add(position)
    return numeric


def _numbers(row: Row, numeric: set[int]) -> list[str]:
    return [text for i, text in row.filled.items() if i in numeric and NUMBER.fullmatch(text)]


def _words(row: Row, numeric: set[int]) -> list[str]:
    """Return what a row holds in the columns of numbers that is neither a number nor a gap."""
    values = (text for i, text in row.filled.items() if i in numeric)
    return [text for text in values if not NUMBER.fullmatch(text) and not _is_gap(text)]


def _header_position(head: list[Row], numeric: set[int]) -> int:
    """Choose the fullest row above the first row of numbers, unless those are themselves names."""
    wide = _wide(head)
    counts = [len(row.filled) for row in head]
    of_numbers = (
        i for i in wide if len(_numbers(head[i], numeric)) > len(_words(head[i], numeric))
    )
    first = next(of_numbers, None)
    if first is None:
        return wide[0]
    above = [i for i in range(first) if i in wide or len(_words(head[i], numeric)) > 1]
    best = max(above, key=counts.__getitem__, default=first)
    is_sparse = counts[best] < counts[first] - 1
    return first if is_sparse and not _is_data(head[first], numeric) else best


def _is_data(row: Row, numeric: set[int]) -> bool:
    numbers = _numbers(row, numeric)
    if not numbers or _words(row, numeric):
        return False
    # Years, positions and wavelengths serve as names.
    if all(re.fullmatch(r"(19|20)\d\d", text) for text in numbers):
        return False
    if numbers == [str(position) for position in range(len(numbers))]:
        return False
    plain = [float(text) for text in numbers if re.fullmatch(r"\d+(\.\d+)?", text)]
    return not (len(plain) == len(numbers) > 7 and all(a < b for a, b in pairwise(plain)))


def _is_units(row: Row, below: list[Row], numeric: set[int]) -> bool:
    """Tell a row with words where all the others have numbers, and little else."""
    words, values = _words(row, numeric), [t for t in row.filled.values() if not _is_gap(t)]
    if not words or _numbers(row, numeric) or any(_words(other, numeric) for other in below[:10]):
        return False
    is_like_data = (
        re.search(r"\d", text) or any(other.filled.get(i) == text for other in below)
        for i, text in row.filled.items()
        if i not in numeric
    )
    return len(words) == len(values) or (len(set(words)) > 1 and not any(is_like_data))


def _footer_position(tail: list[Row], numeric: set[int]) -> int:
    """Find the last run of nearly empty rows, and call it a footer if any of it is unlike data."""
    fullest = sorted(len(row.filled) for row in tail)[len(tail) // 2 :]
    most = median(fullest) / 2
    start = len(tail)
    while (
        start > 1 and len(tail[start - 1].filled) <= most and not _numbers(tail[start - 1], numeric)
    ):
        start -= 1
    double_spaced = tail[start - 1].number - tail[0].number > 1.5 * start
    for i in range(start, len(tail)):
        if tail[i].number > tail[i - 1].number + 1 and not double_spaced:
            return i  # set off by an empty row
    remarks = (_is_remark(row, tail[:start], numeric) for row in tail[start:])
    return start if any(remarks) else len(tail)


def _is_remark(row: Row, data: list[Row], numeric: set[int]) -> bool:
    if _words(row, numeric):
        return True
    for position, text in row.filled.items():
        above = [other.cells[position].strip() for other in data if position < len(other.cells)]
        is_prose = len(text.split()) > 3 and len(text) > 1.5 * max(map(len, above), default=0)
        is_marked = REMARK.match(text) and not _is_gap(text) and not any(map(REMARK.match, above))
        if is_prose or is_marked:
            return True
    return False


def _is_total(row: Row, data: list[Row]) -> bool:
    position, text = next(iter(row.filled.items()), (0, ""))
    return bool(TOTAL.fullmatch(text)) and all(other.filled.get(position) != text for other in data)


def _which(numbers: list[int]) -> str:
    if len(numbers) == 1:
        return f"row {numbers[0]:,}"
    return f"{len(numbers):,} rows (from row {numbers[0]:,})"


def _quoted(row: Row) -> str:
    text = " | ".join(row.filled.values())
    return repr(text if len(text) <= 60 else text[:59] + "…")
