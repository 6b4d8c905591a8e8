"""A search that is run again, goes wrong, or has the user's own plans in it."""

import time

import numpy as np
import pandas as pd
import pytest

from jupyter_dsagent import DSAgentError, solve
from jupyter_dsagent.api import start
from jupyter_dsagent.intake.opening import Earlier
from jupyter_dsagent.measure.folds import Limits
from jupyter_dsagent.measure.harness import Harness
from jupyter_dsagent.measure.race import GivenUp
from jupyter_dsagent.planners.recipes import planner
from jupyter_dsagent.planners.recipes.recipe import Recipe
from jupyter_dsagent.plans.plan import PlanPath
from jupyter_dsagent.record.events import Notice
from jupyter_dsagent.run.budget import Budget
from jupyter_dsagent.run.clock import Clock
from jupyter_dsagent.run.probe import WorkerProbe
from jupyter_dsagent.settings import Options
from tests.clocks import SetClock

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(RNG.normal(size=(120, 2)), columns=["a", "b"])
FRAME = FRAME.assign(y=FRAME.a * FRAME.b + FRAME.a + RNG.normal(size=120) / 4)
QUICK = {"budget": 0, "folds": 3, "repeats": 1, "models": "linear", "progress": "off"}
PRODUCT = "def step(X):\n    return X.assign(ab=X['a'] * X['b'])\n"


def opened(frame=FRAME, after=None, clock=None, **flags):
    known = {"earlier": Earlier(), "previous": after, "clock": clock or SetClock()}
    return start(frame, ("y",), "", Options(**QUICK | flags), **known)[0]


def searched(*arguments, **flags):
    return opened(*arguments, **flags).next()


def notices(run):
    return "\n".join(event.text for event in run.state.events if isinstance(event, Notice))


@pytest.fixture
def recipes(monkeypatch, tmp_path):
    """Replace the feature recipes by one that raises and one that adds a product."""
    (template := tmp_path / "product.jinja").write_text(f'"""A product."""\n{PRODUCT}')
    broken = Recipe("features/broken", template, lambda context: 1 / 0)
    product = Recipe("features/product", template, lambda context: {})
    monkeypatch.setattr(planner, "FEATURES", (broken, product))
    return {"budget": 600, "skip": ("preprocess", "model", "tune")}


def test_a_changed_flag_has_the_built_in_plans_written_again():
    frame = FRAME.assign(price=[f"${value:,.2f}" for value in RNG.uniform(500, 3000, 120)])
    old = searched(frame)
    text = old.plans["preprocess/base"].source
    new = searched(frame, old, ignore="price")
    assert "price" in text and "price" not in new.plans["preprocess/base"].source
    new.define("preprocess/base", text)
    assert new.plans["preprocess/base"].author == "built-in"


def test_a_search_that_never_scored_is_tried_again(tmp_path):
    failed = opened(timeout=0.001, workdir=tmp_path)
    with pytest.raises(DSAgentError, match="time limit"):
        failed.next()
    assert searched(after=failed, workdir=tmp_path).snapshot().ranked


def test_a_recipe_that_raises_fails_alone(recipes):
    run = searched(**recipes)
    assert "features/product" in run.snapshot().trunk
    assert "features/broken was skipped. It raised ZeroDivisionError" in notices(run)


def test_a_planner_that_raises_costs_one_notice(monkeypatch, recipes):
    monkeypatch.setitem(planner.PROPOSERS, "features", lambda *_: 1 / 0)
    run = searched(**recipes)
    assert run.state.ensemble_cell and "ZeroDivisionError" in notices(run)


def test_a_baseline_that_cannot_be_written_is_a_clear_error(monkeypatch):
    monkeypatch.setattr(planner, "baseline", lambda *_: 1 / 0)
    with pytest.raises(DSAgentError, match=r"(?s)No baseline.*ZeroDivisionError.*--ignore"):
        searched()


def test_more_time_retries_what_was_too_slow_once(monkeypatch, recipes):
    tries, real = [], Budget.limits

    def hurried(self, proposal, *rest):
        if "features/product" not in proposal.path:
            return real(self, proposal, *rest)
        tries.append(proposal)
        return Limits(deadline=0)

    with monkeypatch.context() as patch:
        patch.setattr(Budget, "limits", hurried)
        run = searched(**recipes)
        run.improve(600)
    assert len(tries) == 2 and run.snapshot().entries[-1].status == "dropped"
    run.improve(600)
    assert "features/product" in run.snapshot().ranked[0].path


def test_an_edited_model_is_raced_as_a_model(monkeypatch):
    run = searched()
    run.plan("model/mine", "from sklearn.linear_model import Ridge\nstep = Ridge()")
    run.define("model/mine", "from sklearn.linear_model import Ridge\nstep = Ridge(9)")
    stages, real = {}, Budget.limits

    def noting(self, proposal, *rest):
        stages[proposal.path.labels[-1]] = self.stage
        return real(self, proposal, *rest) if "model/mine" in proposal.path else None

    monkeypatch.setattr(Budget, "limits", noting)
    run.improve(600)
    assert stages["model/mine"] == "model"


def test_the_users_plans_are_measured_without_time_and_however_poor():
    own = {
        "preprocess/mine": "def step(X):\n    return X * 0",
        "features/mine": "def step(X):\n    return X.assign(a=0.0)",
        "model/mine": "from sklearn.linear_model import Ridge\nstep = Ridge(1e9)",
        "tune/mine": 'best = [{"alpha": 1e8}]',
    }
    old = opened()
    for name, source in own.items():
        old.define(name, source)
    new = searched(after=old, seed=1)
    assert {name for entry in new.snapshot().ranked for name in entry.path.names} >= own.keys()
    assert "over its budget" not in notices(new)


def test_an_overrun_names_the_final_fit(monkeypatch):
    clock, frame = SetClock(), FRAME.assign(day=range(120))
    monkeypatch.setattr(Harness, "fits", lambda *_, **__: setattr(clock, "time", 900))
    run = searched(frame, clock=clock, time="day", budget=600, alternatives=0)
    assert "because the fit on all rows took 900 s" in notices(run)


def test_a_planner_out_of_time_gives_up_its_worker():
    probe = WorkerProbe(searched(clock=Clock())._evaluator, lambda: 0, grace=0.1)
    with pytest.raises(GivenUp):
        probe.call(lambda rows: time.sleep(30), PlanPath(()))


def test_appended_rows_that_only_look_like_old_ones_are_added():
    def rows(count):
        frame = pd.DataFrame({name: RNG.choice(list("abc"), count) for name in "uv"})
        return frame.assign(y=RNG.random(count) < 0.3 + 0.4 * (frame.u == "a"))

    run, new = solve(rows(400), "y", **QUICK), rows(30)
    assert run.refit(new, append=True).scored_rows == 30
    assert run.refit(new, append=True).known_rows == 30


def test_a_row_with_another_target_is_another_row():
    done = searched().refit(FRAME[:20].assign(y=FRAME.y.mask(FRAME.index < 5, 9)), append=True)
    assert (done.known_rows, done.scored_rows) == (15, 5)
