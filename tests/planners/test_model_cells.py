"""Each model recipe's cell: its text, and that it fits awkward tables without a word."""

import os
import pickle
from dataclasses import replace
from pathlib import Path

import cloudpickle
import numpy as np
import optuna
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.utils import shuffle
from threadpoolctl import threadpool_limits

from jupyter_dsagent.planners.recipes.models import trees
from jupyter_dsagent.planners.recipes.models.catalog import AIMED_RECIPES, RECIPES
from jupyter_dsagent.planners.recipes.models.shape import Shape
from jupyter_dsagent.planners.recipes.rendering import code_lines
from jupyter_dsagent.planners.recipes.tune.spaces import tune_plan
from jupyter_dsagent.plans.literals import keyword_literals, with_best, with_rounds
from jupyter_dsagent.plans.plan import Plan
from jupyter_dsagent.runtime.cells import Cell
from jupyter_dsagent.runtime.fitting import Rows, fit_path
from jupyter_dsagent.runtime.problem import Problem

GOLDEN = Path(__file__).with_name("golden_models")
DESIGNS = {"model/base": trees.yardstick} | {recipe.name: recipe.design for recipe in RECIPES}
TYPICAL = Shape("binary", "roc_auc", 2400, 5, numbers=12, levels=(2, 5, 40), core_seconds=120)
TYPICAL = replace(TYPICAL, unexplained=0.45)
REGRESSION = replace(TYPICAL, kind="regression", metric="mae", skew=2.0, unexplained=0.2)
LONG = replace(REGRESSION, rows=20_000, core_seconds=2400)
# What makes a recipe for many rows or much time offer itself on a test's few rows.
NEEDS = {
    "model/tiled_process": {"refit_rows": 10_000, "core_seconds": 120},
    "model/long_network": {"core_seconds": 1200},
    "model/bayesian": {"core_seconds": 1200},
    "model/multiplicative": {"core_seconds": 1200},
}
PROCESSES = ["model/gaussian_process", "model/rank_process", "model/tiled_process"]

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(autouse=True)
def one_thread(monkeypatch):
    """As in a worker. LightGBM asks joblib for the count of cores."""
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    with threadpool_limits(1):
        yield


def awkward_table(rows, kind, classes=3):
    rng = np.random.default_rng(0)
    signal, colour = rng.normal(size=rows), rng.choice(["red", "green", "blue"], rows)
    X = pd.DataFrame(
        {
            'a:b [c] "d"': signal,
            "gaps": np.where(rng.random(rows) < 0.3, np.nan, rng.lognormal(0, 4, rows)),
            "empty": np.nan,
            "constant": 7,
            "colour": pd.Series(colour).mask(rng.random(rows) < 0.1),
            "name": [f"person {i}" for i in range(rows)],
            "when": pd.date_range("2020", periods=rows),
        }
    )
    score = signal + (colour == "red") + rng.normal(0, 0.2, rows)
    if kind == "regression":
        return X, 1000 * np.exp(score / 3)
    return X, pd.qcut(score, 2 if kind == "binary" else classes, labels=False)


def shape_for(X, y, kind, **more):
    levels = tuple(X.select_dtypes(exclude=["number", "datetime"]).nunique())
    classes = 0 if kind == "regression" else y.max() + 1
    numbers = X.select_dtypes("number").shape[1]
    metric, skew = ("mae", 2.0) if kind == "regression" else ("log_loss", 0.0)
    return Shape(kind, metric, len(X), 5, numbers, levels, 4, classes=classes, skew=skew, **more)


def fit(name, X, y, kind, weights=None, rounds=40, tuned=False):
    shape = shape_for(X, y, kind, weighted=weights is not None, unexplained=0.45)
    shape = replace(shape, **NEEDS.get(name, {}))
    if (design := DESIGNS[name](shape)) is None:
        return None
    plans = [Plan(name, design.source(shape))]
    if "n_estimators" in keyword_literals(plans[0]):
        plans = [with_rounds(plans[0], rounds)]
    if tuned:
        tune = tune_plan(plans[0], shape, 0)
        study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
        plans.append(with_best(tune, [Cell(tune.name, tune.source).run()["space"](study.ask())]))
    problem = Problem(("y",), kind, (tuple(range(shape.classes)),))
    return fit_path([Cell(p.name, p.source) for p in plans], Rows(X, y, weights), problem)


def pairs(*kinds, weighted=False):
    usual = {kind: REGRESSION if kind == "regression" else TYPICAL for kind in kinds}
    shapes = {kind: replace(shape, weighted=weighted) for kind, shape in usual.items()}
    return [
        (name, kind)
        for name, design in DESIGNS.items()
        for kind in kinds
        if design(replace(shapes[kind], **NEEDS.get(name, {})))
    ]


@pytest.mark.parametrize("name", DESIGNS)
def test_cell_is_the_golden_one(name):
    """Set UPDATE_GOLDEN=1 to write the cells anew, then read the difference."""
    wide = replace(REGRESSION, numbers=250)  # too wide for a Gaussian process
    shapes = [shape for shape in (TYPICAL, REGRESSION, wide, LONG) if DESIGNS[name](shape)]
    plans = [Plan(name, DESIGNS[name](shape).source(shape)) for shape in shapes]
    plans = plans[
        : {"model/kernel": len(plans), "model/tiled_process": 2, "model/bayesian": 2}.get(name, 1)
    ]
    plans += filter(None, [tune_plan(plans[0], shapes[0], 0)])
    text = "\n".join(f"%%dsagent plan {plan.name}\n{plan.source}" for plan in plans)
    file = GOLDEN / f"{name.partition('/')[2]}.txt"
    if os.environ.get("UPDATE_GOLDEN"):
        file.write_text(text, encoding="utf-8")
    assert text == file.read_text(encoding="utf-8")


@pytest.mark.parametrize(("name", "kind"), pairs("binary", "multiclass", "regression"))
def test_cell_learns_an_awkward_table_silently(name, kind, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    X, y = awkward_table(400, kind)
    fitted = pickle.loads(cloudpickle.dumps(fit(name, X[:300], y[:300], kind)))
    new = X[300:].reset_index(drop=True)
    predictions = fitted.predict(new)
    truth = np.eye(3)[y[300:]] if kind == "multiclass" else y[300:, None]
    assert ((truth - predictions) ** 2).mean() < 0.75 * truth.var(axis=0).mean()
    np.testing.assert_allclose(fitted.predict(new[:1]), predictions[:1], rtol=1e-5, atol=1e-6)
    assert capfd.readouterr() == ("", "")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("name", "kind"), pairs("binary", "regression", weighted=True))
def test_cell_follows_sample_weights(name, kind):
    X, y = awkward_table(300, kind)
    X, trusted = X.drop(columns="name"), np.arange(300) % 2 == 0
    misleading = np.where(trusted, y, y.max() + y.min() - y)
    fitted = fit(name, X, misleading, kind, weights=np.where(trusted, 1.0, 0.001))
    assert np.corrcoef(fitted.predict(X)[trusted, 0], y[trusted])[0, 1] > 0.65


@pytest.mark.parametrize(
    "name", [name for name, _ in pairs("binary") if "network" not in name and name not in PROCESSES]
)
def test_space_names_parameters_that_the_model_has(name):
    X, y = awkward_table(200, "binary")
    untuned, tuned = (fit(name, X, y, "binary", tuned=each).predict(X) for each in (False, True))
    assert not np.allclose(untuned, tuned)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "kind"), pairs("binary", "regression"))
def test_cell_fits_eight_rows(name, kind):
    X, y = awkward_table(8, kind)
    assert fit(name, X, y, kind, rounds=5).predict(X).shape == (8, 1)


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name, _ in pairs("binary")])
@pytest.mark.parametrize("extreme", ["classes", "columns", "strings only"])
def test_cell_fits_extreme_tables(name, extreme):
    X, y = awkward_table(300, "multiclass", classes=100 if extreme == "classes" else 3)
    if extreme == "columns":
        noise = np.random.default_rng(1).normal(size=(300, 5000))
        X = X.join(pd.DataFrame(noise).add_prefix("gene"))
    if extreme == "strings only":
        X = X[["colour", "name"]]
    fitted = fit(name, X, y, "multiclass", rounds=5)
    expands_each_number = name in ("model/additive", "model/wave_network")
    is_too_wide = name in ("model/tiled_process", "model/bayesian") and extreme == "columns"
    assert (fitted is None) == (is_too_wide or (expands_each_number and extreme != "classes"))
    if fitted is not None:
        np.testing.assert_allclose(fitted.predict(X).sum(axis=1), 1, rtol=1e-5)


@pytest.mark.parametrize("name", PROCESSES)
def test_process_finds_the_columns_that_count(name):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(-1, 1, size=(700, 12))).add_prefix("x")
    y = (1e9 + np.sin(4 * X["x0"]) * X["x1"]).to_numpy()

    def error(model):
        fitted = fit(model, X[:500], y[:500], "regression", rounds=300)
        return np.std(fitted.predict(X[500:].reset_index(drop=True))[:, 0] - y[500:])

    assert error(name) < 0.7 * error("model/lightgbm")


@pytest.mark.parametrize("name", [*PROCESSES, "model/bayesian", "model/multiplicative"])
def test_process_takes_equal_rows_and_a_constant_target(name):
    X, y = pd.DataFrame({"x": np.ones(40)}), np.full(40, 3.0)
    np.testing.assert_allclose(fit(name, X, y, "regression").predict(X), 3.0)


def test_tiles_predict_nearly_as_well_as_one_process():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(-1, 1, size=(2500, 4))).add_prefix("x")
    y = (np.sin(3 * X["x0"] + X["x2"]) * X["x1"]).to_numpy() + rng.normal(0, 0.05, len(X))

    def error(model):
        fitted = fit(model, X[:2000], y[:2000], "regression")
        return np.std(fitted.predict(X[2000:].reset_index(drop=True))[:, 0] - y[2000:])

    assert error("model/tiled_process") < 1.1 * error("model/gaussian_process")


def test_tiles_find_a_difference_between_columns_that_move_together():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(1500, 1)) + rng.normal(0, 0.2, (1500, 6))).add_prefix("x")
    y = np.sin(5 * (X["x0"] - X["x1"] + X["x2"] - X["x3"])).to_numpy()

    def error(model):
        fitted = fit(model, X[:1000], y[:1000], "regression")
        return np.std(fitted.predict(X[1000:].reset_index(drop=True))[:, 0] - y[1000:])

    assert error("model/tiled_process") < 0.7 * error("model/gaussian_process")


def test_tiles_tell_classes_apart_along_a_winding_border():
    X = pd.DataFrame(np.random.default_rng(0).uniform(-1, 1, size=(1500, 4))).add_prefix("x")
    y = (np.sin(6 * (X["x0"] + X["x1"] - X["x2"])) > 0).to_numpy(int)

    def error(model):
        fitted = fit(model, X[:1000], y[:1000], "binary", rounds=300)
        return np.mean((fitted.predict(X[1000:].reset_index(drop=True))[:, 0] - y[1000:]) ** 2)

    assert error("model/tiled_process") < 0.7 * error("model/lightgbm")


@pytest.mark.parametrize("kind", ["binary", "regression"])
def test_bayesian_lets_idle_columns_fade(kind):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(2400, 20))).add_prefix("x")
    X["shop"] = rng.choice(list("abcdefghijklmnopqrst"), len(X))
    truth = expit(3 * X["x0"] + 3 * X["x1"].abs() - 2).to_numpy()
    y = (rng.random(len(X)) < truth).astype(int if kind == "binary" else float)

    def error(model):
        fitted = fit(model, X[:400], y[:400], kind)
        return np.mean((fitted.predict(X[400:].reset_index(drop=True))[:, 0] - truth[400:]) ** 2)

    assert error("model/bayesian") < 0.85 * error("model/additive")


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_multiplicative_learns_a_product_in_any_unit(unit):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(-1, 1, size=(1300, 6))).add_prefix("x")
    truth = unit * np.exp(X.sum(axis=1)).to_numpy()
    y = truth * rng.gamma(20, 1 / 20, len(X))

    def error(model):
        fitted = fit(model, X[:300], y[:300], "regression")
        return np.std(fitted.predict(X[300:].reset_index(drop=True))[:, 0] - truth[300:])

    assert error("model/multiplicative") < 0.5 * error("model/bayesian")


@pytest.mark.parametrize("name", ["model/bayesian", "model/multiplicative"])
def test_bayesian_reads_a_wild_value_as_the_largest_that_it_saw(name):
    X, y = awkward_table(300, "regression")
    fitted, column = fit(name, X, y, "regression"), X.columns[0]
    wild, largest = (fitted.predict(X[:5].assign(**{column: x})) for x in (1e12, X[column].max()))
    np.testing.assert_allclose(wild, largest)


def test_more_time_lowers_the_learning_rate():
    def rate(core_seconds):
        design = trees.lightgbm(replace(TYPICAL, rows=20_000, core_seconds=core_seconds))
        return design.values["parameters"]["learning_rate"]

    assert rate(30) > rate(120) > rate(1200)


def test_no_dense_model_for_a_sample_of_a_table_too_large_to_refit():
    sampled = replace(TYPICAL, refit_rows=5_000_000)
    families = {recipe.family for recipe in RECIPES if recipe.design(sampled)}
    assert families == {"lightgbm", "xgboost", "catboost", "extra_trees"}


PLAIN_SHAPES = [
    replace(shape, weighted=weighted, **size)
    for shape in (TYPICAL, REGRESSION, replace(TYPICAL, kind="multiclass", classes=4))
    for size in ({}, {"rows": 20_000}, {"rows": 70_000, "core_seconds": 10_000}, {"numbers": 2000})
    for weighted in (False, True)
]
AIMS = [{"power": 1.5}, {"quantile": 0.9}, {"ordinal": True}, {"increasing": ("age",)}]


@pytest.mark.parametrize("recipe", [*RECIPES, *AIMED_RECIPES], ids=lambda recipe: recipe.name)
def test_no_cell_passes_thirty_lines(recipe):
    aimed = [replace(REGRESSION, weighted=True, **aim) for aim in AIMS]
    shapes = PLAIN_SHAPES if recipe in RECIPES else aimed
    lines = [code_lines(design.source(s)) for s in shapes if (design := recipe.design(s))]
    assert max(lines) <= 30


def test_a_network_meets_the_rows_in_a_new_order_on_each_pass(monkeypatch):
    orders = []

    def recording(rows, random_state):
        orders.append(tuple(shuffled := shuffle(rows, random_state=random_state)))
        return shuffled

    monkeypatch.setattr("sklearn.neural_network._multilayer_perceptron.shuffle", recording)
    fit("model/network", *awkward_table(300, "binary"), "binary")
    assert len(set(orders)) == len(orders) > 2
