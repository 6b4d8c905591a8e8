"""`next`: a search that pauses after each stage."""

from typing import Annotated

from ...outputs.cells.blocks import Block, exactly
from ...outputs.markup.panel import Panel
from ...plans.ensemble_cell import plans_in
from ...record.events import Event
from ...run.reconcile import Cells
from ...runtime.errors import DSAgentError, suggest
from ...settings import STAGES
from .context import CellContext


def next_stage(
    context: CellContext,
    stage: Annotated[str | None, "Do nothing if this stage is done.", "STAGE"] = None,
) -> None:
    """Plan the next stage of a run that was started with --pause, on the cells as they stand.

    With a language model, cells that hold only a docstring are coded first.
    """
    from ...outputs.cells.layout import layout
    from ...outputs.standings.summaries import add_outcome, add_stages

    if stage is not None and stage not in STAGES:
        raise DSAgentError(f"There is no stage {stage!r}. {suggest(stage, STAGES)}")
    run = context.run
    state = run.state
    is_lost = not (state.searched or state.stages) and context.cells("plan")
    if is_lost and stage and not _is_done(context, stage):  # only the cells say where it stood
        state.set(stages=list(STAGES[: STAGES.index(stage)]))
    waiting = state.stages_left
    uncoded = [name for name, plan in state.plans.items() if not plan.is_coded]
    if not (waiting or (uncoded and run.options.llm)) or (stage and _is_done(context, stage)):
        done = [event for event in state.events if getattr(event, "stage", "") == stage]
        said = f"The {stage} stage is done." if stage else "Every stage is done."
        context.present(add_stages(Panel(), done).line(f"{said} Its cells are kept.", "quiet"))
        return
    events: list[Event] = []
    progress = context.progress(run.options.progress)
    with progress as show, run.listening(show), run.listening(events.append):
        run.next()
        weigh(context)
    coded = [name for name in uncoded if state.plans[name].is_coded]
    context.write_back()
    context.write(context.missing_blocks(coded))
    finished = [each for each in waiting if each in state.stages]
    if run.options.pause or not context.has_extension:
        context.write(new_blocks(context, finished))
    else:  # a search that was stopped has laid out every stage already
        cells = layout(run.snapshot(), state.task_cell, state.ensemble_cell, context.run_name)
        context.write(cells)
    panel = add_outcome(add_stages(Panel(), events), run.snapshot(), events)
    context.present(panel.line(what_now(context)))


def _is_done(context: CellContext, stage: str) -> bool:
    """Where the journal is gone, the cells that followed a stage show that it ran."""
    state = context.run_as_left.state
    later = [context.cells("next", each) for each in STAGES[STAGES.index(stage) + 1 :]]
    is_past = not state.searched and any([*later, context.cells("ensemble")])
    return stage in state.stages or is_past


def new_blocks(context: CellContext, stages: list[str], is_first: bool = False) -> list[Block]:
    """The cells that these finished stages add, then the cell that goes on from there.

    A stage that was stopped adds none, so that its cells later arrive together and in order.
    """
    from ...outputs.cells import layout

    run, name = context.run_as_left, context.run_name
    state, snapshot = run.state, run.snapshot()
    staged = [] if is_first else [*context.cells("plan"), *context.cells("next")]
    earlier = [cell for cell in context.live_cells or () if cell in staged]
    blocks = [Block(None, exactly(cell.source)) for cell in earlier[-1:]]
    shown = set(() if is_first else state.shown or ())
    needed = [] if state.stages_left else plans_in(state.ensemble_cell)
    for stage in stages:
        wanted = [*layout.choose_stage_plans(snapshot, stage), *needed * (stage == stages[-1])]
        new = [each for each in dict.fromkeys(wanted) if each not in shown]
        blocks += [layout.heading(stage, name)] if new else []
        blocks += [layout.plan_block(snapshot.plans[each], name) for each in new]
        shown.update(new)
    if state.stages_left:
        return [*blocks, context.head("next", state.stages_left[0]).block()]
    return [*blocks, *layout.closing_blocks(state.ensemble_cell, name)]


def is_paused(context: CellContext) -> bool:
    run = context.run_as_left
    return run.options.pause and bool(run.state.stages_left)


def what_now(context: CellContext) -> str:
    if is_paused(context):
        go_on = context.line("next", context.run_as_left.state.stages_left[0])
        how = "Edit or delete any" if context.has_extension else "Edit any and run its cell"
        return f"Paused. The finished stages' plans have cells. {how}, then run `{go_on}`."
    if context.has_extension:
        return "The plans are in the cells below. Edit any, then run the ensemble cell for `model`."
    return (
        "The plans and the ensemble are below. Run them for `model`, and again after an edit. "
        f"`{context.line('pick')}` ranks every path."
    )


def weigh(context: CellContext) -> None:
    """Evaluate the ensemble, measuring it again if the data has changed."""
    run = context.run_as_left
    if not run.state.ensemble_text or is_paused(context):
        return
    # A search's suggestion does not reach an edited cell, so its figures would be of no model.
    is_edited = any(cell.edited for cell in context.cells("ensemble"))
    own = context.read_cells().ensemble if is_edited else None
    if own is not None and own.strip() != run.state.ensemble_text.strip():
        kept = f"Your own ensemble is kept. `{context.line('pick')}` ranks what else was found."
        context.present(Panel().line(kept))
    try:
        absent = set(plans_in(own)) - run.plans.keys()
        run.follow(Cells(plans={n: t for n, t in context.plan_texts().items() if n in absent}))
        run.fit(own)
    except DSAgentError as error:  # the cells below may mend it, so Run All has to reach them
        context.present(Panel().line(f"The ensemble was not weighed. {error}", "warning"))
