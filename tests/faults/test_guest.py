"""The kernel is the user's: a run changes none of its settings and keeps none of its memory."""

import gc
import os
import subprocess
import sys
import threading
import weakref

import psutil
import pytest

from jupyter_dsagent import solve
from jupyter_dsagent.workers import local

SETTINGS = """
import gc, logging, os, random, signal, sys, warnings
import matplotlib, numpy as np, pandas as pd, sklearn
# What these libraries do when imported, they do for any user.
import lightgbm, scipy.stats, skrub, sklearn.linear_model, matplotlib.pyplot

def settings():
    return {
        "collector": (gc.isenabled(), gc.get_threshold()),
        "random": random.getstate(),
        "numpy": str(np.random.get_state()), "print": np.get_printoptions(), "errors": np.geterr(),
        "warnings": list(warnings.filters),
        "logging": (logging.root.level, list(logging.root.handlers)),
        "pandas": pd.describe_option("", _print_desc=False),
        "matplotlib": {k: v for k, v in dict.items(matplotlib.rcParams)},
        "figures": matplotlib.pyplot.get_fignums(),
        "sklearn": sklearn.get_config(),
        "process": (dict(os.environ), os.getcwd(), list(sys.path), signal.getsignal(signal.SIGINT)),
    }

frame = pd.read_pickle("frame.pkl")
before = settings()
from jupyter_dsagent import solve
run = solve(frame, "y", budget=600, folds=2, alternatives=1, skip="tune")
run.predict(frame, reasons=True), run.report("report.html"), run.export("model")
print([name for name, value in settings().items() if value != before[name]])
"""


@pytest.mark.slow
def test_no_global_setting_changes(frame, tmp_path):
    frame.to_pickle(tmp_path / "frame.pkl")
    # A setting that is there already could be made again unnoticed.
    plain = {name: value for name, value in os.environ.items() if "_NUM_THREADS" not in name}
    command = [sys.executable, "-c", SETTINGS]
    output = subprocess.check_output(command, cwd=tmp_path, env=plain, text=True)
    assert output.strip() == "[]"


@pytest.mark.slow
def test_jobs_is_the_number_of_single_threaded_workers(frame, monkeypatch):
    local.close_local_executor()  # two threads of an earlier test may each have left a pool
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        monkeypatch.setenv(name, "2")
    run = solve(frame, "y", budget=0, folds=4, jobs=1)
    source = (
        "import threadpoolctl\ndef step(X):\n"
        "    assert {pool['num_threads'] for pool in threadpoolctl.threadpool_info()} == {1}\n"
        "    return X"
    )
    assert run.plan("features/threads", source)["status"].tolist() == ["current"]
    running = (child for child in psutil.Process().children() if child.status() != "zombie")
    children = [" ".join(child.cmdline()) for child in running]
    assert sum("workers.child" in command for command in children) == 1


def test_an_interrupt_while_the_table_is_read_leaves_no_worker(frame, monkeypatch):
    def interrupted(*arguments, **reading):
        raise KeyboardInterrupt

    monkeypatch.setattr("jupyter_dsagent.intake.main_table.open_source", interrupted)
    with pytest.raises(KeyboardInterrupt):
        solve(frame, "y")
    assert not local._pools


@pytest.mark.slow
def test_twenty_runs_leave_nothing_in_memory(frame):
    tables, threads = [], []
    for seed in range(20):
        run = solve(frame, "y", budget=0, folds=2, models="linear", seed=seed)
        tables.append(weakref.ref(run.snapshot().table.X))
        threads.append(threading.active_count())
    del run
    gc.collect()
    assert [table for table in tables if table() is not None] == []
    assert min(threads[-5:]) <= max(threads[:5])
