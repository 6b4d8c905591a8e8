"""The ensemble's last fit: once on all rows, or on as many as the time allows."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from jupyter_dsagent import DSAgentError, solve
from jupyter_dsagent.run.budget import Budget
from tests.clocks import solve_unhurried

FRAME = pd.DataFrame(np.random.default_rng(0).normal(size=(12_000, 3)), columns=["a", "b", "y"])
COUNTING = """
from sklearn.base import BaseEstimator, RegressorMixin

class Count(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        self.answer_ = len(X) + y.mean()
        return self

    def predict(self, X):
        return np.full(len(X), self.answer_)

step = Count()
"""
PATH = "preprocess/base > model/count"


def test_the_rows_line_decides_the_final_fit():
    run = solve(FRAME, "y", budget=0)
    run.plan("model/count", COUNTING)
    assert run.ensemble(PATH).predict(FRAME[:1]).round() == 12_000
    model = run.ensemble(f"{PATH}\nrows: 7,000")
    assert model.predict(FRAME[:1]).round() == 7_000
    assert clone(model).fit(FRAME[["a", "b"]], FRAME.y).predict(FRAME[:1]) == model.predict(
        FRAME[:1]
    )


def test_a_final_fit_that_is_too_slow_gets_fewer_rows(monkeypatch, caplog):
    monkeypatch.setattr(Budget, "refit_seconds", lambda *_: 1e6)
    run = solve(FRAME, "y", budget=0)
    assert re.search(r"^rows: 5000$", run.state.ensemble_cell, re.MULTILINE)
    assert "5,000 of the 12,000 rows" in caplog.text


def test_fold_models_cannot_be_limited():
    run = solve(FRAME[:200], "y", budget=0)
    with pytest.raises(DSAgentError, match="averages its fold models"):
        run.ensemble("preprocess/base > model/base\nrows: 100")


BASELINE_ONLY = {"skip": ("preprocess", "features", "model", "tune"), "folds": 3, "repeats": 1}


@pytest.mark.parametrize(
    ("rows", "budget", "seconds", "fits"),
    [(400, 60, 1.0, 1), (400, 60, 1e6, 3), (400, 10, 1.0, 3), (200, 60, 1.0, 3)],
)
def test_the_ensemble_is_fitted_once_where_that_pays(monkeypatch, rows, budget, seconds, fits):
    monkeypatch.setattr(Budget, "refit_seconds", lambda *_: seconds)
    run = solve_unhurried(FRAME[:rows], "y", budget=budget, **BASELINE_ONLY)
    assert ("fit: once" in run.state.ensemble_cell) == (fits == 1)
    assert len(run.model.members_[0][0]) == fits


def test_a_fit_that_misses_its_deadline_leaves_the_fold_models(monkeypatch, caplog):
    monkeypatch.setattr(Budget, "refit_seconds", lambda *_: 0.0)
    monkeypatch.setattr(Budget, "final_fit_deadline", -np.inf)
    run = solve_unhurried(FRAME[:400], "y", budget=60, **BASELINE_ONLY)
    assert "fit: once" not in run.state.ensemble_cell
    assert "Time ran out" in caplog.text
    assert len(run.model.members_[0][0]) == 3


def test_a_timed_fit_corrects_a_cautious_estimate(monkeypatch):
    many = pd.concat([FRAME] * 5, ignore_index=True) + np.linspace(0, 1, 60_000)[:, None]
    monkeypatch.setattr(Budget, "refit_seconds", lambda *_: 2.0)
    monkeypatch.setattr(Budget, "final_fit_seconds", 1.0)
    run = solve_unhurried(many, "y", budget=0)
    assert run.task.sample
    assert "rows:" not in run.state.ensemble_cell
