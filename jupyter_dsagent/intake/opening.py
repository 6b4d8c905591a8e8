"""Open a run: a new one, an earlier one to replay, or one from a work folder."""

import os
import time
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

from ..ensemble.blending import settings_from
from ..llm.client import Client
from ..llm.ledger import Ledger
from ..planners.engines.planner import with_engines
from ..planners.knowledge.folder import Knowledge
from ..plans.fingerprint import digest
from ..record.events import Measured
from ..record.folder import WorkFolder
from ..record.outbox import Outbox
from ..record.record import Record
from ..record.store import Store
from ..run.evaluator import Bench, executor_for
from ..run.session import Session
from ..run.stored_inputs import keep_inputs, kept_inputs
from ..runtime.errors import DSAgentError
from ..settings import DEFAULTS, READING, Options
from ..tables.competition import Source, load_data
from ..task.cell import UNNAMED_METRIC, task_from_cell, task_to_cell
from ..task.findings import Finding
from ..task.table import prepare
from ..task.task import Task
from ..workers.local import closing_on_interrupt
from .interpreting import interpret
from .understanding import understand

# These change where and how a search runs, and not what is asked of it.
INCIDENTAL = ("jobs", "cluster", "timeout", "memory", "workdir", "trust", "progress")
# Findings about the request, which no edit of the task cell brings back or settles.
REMARKS = ("instruction", "budget")
CHOSEN_BY_SIZE = ("folds", "repeats", "sample", "ids")


@dataclass(frozen=True)
class Earlier:
    """What a notebook knows of the run that its first cell made before."""

    session: Session | None = None  # from this kernel
    task_cell: str | None = None  # the current text of its cell
    task_edited: bool = False
    request_key: str | None = None  # from the cells' metadata
    no_search: bool = False


@closing_on_interrupt()
def open_session(
    data: Any,
    target: tuple[Any, ...],
    words: str,
    options: Options,
    *,
    namespace: Mapping[str, Any] | None = None,
    earlier: Earlier | None = None,
) -> Session:
    """Read the table and settle the task. Without `earlier`, only measurements are reused."""
    started, outbox = time.monotonic(), Outbox()
    options = with_engines(options, words)
    if earlier is None or not (earlier.no_search or earlier.request_key):
        executor_for(options)  # workers start while the table is read
    source = load_data(data, **{name: getattr(options, name) for name in READING})
    names = _with_metric({} if namespace is None else namespace, options.metric)
    if options.knowledge is not None:
        names = ChainMap(names, Knowledge(options.knowledge).helpers)  # type: ignore[arg-type]
    folder = None
    if options.workdir is not None:
        folder = WorkFolder(options.workdir, trust=options.trust, warn=outbox.notify)
    request = _request(source, target, words, options)
    record = _record_to_replay(folder, request, earlier) or Record(folder)
    earlier = earlier or Earlier()
    is_replay = record.searched or earlier.no_search or earlier.request_key == request["key"]
    findings = None
    if not record.understanding:
        if is_replay and earlier.task_cell and not target:
            target = task_from_cell(earlier.task_cell, names).target
        client = None
        if options.llm and options.llm_budget and not is_replay:
            client = Client(options, Ledger((), record.put_note, folder), outbox.notify)
        findings = _understand(record, source, target, words, options, names, client)
        started += record.understanding["seconds"]
    cell = earlier.task_cell if is_replay and earlier.task_cell else record.task_cell
    cell = cell or _carried_over(record, earlier, options, target, names)
    table = prepare(source.frame, task_from_cell(cell, names))
    settings_from(table, options)
    data_changed = bool(record.table) and cell == record.task_cell and record.table != table.key
    record.set(request=request, task_cell=cell)
    store = Store(folder)
    if earlier.session is not None:
        store.borrow(earlier.session.bench.store)
    bench = Bench(source, words, options, names, record, outbox, store, table, started)
    keep_inputs(bench)
    session = Session(bench, not is_replay, data_changed)
    if findings is not None and cell == record.understanding["cell"]:
        session.view.know_findings(findings)
    return session


def load_session(workdir: str | os.PathLike[str], trust: bool = False) -> Session:
    """Open the run that last wrote to a work folder, with the kernel values that it kept."""
    outbox = Outbox()
    folder = WorkFolder(workdir, trust=trust, warn=outbox.notify)
    records = Record.restore_all(folder)
    if not records:
        state = "holds no run" if folder.path.is_dir() else "is not a folder"
        remedy = " ".join(outbox.said) or "Name the folder that was given as workdir."
        raise DSAgentError(f"{folder.path} {state}. {remedy}")
    record = records[0]
    source, options, names = kept_inputs(folder, record)
    table = prepare(source.frame, task_from_cell(record.task_cell, names))
    options = replace(options, workdir=folder.path, trust=trust)
    words = record.request["words"]
    bench = Bench(source, words, options, names, record, outbox, Store(folder), table)
    return Session(bench, needs_search=False)


def _with_metric(namespace: Mapping[str, Any], metric: Any) -> Mapping[str, Any]:
    """The task cell names a callable metric, so it needs a name even if the kernel has none."""
    if not callable(metric):
        return namespace
    names = {UNNAMED_METRIC: metric, getattr(metric, "__name__", UNNAMED_METRIC): metric}
    return ChainMap(namespace, names)  # type: ignore[arg-type]


def _request(
    source: Source, target: tuple[Any, ...], words: str, options: Options
) -> dict[str, Any]:
    flags = {
        name: getattr(value, "__name__", None) or str(value)
        for name, default in DEFAULTS.items()
        if name not in INCIDENTAL and (value := getattr(options, name)) != default
    }
    return {
        "key": digest([str(name) for name in target], words.split(), flags),
        "words": words,
        "flags": flags,
        "columns": list(source.frame.columns),
        "rows": len(source.frame),
    }


def _record_to_replay(
    folder: WorkFolder | None, request: dict[str, Any], earlier: Earlier | None
) -> Record | None:
    """Find the run with these words and flags, on this table or on a changed form of it."""
    if earlier is None:
        return None
    records = Record.restore_all(folder) if folder else []
    if earlier.session is not None:
        # It is ahead of its journal if the disk refused a write.
        own = earlier.session.bench.record
        if own.request["key"] == request["key"]:
            own.folder = folder
            records = [own]
    columns = set(request["columns"])
    alike = [
        record
        for record in records
        if record.request["key"] == request["key"]
        and not _has_only_failed(record)
        and 2 * len(columns.intersection(record.request["columns"])) > len(columns)
    ]
    return max(alike, key=lambda record: record.request == request, default=None)


def _has_only_failed(record: Record) -> bool:
    statuses = {event.status for event in record.events if isinstance(event, Measured)}
    return bool(statuses) and "current" not in statuses


def _understand(
    record: Record,
    source: Source,
    target: tuple[Any, ...],
    words: str,
    options: Options,
    names: Mapping[str, Any],
    client: Client | None,
) -> tuple[Finding, ...]:
    """Work out the task, and return the findings on it."""
    if client is None:
        understood = understand(source, target, words, options)
    else:
        understood = interpret(source, target, words, client)
    text = task_to_cell(understood.task, understood.findings, names)
    remarks = [asdict(finding) for finding in understood.findings if finding.kind in REMARKS]
    understanding = {"cell": text, "summary": understood.summary, "remarks": remarks}
    # The wait for a language model comes out of its own allowance, not out of the budget.
    record.set(understanding=understanding | {"seconds": client.waited if client else 0})
    return tuple(understood.findings)


def _carried_over(
    record: Record,
    earlier: Earlier,
    options: Options,
    target: tuple[Any, ...],
    names: Mapping[str, Any],
) -> str:
    """Bring the user's edits into a run with changed words or flags, and return its task cell."""
    new_cell = record.understanding["cell"]
    old = earlier.session.bench.record if earlier.session else None
    edited = earlier.task_cell if earlier.task_edited else None
    if old is not None and earlier.task_cell is None and old.task_cell != old.understanding["cell"]:
        edited = old.task_cell
    if edited is not None:
        typed = {name for name, default in DEFAULTS.items() if getattr(options, name) != default}
        before = task_from_cell(old.understanding["cell"], names) if old else None
        tasks = task_from_cell(edited, names), task_from_cell(new_cell, names)
        _refuse_conflict(*tasks, before, typed | ({"target"} if target else set()))
    for plan in [*old.written, *old.plans.values()] if old else ():
        record.put_plan(plan)
    # What planners wrote suited the old task. It is only remembered, to recognise its cell by.
    own = {name for name, plan in old.plans.items() if plan.author == "you"} if old else set()
    for name in record.plans.keys() - own:
        record.forget(name)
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
                f"{name} = {written!r}. Make the two agree, or add --fresh to start over."
            )
