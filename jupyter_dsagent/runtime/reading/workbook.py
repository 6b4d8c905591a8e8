"""The rows of one sheet of a workbook."""

import io
import re
import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from ..coercion import spell
from ..errors import DSAgentError, listed, suggest
from ..frames import matched_columns
from .files import read_bytes
from .headings import Merge
from .limits import check_unpacked

ROWS_SEARCHED = 30
# calamine reports no merged cells of an .ods file.
ODS_PART = r"content\.xml"
ODS_DOWNWARD_MERGE = re.compile(rb'number-rows-spanned="(?!1")')
SHEET_PART = r"xl/worksheets/[^/]+\.xml"
# Libraries that write a formula store nothing, or 0, as its value.
COMPUTED = re.compile(rb"(?:</f>|<f [^>]*/>)<v>(?!0?<)")


class Stored(str):
    """A cell that the workbook holds as a number: its point is never a thousands separator."""


def sheet_rows(
    path: Path, sheet: int | str | None, wanted: Collection[str], notes: list[str]
) -> tuple[Iterator[list[str]], list[Merge]]:
    """Return a sheet's rows, in which a cell that is merged downwards fills each of its rows."""
    content = read_bytes(path)
    with _opened(path, content) as book:
        name = _best_sheet(book, wanted, notes) if sheet is None else _named_sheet(book, sheet)
        ods_parts = list(_parts(content, ODS_PART))
        found = book.get_sheet_by_name(name, load_merged_cells=not ods_parts)
        cells = found.to_python(skip_empty_area=False)
        ranges = [] if ods_parts else found.merged_cell_ranges
    if any(map(ODS_DOWNWARD_MERGE.search, ods_parts)):
        notes.append(
            "Read cells that are merged downwards in their first row only. To have them filled, "
            "save the file as .xlsx."
        )
    if _has_uncomputed_formulas(content):
        notes.append(
            "Some formulas seem never to have been computed, and read as gaps or 0. To compute "
            "them, open the file in a spreadsheet program and save it."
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


def rival_headings(path: Path) -> list[str]:
    """Return the names that head a workbook's sheets, if there are several to choose from."""
    with _opened(path, read_bytes(path)) as book:
        shown = _shown(book)
        sheets = (_values(book, name) for name in (shown if len(shown) > 1 else ()))
        return sorted({name for sheet in sheets if sheet.width > 1 for name in _heading(sheet)})


@contextmanager
def _opened(path: Path, content: io.BytesIO) -> Iterator[CalamineWorkbook]:
    if zipfile.is_zipfile(content):
        unpacked = sum(member.file_size for member in zipfile.ZipFile(content).infolist())
        check_unpacked(path.name, path.stat().st_size, unpacked)
    content.seek(0)
    try:
        yield CalamineWorkbook.from_filelike(content)
    except CalamineError as error:
        raise DSAgentError(
            f"{path.name} could not be read as a workbook: {error}. Save it again without a "
            "password, or rename it to .csv if it is text."
        ) from error


def _has_uncomputed_formulas(content: io.BytesIO) -> bool:
    return any(
        b"</f>" in part and not COMPUTED.search(part) for part in _parts(content, SHEET_PART)
    )


def _parts(content: io.BytesIO, names: str) -> Iterator[bytes]:
    if zipfile.is_zipfile(content):
        archive = zipfile.ZipFile(content)
        yield from (archive.read(name) for name in archive.namelist() if re.fullmatch(names, name))


def _text(value: object) -> str:
    return Stored(spell(value)) if isinstance(value, float) else spell(value)


def _shown(book: CalamineWorkbook) -> list[str]:
    return [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
    ]


def _values(book: CalamineWorkbook, name: str) -> CalamineSheet:
    return book.get_sheet_by_name(name, load_merged_cells=False)


def _heading(sheet: CalamineSheet) -> set[str]:
    """Return what stands in the first wide row, and above it."""
    rows = [{spell(value) for value in row} - {""} for row in sheet.to_python(nrows=ROWS_SEARCHED)]
    # A cover sheet has one column of prose at most, and a glossary has a name to a row.
    widest = max(map(len, rows), default=0)
    heading = next((i for i, row in enumerate(rows) if 2 * len(row) > widest), 0)
    return set().union(*rows[: heading + 1])


def _best_sheet(book: CalamineWorkbook, wanted: Collection[str], notes: list[str]) -> str:
    """Choose the first visible table among those that hold most of the wanted names."""
    shown = _shown(book)
    chosen, most = (shown or book.sheet_names)[0], -1
    for name in shown if len(shown) > 1 else ():
        sheet = _values(book, name)
        held = len(matched_columns(wanted, _heading(sheet)))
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
