"""What a language model is told of the related tables: names, types and links, and no values."""

import pandas as pd

from ...runtime.related.database import Database
from ...runtime.related.links import MAIN, hops_from, shortest_names
from ...task.table import Table

ROWS_FILTERED = 200_000


def related_frames(table: Table) -> list[pd.DataFrame]:
    """Return the tables whose values the privacy filter has to know. Long ones are sampled."""
    frames = table.context.frames.values()
    return [frame.iloc[:: len(frame) // ROWS_FILTERED + 1] for frame in frames]


def related_lines(table: Table) -> list[str]:
    database: Database = table.context
    layout, every, lines, told = database.layout, database.layout.routes, [], set()
    for route in every:
        name, last = route[-1].table, route[-1]
        stamp = layout.stamps.get(name)
        rows = "one row" if last.up and not stamp else "many rows"
        columns = "columns as above"
        if name not in told:
            told.add(name)
            parents = [hop for hop in hops_from(name, layout.links) if hop.up and not last.up]
            columns = ", ".join(
                f"{prefix}{column} ({'date' if (each, column) in layout.clocks else kind})"
                for prefix, each in [("", name), *((f"{h.name}.", h.table) for h in parents)]
                for column, kind in layout.columns[each].items()
                if each != MAIN
            )
        names = ", ".join(map(repr, shortest_names(route, every)))
        lines.append(f"tables[{names}]: {rows}{f', dated by {stamp}' if stamp else ''}; {columns}")
    lines += [
        f"tables.across({name!r}, same={column!r}): the earlier rows of anybody with X's {column}"
        for name, column in layout.shared
    ]
    return lines
