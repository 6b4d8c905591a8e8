"""Fill in the links, stamps and hidden columns that the user left open."""

from collections.abc import Sequence
from dataclasses import replace

from ...runtime import coercion
from ...runtime.errors import DSAgentError, listed
from ...runtime.related.clocks import Clock
from ...runtime.related.joint import key_column
from ...runtime.related.links import MAIN, Link, reached, routes, split_column
from ...settings import Options
from ...tables.competition import Source
from ...tables.related.joint_links import joint_links
from ...tables.related.links import proposed_links
from ...tables.related.stamps import date_columns, likeliest_stamp, numbered_times
from ..table import named_columns
from ..task import Task
from .hindsight import hindsight
from .linking import checked_stamps, database_for, frames_of, parsed_links

MOST_LEVELS = 300


def own_names(names: Sequence[str], source: Source) -> tuple[str, ...]:
    """Return the names without those that are `table.column` of a related table."""
    starts = tuple(f"{table}." for table in source.tables or ())
    return tuple(n for n in names if n in source.frame.columns or not str(n).startswith(starts))


def with_tables(task: Task, source: Source, options: Options) -> Task:
    """Return the task with its related tables, if the source has any that can be linked."""
    if not source.tables:
        if options.links or options.stamps:
            raise DSAgentError("`links` and `stamps` need related tables. Give them as `tables`.")
        return task
    links = _links(task, source, options)
    if not links and options.tables:
        raise DSAgentError(
            f"No column of {listed(source.tables)} matches one of the main table. Say how they "
            'are linked, as in links=["orders.customer -> main.customer"].'
        )
    if not links:
        return task
    task = replace(task, time=named_columns(task.time, source.frame.columns, "time"))
    task = replace(task, time=task.time or _time(task, source, links, options))
    stamps = _stamps(task, source, links, options)
    ignore = named_columns(own_names(task.ignore, source), source.frame.columns, "ignore")
    hidden = [name for name in task.ignore if not own_names([name], source)]
    # A protected column must not come back in through a parent.
    hidden += [
        f"{t}.{n}" for t, frame in source.tables.items() for n in task.protected if n in frame
    ]
    task = replace(
        task,
        links=tuple(map(str, links)),
        stamps=tuple(stamps.items()),
        ignore=ignore,
    )
    task = with_anchors_kept(task, source)
    for name in options.keep:
        if not own_names([name], source):
            split_column(name, source.tables, "given as keep")
    keys = [name for name in database_for(source, task).layout.anchors if name not in task.time]
    ids = [name for name in keys if _is_mere_key(source, name) and name not in options.keep]
    task = replace(task, ids=tuple(dict.fromkeys([*task.ids, *ids])))
    late = [found.name for found in hindsight(source, task) if found.is_plain]
    late = [name for name in late if name not in options.keep]
    return replace(task, hidden=tuple(dict.fromkeys([*hidden, *late])))


def with_anchors_kept(task: Task, source: Source) -> Task:
    """Look-ups need the keys and the time, so ignoring one only keeps it from the models."""
    if not task.links:
        return task
    needed = [name for name in database_for(source, task).layout.anchors if name in task.ignore]
    ignore = tuple(name for name in task.ignore if name not in needed)
    return replace(task, ignore=ignore, ids=tuple(dict.fromkeys([*task.ids, *needed])))


def _links(task: Task, source: Source, options: Options) -> list[Link]:
    """The user's links stand. Others are added only to reach tables that those do not."""
    given = parsed_links(options.links, source)
    done = reached(given) | {MAIN} if given else set()
    frames = frames_of(source) | {MAIN: source.frame.drop(columns=list(task.target))}
    if done >= set(frames):
        return list(given)
    linked = {(link.table, link.column) for link in given}
    declared = parsed_links(source.declared, source)
    known = [*given, *(link for link in declared if (link.table, link.column) not in linked)]
    found = [*known[len(given) :], *proposed_links(frames, source.name, known)]
    found += joint_links(frames, [*given, *found])
    links = [*given, *(link for link in found if not {link.table, link.parent} <= done)]
    useful = reached(links) | {MAIN}
    return [link for link in links if link in given or {link.table, link.parent} <= useful]


def _event_tables(source: Source, links: Sequence[Link]) -> list[str]:
    """Return the tables in which a main row can have several rows."""
    frames = frames_of(source)
    many = {
        hop.table
        for hop in {route[-1] for route in routes(links)}
        if not hop.up or key_column(frames[hop.table], hop.end).dropna().duplicated().mean() > 0.2
    }
    # An order's lines have no date. Where a product leads to them, only the order's cuts them off.
    for route in routes(links):
        below = [hop.table for hop in route if not hop.up]
        if below and not any(date_columns(frames[name]) for name in below):
            parents = {link.parent for link in links if link.table == below[-1]}
            parents -= {MAIN, *(hop.table for hop in route)}
            many |= {name for name in parents if date_columns(frames[name])}
    return [name for name in frames if name in many]


def _time(task: Task, source: Source, links: Sequence[Link], options: Options) -> tuple[str, ...]:
    """Without a cut-off, events would show the future. So the main table's date becomes one."""
    frames = frames_of(source)
    dated = any(date_columns(frames[name]) for name in _event_tables(source, links))
    dates = [name for name in date_columns(source.frame) if name not in task.target]
    if task.fold_column or not (dated or options.stamps):
        return ()
    if len(dates) > 1:
        raise DSAgentError(
            "The related tables have dates, so each row needs the time at which it is predicted. "
            f"Which of {listed(dates)} is that? Name it with --time."
        )
    return tuple(dates) if likeliest_stamp(source.frame, dates) else ()


def _stamps(task: Task, source: Source, links: Sequence[Link], options: Options) -> dict[str, str]:
    stamps = checked_stamps((text.partition("=")[::2] for text in options.stamps), source)
    frames = frames_of(source)
    if len(task.time) == 1:
        is_number = Clock.of(task.time[0], source.frame[task.time[0]]).is_number
        for name in _event_tables(source, links):
            frame = frames[name]
            times = numbered_times(frame, task.time[0]) if is_number else date_columns(frame)
            stamps.setdefault(name, likeliest_stamp(frame, times) or "")
    return {name: stamps[name] for name in frames if stamps.get(name)}


def _is_mere_key(source: Source, name: str) -> bool:
    """A key in words with few values, such as an airport's, is also a category."""
    values = source.frame[name]
    is_category = values.nunique() <= min(MOST_LEVELS, len(values) // 20)
    return coercion.type_of(values) != "text" or not is_category
