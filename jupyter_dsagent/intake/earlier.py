"""What a first cell takes from the runs before it: one to replay, or else the user's edits."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from ..record.events import Measured
from ..record.folder import WorkFolder
from ..run.history import source_key
from ..run.reconcile import Cells, deleted_plans
from ..run.state import RunState
from ..runtime.errors import DSAgentError
from ..settings import DEFAULTS, Options
from ..tables.competition import Source
from ..task.cell import task_from_cell
from ..task.task import Task

CHOSEN_BY_SIZE = ("folds", "repeats", "sample", "ids")


@dataclass(frozen=True)
class Earlier:
    """What a notebook knows of the run that its first cell made before."""

    task_cell: str | None = None  # the current text of its cell
    task_edited: bool = False
    request_key: str | None = None  # from the cells' metadata
    no_search: bool = False
    fresh: bool = False
    name: str = ""  # what --name says
    cells: Cells | None = None  # None where the front end does not show them


def state_to_replay(
    folder: WorkFolder | None,
    request: dict[str, Any],
    source: Source,
    own: RunState | None,
    earlier: Earlier,
) -> RunState | None:
    """Find the run with these words and flags, on this table or on a changed form of it."""
    # Cells that answer another request would pass for edits, and overrule this one's flags.
    if earlier.fresh or not (earlier.no_search or earlier.request_key in (None, request["key"])):
        return None
    states = RunState.restore_all(folder) if folder else []
    # It is ahead of its journal if the disk refused a write.
    if own is not None and own.request["key"] == request["key"]:
        own.folder = folder
        states = [own]
    columns = set(request["columns"])
    alike = [
        state
        for state in states
        if state.request["key"] == request["key"]
        and state.name in (None, earlier.name)
        and not _has_only_failed(state)
        and 2 * len(columns.intersection(state.request["columns"])) > len(columns)
    ]
    # With no cells to keep, another table is another run.
    is_bare = earlier.cells is not None and not earlier.cells.is_whole
    if len(alike) > 1 or (alike and is_bare):
        rows = source_key(source)
        same = [state for state in alike if any(each["key"] == rows for each in state.versions)]
        alike = same or [state for state in alike if not (is_bare and state.versions)]
    return max(alike, key=lambda state: state.request == request, default=None)


def carry_deletions(state: RunState, old: RunState | None, earlier: Earlier) -> list[str]:
    """Keep the plans that the user deleted out of a new search, and return their names."""
    cells = earlier.cells or Cells()
    # Whoever deletes every plan has cleared the way, and has judged none of them.
    if earlier.fresh or (earlier.cells is not None and not cells.plans):
        return []
    if old is None and state.folder is not None:
        named = (each for each in RunState.restore_all(state.folder) if each.name == earlier.name)
        old = next((each for each in named if each.request["key"] == earlier.request_key), None)
    if old is None:
        return []
    gone = old.deleted | {name: old.plans[name] for name in deleted_plans(cells, old)}
    # Every search starts from the baselines.
    names = sorted(n for n, plan in gone.items() if not (plan.is_baseline or n in cells.plans))
    for name in names:
        state.put_plan(gone[name])
        state.delete(name)
    return [name for name in names if gone[name].author != "you"]


def carried_over(
    state: RunState,
    old: RunState | None,
    earlier: Earlier,
    key: str,
    options: Options,
    target: tuple[Any, ...],
    names: Mapping[str, Any],
) -> str:
    """Bring the user's edits into a run with changed words or flags, and return its task cell."""
    new_cell = state.understanding["cell"]
    edited = earlier.task_cell if earlier.task_edited else None
    if old is not None and earlier.task_cell is None and old.task_cell != old.understanding["cell"]:
        edited = old.task_cell
    if edited is not None and earlier.request_key != key:
        typed = {name for name, default in DEFAULTS.items() if getattr(options, name) != default}
        before = task_from_cell(old.understanding["cell"], names) if old else None
        tasks = task_from_cell(edited, names), task_from_cell(new_cell, names)
        _refuse_conflict(*tasks, before, typed | ({"target"} if target else set()))
    for plan in [*old.written, *old.plans.values()] if old else ():
        state.put_plan(plan)
    # What planners wrote suited the old task. It is only remembered, to recognise its cell by.
    own = {name for name, plan in old.plans.items() if plan.author == "you"} if old else set()
    for name in state.plans.keys() - own:
        state.forget(name)
    return edited or new_cell


def _refuse_conflict(edited: Task, asked: Task, before: Task | None, typed: set[str]) -> None:
    for name in (field.name for field in fields(Task)):
        wanted, written = getattr(asked, name), getattr(edited, name)
        if before is None:
            is_request = name in typed
        else:
            is_request = wanted != getattr(before, name)
            is_request &= name in typed or name not in CHOSEN_BY_SIZE
        if is_request and wanted != written:
            raise DSAgentError(
                f"The first cell asks for {name} = {wanted!r}, but your edited task cell says "
                f"{name} = {written!r}. Make the two agree, or delete the task cell and add "
                "--fresh to start over."
            )


def _has_only_failed(state: RunState) -> bool:
    statuses = {event.status for event in state.events if isinstance(event, Measured)}
    return bool(statuses) and "current" not in statuses
