"""Turn an instruction into a new plan beside the old one, and measure the two."""

import difflib
from dataclasses import dataclass
from typing import Any

from ..llm.client import Client
from ..llm.prompt import clipped
from ..planners.engines.planner import runs_engine
from ..planners.written.drafts import docstring, free_name, slug
from ..planners.written.planner import swapped
from ..planners.written.writer import Writer
from ..plans.fingerprint import digest
from ..plans.placement import place
from ..plans.plan import Plan, PlanPath, stage_of
from ..record.result import Entry
from ..run.budget import quick_first
from ..run.evaluator import Evaluator
from ..run.measuring import able_hosts, acting, measure_path
from ..run.probe import probe_for
from ..run.ranking import difference
from ..run.reconcile import how_to_restore
from ..run.snapshots import take_snapshot
from ..runtime.errors import DSAgentError, suggest
from ..settings import STAGES, Options
from ..task.metrics.difference import Difference

MEND = "Make this cell work, and keep its purpose."


@dataclass(frozen=True)
class Revision:
    plan: Plan
    old: Plan | None
    entry: Entry | None  # None while the plan awaits review
    before: Entry  # the same path with the old plan, or without the new one
    difference: Difference | None
    replayed: bool  # written before, so no model was called

    @property
    def diff(self) -> str:
        """The change in the code, or all of a plan that has no parent."""
        if self.old is None:
            return self.plan.source
        old, new = self.old.source.splitlines(), self.plan.source.splitlines()
        return "\n".join(difflib.unified_diff(old, new, self.old.name, self.plan.name, lineterm=""))


def revise(
    evaluator: Evaluator, subject: str, instruction: str, options: Options, asked: set[str]
) -> Revision:
    """`subject` is the plan to change, or the stage to add one to.

    `asked` holds this kernel's earlier requests. One that failed is sent again when it is repeated.
    """
    state = evaluator.state
    old = state.plans.get(subject)
    if old is None and subject not in STAGES:
        choices = suggest(subject, [*STAGES, *state.plans])
        raise DSAgentError(f"There is no stage or plan {subject!r}. {choices}")
    key = digest(subject, instruction.split(), old and old.source.strip())
    notes = [note for note in state.notes if note["kind"] == "revision" and note["key"] == key]
    is_retry = bool(notes) and key in asked and _has_failed(evaluator, notes[-1])
    asked.add(key)
    written = None if is_retry or not notes else notes[-1]["plan"]
    known = state.plans.get(written or "")
    if written and written in state.deleted:
        raise DSAgentError(
            f"This wrote {written}, whose cell you have deleted. Delete this cell too, or "
            f"{how_to_restore(state, written)}."
        )
    with acting(evaluator):
        before = _before(evaluator, subject, old, options.review)
        plan = known or _draft(evaluator, subject, old, instruction, before)
        is_on_path = old is not None and old.name in before.path
        path = (
            swapped(before.path, subject, plan.name) if is_on_path else before.path.plus(plan.name)
        )
        if known is None:
            client = evaluator.client(options)
            client.replays = not is_retry
            plan, has_failed = _write(evaluator, client, plan, path, old, before)
            state.put_note(
                {"kind": "revision", "key": key, "plan": plan.name, "failed": has_failed}
            )
        if options.review and path not in state.paths:
            return Revision(plan, old, None, before, None, known is not None)
        entry = measure_path(evaluator, path)
        gap = difference(evaluator.table, entry, before)
        return Revision(
            evaluator.state.plans[plan.name], old, entry, before, gap, known is not None
        )


def _has_failed(evaluator: Evaluator, note: dict[str, Any]) -> bool:
    """Whether a revision gave no plan that works, and the user has not mended it."""
    if (plan := evaluator.state.plans.get(note["plan"])) is None:
        return note.get("failed", False)
    statuses = {entry.status for entry in evaluator.entries() if plan.name in entry.path}
    return plan.author == "model" and (statuses == {"failed"} or note.get("failed", False))


def _before(evaluator: Evaluator, subject: str, old: Plan | None, review: bool) -> Entry:
    """The path on which the change will be judged, as it scores now."""
    # An engine is too slow to judge any plan on but its own.
    slow = [
        name
        for name, plan in evaluator.state.plans.items()
        if runs_engine(plan) and name != subject
    ]
    entries = [
        entry for entry in evaluator.entries() if not any(name in entry.path for name in slow)
    ]
    holding = [entry for entry in entries if old and old.name in entry.path]
    host = next(
        iter(quick_first(evaluator, holding or able_hosts(evaluator.table, subject, entries))), None
    )
    if host is None:
        raise DSAgentError("This run has no measured path yet. Run its first cell or its plans.")
    path = host.path if subject.startswith("tune/") else host.path.before("tune")
    awaits_review = review and old is not None and old.author == "model"
    if old is not None and old.is_coded and not holding and not awaits_review:
        path = place(old, evaluator.state.plans, [path]) or path
    return measure_path(evaluator, path)


def _draft(
    evaluator: Evaluator, subject: str, old: Plan | None, instruction: str, before: Entry
) -> Plan:
    """The new plan, with the instruction as its only text."""
    if not instruction.strip() and old is not None and not old.is_coded:
        instruction = old.reason
    if not instruction.strip() and not (old and before.status == "failed"):
        raise DSAgentError(f"Say what to change in {subject}. In a cell, write it below the magic.")
    name = free_name(subject if old else f"{subject}/{slug(instruction)}", evaluator.state.plans)
    tuned = before.path.of("model")[0] if stage_of(subject) == "tune" else None
    return Plan(name, docstring(instruction or MEND), "model", old.name if old else tuned)


def _write(
    evaluator: Evaluator,
    client: Client,
    draft: Plan,
    path: PlanPath,
    old: Plan | None,
    before: Entry,
) -> tuple[Plan, bool]:
    probe = probe_for(evaluator, client.options.llm_budget)
    writer = Writer(client, take_snapshot(evaluator), probe)
    shown = writer.briefing.privacy.code(old.source) if old else ""
    error = writer.briefing.failure(before, shown) if old else ""
    values = {"instruction": clipped(draft.reason), "error": clipped(error)}
    proposal = writer.validate(writer.rewrite("revise", draft, path, old, **values), path)
    evaluator.state.put_plan(proposal.plans[0])
    if proposal.failure:
        client.forget()
    return proposal.plans[0], bool(proposal.failure)
