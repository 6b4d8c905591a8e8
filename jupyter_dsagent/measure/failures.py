"""Say why a plan failed, in terms of the user's cell."""

import contextlib
import re
import traceback
from collections.abc import Iterator

from ..runtime.cells import PlanError

CELL_FILE = re.compile(r"<(\w+/[\w-]+)>")
CAUSE_LENGTH = 600
LINES_SHOWN = 3


@contextlib.contextmanager
def blaming(name: str) -> Iterator[None]:
    """Turn whatever a plan raises into a `PlanError`, which always survives pickling."""
    try:
        yield
    except PlanError:
        raise
    except Exception as error:  # noqa: BLE001 - plans can raise anything
        raise PlanError(describe(error, name)) from None


def describe(error: Exception, name: str) -> str:
    """Return the cause on one line, followed by the lines of the cells that led to it."""
    places = [
        (frame.filename, frame.lineno, frame.line)
        for frame in traceback.extract_tb(error.__traceback__)
    ]
    message = str(error)
    if isinstance(error, SyntaxError):
        places.append((error.filename or "", error.lineno, (error.text or "").strip()))
        message = error.msg
    lines = [
        f"  {match[1]}, line {number}: {text}"
        for filename, number, text in places
        if (match := CELL_FILE.fullmatch(filename))
    ]
    cause = " ".join(message.split())
    if len(cause) > CAUSE_LENGTH:
        cause = cause[:CAUSE_LENGTH] + "…"
    return "\n".join([f"{name} raised {type(error).__name__}: {cause}", *lines[-LINES_SHOWN:]])
