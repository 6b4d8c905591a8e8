"""`status` and `clean`: a run's settings and its work folder."""

from typing import TYPE_CHECKING, Annotated

from ...llm.ledger import Ledger
from ...outputs.cells.lines import as_in_cells
from ...outputs.markup.panel import Panel
from ...outputs.standings.ranking import counts
from ...outputs.standings.summaries import task_line
from ...settings import DEFAULTS
from ..cells.context import CellContext
from ..cells.conversing import runless_ledger
from ..context import Context

if TYPE_CHECKING:
    from ...api import Run


def status(
    context: Context,
    *,
    prompts: Annotated[bool, "Show exactly what was sent to the language model."] = False,
) -> None:
    """List the runs, with their settings, their work folder and the tokens that they used."""
    if prompts:
        ledger = _ledger(context)
        panel = Panel().line(ledger.summary(), "lead")
        for title, text in ledger.exchanges():
            panel.folded(title, Panel().code(text))
        context.show(ledger.transcript(), html=panel.html)
        context.answer(calls=ledger.calls)
        return
    if not isinstance(context, CellContext):
        context.present(_describe(Panel(), context.run_name, context.run))
        return
    panel = Panel()
    for name in [context.run_name] if context.run_name else list(context.runs):
        context.run_name = name
        fault = context.look()
        _describe(panel, name or "The unnamed run", context.run_as_left)
        if fault:
            panel.line(as_in_cells(fault), "warning")
    if not context.runs:
        panel.line("No run yet. Start one with `%%dsagent df --target COL`.")
    if (asked := runless_ledger(context)).calls:
        panel.line(f"Outside any run: {asked.summary()}")
    extension = "connected, so an edit counts even before its cell is run"
    if not context.has_extension:
        extension = "not connected, so an edit counts once its cell has been run"
    context.present(panel.line(f"The JupyterLab extension is {extension}.", "quiet"))


def clean(context: Context) -> None:
    """Empty the work folder's cache of scores and fitted models. The journal and the cells stay."""
    freed = folder.clean() if (folder := context.run.state.folder) else 0
    context.say(f"Freed {_megabytes(freed)}. What is needed again will be measured again.")


def _ledger(context: Context) -> Ledger:
    has_run = context.has_run or context.run_name
    ledger = Ledger(context.run.snapshot().notes if has_run else ())
    if isinstance(context, CellContext):
        ledger.calls[:0] = runless_ledger(context).calls
    return ledger


def _describe(panel: Panel, title: str, run: "Run") -> Panel:
    snapshot, folder = run.snapshot(), run.state.folder
    changed = {k: v for k, v in vars(run.options).items() if v != DEFAULTS[k]}
    changed.pop("workdir", None)
    best = next((entry for entry in snapshot.ranked if entry.score is not None), None)
    rows = {
        "task": task_line(snapshot.table),
        "paths": f"{counts(snapshot.entries)}, from {len(snapshot.plans)} plans",
        "best": best and f"{snapshot.table.metric.format(best.score or 0)} on {best.path}",
        "stages left": ", ".join(run.state.stages_left),
        "settings": ", ".join(f"{k}={v!r}" for k, v in changed.items()) or "the defaults",
        "work folder": folder and f"{folder.path} ({_megabytes(folder.size())} cached)",
        "tokens": Ledger(snapshot.notes).summary(),
    }
    return panel.line(title, "lead").table(("", ""), [(k, v) for k, v in rows.items() if v])


def _megabytes(size: int) -> str:
    return f"{size / 1e6:,.1f} MB"
