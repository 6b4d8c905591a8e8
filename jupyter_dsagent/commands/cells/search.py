"""The first cell: search for plans and put them in the notebook."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

from ...outputs.cells.blocks import RUN_NAME, Block
from ...outputs.markup.panel import Panel
from ...record.events import Event, Notice
from ...runtime.errors import DSAgentError, listed, suggest
from ...settings import LLM_FLAGS, STAGES, Options
from ..arguments import Settings
from ..table import NOTEBOOK, commands_in
from .context import CellContext
from .conversing import ask, is_question
from .stages import stage_blocks, weigh, what_now
from .starting import load_libraries, start_workers

if TYPE_CHECKING:
    from ...intake.opening import Earlier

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
    if not (target or more or fresh or no_search) and is_question(body):
        _answer(context, settings, body)
        return
    _check_flags(context, more, fresh, no_search)
    options = context.options(**settings)
    events: list[Event] = []
    note = None
    goes_on = more and context.has_run and not (source or data or target or body.strip())
    if goes_on:
        _refuse_changes(context, settings, fresh)
    table = None if goes_on else _data(context, source, data)
    with context.progress(options.progress) as show:
        if not (goes_on or no_search or context.cells("task")):
            start_workers(options)
        load_libraries()
        if not goes_on:
            earlier = None if fresh else _earlier(context, no_search)
            note = _open(context, table, target, body, options, earlier)
        session = context.session
        searched = session.needs_search
        # These may be a reason to stop, so they do not wait for the end.
        for finding in session.snapshot().findings if searched else ():
            if finding.kind in ("instruction", "leak"):
                show(Notice(finding.message))
        with session.listening(show), session.listening(events.append):
            _work(context, more)
            snapshot = session.snapshot()
    from ...outputs.standings.summaries import (
        add_outcome,
        add_stages,
        task_line,
        understanding_panel,
    )

    # Since the search, the data or the task cell may have changed.
    summary = session.summary if searched else task_line(snapshot.table)
    panel = add_stages(understanding_panel(summary, snapshot), snapshot.events)
    if snapshot.entries:
        add_outcome(panel, snapshot, events)
    if not (searched or more):
        panel.line(_replayed(context, no_search), "quiet")
    if searched or more or not (no_search or _has_cells(context)):
        _lay_out(context, panel, prune=searched)
    context.present(panel.line(note, "warning") if note else panel)


def _answer(context: CellContext, settings: dict[str, Any], question: str) -> None:
    if not (context.options(**settings).llm or (context.has_run and context.session.options.llm)):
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


def _refuse_changes(context: CellContext, typed: dict[str, Any], fresh: bool) -> None:
    of_run = vars(context.session.options)
    changed = [name for name in typed if name != "progress" and typed[name] != of_run[name]]
    if changed or fresh:
        flag = "--" + (changed or ["fresh"])[0].replace("_", "-")
        raise DSAgentError(
            f"--more on its own goes on with the run's settings, so {flag} would have no effect. "
            "Add both to the run's first cell, and run that."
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


def _earlier(context: CellContext, no_search: bool) -> "Earlier":
    from ...intake.opening import Earlier

    earlier = Earlier(session=context.session if context.has_run else None, no_search=no_search)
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
    earlier: "Earlier | None",
) -> str | None:
    from ...api import Run
    from ...intake.opening import open_session

    options = replace(options, workdir=options.workdir or WORK_FOLDER)
    session = open_session(
        data, target, words.strip(), options, namespace=context.namespace, earlier=earlier
    )
    context.runs[context.run_name] = Run(session)
    return context.bind("run", context.runs[context.run_name])


def _work(context: CellContext, more: float | None) -> None:
    session = context.session
    has_news = session.needs_search or more or session.data_changed
    if session.needs_search:
        session.search()
    else:
        for cell in context.cells("task")[:1]:
            context.write([] if cell.edited else [context.head("task").block(session.task_cell)])
        context.synced()
    if more:
        session.improve(more)
    if has_news:
        weigh(context)


def _has_cells(context: CellContext) -> bool:
    """Without the extension this cannot be known, and inserting twice would be worse."""
    return not context.has_extension or bool(context.cells("task") or context.cells("plan"))


def _lay_out(context: CellContext, panel: Panel, *, prune: bool) -> None:
    from ...outputs.cells import layout
    from ...outputs.standings.ranking import add_ranking

    session = context.session
    snapshot = session.snapshot()
    had_cells = context.had_cells[context.run_name]
    had_cells.clear()
    if session.options.pause and session.stages_left:
        blocks = layout.task_blocks(session.task_cell, context.run_name)
        done = [stage for stage in STAGES if stage not in session.stages_left]
        blocks += stage_blocks(context, *done)
    else:
        blocks = layout.layout(snapshot, session.task_cell, session.ensemble_cell, context.run_name)
    chosen = "\n".join(cell.body for cell in context.cells("ensemble") if cell.edited)
    # The cells that the user's own ensemble names stay, whatever this search found.
    kept = [name for name in context.plan_texts() if name in chosen]
    landmarks = [Block(None, context.head("plan", name).pattern) for name in kept]
    context.write_back()
    context.write([*blocks, *landmarks], prune=prune)
    had_cells -= context.deleted()  # by the pruning, and not by the user
    context.synced()
    if edited := [cell.head.subject for cell in context.cells("plan") if cell.edited]:
        panel.line(f"Your own text of {', '.join(edited)} is kept.")
    if not context.has_extension and len(snapshot.ranked) > 1:
        add_ranking(panel, snapshot, snapshot.ranked[:5])
    panel.line(what_now(context))


def _replayed(context: CellContext, no_search: bool) -> str:
    if context.session.data_changed:
        return "The data has changed. The cells are kept and measured again; --fresh searches anew."
    if no_search:
        return "No search: the cells below define the model."
    text = "Replayed, with no new search. --more 60 searches further, and --fresh starts over."
    if not context.has_extension:
        text += f" If this notebook lacks the cells, `{context.line('show')}` inserts them."
    return text
