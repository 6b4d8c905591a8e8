"""The ensemble under a limit on one row's time. The times are given, so speed decides nothing."""

import numpy as np
import pandas as pd
import pytest

from jupyter_dsagent.ensemble import latency
from jupyter_dsagent.ensemble.blending import blend
from jupyter_dsagent.outputs.standings.blend_summary import blend_panel
from jupyter_dsagent.plans.plan import PlanPath
from jupyter_dsagent.record.result import Result
from jupyter_dsagent.settings import Options
from jupyter_dsagent.task.table import prepare
from jupyter_dsagent.task.task import Task

rng = np.random.default_rng(0)
FRAME = pd.DataFrame(rng.normal(size=(500, 2)), columns=["x", "y"])
# The size of each model's errors, and its milliseconds.
MODELS = {"slow": (0.3, 20), "fair": (0.5, 3), "quick": (0.6, 1), "kin": (0.6, 1), "poor": (3, 0.5)}
RESULTS = [
    Result(
        name,
        PlanPath(("preprocess/base", f"model/{name}")),
        "",
        FRAME[["y"]].to_numpy() + rng.normal(0, error, (500, 1)),
        row_seconds=milliseconds / 1000 / latency.USUAL,
    )
    for name, (error, milliseconds) in MODELS.items()
]


@pytest.mark.parametrize(
    ("limit", "names", "fit", "said"),
    [
        (1000, {"slow", "fair", "quick", "kin"}, None, "within the limit of 1000 ms.\n"),
        (30, {"slow", "fair", "quick", "kin"}, "once", "within the limit"),
        (3.4, {"quick", "kin"}, "once", "This costs 0.1"),
        (0.4, {"poor"}, "once", "0.6 ms, over the limit of 0.4 ms"),
    ],
)
def test_the_best_ensemble_that_is_in_time(monkeypatch, limit, names, fit, said):
    monkeypatch.setattr(latency, "reading_seconds", lambda table: 1e-4 / latency.USUAL)
    table = prepare(FRAME, Task(("y",), "regression", "rmse", latency=limit))
    spec = latency.suggest_in_time(table, RESULTS, Options())
    members = [next(each for each in RESULTS if each.path == path) for path in spec.paths]
    timed = latency.with_speed(table, blend(table, spec, members, RESULTS), members, RESULTS)
    assert ({each.path.names[-1][6:] for each in timed.used}, spec.fit) == (names, fit)
    assert said in blend_panel(table, timed).text + "\n"
