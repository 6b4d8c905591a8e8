"""A run's state, changed only through journal entries so that replaying them restores it."""

import secrets
from dataclasses import asdict
from typing import Any, get_args

from ..plans.plan import Plan, PlanPath
from .events import Event, Progress
from .folder import WorkFolder

EVENT_TYPES = {kind.__name__: kind for kind in get_args(Event)}
# The parts of the state that an entry simply sets.
SETTINGS = (
    "request",
    "understanding",
    "task_cell",
    "table",
    "ensemble_cell",
    "stages",
    "elapsed",
    "searched",
)


class Record:
    def __init__(self, folder: WorkFolder | None) -> None:
        self.folder = folder
        self.id = secrets.token_hex(4)  # tells runs apart where they share a journal
        self.request: dict[str, Any] = {}  # the words, flags and columns that started it
        self.understanding: dict[str, Any] = {}  # the agent's task cell, summary and remarks
        self.task_cell = ""
        self.table = ""  # the key of the table that the task last gave
        self.ensemble_cell: str | None = None
        self.stages: list[str] = []  # those that are finished
        self.elapsed = 0.0
        self.searched = False  # a search ended, by itself or by an interrupt
        self.plans: dict[str, Plan] = {}
        # Each path tried, in order, with the keys of its last result and of that result's table.
        self.paths: dict[PlanPath, tuple[str, str]] = {}
        self.trunk = PlanPath(())
        self.events: list[Event] = []
        self.notes: list[dict[str, Any]] = []
        self.written: list[Plan] = []  # every plan as a planner wrote it, before any edit

    @classmethod
    def restore_all(cls, folder: WorkFolder) -> list["Record"]:
        """Return the runs in a folder's journal, the one that wrote last first."""
        records: dict[str, Record] = {}
        for entry in folder.entries():
            record = records.pop(entry["run"], None) or cls(folder)
            record.id = entry["run"]
            record._apply(entry)
            records[record.id] = record
        return [record for record in reversed(records.values()) if record.task_cell]

    def set(self, **values: Any) -> None:
        """Change any of `SETTINGS`."""
        if changed := {k: v for k, v in values.items() if getattr(self, k) != v}:
            self._write("set", **changed)

    def put_plan(self, plan: Plan) -> None:
        if self.plans.get(plan.name) != plan:
            self._write("plan", **asdict(plan))

    def forget(self, name: str) -> None:
        if name in self.plans:
            self._write("forget", name=name)

    def put_path(self, path: PlanPath, result: str) -> None:
        if self.paths.get(path) != (result, self.table):
            self._write("path", labels=path.labels, result=result, table=self.table)

    def put_trunk(self, trunk: PlanPath) -> None:
        if trunk != self.trunk:
            self._write("trunk", labels=trunk.labels)

    def put_event(self, event: Event) -> None:
        if not isinstance(event, Progress):
            self._write("event", name=type(event).__name__, **asdict(event))

    def put_note(self, note: dict[str, Any]) -> None:
        self._write("note", **note)

    def _write(self, kind: str, /, **values: Any) -> None:
        entry = {"run": self.id, "type": kind, "values": values}
        self._apply(entry)
        if self.folder is not None:
            self.folder.append(entry)

    def _apply(self, entry: dict[str, Any]) -> None:
        values = dict(entry["values"])
        match entry["type"]:
            case "set":
                vars(self).update({name: values[name] for name in SETTINGS if name in values})
            case "plan":
                plan = self.plans[values["name"]] = Plan(**values)
                if plan.author != "you":
                    self.written.append(plan)
            case "forget":
                name = values["name"]
                self.plans.pop(name, None)
                self.paths = {path: keys for path, keys in self.paths.items() if name not in path}
                self.trunk = self.trunk.without(name)
            case "path":
                self.paths[PlanPath(tuple(values["labels"]))] = values["result"], values["table"]
            case "trunk":
                self.trunk = PlanPath(tuple(values["labels"]))
            case "event":
                self.events.append(EVENT_TYPES[values.pop("name")](**values))
            case "note":
                self.notes.append(values)
