import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest

from jupyter_dsagent.runtime.problem import Problem
from jupyter_dsagent.task.table import prepare
from jupyter_dsagent.task.table_key import table_key
from jupyter_dsagent.task.task import Task

ROWS = np.arange(40)
FRAME = pd.DataFrame(
    {
        "größe": ROWS / 4,
        "code": [f"{row % 7:03}" for row in ROWS],
        "price": ["1.50", "2.25", None, " it's"] * 10,
        "day": pd.date_range("2024-01-01", periods=40, tz="UTC"),
        "weight": 1 + ROWS % 3,
        "fold": ROWS // 4 % 3,
        "label": ["sí", "no"] * 20,
    }
)
BINARY = Task(("label",), "binary", "roc_auc", folds="fold")
TASKS = {
    "binary": BINARY,
    "one column": replace(BINARY, ignore=("code", "price", "day", "weight")),
    "weighted": replace(BINARY, weight="weight", ids=("code",), seed=3, positive="no"),
    "multiclass": Task(("weight",), "multiclass", "accuracy", folds="fold"),
    "log": Task(("größe",), "regression", "rmsle", transform="log", folds="fold"),
}
RELEASED_KEYS = {
    "binary": "ecee4e711efbc0eab3991d81e2eaf771",
    "one column": "3d7f2d07869a8ab099275c93f63c0d47",
    "weighted": "65604d62b26dbec2fdf5302ceb2b7996",
    "multiclass": "a9885ba0edb53231515002c919d729b8",
    "log": "f8bf59707b8136cd22bf505b68d7170a",
}


@pytest.mark.parametrize("name", TASKS)
def test_a_task_has_the_key_that_the_first_release_gave_it(name, monkeypatch):
    # With AVX-512, NumPy rounds a logarithm's last bit otherwise than where the keys were made.
    monkeypatch.setattr(np, "log1p", np.vectorize(math.log1p))
    assert prepare(FRAME, TASKS[name]).key == RELEASED_KEYS[name]


def test_a_later_field_joins_the_key_only_when_it_is_set():
    @dataclass(frozen=True)
    class Later(Problem):
        novelty: float | None = None

    table = prepare(FRAME, BINARY)

    def key(*more, **values):
        problem = Later(**vars(table.problem), **values)
        return table_key(table.X, table.truth, None, table.schema, problem, table.split, *more)

    assert key() == table.key
    assert len({key(), key(novelty=0.1), key(novelty=0.9), key("other tables")}) == 4
