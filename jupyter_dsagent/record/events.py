"""What the loop reports. The progress panel, the terminal and the journal all listen to these.

Listeners are called on the thread that runs the loop.
"""

from collections.abc import Callable
from dataclasses import asdict, dataclass, fields
from typing import Any


@dataclass(frozen=True)
class Started:
    summary: str  # what was understood
    seconds: float  # the budget, with the allowances of a language model and of engines


@dataclass(frozen=True)
class StageStarted:
    stage: str  # one of the four, or "ensemble"


@dataclass(frozen=True)
class Progress:
    """Sent a few times a second."""

    stage: str
    measuring: tuple[str, ...]  # the plans in the workers now
    best: str | None  # the best score so far, formatted
    elapsed: float
    left: float


@dataclass(frozen=True)
class Measured:
    path: str
    status: str
    score: float | None
    elapsed: float  # seconds of search so far


@dataclass(frozen=True)
class Reflected:
    """One line on what a stage kept or dropped."""

    stage: str
    text: str


@dataclass(frozen=True)
class Notice:
    """Something that the user should read: an overrun, a dead server, a full disk."""

    text: str
    is_routine: bool = False


@dataclass(frozen=True)
class Finished:
    elapsed: float
    interrupted: bool
    fitting: float  # the share of the workers' time that went into fitting


Event = Started | StageStarted | Progress | Measured | Reflected | Notice | Finished
Listener = Callable[[Event], None]

# The journal's name for each. These never change, whatever the classes are called.
STORED: dict[str, type[Event]] = {
    "Started": Started,
    "StageStarted": StageStarted,
    "Measured": Measured,
    "Reflected": Reflected,
    "Notice": Notice,
    "Finished": Finished,
}


def event_to_plain(event: Event) -> dict[str, Any]:
    [name] = (name for name, kind in STORED.items() if type(event) is kind)
    return {"name": name, **asdict(event)}


def event_from_plain(values: dict[str, Any]) -> Event:
    """A field that the event has gained takes its default, and one that it has lost is dropped."""
    kind = STORED[values["name"]]
    return kind(**{each.name: values[each.name] for each in fields(kind) if each.name in values})
