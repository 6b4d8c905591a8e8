"""The queue behind every executor: priorities, shared values, cancelling, replacing workers."""

import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, Future
from dataclasses import dataclass, field
from typing import Any, Protocol

import cloudpickle

from ..runtime.errors import DSAgentError
from .child import open_reply
from .executor import Job, WorkerFailure
from .janitor import Janitor
from .machine import worker_environment
from .parcel import Parcel, pack, to_frames

KEYS_KEPT = 4
IDLE_SECONDS = 120.0
CLOSE_SECONDS = 5
LOSSES_FORGIVEN = 2


class WorkerLost(WorkerFailure):
    """A machine went away through no known fault of its job, which can run elsewhere."""


@dataclass(eq=False)
class Ticket:
    """A job as a worker needs it: pickled, and holding on to its shared value."""

    call: bytes
    shared: str
    parcel: Parcel
    seconds: float
    priority: float = 0
    affinity: int = 0
    losses: int = 0
    stop: threading.Event = field(default_factory=threading.Event)


class Worker(Protocol):
    """Fills one slot. The pool closes and replaces it after any exception."""

    @property
    def alive(self) -> bool: ...

    def wait_until_ready(self, stopped: Callable[[], bool]) -> None: ...

    def run(self, ticket: Ticket) -> bytes: ...

    def close(self) -> None: ...


class Pool:
    """An `Executor` with one thread per slot. Subclasses say how a worker is started."""

    def __init__(self, slots: int, idle_seconds: float = IDLE_SECONDS) -> None:
        self.slots = slots
        self.closed = False
        self._janitor = start_janitor()
        self._idle_seconds = idle_seconds
        self._changed = threading.Condition()
        self._parcels: dict[str, Parcel] = {}
        self._queued: dict[Future[Any], Ticket] = {}
        self._running: dict[Future[Any], Ticket] = {}
        self._free: set[int] = set()
        self._warm_until = 0.0
        self._threads = [
            threading.Thread(target=self._serve, args=[slot], name="dsagent-slot", daemon=True)
            for slot in range(slots)
        ]
        for thread in self._threads:
            thread.start()

    def _start_worker(self, slot: int) -> Worker:
        raise NotImplementedError

    def warm_up(self) -> None:
        """Start any missing workers now, so that they are ready by the first job."""
        with self._changed:
            self._warm_until = time.monotonic() + min(1, self._idle_seconds)
            self._changed.notify_all()

    def share(self, key: str, value: object) -> None:
        self._keep(key, self._parcels.get(key) or pack(to_frames(value), self._janitor.folder))

    def submit(self, job: Job) -> Future[Any]:
        call = cloudpickle.dumps((job.function, job.argument))
        if self.closed:
            raise RuntimeError("This executor is closed.")
        if not (parcel := self._parcels.get(job.shared)):
            raise KeyError(f"{job.shared!r} is not among the latest {KEYS_KEPT} shared keys.")
        return self._enqueue(
            Ticket(call, job.shared, parcel, job.seconds, job.priority, job.affinity)
        )

    def cancel(self, futures: Iterable[Future[Any]]) -> None:
        # Queued jobs go first, or a freed worker would start one.
        for future in [future for future in list(futures) if not future.cancel()]:
            with self._changed:
                if ticket := self._running.get(future):
                    ticket.stop.set()
                between_workers = ticket and self._queued.pop(future, None)
            if between_workers:
                future.set_exception(CancelledError())

    def close(self) -> None:
        with self._changed:
            self.closed = True
            unfinished = [*self._queued, *self._running]
            self._parcels.clear()
            self._changed.notify_all()
        self.cancel(unfinished)
        deadline = time.monotonic() + CLOSE_SECONDS
        for thread in self._threads:
            if thread is not threading.current_thread():
                thread.join(max(0, deadline - time.monotonic()))
        self._janitor.close()

    def _keep(self, key: str, parcel: Parcel) -> None:
        with self._changed:
            others = [item for item in self._parcels.items() if item[0] != key]
            self._parcels = dict([*others, (key, parcel)][-KEYS_KEPT:])

    def _enqueue(self, ticket: Ticket) -> Future[Any]:
        future: Future[Any] = Future()
        future.add_done_callback(self._forget)
        with self._changed:
            self._queued[future] = ticket
            self._changed.notify_all()
        if self.closed:
            future.cancel()
        return future

    def _requeue(self, future: Future[Any], ticket: Ticket) -> bool:
        """Put a lost worker's job first in line, unless it was cancelled or keeps losing them."""
        with self._changed:
            ticket.losses += 1
            if ticket.stop.is_set() or ticket.losses > LOSSES_FORGIVEN:
                return False
            self._queued = {future: ticket} | self._queued
            self._changed.notify_all()
            return True

    def _open(self, reply: bytes) -> Any:
        return open_reply(reply)

    def _forget(self, future: Future[Any]) -> None:
        with self._changed:
            self._running.pop(future, None)
            if self._queued.pop(future, None):
                # Only this wakes those who `wait` for a cancelled future.
                future.set_running_or_notify_cancel()

    def _serve(self, slot: int) -> None:
        while self._wait_for_demand():
            try:
                self._employ(slot)
            except CancelledError:
                continue
            except (WorkerFailure, OSError) as error:
                # No worker could start. Failing a job per attempt reports it, and ends.
                self._warm_until = 0
                if taken := self._take(slot, patience=0):
                    taken[0].set_exception(WorkerFailure(str(error)))

    def _wait_for_demand(self) -> bool:
        with self._changed:
            self._changed.wait_for(
                lambda: self.closed or self._queued or time.monotonic() < self._warm_until
            )
            return not self.closed

    def _employ(self, slot: int) -> None:
        """Run jobs on one worker until it fails, idles too long or the pool closes."""
        worker = self._start_worker(slot)
        try:
            worker.wait_until_ready(lambda: self.closed)
            while self._run_next(slot, worker):
                pass
        finally:
            worker.close()

    def _run_next(self, slot: int, worker: Worker) -> bool:
        if not (taken := self._take(slot, self._idle_seconds, lambda: worker.alive)):
            return False
        future, ticket = taken
        try:
            reply = worker.run(ticket)
        except Exception as error:  # noqa: BLE001 - raised again by the future
            if not (isinstance(error, WorkerLost) and self._requeue(future, ticket)):
                future.set_exception(error.with_traceback(None))
            return False
        try:
            value = self._open(reply)
        except Exception as error:  # noqa: BLE001 - raised again by the future
            future.set_exception(error.with_traceback(None))
        else:
            future.set_result(value)
        return True

    def _take(
        self, slot: int, patience: float, able: Callable[[], bool] = lambda: True
    ) -> tuple[Future[Any], Ticket] | None:
        """Wait for this slot's next job and mark it as running."""
        with self._changed:
            self._free.add(slot)
            try:
                while self._changed.wait_for(lambda: self.closed or self._choose(slot), patience):
                    future = self._choose(slot)
                    if self.closed or future is None or not able():
                        break
                    ticket = self._queued.pop(future)
                    if future.running() or future.set_running_or_notify_cancel():
                        self._running[future] = ticket
                        return future, ticket
                return None
            finally:
                self._free.discard(slot)
                self._changed.notify_all()

    def _choose(self, slot: int) -> Future[Any] | None:
        """Of the most urgent jobs, pick this slot's own, else one whose own slot is busy."""
        urgent = min((ticket.priority for ticket in self._queued.values()), default=0)
        homes = {
            future: ticket.affinity % self.slots
            for future, ticket in self._queued.items()
            if ticket.priority == urgent
        }
        own = (future for future, home in homes.items() if home == slot)
        stray = (future for future, home in homes.items() if home not in self._free)
        return next(own, None) or next(stray, None)


def start_janitor() -> Janitor:
    try:
        return Janitor(worker_environment())
    except OSError as error:
        raise DSAgentError(
            f"The workers could not be set up: {error}. They need a temporary folder: "
            "free some disk space, or point TMPDIR at a folder that has room."
        ) from error
