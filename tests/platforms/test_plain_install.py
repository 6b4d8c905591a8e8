"""A plain install, which has neither XGBoost nor CatBoost."""

import sys

import numpy as np
import pandas as pd
import pytest

from jupyter_dsagent import DSAgentError, load, solve
from jupyter_dsagent.cli import main
from jupyter_dsagent.plans.fingerprint import DISTRIBUTIONS, library_version
from jupyter_dsagent.plans.libraries import load_fitted
from jupyter_dsagent.record.events import Notice
from tests.clocks import solve_unhurried

QUICK = {"jobs": 1, "folds": 2, "repeats": 1, "skip": ["preprocess", "features", "tune"]}
REMEDY = "Install the extra `xgboost`, or run `pip install xgboost`."


@pytest.fixture
def uninstall(monkeypatch):
    def uninstall():
        for name in ("xgboost", "catboost"):
            monkeypatch.setitem(sys.modules, name, None)
            monkeypatch.setitem(DISTRIBUTIONS, name, ())
        library_version.cache_clear()

    yield uninstall
    library_version.cache_clear()


@pytest.fixture
def table():
    table = pd.DataFrame(np.random.default_rng(0).random((100, 2)), columns=["a", "b"])
    return table.assign(y=np.sin(9 * table["a"]) + table["b"] ** 2)


def test_a_family_that_was_asked_for_is_named_and_nothing_stands_in(table, uninstall):
    uninstall()
    run = solve_unhurried(table, "y", models=["xgboost", "linear"], **QUICK)
    assert set(run.leaderboard.status) == {"current"}
    assert not [plan.name for plan in run.plans.values() if "Boost" in plan.source]
    told = [event.text for event in run.snapshot().events if isinstance(event, Notice)]
    assert [text for text in told if "XGBoost" in text] == [
        f"XGBoost is not installed, so it is not tried. {REMEDY}"
    ]


def test_a_search_of_that_family_alone_is_refused(table, uninstall):
    uninstall()
    with pytest.raises(DSAgentError, match="the extra `catboost`"):
        solve(table, "y", models=["catboost"], budget=0, **QUICK)


def test_a_stored_run_and_a_stored_model_name_the_extra(table, uninstall, tmp_path, capsys):
    solve(table, "y", models=["xgboost"], budget=0, workdir=tmp_path, **QUICK)
    assert "XGBRegressor" in load(tmp_path).plans["model/base"].source
    uninstall()
    main(["ranking", str(tmp_path)])
    assert REMEDY in " ".join(capsys.readouterr().out.split())
    with pytest.raises(DSAgentError, match=REMEDY):
        load_fitted(b"cxgboost\nXGBRegressor\n.")


def test_the_doctor_finds_no_fault(uninstall, capsys):
    uninstall()
    assert main(["doctor"]) == 0
    assert REMEDY in " ".join(capsys.readouterr().out.split())
