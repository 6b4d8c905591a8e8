"""The model cells for a deviance, a quantile, ordered classes and constraints."""

import ast
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from jupyter_dsagent.measure.rounds import Curve, fit_watched
from jupyter_dsagent.planners.recipes.models.catalog import AIMED_RECIPES
from jupyter_dsagent.planners.recipes.models.shape import Shape
from jupyter_dsagent.planners.recipes.tune.spaces import tune_plan
from jupyter_dsagent.plans.literals import keyword_literals, with_rounds
from jupyter_dsagent.plans.plan import Plan
from jupyter_dsagent.runtime.cells import Cell, PlanError, build_estimator
from jupyter_dsagent.runtime.decision import expected_class
from jupyter_dsagent.runtime.fitting import Rows, fit_path
from jupyter_dsagent.runtime.problem import Problem
from jupyter_dsagent.task.metrics.formulas import deviances, pinballs

SIGNS = {"increasing": ("up",), "decreasing": ("down",)}
AIMS = {
    "poisson": {"power": 1.0},
    "tweedie": {"power": 1.5},
    "gamma": {"power": 2.0},
    "quantile": {"quantile": 0.9},
    "ordinal": {"ordinal": True},
    "constrained": {"kind": "binary", "classes": 2, **SIGNS},
    "constrained tweedie": {"power": 1.5, **SIGNS},
    "constrained quantile": {"quantile": 0.9, **SIGNS},
}
PLAIN = Shape("regression", "rmse", 600, 5, 3, (3, 20), 10, weighted=True, unexplained=0.4)
SHAPES = {aim: replace(PLAIN, **values) for aim, values in AIMS.items()}
DESIGNS = {recipe.name: recipe.design for recipe in AIMED_RECIPES}
TWINS = ("model/deep", "model/deep_categories", "model/shallow", "model/linear", "model/lightgbm")
CASES = [(name, aim) for aim in AIMS for name in DESIGNS if DESIGNS[name](SHAPES[aim])]

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(autouse=True)
def one_thread(monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")


def rows_for(aim):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(900, 3)), columns=["other", "down", "up"])
    X = X.assign(colour=rng.choice(list("rgb"), 900), town=rng.choice(list("abcdefghijklmno"), 900))
    mean = np.exp(0.6 * X["up"] - 0.4 * X["down"] + 0.3 * (X["colour"] == "r")).to_numpy()
    y = mean * rng.gamma(8, 1 / 8, 900)
    if aim == "ordinal":
        y = np.searchsorted([0.6, 1, 2], y)
    elif aim == "constrained":
        y = (y > 1).astype(int)
    elif "poisson" in aim or "tweedie" in aim:
        y = rng.poisson(2 * mean).astype(float)
    X.loc[::17, "down"] = np.nan
    rows = Rows(X, y, rng.uniform(0.5, 1.5, 900))
    return rows.take(np.arange(600)), rows.take(np.arange(600, 900))


def problem_for(aim):
    if aim == "ordinal":
        return Problem(("y",), "multiclass", ((0, 1, 2, 3),), order=(0, 1, 2, 3))
    return Problem(("y",), **{"kind": "regression", **AIMS[aim], "classes": ()})


def cell_for(name, aim):
    plan = Plan(name, DESIGNS[name](SHAPES[aim]).source(SHAPES[aim]))
    if "n_estimators" in keyword_literals(plan):
        plan = with_rounds(plan, 60)
    return Cell(name, plan.source)


def body_lines(source):
    first = next(line for line in ast.parse(source).body[1:] if not hasattr(line, "names"))
    return len(list(filter(None, source.splitlines()[first.lineno - 1 :])))


def loss(aim, y, predicted):
    if power := AIMS[aim].get("power"):
        return deviances(y, predicted, power).mean()
    return (
        pinballs(y, predicted, 0.9).mean() if "quantile" in aim else ((y - predicted) ** 2).mean()
    )


@pytest.mark.parametrize(("name", "aim"), [case for case in CASES if case[0] not in TWINS])
def test_cell_is_short_and_learns_the_tasks_loss(name, aim):
    cell, (train, new) = cell_for(name, aim), rows_for(aim)
    assert body_lines(cell.source) <= 30
    predicted = fit_path([cell], train, problem_for(aim)).predict(new.X)
    predicted = expected_class(predicted) if aim == "ordinal" else predicted[:, 0]
    constant = np.quantile(train.y, 0.9) if "quantile" in aim else train.y.mean()
    assert loss(aim, new.y, predicted) < 0.8 * loss(aim, new.y, constant)
    if "quantile" in aim:
        assert 0.78 < np.mean(new.y <= predicted) < 0.97


@pytest.mark.parametrize("name", ["model/lightgbm", "model/xgboost"])
@pytest.mark.parametrize("aim", ["poisson", "tweedie", "gamma"])
def test_rounds_are_chosen_on_the_deviance(name, aim):
    """The libraries add a constant, beside which every gain would look negligible."""
    step, (train, new) = build_estimator([cell_for(name, aim)], 0), rows_for(aim)
    curve = Curve(60, 1000)
    fit_watched(step, train, new, curve)
    each = deviances(new.y, step.predict(new.X), AIMS[aim]["power"])
    ratio = curve.losses[-1] / np.average(each, weights=new.weights)
    assert round(ratio, 3) in (0.5, 1)


def test_a_fit_that_breaks_a_constraint_is_refused():
    cell = cell_for("model/lightgbm", "constrained")
    free = replace(cell, source=cell.source.replace("(-1,) *", "(0,) *"))
    with pytest.raises(PlanError, match="never rises with 'down'"):
        fit_path([free], rows_for("constrained")[0], problem_for("constrained"))


@pytest.mark.parametrize("aim", ["quantile", "constrained"])
def test_a_search_space_is_offered_only_where_it_reaches_the_estimator(aim):
    names = [name for name, each in CASES if each == aim and name not in TWINS]
    spaces = {
        n: tune_plan(Plan(n, cell_for(n, aim).source, "built-in"), SHAPES[aim], 0) for n in names
    }
    assert [name for name in names if spaces[name] is None] == ["model/errors"] * (
        aim == "quantile"
    )
