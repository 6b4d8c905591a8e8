"""From a task's `links`, `stamps` and `hidden` to the database that the harness holds."""

import hashlib
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from ...runtime import coercion
from ...runtime.errors import DSAgentError, listed, suggest
from ...runtime.frames import find_column, twins_among
from ...runtime.parsing.gaps import is_gap
from ...runtime.related.clocks import Clock, spread
from ...runtime.related.database import Database
from ...runtime.related.joint import key_column
from ...runtime.related.keys import key_codes
from ...runtime.related.layout import Layout
from ...runtime.related.links import MAIN, Link, reached, split_column
from ...runtime.spelling.levels import MOST_LEVELS, Levels
from ...tables.competition import Source
from ...tables.related.links import is_key_name
from ...tables.related.stamps import date_columns
from ..task import Task

T = TypeVar("T")
_kept: weakref.WeakKeyDictionary[Source, dict[str, tuple[object, Any]]] = (
    weakref.WeakKeyDictionary()
)


def kept(source: Source, name: str, state: object, make: Callable[[], T]) -> T:
    """Do a costly thing to a source's tables once, until `state` changes."""
    values = _kept.setdefault(source, {})
    if name not in values or values[name][0] != state:
        values[name] = state, make()
    return values[name][1]


def frames_of(source: Source) -> dict[str, pd.DataFrame]:
    return {MAIN: source.frame, **(source.tables or {})}


def parsed_links(texts: Iterable[str], source: Source) -> tuple[Link, ...]:
    """Read links, in which the main table is `main` or goes by its own name."""
    frames = frames_of(source) | ({source.name: source.frame} if source.name else {})
    links = []
    for text in texts:
        link = Link.parse(text, frames)
        table, parent = (MAIN if n == source.name else n for n in (link.table, link.parent))
        if table == parent == MAIN:
            raise DSAgentError(f"The link {text!r} leads from the main table to itself. Remove it.")
        links.append(replace(link, table=table, parent=parent))
    return tuple(dict.fromkeys(links))


def checked_stamps(pairs: Iterable[tuple[str, str]], source: Source) -> dict[str, str]:
    tables, stamps = source.tables or {}, {}
    for table, label in pairs:
        if table in (MAIN, source.name):
            raise DSAgentError("The main table's stamp is the task's `time`. Name it there.")
        if table not in tables:
            raise DSAgentError(f"There is no table {table!r} (in stamps). {suggest(table, tables)}")
        if (column := find_column(label, tables[table].columns) if label else "") is None:
            raise DSAgentError(
                f"The table {table!r} has no column {label!r} (given as its stamp). "
                + suggest(label, tables[table].columns)
            )
        stamps[table] = column
    return stamps


def database_for(source: Source | None, task: Task) -> Database:
    if source is None or not source.tables:
        raise DSAgentError(
            "The task has `links`, but the run has no related tables. Give them with --tables, or "
            "delete `links`, `stamps` and `hidden` from the task cell."
        )
    state = task.links, task.stamps, task.hidden, task.time, task.protected
    return kept(source, "database", state, lambda: _database(source, task))


def database_key(source: Source, database: Database) -> str:
    """Hash all of the related tables that a plan could read."""
    layout = database.layout
    readable = {table: list(columns) for table, columns in layout.columns.items()}
    digest = hashlib.sha256(ascii([*map(str, layout.links), layout.stamps, readable]).encode())
    for table, frame in database.frames.items():
        digest.update(kept(source, f"hash of {table}", None, lambda f=frame: _hash(f)))  # type: ignore[misc]
    return digest.hexdigest()[:32]


def _hash(frame: pd.DataFrame) -> bytes:
    digest = hashlib.sha256(ascii(list(map(str, frame.dtypes))).encode())
    for _, column in frame.items():
        digest.update(pd.util.hash_pandas_object(column, index=False).to_numpy().data)
    return digest.digest()


def _database(source: Source, task: Task) -> Database:
    frames, links = frames_of(source), parsed_links(task.links, source)
    used = [name for name in frames if name in reached(links)]
    stamps = {k: v for k, v in checked_stamps(task.stamps, source).items() if v and k in used}
    if len(task.time) != 1 and stamps:
        raise DSAgentError(
            f"With stamps on {listed(stamps)}, each main row needs one time to see them from. "
            f"Give one column as --time; the main table has {listed(source.frame.columns)}."
        )
    stamps = ({MAIN: task.time[0]} if len(task.time) == 1 else {}) | stamps
    clocks = {pair: Clock.of(".".join(pair), frames[pair[0]][pair[1]]) for pair in stamps.items()}
    _check_scales(clocks)
    hidden = {split_column(text, source.tables or {}, "in hidden") for text in task.hidden}
    # Also where `protected` was added to the task cell later.
    hidden |= {(table, name) for table in used for name in task.protected}
    columns = {}
    for table in used:
        frame = frames[table][[name for name in frames[table] if (table, name) not in hidden]]
        columns[table] = {name: _type(name, values) for name, values in frame.items()}
        for name in date_columns(frame):
            try:
                clocks.setdefault((table, name), Clock.of(f"{table}.{name}", frame[name]))
            except DSAgentError:
                continue  # it stays text, since it is no stamp and the dates can be read two ways
    # Also where training has no zeros, since fresh tables may gain or lose them.
    ends = dict.fromkeys((link.parent, link.key) for link in links)
    unpadded = [(table, key) for table, key in ends if _stay_apart(key_column(frames[table], key))]
    twins = tuple((table, name) for table in used for name in twins_among(frames[table]))
    layout = Layout(links, stamps, columns, clocks, tuple(unpadded), twins=twins)
    database = Database(layout, {name: frames[name] for name in used})
    latest = pd.Series(database.times(source.frame)).max()
    quiet = {name: _quiet(database, name, latest) for name in stamps if name != MAIN}
    counts = {link: database.matched(link, source.frame) for link in links}
    matched = {link: found / count for link, (found, count) in counts.items() if count}
    early = {name: _early(database, name, latest) for name in quiet}
    levels = dict(_levels(database))
    database.layout = replace(layout, quiet=quiet, matched=matched, early=early, levels=levels)
    return database


def _early(database: Database, table: str, latest: float) -> float:
    """Return the time just after the first tenth of the rows that training could see."""
    known = spread(pd.Series(database.known(table)))
    times = known[known < latest]
    return np.nextafter(times.quantile(0.1), np.inf) if len(times) else np.inf


def _levels(database: Database) -> Iterator[tuple[tuple[str, str], Levels]]:
    """Yield how each category is spelled. Keys have their own matching."""
    layout = database.layout
    for table, kinds in layout.columns.items():
        for name in (name for name, kind in kinds.items() if kind == "text"):
            column = database.frames[table][name]
            if name in layout.linked(table) or (table, name) in layout.clocks:
                continue
            if column.head(2 * MOST_LEVELS).nunique() <= MOST_LEVELS:
                counts = column.value_counts().loc[lambda counts: counts > 0]
                texts = coercion.to_text(coercion.plain_values(counts.index.to_series()))
                counts = counts.groupby(texts.str.strip().to_numpy(), sort=False).sum()
                yield (table, name), Levels.of(counts.sort_values(ascending=False, kind="stable"))


def _quiet(database: Database, table: str, latest: float) -> float:
    """Return a wait for a table's next row that is longer than training rows have met."""
    known = pd.Series(database.known(table))
    times = spread(known[known < latest]).sort_values()
    return 2 * pd.Series([times.diff().max(), latest - times.max()]).max()


def _type(name: str, column: pd.Series) -> coercion.ColumnType:
    """Text that is all plain numbers counts as numbers, but codes such as 007 do not."""
    values = spread(coercion.plain_values(column))
    if (found := coercion.type_of(values)) != "text" or is_key_name(name):
        return found
    texts = coercion.to_text(values).drop_duplicates().str.strip()
    texts = texts[~texts.map(is_gap).astype(bool)]
    is_number = texts.str.fullmatch(r"-?(0|[1-9]\d{0,14})(\.\d+)?").astype(bool)
    return "number" if len(texts) and is_number.all() else "text"


def _check_scales(clocks: Mapping[tuple[str, str], Clock]) -> None:
    numbers = [clock.name for clock in clocks.values() if clock.is_number]
    dates = [clock.name for clock in clocks.values() if not clock.is_number]
    if numbers and dates:
        raise DSAgentError(
            f"{numbers[0]} holds numbers and {dates[0]} dates, so neither is before the other. "
            "Convert the numbers with pd.to_datetime, or name another column."
        )


def _stay_apart(keys: pd.Series) -> bool:
    """Whether no two keys differ only in their leading zeros."""
    return keys.dtype.kind in "iuf" or len(key_codes(keys)[1]) == len(key_codes(keys, True)[1])


def is_padded(own: pd.Series, parent: pd.Series) -> bool:
    """Whether more keys match without their leading zeros, while the parent's stay apart."""
    own = spread(own)
    texts = [end for end in (own, spread(parent)) if coercion.type_of(end) == "text"]
    if not any(coercion.to_text(end).str.match(r"\s*0\d").any() for end in texts):
        return False
    exact, bare = ([key_codes(end, flag)[1] for end in (own, parent)] for flag in (False, True))
    return (
        len(exact[1]) == len(bare[1])
        and bare[0].isin(bare[1]).sum() > exact[0].isin(exact[1]).sum()
    )
