"""Turns a run's paths into results, reading its plans against the kernel as it is now."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

from ..llm.client import Client
from ..llm.ledger import Ledger
from ..measure.dispatch import Dispatcher
from ..measure.folds import Limits
from ..measure.harness import Harness, Measurement
from ..measure.tuning import tune
from ..plans.compiling import CompiledPath, Compiler
from ..plans.literals import with_rounds
from ..plans.plan import Plan, PlanPath
from ..record.events import Event, Measured
from ..record.result import Entry
from ..record.store import Store
from ..settings import Options
from ..tables.competition import Source
from ..task.cell import task_from_cell
from ..task.table import Table, table_of
from ..workers.executor import Executor
from ..workers.interrupts import never_losing_interrupts
from ..workers.local import close_local_executor, holding, local_executor
from ..workers.machine import default_slots
from ..workers.threads import Threads
from .clock import Clock
from .outbox import Outbox
from .ranking import best_first, entry_for
from .reconcile import Cells, reconcile
from .state import ResultKeys, RunState

T = TypeVar("T")


@dataclass(eq=False)
class Evaluator:
    """Holds what can be computed again: the table, the results and the workers.

    Only the thread that made it changes it.
    """

    state: RunState
    source: Source
    options: Options
    namespace: Mapping[str, Any]
    outbox: Outbox
    store: Store
    table: Table
    clock: Clock = field(default_factory=Clock)
    # Where opening is the start of a search, the clock's reading then. That time is the budget's.
    opened_at: float | None = None
    names_kept: str = ""  # a hash of the kernel values last written to the work folder

    def __post_init__(self) -> None:
        self.started = self.clock.now()  # when the call in hand began
        self.dispatcher = Dispatcher(lambda: executor_for(self.options), self.options.fit_timeout)
        self._kept: dict[str, tuple[object, Any]] = {}
        with self.state.reading():
            self.use(self.table)

    def use(self, table: Table) -> None:
        self.table = table
        self.harness = Harness(table, self.store, self.dispatcher)
        self._entries: dict[PlanPath, tuple[Any, Entry]] = {}
        self.state.set(table=table.key)
        self.reread_kernel()

    def follow(self, cells: Cells) -> None:
        """Take in a notebook's cells. Nothing is measured, and nothing is written."""
        task = self.table.task if cells.task is None else task_from_cell(cells.task, self.namespace)
        with self.state.reading():
            if task != self.table.task:
                self.use(table_of(self.source, task))
            reconcile(cells, self.state)

    def reread_kernel(self) -> None:
        self._compiler = Compiler(self.table.key, self.namespace)

    @contextmanager
    def working(self) -> Iterator[None]:
        """Frame a call that uses workers: notices arrive, and an interrupt ends the workers."""
        self.reread_kernel()
        try:
            with holding(self.options.jobs, self.options.memory), never_losing_interrupts():
                yield
        except KeyboardInterrupt:
            self.end_workers()
            raise
        finally:
            self.outbox.deliver(self.state)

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
        """Compile a path, taking these plans in place of the state's."""
        plans = self.state.plans | {plan.name: plan for plan in drafts}
        return self._compiler.compile(path, plans)

    def measure(
        self, path: CompiledPath, limits: Limits, threads: Threads, search_rounds: bool = False
    ) -> list[Measurement]:
        """Measure a path, first searching for what its cells leave open. Any thread may call."""
        if path.awaits_tuning:
            return tune(self.harness, path, self.compile, limits, threads)

        def rounds(count: int) -> CompiledPath:
            return self.compile(path.path, with_rounds(path.plans[-1], count))

        return [self.harness.measure(path, limits, rounds if search_rounds else None)]

    def record(self, measurements: Sequence[Measurement]) -> None:
        """Note paths as measured, with whatever measuring wrote into their plans."""
        for path, result in measurements:
            for plan in path.plans:
                self.state.put_plan(plan)
            is_news = self.state.paths.get(path.path) != ResultKeys(result.key, self.table.key)
            self.state.put_path(path.path, result.key, scored=result.failure is None)
            if is_news:
                entry = self.entry(path.path)
                self.emit(Measured(str(path.path), entry.status, entry.score, self.elapsed))

    def entry(self, path: PlanPath) -> Entry:
        compiled = self.compile(path)
        result, veto = self.store.result(compiled.key), self.state.vetoes.get(compiled.key)
        basis = result, compiled.plans, veto
        if path not in self._entries or self._entries[path][0] != basis:
            named = result and replace(result, path=path)
            self._entries[path] = basis, entry_for(self.table, compiled, named, veto)
        return self._entries[path][1]

    def entries(self) -> tuple[Entry, ...]:
        return best_first(self.table, map(self.entry, self.state.paths))

    def ranked(self) -> list[Entry]:
        return [entry for entry in self.entries() if entry.status == "current"]

    def kept(self, name: str, basis: object, make: Callable[[], T]) -> T:
        """Return a costly value, made again only when what it rests on has changed."""
        if name not in self._kept or self._kept[name][0] != basis:
            self._kept[name] = basis, make()
        return self._kept[name][1]

    def client(self, options: Options) -> Client:
        """Return a language model whose calls and notices join this run. Any thread may use it."""
        state = self.state
        earlier = partial(earlier_notes, state, state.request, self.table.key)
        ledger = Ledger(state.notes, self.outbox.post, state.folder, earlier)
        return Client(options, ledger, self.outbox.notify, self.outbox.inform)

    @property
    def elapsed(self) -> float:
        """Seconds of search so far, over all calls."""
        return self.state.elapsed + self.clock.now() - self.started

    def emit(self, event: Event) -> None:
        self.outbox.post(event)
        self.outbox.deliver(self.state)


def earlier_notes(
    state: RunState, request: dict[str, Any], table: str | None = None
) -> list[list[dict[str, Any]]]:
    """The notes of the folder's other runs of this request, and of this table if it is known."""
    others = RunState.restore_all(state.folder) if state.folder else []
    alike = (other for other in others if other.id != state.id and other.request == request)
    return [other.notes for other in alike if table in (None, other.table)]


def executor_for(options: Options) -> Executor:
    if options.cluster is None:
        return local_executor(options.jobs, options.memory)
    from ..workers.cluster import cluster_executor

    return cluster_executor(options.cluster, options.memory)
