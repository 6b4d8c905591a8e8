"""Rows of text, from delimited files and from workbooks."""

import csv
import io
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import clevercsv
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from ..coercion import spell
from ..errors import DSAgentError, listed, suggest
from .files import open_bytes, open_text
from .limits import MAX_FIELD_CHARACTERS, check_unpacked

SEPARATORS = ",;\t|"
SAMPLE_CHARACTERS = 30_000


def detect_dialect(path: Path, encoding: str, sep: str | None) -> dict[str, Any]:
    """Return the keywords of `csv.reader` for this file."""
    sep = "\t" if sep in ("\\t", "tab") else sep
    if sep is not None and (len(sep) != 1 or sep in '"\r\n'):
        raise DSAgentError(f"sep must be one character, such as ';' or 'tab', not {sep!r}.")
    with open_text(path, encoding) as text:
        sample = text.read(SAMPLE_CHARACTERS) + text.readline(SAMPLE_CHARACTERS)
    sample = sample.replace("\0", "").strip("\ufeff\n")
    if not sample.strip():
        raise DSAgentError(f"{path.name} is empty. Export or download it again.")
    found = clevercsv.Sniffer().sniff(sample, delimiters=list(sep or SEPARATORS))
    if found is None:
        raise DSAgentError(f"The separator of {path.name} is not clear. Name it with --sep.")
    return {
        "delimiter": sep or found.delimiter or ",",
        "quotechar": found.quotechar or '"',
        "escapechar": "\\" if found.escapechar == "\\" else None,
        "skipinitialspace": True,
    }


def text_rows(path: Path, encoding: str, dialect: dict[str, Any]) -> Iterator[list[str]]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_FIELD_CHARACTERS))
    taken: list[str] = []

    def remembered(lines: Iterable[str]) -> Iterator[str]:
        for line in lines:
            taken.append(line.lstrip("\ufeff").replace("\0", ""))
            yield taken[-1]

    with open_text(path, encoding) as text:
        reader = csv.reader(remembered(text), **dialect)
        try:
            for row in reader:
                if len(taken) > 1:
                    # A quote that never closes would swallow the rows below it without a word.
                    next(csv.reader(taken, **dialect, strict=True))
                taken.clear()
                yield row
        except csv.Error as error:
            raise DSAgentError(
                f"Line {reader.line_num - len(taken) + 1:,} of {path.name} has a quote that does "
                f"not close, or an overlong value ({error}). Mend that line."
            ) from error


def sheet_rows(path: Path, sheet: int | str | None, notes: list[str]) -> Iterator[list[str]]:
    with open_bytes(path) as stream:
        content = io.BytesIO(stream.read())
    if zipfile.is_zipfile(content):
        unpacked = sum(member.file_size for member in zipfile.ZipFile(content).infolist())
        check_unpacked(path.name, path.stat().st_size, unpacked)
    content.seek(0)
    try:
        book = CalamineWorkbook.from_filelike(content)
        name = _first_sheet(book, notes) if sheet is None else _named_sheet(book, sheet)
        cells = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
    except CalamineError as error:
        raise DSAgentError(
            f"{path.name} could not be read as a workbook: {error}. Save it again without a "
            "password, or rename it to .csv if it is text."
        ) from error
    return ([spell(value) for value in row] for row in cells)


def _first_sheet(book: CalamineWorkbook, notes: list[str]) -> str:
    shown = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
    ]
    # A cover sheet has one column of prose at most.
    tables = (name for name in shown if book.get_sheet_by_name(name).width > 1)
    chosen = next(tables, (shown or book.sheet_names)[0])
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
