"""One run, and all that can be done to it. `Run` and the commands delegate to this."""

import time
from contextlib import AbstractContextManager
from typing import Any

import pandas as pd

from ..planners.base import Probe
from ..plans.ensemble_cell import EnsembleSpec, ensemble_to_cell, parse_ensemble
from ..plans.plan import Author, Plan, PlanPath, check_name
from ..record.events import Listener
from ..record.folder import WorkFolder
from ..record.snapshot import Snapshot
from ..runtime.errors import DSAgentError, suggest
from ..search.budget import BUDGET_ENDS, Scheduler
from ..search.finishing import suggested
from ..search.loop import Search
from ..search.planners import planners_for
from ..settings import FLAGS, STAGES, Options, check_value
from ..task.cell import task_from_cell
from ..task.table import prepare
from ..workers.executor import WorkerFailure
from .edits import Verdict, input_steps, measure_paths, measure_plan
from .evaluator import Bench
from .probe import BenchProbe
from .snapshots import View
from .stored_inputs import keep_names


class Session:
    def __init__(self, bench: Bench, needs_search: bool, data_changed: bool = False) -> None:
        self.bench, self.view = bench, View(bench)
        self.needs_search = needs_search  # False when there is a run to replay
        self.data_changed = data_changed

    @property
    def options(self) -> Options:
        return self.bench.options

    @property
    def folder(self) -> WorkFolder | None:
        return self.bench.record.folder

    @property
    def request_key(self) -> str:
        """A hash of the target, the words and the flags that steer the search."""
        return self.bench.record.request["key"]

    @property
    def summary(self) -> str:
        return self.bench.record.understanding["summary"]

    @property
    def task_cell(self) -> str:
        return self.bench.record.task_cell

    @property
    def ensemble_cell(self) -> str | None:
        return self.bench.record.ensemble_cell

    @property
    def plans(self) -> dict[str, Plan]:
        return dict(self.bench.record.plans)

    @property
    def stages_left(self) -> list[str]:
        return [stage for stage in STAGES if stage not in self.bench.record.stages]

    def listening(self, listener: Listener) -> AbstractContextManager[None]:
        return self.bench.outbox.listening(listener)

    def snapshot(self) -> Snapshot:
        with self.bench.working():
            return self.view.snapshot()

    def search(self) -> None:
        """Run the stages that are left, or under `pause` the next of them."""
        record, budget = self.bench.record, self.options.budget
        is_coded = all(plan.is_coded for plan in record.plans.values())
        if not self.stages_left and record.searched and (is_coded or not self.options.llm):
            raise DSAgentError(
                "All four stages are done. To search further, call `run.improve(SECONDS)`."
            )
        # A slow stage does not take the next one's turn away.
        used = BUDGET_ENDS.get(record.stages[-1], 0.7) * budget if record.stages else 0
        stages = self.stages_left[:1] if self.options.pause else self.stages_left
        self._search(stages, budget, min(record.elapsed or used, used))

    def improve(self, seconds: float) -> None:
        """Search further, for so many seconds."""
        check_value("seconds", FLAGS["budget"], seconds)
        self._search([*self.stages_left, "improve"], seconds)

    def define(
        self, name: str, source: str, author: Author | None = None, parent: str | None = None
    ) -> None:
        """Take a plan's text, without measuring it. Text that no planner wrote is the user's."""
        record = self.bench.record
        versions = [plan for plan in record.written if plan.name == name]
        if old := record.plans.get(name):
            versions.append(old)
            parent = parent or old.parent
        same = [plan for plan in versions if plan.source.strip() == source.strip()]
        record.put_plan(same[-1] if same else Plan(name, source, author or "you", parent))

    def define_task(self, text: str) -> None:
        bench = self.bench
        task = task_from_cell(text, bench.namespace)
        if task != bench.table.task:
            bench.use(prepare(bench.source.frame, task))
        if text.strip() != bench.record.task_cell.strip():
            bench.record.set(task_cell=text)

    def define_ensemble(self, text: str) -> None:
        parse_ensemble(text)
        if text.strip() != (self.ensemble_cell or "").strip():
            self.bench.record.set(ensemble_cell=text)

    def forget(self, name: str) -> None:
        self.bench.record.forget(name)

    def measure_plan(self, name: str) -> Verdict | None:
        if name not in self.plans:
            raise DSAgentError(f"There is no plan {name!r}. {suggest(name, self.plans)}")
        with self.working():
            return measure_plan(self.bench, name)

    def ensemble(self, text: str | None = None) -> Snapshot:
        """Bring an ensemble cell's paths up to date, by default the last one's."""
        text = self.ensemble_cell if text is None else text
        if text is None and self.bench.ranked():
            text = ensemble_to_cell(self.suggest())  # the search was killed before it suggested
        if text is None:
            raise DSAgentError("This run has no ensemble yet. Run its ensemble cell.")
        paths = list(parse_ensemble(text).paths)
        with self.working():
            for path in paths:
                self._check_plans(path)
            for entry in measure_paths(self.bench, paths):
                if entry.result is not None and entry.result.failure is not None:
                    raise DSAgentError(
                        f"{entry.result.failure}\nMend the plan, or take this line out of the "
                        f"ensemble: {entry.path}"
                    )
            before = self.ensemble_cell
            self.define_ensemble(text)
            try:
                return self.view.snapshot()
            except DSAgentError:
                self.bench.record.set(ensemble_cell=before)
                raise

    def single(self) -> Snapshot:
        """Like `ensemble`, for the best path alone, fitted once. The run stays as it is."""
        return self.view.single(self.ensemble())

    def suggest(self) -> EnsembleSpec:
        """Choose an ensemble from the ranking."""
        with self.bench.working():
            return suggested(self.bench, self.bench.ranked())

    def input(self, name: str, rows: int | None = None) -> pd.DataFrame:
        """Return the frame that a plan receives, or would if it were added."""
        check_name(name)
        with self.bench.working():
            steps = input_steps(self.bench, name)
            try:
                return self.probe(0).input(steps, rows)
            except WorkerFailure as error:
                raise DSAgentError(str(error)) from None

    def probe(self, seconds: float) -> Probe:
        deadline = time.monotonic() + seconds
        return BenchProbe(self.bench, lambda: max(deadline - time.monotonic(), 0))

    def note(self, kind: str, **values: Any) -> None:
        self.bench.record.put_note({"kind": kind, **values})

    def clean(self) -> int:
        """Empty the cache but for what `load` needs, and return the bytes freed."""
        return self.folder.clean() if self.folder else 0

    def _search(self, stages: list[str], seconds: float, spent: float = 0) -> None:
        with self.working(restart_clock=not self.needs_search):
            planners = planners_for(self.bench, seconds)
            scheduler = Scheduler(self.bench, planners, seconds, spent)
            try:
                Search(self.bench, self.view, planners, scheduler).run(stages)
            finally:
                self.needs_search = False

    def working(self, restart_clock: bool = True) -> AbstractContextManager[None]:
        if restart_clock:
            self.bench.started = time.monotonic()
        keep_names(self.bench)
        return self.bench.working()

    def _check_plans(self, path: PlanPath) -> None:
        for name in path.names:
            if name not in self.plans:
                raise DSAgentError(
                    f"The ensemble names {name}, and there is no such plan. Restore or run its "
                    f"cell, or take it out of the ensemble. {suggest(name, self.plans)}"
                )
            if not self.plans[name].is_coded:
                raise DSAgentError(
                    f"{name} is only a docstring. Write its `step`, or take it out of the ensemble."
                )
