"""Whole runs on a real `dask scheduler` with two `dask worker` processes."""

import threading

import numpy as np
import pandas as pd
import pytest

from jupyter_dsagent import solve
from jupyter_dsagent.workers.cluster import close_cluster_executor

pytestmark = pytest.mark.slow

FIXED = {"budget": 600, "folds": 4, "models": "linear", "skip": ("features", "tune")}
GATED = """\
import os, pathlib, time

def step(X):
    pathlib.Path(FOLDER, str(os.getppid())).touch()
    while not pathlib.Path(FOLDER, "open").exists():
        time.sleep(0.01)
    return X.assign(ab=X["a"] * X["b"])
"""


def test_a_cluster_gives_the_local_predictions_even_if_it_loses_a_worker(
    dask_cluster, tmp_path, eventually
):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)), columns=["a", "b", "y"])
    frame["y"] += frame["a"] * (1 + frame["b"])
    victim, _ = dask_cluster.add_workers(2)

    def kill_mid_fit():
        eventually((tmp_path / str(victim.pid)).exists, 120)
        victim.kill()
        (tmp_path / "open").touch()

    predictions = []
    threading.Thread(target=kill_mid_fit, daemon=True).start()
    for cluster in (dask_cluster.address, None):
        run = solve(frame, "y", cluster=cluster, **FIXED)
        predictions.append(run.model.predict(frame))
        path = run.plan("features/gated", f"FOLDER = {str(tmp_path)!r}\n{GATED}")["path"].iloc[0]
        predictions.append(run.ensemble(path).predict(frame))
        assert victim.wait(10) != 0
    close_cluster_executor()
    assert np.array_equal(predictions[:2], predictions[2:])
    assert not np.allclose(predictions[0], predictions[1])


def test_a_cluster_backtests_a_forecast_as_this_machine_does(dask_cluster):
    rng, days = np.random.default_rng(0), pd.date_range("2020-01-01", periods=60)
    frame = pd.DataFrame({"item": np.arange(5).repeat(60), "day": np.tile(days, 5)})
    frame["y"] = rng.poisson(10 + 5 * (frame["day"].dt.day_of_week > 4))
    dask_cluster.add_workers(1)
    forecasts = []
    for cluster in (dask_cluster.address, None):
        run = solve(frame, "y", horizon=7, budget=0, cluster=cluster)
        forecasts.append(run.ensemble("\n".join(map(str, run.leaderboard["path"]))).forecast())
    close_cluster_executor()
    pd.testing.assert_frame_equal(*forecasts)
