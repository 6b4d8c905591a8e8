"""Fit a proposal in among the run's plans, so that it overwrites none that matters."""

import itertools
from dataclasses import replace

from ..planners.base import Proposal
from ..plans.plan import Plan
from ..run.state import RunState


def without_clashes(state: RunState, proposal: Proposal, in_hand: set[str]) -> Proposal:
    """Return the proposal without any plan that is deleted, in use already, or the user's."""
    for plan in proposal.plans:
        if not _clashes(state, plan, in_hand):
            continue
        deleted = state.deleted.get(plan.name)
        if plan.author == "model" and not (deleted and deleted.is_twin_of(plan)):
            proposal = _renamed(state, proposal, plan)
        else:
            others = tuple(other for other in proposal.plans if other is not plan)
            searches = proposal.search_rounds and plan.stage != "model"
            proposal = replace(proposal, plans=others, search_rounds=searches)
    return proposal


def _clashes(state: RunState, plan: Plan, in_hand: set[str]) -> bool:
    old = state.plans.get(plan.name)
    if old is None or old == plan or not old.is_coded:
        return plan.name in state.deleted
    in_use = plan.name in in_hand or any(plan.name in path for path in state.paths)
    return old.author != plan.author or in_use


def _renamed(state: RunState, proposal: Proposal, plan: Plan) -> Proposal:
    names = (f"{plan.name}_{number}" for number in itertools.count(2))
    free = next(name for name in names if name not in state.plans | state.deleted)
    plans = tuple(replace(each, name=free) if each is plan else each for each in proposal.plans)
    path = proposal.path and proposal.path.renamed(plan.name, free)
    return replace(proposal, plans=plans, path=path)
