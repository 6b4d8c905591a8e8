"""Add fresh related tables to a run's own, as `refit` adds new main rows to the old."""

import warnings
from collections.abc import Mapping

import numpy as np
import pandas as pd

from ..runtime import coercion
from ..runtime.errors import counted
from ..runtime.frames import matched_columns
from ..runtime.related.database import Database
from ..runtime.related.keys import key_codes
from ..tables.related.links import is_key_name

# A fresh table with this share of the old one's rows and keys is whole: what it lacks was deleted.
WHOLE_SHARE = 0.9


def appended(
    old: Database, fresh: Database, needed: set[tuple[str, str]]
) -> dict[str, pd.DataFrame]:
    """Return each fresh table, after the old rows of which it has no later form."""
    frames = {}
    for table, frame in fresh.frames.items():
        frames[table] = frame
        if frame is old.frames[table] or not (kept := _lacking(old, fresh, table)).any():
            continue
        for name in (name for each, name in needed if each == table):
            fresh.raw(table, name)  # an absent column must not pass for gaps
        frames[table] = _joined(old, fresh, table, kept)
        rows = counted(int(kept.sum()), "earlier row")
        message = f"The fresh {table!r} lacks {rows} of the run's own, so it is added to those."
        warnings.warn(message, UserWarning, stacklevel=2)
    return frames


def _lacking(old: Database, fresh: Database, table: str) -> np.ndarray:
    """Mark the old rows to keep. A row is told by its keys, with its id or else its stamp."""
    links = old.layout.links
    own = [link.key for link in links if link.parent == table]
    foreign = [link.column for link in links if link.table == table]
    keys = pd.DataFrame({name: _codes(old, fresh, table, name) for name in own or foreign})
    count, before, after = len(old.frames[table]), old.known(table), fresh.known(table)
    if before is not None and after is not None:
        has_keys = _among_fresh(keys, count).mean() >= WHOLE_SHARE
        # The old rows' period, less its last tenth, into which recent rows may well reach.
        until = pd.Series(before).quantile(WHOLE_SHARE)
        if has_keys and (after <= until).sum() >= WHOLE_SHARE * (before <= until).sum():
            return np.zeros(count, dtype=bool)
        if not (own and keys[:count].value_counts().max() == 1):
            keys[""] = _row_names(old, fresh, table, np.concatenate([before, after]))
    return ~_among_fresh(keys, count)


def _row_names(old: Database, fresh: Database, table: str, stamps: np.ndarray) -> np.ndarray:
    frames = old.frames[table], fresh.frames[table]
    linked = old.layout.linked(table)
    for name in filter(is_key_name, frames[0]):
        if name not in linked and all(name in each and each[name].is_unique for each in frames):
            codes, count = _codes(old, fresh, table, name), len(frames[0])
            before = pd.Series(stamps[:count], codes[:count]).reindex(codes[count:]).to_numpy()
            # A number that starts again in each file names no row.
            if not np.mean(np.abs(before - stamps[count:]) > 0) > 0.5:
                return codes
    return stamps


def _codes(old: Database, fresh: Database, table: str, name: str) -> np.ndarray:
    """Number the keys of the old rows and then of the fresh ones, on one scale."""
    links = old.layout.links
    link = next(
        (k for k in links if (table, name) in ((k.table, k.column), (k.parent, k.key))), None
    )
    (before, keys), (after, others) = (
        old.layout.keys(column, link) if link else key_codes(column)
        for column in (old.raw(table, name), fresh.raw(table, name))
    )
    both = keys.append(others).unique()
    return np.concatenate([before, np.append(both.get_indexer(others), -1)[after]])


def _among_fresh(keys: pd.DataFrame, count: int) -> np.ndarray:
    rows = pd.util.hash_pandas_object(keys, index=False)
    return rows[:count].isin(rows[count:]).to_numpy()


def _joined(old: Database, fresh: Database, table: str, kept: np.ndarray) -> pd.DataFrame:
    before, after = old.frames[table], fresh.frames[table]
    found: Mapping[str, str] = matched_columns(before.columns, after.columns)
    columns = {}
    for name, column in before.items():
        parts = [column[kept].reset_index(drop=True)]
        if name in found:
            parts = _alike(old, table, name, parts[0], after[found[name]].reset_index(drop=True))
        columns[name] = pd.concat(parts, ignore_index=True)
    return pd.DataFrame(columns)


def _alike(old: Database, table: str, name: str, *parts: pd.Series) -> list[pd.Series]:
    """Give both parts of a column one type, since another file may have been read another way."""
    layout, values = old.layout, [coercion.plain_values(part) for part in parts]
    kinds = set(map(coercion.type_of, values)) - {"empty"}
    if (clock := layout.clocks.get((table, name))) and not clock.is_number:
        moments = (pd.Series(clock.moments(part, layout.zone)) for part in values)
        dates = [pd.to_datetime(each, unit="us", utc=True).dt.as_unit("us") for each in moments]
        dates = [each.dt.tz_convert(clock.zone or layout.zone or "UTC") for each in dates]
        return dates if clock.zone else [each.dt.tz_localize(None) for each in dates]
    if len(kinds) <= 1 or kinds <= {"integer", "number"}:
        return values
    if layout.columns[table].get(name, "text") == "text" or is_key_name(name):
        return [coercion.to_text(part) for part in values]
    return [coercion.to_numbers(part, f"{table}.{name}") for part in values]
