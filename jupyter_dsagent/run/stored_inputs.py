"""Keep what `load` needs beside the journal: the options, the table and the kernel's values."""

import pickle
from dataclasses import replace
from typing import Any

from ..plans.compiling import kernel_names
from ..plans.fingerprint import fingerprint
from ..record.folder import WorkFolder
from ..record.plain import from_plain, to_plain
from ..runtime.errors import DSAgentError
from ..settings import Options
from ..tables.competition import Source
from .evaluator import Evaluator
from .state import RunState


def keep_options(evaluator: Evaluator) -> None:
    options = replace(evaluator.options, cluster=None, workdir=None, metric=None, tables=())
    _put(evaluator, f"run-{evaluator.state.id}-options", to_plain(options, Options))
    keep_names(evaluator, again=True)


def keep_names(evaluator: Evaluator, again: bool = False) -> None:
    if evaluator.state.folder is None:
        return
    names: dict[str, Any] = {}
    for plan in evaluator.state.plans.values():
        names |= kernel_names(plan, evaluator.namespace)
    metric = evaluator.table.task.metric
    if callable(metric):
        names |= {name: value for name, value in evaluator.namespace.items() if value is metric}
    if (key := fingerprint(names)) != evaluator.names_kept or again:
        evaluator.names_kept = key
        _put(evaluator, f"names-{evaluator.state.id}", names)


def kept_inputs(folder: WorkFolder, state: RunState) -> tuple[Source, Options, dict[str, Any]]:
    source, options = None, folder.get(f"run-{state.id}-options")
    if state.versions:
        source = folder.get(_key(state, state.versions[state.version]["key"]))
    if not state.versions or options is None:
        first_source, options = _format_1_inputs(state)
        source = source if state.versions else first_source
    if source is None or options is None:
        raise DSAgentError(
            f"The table of this run is no longer in {folder.path}. Call `solve` on it again with "
            "this folder as workdir, or run the notebook's first cell: results are reused."
        )
    names = folder.get(f"names-{state.id}") or {}
    return from_plain(source, Source), from_plain(options, Options), names


def format_1_source(state: RunState) -> Source | None:
    return _format_1_inputs(state)[0]


def put(evaluator: Evaluator, name: str, value: object) -> None:
    """Keep one of a run's tables in its work folder, or else in memory."""
    if evaluator.state.folder is None:
        evaluator.store.put(name, value)
    else:
        _put(evaluator, _key(evaluator.state, name), value)


def get(evaluator: Evaluator, name: str) -> Any:
    folder = evaluator.state.folder
    return folder.get(_key(evaluator.state, name)) if folder else evaluator.store.get(name)


def drop(evaluator: Evaluator, name: str) -> None:
    if evaluator.state.folder is None:
        evaluator.store.put(name, None)
    else:
        evaluator.state.folder.drop(_key(evaluator.state, name))


def _key(state: RunState, name: str) -> str:
    return f"inputs-{state.id}-{name}"


def _format_1_inputs(state: RunState) -> tuple[Source | None, Options | None]:
    """Format 1 pickled the two together, and only the options said how the file was read."""
    if state.folder is None or (inputs := state.folder.get(f"inputs-{state.id}")) is None:
        return None, None
    source, options = from_plain(inputs[0], Source), from_plain(inputs[1], Options)
    return source.read_with(options), options


def _put(evaluator: Evaluator, key: str, value: object) -> None:
    if evaluator.state.folder is None:
        return
    try:
        evaluator.state.folder.put(key, value)
    except (TypeError, pickle.PicklingError) as error:
        evaluator.outbox.notify(f"`load` will lack some of this run's values, since: {error}.")
