"""From a path to bytes or text."""

import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import IO

import chardet
from xopen import xopen

from ..errors import DSAgentError, listed, suggest
from . import old_chardet
from .limits import check_size, check_unpacked

BLOCK = 2**20
BYTES_DETECTED = 2**27
WESTERN = "Windows-1252"
NEIGHBOURS = ("Windows-1250", "Windows-1254")  # one telling letter is fair evidence for these
# How far chardet's best guess is ahead of Windows-1252, the commonest code page.
NO_LEAD, CLEAR_LEAD = 0.01, 0.02
FOREIGN_WORD = re.compile(rb"\w{0,20}[\x80-\xff][\w\x80-\xff]{0,20}")
FORMATS = {
    **dict.fromkeys((".csv", ".tsv", ".tab"), "text"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "workbook"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".feather", ".arrow", ".ipc"), "feather"),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), "json"),
    **dict.fromkeys((".dta", ".sav", ".zsav", ".por", ".sas7bdat", ".xpt"), "statistics"),
    ".arff": "arff",
}
COMPRESSED = {".gz", ".bz2", ".xz", ".zst"}
PACKED = {*COMPRESSED, ".zip"}


def is_table_file(path: Path) -> bool:
    return not path.name.startswith((".", "~$")) and path.suffix.lower() in {*FORMATS, *PACKED}


def check_file(path: Path) -> None:
    """Refuse a file that is missing, empty or too large, before any of it is parsed."""
    if path.is_dir():
        raise DSAgentError(f"{path} is a folder. Name one of its files.")
    if not path.is_file():
        tables = [other.name for other in path.parent.glob("*") if is_table_file(other)]
        hint = suggest(path.name, sorted(tables)) if tables else "Check the path."
        raise DSAgentError(f"There is no file {path}. {hint}")
    size = path.stat().st_size
    if not size:
        raise DSAgentError(f"{path.name} is empty. Export or download it again.")
    check_size(path.name, size)
    if path.suffix.lower() in PACKED:
        unpacked = 0
        for block in _blocks(path):
            unpacked += len(block)
            check_unpacked(path.name, size, unpacked)


def format_of(path: Path) -> str:
    """Name the format by the suffix under any packing. An unknown suffix means delimited text."""
    return FORMATS.get(suffix_of(path), "text")


def suffix_of(path: Path) -> str:
    inner = PurePath(path.stem) if path.suffix.lower() in COMPRESSED else path
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            inner = PurePath(_only_member(path, archive).filename)
    # Browsers save "iris.arff" as "iris.arff.txt".
    return PurePath(inner.name.lower().replace(".arff.txt", ".arff")).suffix


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """Open a file, unpacking it on the way."""
    try:
        if path.suffix.lower() == ".zip":
            with zipfile.ZipFile(path) as zipped, zipped.open(_only_member(path, zipped)) as stream:
                yield stream
        else:
            is_compressed = path.suffix.lower() in COMPRESSED
            with xopen(path, "rb", threads=0) if is_compressed else path.open("rb") as stream:
                yield stream
    except OSError as error:
        raise _unreadable(path, error) from error


def read_bytes(path: Path) -> io.BytesIO:
    """Return a whole file, unpacked, for a reader that must seek in it."""
    with open_bytes(path) as stream:
        return io.BytesIO(stream.read())


def detect_encoding(path: Path) -> tuple[str, list[str]]:
    """Return the encoding, and sentences on what was assumed."""
    with open_bytes(path) as stream:
        content = stream.read(BYTES_DETECTED + BLOCK)
    if old_chardet.is_installed():
        ranked = {old_chardet.detect(content): 1.0}
    else:
        era = chardet.EncodingEra.MODERN_WEB
        guesses = chardet.detect_all(content, True, encoding_era=era, max_bytes=BYTES_DETECTED)
        ranked = {guess["encoding"]: guess["confidence"] for guess in guesses}
    if (best := next(iter(ranked))) is None:
        raise DSAgentError(
            f"{path.name} is a binary file, not a table of text. Save it as CSV, or give it the "
            "suffix of its format (.xlsx, .parquet, .feather, .zip), or name its --encoding."
        )
    if best.lower().startswith(("utf", "ascii")):
        return best, []
    lead = ranked[best] - ranked.get(WESTERN, -1.0)
    # It takes a lone "£" or "ñ" for Thai or Baltic. Other scripts' letters come in runs.
    is_idle = (
        lead < NO_LEAD and best not in NEIGHBOURS and not re.search(rb"[\x80-\xff]{2}", content)
    )
    found, rival = (WESTERN, best) if is_idle else (best, WESTERN)
    note = f"Read the text as {found}. --encoding names another."
    return found, [note + _sample(content, found, rival) if lead < CLEAR_LEAD else note]


def _sample(content: bytes, found: str, rival: str) -> str:
    """Show a word as it was read, at best one that the rival reads otherwise."""
    words = dict.fromkeys(FOREIGN_WORD.findall(content[:BLOCK]))
    pairs = [(word.decode(found, "replace"), word.decode(rival, "replace")) for word in words]
    for read, other in pairs:
        if read != other:
            return f" This guess gives {read!r}, and {rival} gives {other!r}."
    return f" This guess gives {pairs[0][0]!r}." if pairs else ""


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[IO[str]]:
    with open_bytes(path) as stream:
        try:
            text = io.TextIOWrapper(stream, encoding)
        except LookupError as error:
            raise DSAgentError(
                f"There is no text encoding {encoding!r}. Try utf-8, cp1252 or utf-16."
            ) from error
        try:
            yield text
        except UnicodeError as error:
            raise DSAgentError(
                f"{path.name} is not all {encoding}: {error}. Name its --encoding, or save it "
                "again as UTF-8."
            ) from error


def read_text(path: Path) -> str:
    with open_text(path, detect_encoding(path)[0]) as text:
        return text.read()


def _blocks(path: Path) -> Iterator[bytes]:
    try:
        with open_bytes(path) as stream:
            while block := stream.read(BLOCK):
                yield block
    except DSAgentError:
        raise
    except Exception as error:  # each decompressor has errors of its own
        raise _unreadable(path, error) from error


def _unreadable(path: Path, error: Exception) -> DSAgentError:
    return DSAgentError(
        f"{path.name} could not be read: {error}. Check that it is whole and yours to read."
    )


def _only_member(path: Path, archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    files = [
        member
        for member in archive.infolist()
        if not member.is_dir() and not PurePath(member.filename).name.startswith(".")
    ]
    tables = [member for member in files if is_table_file(Path(member.filename))] or files
    if len(tables) != 1:
        raise DSAgentError(
            f"{path.name} holds {listed(member.filename for member in tables) or 'nothing'}, "
            "not one table. Unpack it, and name a file or the folder."
        )
    if tables[0].flag_bits & 1:
        raise DSAgentError(f"{path.name} has a password. Unpack it, and name the file.")
    return tables[0]
