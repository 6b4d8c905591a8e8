"""Fit a proposal in among the run's plans, and measure it."""

import itertools
from dataclasses import replace

from ..measure.folds import Limits
from ..measure.harness import Measurement
from ..measure.tuning import tune
from ..planners.base import Proposal
from ..plans.compiling import CompiledPath
from ..plans.literals import has_best, with_rounds
from ..plans.plan import Plan, PlanPath
from ..workers.threads import Threads
from .evaluator import Bench


def reconciled(bench: Bench, proposal: Proposal, in_hand: set[str]) -> Proposal:
    """Return the proposal without any plan that would overwrite one in use, or the user's."""
    for plan in proposal.plans:
        old = bench.record.plans.get(plan.name)
        if old is None or old == plan or not old.is_coded:
            continue
        in_use = plan.name in in_hand or any(plan.name in path for path in bench.record.paths)
        if old.author == plan.author and not in_use:
            continue
        if plan.author == "model":
            proposal = _renamed(bench, proposal, plan)
        else:
            others = tuple(other for other in proposal.plans if other is not plan)
            searches = proposal.search_rounds and plan.stage != "model"
            proposal = replace(proposal, plans=others, search_rounds=searches)
    return proposal


def measure(
    bench: Bench, path: CompiledPath, limits: Limits, threads: Threads, search_rounds: bool = False
) -> list[Measurement]:
    """Measure a path, first searching for whatever its cells leave open. Any thread may call."""
    last = path.plans[-1]
    if last.stage == "tune" and not has_best(last):
        return tune(bench.harness, path, bench.compile, limits, threads)

    def rounds(count: int) -> CompiledPath:
        return bench.compile(path.path, with_rounds(last, count))

    return [bench.harness.measure(path, limits, rounds if search_rounds else None)]


def _renamed(bench: Bench, proposal: Proposal, plan: Plan) -> Proposal:
    names = (f"{plan.name}_{number}" for number in itertools.count(2))
    free = next(name for name in names if name not in bench.record.plans)
    plans = tuple(replace(each, name=free) if each is plan else each for each in proposal.plans)
    path = proposal.path and PlanPath(
        tuple(free if label == plan.name else label for label in proposal.path.labels)
    )
    return replace(proposal, plans=plans, path=path)
