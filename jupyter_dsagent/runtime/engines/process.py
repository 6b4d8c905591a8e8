"""Send requests to an engine's interpreter, which is kept for a while: it starts slowly."""

import contextlib
import json
import subprocess
import sys
import tempfile
import threading
import time
import weakref
from pathlib import Path
from typing import IO, Any

from ..errors import DSAgentError

# Held as text, so that a pickled model carries it.
DRIVER = Path(__file__).with_name("driver.py").read_text(encoding="utf-8")
# The first entry is the current folder, where a user's file could hide a library.
SET_PATH = "import sys; sys.path[:] = sys.argv[1:] or sys.path[1:]; del sys.argv[1:]\n"
LOG_CHARACTERS = 400


class EngineError(DSAgentError):
    """An engine failed, crashed or passed its time limit."""


class _Process:
    def __init__(self, python: Path) -> None:
        self.log = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115 - closed by `end`
        self.child = subprocess.Popen(
            [python, "-E", "-c", SET_PATH + DRIVER, *_search_path(python)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
            text=True,
        )
        self.end = weakref.finalize(self, _end, self.child, self.log)

    def is_ready(self) -> bool:
        """Ask it, because one that was killed a moment ago still looks alive."""
        return "error" not in self.exchange({}, None)

    def exchange(self, request: dict[str, Any], seconds: float | None) -> dict[str, Any]:
        assert self.child.stdin and self.child.stdout
        timer = threading.Timer(seconds or threading.TIMEOUT_MAX, self.child.kill)
        started = time.monotonic()
        timer.start()
        try:
            with contextlib.suppress(OSError):  # it has died, and its log says why
                print(json.dumps(request), file=self.child.stdin, flush=True)
            line = self.child.stdout.readline()
        finally:
            timer.cancel()
        if line:
            return json.loads(line)
        if seconds and time.monotonic() - started >= seconds:
            return {"error": f"it was stopped after {seconds:g} s, far past its time limit."}
        status = self.child.wait()
        self.log.seek(0)
        last_words = self.log.read()[-LOG_CHARACTERS:].strip()
        return {"error": f"its interpreter ended with status {status}. {last_words}"}


class _Kept(threading.local):
    def __init__(self) -> None:
        self.processes: dict[Path, _Process] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), ()


_kept = _Kept()


def ask(title: str, python: Path, request: dict[str, Any], seconds: float | None) -> dict[str, Any]:
    """Return the driver's reply, or raise the engine's own error."""
    process = _kept.processes.pop(python, None)
    try:
        if process is None or not process.is_ready():
            process = _Process(python)
    except OSError as error:
        raise EngineError(f"{python} does not start: {error}. Install {title} again.") from error
    try:
        reply = process.exchange(request, seconds)
        if "error" in reply:
            raise EngineError(f"{title} failed: {' '.join(reply['error'].split())}")
    except BaseException:
        process.end()
        raise
    _kept.processes[python] = process
    return reply


def _search_path(python: Path) -> list[str]:
    """Our own interpreter must look where we found the engine. Another knows its own places."""
    if python != Path(sys.executable):
        return []
    return [entry for entry in sys.path if Path(entry).absolute() != Path.cwd()]


def _end(child: "subprocess.Popen[str]", log: IO[str]) -> None:
    with contextlib.suppress(OSError), log, child:
        child.kill()
