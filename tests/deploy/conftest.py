import numpy as np
import pandas as pd
import pytest

from jupyter_dsagent.api import start
from jupyter_dsagent.intake.opening import Earlier
from jupyter_dsagent.settings import Options, as_tuple

PLAIN = "def step(X):\n    return X"
LINEAR = """\
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import {name}
from sklearn.pipeline import make_pipeline

numbers = make_column_transformer((SimpleImputer(), make_column_selector(dtype_include="number")))
step = make_pipeline(numbers, {name}())
"""


@pytest.fixture(scope="session")
def customers():
    def make(rows=240, seed=0):
        rng = np.random.default_rng(seed)
        age, spend, luck = rng.normal(size=(3, rows))
        city = rng.choice(["Oslo", "Lima", "007"], rows)
        margin = 2 * age + (city == "Oslo") + luck
        return pd.DataFrame(
            {
                "customer_id": [f"C{seed}-{n:04}" for n in range(rows)],
                "age": age,
                "spend": np.where(spend > 1.5, np.nan, spend),
                "city": city,
                "churn": np.where(margin > 0.8, "yes", "no"),
                "value": 100 + 10 * margin,
                "tier": np.select([margin < -1, margin < 1], ["low", "mid"], "top"),
                "big": (spend + luck > 0).astype(int),
            }
        )

    return make


@pytest.fixture(scope="session")
def linear_run():
    """Make a run from fixed cells, as a notebook with --no-search does."""

    def make(data, target=None, namespace=None, **options):
        if isinstance(data, pd.DataFrame):
            others = {"churn", "value", "tier", "big"} - set(as_tuple(target))
            data = data.drop(columns=list(others), errors="ignore")
        settings = Options.of(**{"folds": 3} | options)
        earlier = Earlier(no_search=True)
        run, _ = start(data, as_tuple(target), "", settings, namespace=namespace, earlier=earlier)
        name = "Ridge" if run.task.kind == "regression" else "LogisticRegression"
        run.define("preprocess/base", PLAIN)
        run.define("model/linear", LINEAR.format(name=name))
        run.fit("preprocess/base > model/linear")
        return run

    return make


@pytest.fixture(scope="session")
def churn_run(linear_run, customers):
    return linear_run(customers(), "churn")
