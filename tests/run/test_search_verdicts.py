"""What a search passes over, it says, with the figure that decided."""

import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from jupyter_dsagent import load, solve
from jupyter_dsagent.planners.recipes import planner
from jupyter_dsagent.planners.recipes.recipe import Recipe
from jupyter_dsagent.record.events import Notice, Reflected
from tests.clocks import solve_unhurried

QUICK = {"folds": 3, "repeats": 1, "models": "linear", "progress": "off"}
ONLY_FEATURES = QUICK | {"budget": 600, "skip": ("preprocess", "model", "tune")}
# Nearby days tell a shuffled row's level. Later rows get the last level, which does not hold.
NEARBY = """from sklearn.base import BaseEstimator
from sklearn.neighbors import KNeighborsRegressor

class Nearby(BaseEstimator):
    def fit(self, X, y):
        self.model_ = KNeighborsRegressor(9).fit(X[["date"]].astype("int64"), y)
        return self

    def transform(self, X):
        return X.assign(level=self.model_.predict(X[["date"]].astype("int64")))

step = Nearby()
"""


@pytest.fixture(scope="module")
def wandering():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"date": pd.date_range("2020", periods=400), "a": rng.normal(size=400)})
    return frame.assign(y=frame.a + 3 * (-1) ** (np.arange(400) // 25) + rng.normal(size=400) / 4)


def offering(monkeypatch, folder, **sources):
    recipes = []
    for name, source in sources.items():
        (template := folder / f"{name}.jinja").write_text(f'"""A feature."""\n{source}')
        recipes.append(Recipe(f"features/{name}", template, lambda context: {}))
    monkeypatch.setattr(planner, "FEATURES", recipes)


def said(run, kind):
    return " ".join(event.text for event in run.state.events if isinstance(event, kind))


def test_a_plan_that_is_worse_on_later_rows_keeps_its_score_and_is_not_built_on(
    wandering, monkeypatch, tmp_path
):
    offering(monkeypatch, tmp_path, nearby=NEARBY)
    run = solve_unhurried(wandering, "y", workdir=tmp_path / "work", **ONLY_FEATURES)
    for board in (run.leaderboard, load(tmp_path / "work").leaderboard):
        kept, vetoed = board.itertuples()
        assert (vetoed.status, kept.status) == ("vetoed", "current") and vetoed.score < kept.score
        assert "worse on later rows" in vetoed.failure
    assert "nearby" not in run.state.ensemble_cell
    assert "Worse on later rows: features/nearby" in said(run, Reflected)
    assert "features/nearby" in repr(run.ensemble(vetoed.path))


def test_the_users_plan_is_warned_of_and_not_vetoed(wandering, monkeypatch, tmp_path):
    offering(monkeypatch, tmp_path)
    run = solve_unhurried(wandering, "y", pause=True, **ONLY_FEATURES)
    run.define("features/mine", NEARBY)
    assert "features/mine" in run.next().state.trunk
    assert "worse on later rows" in said(run, Notice)


def test_a_stage_shows_the_figures_that_decided(wandering, monkeypatch, tmp_path):
    frame = wandering[["a"]].assign(y=wandering.a**2 + wandering.y / 9)
    step = "def step(X):\n    return X.assign({})"
    offering(monkeypatch, tmp_path, square=step.format("b=X.a**2"), flat=step.format("a=0.0"))
    text = said(solve_unhurried(frame, "y", metric="mae", **ONLY_FEATURES), Reflected)
    figure = r"\((\S+)% ± (\S+)%\)"
    kept = map(float, re.search(rf"Kept features/square {figure}", text).groups())
    dropped = map(float, re.search(rf"Dropped features/flat {figure}", text).groups())
    assert [-change > error / 2 for change, error in (kept, dropped)] == [True, False]


def test_a_team_plan_that_had_no_time_is_named(wandering, tmp_path):
    (tmp_path / "plans").mkdir()
    (tmp_path / "helpers.py").write_text("def squared(a):\n    return a**2\n")
    run = solve_unhurried(wandering, "y", budget=0, knowledge=tmp_path, **QUICK)
    assert "no time for your team's features/squared" in said(run, Notice)


def test_models_are_sized_for_the_time_that_a_further_search_has(wandering, monkeypatch):
    run, budgets = solve_unhurried(wandering, "y", budget=0, **QUICK), set()

    def noting(self, stage, snapshot, probe):
        budgets.add(snapshot.options.budget)
        return iter(())

    monkeypatch.setattr(planner.RecipePlanner, "propose", noting)
    run.improve(5)
    assert budgets == {5}


def test_two_threads_with_different_workers_both_finish(wandering):
    def predictions(jobs):
        return solve(wandering, "y", budget=0, jobs=jobs, **QUICK).model.predict(wandering)

    with ThreadPoolExecutor() as threads:
        np.testing.assert_allclose(*threads.map(predictions, [1, 2]))
