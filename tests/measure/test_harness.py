"""The harness against independent scikit-learn fits of the same cells."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from jupyter_dsagent.measure.dispatch import Dispatcher
from jupyter_dsagent.measure.folds import Limits
from jupyter_dsagent.measure.harness import Harness
from jupyter_dsagent.measure.jobs import FoldJob, SharedTable, fit_fold
from jupyter_dsagent.measure.race import Race, mean_loss
from jupyter_dsagent.measure.tuning import tune
from jupyter_dsagent.plans.compiling import Compiler
from jupyter_dsagent.plans.literals import best_parameters, keyword_literals, with_rounds
from jupyter_dsagent.plans.plan import Plan, PlanPath
from jupyter_dsagent.record.store import Store
from jupyter_dsagent.task.table import prepare
from jupyter_dsagent.task.task import Task
from jupyter_dsagent.workers.local import local_executor
from jupyter_dsagent.workers.threads import Threads

SOURCES = {
    "preprocess/base": "def step(X):\n    return X.fillna(0)",
    "features/product": "def step(X):\n    return X.assign(ab=X['a'] * X['b'])",
    "model/ridge": "from sklearn.linear_model import Ridge\nstep = Ridge(alpha=500.0)",
    "model/mean": "from sklearn.dummy import DummyRegressor\nstep = DummyRegressor()",
    "model/lightgbm": "from lightgbm import LGBMRegressor\n"
    "step = LGBMRegressor(n_estimators=900, learning_rate=0.3, verbose=-1)",
    "model/xgboost": "from xgboost import XGBRegressor\n"
    "step = XGBRegressor(n_estimators=900, learning_rate=0.3, max_depth=3)",
    "model/catboost": "from catboost import CatBoostRegressor\n"
    "step = CatBoostRegressor(n_estimators=900, learning_rate=0.4, depth=3, verbose=0,\n"
    "    allow_writing_files=False)",
    "tune/ridge": "def space(trial):\n"
    "    return {'alpha': trial.suggest_float('alpha', 0.01, 1000, log=True)}",
}
PLANS = {name: Plan(name, source) for name, source in SOURCES.items()}


def harness_for(rows):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["a", "b", "c"])
    frame["y"] = frame.a * frame.b + frame.c + rng.normal(size=rows) / 2
    table = prepare(frame, Task(("y",), "regression", "rmse", folds=3))
    return Harness(table, Store(None), Dispatcher(local_executor, timeout=120))


def compiled(harness, path, *drafts):
    path = PlanPath.parse(path) if isinstance(path, str) else path
    return Compiler(harness.table.key, {}).compile(path, PLANS | {p.name: p for p in drafts})


def by_scikit_learn(table, plans):
    steps = []
    for plan in plans:
        exec(plan.source, namespace := {})
        step = namespace["step"]
        steps.append(step if hasattr(step, "fit") else FunctionTransformer(step))
    predictions = np.empty(len(table.X))
    for train, valid in table.split.folds:
        pipeline = clone(make_pipeline(*steps)).fit(table.X.iloc[train], table.truth[train, 0])
        predictions[valid] = pipeline.predict(table.X.iloc[valid])
    return predictions


@pytest.fixture
def harness():
    return harness_for(300)


def test_predictions_equal_an_independent_fit_of_the_cells(harness):
    path, result = harness.measure(
        compiled(harness, "preprocess/base > features/product > model/ridge")
    )
    expected = by_scikit_learn(harness.table, path.plans)
    np.testing.assert_allclose(result.predictions[:, 0], expected, rtol=1e-9)


@pytest.mark.parametrize(
    ("library", "rows"),
    [("lightgbm", 300), ("lightgbm", 3300), ("xgboost", 300), ("catboost", 300)],
)
def test_a_searched_round_count_scores_as_the_cell_that_it_is_written_into(library, rows):
    harness, plan = harness_for(rows), PLANS[f"model/{library}"]
    text = f"preprocess/base > {plan.name}"
    path, result = harness.measure(
        compiled(harness, text), rounds=lambda n: compiled(harness, text, with_rounds(plan, n))
    )
    assert 5 <= keyword_literals(path.plans[-1])["n_estimators"] < 900
    expected = by_scikit_learn(harness.table, path.plans)
    np.testing.assert_allclose(result.predictions[:, 0], expected, rtol=1e-5, atol=1e-6)


def test_a_measured_path_is_not_fitted_again_even_if_its_comments_change(harness):
    harness.measure(compiled(harness, "preprocess/base > model/ridge"))
    spent = harness.dispatcher.fitting_seconds
    commented = Plan("model/ridge", f'"""A reason."""\n{SOURCES["model/ridge"]}  # and a remark')
    _, result = harness.measure(compiled(harness, "preprocess/base > model/ridge", commented))
    assert result.failure is None
    assert harness.dispatcher.fitting_seconds == spent > 0


def test_a_path_knows_what_the_steps_cost_that_it_took_over(harness):
    slow = Plan("features/slow", "import time\ndef step(X):\n    time.sleep(0.02)\n    return X")
    table = harness.table
    shared = SharedTable(table.X, table.truth, None, table.problem, table.split.folds)
    paths = (f"preprocess/base > features/slow > model/{name}" for name in ("ridge", "mean"))
    first, second = (fit_fold(shared, FoldJob(compiled(harness, p, slow), 0, 0)) for p in paths)
    assert first.reused_seconds == 0 and second.reused_seconds >= 0.02


def test_a_hopeless_path_is_given_up_but_can_be_measured_later(harness):
    _, rival = harness.measure(
        compiled(harness, "preprocess/base > features/product > model/ridge")
    )
    hopeless = compiled(harness, "preprocess/base > model/mean")
    _, raced = harness.measure(hopeless, Limits(race=Race(rival, margin=0)))
    assert raced.dropped
    assert "clearly behind" in raced.failure
    assert harness.measure(hopeless)[1].failure is None


def test_a_failure_names_the_line_of_the_cell(harness):
    broken = Plan("features/product", "def step(X):\n    return X.assign(d=X['missing'])")
    text = "preprocess/base > features/product > model/ridge"
    _, result = harness.measure(compiled(harness, text, broken))
    assert result.failure.startswith("features/product raised KeyError")
    assert "line 2: return X.assign" in result.failure


def test_tuning_writes_its_best_sets_and_leaves_the_rest_of_the_cell(harness):
    path = compiled(harness, "preprocess/base > features/product > model/ridge > tune/ridge")
    found = tune(harness, path, lambda *parts: compiled(harness, *parts), Limits(), Threads())
    _, untuned = harness.measure(compiled(harness, path.path.before("tune")))
    plan = found[0][0].plans[-1]
    assert plan.source.startswith(SOURCES["tune/ridge"])
    assert [path.path.labels[-1] for path, _ in found] == [
        "tune/ridge",
        "tune/ridge:2",
        "tune/ridge:3",
    ]
    assert best_parameters(plan)[0]["alpha"] < 100
    losses = [mean_loss(harness.table, result) for _, result in found]
    assert losses == sorted(losses)
    assert losses[0] < mean_loss(harness.table, untuned) / 2
