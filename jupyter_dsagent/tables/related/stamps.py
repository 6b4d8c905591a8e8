"""Find the columns of dates, and propose the one that says when a row became known."""

import pandas as pd

from ...runtime import coercion
from ...runtime.related.clocks import spread, written_dates
from .links import words_of

RECORDED = frozenset({"known", "recorded", "loaded", "inserted", "ingested", "logged", "reported"})
HAPPENED = frozenset({"created", "placed", "opened", "event", "snapshot", "as", "asof", "cutoff"})
TIMES = frozenset(
    {"time", "timestamp", "date", "datetime", "ts", "at", "day", "week", "month", "year"}
)
# These say nothing of when a row was written.
NO_STAMP = frozenset(
    {"birth", "birthday", "birthdate", "born", "dob", "due", "expiry", "expires", "expiration"}
    | {"end", "until", "to"}
)


def date_columns(frame: pd.DataFrame) -> list[str]:
    return [name for name, column in frame.items() if _holds_dates(column)]


def _holds_dates(column: pd.Series) -> bool:
    values = spread(coercion.plain_values(column), 500)
    found = coercion.type_of(values)
    return written_dates(values) is not None if found == "text" else found == "datetime"


def numbered_times(frame: pd.DataFrame, main_time: str) -> list[str]:
    """Return the columns that could be on the scale of a main table's numbered time."""
    numbers = frame.select_dtypes("number").columns
    alike = [name for name in numbers if words_of(main_time)[-1:] == words_of(name)[-1:]]
    return alike or [name for name in numbers if not TIMES.isdisjoint(words_of(name))]


def likeliest_stamp(frame: pd.DataFrame, candidates: list[str]) -> str | None:
    """A stamp is there from a row's start, so it has no gaps."""

    def rank(name: str) -> tuple[bool, ...]:
        words = set(words_of(name))
        full = frame[name].notna().mean() > 0.95
        return full, bool(words & RECORDED), bool(words & HAPPENED), words <= TIMES

    usable = [name for name in candidates if NO_STAMP.isdisjoint(words_of(name))]
    return max(usable, key=rank, default=None)
