"""What runs inside a Dask worker: a local pool that takes jobs and data still pickled.

Plans run in that pool's child processes, because Dask cannot stop a task once it has started.
So limits and crashes behave as they do locally, and no plan takes a Dask worker down.
"""

import threading
from concurrent.futures import CancelledError, Future
from dataclasses import dataclass
from typing import Any

from .executor import WorkerFailure
from .local import LocalExecutor
from .parcel import pack
from .pool import Ticket

ABANDONED_SECONDS = 600


@dataclass(frozen=True)
class Lease:
    """One client's claim on one Dask worker, with all that is needed to start its pool."""

    name: str
    slots: int
    memory_limit_gib: float | None
    preload: tuple[str, ...]


class Host(LocalExecutor):
    """The pool of one lease. It closes when unused, since a killed client never says so."""

    def __init__(self, lease: Lease) -> None:
        super().__init__(lease.slots, lease.memory_limit_gib, preload=lease.preload)
        self._lease = lease
        self._jobs: dict[str, Future[Any] | None] = {}
        self._used = threading.Event()
        threading.Thread(target=self._expire, name="dsagent-lease", daemon=True).start()
        self.warm_up()

    def holds(self, key: str) -> bool:
        return key in self._parcels

    def store(self, key: str, content: bytes, spans: tuple[tuple[int, int], ...]) -> None:
        frames = [memoryview(content)[start:stop] for start, stop in spans]
        self._keep(key, pack(frames, self._janitor.folder))

    def run(self, name: str, call: bytes, key: str, seconds: float, seat: int) -> object:
        """Return the pickled reply, or a WorkerFailure, or None if `key` has to be sent first."""
        with self._changed:
            if name in self._jobs or not (parcel := self._parcels.get(key)):
                return None
            self._keep(key, parcel)
            future = self._enqueue(Ticket(call, key, parcel, seconds, affinity=seat))
            self._jobs[name] = future
        try:
            return future.result()
        except (WorkerFailure, CancelledError) as failure:
            # Returned, because Dask would log a raised one as its own trouble.
            return WorkerFailure(str(failure) or "The Dask worker dropped the job.")
        finally:
            self._used.set()
            del self._jobs[name]

    def stop(self, name: str) -> None:
        """Kill a job, or refuse it should it arrive after this request."""
        with self._changed:
            future = self._jobs.setdefault(name, None)
        self.cancel([future] if future else [])

    def close(self) -> None:
        super().close()
        self._used.set()

    def _open(self, reply: bytes) -> bytes:
        return reply

    def _expire(self) -> None:
        while not self.closed and (self._used.wait(ABANDONED_SECONDS) or self._running):
            self._used.clear()
        release(self._lease)


_lock = threading.Lock()
_hosts: dict[Lease, Host] = {}


def call(lease: Lease, method: str, *arguments: Any) -> Any:
    """Call a method of the lease's pool, which is started if need be."""
    with _lock:
        if lease not in _hosts:
            _hosts[lease] = Host(lease)
        host = _hosts[lease]
    return getattr(host, method)(*arguments)


def stop(lease: Lease, name: str) -> None:
    if host := _hosts.get(lease):
        host.stop(name)


def release(lease: Lease) -> None:
    if host := _hosts.pop(lease, None):
        host.close()
