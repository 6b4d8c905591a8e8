"""Workers on this machine. Importing this module loads no numerical library."""

import atexit
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from .executor import Executor
from .machine import MemoryBudget, default_slots
from .pool import IDLE_SECONDS, Pool, Worker
from .process import WorkerProcess

PRELOADED = (
    "pandas",
    "sklearn.compose",
    "sklearn.impute",
    "sklearn.linear_model",
    "sklearn.pipeline",
    "sklearn.preprocessing",
    "lightgbm",
)


class LocalExecutor(Pool):
    """Runs jobs in single-threaded child processes, which start on demand and end when idle."""

    def __init__(
        self,
        jobs: int | None = None,
        memory_limit_gib: float | None = None,
        *,
        preload: Sequence[str] = PRELOADED,
        idle_seconds: float = IDLE_SECONDS,
    ) -> None:
        slots = jobs or default_slots()
        self.settings = (jobs, memory_limit_gib)
        self._memory = MemoryBudget(slots, memory_limit_gib)
        self._preload = preload
        super().__init__(slots, idle_seconds)

    def _start_worker(self, slot: int) -> Worker:
        return WorkerProcess(slot, self._janitor.folder, self._memory, self._preload)


_lock = threading.Lock()
_current: LocalExecutor | None = None


def local_executor(jobs: int | None = None, memory_limit_gib: float | None = None) -> Executor:
    """Return this process's pool at once, while its workers start in the background.

    The pool is replaced after `close` and when the settings change, so ask for it, and share
    the data, before each batch of jobs. The memory limit is for each worker.
    """
    global _current
    with _lock:
        if _current is None or _current.closed or _current.settings != (jobs, memory_limit_gib):
            close_local_executor()
            _current = LocalExecutor(jobs, memory_limit_gib)
        _current.warm_up()
        return _current


@contextmanager
def closing_on_interrupt() -> Iterator[None]:
    """Leave no worker behind if the user interrupts this block."""
    try:
        yield
    except KeyboardInterrupt:
        close_local_executor()
        raise


@atexit.register
def close_local_executor() -> None:
    """End this process's pool, if it has one."""
    if _current is not None:
        _current.close()
