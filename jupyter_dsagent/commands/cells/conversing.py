"""`revise` and `ask`: steer a run, and question it, in words."""

import re
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from ...outputs.markup.panel import Panel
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
    run, panel, options = context.run, Panel(), _options(context, settings)
    with run.listening(partial(_show_notice, panel)):
        revision = run.revise(subject, body, **{name: getattr(options, name) for name in LLM_FLAGS})
    panel.line(_verdict(revision, run.snapshot().table.metric), "lead").code(revision.diff)
    if revision.entry is not None and revision.entry.status == "current":
        panel.line(f"To use it, add this line to the ensemble cell: `{revision.entry.path}`")
    if not revision.replayed:
        context.insert_plans([revision.plan.name])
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
    from ...assistant.ask import Conversation
    from ...llm.client import Client
    from ...planners.knowledge.folder import Knowledge

    options = _options(context, settings)
    execute = partial(_execute, context) if run else None
    panel = Panel()
    folder = options.knowledge or (
        context.run_as_left.options.knowledge if context.has_run else None
    )
    for name, helper in Knowledge(folder).helpers.items():
        context.namespace.setdefault(name, helper)
    if context.has_run:
        current = context.run
        _name_table(context, current.snapshot().source.frame)
        with current.listening(partial(_show_notice, panel)):
            answer = current.converse(body, options, context.namespace, execute)
    else:
        client = Client(options, runless_ledger(context), context.say)
        answer = Conversation(context, client, context.namespace, None, execute).ask(body)
    for paragraph in filter(None, answer.text.split("\n\n")):
        panel.line(BOLD.sub(r"\1", paragraph))
    if answer.replayed:
        for cell in () if run else answer.cells:
            panel.code(cell)
        panel.line("This answer was given earlier. No model was called.", "quiet")
    elif answer.cells:
        context.insert([cell.rstrip() for cell in answer.cells])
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


def _execute(context: CellContext, source: str) -> Executed:
    context.present(Panel().code(source))
    executed = context.execute(source)
    if executed.error:
        context.present(Panel().line(executed.error, "warning"))
    return executed


def _show_notice(panel: Panel, event: object) -> None:
    from ...record.events import Notice

    if isinstance(event, Notice):
        panel.line(event.text, "quiet")


def _verdict(revision: "Revision", metric: "Metric") -> str:
    name, entry, gap = revision.plan.name, revision.entry, revision.difference
    if entry is None:
        return f"{name} is written, and not run. Read its cell, and run that to measure it."
    if entry.score is None:
        return f"{name} failed. {entry.result and entry.result.failure}"
    score = f"{name}: {metric.name} {metric.format(entry.score)}"
    if gap is None:
        return f"{score}."
    rival = revision.old.name if revision.old else revision.before.path
    return f"{score}, {gap} against {rival}{', which is within noise' * gap.is_noise}."
