"""Keep what `load` needs beside the journal: the table and the kernel's values."""

import pickle
from dataclasses import replace
from typing import Any

from ..plans.compiling import kernel_names
from ..plans.fingerprint import fingerprint
from ..record.folder import WorkFolder
from ..record.plain import from_plain
from ..runtime.errors import DSAgentError
from ..settings import Options
from ..tables.competition import Source
from .evaluator import Evaluator
from .state import RunState


def keep_inputs(evaluator: Evaluator) -> None:
    options = replace(evaluator.options, cluster=None, workdir=None, metric=None)
    _put(evaluator, "inputs", (evaluator.source, options))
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
        _put(evaluator, "names", names)


def kept_inputs(folder: WorkFolder, state: RunState) -> tuple[Source, Options, dict[str, Any]]:
    inputs = folder.get(f"inputs-{state.id}")
    if inputs is None:
        raise DSAgentError(
            f"The table of this run is no longer in {folder.path}. Call `solve` on it again with "
            "this folder as workdir, or run the notebook's first cell: results are reused."
        )
    source, options = map(from_plain, inputs, (Source, Options))
    return source, options, folder.get(f"names-{state.id}") or {}


def _put(evaluator: Evaluator, name: str, value: object) -> None:
    if evaluator.state.folder is None:
        return
    try:
        evaluator.state.folder.put(f"{name}-{evaluator.state.id}", value)
    except (TypeError, pickle.PicklingError) as error:
        evaluator.outbox.notify(f"`load` will lack some of this run's values, since: {error}.")
