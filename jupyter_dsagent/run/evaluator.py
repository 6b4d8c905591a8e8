"""A run's table, plans and results, read against the kernel as it is now."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from ..measure.dispatch import Dispatcher
from ..measure.harness import Harness, Measurement
from ..plans.compiling import CompiledPath, Compiler
from ..plans.plan import Plan, PlanPath
from ..record.events import Event, Measured
from ..record.outbox import Outbox
from ..record.record import Record
from ..record.result import Entry
from ..record.store import Store
from ..settings import Options
from ..tables.competition import Source
from ..task.table import Table
from ..workers.executor import Executor
from ..workers.local import close_local_executor, local_executor
from ..workers.machine import default_slots
from .ranking import best_first, entry_for


@dataclass(eq=False)
class Bench:
    """What the loop and the session both work on. Only the thread that made it changes it."""

    source: Source
    words: str
    options: Options
    namespace: Mapping[str, Any]
    record: Record
    outbox: Outbox
    store: Store
    table: Table
    # When the call in hand began, on the monotonic clock.
    started: float = field(default_factory=time.monotonic)
    names_kept: str = ""  # a hash of the kernel values last written to the work folder

    def __post_init__(self) -> None:
        self.dispatcher = Dispatcher(lambda: executor_for(self.options), self.options.fit_timeout)
        self.use(self.table)

    def use(self, table: Table) -> None:
        self.table = table
        self.harness = Harness(table, self.store, self.dispatcher)
        self._entries: dict[PlanPath, tuple[Any, Entry]] = {}
        self.record.set(table=table.key)
        self.reread_kernel()

    def reread_kernel(self) -> None:
        self._compiler = Compiler(self.table.key, self.namespace)

    @contextmanager
    def working(self) -> Iterator[None]:
        """Frame one call of the user's: notices arrive, and an interrupt ends the workers."""
        self.reread_kernel()
        try:
            yield
        except KeyboardInterrupt:
            self.end_workers()
            raise
        finally:
            self.outbox.deliver(self.record)

    def end_workers(self) -> None:
        self.dispatcher.stop()
        if self.options.cluster is None:
            close_local_executor()

    @property
    def slots(self) -> int:
        """How many jobs run at once. Asking starts no local worker."""
        if self.options.cluster is None:
            return self.options.jobs or default_slots()
        return executor_for(self.options).slots

    def compile(self, path: PlanPath, *drafts: Plan) -> CompiledPath:
        """Compile a path, taking these plans in place of the record's."""
        plans = self.record.plans | {plan.name: plan for plan in drafts}
        return self._compiler.compile(path, plans)

    def entry(self, path: PlanPath) -> Entry:
        compiled = self.compile(path)
        result = self.store.result(compiled.key)
        state = result, compiled.plans
        if path not in self._entries or self._entries[path][0] != state:
            named = result and replace(result, path=path)
            self._entries[path] = state, entry_for(self.table, compiled, named)
        return self._entries[path][1]

    def entries(self) -> tuple[Entry, ...]:
        return best_first(self.table, map(self.entry, self.record.paths))

    def ranked(self) -> list[Entry]:
        return [entry for entry in self.entries() if entry.status == "current"]

    def holds(self, path: PlanPath) -> bool:
        """Say whether all of a path's plans exist and have code."""
        plans = self.record.plans
        return all(name in plans and plans[name].is_coded for name in path.names)

    def keep(self, measurements: Sequence[Measurement]) -> None:
        """Record paths as measured, with whatever measuring wrote into their plans."""
        for path, result in measurements:
            for plan in path.plans:
                self.record.put_plan(plan)
            is_news = self.record.paths.get(path.path) != (result.key, self.table.key)
            self.record.put_path(path.path, result.key)
            if is_news:
                entry = self.entry(path.path)
                self.emit(Measured(str(path.path), entry.status, entry.score, self.elapsed))

    @property
    def elapsed(self) -> float:
        """Seconds of search so far, over all calls."""
        return self.record.elapsed + time.monotonic() - self.started

    def emit(self, event: Event) -> None:
        self.outbox.post(event)
        self.outbox.deliver(self.record)


def executor_for(options: Options) -> Executor:
    if options.cluster is None:
        return local_executor(options.jobs, options.memory)
    from ..workers.cluster import cluster_executor

    return cluster_executor(options.cluster, options.memory)
