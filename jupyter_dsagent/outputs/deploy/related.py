"""An export of a model that looks rows up in related tables."""

from typing import Any

from ...record.snapshot import FittedRun, Snapshot
from ...runtime.model import Model
from ...runtime.related.model import RelatedModel


def without_rows(snapshot: FittedRun) -> Model:
    return RelatedModel.of(snapshot.model(), snapshot.table.context).without_tables()


def tables_needed(snapshot: Snapshot) -> dict[str, Any]:
    layout = snapshot.table.context.layout
    return {"tables": layout.columns, "links": snapshot.task.links, "stamps": layout.stamps}
