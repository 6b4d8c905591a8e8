"""What the user should know about the related tables, their keys and their times."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ...runtime import coercion
from ...runtime.errors import counted, listed
from ...runtime.related.clocks import spread
from ...runtime.related.database import Database
from ...runtime.related.joint import key_column
from ...runtime.related.links import MAIN, Link, reached
from ...runtime.related.window import Tables
from ...tables.competition import Source
from ...tables.related.stamps import date_columns
from ..checks import review
from ..findings import Finding, flag, percent
from ..kinds import as_for_rows
from ..task import Task
from .hindsight import examined_rows, hindsight, window_on
from .linking import database_for, frames_of, is_padded, kept, parsed_links


def findings_for(
    frame: pd.DataFrame, task: Task, source: Source | None = None
) -> tuple[Finding, ...]:
    return *as_for_rows(review.findings_for)(frame, task, source), *related_findings(source, task)


def related_findings(source: Source | None, task: Task) -> tuple[Finding, ...]:
    if source is None or not source.tables:
        return ()
    found = list(_unlinked(source, task))
    if task.links:
        late = list(_late_columns(source, task))
        database = database_for(source, task)
        found += [*late, *_unstamped(database), *_clocks(database)]
        found += _unseen(database, source, task)
        for link in database.layout.links:
            found += kept(source, str(link), None, lambda k=link: list(_keys(k, source, database)))  # type: ignore[misc]
    return tuple(dict.fromkeys(found))


def tables_in_words(task: Task) -> list[str]:
    """Say how the related tables are used, for the summary of a task."""
    if not task.links:
        return []
    text = f"Related tables are read through {counted(len(task.links), 'link')}"
    if task.stamps:
        text += f", and {listed(dict(task.stamps))} only up to each row's {task.time[0]!r}"
    return [f"{text}."]


def _unlinked(source: Source, task: Task) -> Iterator[Finding]:
    used = reached(parsed_links(task.links, source))
    if unused := [name for name in source.tables or () if name not in used]:
        message = (
            f"No chain of links leads from the main table to {listed(unused)}, so plans cannot "
            f"read it. Add a link such as {flag('links', f'{unused[0]}.COLUMN -> main.COLUMN')}."
        )
        yield Finding("link", None, message)


def _late_columns(source: Source, task: Task) -> Iterator[Finding]:
    for found in hindsight(source, task):
        action = (
            f"It is hidden from plans. If it was known at the time, use {flag('keep', found.name)} "
            "or delete it from `hidden` in the task cell."
            if found.name in task.hidden
            else f"Plans can read it. If it was written later, use {flag('ignore', found.name)}."
        )
        yield Finding("leak", found.name, f"{found.name!r} {found.evidence} {action}")


def _unstamped(database: Database) -> Iterator[Finding]:
    layout = database.layout
    # Two links down, a row is known no sooner than the row between.
    open_to_all = {
        route[-1].table
        for route in layout.routes
        if not any(hop.table in layout.stamps for hop in route if not hop.up)
    }
    for table, frame in database.frames.items():
        is_open = table in open_to_all or all(r[-1].table != table for r in layout.routes)
        if table not in layout.stamps and is_open and (dates := date_columns(frame)):
            time = "" if MAIN in layout.stamps else ", and --time for the main table"
            message = (
                f"{table!r} has dates in {listed(dates)} but no stamp, so each main row sees all "
                "of its rows, later ones too. If one of those says when a row became known, use "
                f"{flag('stamps', f'{table}={dates[0]}')}{time}."
            )
            yield Finding("stamp", f"{table}.{dates[0]}", message)


def _clocks(database: Database) -> Iterator[Finding]:
    layout = database.layout
    clocks = {table: layout.clocks[table, name] for table, name in layout.stamps.items()}
    if layout.zone is not None and (bare := [c.name for c in clocks.values() if c.zone is None]):
        message = (
            f"No time zone is named in {listed(bare)}, so the times there are taken to be in "
            f"{layout.zone}. If they are not, set their zone with `.dt.tz_localize(ZONE)`."
        )
        yield Finding("stamp", bare[0], message)
    for table, clock in clocks.items():
        if table == MAIN or (known := database.known(table)) is None:
            continue
        if clock.whole_days and not clocks[MAIN].whole_days:
            message = (
                f"{clock.name!r} holds dates, and the main table times of day. A row of {table!r} "
                "counts as known from the end of its day."
            )
            yield Finding("stamp", clock.name, message)
        if missing := int(np.isnan(known).sum()):
            message = f"{clock.name!r} is empty in {counted(missing, 'row')}, which no plan sees."
            yield Finding("stamp", clock.name, message)


def _unseen(database: Database, source: Source, task: Task) -> Iterator[Finding]:
    layout = database.layout
    tables = Tables(database, examined_rows(source, task)[layout.anchors])
    for table, stamp in layout.stamps.items():
        ways = [route for route in layout.routes if route[-1].table == table]
        if ways and not any(window_on(tables, route).count().any() for route in ways):
            message = (
                f"No main row that was examined has a row of {table!r} from before its time, so "
                f"there is nothing to learn from it. Check its link, and its stamp {stamp!r}."
            )
            yield Finding("stamp", f"{table}.{stamp}", message)


def _keys(link: Link, source: Source, database: Database) -> Iterator[Finding]:
    frames, layout, name = frames_of(source), database.layout, f"{link.table}.{link.column}"
    own = key_column(frames[link.table], link.column)
    parent = key_column(frames[link.parent], link.key)
    (codes, keys), (parent_codes, parent_keys) = layout.keys(own, link), layout.keys(parent, link)
    key = f"{link.parent}.{link.key}"
    is_text = [coercion.type_of(spread(end)) == "text" for end in (own, parent)]
    texts = [coercion.to_text(spread(e)) for e, t in zip((own, parent), is_text, strict=True) if t]
    differences = {
        "type": is_text[0] != is_text[1],
        "leading zeros": is_padded(own, parent),
        "the spaces around them": any((text != text.str.strip()).any() for text in texts),
    }
    if found := [what for what, differs in differences.items() if differs]:
        message = f"{name!r} and {key!r} differ in {' and '.join(found)}. They are matched anyway."
        yield Finding("link", name, message)
    if link.parent == MAIN:
        # Rows that are not being predicted may well have children.
        if not parent_keys.isin(keys).any():
            yield Finding("link", name, f"No key in {name!r} matches {key!r}. Check the link.")
        return
    if lost := int(np.append(parent_keys.get_indexer(keys) < 0, False)[codes].sum()):
        message = (
            f"{name!r} names no row of {link.parent!r} in {counted(lost, 'row')} "
            f"({percent(lost / len(codes))}). The parent's columns are empty there."
        )
        yield Finding("link", name, message)
    repeated = int((np.bincount(parent_codes[parent_codes >= 0]) > 1).sum())
    if repeated and link.parent not in layout.stamps:
        message = (
            f"{key!r} repeats for {counted(repeated, 'key')}. The last row of each is used, so no "
            "row is multiplied. If they are versions, give the table a stamp."
        )
        yield Finding("link", key, message)
