"""From a path to its format and its bytes."""

import io
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import IO

from xopen import xopen

from ..errors import DSAgentError, listed, suggest
from .limits import check_size, check_unpacked

BLOCK = 2**20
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
