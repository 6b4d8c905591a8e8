"""Local workers as guests of the process that starts them."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from jupyter_dsagent.runtime.errors import DSAgentError
from jupyter_dsagent.workers import machine, parcel, process
from jupyter_dsagent.workers.executor import Job, WorkerFailure
from jupyter_dsagent.workers.local import LocalExecutor, local_executor

GIB = machine.GIB
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="uses process groups")


@pytest.fixture
def executor():
    pool = LocalExecutor(1, preload=())
    pool.share("none", None)
    yield pool
    pool.close()


def evaluate(executor, expression):
    job = Job(lambda _, text: eval(text, {"os": __import__("os")}), "none", expression, 90)
    return executor.submit(job).result(120)


@pytest.fixture
def script(tmp_path):
    """Start a script that has no __main__ guard, in a process group and TMPDIR of its own."""
    started = []

    def start(body):
        (tmp_path / "scratch").mkdir()
        (tmp_path / "script.py").write_text(
            "import os, signal, sys, time\n"
            "from jupyter_dsagent.workers.executor import Job\n"
            "from jupyter_dsagent.workers.local import LocalExecutor\n"
            "pool = LocalExecutor(1, preload=())\n"
            "pool.share('none', None)\n"
            "def run(function): return pool.submit(Job(lambda *_: function(), 'none', 0, 90))\n"
            + body
        )
        root = str(Path(__file__).parents[2])
        popen = subprocess.Popen(
            [sys.executable, "-u", str(tmp_path / "script.py")],
            stdout=subprocess.PIPE,
            text=True,
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": root, "TMPDIR": str(tmp_path / "scratch")},
            start_new_session=True,
        )
        started.append(popen)
        return popen

    yield start
    for popen in started:
        popen.kill()
        popen.communicate()


def test_the_pool_is_reused_until_closed_or_changed():
    first = local_executor(1, None)
    assert local_executor(1, None) is first
    second = local_executor(1, 3.0)
    assert first.closed
    second.close()
    third = local_executor(1, 3.0)
    third.close()
    assert third is not second


def test_workers_get_one_thread_and_no_secrets(monkeypatch, executor):
    secrets = [
        "OPENAI_BASE_URL",
        "AZURE_OPENAI_AD",
        "HF_TOKEN",
        "AWS_SECRET_ACCESS_KEY",
        "MY_APIKEY",
    ]
    for name in [*secrets, "TOKENIZERS_PARALLELISM", "OMP_NUM_THREADS"]:
        monkeypatch.setenv(name, "8")
    before = dict(os.environ)
    theirs = evaluate(executor, "dict(os.environ)")
    assert not theirs.keys() & secrets
    assert (theirs["TOKENIZERS_PARALLELISM"], theirs["OMP_NUM_THREADS"]) == ("8", "1")
    assert evaluate(executor, "__import__('joblib').cpu_count()") == 1
    assert dict(os.environ) == before


def test_workers_follow_the_search_path_and_directory(monkeypatch, tmp_path, executor):
    evaluate(executor, "os.chdir('/')")
    (tmp_path / "late_helpers.py").write_text("ANSWER = 42")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    assert evaluate(executor, "__import__('late_helpers').ANSWER") == 42
    assert evaluate(executor, "os.getcwd()") == str(tmp_path)


def test_an_idle_worker_ends_and_another_takes_over(ends):
    executor = LocalExecutor(1, preload=(), idle_seconds=0.2)
    executor.share("none", None)
    first = evaluate(executor, "os.getpid()")
    assert ends(first)
    assert evaluate(executor, "os.getpid()") != first
    executor.close()


def test_a_worker_that_died_while_idle_costs_no_job(executor, ends):
    first = evaluate(executor, "os.getpid()")
    psutil.Process(first).kill()
    ends(first)
    assert evaluate(executor, "1 + 1") == 2


def test_a_worker_that_cannot_start_says_why(monkeypatch, executor):
    monkeypatch.setattr(process, "BOOTSTRAP", "import a_broken_install")
    with pytest.raises(WorkerFailure, match=r"could not start.*a_broken_install"):
        evaluate(executor, "1")


def test_no_temporary_folder_is_a_clear_error(monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "absent"))
    with pytest.raises(DSAgentError, match="TMPDIR"):
        LocalExecutor(1)


def test_a_script_needs_no_guard_and_loads_nothing_heavy(script, tmp_path, eventually):
    popen = script("print(run(lambda: 7).result(), {'numpy', 'pandas'} & set(sys.modules))")
    assert popen.stdout.read() == "7 set()\n"
    assert eventually(lambda: not any((tmp_path / "scratch").iterdir()))


@posix_only
def test_an_interrupt_to_the_group_misses_the_workers(script):
    popen = script(
        "signal.signal(signal.SIGINT, lambda *_: None)\n"
        "before = run(os.getpid).result()\n"
        "future = run(lambda: time.sleep(0.5) or os.getpid())\n"
        "os.killpg(0, signal.SIGINT)\n"
        "print(future.result() == before)"
    )
    assert popen.stdout.read() == "True\n"


@posix_only
def test_a_killed_owner_leaves_nothing_behind(script, tmp_path, eventually, ends):
    popen = script("run(lambda: open('busy', 'w') and sum(range(10**15))).result()")
    eventually((tmp_path / "busy").exists)
    family = [child.pid for child in psutil.Process(popen.pid).children(recursive=True)]
    os.killpg(popen.pid, signal.SIGKILL)
    assert len(family) == 2
    assert ends(*family)
    assert not any((tmp_path / "scratch").iterdir())


@pytest.mark.parametrize(("content", "slots"), [(f"{GIB}\n", 1), ("max\n", 12)])
def test_a_container_memory_limit_bounds_the_workers(monkeypatch, tmp_path, content, slots):
    (tmp_path / "memory.max").write_text(content)
    roomy = psutil.virtual_memory()._replace(available=16 * GIB)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: roomy)
    monkeypatch.setattr("joblib.cpu_count", lambda: 64)
    monkeypatch.setattr(machine, "CGROUP_LIMITS", [tmp_path / "memory.max", tmp_path / "absent"])
    assert machine.default_slots() == slots


def test_when_memory_runs_out_only_the_largest_job_fails(monkeypatch):
    monkeypatch.setattr(machine, "usable_memory", lambda: 10 * GIB)
    budget = machine.MemoryBudget(3, None)
    assert [budget.excess(slot, size * GIB) for slot, size in enumerate([4.5, 3, 3])] == [None] * 3
    assert "largest" in budget.excess(0, 4.5 * GIB)


@pytest.mark.parametrize("folder", [".", "absent"])
def test_a_parcel_holds_the_same_table_with_or_without_a_disk(tmp_path, folder):
    import pandas as pd

    frame = pd.DataFrame({"x": [0.5, None], "name": ["é", None], "when": pd.to_datetime([0, 1])})
    packed = parcel.pack(parcel.to_frames(frame), tmp_path / folder)
    changed = packed.open()
    changed.loc[0, "x"] = 9.0
    pd.testing.assert_frame_equal(packed.open(), frame)
    del packed
    assert not any(tmp_path.iterdir())
