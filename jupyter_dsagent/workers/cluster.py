"""Workers on a Dask cluster, which needs no disk in common with this machine."""

import atexit
import contextlib
import functools
import importlib.metadata
import platform
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import wait
from typing import Any

from ..runtime.errors import DSAgentError
from . import host
from .executor import Executor
from .local import PRELOADED
from .pool import Pool, Worker
from .remote import RemoteWorker, Roster
from .threads import in_background

CONNECT_SECONDS = 10
# Fitted models come back as pickles and are cached under this machine's versions.
MATCHED = (
    "jupyter_dsagent",
    "cloudpickle",
    "numpy",
    "scipy",
    "pandas",
    "pyarrow",
    "scikit-learn",
    "skrub",
    "lightgbm",
    "xgboost",
    "catboost",
)


class ClusterExecutor(Pool):
    """Has a slot for each thread of the cluster. Jobs of a lost worker run again elsewhere."""

    def __init__(
        self,
        cluster: Any,
        memory_limit_gib: float | None = None,
        *,
        preload: Sequence[str] = PRELOADED,
    ) -> None:
        self.settings = (cluster, memory_limit_gib)
        with contextlib.ExitStack() as stack:
            client = stack.enter_context(_connected(cluster))
            _check_workers(client)
            self._roster = Roster(client, memory_limit_gib, tuple(preload))
            stack.callback(self._roster.closed.set)
            super().__init__(self._roster.threads)
            self._connection = stack.pop_all()

    @property
    def outdated(self) -> bool:
        """Whether a new executor would serve better, with no job the worse for it."""
        threads = self._roster.threads
        return not (self._queued or self._running or 0 < threads <= self.slots)

    def close(self) -> None:
        if self.closed:
            return
        super().close()
        run = self._roster.client.run
        releases = [
            in_background(functools.partial(run, host.release, machine.lease, workers=[address]))
            for address, machine in self._roster.machines.items()
        ]
        wait(releases, timeout=1)
        wait([in_background(self._connection.close)], timeout=0.5)

    def _start_worker(self, slot: int) -> Worker:
        return RemoteWorker(self._roster)


def _connected(cluster: Any) -> contextlib.AbstractContextManager[Any]:
    """Return the user's own client, which stays open, or a new one, which we close."""
    try:
        from distributed import Client
    except ImportError:
        raise DSAgentError(
            "A cluster needs Dask, which is the extra `dask`. Run `pip install distributed`."
        ) from None
    if isinstance(cluster, Client):
        if cluster.status != "running" or cluster.asynchronous:
            raise DSAgentError("The Dask client is closed or asynchronous. Pass a new Client().")
        return contextlib.nullcontext(cluster)
    address = getattr(cluster, "scheduler_address", cluster)
    # Given no address, Dask would start a cluster of its own.
    if not (isinstance(address, str) and address.strip()):
        raise DSAgentError(
            f"cluster must be a Dask scheduler's address or a Client, not {cluster!r}."
        )
    try:
        return contextlib.closing(Client(address, timeout=CONNECT_SECONDS, set_as_default=False))
    except (OSError, ValueError, RuntimeError) as error:
        raise DSAgentError(
            f"No Dask scheduler answered at {address!r}: {error}. Give the address that "
            "`dask scheduler` printed, such as tcp://HOST:8786."
        ) from None


def _check_workers(client: Any) -> None:
    if not client.nthreads():
        raise DSAgentError(
            f"The Dask cluster has no workers. Start some with `dask worker "
            f"{client.scheduler.address}`, or wait for them with `client.wait_for_workers(1)`."
        )
    if differences := _differences(client):
        raise DSAgentError(
            f"The Dask workers' versions differ from this machine's: {'; '.join(differences)}. "
            "Install the same versions on both, and restart the workers."
        )


def _differences(client: Any) -> list[str]:
    # Standard-library functions travel by name, so they run on any worker, however different.
    pythons = client.run(platform.python_version_tuple)
    minor = {address: ".".join(version[:2]) for address, version in pythons.items()}
    found = _compare("Python", ".".join(platform.python_version_tuple()[:2]), minor)
    for package in MATCHED:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            ours = importlib.metadata.version(package)
            theirs = client.run(importlib.metadata.version, package, on_error="return")
            found += _compare(package, ours, theirs)
    return found


def _compare(name: str, ours: str, theirs: Mapping[str, object]) -> list[str]:
    odd: dict[str, list[str]] = {}
    for address, version in theirs.items():
        if version != ours:
            odd.setdefault(version if isinstance(version, str) else "missing", []).append(address)
    return [
        f"{name} is {ours} here but {version} on {addresses[0]}"
        + (f" and {len(addresses) - 1} more" if addresses[1:] else "")
        for version, addresses in odd.items()
    ]


_lock = threading.Lock()
_current: ClusterExecutor | None = None


def cluster_executor(cluster: Any, memory_limit_gib: float | None = None) -> Executor:
    """Return the pool for a scheduler's address or a `distributed.Client`.

    Like `local_executor`, it is reused until it is closed or the settings change.
    """
    global _current
    settings = (cluster, memory_limit_gib)
    with _lock:
        if not _current or _current.closed or _current.outdated or _current.settings != settings:
            close_cluster_executor()
            _current = ClusterExecutor(cluster, memory_limit_gib)
        _current.warm_up()
        return _current


@atexit.register
def close_cluster_executor() -> None:
    """End this process's pool on a cluster, if it has one."""
    if _current is not None:
        _current.close()
