"""The loop's decisions, with a scripted planner in place of the recipes."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from jupyter_dsagent import DSAgentError, load
from jupyter_dsagent.planners.base import Proposal
from jupyter_dsagent.plans.plan import Plan, PlanPath
from jupyter_dsagent.record.events import Notice, Reflected
from jupyter_dsagent.run.budget import Budget, quick_first
from jupyter_dsagent.run.clock import Clock
from jupyter_dsagent.search import trunk
from tests.clocks import solve_unhurried

RIDGE = "from sklearn.linear_model import Ridge\nstep = Ridge()"
SCRIPT = {
    "preprocess/base": "def step(X):\n    return X",
    "model/base": RIDGE,
    "preprocess/blunt": "def step(X):\n    return X.assign(c=0.0)",
    "features/product": "def step(X):\n    return X.assign(ab=X['a'] * X['b'])",
    "features/square": "def step(X):\n    return X.assign(cc=X['c'] ** 2)",
    "features/harmful": "def step(X):\n    return X.drop(columns='c')",
    "features/broken": "def step(X):\n    return X['nothing']",
    "model/neighbours": "from sklearn.neighbors import KNeighborsRegressor as K\nstep = K()",
}


class Scripted:
    allowance = 0

    def __init__(self, script=SCRIPT, author="built-in", seconds=0.1):
        self.plans = [Plan(name, source, author) for name, source in script.items()]
        self.seconds = seconds

    def propose(self, stage, snapshot, probe):
        if not snapshot.entries:
            baseline = tuple(self.plans[:2])
            yield Proposal(baseline, PlanPath(tuple(plan.name for plan in baseline)), self.seconds)
        for plan in self.plans:
            if plan.stage == stage and not plan.name.endswith("/base"):
                path = snapshot.trunk.plus("model/base").plus(plan.name)
                yield Proposal((plan,), path, self.seconds)


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(400, 3)), columns=["a", "b", "c"])
    return frame.assign(y=frame.a * frame.b + frame.c + frame.c**2 + rng.normal(size=400))


@pytest.fixture
def solve_with(frame, monkeypatch):
    def run(*planners, budget=600, **options):
        monkeypatch.setattr("jupyter_dsagent.search.loop.planners_for", lambda *_: planners)
        return solve_unhurried(frame, "y", budget=budget, folds=3, repeats=1, **options)

    return run


def reflections(run):
    events = run.snapshot().events
    return {event.stage: event.text for event in events if isinstance(event, Reflected)}


class Costly(Scripted):
    """Expects `features/product` to take so many seconds of one worker."""

    def __init__(self, cost, is_vital):
        super().__init__()
        self.changes = {"seconds": cost, "is_vital": is_vital}

    def propose(self, stage, snapshot, probe):
        for each in super().propose(stage, snapshot, probe):
            yield replace(each, **self.changes) if "features/product" in each.path else each


@pytest.mark.parametrize(
    ("cost", "is_vital", "measured", "told"),
    [(400, False, False, False), (400, True, True, False), (1e5, True, False, True)],
)
def test_a_vital_plan_may_take_the_later_stages_time(
    solve_with, monkeypatch, cost, is_vital, measured, told
):
    monkeypatch.setattr(Budget, "expected", lambda _, proposal: proposal.seconds)
    run = solve_with(Costly(cost, is_vital), jobs=1)
    notices = [e.text for e in run.snapshot().events if isinstance(e, Notice)]
    assert ("features/product" in run.plans) == measured
    assert any("no time for features/product" in text for text in notices) == told


def test_later_stages_build_on_the_winners_and_say_why(solve_with):
    run = solve_with(Scripted())
    kept = "preprocess/base > features/product > features/square"
    assert run.leaderboard.path[0] == f"{kept} > model/base"
    assert f"{kept} > model/neighbours" in list(run.leaderboard.path)
    said = reflections(run)
    assert said["preprocess"].startswith("Kept preprocess/base.")
    assert said["features"].startswith("Kept features/product, features/square (together -")
    assert "features/harmful" in said["features"]
    assert "Failed: features/broken." in said["features"]
    failed = run.leaderboard.query("status == 'failed'")
    assert "KeyError" in failed.failure.item()


def test_without_time_only_the_baseline_is_measured(solve_with, frame):
    run = solve_with(Scripted(), budget=0)
    assert list(run.leaderboard.path) == ["preprocess/base > model/base"]
    assert run.model.predict(frame).shape == (400,)


def test_a_proposal_that_cannot_fit_the_budget_is_not_started(solve_with):
    run = solve_with(Scripted(seconds=1e6))
    assert list(run.plans) == ["preprocess/base", "model/base"]


def test_when_every_plan_fails_the_first_error_is_shown(solve_with):
    script = SCRIPT | {"model/base": "raise RuntimeError('the real cause')"}
    with pytest.raises(DSAgentError, match=r"(?s)Every plan failed.*the real cause"):
        solve_with(Scripted(script))


def test_a_planner_with_an_allowance_is_heard_without_budget_and_overwrites_nothing(solve_with):
    second = Scripted({"features/product": SCRIPT["features/square"]}, author="model")
    second.allowance = 600
    run = solve_with(Scripted(), second)
    assert run.plans["features/product"].author == "built-in"
    assert run.plans["features/product_2"].source == SCRIPT["features/square"]
    assert "model" in list(solve_with(Scripted(), second, budget=0).leaderboard.author)


def test_after_a_pause_the_next_stage_builds_on_the_users_changes(solve_with):
    run = solve_with(Scripted(), pause=True).next()
    assert run.state.stages_left == ["model", "tune"]
    run.delete("features/square")
    run.define("features/mine", "def step(X):\n    return X.assign(size=X['c'].abs())")
    paths = list(run.next().leaderboard.path)
    assert "preprocess/base > features/product > features/mine > model/neighbours" in paths


def test_an_edit_is_compared_with_before_and_reaches_the_model(solve_with, frame):
    run = solve_with(Scripted())
    before = run.model.predict(frame)
    run.define("features/product", "def step(X):\n    return X.assign(ab=X['a'] + 1)")
    board = run.leaderboard
    touched = board.path.str.contains("features/product")
    assert set(board.status[touched]) == {"edited"}
    assert board.score[touched].isna().all()
    assert "edited" not in set(board.status[~touched])
    verdict = run.measure("features/product")
    assert verdict.is_edit
    assert verdict.entry.author == "you"
    assert verdict.difference.value == pytest.approx(verdict.entry.score - verdict.before.score)
    assert verdict.difference.value > 0
    assert not np.allclose(run.model.predict(frame), before)
    run.define("features/product", SCRIPT["features/product"])
    assert run.plans["features/product"].author == "built-in"
    np.testing.assert_allclose(run.model.predict(frame), before)


@pytest.mark.parametrize(("budget", "rank"), [(60, 1), (900, 0)])
def test_a_longer_budget_lets_an_edit_wait_for_a_slow_best_path(solve_with, budget, rank):
    evaluator = solve_with(Scripted(), budget=budget)._evaluator
    evaluator.clock = Clock()
    entries = [
        replace(entry, result=replace(entry.result, seconds=wait * evaluator.slots))
        for entry, wait in zip(evaluator.ranked()[:2], (10, 1), strict=True)
    ]
    assert quick_first(evaluator, entries)[0] is entries[rank]


def budget_after_a_baseline(solve_with, **timed):
    """A new minute, whose first result took these times."""
    evaluator = solve_with(Scripted(), budget=0)._evaluator
    result = replace(evaluator.ranked()[0].result, **timed)
    evaluator.store.put_result(result)
    budget = Budget(evaluator, [], evaluator.clock, 60)
    evaluator.clock.time += 1
    budget.learn(Proposal((), result.path, 0.1), result)
    return budget, evaluator


@pytest.mark.parametrize(("seconds", "share"), [(0.1, 0.34), (1e4, 0.6)])
def test_a_slow_yardstick_gives_features_more_of_the_time(solve_with, seconds, share):
    budget, _ = budget_after_a_baseline(solve_with, seconds=seconds)
    budget.stage = "features"
    assert budget.left(budget.main) == pytest.approx(share * budget.left(budget.main, whole=True))


def test_a_baseline_that_was_slower_than_expected_is_not_counted_twice(solve_with):
    budget, _ = budget_after_a_baseline(solve_with, seconds=4)
    budget.stage = "features"
    assert budget.expected(Proposal((), None, 4)) <= 4


def test_a_last_fit_pays_for_the_steps_that_measuring_took_over(solve_with):
    def seconds(reused):
        budget, evaluator = budget_after_a_baseline(solve_with, seconds=1, reused_seconds=reused)
        return budget.refit_seconds(evaluator.ranked())

    # One fit trains on half as many rows as three folds do together.
    assert seconds(10) - seconds(0) == pytest.approx(5, rel=0.01)


@pytest.mark.parametrize(
    ("last", "seconds", "expected"),
    [(2, 100, ["abc", "ab"]), (2, 16, ["ac", "abc"]), (2, 1, ["ac"]), (10, 16, ["ab"])],
)
def test_a_slow_winner_is_combined_only_where_there_is_time(
    solve_with, monkeypatch, last, seconds, expected
):
    evaluator = solve_with(Scripted())._evaluator
    named = {"a": "features/product", "b": "features/square", "c": "features/harmful"}
    old = replace(evaluator.ranked()[0].result, seconds=1)
    costs = zip(named.values(), (2, 10, last), strict=True)
    steps = [trunk.Step(name, replace(old, seconds=cost), old) for name, cost in costs]
    monkeypatch.setattr(trunk, "winners", lambda *_: steps)
    proposed = [each.path.of("features") for each in trunk.combinations(evaluator, seconds)]
    assert proposed == [tuple(named[letter] for letter in each) for each in expected]


def test_the_selection_is_combined_last_though_it_was_tried_first(solve_with, monkeypatch):
    evaluator = solve_with(Scripted())._evaluator
    names = ("features/product", "features/square")
    result = evaluator.ranked()[0].result
    steps = [trunk.Step(name, result, result) for name in names]
    monkeypatch.setattr(trunk, "winners", lambda *_: steps)
    monkeypatch.setattr(trunk, "SELECTION", names[0])
    [union] = trunk.combinations(evaluator, 100)
    assert union.path.of("features") == names[::-1]


def test_a_new_plan_is_compared_with_the_path_without_it(solve_with):
    run = solve_with(Scripted(), budget=0)
    run.define("features/mine", SCRIPT["features/product"])
    verdict = run.measure("features/mine")
    assert str(verdict.entry.path) == "preprocess/base > features/mine > model/base"
    assert str(verdict.before.path) == "preprocess/base > model/base"
    assert not verdict.difference.is_noise
    assert list(run.input("features/mine")) == ["a", "b", "c"]
    assert list(run.input("model/other")) == ["a", "b", "c", "ab"]


def test_a_second_solve_and_load_fit_nothing_again(solve_with, frame, tmp_path):
    script = {name: SCRIPT[name] for name in ("preprocess/base", "model/base", "features/product")}
    first = solve_with(Scripted(script), workdir=tmp_path).model.predict(frame)
    for run in (solve_with(Scripted(script), workdir=tmp_path), load(tmp_path)):
        np.testing.assert_array_equal(run.model.predict(frame), first)
        assert run._evaluator.dispatcher.fitting_seconds == 0
