"""One worker process, seen from outside: start it, watch its job, and say why it ended.

In a virtual environment on Windows, `sys.executable` is a launcher that runs Python as its child
and holds the same pipes (bpo-35797). So the worker says which process it is, and nothing here
waits for a pipe to close.
"""

import contextlib
import os
import pickle
import queue
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from pathlib import Path
from typing import IO, Any, cast

import psutil

from .child import Request, send
from .executor import WorkerFailure
from .janitor import DETACHED, descendants, kill_descendants, kill_tree, trace_file
from .machine import MemoryBudget, private_memory, worker_environment
from .pool import KEYS_KEPT, Ticket

POLL_SECONDS = 0.05
# Listing children reads the whole process table, so it is done less often.
CHILDREN_SECONDS = 0.5
LOAD_SECONDS = 300
# The worker's own timer comes first, because it records the line that was running.
GRACE_SECONDS = 1
BOOTSTRAP = (
    "import sys; folder, preload, *sys.path[:] = sys.argv[1:]; del sys.argv[1:]; "
    f"from {__package__}.child import main; main(folder, preload)"
)
PLAN_FRAME = re.compile(r'File "<(\w+/[^"]+)>", line (\d+)')


class WorkerProcess:
    """A process that runs one job at a time. It is of no further use after any failure."""

    def __init__(self, slot: int, folder: Path, memory: MemoryBudget, preload: Sequence[str]):
        self._slot, self._folder, self._memory = slot, folder, memory
        self._held: list[str] = []
        self._requests: queue.SimpleQueue[Request | None] = queue.SimpleQueue()
        self._replies: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._startup_errors = tempfile.TemporaryFile()  # noqa: SIM115 - closed by `close`
        self._popen = subprocess.Popen(
            [sys.executable, "-c", BOOTSTRAP, str(folder), " ".join(preload), *_search_path()],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._startup_errors,
            env=worker_environment(),
            **DETACHED,
        )
        self._family = [psutil.Process(self._popen.pid)]
        self._pid = self._popen.pid
        threading.Thread(target=self._carry, name="dsagent-pipe", daemon=True).start()

    @property
    def alive(self) -> bool:
        return self._popen.poll() is None

    @property
    def _trace(self) -> Path:
        return trace_file(self._folder, self._pid)

    def wait_until_ready(self, stopped: Callable[[], bool]) -> None:
        try:
            self._pid = self._next_reply(LOAD_SECONDS, stopped)
        except WorkerFailure as failure:
            self._startup_errors.seek(0)
            errors = self._startup_errors.read().decode(errors="replace")
            cause = errors.strip().rpartition("\n")[2] or failure
            raise WorkerFailure(f"A worker process could not start: {cause}") from None

    def run(self, ticket: Ticket) -> bytes:
        """Return the job's pickled reply. Raise if it is stopped or its process ends."""
        parcel = None if ticket.shared in self._held else ticket.parcel
        others = [key for key in self._held if key != ticket.shared]
        keep = (*others, ticket.shared)[-KEYS_KEPT:]
        self._requests.put(
            Request(
                ticket.call,
                ticket.seconds,
                ticket.shared,
                parcel,
                keep,
                _search_path(),
                str(Path.cwd()),
            )
        )
        self._held = [key for key in keep if key in self._held]
        if unloadable := self._next_reply(LOAD_SECONDS, ticket.stop.is_set):
            return unloadable
        self._held = list(keep)
        return cast(bytes, self._next_reply(ticket.seconds, ticket.stop.is_set))

    def close(self) -> None:
        kill_tree(self._popen.pid)
        self._popen.wait()
        self._startup_errors.close()
        self._requests.put(None)
        self._memory.excess(self._slot, 0)
        with contextlib.suppress(OSError):
            self._trace.unlink()

    def _carry(self) -> None:
        """Do all that can block on a pipe, so that the watcher never does."""
        stdin, stdout = cast(list[IO[bytes]], [self._popen.stdin, self._popen.stdout])
        # A broken pipe means that the process ended, which the watcher sees for itself.
        with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError), stdin, stdout:
            self._replies.put(pickle.load(stdout))
            while request := self._requests.get():
                send(stdin, request)
                while not self._pass_on(stdout):
                    pass

    def _pass_on(self, pipe: IO[bytes]) -> bool:
        """Hand one message to the watcher, and say whether it ends the job."""
        message = pickle.load(pipe)
        self._replies.put(message)
        return message is not None

    def _next_reply(self, seconds: float, stopped: Callable[[], bool]) -> Any:
        started = counted = time.monotonic()
        too_slow = f"passed the time limit of {seconds:.3g} s"
        while not stopped():
            with contextlib.suppress(queue.Empty):
                return self._replies.get(timeout=POLL_SECONDS)
            now = time.monotonic()
            if now - counted > CHILDREN_SECONDS:
                self._family[1:], counted = descendants(self._popen.pid), now
            if not self.alive:
                raise self._failure(self._cause_of_death(too_slow))
            if now - started > seconds + GRACE_SECONDS:
                raise self._halt(too_slow)
            if excess := self._memory.excess(self._slot, sum(map(private_memory, self._family))):
                raise self._halt(excess)
        raise CancelledError

    def _halt(self, cause: str) -> WorkerFailure:
        """Have the process write down its stack as it dies."""
        if sys.platform != "win32":
            kill_descendants(self._pid)
            with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.kill(self._pid, signal.SIGUSR1)
                self._popen.wait(0.5)
        return self._failure(cause)

    def _cause_of_death(self, too_slow: str) -> str:
        trace, status = self._read_trace(), self._popen.returncode
        if trace.startswith("Timeout ("):
            return too_slow
        if raised := re.search(r"^Raised: (.{1,200})", trace, re.MULTILINE):
            return f"raised {raised[1]}"
        if crash := re.search(r"(?:Fatal Python error|Windows fatal exception): (.+)", trace):
            return f"crashed ({crash[1].lower()})"
        if status < 0:
            hint = ", as happens when memory runs out" if status == -signal.SIGKILL else ""
            return f"was killed by signal {-status}{hint}"
        return f"exited with status {status}"

    def _failure(self, cause: str) -> WorkerFailure:
        frame = PLAN_FRAME.search(self._read_trace())
        place = f" at line {frame[2]} of {frame[1]}" if frame else ""
        return WorkerFailure(f"The job {cause}{place}.")

    def _read_trace(self) -> str:
        try:
            return self._trace.read_text(errors="replace")
        except FileNotFoundError:
            return ""


def _search_path() -> list[str]:
    """Return `sys.path`, and where this package was found in case that entry was relative."""
    return [*map(str, sys.path), str(Path(__file__).parents[2])]
