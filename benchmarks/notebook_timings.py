"""Time what a user waits for on the Titanic's table, in a real kernel: python notebook_timings.py

Run it on a quiet machine. Each figure is from the request to the kernel's answer.
"""

import argparse
import re
import tempfile
import threading
import time
from collections.abc import Callable
from importlib.resources import files
from typing import Any

from jupyter_client.blocking import BlockingKernelClient
from jupyter_client.manager import KernelManager, start_new_kernel

TABLE = files("jupyter_dsagent") / "commands/demo_data/titanic3.csv"
FIRST = "%%dsagent df --target survived --ignore boat --ignore body --budget {}"
PLAN = """%%dsagent plan features/relatives
def step(X):
    return X.assign(relatives=X["sibsp"] {} X["parch"])"""
INTERRUPT_AFTER = (0.3, 1, 2.5, 5, 12)
Message = dict[str, Any]


def seconds(
    client: BlockingKernelClient, code: str, hook: Callable[[Message], None] = len
) -> float:
    started = time.perf_counter()
    reply = client.execute_interactive(code, output_hook=hook)["content"]
    if reply["status"] != "ok":
        raise SystemExit(f"{code!r} failed: {reply.get('evalue')}")
    return time.perf_counter() - started


def search(client: BlockingKernelClient, budget: float) -> tuple[float, float]:
    """Return the seconds until a score is on screen, and until the cell ends."""
    started, scores = time.perf_counter(), []

    def watch(message: Message) -> None:
        if re.search(r"best so far .*\d", str(message["content"].get("data"))):
            scores.append(time.perf_counter() - started)

    total = seconds(client, FIRST.format(budget), watch)
    return min(scores, default=total), total


def click(client: BlockingKernelClient) -> float:
    """Tick a box as the browser would, and wait until the picker has answered."""
    boxes = []

    def watch(message: Message) -> None:
        state = message["content"].get("data", {}).get("state", {})
        if state.get("_model_name") == "CheckboxModel":
            boxes.append(message["content"]["comm_id"])

    seconds(client, "%dsagent pick", watch)
    answers = []
    for value in (True, False, True, False):
        data = {"method": "update", "state": {"value": value}, "buffer_paths": []}
        request = client.session.msg("comm_msg", {"comm_id": boxes[0], "data": data})
        started = time.perf_counter()
        client.shell_channel.send(request)
        while (content := client.get_iopub_msg()["content"]).get("execution_state") != "idle":
            if "This choice" in str(content):
                answers.append(time.perf_counter() - started)
    return max(answers)


def interrupt(manager: KernelManager, client: BlockingKernelClient, moment: float) -> float:
    """Interrupt a new search after so many seconds, and wait until its cell ends."""
    started = time.perf_counter()
    threading.Timer(moment, manager.interrupt_kernel).start()
    code = f"{FIRST.format(600)} --seed {round(10 * moment)}"
    client.execute_interactive(code, output_hook=len, stop_on_error=False)
    return time.perf_counter() - started - moment


def measure(
    manager: KernelManager, client: BlockingKernelClient, budget: float
) -> list[tuple[str, float, float]]:
    load = seconds(client, "%load_ext jupyter_dsagent")
    seconds(client, f"import pandas as pd\ndf = pd.read_csv({str(TABLE)!r})")
    first_score, total = search(client, budget)
    seconds(client, "%dsagent ensemble")
    ensemble = seconds(client, "%dsagent ensemble")
    seconds(client, PLAN.format("+"))
    return [
        ("`%load_ext`", load, 0.3),
        ("a first score on screen", first_score, 5),
        ("the whole search", total, 1.1 * budget),
        ("an edited feature plan", seconds(client, PLAN.format("-")), 3),
        ("a click in the picker", click(client), 0.2),
        ("the ensemble cell, unchanged", ensemble, 2),
        ("an interrupt", max(interrupt(manager, client, each) for each in INTERRUPT_AFTER), 2),
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--budget", type=float, default=60)
    budget = parser.parse_args().budget
    with tempfile.TemporaryDirectory() as folder:
        manager, client = start_new_kernel(cwd=folder)
        try:
            rows = measure(manager, client, budget)
        finally:
            client.stop_channels()
            manager.shutdown_kernel()
    print("| wait | seconds | aim |\n|---|---|---|")
    for name, taken, aim in rows:
        print(f"| {name} | {taken:.2f} | {aim:g} |")
    raise SystemExit(any(taken > aim for _, taken, aim in rows))
