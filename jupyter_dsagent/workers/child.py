"""The program that a worker process runs, and the messages that it exchanges with its owner."""

import contextlib
import faulthandler
import gc
import importlib
import os
import pickle
import signal
import sys
import traceback
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NoReturn

import cloudpickle

from ..plans.own_modules import Loaded
from .executor import WorkerFailure
from .janitor import kill_descendants, trace_file
from .parcel import Parcel

LONGEST_TIMER = 1e6


@dataclass(frozen=True)
class Request:
    """A pickled (function, argument), with the shared value if the worker lacks it."""

    call: bytes
    seconds: float
    shared: str
    parcel: Parcel | None
    keep: tuple[str, ...]
    search_path: list[str]
    directory: str


def send(pipe: IO[bytes], message: object) -> None:
    pickle.dump(message, pipe, protocol=5)
    pipe.flush()


def open_reply(reply: bytes) -> Any:
    """Return what the job returned, or raise what it raised."""
    value, error = pickle.loads(reply)
    if error is not None:
        raise error
    return value


def main(folder: str, preload: str) -> None:
    """Send our process id when we are ready; then say when each job starts and how it ended."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    trace = trace_file(Path(folder), os.getpid()).open("a")
    _silence_streams()
    _report_deaths(trace)
    _volunteer_to_die_first()
    _preload(preload.split())
    send(replies, os.getpid())
    values: dict[str, Any] = {}
    loaded = Loaded()
    while requests.peek(1):
        loaded.forget_if_edited()
        reply = _answer(pickle.load(requests), values, replies, trace)
        _end_children()
        loaded.note_new()
        send(replies, reply)
        del reply  # a fitted forest must not stay through the next job


def _preload(modules: list[str]) -> None:
    # What the libraries make stays for good, so the collector need never look at it.
    gc.disable()
    for module in modules:
        # Only a head start: a job that needs a broken library meets the error itself.
        with contextlib.suppress(Exception):
            importlib.import_module(module)
    gc.freeze()
    gc.enable()


def _answer(request: Request, values: dict[str, Any], replies: IO[bytes], trace: IO[str]) -> bytes:
    try:
        function, argument = _prepare(request, values)
        send(replies, None)
        # This timer needs no interpreter lock, so it also stops a loop inside compiled code.
        seconds = min(max(request.seconds, 0.001), LONGEST_TIMER)
        faulthandler.dump_traceback_later(seconds, file=trace, exit=True)
        return cloudpickle.dumps((function(values[request.shared], argument), None))
    except Exception as error:  # noqa: BLE001 - raised again by the job's future
        return _pickled_error(error)
    except BaseException as error:
        trace.writelines(reversed(traceback.format_tb(error.__traceback__)))
        trace.write(f"Raised: {error!r}\n")
        trace.flush()
        raise
    finally:
        faulthandler.cancel_dump_traceback_later()


def _prepare(request: Request, values: dict[str, Any]) -> Any:
    sys.path[:] = request.search_path
    os.chdir(request.directory)
    for key in values.keys() - request.keep:
        del values[key]
    if request.parcel is not None:
        values[request.shared] = request.parcel.open()
    return pickle.loads(request.call)


def _end_children() -> None:
    """Listing them reads the whole process table, so first ask whether there is any."""
    with contextlib.suppress(ChildProcessError):
        if sys.platform == "linux":
            os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        kill_descendants(os.getpid())


def _pickled_error(error: Exception) -> bytes:
    stack = "".join(traceback.format_tb(error.__traceback__))
    try:
        error.add_note(f"In the worker:\n{stack}")
        reply = cloudpickle.dumps((None, error))
        pickle.loads(reply)
    except Exception:  # noqa: BLE001 - the error cannot travel, but its words can
        return pickle.dumps((None, WorkerFailure(f"{type(error).__name__}: {error}")))
    return reply


def _silence_streams() -> None:
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(nowhere, descriptor)


def _report_deaths(trace: IO[str]) -> None:
    """Leave the stack in the trace file on a crash, on `os._exit`, and when the owner asks."""
    faulthandler.enable(trace)
    leave = os._exit
    worker = os.getpid()

    def leave_with_stack(status: int) -> NoReturn:
        if os.getpid() == worker:
            faulthandler.dump_traceback(trace)
        leave(status)

    os._exit = leave_with_stack
    if sys.platform != "win32":
        import resource

        faulthandler.register(signal.SIGUSR1, trace, chain=True)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def _volunteer_to_die_first() -> None:
    """If memory runs out between two checks, have Linux kill us and not the kernel."""
    with contextlib.suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
