"""What a search cannot start from, and what it leaves undone. Neither passes in silence."""

from collections.abc import Sequence

from ..planners.base import YARDSTICK, Planner
from ..planners.knowledge.planner import KnowledgeFirst
from ..run.evaluator import Evaluator
from ..run.probe import probe_for
from ..run.reconcile import how_to_restore
from ..run.snapshots import take_snapshot
from ..run.state import RunState
from ..runtime.errors import DSAgentError

BASELINE = ("preprocess/base", YARDSTICK)
AGAIN = "then run this again. No stage was used up."


def require_the_yardstick(state: RunState, stages: Sequence[str]) -> None:
    if YARDSTICK in state.deleted and "features" in stages:
        raise DSAgentError(
            f"Feature plans are compared on {YARDSTICK}, whose cell was deleted. First "
            f"{how_to_restore(state, YARDSTICK)}, {AGAIN}"
        )


def require_a_start(evaluator: Evaluator, stages: Sequence[str]) -> None:
    """Refuse to go on from measured cells that give the next stage nothing to build on."""
    state, ranked = evaluator.state, evaluator.ranked()
    failed = [entry for entry in evaluator.entries() if entry.status == "failed"]
    if ranked:
        # The user's mistake in a baseline must not hand the search to one of its alternatives.
        working = {name for entry in ranked for name in entry.path.names}
        own = {name for name, plan in state.plans.items() if plan.author == "you"}
        stops = stages != ["improve"] and not (own - working).isdisjoint(BASELINE)
        failed = [entry for entry in failed if stops and entry.path.names == BASELINE]
    if failed and failed[0].result:
        raise DSAgentError(f"{failed[0].result.failure}\nMend that cell, {AGAIN}")
    if not ranked:
        gone = sorted(state.deleted.values(), key=lambda plan: not plan.is_baseline)
        remedy = f"First {how_to_restore(state, gone[0].name)}" if gone else "Add a plan"
        raise DSAgentError(f"The cells that are left make no whole path. {remedy}, {AGAIN}")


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
