"""Workers on this machine. Importing this module loads no numerical library."""

import atexit
import threading
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

from .executor import Executor
from .interrupts import never_losing_interrupts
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
        self._memory = MemoryBudget(slots, memory_limit_gib)
        self._preload = preload
        super().__init__(slots, idle_seconds)

    def _start_worker(self, slot: int) -> Worker:
        return WorkerProcess(slot, self._janitor.folder, self._memory, self._preload)


Settings = tuple[int | None, float | None]

# Workers take seconds to start, so runs share them. A pool that a thread holds is left alone.
_lock = threading.RLock()
_pools: dict[Settings, LocalExecutor] = {}
_holds: Counter[tuple[Settings, int]] = Counter()


def local_executor(jobs: int | None = None, memory_limit_gib: float | None = None) -> Executor:
    """Return the pool for these settings at once, while its workers start in the background.

    A pool is replaced after `close`, so ask for it, and share the data, before each batch of
    jobs. The memory limit is for each worker.
    """
    settings = jobs, memory_limit_gib
    with _lock:
        if settings not in _pools or _pools[settings].closed:
            _close_all_but({held for held, _ in +_holds})
            _pools[settings] = LocalExecutor(*settings)
        _pools[settings].warm_up()
        return _pools[settings]


@contextmanager
def holding(jobs: int | None, memory_limit_gib: float | None) -> Iterator[None]:
    """Keep other threads from closing the pool for these settings."""
    hold = Counter([((jobs, memory_limit_gib), threading.get_ident())])
    with _lock:
        _holds.update(hold)
    try:
        yield
    finally:
        with _lock:
            _holds.subtract(hold)


@contextmanager
def closing_on_interrupt() -> Iterator[None]:
    """Leave no worker behind if the user interrupts this block."""
    try:
        with never_losing_interrupts():
            yield
    except KeyboardInterrupt:
        close_local_executor()
        raise


def close_local_executor() -> None:
    """End the workers that no other thread is using."""
    with _lock:
        _close_all_but({held for held, thread in +_holds if thread != threading.get_ident()})


@atexit.register
def _close_all_but(held: Collection[Settings] = ()) -> None:
    for settings in [each for each in _pools if each not in held]:
        _pools[settings].close()
        del _pools[settings]  # only now, so that a close that was interrupted is taken up again
