"""A search that is run again, goes wrong, or has the user's own plans in it."""

import time

import numpy as np
import pandas as pd
import pytest

from jupyter_dsagent import DSAgentError, Run, solve
from jupyter_dsagent.intake.opening import Earlier, open_session
from jupyter_dsagent.measure.folds import Limits
from jupyter_dsagent.measure.harness import Harness
from jupyter_dsagent.measure.race import GivenUp
from jupyter_dsagent.planners.recipes import planner
from jupyter_dsagent.planners.recipes.recipe import Recipe
from jupyter_dsagent.plans.plan import PlanPath
from jupyter_dsagent.run.probe import BenchProbe
from jupyter_dsagent.run.stricter import SecondLook
from jupyter_dsagent.search.budget import Scheduler
from jupyter_dsagent.settings import Options

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(RNG.normal(size=(120, 2)), columns=["a", "b"])
FRAME = FRAME.assign(y=FRAME.a * FRAME.b + FRAME.a + RNG.normal(size=120) / 4)
QUICK = {"budget": 0, "folds": 3, "repeats": 1, "models": "linear", "progress": "off"}
PRODUCT = "def step(X):\n    return X.assign(ab=X['a'] * X['b'])\n"


def opened(frame=FRAME, after=None, **flags):
    return open_session(frame, ("y",), "", Options(**QUICK | flags), earlier=Earlier(after))


def searched(*arguments, **flags):
    session = opened(*arguments, **flags)
    session.search()
    return session


def notices(session):
    return "\n".join(session.bench.outbox.said)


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
        failed.search()
    assert searched(after=failed, workdir=tmp_path).snapshot().ranked


def test_a_recipe_that_raises_fails_alone(recipes):
    session = searched(**recipes)
    assert "features/product" in session.snapshot().trunk
    assert "features/broken was skipped. It raised ZeroDivisionError" in notices(session)


def test_a_planner_that_raises_costs_one_notice(monkeypatch, recipes):
    monkeypatch.setitem(planner.PROPOSERS, "features", lambda *_: 1 / 0)
    session = searched(**recipes)
    assert session.ensemble_cell and "ZeroDivisionError" in notices(session)


def test_a_baseline_that_cannot_be_written_is_a_clear_error(monkeypatch):
    monkeypatch.setattr(planner, "baseline", lambda _: 1 / 0)
    with pytest.raises(DSAgentError, match=r"(?s)No baseline.*ZeroDivisionError.*--ignore"):
        searched()


def test_more_time_retries_what_was_too_slow_once(monkeypatch, recipes):
    tries, real = [], Scheduler.limits

    def hurried(self, proposal, *rest):
        if "features/product" not in proposal.path:
            return real(self, proposal, *rest)
        tries.append(proposal)
        return Limits(deadline=0)

    with monkeypatch.context() as patch:
        patch.setattr(Scheduler, "limits", hurried)
        session = searched(**recipes)
        session.improve(600)
    assert len(tries) == 2 and session.snapshot().entries[-1].status == "dropped"
    session.improve(600)
    assert "features/product" in session.snapshot().ranked[0].path


def test_an_edited_model_is_raced_as_a_model(monkeypatch):
    run = Run(searched())
    run.plan("model/mine", "from sklearn.linear_model import Ridge\nstep = Ridge()")
    run._session.define("model/mine", "from sklearn.linear_model import Ridge\nstep = Ridge(9)")
    stages, real = {}, Scheduler.limits

    def noting(self, proposal, *rest):
        stages[proposal.path.labels[-1]] = self.stage
        return real(self, proposal, *rest) if "model/mine" in proposal.path else None

    monkeypatch.setattr(Scheduler, "limits", noting)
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


def test_the_users_plan_is_warned_of_and_not_vetoed(monkeypatch):
    monkeypatch.setattr(SecondLook, "of", lambda bench: SecondLook(bench, bench.harness))
    monkeypatch.setattr(SecondLook, "is_forward", True)
    monkeypatch.setattr(SecondLook, "vetoed", lambda _, pairs, *rest: [new for new, _ in pairs])
    session = opened(budget=600, alternatives=0)
    session.define("features/mine", PRODUCT)
    session.search()
    assert "features/mine" in session.snapshot().ranked[0].path
    assert "worse on later rows" in notices(session)


def test_an_overrun_names_the_final_fit(monkeypatch):
    late, real = [], Scheduler.spent
    monkeypatch.setattr(Harness, "fits", lambda *_: late.append(900))
    monkeypatch.setattr(Scheduler, "spent", lambda *given: real(*given) + sum(late))
    session = searched(FRAME.assign(day=range(120)), time="day", budget=600, alternatives=0)
    assert "because the fit on all rows took 90" in notices(session)


def test_a_planner_out_of_time_gives_up_its_worker():
    probe = BenchProbe(searched().bench, lambda: 0, grace=0.1)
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
    done = Run(searched()).refit(FRAME[:20].assign(y=FRAME.y.mask(FRAME.index < 5, 9)), append=True)
    assert (done.known_rows, done.scored_rows) == (15, 5)
