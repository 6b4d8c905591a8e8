"""Run a model's script in its folder, for no longer than its CPU time lasts."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from jupyter_dsagent.workers.janitor import descendants, kill_tree
from jupyter_dsagent.workers.machine import worker_environment

from .attempt import GRACE_SECONDS, POLL_SECONDS, PREDICTIONS, Attempt, Refusal, Reply, cpu_seconds

LONGEST_OUTPUT = 8_000  # characters, as for a tool's answer
LONGEST_WAIT = 300  # seconds, for a script that hangs without computing


def run_script(attempt: Attempt, source: str) -> Reply:
    if attempt.left <= 0:
        raise Refusal("The time is spent.")
    started = time.monotonic()
    with tempfile.TemporaryDirectory() as scratch:
        script, output, start_up = (Path(scratch, name) for name in ("in", "out", "start"))
        script.write_text(source, "utf-8")
        with script.open("rb") as stdin, output.open("wb") as stdout:
            process = psutil.Popen(
                [sys.executable, "-u", Path(__file__).with_name("launch.py"), start_up],
                cwd=attempt.folder,
                env=worker_environment(),
                stdin=stdin,
                stdout=stdout,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        cpu, ending = _watch(process, start_up, attempt.left + GRACE_SECONDS)
        text = output.read_text("utf-8", errors="replace")
    if (extra := len(text) - LONGEST_OUTPUT) > 0:
        half = LONGEST_OUTPUT // 2
        text = f"{text[:half]}\n[{extra} characters left out]\n{text[-half:]}"
    try:
        attempt.predictions()
        state = f"{PREDICTIONS} is usable."
    except Refusal as fault:
        state = str(fault)
    return Reply(f"{text.rstrip()}\n[{ending} {state}]".lstrip(), cpu, time.monotonic() - started)


def _watch(process: psutil.Popen, start_up: Path, most: float) -> tuple[float, str]:
    """Return the CPU seconds after start-up, and how the script ended."""
    deadline, cpu = time.monotonic() + LONGEST_WAIT, 0.0
    try:
        while cpu <= most and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
            # Not reaped yet, so that its last times can still be read.
            ended = os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
            if start_up.exists() and (free := start_up.read_text()):
                cpu = max(cpu, cpu_seconds([process, *descendants(process.pid)]) - float(free))
            if ended:
                return cpu, f"Exit status {ended.si_status}."
        return cpu, "Stopped: the time is spent." if cpu > most else "Stopped: it hung."
    finally:
        kill_tree(process.pid)
        process.wait()
