"""Boosters as users write them: list parameters, other names for a parameter, their own metrics."""

import pickle
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from jupyter_dsagent.measure.jobs import FoldJob, SharedTable, cut_fold, fit_fold
from jupyter_dsagent.measure.rounds import Curve, choose_rounds, has_searchable_rounds
from jupyter_dsagent.plans.compiling import Compiler
from jupyter_dsagent.plans.plan import Plan, PlanPath
from jupyter_dsagent.runtime.cells import Cell, PlanError, build_estimator
from jupyter_dsagent.task.table import prepare
from jupyter_dsagent.task.task import Task

IMPORTS = """from catboost import *
from lightgbm import *
from xgboost import *
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.pipeline import make_pipeline
"""
CATBOOST = "learning_rate=0.1, leaf_estimation_iterations=1, depth=3, verbose=0"


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(600, 2)), columns=["a", "b"])
    return frame.assign(y=frame.a + frame.b + rng.normal(size=600) / 2 > 0)


def fitted(frame, model, *, best=None, features=(), search=False, **task):
    """Fit the first fold, and return that with its truth."""
    kind, metric = ("binary", "log_loss") if frame.y.dtype == bool else ("regression", "rmse")
    table = prepare(frame, Task(("y",), kind, metric, folds=2, **task))
    sources = {
        "preprocess/base": "step = lambda X: X",
        **{f"features/f{i}": f"step = lambda X: {code}" for i, code in enumerate(features)},
        "model/mine": f"{IMPORTS}step = {model}",
        **({"tune/mine": f"best = {best}"} if best else {}),
    }
    plans = {name: Plan(name, source) for name, source in sources.items()}
    path = Compiler(table.key, {}).compile(PlanPath(tuple(plans)), plans)
    shared = SharedTable(table.X, table.truth, table.weights, table.problem, table.split.folds)
    fit = fit_fold(shared, FoldJob(path, 0, 0, curve=Curve(0, np.inf) if search else None))
    if search:
        fit = cut_fold(shared, (fit, choose_rounds([fit.curve])))
    return fit, table.truth[table.split.folds[0][1]]


def estimator(fit):
    return pickle.loads(fit.parts[-1]).estimator


@pytest.mark.parametrize("wrapped", ["{}", "make_pipeline({})", "CalibratedClassifierCV({}, cv=2)"])
def test_catboost_takes_lists_and_dicts_and_leaves_no_files(frame, wrapped, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame["town"] = np.where(frame.pop("a") > 0, "Hull", "York")
    model = "CatBoostClassifier(20, cat_features=['town'], class_weights={0: 1, 1: 2}, verbose=0)"
    fit, truth = fitted(frame, wrapped.format(model))
    assert np.mean((fit.predictions > 0.5) == truth) > 0.7
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("given", "seed"), [("", 7), ("random_seed=3", 3), ("random_state=3", 3)])
def test_catboost_gets_the_seed_unless_it_has_one(frame, given, seed):
    fit, _ = fitted(frame, f"make_pipeline(CatBoostClassifier(3, verbose=0, {given}))", seed=7)
    assert estimator(fit)[-1].random_seed_ == seed


@pytest.mark.parametrize("name", ["n_estimators", "catboostclassifier__n_estimators"])
def test_tuned_values_replace_catboosts_under_their_other_names(frame, name):
    model = "make_pipeline(CatBoostClassifier(iterations=50, max_depth=5, verbose=0))"
    trees = estimator(fitted(frame, model, best={name: 4, "depth": 2})[0])[-1]
    assert (trees.tree_count_, trees.get_all_params()["depth"]) == (4, 2)


@pytest.mark.filterwarnings("ignore:Found `num_iterations`")
def test_tuned_values_replace_lightgbms_under_their_other_names(frame):
    model = "LGBMClassifier(num_iterations=50, min_data_in_leaf=290, verbose=-1)"
    fit, _ = fitted(frame, model, best={"n_estimators": 4, "min_child_samples": 5})
    assert estimator(fit).booster_.num_trees() == 4


@pytest.mark.parametrize(
    ("model", "metrics"),
    [
        ("LGBMClassifier(n_estimators=300, verbose=-1, {})", ["metric='auc'", "metrics='None'"]),
        (
            "XGBClassifier(n_estimators=300, learning_rate=0.1, {})",
            ["eval_metric=['auc', 'error']"],
        ),
        (
            f"CatBoostClassifier(iterations=300, {CATBOOST}, {{}})",
            ["eval_metric='AUC', custom_metric=['Accuracy']"],
        ),
    ],
)
def test_the_cells_own_metric_does_not_change_the_round_count(frame, model, metrics):
    plain = fitted(frame, model.format(""), search=True)[0].curve
    assert choose_rounds([plain]) > 15
    for metric in metrics:
        assert fitted(frame, model.format(metric), search=True)[0].curve.losses == plain.losses


@pytest.mark.parametrize(
    "model",
    [
        "LGBMClassifier(n_estimators=300, verbose=-1)",
        "XGBClassifier(n_estimators=300, learning_rate=0.1)",
        f"CatBoostClassifier(n_estimators=300, {CATBOOST})",
    ],
)
def test_early_stopping_weighs_the_validation_rows(frame, model):
    is_junk = frame.index % 3 > 0
    frame = frame.assign(y=frame.y ^ is_junk, w=np.where(is_junk, 1e-6, 1.0))
    curve = fitted(frame, model, search=True, weight="w")[0].curve
    assert min(curve.losses) < 0.55
    assert choose_rounds([curve]) > 10


@pytest.mark.parametrize(
    "model",
    [
        "LGBMClassifier(is_unbalance=True, learning_rate=0.05, num_leaves=4, verbose=-1)",
        "LGBMClassifier(scale_pos_weight=10, learning_rate=0.05, num_leaves=4, verbose=-1)",
        "XGBClassifier(disable_default_eval_metric=True, eval_metric='auc', learning_rate=0.05)",
    ],
)
def test_a_booster_that_favours_a_class_or_a_metric_is_not_stopped_at_once(frame, model):
    frame["y"] = frame.a + frame.b + np.random.default_rng(1).normal(size=len(frame)) > 2
    assert choose_rounds([fitted(frame, model, search=True)[0].curve]) > 15


def test_any_estimator_may_copy_its_lists_and_gets_the_seed():
    source = """from sklearn.base import BaseEstimator
class Mine(BaseEstimator):
    def __init__(self, columns, seed=None):
        self.columns, self.seed = list(columns), seed
    def fit(self, X, y): ...
    def predict(self, X): ...
step = Mine(("a",))"""
    step = build_estimator([Cell("model/mine", source)], 7)
    assert step.get_params() == {"columns": ["a"], "seed": 7}


def test_rounds_get_half_the_time_when_binning_has_taken_all(monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr("jupyter_dsagent.measure.rounds.time", clock)
    is_done = Curve(0, 10).watcher(0.1)
    clock.monotonic = lambda: 12
    assert not any(is_done(1 / count) for count in range(1, 30))
    clock.monotonic = lambda: 17.1
    assert is_done(0.01)


def test_a_negative_loss_that_has_stopped_falling_ends_the_fit():
    is_done = Curve(0, np.inf).watcher(0.1)
    assert any(is_done(-5.0) for _ in range(30))


@pytest.mark.parametrize(
    ("model", "chosen", "is_searched"),
    [
        ("LGBMClassifier(metric='auc')", {}, True),
        ("LGBMClassifier()", {"num_iterations": 9}, False),
        ("LGBMClassifier(boosting='dart')", {}, False),
        ("XGBRFClassifier()", {}, False),
        ("LGBMClassifier(boosting_type='rf')", {}, False),
        ("XGBClassifier(objective='binary:hinge')", {}, False),
        ("XGBClassifier()", {"booster": "gblinear"}, False),
        ("CatBoostClassifier(iterations=50)", {}, False),
        (f"CatBoostClassifier(iterations=50, {CATBOOST})", {}, True),
        (f"CatBoostClassifier({CATBOOST})", {"iterations": 9}, False),
    ],
)
def test_rounds_are_searched_only_where_a_cut_model_equals_its_cell(model, chosen, is_searched):
    step = build_estimator([Cell("model/mine", f"{IMPORTS}step = {model}")], 0)
    assert has_searchable_rounds(step, chosen) is is_searched


@pytest.mark.parametrize("level", [1.7e9, -1.7e9])
@pytest.mark.parametrize(
    ("model", "search"),
    [
        ("LGBMRegressor(verbose=-1)", True),
        ("make_pipeline(XGBRegressor(n_estimators=30))", False),
        ("ExtraTreesRegressor(20)", False),
    ],
)
def test_trees_learn_a_target_far_from_zero(frame, model, search, level):
    fit, truth = fitted(frame.assign(y=level + 10 * frame.a), model, search=search)
    assert np.sqrt(np.mean((fit.predictions - truth) ** 2)) < 2.5


@pytest.mark.parametrize(
    ("values", "content"),
    [
        ("[[a, 1] for a in X.a]", "a list for each row"),
        ("[{'a': a} for a in X.a]", "a dict for each row"),
        ("[a if a > 0 else 'low' for a in X.a]", "text mixed with other values"),
    ],
)
def test_a_column_that_no_model_can_take_is_blamed_on_the_plan_that_made_it(frame, values, content):
    features = [f"X.assign(parts={values})", "X.assign(c=1)"]
    with pytest.raises(PlanError, match=f"^features/f0 returned {content} in the column 'parts'"):
        fitted(frame, "LGBMClassifier()", features=features)


def test_lists_may_be_handed_to_a_plan_that_unpacks_them(frame):
    features = ["X.assign(parts=[[a, 1] for a in X.a])", "X.assign(parts=X.parts.map(sum))"]
    with pytest.raises(PlanError, match=r"^model/mine raised"):
        fitted(frame, "LGBMClassifier(num_leaves=-1)", features=features)
