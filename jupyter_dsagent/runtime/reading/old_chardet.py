"""Tell an encoding with a chardet from before 7.8. Colab has 5.2, and warns of a newer one.

That version takes seconds for each megabyte, so it is asked only about the lines that tell.
"""

import codecs
import io
import itertools

import chardet

SAMPLE_BYTES = 2**15
SAMPLE_LINES = 500
# It says these of Western text with few accents, and a later line may hold a euro sign.
WESTERN = ("MacRoman", "ISO-8859-1", "ascii")


def is_installed() -> bool:
    return tuple(map(int, chardet.__version__.split(".")[:2])) < (7, 8)


def detect(content: bytes) -> str | None:
    """Return the encoding, or None for what is not text."""
    if b"\0" in (start := content[:SAMPLE_BYTES]):
        found = chardet.detect(start)["encoding"] or ""
        return found if found.lower().startswith(("utf-16", "utf-32")) else None
    if _is_mostly_utf8(content):
        return "utf-8-sig" if content.startswith(codecs.BOM_UTF8) else "utf-8"
    telling = (line for line in io.BytesIO(content) if not line.isascii())
    sample = b"".join(itertools.islice(telling, SAMPLE_LINES))[:SAMPLE_BYTES]
    guess = chardet.detect(sample)["encoding"]
    return "Windows-1252" if guess in WESTERN else guess


def _is_mostly_utf8(content: bytes) -> bool:
    """A few stray bytes are then refused by name, where another encoding would garble the rest."""
    text = content.decode("utf-8", "ignore")
    valid = len(text) - len(text.encode("ascii", "ignore"))
    return valid >= len(content) - len(text.encode())
