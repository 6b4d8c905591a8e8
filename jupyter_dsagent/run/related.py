"""A run's model together with its related tables, or with fresh ones."""

from dataclasses import replace
from typing import Any

from ..record.snapshot import Snapshot
from ..runtime.errors import DSAgentError
from ..runtime.model import Model
from ..runtime.related.model import RelatedModel
from ..runtime.related.sources import gather
from ..task.table import Table


def handed_out(model: Model, table: Table) -> Model:
    return RelatedModel.of(model, table.context)


def with_tables(snapshot: Snapshot, tables: Any) -> Snapshot:
    """Return a snapshot whose model looks rows up in these tables, if any are given."""
    if tables is None or (isinstance(tables, tuple) and not tables):
        return snapshot
    if not isinstance(model := snapshot.model(), RelatedModel):
        raise DSAgentError("This run has no related tables, so `tables` would have no effect.")
    places = tables if isinstance(tables, list | tuple) else [tables]
    found = gather(*places, only=model.database.layout.columns)
    fresh, old = model.with_tables(found.frames), snapshot.source
    frames = {**(old.tables or {}), **fresh.database.frames}
    source = replace(old, tables=frames, files=(*old.files, *found.files))
    return replace(snapshot, source=source, model=lambda: fresh)
