"""From a file's bytes to text."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import filterfalse, islice
from pathlib import Path
from typing import IO

from ..errors import DSAgentError
from .files import open_bytes

LINES_DETECTED = 1000
PLAIN_LINE = re.compile(rb"[\t\n\r -~]*")
FOREIGN_WORD = re.compile(r"\w{0,20}[^\0-\x7f]\w{0,20}")
CONTROL = re.compile(r"[\x01-\x08]")
# These belong to no language, so the detector would guess blindly.
SIGNS = "£€¥°²³µ½±®©™‘’“”–—\xa0".encode("windows-1252")
# Hardly any table is saved in these, and a Western one with few accents is often taken for them.
UNLIKELY = [
    *(f"{name}8859-{part}" for name in ("iso", "iso-") for part in (1, 3, 4, 5, 6, 10, 14, 15, 16)),
    *(f"{name}{page}" for name in ("cp", "ibm") for page in (*range(870), 875, 1006, 1026, 1125)),
    *(f"mac{script}" for script in ("roman", "iceland", "latin2", "turkish", "greek", "cyrillic")),
    *("cp1140", "hp-roman8", "johab", "koi8-t", "kz1048", "ptcp154"),
]


def detect_encoding(path: Path) -> tuple[str, list[str]]:
    """Return the encoding, and sentences on what was assumed."""
    from bs4 import UnicodeDammit

    sample = _sample(path)
    likely = ["utf-8", "windows-1252"] if sample.translate(None, SIGNS).isascii() else ["utf-8"]
    found = UnicodeDammit(sample, user_encodings=likely, exclude_encodings=UNLIKELY)
    encoding, text = str(found.original_encoding), found.unicode_markup or ""
    if found.contains_replacement_characters or _is_binary(text):
        raise DSAgentError(
            f"{path.name} is a binary file, or text in an unusual encoding. Save it as CSV, or "
            "give it the suffix of its format (.xlsx, .parquet, .feather, .zip), or name its "
            "--encoding."
        )
    if encoding.startswith("utf") or not (word := FOREIGN_WORD.search(text)):
        return encoding, []
    return encoding, [f"Read the text as {encoding}, giving {word[0]!r}. --encoding names another."]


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
        return text.read().removeprefix("\ufeff")


def _sample(path: Path) -> bytes:
    """Take the first line, and those that are not plain ASCII, which reads alike in all."""
    with open_bytes(path) as stream:
        first = stream.readline() or b"\n"
        lines = b"".join(islice(filterfalse(PLAIN_LINE.fullmatch, stream), LINES_DETECTED))
    sample = first + lines
    return sample + bytes(-len(sample) % 4 if 0 in sample else 0)  # the rest of a wide line end


def _is_binary(text: str) -> bool:
    return len(CONTROL.findall(text)) > max(len(text) / 20, 10)
