"""What the loop reports. The progress panel, the terminal and the journal all listen to these.

Listeners are called on the thread that runs the loop.
"""

from collections.abc import Callable
from dataclasses import dataclass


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


@dataclass(frozen=True)
class Finished:
    elapsed: float
    interrupted: bool
    fitting: float  # the share of the workers' time that went into fitting


Event = Started | StageStarted | Progress | Measured | Reflected | Notice | Finished
Listener = Callable[[Event], None]
