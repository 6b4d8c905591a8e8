"""Choose which models to measure on which paths, and which of them to tune."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import pandas as pd

from ....plans.libraries import (
    BOOSTERS,
    is_left_out,
    left_out_notice,
    load_error,
    remedy,
    stand_in_notice,
)
from ....plans.plan import Plan, PlanPath
from ....record.result import Entry
from ....record.snapshot import Snapshot
from ....runtime.errors import DSAgentError, listed
from ...base import YARDSTICK, Probe, Proposal
from ..features.arithmetic import all_combinations
from ..features.neighbours import neighbours
from ..features.selection import select
from ..recipe import failing_alone
from ..tune.spaces import tune_plan
from .catalog import AIMED_RECIPES, RECIPES
from .design import Design, ModelRecipe
from .objectives import aiming
from .quick import QUICK_RECIPES, UNCONVERTED, UNCONVERTED_SOURCE
from .shape import Shape, shape_of
from .stand_ins import STAND_INS, YARDSTICK_STAND_IN
from .trees import yardstick

SAMPLE_ROWS = 1_000
TREES = ("lightgbm", "xgboost", "catboost", "extra_trees")
# Shares of the loss: how far behind the best a model may be and still get a second path, and how
# much a feature plan may have cost the yardstick and still be offered to other models.
CONTENDER = 0.1
HARMLESS = 0.01
TUNED_MODELS = 3
MANY_CLASSES = 10
MOST_COMBINATIONS = 60  # columns that `features/combinations` adds


def baseline(snapshot: Snapshot, X: pd.DataFrame) -> Proposal:
    """Return the yardstick, from one of the families that the user allows."""
    shape = shape_of(X.sample(min(len(X), SAMPLE_ROWS), random_state=0), snapshot)
    for recipe in _allowed(snapshot, shape):
        if recipe.family in BOOSTERS and load_error(recipe.family):
            design = YARDSTICK_STAND_IN.design(shape)
        elif recipe.family == "lightgbm":
            design = aiming(yardstick)(shape)
        else:
            design = recipe.design(shape)
        if design is not None:
            return _proposal(YARDSTICK, design, shape, snapshot.trunk, snapshot)
    if not snapshot.task.models and (error := load_error("lightgbm")):
        raise DSAgentError(f"This task needs LightGBM, which does not load. {remedy(error)}")
    if notice := left_out_notice(snapshot.task.models):
        raise DSAgentError(notice)
    raise DSAgentError(
        f"No model of {listed(snapshot.task.models)} suits this table. Allow another family with "
        "--models, or leave that option out."
    )


def model_proposals(
    snapshot: Snapshot, probe: Probe, combinations: Callable[[], Plan | None]
) -> Iterator[Proposal]:
    """Yield every model on the trunk, and then those that did well on other paths.

    `combinations` gives a feature plan whose many columns slow every model and mislead some. So
    random splits always get it, deep trees if the yardstick gained from it, and no other model.
    """
    if notice := left_out_notice(snapshot.task.models):
        probe.notify(notice)
    plain = snapshot.trunk.without(all_combinations.name)
    combining = ["model/random_splits", *["model/deep"] * (plain != snapshot.trunk)]
    shape = shape_of(probe.input(plain, SAMPLE_ROWS), snapshot)
    if snapshot.task.latency:
        yield from _quick_proposals(snapshot, shape, plain)
    for recipe in _loadable(_in_order(_allowed(snapshot, shape), shape), probe):
        # Tiles read the neighbouring rows themselves, and would only follow a feature that does.
        steps = plain.without(neighbours.name) if recipe.name == "model/tiled_process" else plain
        if snapshot.entry(steps.plus(recipe.name)) is not None:
            continue
        with failing_alone(recipe.name, probe):
            if recipe.name in combining and (plan := combinations()) is not None:
                yield _with_combinations(recipe, plan, shape, snapshot)
            elif (design := recipe.design(shape)) is not None:
                proposal = _proposal(recipe.name, design, shape, steps, snapshot)
                if not _repeats_yardstick(proposal, snapshot):
                    yield proposal
    yield from _other_paths(snapshot)


def tune_proposals(snapshot: Snapshot, probe: Probe) -> Iterator[Proposal]:
    """Yield a search for the best model that has had none. A further round offers the next."""
    shape = shape_of(probe.input(snapshot.trunk, SAMPLE_ROWS), snapshot)
    for rank, entry in enumerate(_contenders(snapshot)[:TUNED_MODELS]):
        plan = tune_plan(snapshot.plans[_model(entry)], shape, rank)
        if plan is not None and plan.name not in snapshot.plans:
            yield Proposal((plan,), entry.path.plus(plan.name), _seconds(entry))
            return


def _quick_proposals(snapshot: Snapshot, shape: Shape, trunk: PlanPath) -> Iterator[Proposal]:
    """Yield the quick models with no steps before them, and then the first two on the trunk."""
    if "lightgbm" not in (snapshot.task.models or ["lightgbm"]):
        return
    designs = [
        (recipe.name, design) for recipe in QUICK_RECIPES if (design := recipe.design(shape))
    ]
    bare, new = PlanPath((UNCONVERTED,)), Plan(UNCONVERTED, UNCONVERTED_SOURCE, "built-in")
    are_numbers = all(snapshot.profile[n].storage == "number" for n in snapshot.table.problem.signs)
    for name, design in designs if are_numbers else ():
        if snapshot.entry(bare.plus(name)) is None:
            model = _proposal(name, design, shape, bare, snapshot)
            is_written = UNCONVERTED in snapshot.plans
            yield model if is_written else replace(model, plans=(new, *model.plans))
    for name, design in designs[:2]:
        # Where the cell is new, the next round knows it and its count of rounds.
        is_ready = name in snapshot.plans or not are_numbers
        if is_ready and snapshot.entry(trunk.plus(name)) is None:
            yield _proposal(name, design, shape, trunk, snapshot)


def _allowed(snapshot: Snapshot, shape: Shape) -> list[ModelRecipe]:
    families = snapshot.task.models
    recipes = AIMED_RECIPES if shape.is_aimed else RECIPES
    wanted = (recipe for recipe in recipes if not families or recipe.family in families)
    return [recipe for recipe in wanted if not is_left_out(recipe.family)]


def _loadable(recipes: list[ModelRecipe], probe: Probe) -> Iterator[ModelRecipe]:
    """Libraries load slowly, so each is tried only when its turn comes."""
    unused = set(STAND_INS.values())
    for recipe in recipes:
        if recipe.family not in BOOSTERS or not (notice := stand_in_notice(recipe.family)):
            yield recipe
            continue
        probe.notify(notice)
        if (stand_in := STAND_INS.get(recipe.name)) in unused:
            unused.remove(stand_in)
            yield stand_in


def _in_order(recipes: list[ModelRecipe], shape: Shape) -> list[ModelRecipe]:
    """A booster grows trees for each class, so with many classes one can use up the budget."""
    if shape.outputs <= MANY_CLASSES:
        return recipes
    return sorted(recipes, key=lambda recipe: recipe.family in TREES)


def _proposal(
    name: str, design: Design, shape: Shape, steps: PlanPath, snapshot: Snapshot
) -> Proposal:
    path, seconds = steps.plus(name), design.total_seconds(shape)
    is_measured = any(name in entry.path for entry in snapshot.ranked)
    if name in snapshot.plans and (is_measured or snapshot.plans[name].author != "built-in"):
        return Proposal((), path, seconds)
    plan = Plan(name, design.source(shape), "built-in")
    return Proposal((plan,), path, seconds, design.search_rounds)


def _repeats_yardstick(proposal: Proposal, snapshot: Snapshot) -> bool:
    """Under --models, the yardstick can itself be one of the portfolio."""
    base = snapshot.plans.get(YARDSTICK)
    return base is not None and any(plan.source == base.source for plan in proposal.plans)


def _with_combinations(
    recipe: ModelRecipe, plan: Plan, shape: Shape, snapshot: Snapshot
) -> Proposal:
    added = min(2 * shape.numbers * (shape.numbers - 1), MOST_COMBINATIONS)
    shape = replace(shape, numbers=shape.numbers + added)
    design = recipe.design(shape)
    assert design is not None, "Trees suit every table."
    model = _proposal(recipe.name, design, shape, snapshot.trunk.plus(plan.name), snapshot)
    return model if plan.name in snapshot.plans else replace(model, plans=(plan, *model.plans))


def _other_paths(snapshot: Snapshot) -> Iterator[Proposal]:
    """Hedge the trunk, which was chosen for one model alone.

    The best trees, and the best other model, go without its features. The best of those others get
    the features that trees had no use for, since they cannot find a ratio on their own.
    """
    families = {recipe.name: recipe.family for recipe in (*RECIPES, *AIMED_RECIPES)}
    contenders = [entry for entry in _contenders(snapshot) if _model(entry) in families]
    trees = [entry for entry in contenders if families[_model(entry)] in TREES]
    others = [entry for entry in contenders if entry not in trees]
    # Without its first look-up, a main table may hold nothing but keys.
    given = snapshot.trunk.of("features") if snapshot.task.links else ()
    bare = snapshot.trunk.before("features").plus(*given[:1])
    rich = bare.plus(*sorted(_harmless(snapshot), key=lambda name: name == select.name))
    hedges = (others[:1], bare), (others[:2], rich), (trees[:1], bare), (trees[:1], rich)
    for entries, steps in hedges:
        for entry in entries:
            yield Proposal((), steps.plus(_model(entry)), _seconds(entry))


def _harmless(snapshot: Snapshot) -> list[str]:
    """Return the feature plans that were kept, or that cost the yardstick next to nothing."""
    losses = {entry.path: entry.loss or 0.0 for entry in snapshot.ranked if YARDSTICK in entry.path}

    def is_harmless(name: str) -> bool:
        return any(
            name in path and loss < (1 + HARMLESS) * losses.get(path.without(name), 0.0)
            for path, loss in losses.items()
        )

    return [
        name
        for name, plan in snapshot.plans.items()
        if plan.stage == "features" and (name in snapshot.trunk or is_harmless(name))
    ]


def _contenders(snapshot: Snapshot) -> list[Entry]:
    """Return the best untuned path of each model that is near the lead, by smooth loss."""
    untuned = [entry for entry in snapshot.ranked if not entry.path.of("tune")]
    best: dict[str, Entry] = {}
    for entry in sorted(untuned, key=lambda entry: entry.loss or 0.0):
        best.setdefault(_model(entry), entry)
    limit = (1 + CONTENDER) * min((entry.loss or 0.0 for entry in untuned), default=0.0)
    return [entry for entry in best.values() if (entry.loss or 0.0) <= limit]


def _model(entry: Entry) -> str:
    return entry.path.of("model")[0]


def _seconds(entry: Entry) -> float:
    return entry.result.seconds if entry.result else 0.0
