"""From a file's bytes to text."""

import io
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import chain, filterfalse, islice, product
from operator import itemgetter
from pathlib import Path
from typing import IO, Any

from ..errors import DSAgentError
from .files import open_bytes

PLAIN_LINES, FOREIGN_LINES = 100, 1000
PLAIN_LINE = re.compile(rb"[\t\n\r -~]*")
FOREIGN_WORD = re.compile(rb"\w{0,20}[\x80-\xff][\w\x80-\xff]{0,20}")
# Stray bytes, the zeros of UTF-16, and the escapes of Japanese mail.
NOT_UTF8 = re.compile(r"[\udc80-\udcff]|\A.*\n?\0|\x1b\$")
# A few accents fit dozens of code pages, and hardly any table is saved in the others.
USUAL = re.compile(r"(?i)utf|windows|cp874|cp9|shift|euc|gb|big5|koi8-[ru]|iso-2022-jp")
WESTERN = "Windows-1252"
WESTERN_HEAD_START = 0.004  # in chardet's confidence, which a lone "£" gives to Thai


def detect_encoding(path: Path) -> tuple[str, list[str]]:
    """Return the encoding, and sentences on what was assumed."""
    sample = _sample(path)
    # Colab's chardet 5 takes seconds over UTF-8, and no parameter that narrows its choice.
    if not NOT_UTF8.search(sample.decode("utf-8", "surrogateescape")):
        return "utf-8", []
    import chardet

    ranked = sorted(map(_rated, chardet.detect_all(sample)), key=itemgetter(1), reverse=True)
    encoding, best = ranked[0]
    if not encoding:
        raise DSAgentError(
            f"{path.name} is a binary file, or text in an unusual encoding. Save it as CSV, or "
            "give it the suffix of its format (.xlsx, .parquet, .feather, .zip), or name its "
            "--encoding."
        )
    words = [] if encoding.lower().startswith("utf") else FOREIGN_WORD.findall(sample)
    rivals = [name for name, rating in ranked[1:] if rating > best / 2]
    return encoding, [_note(words, encoding, rivals)] if words else []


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
    """Take the lines that are not plain ASCII, and about as many plain ones as context."""
    with open_bytes(path) as stream:
        first, start = stream.readline(), list(islice(stream, PLAIN_LINES))
        lines = filterfalse(PLAIN_LINE.fullmatch, chain(start, stream))
        foreign = list(islice(lines, FOREIGN_LINES))
    plain = islice(filter(PLAIN_LINE.fullmatch, start), len(foreign) + 2)
    sample = b"".join([first, *foreign, *plain])
    return sample + bytes(-len(sample) % 4 if 0 in sample else 0)  # the rest of a wide line end


def _rated(guess: Mapping[str, Any]) -> tuple[str, float]:
    name = guess["encoding"] or ""
    if name in (WESTERN, "ISO-8859-1", "ascii"):  # chardet has not seen the whole file
        return WESTERN, guess["confidence"] + WESTERN_HEAD_START
    return name, guess["confidence"] if USUAL.match(name) else 0.0


def _note(words: list[bytes], encoding: str, rivals: list[str]) -> str:
    """Show a word as it was read, and as the closest guess that differs would read it."""
    for rival, word in product(rivals, dict.fromkeys(words)):
        read, other = (word.decode(name, "replace") for name in (encoding, rival))
        if read != other:
            return (
                f"Read the text as {encoding}, giving {read!r}, but it may be {rival}, "
                f"giving {other!r}. --encoding settles it."
            )
    read = words[0].decode(encoding, "replace")
    return f"Read the text as {encoding}, giving {read!r}. --encoding names another."
