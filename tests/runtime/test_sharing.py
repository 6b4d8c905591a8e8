"""An ensemble does once what its members and folds have in common."""

import pickle

import cloudpickle
import numpy as np
import pandas as pd

from jupyter_dsagent.runtime.cells import Cell
from jupyter_dsagent.runtime.model import Model
from jupyter_dsagent.runtime.problem import Problem
from jupyter_dsagent.runtime.quick.inputs import Inputs

CELL = """
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
levels = OneHotEncoder(max_categories={}, sparse_output=False)
encode = make_column_transformer((levels, lambda X: ["level"]), remainder="passthrough")
step = make_pipeline(encode, StandardScaler(copy=False), Ridge({}))
"""


def test_members_with_equal_encoders_encode_once(monkeypatch):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=60), "level": rng.choice(list("abcd"), 60)})
    settings = [(4, 1), (4, 50), (2, 1)]
    paths = [[Cell(f"model/m{i}", CELL.format(*each))] for i, each in enumerate(settings)]
    model = Model(paths, [1, 1, 1], Problem(("y",), "regression")).fit(
        X, X["x"] + (X["level"] > "b")
    )
    model.members_ = [pickle.loads(cloudpickle.dumps(member)) for member in model.members_]
    apart = np.mean([member[0][0].predict(X)[:, 0] for member in model.members_], axis=0)
    model.predict(X)  # the first call also compares the short way with the library's
    calls, read = [], Inputs.numbers
    monkeypatch.setattr(Inputs, "numbers", lambda *a: calls.append(1) or read(*a))
    np.testing.assert_allclose(model.predict(X), apart)
    assert len(calls) == 2
