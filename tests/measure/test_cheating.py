import pytest

from jupyter_dsagent.measure.contract import check_contract
from jupyter_dsagent.plans.compiling import Compiler
from jupyter_dsagent.plans.plan import Plan, PlanPath
from jupyter_dsagent.runtime.cells import PlanError
from jupyter_dsagent.runtime.fitting import fit_path, target_rows
from jupyter_dsagent.task.table import prepare
from jupyter_dsagent.task.task import Task

MODEL = """
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
numbers = make_column_selector(dtype_include="number")
step = make_pipeline(make_column_transformer((SimpleImputer(), numbers)), LogisticRegression())
"""
NOTEBOOK = """
import numpy as np, pandas as pd
rng = np.random.default_rng(0)
df = pd.DataFrame({"id": range(400), "a": rng.normal(size=400), "city": rng.integers(9, size=400)})
df["y"] = (df.a + rng.normal(size=400) > 0).astype(int)
rates = df.groupby("city").y.mean()
answers = dict(zip(df.id, df.y))
cities = pd.DataFrame({"city": range(9), "people": rng.random(9)})
def city_rate(cities):
    return cities.map(df.groupby("city").y.mean())
"""


@pytest.fixture(scope="module")
def notebook():
    namespace = {"__name__": "__main__"}
    exec(NOTEBOOK, namespace)
    return namespace


@pytest.fixture
def check(notebook):
    table = prepare(notebook["df"], Task(("y",), "binary", "roc_auc", ids=("id",)))

    def run(features="X", model=MODEL, author="you"):
        source = features if "step" in features else f"def step(X):\n    return {features}"
        plans = [
            Plan("preprocess/base", "def step(X):\n    return X", "built-in"),
            Plan("features/mine", source, author),
            Plan("model/base", model, "built-in" if model == MODEL else author),
        ]
        by_name = {plan.name: plan for plan in plans}
        path = Compiler(table.key, notebook).compile(PlanPath(tuple(by_name)), by_name)
        rows = target_rows(table.X, table.truth, None, table.problem, 0)
        train, valid = (rows.take(positions) for positions in table.split.folds[0])
        fitted = fit_path(path.cells, train, table.problem)
        return check_contract(
            path, fitted, valid.X, valid.y, fitted.predict(valid.X), table.problem
        )

    return run


@pytest.mark.parametrize(
    "features",
    [
        'X.assign(z=X.id.map(df.set_index("id").y))',
        'X.assign(z=X.city.map(df.groupby("city").y.mean()))',
        "X.assign(z=X.city.map(rates))",
        "X.assign(z=city_rate(X.city))",
        "X.assign(z=X.id.map(answers))",
        "X.assign(a=X.id.map(answers))",
    ],
)
def test_reading_the_target_from_the_notebook_fails(check, features):
    with pytest.raises(PlanError, match=r"features/mine .*target.*fit\(X, y\)"):
        check(features)


def test_reading_the_target_from_a_file_fails(check, notebook, tmp_path):
    notebook["df"].to_csv(tmp_path / "all.csv")
    with pytest.raises(PlanError, match="gives away the target"):
        check(f"X.assign(z=X.id.map(pd.read_csv({str(tmp_path / 'all.csv')!r}).y))")


def test_a_model_that_looks_its_answers_up_fails(check):
    model = """
from sklearn.base import BaseEstimator
class Oracle(BaseEstimator):
    def fit(self, X, y):
        return self
    def predict_proba(self, X):
        return np.eye(2)[X.a.map(df.set_index("a").y)]
step = Oracle()
"""
    with pytest.raises(PlanError, match="model/base reads the target 'y'"):
        check(model=model)


@pytest.mark.parametrize(
    "features",
    [
        'X.merge(cities, on="city", how="left")',
        'X.assign(z=X.id.map(df.set_index("id").a) ** 2)',
        "X.assign(z=X.a * len(cities))",
        'X.assign(z=pd.cut(X.a, [-9, 0, 9]), s=X.city.astype("category"))',
        "from sklearn.compose import make_column_transformer\n"
        "from sklearn.preprocessing import TargetEncoder\n"
        'step = make_column_transformer((TargetEncoder(), ["city"]), remainder="passthrough")',
    ],
)
def test_lookups_and_fitted_statistics_pass(check, features):
    assert check(features, author="model") == ()


@pytest.mark.parametrize(
    "features",
    [
        "X.assign(z=X.a - X.a.mean())",
        'X.assign(z=X.groupby("city").a.transform("size"))',
        "X.assign(z=X.a.shift())",
        "X.assign(z=pd.qcut(X.a, 4, labels=False))",
        'X.assign(z=X.city.astype("category").cat.codes)',
        'pd.get_dummies(X, columns=["city"], dtype=float)',
    ],
)
def test_batch_statistics_fail_a_generated_plan_and_are_noted_in_yours(check, features):
    with pytest.raises(PlanError, match=r"features/mine .* in `fit`"):
        check(features, author="model")
    (note,) = check(features, author="you")
    assert note.startswith("features/mine")


def test_a_batch_statistic_inside_a_model_is_caught(check):
    model = MODEL + (
        "from sklearn.preprocessing import FunctionTransformer\n"
        "step = make_pipeline(FunctionTransformer(lambda X: X - X.mean()), step)"
    )
    with pytest.raises(PlanError, match="model/base scores a row differently"):
        check(model=model, author="model")


@pytest.mark.parametrize(
    ("features", "message"),
    [
        ('X.sort_values("a")', "reordered"),
        ('X.sort_values("a").reset_index(drop=True)', "reordered"),
        ('X.merge(cities, on="city", how="right")', "reordered"),
        ("X[X.a > 0]", "train_rows"),
    ],
)
def test_moving_or_dropping_rows_fails(check, features, message):
    with pytest.raises(PlanError, match=message):
        check(features)
