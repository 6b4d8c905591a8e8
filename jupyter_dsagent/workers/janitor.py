"""A scratch folder, and a small process that clears up when its owner ends in any way.

A worker cannot be trusted to notice that the kernel was killed: a plan may hold its interpreter
lock for good. The janitor waits for the pipe from its owner to close, then kills each worker that
has a trace file in the folder, and removes the folder. It runs this file as a script.
"""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import psutil

# Jupyter interrupts the kernel's whole process group, so our processes get groups of their own.
DETACHED: dict[str, Any] = {"start_new_session": True}
if sys.platform == "win32":
    DETACHED = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}


class Janitor:
    """The owner's handle on the folder and the process."""

    def __init__(self, environment: dict[str, str]) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="dsagent-"))
        self._process = subprocess.Popen(
            [sys.executable, "-P", __file__, str(self.folder)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=environment,
            **DETACHED,
        )

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()
        sweep(self.folder)


def trace_file(folder: Path, pid: int) -> Path:
    """Return the file that marks a worker as alive and receives its last stack."""
    return folder / f"{pid}.trace"


def descendants(pid: int) -> list[psutil.Process]:
    try:
        return psutil.Process(pid).children(recursive=True)
    except psutil.NoSuchProcess:
        return []


def kill_descendants(pid: int) -> None:
    for process in descendants(pid):
        with contextlib.suppress(psutil.Error):
            process.kill()


def kill_tree(pid: int) -> None:
    """Kill a worker, its descendants, and the orphans that remain in its process group."""
    kill_descendants(pid)
    if sys.platform != "win32":
        with contextlib.suppress(OSError):
            os.killpg(pid, signal.SIGKILL)
    with contextlib.suppress(psutil.Error):
        psutil.Process(pid).kill()


def _is_reused(pid: int, folder: Path) -> bool:
    """Whether an id has passed to another program. A worker's command line names the folder."""
    try:
        process = psutil.Process(pid)
        return process.status() != psutil.STATUS_ZOMBIE and str(folder) not in process.cmdline()
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:
        return True


def sweep(folder: Path) -> None:
    for trace in folder.glob("*.trace"):
        if not _is_reused(pid := int(trace.stem), folder):
            kill_tree(pid)
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    sys.stdin.buffer.read()
    sweep(Path(sys.argv[1]))
