"""Keep what `load` needs beside the journal: the table and the kernel's values."""

import pickle
from dataclasses import replace
from typing import Any

from ..plans.compiling import kernel_names
from ..plans.fingerprint import fingerprint
from ..record.folder import WorkFolder
from ..record.record import Record
from ..runtime.errors import DSAgentError
from ..settings import Options
from ..tables.competition import Source
from .evaluator import Bench


def keep_inputs(bench: Bench) -> None:
    options = replace(bench.options, cluster=None, workdir=None, metric=None)
    _put(bench, "inputs", (bench.source, options))
    keep_names(bench, again=True)


def keep_names(bench: Bench, again: bool = False) -> None:
    if bench.record.folder is None:
        return
    names: dict[str, Any] = {}
    for plan in bench.record.plans.values():
        names |= kernel_names(plan, bench.namespace)
    metric = bench.table.task.metric
    if callable(metric):
        names |= {name: value for name, value in bench.namespace.items() if value is metric}
    if (key := fingerprint(names)) != bench.names_kept or again:
        bench.names_kept = key
        _put(bench, "names", names)


def kept_inputs(folder: WorkFolder, record: Record) -> tuple[Source, Options, dict[str, Any]]:
    inputs = folder.get(f"inputs-{record.id}")
    if inputs is None:
        raise DSAgentError(
            f"The table of this run is no longer in {folder.path}. Call `solve` on it again with "
            "this folder as workdir, or run the notebook's first cell: results are reused."
        )
    source, options = inputs
    return source, options, folder.get(f"names-{record.id}") or {}


def _put(bench: Bench, name: str, value: object) -> None:
    if bench.record.folder is None:
        return
    try:
        bench.record.folder.put(f"{name}-{bench.record.id}", value)
    except (TypeError, pickle.PicklingError) as error:
        bench.outbox.notify(f"`load` will lack some of this run's values, since: {error}.")
