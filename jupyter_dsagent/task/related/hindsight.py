"""Columns of related tables that were written after the time that their rows are seen from."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ...runtime.related.database import Database
from ...runtime.related.links import MAIN, Route, reached, routes
from ...runtime.related.window import Tables, Window
from ...runtime.schema import Schema
from ...tables.competition import Source
from ...tables.related.links import words_of
from ..checks.leaks import find_leaks
from ..checks.signal import Evidence
from ..findings import percent
from ..targets import labelled
from ..task import Task
from .linking import database_for, kept

ROWS_EXAMINED = 5_000
LATE_SHARE = 0.02
EQUAL_SHARE = 0.8
RUNNING = frozenset({"lifetime", "ltv", "current", "latest", "updated", "modified"})


@dataclass(frozen=True)
class Hindsight:
    name: str  # table.column
    evidence: str
    is_plain: bool = True  # enough to hide the column


def hindsight(source: Source, task: Task) -> list[Hindsight]:
    """Hidden columns count too, so that their findings stay."""
    task = replace(task, hidden=())
    state = task.links, task.stamps, task.time, task.target, task.kind, task.gap
    return kept(source, "hindsight", state, lambda: _examine(source, task))


def examined_rows(source: Source, task: Task) -> pd.DataFrame:
    frame = labelled(source.frame, task)[0]
    return frame.iloc[:: len(frame) // ROWS_EXAMINED + 1].reset_index(drop=True)


def window_on(tables: Tables, route: Route) -> Window:
    return tables[[hop.name for hop in route]]


def _examine(source: Source, task: Task) -> list[Hindsight]:
    database = database_for(source, task)
    layout, rows = database.layout, examined_rows(source, task)
    found = list(_filled_in_later(database))
    for table in reached(layout.links) - set(layout.stamps):
        for name in set(task.target) & set(layout.columns[table]):
            found.append(Hindsight(f"{table}.{name}", "has the target's name, and no stamp."))
    for table in set(layout.stamps) - {MAIN} if task.gap else ():
        for name in set(task.target) & set(layout.columns[table]):
            evidence = "has the target's name, and by `gap` a target is not known at its stamp."
            found.append(Hindsight(f"{table}.{name}", evidence))
    for route in layout.routes:
        keys = database.raw(route[-1].table, route[-1].end)
        if all(hop.up for hop in route) or (len(route) == 1 and keys.head(50_000).is_unique):
            found += _of_parent(database, route, rows, task)
    by_name = {each.name: each for each in sorted(found, key=lambda each: each.is_plain)}
    return sorted(by_name.values(), key=lambda each: each.name)


def _filled_in_later(database: Database) -> Iterator[Hindsight]:
    layout = database.layout
    for (table, name), clock in layout.clocks.items():
        stamp = layout.stamps.get(table)
        if table == MAIN or stamp in (None, name) or clock.is_number or not layout.counts_days:
            continue
        some = database.frames[table].iloc[:: len(database.frames[table]) // ROWS_EXAMINED + 1]
        known = layout.clocks[table, stamp].moments(some[stamp], layout.zone, known=True)
        if (late := np.mean(clock.moments(some[name], layout.zone) > known)) > LATE_SHARE:
            evidence = (
                f"is later than the row's stamp {stamp!r} in {percent(float(late))} of the rows."
            )
            yield Hindsight(f"{table}.{name}", f"{evidence} Its other columns may be as late.")


def _of_parent(
    database: Database, route: Route, rows: pd.DataFrame, task: Task
) -> Iterator[Hindsight]:
    layout, table = database.layout, route[-1].table
    window = window_on(Tables(database, rows[layout.anchors]), route)
    keys = layout.linked(table)
    own = pd.DataFrame({name: window[name] for name in layout.columns[table] if name not in keys})
    if own.empty:
        return
    if MAIN in layout.stamps:
        for name in own.select_dtypes("datetime") if layout.counts_days else ():
            if (late := np.mean(window.since(name) < 0)) > LATE_SHARE:
                evidence = f"is later than the main row's time in {percent(late)} of the rows."
                yield Hindsight(f"{table}.{name}", evidence)
        yield from _totals(database, route, rows, own.select_dtypes("number"))
        for name in own if table not in layout.stamps else ():
            if not RUNNING.isdisjoint(words_of(name)):
                yield Hindsight(f"{table}.{name}", "is kept up to date, to go by its name.", False)
    rows, problem = labelled(rows, task)
    truth = problem.encode(rows[list(task.target)])
    for leak in find_leaks(Evidence.of(Schema.of(own).conform(own), truth, problem), task):
        yield Hindsight(f"{table}.{leak.column}", f"is suspect: {leak.evidence}", leak.certain)


def _totals(
    database: Database, parent: Route, rows: pd.DataFrame, numbers: pd.DataFrame
) -> Iterator[Hindsight]:
    """Find a parent's columns that count or add up all of its children, the later ones too."""
    layout = database.layout
    anchors = rows[layout.anchors]
    then, ever = Tables(database, anchors), Tables(database, anchors, np.full(len(rows), np.inf))
    for route in routes(layout.links) if numbers.shape[1] else ():
        child = route[-1].table
        if route[:-1] != parent or route[-1].up or child not in layout.stamps:
            continue
        before, whole = window_on(then, route), window_on(ever, route)
        grew = (whole.count() > before.count()).to_numpy()
        totals = {"the number": whole.count()}
        for name, kind in layout.columns[child].items():
            if kind in ("integer", "number"):
                totals |= {f"the sum of {name!r}": whole.sum(name)}
                totals |= {f"the mean of {name!r}": whole.mean(name)}
        for name, values in numbers[grew].items() if grew.mean() > LATE_SHARE else ():
            for what, total in totals.items():
                equal = np.isclose(values, total[grew], rtol=1e-3, atol=0.005).mean()
                if equal > EQUAL_SHARE and values.nunique() > 2:
                    over = "of" if what == "the number" else "over"
                    evidence = f"equals {what} {over} all its {child}, the later ones too."
                    # Where no row has an earlier one, the total may have been planned.
                    yield Hindsight(f"{parent[-1].table}.{name}", evidence, before.count().any())
