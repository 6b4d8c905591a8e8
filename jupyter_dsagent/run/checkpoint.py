"""A second copy of what defines a run, so that a lost line of the journal changes no model."""

from dataclasses import asdict
from typing import TYPE_CHECKING

from ..plans.plan import Plan
from ..record.folder import WorkFolder
from ..record.signing import Flaw
from ..runtime.errors import DSAgentError

if TYPE_CHECKING:
    from .state import RunState

# The types of entry that say what a run's model is. The rest say what was tried and said.
DEFINING = ("set", "plan", "delete", "forget", "rename")
HARMLESS = ("path", "trunk", "veto", "event", "note")


def write_checkpoint(state: "RunState", folder: WorkFolder, settings: tuple[str, ...]) -> None:
    checkpoint = {
        "changes": state.changes,
        "settings": {name: getattr(state, name) for name in settings},
        "plans": [asdict(plan) for plan in state.plans.values()],
        "deleted": [asdict(plan) for plan in state.deleted.values()],
    }
    folder.put(_key(state), checkpoint)


def mend(state: "RunState", folder: WorkFolder) -> None:
    """Bring a replayed state up to its checkpoint, if the journal has lost anything."""
    checkpoint = folder.get(_key(state))
    if checkpoint is None or not (checkpoint["changes"] > state.changes or _losses(state, folder)):
        return
    plans, deleted = ([Plan(**values) for values in checkpoint[k]] for k in ("plans", "deleted"))
    state.reset(checkpoint["settings"], plans, deleted)
    state.changes = max(state.changes, checkpoint["changes"])


def refuse_if_unsure(states: list["RunState"], folder: WorkFolder) -> None:
    """Refuse the latest run where it, or which run is the latest, can no longer be told."""
    state, last = states[0], folder.last_line
    is_other_s = last and last.flaw is Flaw.DAMAGED and last.reads("run") != [state.id]
    if (is_other_s and len(states) > 1) or (_losses(state, folder) and not folder.has(_key(state))):
        raise DSAgentError(
            f"A line of {folder.path / 'journal.jsonl'} is damaged, and without it the run might "
            "open with another model. Restore that file, or run the run's notebook or `solve` with "
            "this work folder again: results are reused."
        )


def _losses(state: "RunState", folder: WorkFolder) -> bool:
    """Whether a skipped line may have defined this run."""
    return any(
        not (skipped.reads("type") and set(skipped.reads("type")) <= set(HARMLESS))
        for skipped in folder.skipped
        if skipped.flaw is Flaw.DAMAGED or state.id in skipped.reads("run")
    )


def _key(state: "RunState") -> str:
    return f"run-{state.id}-checkpoint"
