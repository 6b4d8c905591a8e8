"""Find the table among a file's rows: below any titles, above any footer."""

import re
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice
from statistics import median

from ..errors import DSAgentError, counted, listed
from ..parsing.characters import composed
from ..parsing.gaps import is_gap
from .headings import Headings, Merge
from .limits import check_columns
from .survey import (
    Row,
    header_position,
    is_data,
    numbers_in,
    numeric_columns,
    quoted,
    which_rows,
    words_in,
)
from .totals import TOTAL

ROWS_SURVEYED = 100
REMARK = re.compile(r"(?i)\W+$|#|(source|note)s?\b.*:|\([\d,]+ rows?\b")


class Layout:
    """The column names of a file, and its data rows. What is left out goes into `notes`."""

    def __init__(
        self,
        name: str,
        rows: Iterable[list[str]],
        notes: list[str],
        header: int | None = None,
        keep_empty: bool = False,
        merges: Collection[Merge] = (),
        wanted: Collection[str] = (),
        has_strays: bool = False,
    ) -> None:
        self.name, self.notes = name, notes
        rest = self._without_empty(rows, keep_empty)
        head = list(islice(rest, ROWS_SURVEYED + (header or 0)))
        if not head:
            raise DSAgentError(f"{name} is empty. Export or download it again.")
        check_columns(name, max(len(row.cells) for row in head))
        self._numeric = numeric_columns(head)
        self._heading: list[list[str]] = []
        self._header, body = self._split(Headings(head, self._numeric, merges, wanted), header)
        if not body:
            raise DSAgentError(f"{name} has column names but no rows. Export it again.")
        self.columns = self._names(body, has_strays)
        self._body = chain(body, rest)

    def rows(self) -> Iterator[Row]:
        """Yield the data rows, none with a value beyond the last column."""
        width = len(self.columns)
        short, repeats, comments = [], [], []
        for row in self._noting_headings(self._without_footer(self._body)):
            if row.cells in self._heading:
                repeats.append(row.number)
                continue
            if len(row.cells) < width and row.cells[0].startswith("# "):
                comments.append(row)
                continue
            if row.cells == [""] and width > 1:
                continue  # a line of spaces, which is no row
            if len(row.cells) > width and max(row.filled, default=0) >= width:
                raise DSAgentError(
                    f"Row {row.number:,} of {self.name} has {len(row.cells)} fields, but the "
                    f"header has {width}: {quoted(row)}. Put quotes around any value that holds "
                    "the separator, or set --sep or --header."
                )
            if len(row.cells) < width and any(self._header[len(row.cells) :]):
                short.append(row.number)
            yield row
        if comments:
            self._note_skipped(comments, "as comments")
        if repeats:
            self.notes.append(f"Skipped {which_rows(repeats)}: the column names again.")
        if short:
            self.notes.append(
                f"Kept {which_rows(short)} with too few fields. Values there may be shifted."
            )

    def _noting_headings(self, rows: Iterable[Row]) -> Iterator[Row]:
        """Point out a row of words after an empty row, where the table has numbers."""
        last, found = 0, []
        for row in rows:
            is_set_off = 0 < last < row.number - 1 and row.cells not in self._heading
            if is_set_off and words_in(row, self._numeric) and not numbers_in(row, self._numeric):
                found.append(row)
            last = row.number
            yield row
        if found:
            self.notes.append(
                f"Kept {which_rows([row.number for row in found])}, which may start another "
                f"table: {quoted(found[0])}. If so, save each table by itself."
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

    def _split(self, headings: Headings, header: int | None) -> tuple[list[str], list[Row]]:
        """Return the names in the heading, if there is one, and the rows below."""
        head = headings.head
        if header is None:
            at = headings.named_row() or header_position(head, self._numeric)
        elif (at := next((i for i, r in enumerate(head) if r.number == header + 1), -1)) < 0:
            raise DSAgentError(f"{self.name} has nothing in row {header} (from 0). Set --header.")
        is_bare = (
            header is None and not headings.names_wanted(at) and is_data(head[at], self._numeric)
        )
        start, end, body = (
            (at, at, at) if is_bare else headings.around(at, alone=header is not None)
        )
        if above := [row for row in head[:start] if row.filled]:
            self._note_skipped(above, "above the table", " --header names another start.")
        if is_bare:
            self.notes.append(
                f"Numbered the columns from 0, since row {head[at].number} holds data and no "
                f"names. If it does hold names, set --header {head[at].number - 1}."
            )
            return [], head[at:]
        if end > start + 1:
            self.notes.append(
                f"Joined the headings in rows {head[start].number} to {head[end - 1].number}. "
                "--header names one row instead."
            )
        if units := [row for row in head[end:body] if row.filled]:
            self._note_skipped(units, "as units")
        self._heading = [row.cells for row in head[start:body] if row.filled]
        return headings.known_names(start, end), head[body:]

    def _names(self, body: list[Row], has_strays: bool) -> list[str]:
        cells = self._header or [str(i) for i in range(max(len(row.cells) for row in body))]
        if _has_row_names(body, len(cells), has_strays):
            cells = ["", *cells]
            self.notes.append("The heading is one name short, so the first column has none.")
        names: dict[str, None] = {}
        renamed = []
        for position, cell in enumerate(cells):
            name = written = composed(cell.strip()) or f"Unnamed: {position}"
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
        which = which_rows([row.number for row in rows])
        self.notes.append(f"Skipped {which} {where}: {quoted(rows[0])}.{remedy}")


def _has_row_names(body: list[Row], width: int, has_strays: bool) -> bool:
    """R gives its column of row names no name, and no empty field either."""
    if not all(len(row.cells) == width + 1 and row.cells[-1] for row in body):
        return False
    firsts = [row.cells[0] for row in body]
    return firsts[:3] == ["1", "2", "3"] or (not has_strays and len(set(firsts)) == len(firsts))


def _footer_position(tail: list[Row], numeric: set[int]) -> int:
    """Find the last run of nearly empty rows, and call it a footer if any of it is unlike data."""
    fullest = sorted(len(row.filled) for row in tail)[len(tail) // 2 :]
    most = median(fullest) / 2
    start = len(tail)
    while (
        start > 1
        and len(tail[start - 1].filled) <= most
        and not numbers_in(tail[start - 1], numeric)
    ):
        start -= 1
    double_spaced = tail[start - 1].number - tail[0].number > 1.5 * start
    for i in range(start, len(tail)):
        if tail[i].number > tail[i - 1].number + 1 and not double_spaced:
            return i  # set off by an empty row
    remarks = (_is_remark(row, tail[:start], numeric) for row in tail[start:])
    return start if any(remarks) else len(tail)


def _is_remark(row: Row, data: list[Row], numeric: set[int]) -> bool:
    if words_in(row, numeric):
        return True
    for position, text in row.filled.items():
        above = [other.cells[position].strip() for other in data if position < len(other.cells)]
        is_prose = len(text.split()) > 3 and len(text) > 1.5 * max(map(len, above), default=0)
        is_marked = REMARK.match(text) and not is_gap(text) and not any(map(REMARK.match, above))
        if is_prose or is_marked:
            return True
    return False


def _is_total(row: Row, data: list[Row]) -> bool:
    position, text = next(iter(row.filled.items()), (0, ""))
    return bool(TOTAL.fullmatch(text)) and all(other.filled.get(position) != text for other in data)
