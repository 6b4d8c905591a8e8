"""A process that keeps one attempt's `dsagent mcp` alive between commands, as a client does.

`call` and `stop` are the commands' side. They load neither the SDK nor a numerical library.
"""

import contextlib
import json
import math
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import wait
from multiprocessing.connection import Client, Connection, Listener
from pathlib import Path
from typing import Any

import psutil

from jupyter_dsagent.settings import DEFAULTS
from jupyter_dsagent.workers.machine import worker_environment

from .attempt import GRACE_SECONDS, POLL_SECONDS, Attempt, Refusal, Reply, cpu_seconds

ROOT = Path(__file__).parents[2]
IDLE_SECONDS = 1800
OUT, MODEL = "dsagent-out", "model.pkl"
READING = ("ranking", "findings", "show", "status")
# The argument that holds a search's seconds, and its default.
SEARCHES = {"run": ("budget", DEFAULTS["budget"]), "more": ("seconds", 0)}


def call(attempt: Attempt, tool: str, arguments: dict[str, Any]) -> Reply:
    left = attempt.left
    if left <= 0 and tool not in (*READING, "predict"):
        raise Refusal(f"The time is spent. These still answer: predict, {', '.join(READING)}.")
    if tool in SEARCHES:
        name, default = SEARCHES[tool]
        asked = default if arguments.get(name) is None else arguments[name]
        if not isinstance(asked, int | float) or asked > left:
            raise Refusal(f"Give `{name}` as a number of seconds, at most those that are left.")
    # A search keeps to its own budget, and stopping it would lose its ensemble.
    most = math.inf if tool in SEARCHES else max(left, 0) + GRACE_SECONDS
    with _connect(attempt) or _start(attempt) as connection:
        connection.send((tool, arguments, most))
        return connection.recv()


def stop(attempt: Attempt) -> None:
    if connection := _connect(attempt):
        with connection, contextlib.suppress(EOFError):
            connection.send(None)
            connection.recv()  # the keeper hangs up once its server has ended


def describe_tools(folder: Path) -> str:
    with _client(folder) as (portal, client):
        tools = portal.call(client.list_tools).tools
        listed = [tool.model_dump_json(by_alias=True, exclude_none=True) for tool in tools]
        return "\n".join([client.instructions, *listed])


def _connect(attempt: Attempt) -> Connection | None:
    try:
        return Client(attempt.record("address").read_text("utf-8"))
    except (FileNotFoundError, ConnectionRefusedError):
        return None


def _start(attempt: Attempt) -> Connection:
    with attempt.record("stderr").open("ab") as errors:
        keeper = subprocess.Popen(
            [sys.executable, "-m", __name__, str(attempt.folder)],
            cwd=ROOT,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
            start_new_session=True,
        )
    with keeper.stdout as output:
        if not (address := output.readline().strip()):
            raise RuntimeError(f"The server did not start. See {attempt.record('stderr')}.")
    attempt.record("address").write_text(address, "utf-8")
    return Client(address)


@contextlib.contextmanager
def _client(folder: Path) -> Iterator[tuple[Any, Any]]:
    import mcp
    from anyio.from_thread import start_blocking_portal

    words = ["-m", "jupyter_dsagent.cli", "mcp", "--jobs", "1", "--folder", str(folder)]
    server = mcp.StdioServerParameters(command=sys.executable, args=words, env=worker_environment())
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(mcp.Client(server)) as client,
    ):
        yield portal, client


class Meter:
    """Passes calls on, and counts the CPU time of the server and its workers."""

    def __init__(self, folder: Path, portal: Any, client: Any) -> None:
        self._folder, self._portal, self._client = folder, portal, client
        self._warm_up()

    def answer(self, tool: str, arguments: dict[str, Any], most: float) -> Reply:
        if tool not in READING and len(_family()) < self._processes:  # the idle worker has ended
            self._warm_up()
        # A run's export and report follow its fitting, and the Python arm is asked for neither.
        model = self._folder / str(arguments.get("dir") or arguments.get("out") or OUT) / MODEL
        started, earlier, cpu, wall = time.monotonic(), _written(model), 0.0, 0.0
        future = self._portal.start_task_soon(self._client.call_tool, tool, arguments)
        is_done = is_exported = False
        while not is_done and not is_exported:
            is_done = bool(wait([future], POLL_SECONDS).done)
            is_exported = _written(model) != earlier
            cpu, wall = cpu_seconds(_family()) - self._counted, time.monotonic() - started
            if cpu > most and not is_exported and future.cancel():
                break
        text = "Stopped: the time is spent."
        if not future.cancelled():
            text = "\n".join(part.text for part in future.result().content)
        self._counted = cpu_seconds(_family())
        return Reply(text, cpu, wall)

    def _warm_up(self) -> None:
        """Run on a toy table, so that imports and the worker's start are not counted."""
        rows = [f"{x},{x + random.Random(x).gauss(0, 20)}" for x in range(30) for _ in "ab"]
        with tempfile.TemporaryDirectory(dir=self._folder) as toy:
            Path(toy, "toy.csv").write_text("\n".join(["x,y", *rows]), "utf-8")
            run = {"file": f"{toy}/toy.csv", "target": "y", "budget": 0, "out": f"{toy}/run"}
            answer = self._portal.call(self._client.call_tool, "run", run)
        if answer.is_error:
            raise RuntimeError(f"The warm-up failed: {json.dumps(answer.structured_content)}")
        self._processes, self._counted = len(_family()), cpu_seconds(_family())


def _written(file: Path) -> float | None:
    try:
        return file.stat().st_mtime
    except (OSError, ValueError):  # not there yet, or no path at all, as the server will say
        return None


def _family() -> list[psutil.Process]:
    return psutil.Process().children(recursive=True)


def main(folder: Path) -> None:
    signal.signal(signal.SIGALRM, lambda *_: sys.exit("Nobody has called for a long time."))
    with Listener() as listener, _client(folder) as (portal, client):
        meter = Meter(folder, portal, client)
        print(listener.address, flush=True)
        while True:
            signal.alarm(IDLE_SECONDS)
            connection = listener.accept()
            if (request := connection.recv()) is None:
                return
            with connection:
                connection.send(meter.answer(*request))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
