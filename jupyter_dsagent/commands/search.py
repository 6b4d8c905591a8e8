"""The first cell, and `next`: search for plans and put them in the notebook."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

from ..outputs.blocks import RUN_NAME, Block
from ..outputs.panel import Panel
from ..record.events import Event
from ..runtime.errors import DSAgentError, listed, suggest
from ..settings import STAGES, Options
from .arguments import Settings
from .desk import Desk
from .table import NOTEBOOK, commands_in

if TYPE_CHECKING:
    from ..agent.opening import Earlier

WORK_FOLDER = ".dsagent"


def search(
    context: Desk,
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
    from ..outputs.summaries import add_outcome, add_stages, understanding_panel

    _check_flags(context, more, fresh, no_search)
    options = context.options(**settings)
    events: list[Event] = []
    note = None
    with context.progress(options.progress) as show:
        if not (more and context.has_run) or source or data or target or body.strip():
            earlier = None if fresh else _earlier(context, no_search)
            note = _open(context, _data(context, source, data), target, body, options, earlier)
        session = context.session
        searched = session.needs_search
        with session.listening(show), session.listening(events.append):
            _work(context, more)
            snapshot = session.snapshot()
    panel = add_stages(understanding_panel(session.summary, snapshot), snapshot.events)
    if snapshot.entries:
        add_outcome(panel, snapshot, events)
    if searched or more or not (no_search or _has_cells(context)):
        _lay_out(context, panel, prune=searched)
    else:
        panel.line(_replayed(context, no_search), "quiet")
    context.present(panel.line(note, "warning") if note else panel)


def next_stage(
    context: Desk,
    stage: Annotated[str | None, "Do nothing if this stage is done.", "STAGE"] = None,
) -> None:
    """Plan the next stage of a run that was started with --pause, on the cells as they stand."""
    from ..outputs.summaries import add_outcome, add_stages

    if stage is not None and stage not in STAGES:
        raise DSAgentError(f"There is no stage {stage!r}. {suggest(stage, STAGES)}")
    session = context.synced()
    if (
        stage not in (None, *session.stages_left)
        or not session.stages_left
        or _is_past(context, stage)
    ):
        done = [e for e in session.snapshot().events if getattr(e, "stage", "") == stage]
        said = f"The {stage} stage is done." if stage else "Every stage is done."
        context.present(add_stages(Panel(), done).line(f"{said} Its cells are kept.", "quiet"))
        return
    for name in context.deleted():
        session.forget(name)
    events: list[Event] = []
    stage = session.stages_left[0]
    with context.progress(session.options.progress) as show:
        with session.listening(show), session.listening(events.append):
            session.search()
            _weigh(context)
    panel = add_outcome(add_stages(Panel(), events), session.snapshot(), events)
    context.write_back()
    context.write(_stage_blocks(context, stage))
    context.present(panel.line(_what_now(context)))


def _check_flags(context: Desk, more: float | None, fresh: bool, no_search: bool) -> None:
    if context.run_name and not RUN_NAME.fullmatch(context.run_name):
        raise DSAgentError("A run's name is one word of letters, digits, '_' and '-'.")
    if more is not None and not 0 < more < float("inf"):
        raise DSAgentError(f"--more takes a number of seconds above 0, not {more:g}.")
    if no_search and (fresh or more):
        raise DSAgentError("--no-search cannot go with --fresh or --more. Remove one of them.")
    first = context.first_cells()
    mine = next((cell for cell in first if cell.id == context.cell_id), None)
    if mine and mine.source != first[0].source and context.cells("task") and not more:
        raise DSAgentError(
            "A cell above starts this run already, and the plan cells belong to it. Give this "
            "one a name of its own, as in --name second, or change that cell."
        )


def _data(context: Desk, positional: str | None, flag: str | None) -> Any:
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


def _earlier(context: Desk, no_search: bool) -> "Earlier":
    from ..agent.opening import Earlier

    earlier = Earlier(session=context.session if context.has_run else None, no_search=no_search)
    for cell in context.cells("task")[:1]:
        return replace(
            earlier, task_cell=cell.body, task_edited=cell.edited, request_key=cell.origin
        )
    return earlier


def _open(
    context: Desk,
    data: Any,
    target: tuple[str, ...],
    words: str,
    options: Options,
    earlier: "Earlier | None",
) -> str | None:
    from ..agent.opening import open_session
    from ..api import Run

    options = replace(options, workdir=options.workdir or WORK_FOLDER)
    session = open_session(
        data, target, words.strip(), options, namespace=context.namespace, earlier=earlier
    )
    context.runs[context.run_name] = Run(session)
    return context.bind("run", context.runs[context.run_name])


def _work(context: Desk, more: float | None) -> None:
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
        _weigh(context)


def _weigh(context: Desk) -> None:
    """Evaluate the ensemble, measuring it again if the data has changed."""
    session = context.session
    is_paused = session.options.pause and session.stages_left
    if (
        session.ensemble_cell
        and not is_paused
        and (session.snapshot().ranked or session.data_changed)
    ):
        session.ensemble()


def _has_cells(context: Desk) -> bool:
    """Without the extension this cannot be known, and inserting twice would be worse."""
    return not context.has_extension or bool(context.cells("task") or context.cells("plan"))


def _is_past(context: Desk, stage: str | None) -> bool:
    """Whether the notebook holds what followed this stage, though the journal is gone."""
    later = STAGES[STAGES.index(stage) + 1 :] if stage else ()
    paused = any(context.cells("next", each) for each in later)
    return stage is not None and (paused or bool(context.cells("ensemble")))


def _lay_out(context: Desk, panel: Panel, *, prune: bool) -> None:
    from ..outputs import layout
    from ..outputs.ranking import add_ranking

    session = context.session
    snapshot = session.snapshot()
    if session.options.pause and session.stages_left:
        blocks = layout.task_blocks(session.task_cell, context.run_name)
        done = [stage for stage in STAGES if stage not in session.stages_left]
        blocks += _stage_blocks(context, *done)
    else:
        blocks = layout.layout(snapshot, session.task_cell, session.ensemble_cell, context.run_name)
    chosen = "\n".join(cell.body for cell in context.cells("ensemble") if cell.edited)
    # The cells that the user's own ensemble names stay, whatever this search found.
    kept = [name for name in context.plan_texts() if name in chosen]
    landmarks = [Block(None, context.head("plan", name).pattern) for name in kept]
    context.write_back()
    context.write([*blocks, *landmarks], prune=prune)
    context.had_cells[context.run_name].clear()
    context.synced()
    if edited := [cell.head.subject for cell in context.cells("plan") if cell.edited]:
        panel.line(f"Your own text of {', '.join(edited)} is kept.")
    if not context.has_extension and snapshot.ranked:
        add_ranking(panel, snapshot, snapshot.ranked[:5])
    panel.line(_what_now(context))


def _stage_blocks(context: Desk, *stages: str) -> list[Block]:
    """The cells that these stages add, then the cell that goes on from there."""
    from ..outputs import layout

    session, run = context.session, context.run_name
    snapshot = session.snapshot()
    needed = [] if session.stages_left else layout.plans_in(session.ensemble_cell)
    blocks = []
    for stage in stages:
        names = dict.fromkeys([*layout.choose_stage_plans(snapshot, stage), *needed])
        new = [name for name in names if name not in context.had_cells[run]]
        blocks += [layout.heading(stage, run)] if new else []
        blocks += [layout.plan_block(snapshot.plans[name], run) for name in new]
        context.had_cells[run].update(new)
    if session.stages_left:
        return [*blocks, context.head("next", session.stages_left[0]).block()]
    return [*blocks, *layout.closing_blocks(session.ensemble_cell, run)]


def _what_now(context: Desk) -> str:
    session = context.session
    if session.options.pause and session.stages_left:
        go_on = context.line("next", session.stages_left[0])
        how = "Edit or delete any" if context.has_extension else "Edit any and run its cell"
        return f"Paused. The plans are below. {how}, then run `{go_on}`."
    if context.has_extension:
        return "The plans are in the cells below. Edit any, then run the ensemble cell for `model`."
    return (
        "The plans and the ensemble are below. Run them for `model`, and again after an edit. "
        f"`{context.line('pick')}` ranks every path."
    )


def _replayed(context: Desk, no_search: bool) -> str:
    if context.session.data_changed:
        return "The data has changed. The cells are kept and measured again; --fresh searches anew."
    if no_search:
        return "No search: the cells below define the model. --more 60 in place of --no-search searches."
    return (
        "Replayed, with no new search. Add --more 60 to search further, or --fresh to start over."
    )
