"""Send one table's jobs to the workers and wait for them, from any number of threads."""

import math
import pickle
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, Future, wait
from typing import Any

from ..runtime.cells import PlanError
from ..task.table import Table
from ..workers.executor import Executor, Job
from .jobs import FoldFit, SharedTable
from .race import GivenUp

URGENT = -1
TOO_SLOW = "Too slow for the time left. A larger --budget would measure it."
# Windows delivers an interrupt only between waits.
LONGEST_WAIT = 0.5


class Dispatcher:
    def __init__(self, executor: Callable[[], Executor], timeout: float) -> None:
        self.executor, self.timeout = executor, timeout
        self.fitting_seconds = 0.0
        self._owners: dict[Future[Any], Executor] = {}
        self._lock = threading.Lock()
        self._stopped: set[threading.Thread] = set()

    def submit(
        self,
        table: Table,
        function: Callable[[SharedTable, Any], Any],
        argument: Any,
        priority: int = URGENT,
        timeout: float | None = None,
        affinity: int = 0,
    ) -> Future[Any]:
        job = Job(function, table.key, argument, timeout or self.timeout, priority, affinity)
        rows = table.X, table.truth, table.weights, table.problem, table.split.folds
        shared = SharedTable(*rows, table.task.task_kind, table.context)
        with self._lock:
            if threading.current_thread() in self._stopped:
                raise CancelledError
            executor = self.executor()
            executor.share(table.key, shared)
            try:
                future = executor.submit(job)
            except (TypeError, pickle.PicklingError) as error:
                raise PlanError(
                    f"A notebook value that the plan uses cannot be sent to a worker: {error}. "
                    "Use plain data, such as a DataFrame or a dict, in its place."
                ) from error
            self._owners[future] = executor
        future.add_done_callback(self._account)
        return future

    def gather(self, futures: Sequence[Future[Any]], deadline: float = math.inf) -> list[Any]:
        """Return every job's value, giving the rest up at the first failure or the deadline."""
        try:
            while True:
                left = deadline - time.monotonic()
                done, waiting = wait(futures, min(max(left, 0), LONGEST_WAIT), FIRST_EXCEPTION)
                values = [future.result() for future in futures if future in done]
                if not waiting:
                    return values
                if left <= 0:
                    self._kill(futures)
                    raise GivenUp(TOO_SLOW)
        except BaseException:
            withdraw(futures)
            raise

    def settle(self, seconds: float) -> None:
        """Let running jobs end by themselves, as the other folds of a failed plan soon will."""
        wait([future for future in list(self._owners) if future.running()], seconds)

    def stop(self, threads: Sequence[threading.Thread] = ()) -> None:
        """End all jobs, and refuse any more from these threads, so that their calls return."""
        with self._lock:
            self._stopped = {thread for thread in (*self._stopped, *threads) if thread.is_alive()}
            futures = list(self._owners)
        self._kill(futures)

    def _kill(self, futures: Sequence[Future[Any]]) -> None:
        withdraw(futures)
        for future in futures:
            if executor := self._owners.get(future):
                executor.cancel([future])

    def _account(self, future: Future[Any]) -> None:
        self._owners.pop(future, None)
        succeeded = not future.cancelled() and future.exception() is None
        if succeeded and isinstance(fit := future.result(), FoldFit):
            self.fitting_seconds += fit.seconds


def withdraw(futures: Sequence[Future[Any]]) -> None:
    """Take jobs off the queue. Running ones may finish: killing one costs a worker's start."""
    for future in futures:
        future.cancel()
