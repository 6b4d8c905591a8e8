"""A run's model together with its related tables, or with fresh ones."""

from dataclasses import replace
from typing import Any

from ..record.snapshot import FittedRun
from ..runtime.errors import DSAgentError, suggest
from ..runtime.model import Model
from ..runtime.related.database import Database
from ..runtime.related.model import RelatedModel
from ..runtime.related.reference import RelatedReference
from ..runtime.related.sources import Gathered, gather, is_database
from ..runtime.watching.reference import Reference
from ..settings import FRESH
from ..task.kinds import as_for_rows
from ..task.table import Table
from . import checking
from .appending import appended


def handed_out(model: Model, table: Table) -> Model:
    return RelatedModel.of(model, table.context)


def reference_of(snapshot: FittedRun) -> Reference:
    own = as_for_rows(checking.reference_of)(snapshot)
    model = RelatedModel.of(snapshot.model(), snapshot.table.context)
    return RelatedReference(**vars(own)).of_tables(model, snapshot.table.X)


def with_fresh(
    snapshot: FittedRun, data: Any, settings: dict[str, Any], append: bool = False
) -> tuple[FittedRun, Any, dict[str, Any]]:
    """Apply `tables`, `table` and `query`, and return the snapshot, the rows and other settings.

    New rows that are chosen from a database or a folder are looked up in the tables beside them.
    With `append`, the run's own tables keep the rows that the fresh ones lack.
    """
    tables, table, query = (settings.get(name) for name in FRESH)
    reading = {name: value for name, value in settings.items() if name not in FRESH}
    places = list(tables) if isinstance(tables, list | tuple) else [tables] * (tables is not None)
    needed = list(snapshot.table.context.layout.columns) if snapshot.task.links else []
    if places and not needed:
        raise DSAgentError("This run has no related tables, so `tables` would have no effect.")
    if not (table or query or is_database(data)):
        return (
            _with_tables(snapshot, gather(*places, only=needed), append) if places else snapshot,
            data,
            reading,
        )
    if not (table or query):
        table, query = snapshot.options.table or snapshot.source.name, snapshot.options.query
    table = table or ""
    only = None if query and not is_database(data) else [*([] if places else needed), table]
    beside = gather(data, only=only, query=query, **reading)
    if beside.selected is None and table not in beside.frames:
        raise DSAgentError(
            f"Which table has the new rows? Name it with --table. {suggest(table, beside.offered)}"
        )
    rows = beside.frames[table] if beside.selected is None else beside.selected
    found = gather(*places, only=needed) if places else beside
    fresh = {name: frame for name, frame in found.frames.items() if places or name in needed}
    files = [*beside.files, *found.files]
    return _with_tables(snapshot, replace(found, frames=fresh, files=files), append), rows, {}


def _with_tables(snapshot: FittedRun, found: Gathered, append: bool) -> FittedRun:
    source = replace(snapshot.source, files=(*snapshot.source.files, *found.files))
    if not isinstance(model := snapshot.model(), RelatedModel):
        return replace(snapshot, source=source)
    fresh = model.with_tables(found.frames)
    if append:
        frames = appended(model.database, fresh.database, model.columns_read)
        fresh = RelatedModel.of(fresh, Database(fresh.database.layout, frames))
    source = replace(source, tables={**(source.tables or {}), **fresh.database.frames})
    return replace(snapshot, source=source, model=lambda: fresh)
