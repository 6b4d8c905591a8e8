"""A Mac without libomp, where LightGBM and XGBoost install but do not load, and no CatBoost."""

import sys

import numpy as np
import pandas as pd
import pytest

from jupyter_dsagent import DSAgentError, solve
from jupyter_dsagent.measure.failures import describe
from jupyter_dsagent.planners.written.writer import libraries
from jupyter_dsagent.plans.libraries import load_fitted
from jupyter_dsagent.record.events import Notice
from jupyter_dsagent.runtime.cells import Cell
from jupyter_dsagent.workers.local import close_local_executor
from tests.clocks import solve_unhurried
from tests.related.shop import LINKS, shop

NO_OPENMP = "'dlopen(lib.dylib, 0x0006): Library not loaded: @rpath/libomp.dylib'"
BROKEN = {
    "lightgbm": f"raise OSError({NO_OPENMP})",
    "xgboost": f"raise ValueError({NO_OPENMP})",
    "catboost": "raise ModuleNotFoundError(\"No module named 'catboost'\", name='catboost')",
}
QUICK = {"budget": 0, "jobs": 1, "folds": 2, "progress": "off"}


@pytest.fixture(scope="module", autouse=True)
def no_boosters(tmp_path_factory):
    folder = tmp_path_factory.mktemp("broken")
    with pytest.MonkeyPatch.context() as patch:
        for name, source in BROKEN.items():
            (folder / f"{name}.py").write_text(source)
        for name in [name for name in sys.modules if name.partition(".")[0] in BROKEN]:
            patch.delitem(sys.modules, name)
        patch.syspath_prepend(folder)
        close_local_executor()
        yield
    close_local_executor()


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.uniform(1, 3, (400, 3)), columns=["a", "b", "c"])
    table["kind"] = random.choice(["u", "v", None], 400)
    table["y"] = random.poisson(10 * table["a"] / table["b"])
    table.loc[::20, "c"] = np.nan
    return table


def notices(run):
    return [event.text for event in run.snapshot().events if isinstance(event, Notice)]


def test_a_search_goes_on_with_scikit_learn_and_names_each_remedy(table):
    options = {"models": ["lightgbm", "xgboost", "catboost"], "skip": ["tune"]}
    run = solve_unhurried(table, "y", **options, jobs=1, folds=2, metric="r2")
    assert set(run.leaderboard.status) == {"current"}
    assert {"model/boosted", "model/boosted_deep", "model/boosted_shallow"} < run.plans.keys()
    assert run.estimate.value > 0.45
    told = [text for text in notices(run) if "does not load" in text]
    assert sorted(text.split()[0] for text in told) == ["CatBoost", "LightGBM", "XGBoost"]
    assert all(("pip install catboost" if "Cat" in t else "brew install libomp") in t for t in told)
    assert not [text for text in notices(run) if "was skipped" in text]


def test_the_stand_in_keeps_the_tasks_loss_and_constraints(table):
    run = solve(table, "y", metric="poisson_deviance", increasing=["a"], **QUICK)
    assert 'loss="poisson"' in run.plans["model/base"].source
    steps = np.diff(run.model.predict(table.iloc[[1] * 50].assign(a=np.linspace(1, 3, 50))))
    assert steps.min() >= 0 < steps.sum()


def test_a_forecast_has_trees():
    weeks = pd.date_range("2022-01-03", periods=80, freq="7D")
    sales = pd.DataFrame({"week": weeks, "units": 50 + np.random.default_rng(0).normal(size=80)})
    run = solve(sales, "units", time="week", horizon=4, **QUICK)
    assert "HistGradientBoosting" in run.plans["model/base"].source
    assert "failed" not in set(run.leaderboard.status)
    assert any("brew install libomp" in text for text in notices(run))


def test_related_tables_are_scouted():
    snapshots, tables = shop()
    related = {"tables": tables, "links": LINKS, "stamps": {"orders": "placed_at"}}
    assert solve(snapshots, "churned", time="date", **related, **QUICK).estimate.value > 0.65


def test_a_stored_model_names_what_to_install():
    with pytest.raises(DSAgentError, match="LightGBM needs OpenMP: run `brew install libomp`"):
        load_fitted(b"clightgbm\nLGBMRegressor\n.")


def test_a_language_model_is_offered_no_booster():
    assert libraries().endswith("scipy")


@pytest.mark.parametrize(
    ("source", "remedy"),
    [
        ("from lightgbm import LGBMRegressor", "brew install libomp"),
        ("import xgboost", "brew install libomp"),
        ("import catboost", "pip install catboost"),
        ("import unheard_of", "Install the package that provides unheard_of"),
    ],
)
def test_a_stored_cell_names_what_to_install(source, remedy):
    with pytest.raises((ImportError, OSError, ValueError)) as raised:
        Cell("model/stored", source).run()
    assert remedy in describe(raised.value, "model/stored").splitlines()[0]
