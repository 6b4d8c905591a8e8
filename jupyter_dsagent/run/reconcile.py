"""The cells decide: bring the state that the journal gave in line with a notebook's cells."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, get_args

from ..plans.ensemble_cell import plans_in
from ..plans.placement import model_behind
from ..plans.plan import Author, Plan

if TYPE_CHECKING:  # the magics import this module, and must load quickly
    from .state import RunState


@dataclass(frozen=True)
class Cells:
    """What a front end can tell of a run's cells. None stands for a cell that it cannot see."""

    task: str | None = None
    # Each plan that has a cell, with its differing texts: none where they cannot be seen.
    plans: Mapping[str, Sequence[str]] = field(default_factory=dict)
    ensemble: str | None = None
    is_whole: bool = False  # the run has no other cell
    authors: Mapping[str, str | None] = field(default_factory=dict)  # as unedited cells name them


def reconcile(cells: Cells, state: "RunState") -> None:
    """Take in every edit: new and changed text, deleted cells and renamed ones."""
    gone = deleted_plans(cells, state)
    state.set(shown=sorted({*_shown(state), *cells.plans}))
    for name, texts in cells.plans.items():
        if len(texts) != 1 or (not cells.is_whole and is_coded_since(state, name, texts[0])):
            continue
        is_new = name not in state.plans
        author = next((each for each in get_args(Author) if each == cells.authors.get(name)), None)
        is_found = author is not None and is_new and name not in state.deleted
        define(state, name, texts[0].rstrip() + "\n", author if is_found else None)
        if is_found:
            state.set(found=sorted({*state.found, name}))
        twins = (old for old in gone if state.plans[old].is_twin_of(state.plans[name]))
        if is_new and (old := next(twins, None)):
            state.rename(old, name)
            for tune in [p for p in state.plans.values() if p.stage == "tune" and p.parent == old]:
                state.put_plan(replace(tune, parent=name))
    for name in sorted(gone):
        state.delete(name)
    if cells.task is not None and cells.task.strip() != state.task_cell.strip():
        state.set(task_cell=cells.task)
    if cells.is_whole:
        state.typed_ensemble = cells.ensemble
        state.ambiguous = {name for name, texts in cells.plans.items() if len(texts) > 1}


def define(state: "RunState", name: str, source: str, author: Author | None = None) -> None:
    """Take a plan's text. Text that no planner wrote is the user's."""
    versions = [plan for plan in state.written if plan.name == name]
    if old := state.plans.get(name) or state.deleted.get(name):
        versions.append(old)
    same = [plan for plan in versions if plan.source.strip() == source.strip()]
    known = state.deleted | state.plans
    parent = old.parent if old else model_behind(Plan(name, source), known)
    state.put_plan(same[-1] if same else Plan(name, source, author or "you", parent))


def deleted_plans(cells: Cells, state: "RunState") -> set[str]:
    """Return the plans that had a cell and have none now."""
    if not cells.is_whole:
        return set()
    return state.plans.keys() & _shown(state) - cells.plans.keys()


def changed_plans(cells: Cells, state: "RunState") -> set[str]:
    """Return the plans whose cells hold other code than the state does."""
    return {
        name
        for name, texts in cells.plans.items()
        if name in state.plans
        if any(Plan(name, text).code != state.plans[name].code for text in texts)
    }


def is_coded_since(state: "RunState", name: str, text: str) -> bool:
    """Say whether a cell is only a docstring, for which a language model has written the code."""
    known = state.plans.get(name)
    if known is None or known.author != "model" or not known.is_coded:
        return False
    typed = Plan(name, text)
    return not typed.is_coded and typed.reason == known.reason


def twice(name: str) -> str:
    return f"Two cells define {name} with different code. Rename one, or delete it."


def how_to_restore(state: "RunState", name: str) -> str:
    if state.name is None:
        return f"define {name} again"
    flag = f" --name {state.name}" * bool(state.name)
    return f"bring the cell back with `%dsagent show {name}{flag}`"


def _shown(state: "RunState") -> set[str]:
    if state.shown is not None:
        return set(state.shown)
    # Format 1 kept no list, but these plans cannot have been without a cell.
    own = {name for name, plan in state.plans.items() if plan.author == "you"}
    return own | set(plans_in(state.ensemble_cell))
