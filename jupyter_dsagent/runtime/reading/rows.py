"""The rows of a delimited file. CleverCSV finds the dialect, and `csv` reads it."""

import csv
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import clevercsv

from ..errors import DSAgentError
from .files import open_text
from .limits import MAX_FIELD_CHARACTERS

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
