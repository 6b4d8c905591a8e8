"""The rows of one sheet of a workbook."""

import io
import re
import zipfile
from collections.abc import Collection, Iterator
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from ..coercion import spell
from ..errors import DSAgentError, listed, suggest
from ..frames import matched_columns
from .files import read_bytes, suffix_of
from .headings import Merge
from .limits import check_unpacked

ROWS_SEARCHED = 30


class Stored(str):
    """A cell that the workbook holds as a number: its point is never a thousands separator."""


def sheet_rows(
    path: Path, sheet: int | str | None, wanted: Collection[str], notes: list[str]
) -> tuple[Iterator[list[str]], list[Merge]]:
    """Return a sheet's rows, in which a cell that is merged downwards fills each of its rows."""
    content = read_bytes(path)
    if zipfile.is_zipfile(content):
        unpacked = sum(member.file_size for member in zipfile.ZipFile(content).infolist())
        check_unpacked(path.name, path.stat().st_size, unpacked)
    content.seek(0)
    try:
        book = CalamineWorkbook.from_filelike(content)
        name = _best_sheet(book, wanted, notes) if sheet is None else _named_sheet(book, sheet)
        found = book.get_sheet_by_name(name)
        cells, ranges = found.to_python(skip_empty_area=False), found.merged_cell_ranges or []
    except CalamineError as error:
        raise DSAgentError(
            f"{path.name} could not be read as a workbook: {error}. Save it again without a "
            "password, or rename it to .csv if it is text."
        ) from error
    if suffix_of(path) == ".ods" and _merges_downwards(content):
        notes.append(
            "Read cells that are merged downwards in their first row only. To have them filled, "
            "save the file as .xlsx."
        )
    merges = [
        Merge(top + 1, bottom + 1, left, min(right, len(cells[top]) - 1))
        for (top, left), (bottom, right) in ranges
        if top < len(cells) and left < len(cells[top])
    ]
    for merge in merges:
        for row in cells[merge.top : merge.bottom]:
            row[merge.left] = cells[merge.top - 1][merge.left]
    return (list(map(_text, row)) for row in cells), merges


def _merges_downwards(content: io.BytesIO) -> bool:
    """Look into an OpenDocument file, whose merged cells calamine does not report."""
    if (
        not zipfile.is_zipfile(content)
        or not (part := zipfile.Path(content, "content.xml")).exists()
    ):
        return False
    return bool(re.search(rb'number-rows-spanned="(?!1")', part.read_bytes()))


def _text(value: object) -> str:
    return Stored(spell(value)) if isinstance(value, float) else spell(value)


def _best_sheet(book: CalamineWorkbook, wanted: Collection[str], notes: list[str]) -> str:
    """Choose the first visible table among those that hold most of the wanted names."""
    shown = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
    ]
    chosen, most = (shown or book.sheet_names)[0], -1
    for name in shown if len(shown) > 1 else ():
        sheet = book.get_sheet_by_name(name)
        rows = [
            {spell(value) for value in row} - {""} for row in sheet.to_python(nrows=ROWS_SEARCHED)
        ]
        # A cover sheet has one column of prose at most, and a glossary has a name to a row.
        widest = max(map(len, rows), default=0)
        heading = next((i for i, row in enumerate(rows) if 2 * len(row) > widest), 0)
        held = len(matched_columns(wanted, set().union(*rows[: heading + 1])))
        if sheet.width > 1 and held > most:
            chosen, most = name, held
        if most == len(wanted):
            break
    if others := [name for name in shown if name != chosen]:
        notes.append(f"Read the sheet {chosen!r}, and not {listed(others)}. --sheet chooses.")
    return chosen


def _named_sheet(book: CalamineWorkbook, sheet: int | str) -> str:
    names = book.sheet_names
    if sheet in names:
        return str(sheet)
    if str(sheet).isdecimal() and int(sheet) < len(names):
        return names[int(sheet)]
    raise DSAgentError(f"There is no sheet {sheet!r}. {suggest(sheet, names)}")
