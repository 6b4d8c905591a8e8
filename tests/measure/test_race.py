import numpy as np
import pandas as pd
import pytest

from jupyter_dsagent.measure.race import GivenUp, Race, lead
from jupyter_dsagent.plans.plan import PlanPath
from jupyter_dsagent.record.result import Result
from jupyter_dsagent.task.table import prepare
from jupyter_dsagent.task.task import Task


@pytest.mark.parametrize("scheme", [{"group": "block"}, {"time": ("block",)}])
def test_a_gap_that_one_block_makes_is_not_clear(scheme):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(2000, 2)), columns=["a", "y"])
    frame["block"] = np.arange(2000) // 50

    def compared(**scheme):
        table = prepare(frame, Task(target=("y",), kind="regression", metric="rmse", **scheme))
        miss = (table.split.rows >= 1950)[:, None]
        good, bad = (Result("", PlanPath(()), "", table.scored_truth + by) for by in (0, miss))
        return table, good, bad

    assert lead(*compared()) > 5
    table, good, bad = compared(**scheme)
    assert 0 < lead(table, good, bad) < 1.5
    every_row = np.ones(len(table.split.rows), dtype=bool)
    Race(good, margin=0).judge(table, every_row, bad.predictions)
    with pytest.raises(GivenUp):
        Race(good, margin=0).judge(table, every_row, bad.predictions + 1)
