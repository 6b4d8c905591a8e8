"""A run without cells: its ranking and findings, a further search, the ensemble, the notebook."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from ...outputs.markup.panel import Panel
from ...runtime.errors import DSAgentError
from ..context import Context
from ..files import unused

if TYPE_CHECKING:
    from ...api import Run
    from ...record.events import Event
    from ...record.snapshot import FittedRun, Snapshot

PATHS_TOLD = 10


def ranking(
    context: Context,
    *,
    top: Annotated[int | None, "Only so many paths, from the best.", "N"] = None,
    plan: Annotated[str | None, "Only the paths that hold this plan.", "STAGE/NAME"] = None,
) -> None:
    """List the paths that were tried, best first, with the ensemble's estimate.

    Only a current path has a score. The best score is flattered by having been picked, and the
    estimate allows for that.
    """
    from ...outputs.standings.ranking import add_ranking, counts
    from ...runtime.errors import suggest
    from .facts import ensemble_facts, ranking_facts

    snapshot = context.run.snapshot()
    if top is not None and top < 1:
        raise DSAgentError(f"--top takes a whole number of at least 1, not {top}.")
    if plan is not None and plan not in snapshot.plans:
        raise DSAgentError(f"There is no plan {plan!r}. {suggest(plan, snapshot.plans)}")
    entries = [entry for entry in snapshot.entries if plan is None or plan in entry.path][:top]
    panel = add_ranking(Panel().line(counts(snapshot.entries), "lead"), snapshot, entries)
    facts = ensemble_facts(snapshot) | ranking_facts(snapshot, set(entries).__contains__)
    context.tell(panel, paths_tried=len(snapshot.entries), **facts)


def findings(context: Context) -> None:
    """Give the task as it was understood, and what you should know about the table."""
    from ...outputs.standings.summaries import task_line

    snapshot = context.run.snapshot()
    panel = Panel().line(task := task_line(snapshot.table), "lead")
    for finding in snapshot.findings:
        panel.line(finding.message)
    context.tell(panel, task=task, findings=snapshot.findings)


def more(context: Context, seconds: Annotated[float, "Wall seconds to search.", "S"]) -> None:
    """Search further, building on all the plans so far, and suggest a new ensemble."""
    from ...outputs.standings.ranking import add_ranking
    from ...outputs.standings.summaries import add_outcome

    run = context.run
    with working(context, run) as panel:
        snapshot = run.improve(seconds).fit()
    add_outcome(add_ranking(panel, snapshot, snapshot.entries[:PATHS_TOLD]), snapshot, ())
    _update_export(context, snapshot, panel)
    context.tell(panel, **outcome_facts(snapshot))


def ensemble(
    context: Context,
    *,
    suggest: Annotated[bool, "Choose the paths from all that have been measured."] = False,
    body: str = "",
) -> None:
    """Fit an ensemble and make it the run's model. By default, the present one is fitted.

    Its text has one path per line, as in `preprocess/base > features/dates > model/xgboost`.
    Weights are found greedily, unless each line starts with one (`0.6 * ...`) or a line says
    `finish: equal` or `finish: best`. `estimate` is the score to expect on new rows.
    """
    from ...outputs.standings.blend_summary import blend_panel
    from .facts import ensemble_facts

    if suggest and body.strip():
        raise DSAgentError("Give the ensemble's text or `suggest`, and not both.")
    run = context.run
    with working(context, run) as notices:
        snapshot = run.fit(run.suggest() if suggest else body if body.strip() else None)
    blend = snapshot.blend
    assert blend is not None
    panel = blend_panel(snapshot.table, blend)
    for warning in notices.warnings:
        panel.line(warning, "warning")
    _update_export(context, snapshot, panel)
    members = [{"path": str(m.path), "weight": m.weight, "score": m.score} for m in blend.members]
    facts = {"metric": snapshot.table.metric.name, "score": blend.score, "members": members}
    context.tell(panel, **ensemble_facts(snapshot), **facts, cell=run.state.ensemble_text)


def notebook(
    context: Context,
    file: Annotated[Path | None, "Default: a new one in the run's folder.", "FILE"] = None,
) -> None:
    """Write the run as a notebook to review, with each plan in a cell under its author's name."""
    run = context.run
    wanted = file.expanduser() if file else Path(context.run_name, "notebook.ipynb")
    with working(context, run) as panel:
        written = run.notebook(unused(wanted))
    if file and written != wanted:
        panel.line(f"{file} is there already, and may hold your edits, so it stays.", "warning")
    context.tell(panel.line(f"Wrote {written}."), file=written)


def outcome_facts(snapshot: "Snapshot") -> dict[str, Any]:
    from .facts import ensemble_facts, ranking_facts

    best = ranking_facts(snapshot, set(snapshot.entries[:PATHS_TOLD]).__contains__)
    return {"paths_tried": len(snapshot.entries), **ensemble_facts(snapshot), **best}


@contextmanager
def working(context: Context, run: "Run") -> Iterator[Panel]:
    """Show progress until the block ends, and then add the run's notices to a new panel."""
    from ...outputs.standings.summaries import add_notices

    events: list[Event] = []
    panel = Panel()
    with (
        context.progress(run.options.progress) as show,
        run.listening(show),
        run.listening(events.append),
    ):
        yield panel
    add_notices(panel, events)


def _update_export(context: Context, snapshot: "FittedRun", panel: Panel) -> None:
    """`dsagent run` leaves an export in the run's folder, which must not fall behind unsaid."""
    from ...outputs.deploy.export import refresh_export

    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        refresh_export(snapshot, Path(context.run_name))
    for message in dict.fromkeys(str(warning.message) for warning in caught):
        panel.line(message, "warning")
