"""The rows of a delimited file. CleverCSV finds the dialect, and `csv` reads it."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice, takewhile
from pathlib import Path
from typing import Any

from ..errors import DSAgentError
from .limits import MAX_FIELD_CHARACTERS
from .survey import NUMBER
from .text import open_text

SEPARATORS = ",;\t|"
SAMPLE_CHARACTERS = 30_000
# What psql, MySQL and Markdown draw above and below a heading.
RULE = re.compile(r"(?=[-=+|:,;\s]+\Z).*[-=]{3}")
SPACED_NAMES = re.compile(r'"[^"]*"( "[^"]*")+')
# How exports keep a spreadsheet from dropping the zeros of a code.
TEXT_FORMULA = re.compile(r'="([^"]*)"')


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quotechar: str = '"'
    escapechar: str | None = None
    comments: int = 0  # the lines above the table that start with "#"
    is_quoted: bool = False  # its first name is

    @property
    def has_strays(self) -> bool:
        """Whether a field too many may be a comma in a value that lacks its quotes."""
        return self.delimiter == "," and not self.is_quoted

    def reader(self, lines: Iterable[str], strict: bool = False) -> Any:
        marks = {name: getattr(self, name) for name in ("delimiter", "quotechar", "escapechar")}
        return csv.reader(lines, **marks, skipinitialspace=True, strict=strict)


def detect_dialect(path: Path, encoding: str, sep: str | None) -> Dialect:
    sep = "\t" if sep in ("\\t", "tab") else sep
    if sep is not None and (len(sep) != 1 or sep in '"\r\n'):
        raise DSAgentError(f"sep must be one character, such as ';' or 'tab', not {sep!r}.")
    csv.field_size_limit(max(csv.field_size_limit(), MAX_FIELD_CHARACTERS))
    with open_text(path, encoding) as text:
        sample = text.read(SAMPLE_CHARACTERS) + text.readline(SAMPLE_CHARACTERS)
    lines = _cleaned(sample).rstrip("\n").split("\n")
    if not "".join(lines).strip():
        raise DSAgentError(f"{path.name} is empty. Export or download it again.")
    above = list(takewhile(lambda line: line.startswith("#") or not line, lines))
    above = above if len(above) < len(lines) else []
    table = [line for line in lines[len(above) :] if not RULE.match(line)] or lines
    dialect = _marks(path, table, sep)
    comments = _comments(above, table[0], dialect)
    return replace(dialect, comments=comments, is_quoted=table[0].startswith('"'))


def text_rows(path: Path, encoding: str, dialect: Dialect, notes: list[str]) -> Iterator[list[str]]:
    taken: list[str] = []
    joined: list[int] = []

    def remembered(lines: Iterable[str]) -> Iterator[str]:
        for number, line in enumerate(map(_cleaned, lines)):
            # Further down, "---,---" is a row of gaps.
            is_rule = (number < 2 or "+" in line) and not taken and RULE.match(line)
            taken.append("" if is_rule else line)
            yield taken[-1].removeprefix("# " if not number and dialect.delimiter == " " else "")

    with open_text(path, encoding) as text:
        yield from (_cleaned(line).strip().splitlines() for line in islice(text, dialect.comments))
        reader = dialect.reader(remembered(text))
        try:
            for row in reader:
                if len(taken) > 1:
                    # A quote that never closes would swallow the rows below it without a word.
                    next(dialect.reader(taken, strict=True))
                    if all(line.count(dialect.delimiter) == len(row) - 1 for line in taken):
                        joined.append(dialect.comments + reader.line_num - len(taken) + 1)
                has_formulas = '="' in taken[0]
                taken.clear()
                yield list(map(_without_formula, row)) if has_formulas else row
        except csv.Error as error:
            line = dialect.comments + reader.line_num - len(taken) + 1
            raise DSAgentError(
                f"Line {line:,} of {path.name} has a quote that does not close, or an overlong "
                f"value ({error}). Mend that line."
            ) from error
    if joined:
        notes.append(
            f"A quote joins line {joined[0]:,} to the next, though each is as wide as a row"
            f"{f', and so in {len(joined):,} places' if joined[1:] else ''}. "
            "If they are rows, remove the quotes."
        )


def _marks(path: Path, lines: list[str], sep: str | None) -> Dialect:
    import clevercsv

    found = clevercsv.Sniffer().sniff("\n".join(lines), delimiters=list(sep or SEPARATORS))
    may_be_spaced = not (found and found.delimiter) or SPACED_NAMES.fullmatch(lines[0])
    spaced = Dialect(" ", escapechar="\\" if any('\\"' in line for line in lines) else None)
    if sep is None and may_be_spaced and _is_spaced(lines, spaced):
        return spaced
    if found is None:
        raise DSAgentError(f"The separator of {path.name} is not clear. Name it with --sep.")
    if sep is None and found.delimiter == "," and _is_one_column(lines):
        return Dialect(";")
    escape = "\\" if found.escapechar == "\\" else None
    return Dialect(sep or found.delimiter or ",", found.quotechar or '"', escape)


def _cleaned(text: str) -> str:
    return text.lstrip("\ufeff").replace("\0", "")


def _without_formula(cell: str) -> str:
    return found[1] if (found := TEXT_FORMULA.fullmatch(cell)) else cell


def _comments(above: list[str], first: str, dialect: Dialect) -> int:
    """Count the lines that are comments. The last may belong to the table, as "#id,name" does."""
    [below] = dialect.reader([first])
    is_data = any(NUMBER.fullmatch(cell.strip()) for cell in below)
    for count in range(len(above), 0, -1):
        line = above[count - 1]
        [cells] = dialect.reader([line.removeprefix("# ")])
        may_be_names = is_data and count == len(above)
        if len(cells) != len(below) or (line.startswith(("# ", "##")) and not may_be_names):
            return count
    return 0


def _is_spaced(lines: list[str], spaced: Dialect) -> bool:
    """Tell what R and NumPy write from one column of words. R names no column of row names."""
    names, *rows = spaced.reader(filter(None, map(str.strip, lines)))
    widths = {len(row) for row in rows}
    if len(names) < 2 or widths not in ({len(names)}, {len(names) + 1}):
        return False
    columns = list(zip(*rows, strict=True))
    return lines[0].startswith('"') or any(
        2 * sum(bool(NUMBER.fullmatch(cell)) for cell in column) > len(rows)
        for column in (columns if len(columns) > 2 else columns[1:])  # "12 kg" is one value
    )


def _is_one_column(lines: list[str]) -> bool:
    """Under a single name, the comma in 2,75 is part of a number."""
    name, *values = (line.strip() for line in lines if line)
    is_name = "," not in name and not NUMBER.fullmatch(name)
    is_number = r"[-+]?\d[\d.]*(,\d+)?|[-+]?\d{1,3}(,\d{3})+(\.\d+)?|NA"
    return is_name and all(re.fullmatch(is_number, value) for value in values)
