"""One thread of a Dask worker, seen from the client: it fills one slot of the pool."""

import contextlib
import threading
import time
import uuid
from collections.abc import Callable
from concurrent.futures import CancelledError, wait
from dataclasses import dataclass, field
from typing import Any

from . import host
from .executor import WorkerFailure
from .pool import Ticket, WorkerLost
from .threads import in_background

POLL_SECONDS = 0.05
ROLL_CALL_SECONDS = 0.5
EMPTY_SECONDS = 60


@dataclass
class Machine:
    """A Dask worker, and which of its threads our slots have taken."""

    address: str
    lease: host.Lease
    taken: set[int] = field(default_factory=set)
    sending: threading.Lock = field(default_factory=threading.Lock)


class Roster:
    """The cluster's workers as last heard, so that nobody has to wait on the scheduler."""

    def __init__(self, client: Any, memory_limit_gib: float | None, preload: tuple[str, ...]):
        self.client = client
        self.machines: dict[str, Machine] = {}
        self.last_seen = time.monotonic()
        self.closed = threading.Event()
        self._settings = (memory_limit_gib, preload)
        self._lock = threading.Lock()
        self._update(client.nthreads())
        threading.Thread(target=self._follow, name="dsagent-roster", daemon=True).start()

    @property
    def threads(self) -> int:
        return sum(machine.lease.slots for machine in self.machines.values())

    def take_seat(self) -> tuple[Machine, int] | None:
        with self._lock:
            for machine in self.machines.values():
                if free := set(range(machine.lease.slots)) - machine.taken:
                    machine.taken.add(min(free))
                    return machine, min(free)
        return None

    def _follow(self) -> None:
        while not self.closed.wait(ROLL_CALL_SECONDS):
            try:
                self._update(self.client.nthreads())
            except Exception:  # noqa: BLE001 - jobs report a scheduler that stays out of reach
                self.machines = {}

    def _update(self, threads: dict[str, int]) -> None:
        self.machines = {
            address: self.machines.get(address)
            or Machine(address, host.Lease(uuid.uuid4().hex, count, *self._settings))
            for address, count in threads.items()
        }
        if threads:
            self.last_seen = time.monotonic()


class RemoteWorker:
    def __init__(self, roster: Roster) -> None:
        self._roster, self._client = roster, roster.client
        self._seat: int | None = None

    @property
    def alive(self) -> bool:
        return self._roster.machines.get(self._machine.address) is self._machine

    def wait_until_ready(self, stopped: Callable[[], bool]) -> None:
        """Wait for a free thread. After a loss there is none until another worker joins."""
        while not (seat := self._roster.take_seat()):
            if stopped():
                raise CancelledError
            if time.monotonic() - self._roster.last_seen > EMPTY_SECONDS:
                raise WorkerFailure(
                    f"The Dask cluster has had no workers for {EMPTY_SECONDS} s. Start some, "
                    "or leave out --cluster."
                )
            time.sleep(POLL_SECONDS)
        self._machine, self._seat = seat
        with contextlib.suppress(WorkerLost):
            self._watch(lambda: self._ask(host.call, "warm_up"), stopped)

    def run(self, ticket: Ticket) -> bytes:
        name = f"dsagent-{uuid.uuid4().hex}"
        tasks: list[Any] = []
        try:
            reply = self._watch(lambda: self._exchange(name, ticket, tasks), ticket.stop.is_set)
        except (CancelledError, WorkerLost):
            in_background(lambda: self._client.cancel(tasks))
            in_background(lambda: self._ask(host.stop, name))
            raise
        if isinstance(reply, WorkerFailure):
            raise reply
        return reply

    def close(self) -> None:
        if self._seat is not None:
            self._machine.taken.discard(self._seat)

    def _exchange(self, name: str, ticket: Ticket, tasks: list[Any]) -> Any:
        """Offer the job, and send its data if the worker turns out not to have it."""
        job = (name, ticket.call, ticket.shared, ticket.seconds, self._seat)
        while not ticket.stop.is_set():
            if (reply := self._task(tasks, "run", *job)) is not None:
                return reply
            with self._machine.sending:
                if not (ticket.stop.is_set() or self._ask(host.call, "holds", ticket.shared)):
                    content = self._scatter(bytes(ticket.parcel.read()))
                    self._task(tasks, "store", ticket.shared, content, ticket.parcel.spans)
        raise CancelledError

    def _scatter(self, content: bytes) -> Any:
        return self._client.scatter(content, workers=[self._machine.address], hash=False)

    def _task(self, tasks: list[Any], method: str, *arguments: Any) -> Any:
        """Run as a Dask task, which takes one of the worker's threads as others' tasks do."""
        key = f"dsagent-{method}-{uuid.uuid4().hex}"
        machine = self._machine
        task = self._client.submit(
            host.call, machine.lease, method, *arguments, key=key, workers=[machine.address]
        )
        tasks[:] = [task]
        return task.result()

    def _ask(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Run at once, however busy the worker's threads are."""
        address, lease = self._machine.address, self._machine.lease
        return self._client.run(function, lease, *arguments, workers=[address])[address]

    def _watch(self, action: Callable[[], Any], stopped: Callable[[], bool]) -> Any:
        """Wait for a call that Dask would let block for ever on a worker that is gone."""
        outcome = in_background(action)
        while not wait([outcome], POLL_SECONDS).done and self.alive and not stopped():
            pass
        if stopped():
            raise CancelledError
        if outcome.done() and outcome.exception() is None:
            return outcome.result()
        # A broken connection is often noticed before the roll call is.
        deadline = time.monotonic() + 4 * ROLL_CALL_SECONDS
        while self.alive and not stopped() and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
        address = self._machine.address
        if self.alive and outcome.done():
            raise WorkerFailure(f"The Dask worker {address} failed: {outcome.exception()!r}")
        raise WorkerLost(f"The Dask worker {address} was lost while it ran the job.")
