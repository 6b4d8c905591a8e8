"""Turn an instruction into a new plan beside the old one, and measure the two."""

import difflib
from dataclasses import dataclass

from ..llm.client import Client
from ..llm.prompt import clipped
from ..planners.engines.planner import runs_engine
from ..planners.written.drafts import docstring, free_name, slug
from ..planners.written.planner import swapped
from ..planners.written.writer import Writer
from ..plans.fingerprint import digest
from ..plans.plan import Plan, PlanPath, stage_of
from ..record.result import Entry
from ..run.edits import measure_path, quickest_good
from ..run.session import Session
from ..runtime.errors import DSAgentError, suggest
from ..search.planners import client_for
from ..search.reflection import difference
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


def revise(session: Session, subject: str, instruction: str, options: Options) -> Revision:
    """`subject` is the plan to change, or the stage to add one to."""
    old, bench = session.plans.get(subject), session.bench
    if old is None and subject not in STAGES:
        choices = suggest(subject, [*STAGES, *session.plans])
        raise DSAgentError(f"There is no stage or plan {subject!r}. {choices}")
    key = digest(subject, instruction.split(), old and old.source.strip())
    written = [n["plan"] for n in bench.record.notes if n["kind"] == "revision" and n["key"] == key]
    known = next((session.plans[name] for name in written if name in session.plans), None)
    with session.working():
        before = _before(session, subject, old, options.review)
        plan = known or _draft(session, subject, old, instruction, before)
        is_on_path = old is not None and old.name in before.path
        path = (
            swapped(before.path, subject, plan.name) if is_on_path else before.path.plus(plan.name)
        )
        if known is None:
            plan = _write(session, client_for(bench, options), plan, path, old, before)
            session.note("revision", key=key, plan=plan.name)
        if options.review and path not in bench.record.paths:
            return Revision(plan, old, None, before, None, known is not None)
        entry = measure_path(bench, path)
        gap = None
        if entry.result and before.result and entry.status == before.status == "current":
            gap = difference(bench.table, entry.result, before.result)
        return Revision(session.plans[plan.name], old, entry, before, gap, known is not None)


def _before(session: Session, subject: str, old: Plan | None, review: bool) -> Entry:
    """The path on which the change will be judged, as it scores now."""
    bench = session.bench
    # An engine is too slow to judge any plan on but its own.
    slow = [name for name, plan in session.plans.items() if runs_engine(plan) and name != subject]
    entries = [entry for entry in bench.entries() if not any(name in entry.path for name in slow)]
    holding = [entry for entry in entries if old and old.name in entry.path]
    host = quickest_good(bench, holding or entries)
    if host is None:
        raise DSAgentError("This run has no measured path yet. Run its first cell or its plans.")
    path = host.path if subject.startswith("tune/") else host.path.before("tune")
    awaits_review = review and old is not None and old.author == "model"
    if old is not None and old.is_coded and not holding and not awaits_review:
        path = path.plus(old.name)
    return measure_path(bench, path)


def _draft(
    session: Session, subject: str, old: Plan | None, instruction: str, before: Entry
) -> Plan:
    """The new plan, with the instruction as its only text."""
    if not instruction.strip() and old is not None and not old.is_coded:
        instruction = old.reason
    if not instruction.strip() and not (old and before.status == "failed"):
        raise DSAgentError(f"Say what to change, below the line `%%dsagent revise {subject}`.")
    name = free_name(subject if old else f"{subject}/{slug(instruction)}", session.plans)
    tuned = before.path.of("model")[0] if stage_of(subject) == "tune" else None
    return Plan(name, docstring(instruction or MEND), "model", old.name if old else tuned)


def _write(
    session: Session, client: Client, draft: Plan, path: PlanPath, old: Plan | None, before: Entry
) -> Plan:
    probe = session.probe(client.options.llm_budget)
    writer = Writer(client, session.view.snapshot(), probe)
    shown = writer.briefing.privacy.code(old.source) if old else ""
    error = writer.briefing.failure(before, shown) if old else ""
    values = {"instruction": clipped(draft.reason), "error": clipped(error)}
    proposal = writer.validate(writer.rewrite("revise", draft, path, old, **values), path)
    session.bench.record.put_plan(proposal.plans[0])
    return proposal.plans[0]
