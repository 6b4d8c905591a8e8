"""What the built-in planner proposes, given a run as it stands."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from jupyter_dsagent import DSAgentError, solve
from jupyter_dsagent.intake.instructions import FAMILIES
from jupyter_dsagent.planners.recipes.models.catalog import RECIPES
from jupyter_dsagent.planners.recipes.planner import RecipePlanner
from jupyter_dsagent.plans.plan import Plan, PlanPath


@pytest.fixture(scope="module")
def snapshot(tmp_path_factory):
    """A run that has measured only its baseline."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(200, 3)), columns=["a", "b", "c"])
    frame["y"] = frame.sum(axis=1) + rng.normal(size=200) / 4 > 0
    workdir = tmp_path_factory.mktemp("run")
    return solve(frame, "y", budget=0, folds=3, repeats=1, workdir=workdir).snapshot()


def proposed(stage, snapshot, models=(), **options):
    table = replace(snapshot.table, task=replace(snapshot.task, models=models))
    options = replace(snapshot.options, budget=60, **options)
    probe = SimpleNamespace(input=lambda steps, rows=None: table.X)
    changed = replace(snapshot, table=table, options=options)
    return RecipePlanner().propose(stage, changed, probe)


def proposals(*arguments, **options):
    return list(proposed(*arguments, **options))


def new_plans(found):
    return [plan.name for proposal in found for plan in proposal.plans]


def with_measured(snapshot, losses, trunk="preprocess/base"):
    """Add paths with these losses, as shares of the baseline's."""
    [base] = snapshot.entries
    paths = {PlanPath.parse(f"preprocess/base > {text}"): loss for text, loss in losses.items()}
    written = {p.name: p for each in proposals("model", snapshot) for p in each.plans}
    plans = {n: written.get(n) or Plan(n, "", "built-in") for path in paths for n in path.names}
    entries = [replace(base, path=path, loss=share * base.loss) for path, share in paths.items()]
    steps = PlanPath(tuple(trunk.split(" > ")))
    return replace(snapshot, plans=plans | snapshot.plans, entries=(base, *entries), trunk=steps)


def test_first_proposal_is_the_baseline_alone(snapshot):
    [first] = proposals("preprocess", replace(snapshot, plans={}, entries=()))
    assert str(first.path) == "preprocess/base > model/base"
    assert new_plans([first]) == ["preprocess/base", "model/base"]
    assert first.search_rounds


def test_every_family_is_offered_and_only_boosters_search_rounds(snapshot):
    found = {proposal.plans[-1].name: proposal for proposal in proposals("model", snapshot)}
    assert {recipe.family for recipe in RECIPES if recipe.name in found} == set(FAMILIES)
    assert found["model/catboost"].search_rounds
    assert not found["model/extra_trees"].search_rounds


def test_with_many_classes_the_models_without_trees_come_first(snapshot):
    frame = snapshot.table.X.assign(y=[f"kind {row % 12}" for row in range(200)])
    many = solve(frame, "y", budget=0, folds=2, repeats=1).snapshot()
    names = new_plans(proposals("model", many))
    assert names.index("model/linear") < names.index("model/lightgbm")
    assert new_plans(proposals("model", snapshot))[0] == "model/lightgbm"


@pytest.mark.parametrize(("words", "is_vital"), [(4, False), (20, True)])
def test_the_text_plan_is_vital_for_sentences_and_not_for_names(snapshot, words, is_vital):
    drawn = np.random.default_rng(0).choice([f"word{n}" for n in range(50)], (200, words))
    X = snapshot.table.X.assign(remark=pd.Series(map(" ".join, drawn), dtype="str"))
    with_text = replace(snapshot, table=replace(snapshot.table, X=X))
    found = (p for p in proposed("features", with_text) if "features/text" in p.path)
    assert next(found).is_vital == is_vital


def test_a_very_wide_table_is_narrowed_first_and_its_trees_see_enough_columns(snapshot):
    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(200, 2000))).add_prefix("noise")
    wide = replace(snapshot, table=replace(snapshot.table, X=snapshot.table.X.join(noise)))
    first = next(proposed("features", wide))
    assert first.path.of("features") == ("features/select",)
    assert first.is_vital
    assert "colsample_bytree=0.15" in next(proposed("model", wide)).plans[-1].source


def test_models_option_limits_the_yardstick_too(snapshot):
    [first] = proposals("preprocess", replace(snapshot, plans={}, entries=()), ("linear",))
    assert "LogisticRegression" in first.plans[-1].source
    assert new_plans(proposals("model", snapshot, ("xgboost",))) == ["model/xgboost"]


def test_the_yardstick_is_not_proposed_again_under_another_name(snapshot):
    frame = snapshot.table.X.assign(y=np.random.default_rng(0).normal(size=200))
    ridge = solve(frame, "y", budget=0, folds=2, models="linear").snapshot()
    assert new_plans(proposals("model", ridge, ("linear",))) == ["model/additive"]


def test_family_that_cannot_fit_the_table_is_refused(snapshot):
    only_dates = replace(snapshot.table, X=pd.DataFrame({"a": pd.date_range("2020", periods=200)}))
    with pytest.raises(DSAgentError, match="Allow another family"):
        proposals(
            "preprocess", replace(snapshot, table=only_dates, entries=(), plans={}), ("kernel",)
        )


def test_alternatives_count_over_rounds(snapshot):
    assert len(proposals("model", snapshot, alternatives=2)) == 2
    later = with_measured(snapshot, {"model/lightgbm": 1.0})
    assert len(new_plans(proposals("model", later, alternatives=2))) == 1


def test_skipped_and_unknown_stages_give_nothing(snapshot):
    assert proposals("model", snapshot, skip=("model",)) == []
    assert proposals("code", snapshot) == []


def test_users_cell_of_the_same_name_is_measured_as_it_stands(snapshot):
    plans = {**snapshot.plans, "model/lightgbm": Plan("model/lightgbm", "step = None", "you")}
    first = proposals("model", replace(snapshot, plans=plans))[0]
    assert "model/lightgbm" in first.path
    assert not first.plans
    assert not first.search_rounds


def test_good_models_also_get_paths_off_the_trunk(snapshot):
    losses = {
        "features/kept > model/base": 0.9,
        "features/idle > model/base": 1.002,
        "features/harmful > model/base": 1.1,
        "features/kept > model/lightgbm": 0.88,
        "features/kept > model/linear": 0.9,
        "features/kept > model/kernel": 2.0,
    }
    later = with_measured(snapshot, losses, "preprocess/base > features/kept")
    assert {str(each.path) for each in proposals("model", later) if not each.plans} == {
        "preprocess/base > model/lightgbm",
        "preprocess/base > model/linear",
        "preprocess/base > features/kept > features/idle > model/lightgbm",
        "preprocess/base > features/kept > features/idle > model/linear",
    }


def test_random_splits_get_combinations_unless_features_are_skipped(snapshot):
    def steps(**options):
        [found] = [
            p for p in proposals("model", snapshot, **options) if "model/random_splits" in p.path
        ]
        assert new_plans([found]) == list(found.path.names[1:])
        return found.path.of("features")

    assert steps() == ("features/combinations",)
    assert steps(skip=("features",)) == ()


def test_nothing_that_names_columns_follows_the_selection(snapshot):
    losses = {
        "features/select > model/base": 0.9,
        "features/idle > model/base": 1.0,
        "features/select > model/linear": 0.9,
    }
    later = with_measured(snapshot, losses, "preprocess/base > features/select")
    assert proposals("features", later) == []
    paths = {str(each.path) for each in proposals("model", later)}
    assert "preprocess/base > features/idle > features/select > model/linear" in paths


def test_best_model_that_has_a_space_is_tuned_first(snapshot):
    later = with_measured(snapshot, {"model/network": 0.95, "model/xgboost": 0.97})
    [search] = proposals("tune", later)
    assert str(search.path) == "preprocess/base > model/xgboost > tune/xgboost"
    assert search.plans[0].parent == "model/xgboost"
    searched = replace(later, plans={**later.plans, "tune/xgboost": search.plans[0]})
    assert new_plans(proposals("tune", searched)) == ["tune/base"]
