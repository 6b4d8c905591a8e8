"""Number the lines in an error as the notebook shows them, below the magic's own line."""

import re

from .blocks import SECTION, Head

TASK = "task"
# How a plan's exception, a worker's death and the task cell's faults name a line.
PLACES = (
    re.compile(r"(?m)^  (?P<part>\w+/[\w-]+), line (?P<line>\d+): "),
    re.compile(r" at line (?P<line>\d+) of (?P<part>\w+/[\w-]+)"),
    re.compile(rf"\bLine (?P<line>\d+) of the (?P<part>{TASK}) cell"),
)


def as_in_cells(message: str, running_cell: str = "") -> str:
    """The running cell may hold several parts, or start with blank lines. Others have one line."""
    above = _lines_above(running_cell)

    def renumbered(place: re.Match[str]) -> str:
        text, (start, end) = place.string, place.span("line")
        number = int(place["line"]) + above.get(place["part"], 1)
        return f"{text[place.start() : start]}{number}{text[end : place.end()]}"

    for pattern in PLACES:
        message = pattern.sub(renumbered, message)
    return message


def _lines_above(cell: str) -> dict[str, int]:
    above = {}
    for number, line in enumerate(cell.split("\n"), 1):
        if (mark := SECTION.match(line)) or line.startswith("%%dsagent"):
            head = Head.of(mark[1] if mark else line)
            above[head.subject or head.kind] = number
    return above
