"""Measure time, memory and loss on large and awkward tables, and the overhead of Dask.

    python benchmarks/scale.py mixed 37000 370000 3700000 --budget 120
    python benchmarks/scale.py wide | classes | levels | text | flights
    python benchmarks/scale.py dask | interrupt

Each table gets a process of its own, and one line of JSON. Run it on a quiet machine.
"""

import _thread
import argparse
import contextlib
import json
import multiprocessing
import random
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import scale_tables
from scale_tables import TARGET
from sklearn.metrics import log_loss

from jupyter_dsagent import solve
from jupyter_dsagent.record.events import Finished, Measured
from jupyter_dsagent.workers.cluster import close_cluster_executor

ROWS = {"mixed": 3_700_000, "wide": 5_000, "classes": 20_000, "levels": 2_000_000}
ROWS |= {"text": 200_000, "flights": 270_000, "dask": 100_000, "interrupt": 37_000}
TEST_ROWS = 50_000
FIXED_PLAN = """\
from lightgbm import LGBMClassifier
from sklearn.pipeline import make_pipeline
from skrub import SelectCols, selectors

trees = LGBMClassifier(n_estimators=300, num_leaves={leaves}, verbose=-1)
step = make_pipeline(SelectCols(selectors.numeric()), trees)
"""


class PeakMemory(threading.Thread):
    """Samples this process and its descendants. Shared pages count once where PSS exists."""

    def __init__(self):
        super().__init__(daemon=True)
        self.gib, self.stopped = 0.0, threading.Event()

    def run(self):
        me = psutil.Process()
        while not self.stopped.wait(0.5):
            with contextlib.suppress(psutil.Error):
                used = [each.memory_full_info() for each in (me, *me.children(recursive=True))]
                self.gib = max(self.gib, sum(getattr(m, "pss", m.rss) for m in used) / 2**30)


def measure(table, rows, budget):
    held = min(rows, TEST_ROWS)
    sample = getattr(scale_tables, table)(rows + held)
    train, test = sample.frame[:-held], sample.frame[-held:]
    (memory := PeakMemory()).start()
    started, cpu = time.monotonic(), time.process_time()
    run = solve(train, TARGET, metric="log_loss", budget=budget, progress="off")
    model = run.model
    seconds, cpu = time.monotonic() - started, time.process_time() - cpu
    memory.stopped.set()
    events = run.snapshot().events
    finished = next(event for event in events if isinstance(event, Finished))
    scores = (e for e in events if isinstance(e, Measured) and e.score is not None)

    def loss(chances):
        return round(log_loss(test[TARGET], chances, labels=model.classes_), 5)

    return {
        "table": table,
        "rows": len(train),
        "budget": budget,
        "seconds": round(seconds, 1),
        "first_score": round(next(scores).elapsed, 1),
        "cpu_outside_workers": round(cpu, 1),
        "workers_fitting": round(finished.fitting, 2),
        "peak_gib": round(memory.gib, 2),
        "sample": run.task.sample,
        "paths": int(run.leaderboard["score"].notna().sum()),
        "longest_cell": max(len(plan.source.splitlines()) for plan in run.plans.values()),
        "loss": loss(model.predict_proba(test)),
        "lightgbm_loss": loss(default_lightgbm(train, test)),
        "best_possible": None if sample.chances is None else loss(sample.chances[-held:]),
    }


def default_lightgbm(train, test):
    """Fit on all rows, with text as categories and dates as numbers."""
    from lightgbm import LGBMClassifier

    def inputs(frame):
        X = frame.drop(columns=TARGET)
        texts = X.select_dtypes(exclude=["number", "datetime"]).columns
        dates = X.select_dtypes("datetime").columns
        return X.astype(dict.fromkeys(texts, "category") | dict.fromkeys(dates, "int64"))

    return LGBMClassifier(verbose=-1).fit(inputs(train), train[TARGET]).predict_proba(inputs(test))


def dask(_, rows, budget):
    """Fit the same six paths on two local workers, on two Dask workers, and with one killed."""
    frame = scale_tables.mixed(rows).frame

    def fixed_plans(cluster, meanwhile=None):
        run = solve(frame, TARGET, budget=0, folds=4, jobs=2, cluster=cluster, progress="off")
        run.plan("model/warm", FIXED_PLAN.format(leaves=2))
        lines = []
        for leaves in range(30, 36):
            run.define(f"model/fixed{leaves}", FIXED_PLAN.format(leaves=leaves))
            lines.append(f"1 * preprocess/base > model/fixed{leaves}")
        if meanwhile:
            threading.Timer(3, meanwhile).start()
        started = time.monotonic()
        model = run.ensemble("\n".join(lines))
        return round(time.monotonic() - started, 1), model.predict_proba(frame[:5000])

    local, expected = fixed_plans(None)
    with loopback_cluster() as (address, workers):
        remote, same = fixed_plans(address)
        killed, still_same = fixed_plans(address, workers[0].kill)
        close_cluster_executor()
    return {
        "rows": rows,
        "local_seconds": local,
        "dask_seconds": remote,
        "overhead": round(remote / local - 1, 3),
        "seconds_with_a_killed_worker": killed,
        "same_predictions": np.array_equal([same, still_same], [expected, expected]),
    }


@contextlib.contextmanager
def loopback_cluster():
    from distributed import Client

    with contextlib.ExitStack() as stack:
        file = Path(stack.enter_context(tempfile.TemporaryDirectory()), "scheduler.json")
        common = ["--host=127.0.0.1", "--no-dashboard", f"--scheduler-file={file}"]

        def start(*words):
            command = [sys.executable, "-m", "dask", *words, *common]
            process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
            return process

        start("scheduler", "--port=0", "--dashboard-address=127.0.0.1:0")
        workers = [start("worker", "--nthreads=1", "--no-nanny") for _ in range(2)]
        client = stack.enter_context(Client(scheduler_file=str(file), timeout=120))
        client.wait_for_workers(2)
        yield client.scheduler.address, workers


def interrupt(_, rows, budget):
    """Interrupt ten searches at seeded moments, and time how long each takes to return."""
    frame, delays, left = scale_tables.mixed(rows).frame, [], 0
    for seed in range(10):
        moment = random.Random(seed).uniform(0.5, 20)
        threading.Timer(moment, _thread.interrupt_main).start()
        started = time.monotonic()
        with contextlib.suppress(KeyboardInterrupt):
            solve(frame, TARGET, budget=600, progress="off")
        delays.append(round(time.monotonic() - started - moment, 2))
        left += len(psutil.Process().children(recursive=True))
    return {"rows": rows, "seconds_to_return": sorted(delays), "processes_left": left}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=ROWS)
    parser.add_argument("rows", type=int, nargs="*")
    parser.add_argument("--budget", type=float, default=120)
    arguments = parser.parse_args()
    function = {"dask": dask, "interrupt": interrupt}.get(arguments.table, measure)
    for rows in arguments.rows or [ROWS[arguments.table]]:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            result = process.submit(function, arguments.table, rows, arguments.budget).result()
        print(json.dumps(result), flush=True)


if __name__ == "__main__":
    main()
