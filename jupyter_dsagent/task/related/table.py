"""A main table prepared together with its related tables."""

from dataclasses import dataclass, replace

from ...runtime.errors import DSAgentError
from ...runtime.related.database import Database
from ...tables.competition import Source
from ..table import Table, prepare
from ..table_key import table_key
from ..task import Task
from .linking import database_for, database_key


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
