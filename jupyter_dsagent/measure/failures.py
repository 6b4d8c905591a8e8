"""Say why a plan failed, in terms of the user's cell."""

import contextlib
import re
import traceback
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd
from scipy.sparse import sparray, spmatrix

from ..plans.libraries import remedy
from ..runtime.cells import PlanError

CELL_FILE = re.compile(r"<(\w+/[\w-]+)>")
CAUSE_LENGTH = 600
LINES_SHOWN = 3
COLLECTIONS = (list, tuple, set, frozenset, dict, np.ndarray, pd.Series, sparray, spmatrix)


class PlanRaised(PlanError):
    """A plan's code, or a library that it calls, raised an exception."""


@contextlib.contextmanager
def blaming(name: str) -> Iterator[None]:
    """Turn whatever a plan raises into a `PlanError`, which always survives pickling."""
    try:
        yield
    except PlanError:
        raise
    except Exception as error:  # noqa: BLE001 - plans can raise anything
        raise PlanRaised(describe(error, name)) from None


@contextlib.contextmanager
def blaming_cause(outputs: Callable[[], Sequence[tuple[str, pd.DataFrame]]]) -> Iterator[None]:
    """When a plan raises, name first an earlier one that handed it a column of no plain type.

    `outputs` gives the plans that have been fitted so far, each with what it returned. Such a
    column is no fault in itself, since a later plan may be written for it.
    """
    try:
        yield
    except PlanRaised as error:
        found = [(name, _odd_columns(frame)) for name, frame in outputs()]
        if not found or not found[-1][1]:
            raise
        column, content = next(iter(found[-1][1].items()))
        culprit = next(name for name, columns in found if column in columns)
        raise PlanError(
            f"{culprit} returned {content} in the column {column!r}, and a later plan failed. "
            "Give each row one number or one text, with a column for each part.\n"
            f"{error}"
        ) from None


def _odd_columns(frame: pd.DataFrame) -> dict[str, str]:
    """Say what each column holds that is not numbers, text or dates alone."""
    found = {}
    for name, column in frame.items():
        types = set(map(type, column.dropna())) if column.dtype == object else set()
        if nested := sorted(kind.__name__ for kind in types if issubclass(kind, COLLECTIONS)):
            found[name] = f"a {nested[0]} for each row"
        elif len({issubclass(kind, str) for kind in types}) > 1:
            found[name] = "text mixed with other values"
    return found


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
    if advice := remedy(error):
        cause = f"{cause.rstrip('.')}. {advice}"
    return "\n".join([f"{name} raised {type(error).__name__}: {cause}", *lines[-LINES_SHOWN:]])
