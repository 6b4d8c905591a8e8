"""`next`: a search that pauses after each stage."""

from typing import Annotated

from ...outputs.cells.blocks import Block
from ...outputs.markup.panel import Panel
from ...record.events import Event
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
    from ...outputs.standings.summaries import add_outcome, add_stages

    if stage is not None and stage not in STAGES:
        raise DSAgentError(f"There is no stage {stage!r}. {suggest(stage, STAGES)}")
    session = context.synced()
    uncoded = [name for name, plan in session.plans.items() if not plan.is_coded]
    has_work = session.stages_left or (uncoded and session.options.llm)
    if not has_work or (stage and _is_done(context, stage)):
        done = [e for e in session.snapshot().events if getattr(e, "stage", "") == stage]
        said = f"The {stage} stage is done." if stage else "Every stage is done."
        context.present(add_stages(Panel(), done).line(f"{said} Its cells are kept.", "quiet"))
        return
    for name in context.deleted():
        session.forget(name)
    events: list[Event] = []
    stages = session.stages_left[:1]
    progress = context.progress(session.options.progress)
    with progress as show, session.listening(show), session.listening(events.append):
        session.search()
        weigh(context)
    snapshot = session.snapshot()
    coded = [name for name, plan in snapshot.plans.items() if name in uncoded and plan.is_coded]
    context.write_back()
    context.write([*context.missing_blocks(coded), *stage_blocks(context, *stages)])
    context.present(
        add_outcome(add_stages(Panel(), events), snapshot, events).line(what_now(context))
    )


def _is_done(context: CellContext, stage: str) -> bool:
    """Where the journal is gone, the cells that followed a stage show that it ran."""
    later = [context.cells("next", each) for each in STAGES[STAGES.index(stage) + 1 :]]
    return stage not in context.session.stages_left or any([*later, context.cells("ensemble")])


def stage_blocks(context: CellContext, *stages: str) -> list[Block]:
    """The cells that these stages add, then the cell that goes on from there."""
    from ...outputs.cells import layout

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


def what_now(context: CellContext) -> str:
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


def weigh(context: CellContext) -> None:
    """Evaluate the ensemble, measuring it again if the data has changed."""
    session = context.session
    is_paused = session.options.pause and session.stages_left
    if (
        session.ensemble_cell
        and not is_paused
        and (session.snapshot().ranked or session.data_changed)
    ):
        session.ensemble()
