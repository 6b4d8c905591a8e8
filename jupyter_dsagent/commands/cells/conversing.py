"""`revise` and `ask`: steer a run, and question it, in words."""

import os
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from ...outputs.cells.lines import as_in_cells
from ...outputs.markup.panel import Panel
from ...record.events import Notice
from ...settings import DEFAULTS, LLM_FLAGS, Options
from ..arguments import Settings
from ..context import Executed
from .context import CellContext

if TYPE_CHECKING:
    from ...assistant.revise import Revision
    from ...llm.ledger import Ledger
    from ...task.metrics.metric import Metric

RUNLESS_FOLDER = ".dsagent/ask"
RUN_TABLE = "run_data"
BOLD = re.compile(r"(?<!\w)\*\*(\S[^*\n]*)\*\*")
QUESTION = re.compile(
    r"\s*(?:what|which|why|how|who|where|when|is|are|does|do|did|can|could|should)\b.*\?"
    r"|\s*(?:plot|chart|draw|show|describe|summari[sz]e|explain|compare|test)\b",
    re.IGNORECASE | re.DOTALL,
)
MODELLING = re.compile(r"\b(?:predict|forecast|classify|(?:build|train|fit) an?)\b", re.IGNORECASE)


def revise(
    context: CellContext,
    subject: Annotated[str, "The plan to change, or the stage to add one to.", "STAGE/NAME"],
    *,
    settings: Annotated[dict[str, Any], Settings(*LLM_FLAGS)],
    body: str = "",
) -> None:
    """Have the language model write a new plan from the instruction below, and measure it.

    The old plan stays as it is. With no instruction, a failing plan is mended.
    """
    run, options = context.run, _options(context, settings)
    with context.waiting(_awaited(options)), run.listening(partial(_show_notice, context)):
        revision = run.revise(subject, body, **{name: getattr(options, name) for name in LLM_FLAGS})
    metric = run.snapshot().table.metric
    panel = Panel().line(_verdict(revision, metric), "lead").code(revision.diff)
    if advice := _advice(revision, metric):
        panel.line(advice)
    if not revision.replayed:
        context.insert_plans([revision.plan.name])
        place = f"with the other {revision.plan.stage} plans" if context.has_extension else "below"
        panel.line(f"The cell of {revision.plan.name} is inserted {place}.", "quiet")
    context.present(panel)


def ask(
    context: CellContext,
    *,
    run: Annotated[bool, "Run each step, and explain the actual results."] = False,
    settings: Annotated[dict[str, Any], Settings(*LLM_FLAGS, "ignore", "knowledge")],
    body: str = "",
) -> None:
    """Ask about your tables or the run, in the lines below. Earlier questions are remembered.

    An analysis, a test or a chart becomes ordinary cells, which are inserted unrun.
    """
    from ...assistant.ask import Asker, Conversation
    from ...llm.client import Client

    options = _options(context, settings)
    show = partial(_show_step, context) if run else None
    # Some front ends give cells no id, and the server then tells at least the notebooks apart.
    cell = context.cell_id or os.environ.get("JPY_SESSION_NAME")
    with context.waiting(_awaited(options)):
        if context.has_run:
            current = context.run
            _name_table(context, current.snapshot().source.frame)
            with current.listening(partial(_show_notice, context)):
                answer = current.converse(body, options, context.namespace, show, cell)
        else:
            warn, inform = (partial(_show_line, context, tone) for tone in ("warning", "quiet"))
            client = Client(options, runless_ledger(context), warn, inform)
            asker = Asker(context.namespace, context.turns, show, cell)
            answer = Conversation(body, asker, client).answer()
    panel = Panel()
    for paragraph in filter(None, answer.text.split("\n\n")):
        panel.line(BOLD.sub(r"\1", paragraph))
    if not answer.has_cells:
        context.insert([source.rstrip() for source in answer.cells])
    elif not run:
        for source in answer.cells:
            panel.code(source)
    if answer.replayed:
        again = " If its cells are missing, run this one again." * bool(
            answer.has_cells and answer.cells
        )
        panel.line(f"This answer was given earlier. No model was called.{again}", "quiet")
    for remark in answer.remarks:
        panel.line(remark, "quiet")
    context.present(panel)


def is_question(words: str) -> bool:
    """Whether the words of a first cell ask about the data, rather than for a model."""
    return bool(QUESTION.match(words)) and not MODELLING.search(words)


def runless_ledger(context: CellContext) -> "Ledger":
    """The calls that were made while the notebook had no run."""
    from ...llm.ledger import Ledger
    from ...record.folder import WorkFolder

    folder = WorkFolder(RUNLESS_FOLDER, warn=context.say)
    return Ledger(folder.entries(), folder.append, folder)


def _options(context: CellContext, typed: dict[str, Any]) -> Options:
    """The typed flags, then the run's, then the notebook's defaults."""
    options = context.options(**typed)
    of_run = vars(context.run_as_left.options) if context.has_run else DEFAULTS
    kept = [name for name in LLM_FLAGS if name not in typed and of_run[name] != DEFAULTS[name]]
    return replace(options, **{name: of_run[name] for name in kept})


def _name_table(context: CellContext, frame: Any) -> None:
    """Analysis code needs a variable, which a table that was read from a file lacks."""
    tables = (context.namespace[name] for name in context.frames())
    if not any(getattr(table, "shape", None) == frame.shape for table in tables):
        context.say(context.bind(RUN_TABLE, frame.copy()) or f"The run's table is `{RUN_TABLE}`.")


def _awaited(options: Options) -> str:
    return f"Waiting for {options.llm or 'the language model'}. Interrupt the kernel to stop."


def _show_step(context: CellContext, source: str, step: Callable[[], object]) -> Executed:
    context.present(Panel().code(source))
    executed = context.execute(source, step)
    if executed.error:
        _show_line(context, "warning", executed.error)
    return executed


def _show_notice(context: CellContext, event: object) -> None:
    if isinstance(event, Notice):
        _show_line(context, "quiet" if event.is_routine else "warning", event.text)


def _show_line(context: CellContext, tone: Any, text: str) -> None:
    context.present(Panel().line(text, tone))


def _advice(revision: "Revision", metric: "Metric") -> str | None:
    entry, gap = revision.entry, revision.difference
    if entry is None:
        return None
    if entry.score is None:
        return "Mend its cell, or run this one again to ask anew."
    if gap is not None and metric.sign * gap.value < 0:
        rival = revision.old.name if revision.old else "the path without it"
        verdict = "It is no better" if gap.is_noise else "It is worse"
        return f"{verdict} than {rival}, so the ensemble can stay as it is."
    return f"To use it, add this line to the ensemble cell: `{entry.path}`"


def _verdict(revision: "Revision", metric: "Metric") -> str:
    name, entry, gap = revision.plan.name, revision.entry, revision.difference
    if entry is None:
        return f"{name} is written, and not run. Read its cell, and run that to measure it."
    if entry.score is None:
        return f"{name} failed. {as_in_cells((entry.result and entry.result.failure) or '')}"
    score = f"{name}: {metric.name} {metric.format(entry.score)}"
    if gap is None:
        return f"{score}."
    rival = revision.old.name if revision.old else revision.before.path
    return f"{score}, {gap} against {rival}{', which is within noise' * gap.is_noise}."
