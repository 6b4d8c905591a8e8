"""A run at one moment, as planners, outputs and views read it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from ..plans.plan import Plan, PlanPath
from ..runtime.model import Model
from ..settings import Options
from ..tables.competition import Source
from ..tables.profile import Profile
from ..task.findings import Finding
from ..task.table import Table
from ..task.task import Task
from .blend import Blend
from .events import Event
from .result import Entry, Result


@dataclass(frozen=True, eq=False)
class Snapshot:
    source: Source
    words: str  # the task as the user put it
    options: Options
    cores: int
    table: Table
    profile: Profile  # of table.X
    findings: tuple[Finding, ...]
    plans: Mapping[str, Plan]  # in the order in which they were written
    entries: tuple[Entry, ...]  # best first, then edited, dropped and failed paths
    trunk: PlanPath  # the preprocess and feature plans kept so far
    blend: Blend | None  # the last ensemble, unless something that it depends on has changed
    events: tuple[Event, ...]  # all but Progress
    notes: tuple[Mapping[str, Any], ...]  # answers, token counts and the like; each has a "kind"
    ensemble_fault: str | None = None  # why the ensemble cell gives no blend, though it is current
    kernel_texts: tuple[str, ...] = ()  # strings and paths that plans take from the notebook

    @property
    def task(self) -> Task:
        return self.table.task

    @property
    def ranked(self) -> tuple[Entry, ...]:
        """The entries that have a current score, best first."""
        return tuple(entry for entry in self.entries if entry.status == "current")

    @property
    def results(self) -> tuple[Result, ...]:
        """The results of the ranked entries."""
        return tuple(entry.result for entry in self.ranked if entry.result is not None)

    def entry(self, path: PlanPath) -> Entry | None:
        return next((entry for entry in self.entries if entry.path == path), None)


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedRun(Snapshot):
    """A Snapshot whose ensemble is up to date, with the way to its model."""

    blend: Blend
    model: Callable[[], Model]  # assembles the ensemble's fitted model, once
    fold_model: Callable[[int], Model]  # the same, with the fits of only one of the Split's folds
