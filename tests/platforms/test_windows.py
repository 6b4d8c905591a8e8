"""What differs on Windows, acted out with programs that behave like its own."""

import os
import subprocess
import sys
import time

import psutil
import pytest

from jupyter_dsagent.commands.arguments import split_line
from jupyter_dsagent.runtime import shell
from jupyter_dsagent.runtime.engines.catalog import ENGINES, Spec
from jupyter_dsagent.runtime.errors import DSAgentError
from jupyter_dsagent.workers import janitor, process
from jupyter_dsagent.workers.environments import install
from jupyter_dsagent.workers.executor import Job, WorkerFailure
from jupyter_dsagent.workers.local import LocalExecutor

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the stand-ins are shell scripts")


def program(file, text):
    file.write_text(f"#!/bin/sh\n{text}\n")
    file.chmod(0o755)
    return file


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run jobs through a launcher: Python is its child, on the same pipes, and gives its status."""
    launcher = program(tmp_path / "python", f'"{sys.executable}" "$@"\nexit $?')
    monkeypatch.setattr(sys, "executable", str(launcher))
    pool = LocalExecutor(1, preload=())
    pool.share("none", None)
    yield lambda job, seconds=90: pool.submit(Job(lambda *_: job(), "none", 0, seconds)).result(90)
    pool.close()


def test_a_worker_behind_a_launcher_starts_and_outlives_its_jobs(run):
    worker = run(os.getpid)
    assert psutil.Process(worker).ppid() != os.getpid()
    assert run(os.getpid) == worker


def test_a_worker_behind_a_launcher_says_why_it_ended(run):
    with pytest.raises(WorkerFailure, match="passed the time limit"):
        run(lambda: time.sleep(600), seconds=0.2)
    with pytest.raises(WorkerFailure, match=r"crashed \(aborted\)"):
        run(os.abort)


def test_a_worker_behind_a_launcher_says_why_it_could_not_start(run, monkeypatch):
    monkeypatch.setattr(process, "BOOTSTRAP", "import no_such_module")
    with pytest.raises(WorkerFailure, match=r"could not start.*no_such_module"):
        run(os.getpid)


def test_the_janitor_kills_a_worker_and_spares_whoever_has_a_dead_workers_id(tmp_path):
    waiting = [sys.executable, "-c", "print(flush=True); input()"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        subprocess.Popen([*waiting, tmp_path], **pipes) as worker,
        subprocess.Popen(waiting, **pipes, start_new_session=True) as stranger,
    ):
        for each in (worker, stranger):
            each.stdout.readline()
            janitor.trace_file(tmp_path, each.pid).touch()
        janitor.sweep(tmp_path)
        assert worker.wait(60) < 0
        stranger.communicate(b"\n")
        assert stranger.returncode == 0


def test_an_older_python_is_found_through_the_py_launcher(tmp_path, monkeypatch):
    monkeypatch.setitem(ENGINES, "fedot", Spec("FEDOT", "", (), 1, newest_python=(3, 10)))
    monkeypatch.setenv("DSAGENT_ENGINES", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    program(tmp_path / "py", "exit 103")
    with pytest.raises(DSAgentError, match=r"`py -3\.10` must start it"):
        install("fedot")
    older = program(tmp_path / "python.exe", "echo the older one ran; exit 1")
    program(tmp_path / "py", f'[ "$1" = -3.10 ] && printf %s "{older}"')
    with pytest.raises(DSAgentError, match="the older one ran"):
        install("fedot")


def test_printed_commands_take_the_quotes_of_windows(monkeypatch):
    words = [r"C:\env\python.exe", r"C:\My Work\it's.ipynb", "numpy<2", "$(x)", 'a"b']
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        line = shell.command_line(*words)
    assert line.startswith(r"""C:\env\python.exe "C:\My Work\it's.ipynb" "numpy<2" '$(x)' """)
    assert split_line(line) == words
