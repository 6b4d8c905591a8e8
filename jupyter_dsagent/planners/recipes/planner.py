"""The planner that needs no language model: it offers the built-in recipes, stage by stage."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from ...plans.compiling import imported_modules
from ...plans.libraries import BOOSTERS, load_error
from ...plans.plan import Plan, PlanPath
from ...record.snapshot import Snapshot
from ...settings import STAGES
from ...tables.profile import Profile, profile_table
from ...task.kinds import by_kind
from ..base import YARDSTICK, Probe, Proposal
from .features.arithmetic import all_combinations
from .features.catalog import RECIPES as FEATURES
from .features.meaning import meaning
from .features.selection import is_wide, select
from .features.text import has_prose, text
from .features.vectors import vectors
from .models.proposals import baseline, model_proposals, tune_proposals
from .preprocess.catalog import RECIPES as PREPROCESS
from .recipe import Context, Recipe, failing_alone

MOST_ROWS = 30_000
MOST_CELLS = 3_000_000
FEWEST_ROWS = 1_000


class RecipePlanner:
    """Proposes the recipes that apply to the table, in order of expected gain per second."""

    allowance = 0.0

    def propose(self, stage: str, snapshot: Snapshot, probe: Probe) -> Iterator[Proposal]:
        if stage == "improve":
            for earlier in STAGES:
                yield from self.propose(earlier, snapshot, probe)
            return
        if stage == "preprocess" and not snapshot.ranked:
            yield _first_proposal(snapshot, probe)
        elif stage in PROPOSERS and alternatives(stage, snapshot) != 0:
            proposals = filter(_can_load, stage_proposals(stage, snapshot, probe))
            yield from _limited(proposals, stage, snapshot)


def _can_load(proposal: Proposal) -> bool:
    imported = {module for plan in proposal.plans for module in imported_modules(plan)}
    return not any(map(load_error, imported & BOOSTERS.keys()))


@by_kind
def stage_proposals(stage: str, snapshot: Snapshot, probe: Probe) -> Iterator[Proposal]:
    return PROPOSERS[stage](snapshot, probe)


def _first_proposal(snapshot: Snapshot, probe: Probe) -> Proposal:
    base, context = PREPROCESS[0], _raw_context(snapshot, probe)
    plans, frame = first_features(snapshot, context)
    path = PlanPath((base.name, *(plan.name for plan in plans), YARDSTICK))
    if base.name not in snapshot.plans:
        source = base.write(context)
        assert source is not None, "The first preprocess recipe applies to every table."
        plans.insert(0, Plan(base.name, source, "built-in"))
    model = baseline(snapshot, frame)
    return replace(model, plans=(*plans, *model.plans), path=path)


@by_kind
def first_features(snapshot: Snapshot, context: Context) -> tuple[list[Plan], pd.DataFrame]:
    """Return the feature plans of the baseline, and rows like those that its model receives."""
    is_needed = PREPROCESS[0].name not in snapshot.plans and _is_only_text(snapshot)
    words = text.write(context) if is_needed else None
    return [] if words is None else [Plan(text.name, words, "built-in")], snapshot.table.X


@by_kind
def feature_recipes(snapshot: Snapshot) -> Iterable[Recipe]:
    return FEATURES


def _is_only_text(snapshot: Snapshot) -> bool:
    """Whether a baseline without the words of the table would have nothing to learn from."""
    usable = set(snapshot.profile.names("number", "category", "date"))
    is_allowed = alternatives("features", snapshot) != 0 and text.name not in snapshot.plans
    return is_allowed and usable <= set(snapshot.table.problem.ids)


def _preprocess_proposals(snapshot: Snapshot, probe: Probe) -> Iterator[Proposal]:
    return _additions(PREPROCESS[1:], _raw_context(snapshot, probe), snapshot)


def _feature_proposals(snapshot: Snapshot, probe: Probe) -> Iterator[Proposal]:
    # Another plan could name a column that the selection has dropped.
    if select.name in snapshot.trunk:
        return
    recipes, context = feature_recipes(snapshot), _feature_context(snapshot, probe)
    if is_wide(context):  # there is time for few paths, and every model gains from this one
        recipes = sorted(recipes, key=lambda recipe: recipe is not select)
    yield from _additions(recipes, context, snapshot)


def _model_proposals(snapshot: Snapshot, probe: Probe) -> Iterator[Proposal]:
    def combinations() -> Plan | None:
        name = all_combinations.name
        if any(name in entry.path and entry.status == "failed" for entry in snapshot.entries):
            return None
        if name in snapshot.plans or alternatives("features", snapshot) is not None:
            return snapshot.plans.get(name)
        source = all_combinations.write(_feature_context(snapshot, probe))
        return None if source is None else Plan(name, source, "built-in")

    return model_proposals(snapshot, probe, combinations)


def _additions(
    recipes: Iterable[Recipe], context: Context, snapshot: Snapshot
) -> Iterator[Proposal]:
    """Yield the trunk with each untried recipe added, for the yardstick to judge."""
    entry = snapshot.entry(snapshot.trunk.plus(YARDSTICK))
    seconds = entry.result.seconds if entry and entry.result else 1.0
    for recipe in recipes:
        if _is_tried(recipe.name, snapshot):
            continue
        assert context.probe is not None
        with failing_alone(recipe.name, context.probe):
            path = snapshot.trunk.plus(recipe.name, YARDSTICK)
            cost = seconds * recipe.cost(context)
            is_vital = _is_vital(recipe, context)
            if recipe.name in snapshot.plans:
                yield Proposal((), path, cost, is_vital=is_vital)
            elif (source := recipe.write(context)) is not None:
                plan = Plan(recipe.name, source, "built-in")
                yield Proposal((plan,), path, cost, is_vital=is_vital)


def _is_vital(recipe: Recipe, context: Context) -> bool:
    if recipe is text:
        return has_prose(context)
    if recipe is select:
        return is_wide(context)
    return recipe in (vectors, meaning)


def _is_tried(name: str, snapshot: Snapshot) -> bool:
    return any(name in entry.path for entry in snapshot.entries)


def _raw_context(snapshot: Snapshot, probe: Probe) -> Context:
    X = snapshot.table.X
    frame = X.sample(min(len(X), _sample_size(snapshot)), random_state=0).sort_index()
    # A constraint holds over all of a column's values, so none of them may be read as a gap.
    signs = snapshot.table.problem.signs
    plain = {n: replace(c, sentinel=None) if n in signs else c for n, c in snapshot.profile.items()}
    return _context(frame, Profile(plain, snapshot.profile.rows), snapshot, probe)


def _feature_context(snapshot: Snapshot, probe: Probe) -> Context:
    frame = probe.input(snapshot.trunk.before("features"), _sample_size(snapshot))
    # Models are constrained on the columns themselves, so no feature is made from those.
    free = frame.drop(columns=list(snapshot.table.problem.signs), errors="ignore")
    return _context(frame, profile_table(free), snapshot, probe)


def _context(frame: pd.DataFrame, profile: Profile, snapshot: Snapshot, probe: Probe) -> Context:
    """The frame's index holds positions in the table."""
    table, positions = snapshot.table, frame.index.to_numpy()
    predictions = None
    if snapshot.results:
        predictions = np.full((len(table.X), table.problem.width), np.nan)
        predictions[table.split.rows] = snapshot.results[0].predictions
        predictions = predictions[positions]
    problem, truth = table.problem, table.truth[positions]
    if problem.exposure:
        units = table.X[[problem.exposure]].to_numpy(dtype=float)[positions]
        truth, predictions = truth / units, None if predictions is None else predictions / units
    return Context(
        frame,
        profile,
        truth,
        problem,
        table.task,
        predictions,
        snapshot,
        probe,
    )


def _sample_size(snapshot: Snapshot) -> int:
    return max(min(MOST_ROWS, MOST_CELLS // max(snapshot.table.X.shape[1], 1)), FEWEST_ROWS)


def alternatives(stage: str, snapshot: Snapshot) -> int | None:
    return 0 if stage in snapshot.options.skip else snapshot.options.alternatives


def _limited(proposals: Iterator[Proposal], stage: str, snapshot: Snapshot) -> Iterator[Proposal]:
    """Pass on no more new plans than the user allows a stage, over all of its rounds."""
    limit = alternatives(stage, snapshot)
    written = {
        name
        for name, plan in snapshot.plans.items()
        if plan.stage == stage and plan.author == "built-in" and name != f"{stage}/base"
    }
    for proposal in proposals:
        with_new = written | {plan.name for plan in proposal.plans if plan.stage == stage}
        if limit is not None and with_new != written and len(with_new) > limit:
            return
        written = with_new
        yield proposal


PROPOSERS = {
    "preprocess": _preprocess_proposals,
    "features": _feature_proposals,
    "model": _model_proposals,
    "tune": tune_proposals,
}
