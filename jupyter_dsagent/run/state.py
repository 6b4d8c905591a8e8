"""A run's one state, changed only through journal entries so that replaying them restores it."""

import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any

from ..plans.plan import Plan, PlanPath
from ..record.events import Event, Progress, event_from_plain, event_to_plain
from ..record.folder import WorkFolder
from ..settings import STAGES
from .checkpoint import DEFINING, mend, write_checkpoint

# The authors whose plans were written without a look at this run's scores.
READY_MADE = ("built-in", "engine", "knowledge")
# The parts of the state that an entry simply sets.
SETTINGS = (
    "request",
    "name",
    "understanding",
    "task_cell",
    "table",
    "versions",
    "version",
    "ensemble_cell",
    "shown",
    "found",
    "stages",
    "elapsed",
    "searched",
)


@dataclass(frozen=True)
class ResultKeys:
    result: str
    table: str


class RunState:
    """The task, the plans, the paths that were tried and the chosen ensemble."""

    def __init__(self, folder: WorkFolder | None) -> None:
        self.folder = folder
        self.id = secrets.token_hex(4)  # tells runs apart where they share a journal
        self.request: dict[str, Any] = {}  # the words, flags and columns that started it
        self.name: str | None = None  # what its notebook calls it, if it has one
        self.understanding: dict[str, Any] = {}  # the agent's task cell, summary and remarks
        self.task_cell = ""
        self.table = ""  # the key of the table that the task last gave
        self.versions: list[dict[str, Any]] = []  # the tables that history.py describes
        self.version = 0  # the place of the one in use
        self.changes = 0  # how many entries have defined the run
        self.ensemble_cell: str | None = None  # as it was last suggested or fitted
        # The plans that have had a cell. Work folders of format 1 do not say.
        self.shown: list[str] | None = None
        self.found: list[str] = []  # plans that only their cells gave, as after a lost work folder
        self.stages: list[str] = []  # those that are finished
        self.elapsed = 0.0
        self.searched = False  # a search ended, by itself or by an interrupt
        self.plans: dict[str, Plan] = {}
        self.deleted: dict[str, Plan] = {}  # no planner may bring these back
        self.written: list[Plan] = []  # every plan as a planner wrote it, before any edit
        self.submitted: set[str] = set()  # every text of a plan that was not ready-made
        self.paths: dict[PlanPath, ResultKeys] = {}  # each path of existing plans, as last tried
        self.last_scored: dict[PlanPath, ResultKeys] = {}  # passes over a failure
        self.vetoes: dict[str, str] = {}  # why the search does not build on a result, by its key
        self.events: list[Event] = []
        self.notes: list[dict[str, Any]] = []
        # Only the cells know these two, so the journal never holds them.
        self.typed_ensemble: str | None = None
        self.ambiguous: set[str] = set()  # plans with two cells that differ
        self._tried: dict[PlanPath, ResultKeys] = {}  # deleted plans' too, as undo restores them
        self._trunk = PlanPath(())
        self._unsaved: list[dict[str, Any]] = []
        self._is_reading = False

    @classmethod
    def restore_all(cls, folder: WorkFolder) -> list["RunState"]:
        """Return the runs in a folder's journal, the one that wrote last first."""
        states: dict[str, RunState] = {}
        for entry in folder.entries():
            state = states.pop(entry["run"], None) or cls(folder)
            state.id = entry["run"]
            state._apply(entry)
            states[state.id] = state
        for state in states.values():
            mend(state, folder)
        return [state for state in reversed(states.values()) if state.task_cell]

    @property
    def trunk(self) -> PlanPath:
        """The preprocess and feature plans that later stages build on."""
        return self._trunk.without(*self.deleted)

    @property
    def ensemble_text(self) -> str | None:
        """The ensemble cell as it stands, run or not."""
        return self.typed_ensemble or self.ensemble_cell

    @property
    def stages_left(self) -> list[str]:
        return [stage for stage in STAGES if stage not in self.stages]

    def holds(self, path: PlanPath) -> bool:
        """Say whether all of a path's plans exist and have code."""
        return all(name in self.plans and self.plans[name].is_coded for name in path.names)

    def set(self, **values: Any) -> None:
        """Change any of `SETTINGS`."""
        if changed := {k: v for k, v in values.items() if getattr(self, k) != v}:
            self._write("set", **changed)

    def choose(self, ensemble_cell: str) -> None:
        self.typed_ensemble = None
        if ensemble_cell.strip() != (self.ensemble_cell or "").strip():
            self.set(ensemble_cell=ensemble_cell)

    def restate(self, names: Iterable[str]) -> None:
        """Write the model's definition again, where another holder of this run has changed it."""
        states = RunState.restore_all(self.folder) if self.folder else []
        if (journal := next((state for state in states if state.id == self.id), None)) is None:
            return
        for name in names:
            if journal.plans.get(name) != self.plans[name]:
                self._write("plan", **asdict(self.plans[name]))
        for name in ("task_cell", "table", "ensemble_cell"):
            if getattr(journal, name) != getattr(self, name):
                self._write("set", **{name: getattr(self, name)})

    def put_plan(self, plan: Plan) -> None:
        if self.plans.get(plan.name) != plan:
            self._write("plan", **asdict(plan))

    def delete(self, name: str) -> None:
        if name in self.plans:
            self._write("delete", name=name)

    def forget(self, name: str) -> None:
        """Drop a plan that a planner may write again."""
        if name in self.plans:
            self._write("forget", name=name)

    def rename(self, old: str, new: str) -> None:
        """Give the plan `new` the paths of `old`."""
        self._write("rename", old=old, new=new)

    def put_path(self, path: PlanPath, result: str, scored: bool) -> None:
        if self.paths.get(path) != ResultKeys(result, self.table):
            self._write("path", labels=path.labels, result=result, table=self.table, scored=scored)

    def put_trunk(self, trunk: PlanPath) -> None:
        if trunk != self._trunk:
            self._write("trunk", labels=trunk.labels)

    def put_veto(self, result: str, cause: str) -> None:
        self._write("veto", result=result, cause=cause)

    def put_event(self, event: Event) -> None:
        if not isinstance(event, Progress):
            self._write("event", **event_to_plain(event))

    def put_note(self, note: dict[str, Any]) -> None:
        self._write("note", **note)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Keep this block's changes out of the journal until something is done with them."""
        self._is_reading = True
        try:
            yield
        finally:
            self._is_reading = False

    def reset(self, settings: dict[str, Any], plans: list[Plan], deleted: list[Plan]) -> None:
        """Take these in place of what the journal gave, which lacked an entry."""
        for name in self.plans.keys() - {plan.name for plan in (*plans, *deleted)}:
            self._change_plans("forget", {"name": name})
        vars(self).update(settings)
        self.plans, self.deleted = ({plan.name: plan for plan in each} for each in (plans, deleted))
        known = self.plans.keys()
        self.paths = {path: keys for path, keys in self._tried.items() if known >= set(path.names)}

    def save(self) -> None:
        has_changed = any(entry["type"] in DEFINING for entry in self._unsaved)
        while self._unsaved:
            entry = self._unsaved.pop(0)
            if self.folder is not None:
                self.folder.append(entry)
        if has_changed and self.folder is not None:
            write_checkpoint(self, self.folder, SETTINGS)

    def _write(self, kind: str, /, **values: Any) -> None:
        entry = {"run": self.id, "type": kind, "values": values}
        self._apply(entry)
        if kind == "set" and self._unsaved and self._unsaved[-1]["type"] == "set":
            # One line of the journal, so that a kill cannot part a task from its table.
            self._unsaved[-1]["values"] |= values
            self.changes -= 1
        else:
            self._unsaved.append(entry)
        if not self._is_reading:
            self.save()

    def _apply(self, entry: dict[str, Any]) -> None:
        values = dict(entry["values"])
        self.changes += entry["type"] in DEFINING
        match entry["type"]:
            case "set":
                vars(self).update({name: values[name] for name in SETTINGS if name in values})
            case "plan" | "delete" | "forget" | "rename":
                self._change_plans(entry["type"], values)
            case "path":
                path = PlanPath(tuple(values["labels"]))
                keys = ResultKeys(values["result"], values["table"])
                self._tried[path] = keys
                # Somebody else may have deleted a plan that this entry's writer still had.
                if self.deleted.keys().isdisjoint(path.names):
                    self.paths[path] = keys
                if values.get("scored", True):
                    self.last_scored[path] = keys
            case "trunk":
                self._trunk = PlanPath(tuple(values["labels"]))
            case "veto":
                self.vetoes[values["result"]] = values["cause"]
            case "event":
                self.events.append(event_from_plain(values))
            case "note":
                self.notes.append(values)

    def _change_plans(self, change: str, values: dict[str, Any]) -> None:
        name = values.get("name", "")
        if change == "plan":
            plan = self.plans[name] = Plan(**values)
            self.written += [plan] * (plan.author != "you")
            if plan.author not in READY_MADE:
                self.submitted.add(plan.source)
            if self.deleted.pop(name, None) is None:
                return
        elif change == "delete":
            self.deleted |= {name: self.plans.pop(name)} if name in self.plans else {}
        elif change == "forget":
            self.plans.pop(name, None)
            self._tried = {path: keys for path, keys in self._tried.items() if name not in path}
            self._trunk = self._trunk.without(name)
        else:
            old, new = values["old"], values["new"]
            # The name may be a deleted plan's. What was scored with both says nothing of one.
            for kept in (self._tried, self.last_scored):
                kept |= {
                    p.renamed(old, new): keys
                    for p, keys in kept.items()
                    if old in p and new not in p
                }
            self._trunk = self._trunk.renamed(old, new)
        gone = self.deleted.keys()
        self.paths = {
            path: keys for path, keys in self._tried.items() if gone.isdisjoint(path.names)
        }
