"""Open a run: a new one, an earlier one to replay, or one from a work folder."""

import os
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
from ..record.folder import WorkFolder
from ..record.store import Store
from ..run.checkpoint import refuse_if_unsure
from ..run.clock import Clock
from ..run.evaluator import Evaluator, earlier_notes, executor_for
from ..run.history import start_from_source
from ..run.outbox import Outbox
from ..run.state import RunState
from ..run.stored_inputs import keep_options, kept_inputs
from ..runtime.errors import DSAgentError
from ..settings import DEFAULTS, FLAGS, OUTCOME_FLAGS, READING, Options
from ..tables.competition import Source
from ..tables.related.source import without_data
from ..task.cell import UNNAMED_METRIC, task_from_cell, task_to_cell
from ..task.findings import Finding
from ..task.table import table_of
from ..task.task import Task
from ..workers.local import closing_on_interrupt
from .earlier import Earlier, carried_over, carry_deletions, state_to_replay
from .interpreting import interpret
from .main_table import open_data
from .understanding import understand

# These change where and how a search runs, and not what is asked of it.
INCIDENTAL = ("jobs", "cluster", "timeout", "memory", "workdir", "trust", "progress")
# Findings about the request, which no edit of the task cell brings back or settles.
REMARKS = ("instruction", "budget")


@dataclass(frozen=True)
class Opening:
    needs_search: bool  # False when there is a run to replay
    data_changed: bool


@closing_on_interrupt()
def open_run(
    data: Any,
    target: tuple[Any, ...],
    words: str,
    options: Options,
    *,
    namespace: Mapping[str, Any] | None = None,
    earlier: Earlier | None = None,
    previous: Evaluator | None = None,
    clock: Clock | None = None,
) -> tuple[Evaluator, Opening]:
    """Read the table and settle the task. Without `earlier`, only measurements are reused.

    `previous` is the run that this one replaces in the same kernel.
    """
    clock, outbox = clock or Clock(), Outbox()
    started, old = clock.now(), previous.state if previous else None
    options = with_engines(options, words)
    if earlier is None or earlier.fresh or not (earlier.no_search or earlier.request_key):
        executor_for(options)  # workers start while the table is read
    source, target, unread, options = open_data(data, target, words, options)
    source = source.read_with(options)
    options = without_data(options, source)
    names = _with_helpers(
        _with_metric({} if namespace is None else namespace, options.metric), options
    )
    folder = None
    if options.workdir is not None:
        folder = WorkFolder(options.workdir, trust=options.trust, warn=outbox.notify)
    request = _request(source, target, words, options)
    state = (earlier and state_to_replay(folder, request, source, old, earlier)) or RunState(folder)
    name, earlier = earlier.name if earlier else None, earlier or Earlier()
    has_cells = earlier.request_key == request["key"] and not earlier.fresh
    is_replay = state.searched or earlier.no_search or has_cells
    findings = None
    if not state.understanding:
        if is_replay and earlier.task_cell and not target:
            target = task_from_cell(earlier.task_cell, names).target
        client = None
        if options.llm and options.llm_budget and not is_replay:
            ledger = Ledger((), state.put_note, folder, lambda: earlier_notes(state, request))
            client = Client(options, ledger, outbox.notify, outbox.inform)
        findings = _understand(state, source, target, unread, options, names, client)
        state.set(shown=[])
        started += state.understanding["seconds"]
    cell = earlier.task_cell if is_replay and earlier.task_cell else state.task_cell
    if not cell:
        cell = carried_over(state, old, earlier, request["key"], options, target, names)
        if gone := carry_deletions(state, old, earlier):
            outbox.notify(f"You deleted {', '.join(gone)}. Only --fresh would try that again.")
    table = table_of(source, task_from_cell(cell, names))
    settings_from(table, options)
    data_changed = bool(state.table) and cell == state.task_cell and state.table != table.key
    # With its task cell a run can be loaded, so that is written after all that `load` needs.
    with state.reading():
        state.set(request=request, task_cell=cell, name=name)
    store = Store(folder)
    if previous is not None:
        store.borrow(previous.store)
    evaluator = Evaluator(state, source, options, names, outbox, store, table, clock)
    evaluator.opened_at = None if is_replay else started
    keep_options(evaluator)
    data_changed &= start_from_source(evaluator)  # a refit changes the table too
    state.save()
    if findings is not None and cell == state.understanding["cell"]:
        evaluator.kept("findings", table, lambda: findings)
    return evaluator, Opening(not is_replay, data_changed)


def load_run(workdir: str | os.PathLike[str], trust: bool = False) -> Evaluator:
    """Open the run that last wrote to a work folder, with the kernel values that it kept."""
    outbox = Outbox()
    folder = WorkFolder(workdir, trust=trust, warn=outbox.notify)
    states = RunState.restore_all(folder)
    if not states:
        fault = "holds no run" if folder.path.is_dir() else "is not a folder"
        remedy = " ".join(outbox.said) or "Name the folder that was given as workdir."
        raise DSAgentError(f"{folder.path} {fault}. {remedy}")
    refuse_if_unsure(states, folder)
    state = states[0]
    source, options, names = kept_inputs(folder, state)
    table = table_of(source, task_from_cell(state.task_cell, names))
    options = replace(options, workdir=folder.path, trust=trust)
    return Evaluator(state, source, options, names, outbox, Store(folder), table)


def change_options(evaluator: Evaluator, changes: Mapping[str, Any]) -> None:
    """Go on with other settings. Those that the table or the task rests on stay as they are."""
    for name, value in changes.items():
        if name in FLAGS and value != getattr(evaluator.options, name):
            if name in (
                *READING,
                "table",
                "query",
                *OUTCOME_FLAGS,
                "tables",
                "workdir",
                "trust",
                "budget",
                "pause",
            ):
                remedy = "Change it where the run was started, and run that again"
            elif name in ("keep", *(field.name for field in fields(Task))):
                remedy = "Change it in the task cell"
            else:
                continue
            flag = "--" + name.replace("_", "-")
            raise DSAgentError(f"{flag} would have no effect on a search that goes on. {remedy}.")
    options = Options.of(**vars(evaluator.options) | dict(changes))
    options = with_engines(options, evaluator.state.request["words"])
    settings_from(evaluator.table, options)
    if options.knowledge != evaluator.options.knowledge:
        evaluator.namespace = _with_helpers(evaluator.namespace, options)
    evaluator.options, evaluator.dispatcher.timeout = options, options.fit_timeout


def _with_helpers(namespace: Mapping[str, Any], options: Options) -> Mapping[str, Any]:
    if options.knowledge is None:
        return namespace
    return Knowledge(options.knowledge).over(namespace)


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


def _understand(
    state: RunState,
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
    state.set(understanding=understanding | {"seconds": client.waited if client else 0})
    return tuple(understood.findings)
