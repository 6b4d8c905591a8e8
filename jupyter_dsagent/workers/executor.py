"""What the harness needs from whatever runs its jobs."""

from collections.abc import Callable, Iterable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, Protocol


@dataclass(frozen=True)
class Job:
    """One call, `function(shared value, argument)`, that may take up to `seconds`.

    Lower priorities run first. Jobs of equal affinity tend to meet the same worker, and so
    whatever it has cached.
    """

    function: Callable[[Any, Any], Any]
    shared: str
    argument: Any
    seconds: float
    priority: float = 0
    affinity: int = 0


class WorkerFailure(Exception):
    """A job passed a limit or took its process down. The message names the cause."""


class Executor(Protocol):
    """Runs jobs in other processes, `slots` at a time. Every method is thread-safe."""

    slots: int

    def share(self, key: str, value: object) -> None:
        """Make `value` available to jobs that name `key`.

        Only the latest few keys are kept. Sharing a kept key again costs nothing and makes it
        the latest, so a key must always stand for the same value.
        """

    def submit(self, job: Job) -> Future[Any]:
        """Queue a job. Its future raises `WorkerFailure`, or whatever the function raised."""

    def cancel(self, futures: Iterable[Future[Any]]) -> None:
        """Drop queued jobs and kill running ones. Their futures raise `CancelledError`."""

    def close(self) -> None:
        """Cancel every job and end the workers, with any processes that they started."""
