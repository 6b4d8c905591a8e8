"""Requests that wait together share the models' work, and nothing else."""

import numpy as np
import pandas as pd
import pytest

from jupyter_dsagent.runtime.batching import Job, predict_all
from jupyter_dsagent.runtime.cells import Cell
from jupyter_dsagent.runtime.model import Model
from jupyter_dsagent.runtime.problem import Problem

STEP = """
def step(X):
    BATCHES.append(len(X))
    assert not X["age"].eq(66).any(), "no 66"
    return X.assign(city=X["city"].eq("Oslo"), age=X["age"].fillna(0))
"""
LINEAR = "from sklearn.linear_model import Ridge\nstep = Ridge()"


@pytest.fixture
def batches():
    return []


@pytest.fixture
def model(batches):
    X = pd.DataFrame({"age": np.arange(20, 60), "city": ["Oslo", "Rome"] * 20})
    path = [Cell("features/f", STEP, {"BATCHES": batches}), Cell("model/linear", LINEAR)]
    return Model([path], [1], Problem(("y",), "regression")).fit(X, X["age"] * 2)


def answered(model, requests, batches, may_join=True):
    jobs = [Job(lambda rows=rows: pd.DataFrame(rows, columns=["age", "city"])) for rows in requests]
    batches.clear()
    predict_all(model, jobs, may_join)
    return jobs, batches[:]


def test_each_request_gets_its_own_rows_and_notes(model, batches):
    requests = [
        [(30, "Oslo")],
        [(41, "Bern"), (52, "Rome")],
        [],
        [(np.nan, "Rome")],
        [(25, "Rome")],
    ]
    apart, sizes = answered(model, requests, batches, may_join=False)
    assert sizes == [1, 2, 1, 1]
    joined, sizes = answered(model, requests, batches)
    assert sizes == [4, 1]
    for alone, job in zip(apart, joined, strict=True):
        pd.testing.assert_frame_equal(job.table, alone.table)
        assert job.notes == alone.notes
    assert [bool(job.notes) for job in joined] == [False, True, False, False, False]


def test_one_requests_failure_spares_the_others(model, batches):
    (good, failing, malformed), _ = answered(
        model, [[(30, "Oslo")], [(66, "Oslo")], [(1,)]], batches
    )
    assert good.error is None and good.table["y"].item() == pytest.approx(60, abs=0.1)
    assert "no 66" in str(failing.error) and failing.table is None
    assert isinstance(malformed.error, ValueError)
