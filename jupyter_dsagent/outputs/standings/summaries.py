"""What a search says when it ends."""

from collections.abc import Sequence

from ...llm.ledger import Ledger
from ...record.events import Event, Finished, Notice, Reflected
from ...record.snapshot import Snapshot
from ...runtime.errors import listed
from ...settings import STAGES
from ...task.table import Table
from ..markup.panel import Panel
from .ranking import counts

FINDINGS_SHOWN = 5
# These change what the scores mean, so lesser findings must not crowd them out.
URGENCY = {"forecast": -1, "instruction": 0, "stricter": 1, "leak": 2}


def task_line(table: Table) -> str:
    return (
        f"Predicting {listed(table.task.target)} from {table.extent}. "
        f"Scored by {table.metric.name} on {table.scheme.describe()}."
    )


def understanding_panel(summary: str, snapshot: Snapshot) -> Panel:
    first, *rest = summary.splitlines()
    panel = Panel().line(first, "lead")
    for line in rest:
        panel.line(line)
    findings = sorted(snapshot.findings, key=lambda finding: URGENCY.get(finding.kind, 3))
    for finding in findings[:FINDINGS_SHOWN]:
        panel.line(finding.message, "warning")
    if others := findings[FINDINGS_SHOWN:]:
        panel.line(f"The report and `run.findings` hold {len(others)} more.", "quiet")
    return panel


def add_stages(panel: Panel, events: Sequence[Event]) -> Panel:
    """Add what each stage kept or dropped."""
    rows = [(event.stage, event.text) for event in events if isinstance(event, Reflected)]
    return panel.table(("", ""), rows) if rows else panel


def add_notices(panel: Panel, events: Sequence[Event]) -> Panel:
    for notice in dict.fromkeys(event for event in events if isinstance(event, Notice)):
        panel.line(notice.text, "quiet" if notice.is_routine else "warning")
    return panel


def add_outcome(panel: Panel, snapshot: Snapshot, events: Sequence[Event]) -> Panel:
    """Add the notices among these events, and where the scores stand."""
    add_notices(panel, events)
    ends = [event for event in events if isinstance(event, Finished)]
    effort = counts(snapshot.entries)
    if ends:
        effort = f"After {sum(end.elapsed for end in ends):.0f} s: {effort}"
    metric, blend = snapshot.table.metric, snapshot.blend
    done = {event.stage for event in snapshot.events if isinstance(event, Reflected)}
    if blend is not None and (not snapshot.options.pause or done.issuperset(STAGES)):
        low, high = metric.format(blend.estimate.low), metric.format(blend.estimate.high)
        expected = f"{metric.name} {metric.format(blend.estimate.value)}"
        where = snapshot.table.scored_on
        panel.line(f"Expect {expected} on {where} (90% interval {low} to {high}).", "lead")
        effort += (
            f". On the folds the ensemble scores {metric.format(blend.score)}, the best single "
            f"path {metric.format(blend.best_single.score)} and {snapshot.table.guess} "
            f"{metric.format(blend.constant)}"
        )
    elif snapshot.ranked and (score := snapshot.ranked[0].score) is not None:
        panel.line(f"Best so far: {metric.name} {metric.format(score)}.", "lead")
    panel.line(f"{effort}.")
    if snapshot.ensemble_fault:
        panel.line(f"The ensemble cell needs mending. {snapshot.ensemble_fault}", "warning")
    ledger = Ledger(snapshot.notes)
    return panel.line(ledger.summary(), "quiet") if ledger.calls else panel
