"""Which of a run's plans get a cell, and how the cells stand in the notebook."""

import re
from collections.abc import Collection, Iterable, Sequence
from itertools import zip_longest

from ...planners.base import YARDSTICK
from ...plans.ensemble_cell import plans_in
from ...plans.plan import Plan, stage_of
from ...record.snapshot import Snapshot
from ...settings import STAGES
from .blocks import Block, Head

PLAN_CELLS = 15
PLAN_CELLS_PER_PAUSE = 6
TITLES = {
    "task": "Task",
    "preprocess": "Preprocessing",
    "features": "Features",
    "model": "Models",
    "tune": "Tuning",
    "ensemble": "Ensemble",
}


def choose_plans(snapshot: Snapshot, needed: Sequence[str]) -> list[str]:
    """Return the plans that are needed or wait for the user, then each stage's best others."""
    chosen = dict.fromkeys([*needed, YARDSTICK, *_waiting(snapshot)])
    others = ([n for n in _ranked(snapshot, stage) if n not in chosen] for stage in STAGES)
    for name in (name for turn in zip_longest(*others) for name in turn if name):
        # A tune cell is of no use without the model that it tunes.
        best = next(entry.path for entry in snapshot.ranked if name in entry.path)
        models = best.of("model") if stage_of(name) == "tune" else ()
        if len(more := chosen | dict.fromkeys((*models, name))) <= PLAN_CELLS:
            chosen = more
    return [name for name in chosen if name in snapshot.plans]


def choose_stage_plans(snapshot: Snapshot, stage: str) -> list[str]:
    """Return what the user reviews when the search pauses after a stage."""
    best = _ranked(snapshot, stage)[:PLAN_CELLS_PER_PAUSE]
    chosen = dict.fromkeys([*snapshot.trunk.names, *best, *_waiting(snapshot), YARDSTICK])
    return [name for name in chosen if name in snapshot.plans]


def heading(part: str, run: str) -> Block:
    text = f"### {TITLES[part]}" + (f" (`{run}`)" if run else "")
    return Block(text, rf"^{re.escape(text)} *(\n|$)", "markdown")


def task_blocks(task_cell: str, run: str) -> list[Block]:
    return [heading("task", run), Head("task", run=run).block(task_cell)]


def plan_block(plan: Plan, run: str, *, collapsed: bool = False) -> Block:
    return Head("plan", plan.name, run).block(plan.source, collapsed=collapsed, author=plan.author)


def stage_blocks(
    snapshot: Snapshot, names: Collection[str], unfolded: Collection[str], run: str
) -> list[Block]:
    """Put these plans under a heading for each stage, the unfolded ones first."""
    shown = {*unfolded, *_waiting(snapshot)}
    blocks = []
    for stage in STAGES:
        plans = [p for p in snapshot.plans.values() if p.stage == stage and p.name in names]
        plans.sort(key=lambda plan: plan.name not in shown)
        blocks += [heading(stage, run)] if plans else []
        blocks += [plan_block(plan, run, collapsed=plan.name not in shown) for plan in plans]
    return blocks


def closing_blocks(ensemble_cell: str | None, run: str) -> list[Block]:
    if ensemble_cell is None:
        return []
    picker, ensemble = Head("pick", run=run), Head("ensemble", run=run)
    return [heading("ensemble", run), picker.block(run=True), ensemble.block(ensemble_cell)]


def layout(
    snapshot: Snapshot,
    task_cell: str,
    ensemble_cell: str | None,
    run: str,
    further_down: Sequence[str] = (),
) -> list[Block]:
    """Return all the cells of a finished search.

    The plans `further_down` keep their places. Only an ensemble that needs them goes below them.
    """
    needed = plans_in(ensemble_cell)
    names = [name for name in choose_plans(snapshot, needed) if name not in further_down]
    return [
        *task_blocks(task_cell, run),
        *stage_blocks(snapshot, names, needed, run),
        *(Block(None, Head("plan", name, run).pattern) for name in further_down if name in needed),
        *closing_blocks(ensemble_cell, run),
    ]


def _ranked(snapshot: Snapshot, stage: str) -> list[str]:
    return list(dict.fromkeys(name for entry in snapshot.ranked for name in entry.path.of(stage)))


def _waiting(snapshot: Snapshot) -> Iterable[str]:
    """Plans on no path: not coded yet, or held for review."""
    tried = {name for entry in snapshot.entries for name in entry.path.names}
    return [name for name in snapshot.plans if name not in tried]
