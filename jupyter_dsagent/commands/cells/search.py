"""The first cell: search for plans and put them in the notebook."""

from dataclasses import replace
from itertools import dropwhile
from typing import TYPE_CHECKING, Annotated, Any

from ...outputs.cells.blocks import RUN_NAME, Block
from ...outputs.markup.panel import Panel
from ...plans.ensemble_cell import names_plan
from ...record.events import Event, Listener, Notice
from ...run.reconcile import Cells
from ...runtime.errors import DSAgentError, listed, suggest
from ...settings import LLM_FLAGS, Options
from ..arguments import Settings
from ..table import NOTEBOOK, commands_in
from .context import CellContext
from .conversing import ask, is_question
from .once import has_searched, mark_searched, without_marks
from .stages import is_paused, new_blocks, weigh, what_now
from .starting import load_libraries, start_workers

if TYPE_CHECKING:
    from ...api import Run
    from ...intake.earlier import Earlier
    from ...intake.opening import Opening

WORK_FOLDER = ".dsagent"


def search(
    context: CellContext,
    source: Annotated[str | None, "A variable, a file or a competition folder.", "DATA"] = None,
    *,
    target: Annotated[tuple[str, ...], "The column to predict.", "COL"] = (),
    data: Annotated[str | None, "DATA, where its name is a subcommand's.", "DATA"] = None,
    more: Annotated[float | None, "Search this many seconds further.", "S"] = None,
    fresh: Annotated[bool, "Search again from the start."] = False,
    no_search: Annotated[bool, "Take the plans from the cells below."] = False,
    settings: Annotated[dict[str, Any], Settings()],
    body: str = "",
) -> None:
    """Plan, write and measure pipelines for a table, and put each plan in a cell.

    The lines below the magic are the task in words. Binds `run`. Running the cell again replays
    the search and changes no cell.
    """
    body = without_marks(body)
    if not (target or more or fresh or no_search) and is_question(body):
        _answer(context, settings, body)
        return
    _check_flags(context, more, fresh, no_search)
    if more and context.has_run and not (source or data or target or body.strip()):
        _go_on(context, more, fresh, settings)
        return
    options, table = context.options(**settings), _data(context, source, data)
    options = replace(options, workdir=options.workdir or WORK_FOLDER)
    events: list[Event] = []
    with context.progress(options.progress) as show:
        if not (no_search or context.cells("task")):
            start_workers(options)
        load_libraries()
        more = None if more and has_searched(context, _deed(more), options) else more
        fresh = fresh and not has_searched(context, "--fresh", options)
        opening = _open(context, table, target, body, options, fresh, no_search)
        run = context.run_as_left
        note = context.bind("run", run)
        with run.listening(show), run.listening(events.append):
            _search_or_replay(context, opening, show)
            if more:
                run.improve(more)
            if opening.needs_search or opening.data_changed or more:
                weigh(context)
    panel = _outcome(context, events, opening.needs_search)
    if not (opening.needs_search or more):
        panel.line(_replayed(context, no_search, opening.data_changed), "quiet")
        _recall_setback(panel, run)
    if opening.needs_search or more or not (no_search or _has_cells(context)):
        _lay_out(context, panel, prune=opening.needs_search)
    if fresh:
        mark_searched(context, "--fresh")
    if more:
        mark_searched(context, _deed(more))
    context.present(panel.line(note, "warning") if note else panel)


def _go_on(context: CellContext, more: float, fresh: bool, changes: dict[str, Any]) -> None:
    """Search further on the run in hand."""
    if fresh:
        raise DSAgentError("--fresh would have no effect here. Add it to the run's first cell.")
    if has_searched(context, _deed(more), context.run_as_left.options):
        return
    run = context.run
    events: list[Event] = []
    progress = context.progress(context.options(**changes).progress)
    with progress as show, run.listening(show), run.listening(events.append):
        run.improve(more, **changes)
        weigh(context)
    panel = _outcome(context, events, is_new=False)
    _lay_out(context, panel, prune=False)
    mark_searched(context, _deed(more))
    context.present(panel)


def _deed(more: float) -> str:
    return f"--more {more:g}"


def _outcome(context: CellContext, events: list[Event], is_new: bool) -> Panel:
    from ...outputs.standings import summaries

    run = context.run_as_left
    snapshot = run.snapshot()
    # Since an earlier search, the data or the task cell may have changed.
    understood = run.state.understanding
    is_as_understood = is_new and run.state.task_cell == understood["cell"]
    summary = understood["summary"] if is_as_understood else summaries.task_line(snapshot.table)
    panel = summaries.add_stages(summaries.understanding_panel(summary, snapshot), snapshot.events)
    return summaries.add_outcome(panel, snapshot, events) if snapshot.entries else panel


def _answer(context: CellContext, settings: dict[str, Any], question: str) -> None:
    if not (
        context.options(**settings).llm or (context.has_run and context.run_as_left.options.llm)
    ):
        raise DSAgentError(
            "These words read as a question, which needs a language model: add --llm MODEL. "
            "To predict a column instead, add --target COL."
        )
    ask(context, settings={k: v for k, v in settings.items() if k in LLM_FLAGS}, body=question)


def _check_flags(context: CellContext, more: float | None, fresh: bool, no_search: bool) -> None:
    if context.run_name and not RUN_NAME.fullmatch(context.run_name):
        raise DSAgentError("A run's name is one word of letters, digits, '_' and '-'.")
    if more is not None and not 0 < more < float("inf"):
        raise DSAgentError(f"--more takes a number of seconds above 0, not {more:g}.")
    if no_search and (fresh or more):
        raise DSAgentError("--no-search cannot go with --fresh or --more. Remove one of them.")
    first = [c for c in context.first_cells() if "--target" in c.source or not is_question(c.body)]
    mine = next((cell for cell in first if cell.id == context.cell_id), None)
    if mine and mine.source != first[0].source and context.cells("task") and not more:
        raise DSAgentError(
            "A cell above starts this run already, and the plan cells belong to it. Give this "
            "one a name of its own, as in --name second, or change that cell."
        )


def _data(context: CellContext, positional: str | None, flag: str | None) -> Any:
    if positional and flag:
        raise DSAgentError(f"The data is given as {positional!r} and as {flag!r}. Keep one.")
    if word := positional or flag:
        try:
            return context.data(word)
        except DSAgentError:
            near = suggest(word, commands_in(NOTEBOOK))
            if flag or not near.startswith("Did") or "." in word:
                raise
            raise DSAgentError(f"{word!r} is no variable, file or subcommand. {near}") from None
    frames = context.frames()
    if len(frames) == 1:
        return context.namespace[frames[0]]
    known = f"The notebook has {listed(frames)}." if frames else "A file's name will do."
    raise DSAgentError(f"Say which table is meant, as in `%%dsagent df --target COL`. {known}")


def _earlier(context: CellContext, fresh: bool, no_search: bool) -> "Earlier":
    from ...intake.earlier import Earlier

    cells = context.read_cells() if context.has_extension else None
    earlier = Earlier(no_search=no_search, fresh=fresh, name=context.run_name, cells=cells)
    for cell in context.cells("task")[:1]:
        return replace(
            earlier, task_cell=cell.body, task_edited=cell.edited, request_key=cell.origin
        )
    return earlier


def _open(
    context: CellContext,
    data: Any,
    target: tuple[str, ...],
    words: str,
    options: Options,
    fresh: bool,
    no_search: bool,
) -> "Opening":
    from ...api import start

    previous = None if fresh else context.runs.get(context.run_name)
    if previous is not None:
        # The task cell may be meant for the new data.
        previous.follow(replace(context.read_cells(), task=None))
    context.runs[context.run_name], opening = start(
        data,
        target,
        words.strip(),
        options,
        namespace=context.namespace,
        earlier=_earlier(context, fresh, no_search),
        previous=previous,
    )
    return opening


def _search_or_replay(context: CellContext, opening: "Opening", show: Listener) -> None:
    run = context.run_as_left
    if not opening.needs_search:
        for cell in context.cells("task")[:1]:
            context.write([] if cell.edited else [context.head("task").block(run.state.task_cell)])
        run.follow(context.read_cells())
        return
    # These may be a reason to stop, so they do not wait for the end.
    for finding in run.snapshot().findings:
        if finding.kind in ("instruction", "leak"):
            show(Notice(finding.message))
    # The plans that the user wrote or edited are theirs, whichever search they came from.
    own = {cell.head.subject for cell in context.cells("plan") if cell.edited}
    run.follow(Cells(plans={n: texts for n, texts in context.plan_texts().items() if n in own}))
    run.next()


def _has_cells(context: CellContext) -> bool:
    """Without the extension this cannot be known, and inserting twice would be worse."""
    return not context.has_extension or bool(context.cells("task") or context.cells("plan"))


def _lay_out(context: CellContext, panel: Panel, *, prune: bool) -> None:
    from ...outputs.cells import layout
    from ...outputs.standings.ranking import add_ranking

    run = context.run_as_left
    state, snapshot = run.state, run.snapshot()
    if is_paused(context):
        blocks = layout.task_blocks(state.task_cell, context.run_name)
        blocks += new_blocks(context, state.stages, is_first=True)
    else:
        cells = state.task_cell, state.ensemble_cell
        blocks = layout.layout(snapshot, *cells, context.run_name, _typed_ahead(context))
    chosen = "\n".join(cell.body for cell in context.cells("ensemble") if cell.edited)
    # The cells that the user's own ensemble names stay, whatever this search found.
    kept = [name for name in context.plan_texts() if names_plan(chosen, name)]
    landmarks = [Block(None, context.head("plan", name).pattern) for name in kept]
    context.write_back()
    context.write([*blocks, *landmarks], prune=prune)
    run.follow(context.read_cells())
    if edited := [cell.head.subject for cell in context.cells("plan") if cell.edited]:
        panel.line(f"Your own text of {', '.join(edited)} is kept.")
    if not context.has_extension and len(snapshot.ranked) > 1:
        add_ranking(panel, snapshot, snapshot.ranked[:5])
    panel.line(what_now(context))


def _typed_ahead(context: CellContext) -> list[str]:
    """The user's plans below this cell, in a notebook that has none of the search's yet."""
    plans = context.cells("plan")
    if not all(cell.edited for cell in plans):
        return []
    below = dropwhile(lambda cell: cell.id != context.cell_id, context.live_cells or ())
    return [cell.head.subject for cell in below if cell in plans]


def _recall_setback(panel: Panel, run: "Run") -> None:
    """A replay calls no model, so it would look as if the model had had nothing to add."""
    from ...llm.ledger import Ledger

    if not (run.options.llm and run.options.llm_budget and run.state.searched):
        return
    if cause := Ledger(run.state.notes).setback():
        panel.line(
            f"The language model's part of this search was cut short. {cause} Once that is "
            "mended, add --fresh to search again with it.",
            "warning",
        )


def _replayed(context: CellContext, no_search: bool, data_changed: bool) -> str:
    if data_changed:
        return "The data has changed. The cells are kept and measured again; --fresh searches anew."
    if no_search:
        return "No search: the cells below define the model."
    text = "Replayed, with no new search. --more 60 searches further, and --fresh starts over."
    if not context.has_extension:
        text += f" If this notebook lacks the cells, `{context.line('show')}` inserts them."
    return text
