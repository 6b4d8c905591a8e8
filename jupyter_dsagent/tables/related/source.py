"""Open a main table together with the tables around it."""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from ...runtime.errors import DSAgentError, listed, suggest
from ...runtime.reading.limits import check_columns
from ...runtime.related.joint import key_name
from ...runtime.related.links import MAIN, Link
from ...runtime.related.sources import Gathered, gather, is_database
from ...runtime.related.sql import is_url, public_address
from ...settings import READING, Options
from ..competition import Source, load_data


def open_source(data: Any, options: Options, wanted: Collection[Any] = ()) -> Source:
    """Load the data that a user names, and any related tables. `wanted` are target columns."""
    reading = {name: getattr(options, name) for name in READING}
    if options.table and options.query:
        raise DSAgentError("`table` and `query` both choose the main table. Keep one.")
    if holds_tables(data, options):
        return _among_tables(data, options, wanted, reading)
    source = load_data(data, wanted, **reading)
    if not options.tables:
        return source
    found = gather(*options.tables)
    own = [source.path.name.partition(".")[0]] if source.path and source.path.is_file() else []
    own += [source.competition.train.name.partition(".")[0]] if source.competition else []
    given = {k: v for each in options.tables if isinstance(each, Mapping) for k, v in each.items()}
    own += [name for name, table in given.items() if table is data]
    main = next((name for name in own if name in found.frames), None)
    # With a stamp that is not the rows' own time, their table says when each outcome became known.
    stamps = dict(text.partition("=")[::2] for text in options.stamps)
    pasts = {name for name, stamp in stamps.items() if stamp and stamp not in source.frame}
    others = {name: frame for name, frame in found.frames.items() if name not in pasts}
    return with_found(source, found, main or _holder_of(source.frame, others))


def without_data(options: Options, source: Source) -> Options:
    """Options go into the journal and into cells, so they keep only the tables' names."""
    return replace(options, tables=tuple(source.tables or ()) if options.tables else ())


def holds_tables(data: Any, options: Options) -> bool:
    is_frames = isinstance(data, Mapping) and any(hasattr(v, "columns") for v in data.values())
    return bool(is_frames or options.table or options.query or is_database(data))


def _among_tables(
    data: Any, options: Options, wanted: Collection[Any], reading: dict[str, Any]
) -> Source:
    is_path = isinstance(data, str | os.PathLike) and not is_url(data)
    if not (is_path or is_url(data) or isinstance(data, Mapping)):
        raise DSAgentError(
            "`table` and `query` choose from a database, a folder or a workbook, but the data is "
            "one table already. Leave them out, and give the others as `tables`."
        )
    reading = {name: value for name, value in reading.items() if value is not None}
    if "sheet" in reading or (reading and is_database(data)):
        raise DSAgentError(f"{listed(reading)} does not apply here. `table` names the main table.")
    names = [each for each in options.tables if isinstance(each, str) and not _is_place(each)]
    others = [each for each in options.tables if not (isinstance(each, str) and each in names)]
    only = {*names, *filter(None, [options.table])} if names else None
    found = gather(data, *others, only=only, query=options.query, **reading)
    path = Path(data).expanduser().resolve() if is_path else None
    address = public_address(data) if is_url(data) else None
    place = path.name if path else address or "the tables"
    for name in [*names, *filter(None, [options.table])]:
        if name not in found.frames:
            raise DSAgentError(
                f"There is no table {name!r} in {place}. {suggest(name, found.offered)}"
            )
    if found.selected is not None:
        frame, label = found.selected, f"a query on {place}"
        queried = set(re.findall(r"\w+", (options.query or "").casefold()))
        main = _holder_of(frame, {k: v for k, v in found.frames.items() if k.casefold() in queried})
    else:
        main = options.table or _main_table(found.frames, wanted, place)
        frame, label = found.frames[main], f"{main} in {place}"
    if frame.empty:
        raise DSAgentError(f"There are no rows in {label}. Choose another table or query.")
    check_columns(label, frame.shape[1])
    return with_found(Source(frame, label, path=path, address=address), found, main)


def _is_place(word: str) -> bool:
    return is_url(word) or Path(word).expanduser().exists()


def _main_table(frames: Mapping[str, pd.DataFrame], wanted: Collection[Any], place: str) -> str:
    holders = [name for name, frame in frames.items() if set(map(str, wanted)) <= set(frame)]
    if len(holders) == 1:
        return holders[0]
    if not frames:
        raise DSAgentError(f"There is no table in {place}.")
    cause = f"No table has {listed(wanted)}. " if not holders else ""
    raise DSAgentError(
        f"{cause}Which table of {place} has the rows to predict? Name it with --table: "
        f"{listed(holders or frames)}."
    )


def _holder_of(main: pd.DataFrame, frames: Mapping[str, pd.DataFrame]) -> str | None:
    """Find the table that the main rows were taken from, which holds their answers."""
    holders = (name for name, frame in frames.items() if set(main.columns) <= set(frame.columns))
    return next((name for name in holders if _holds_rows(frames[name], main)), None)


def _holds_rows(table: pd.DataFrame, main: pd.DataFrame) -> bool:
    return all(main[name].head(100).dropna().isin(table[name]).all() for name in main.columns)


def with_found(source: Source, found: Gathered, main: str | None) -> Source:
    tables = {name: frame for name, frame in found.frames.items() if name != main}
    if MAIN in tables:
        raise DSAgentError(f"{MAIN!r} stands for the main table in links. Rename the other one.")
    return replace(
        source,
        notes=(*source.notes, *found.notes),
        files=(*source.files, *found.files),
        tables=tables,
        name=main,
        declared=tuple(_declared(found, main)),
    )


def _declared(found: Gathered, main: str | None) -> Iterator[str]:
    """SQLite keeps a declared name in whatever case it was typed."""
    names = {name.casefold(): name for name in found.frames}
    for table, columns, parent, keys in found.foreign_keys:
        table, parent = names.get(table.casefold(), ""), names.get(parent.casefold(), "")
        if not (table and parent):
            continue
        spelled = {name.casefold(): name for name in found.frames[parent]}
        keys = [spelled[key.casefold()] for key in keys if key.casefold() in spelled]
        ends = [MAIN if name == main else name for name in (table, parent)]
        if len(keys) == len(columns) and ends != [MAIN, MAIN]:
            yield str(Link(ends[0], key_name(columns), ends[1], key_name(keys)))
