"""A main table prepared together with its related tables."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from ...runtime.errors import DSAgentError
from ...runtime.related.database import Database
from ...runtime.related.links import MAIN
from ...tables.competition import Source
from ..table import Table, prepare
from ..table_key import table_key
from ..task import Task
from .linking import database_for, database_key

MOST_SHARED_LEVELS = 300


@dataclass(frozen=True, eq=False)
class RelatedTable(Table):
    database: Database

    @property
    def context(self) -> Database:
        return self.database

    @property
    def extent(self) -> str:
        count = len(self.database.frames)
        return f"{super().extent}, with {count:,} related table{'s' * (count != 1)}"


def table_of(source: Source, task: Task) -> RelatedTable:
    table = prepare(source.frame, task)
    database = database_for(source, table.task)
    database = database.sharing(tuple(_shared(database, table)))
    anchors = tuple(database.layout.anchors)
    if missing := [name for name in anchors if name not in table.X]:
        raise DSAgentError(
            f"Related rows are looked up by {missing[0]!r}, so it has to be an input. To keep it "
            "from the models, list it in `ids`, and not in `ignore`."
        )
    problem = replace(table.problem, anchors=anchors)
    parts = table.X, table.truth, table.weights, table.schema, problem, table.split
    key = table_key(*parts, database_key(source, database))
    return RelatedTable(**vars(replace(table, problem=problem, key=key)), database=database)


def _shared(database: Database, table: Table) -> Iterator[tuple[str, str]]:
    """Only a free input may choose rows: none that is ignored, protected or constrained."""
    layout = database.layout
    free = set(table.task.model_inputs(table.X)) - {*table.problem.signs, *layout.anchors}
    for other in (name for name in layout.stamps if name != MAIN):
        for name in layout.columns[other]:
            is_free = name in free and (other, name) not in layout.clocks
            if is_free and 1 < table.X[name].nunique() <= MOST_SHARED_LEVELS:
                yield other, name
