"""What a search cannot start from, and what it leaves undone. Neither passes in silence."""

from collections.abc import Sequence

from ..planners.base import YARDSTICK, Planner
from ..planners.knowledge.planner import KnowledgeFirst
from ..run.evaluator import Evaluator
from ..run.probe import probe_for
from ..run.reconcile import how_to_restore
from ..run.snapshots import take_snapshot
from ..runtime.errors import DSAgentError


def require_a_start(evaluator: Evaluator, stages: Sequence[str], is_measured: bool) -> None:
    """Refuse to go on from cells that give the next stage nothing to build on."""
    state = evaluator.state
    again = "then run this again. No stage was used up."
    if YARDSTICK in state.deleted and "features" in stages:
        raise DSAgentError(
            f"Feature plans are compared on {YARDSTICK}, whose cell was deleted. First "
            f"{how_to_restore(state, YARDSTICK)}, {again}"
        )
    if not is_measured:
        return
    failed = [entry for entry in evaluator.entries() if entry.status == "failed"]
    if evaluator.ranked():
        # The user's mistake in a baseline must not hand the search to one of its alternatives.
        own = [name for name, plan in state.plans.items() if plan.author == "you"]
        broken = set(own).difference(*(entry.path.names for entry in evaluator.ranked()))
        failed = [e for e in failed if e.path.names == ("preprocess/base", YARDSTICK)]
        failed = [
            entry for entry in failed if stages != ["improve"] and broken & {*entry.path.names}
        ]
    if failed and failed[0].result:
        raise DSAgentError(f"{failed[0].result.failure}\nMend that cell, {again}")
    if not evaluator.ranked():
        gone = [name for name, plan in state.deleted.items() if plan.is_baseline] or list(
            state.deleted
        )
        remedy = f"First {how_to_restore(state, gone[0])}" if gone else "Add a plan"
        raise DSAgentError(f"The cells that are left make no whole path. {remedy}, {again}")


def tell_loose_ends(
    evaluator: Evaluator, planners: Sequence[Planner], stages: Sequence[str]
) -> None:
    """Name the user's plans that failed, and the team's that there was no time for."""
    state, notify = evaluator.state, evaluator.outbox.notify
    told = {name for entry in evaluator.ranked() for name in entry.path.names}
    for entry in evaluator.entries():
        own = [n for n in entry.path.names if state.plans[n].author == "you" and n not in told]
        if own and entry.status == "failed" and entry.result:
            told.update(own)
            notify(f"Your {own[0]} failed, so nothing builds on it. {entry.result.failure}")
    if YARDSTICK in state.deleted and "improve" in stages:
        notify(f"No further feature plan was tried: they are compared on the deleted {YARDSTICK}.")
    for planner in planners:
        if isinstance(planner, KnowledgeFirst):
            waiting = planner.waiting(stages, take_snapshot(evaluator), probe_for(evaluator, 0))
            if names := [name for name in waiting if name not in state.deleted]:
                notify(
                    f"There was no time for your team's {', '.join(names)}. Search further with "
                    "--more, or give a larger --budget."
                )
