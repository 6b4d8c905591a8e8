"""Propose links on several columns, such as a store and an item."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

import pandas as pd

from ...runtime.related.joint import Joint, key_column
from ...runtime.related.keys import key_codes
from ...runtime.related.links import MAIN, Link
from .links import NAMED_MATCH, OWN_NUMBERING, is_key_name, words_of
from .stamps import date_columns, likeliest_stamp

# A key that is not named like one stands among a table's first columns.
FIRST_COLUMNS = 4
MOST_SHARED, MOST_PARTS = 5, 3
ROWS_READ, EVENTS_READ = 200_000, 2_000_000
# A pair has a history of its own if there are this many times as many pairs as of either key,
FINER = 3
# and if it comes up at so many different times, on average.
RECURRING = 1.2


def joint_links(frames: Mapping[str, pd.DataFrame], links: Sequence[Link]) -> list[Link]:
    """Return links to tables that have a row for each combination, and from events to pairs."""
    taken = {link.parent for link in links}
    taken |= {link.table for link in links if isinstance(link.column, Joint)}
    found: list[Link] = []
    for table, frame in frames.items():
        if table == MAIN or table in taken:
            continue
        if stamp := likeliest_stamp(frame, date_columns(frame)):
            found += _history_of_pair(table, stamp, frames, links)
        elif key := _own_key(table, frames, links):
            found += _naming(table, key, frames, links)
    # Events that name a listed pair are reached through it.
    return [k for k in found if k.parent != MAIN or sum(o.table == k.table for o in found) == 1]


def _shared(
    table: str, other: str, frames: Mapping[str, pd.DataFrame], links: Sequence[Link]
) -> dict[str, str]:
    """Map a table's possible keys to the other's columns that have the same parent or name."""

    def meanings(of: str) -> dict[object, str]:
        parents = {k.column: (k.parent, k.key) for k in links if k.table == of and k.parent != MAIN}
        frame = frames[of]
        return {
            parents.get(name, "".join(words_of(name))): name
            for place, name in enumerate(frame)
            if name in parents or is_key_name(name) or place < FIRST_COLUMNS
            if not OWN_NUMBERING.issuperset(words_of(name)) and _is_discrete(frame[name])
        }

    theirs = meanings(other)
    pairs = [
        (name, theirs[meaning]) for meaning, name in meanings(table).items() if meaning in theirs
    ]
    dates = date_columns(frames[table][[name for name, _ in pairs]])
    return dict([pair for pair in pairs if pair[0] not in dates][:MOST_SHARED])


def _is_discrete(column: pd.Series) -> bool:
    return column.dtype.kind != "f" or bool((column.head(1_000).dropna() % 1 == 0).all())


def _own_key(table: str, frames: Mapping[str, pd.DataFrame], links: Sequence[Link]) -> Joint | None:
    """Return the fewest columns that the main table shares and that tell the rows apart."""
    frame, names = frames[table], list(_shared(table, MAIN, frames, links))
    for count in range(1, MOST_PARTS + 1):
        for parts in map(list, combinations(names, count)):
            if not any(rows.duplicated(parts).any() for rows in (frame.head(ROWS_READ), frame)):
                return Joint(parts) if count > 1 else None
    return None


def _naming(
    table: str, key: Joint, frames: Mapping[str, pd.DataFrame], links: Sequence[Link]
) -> Iterator[Link]:
    for other in (other for other in frames if other != table):
        shared = _shared(table, other, frames, links)
        if set(key.parts) <= set(shared):
            link = Link(other, Joint(map(shared.__getitem__, key.parts)), table, key)
            if _matched(frames[other], link.column, frames[table], key):
                yield link


def _history_of_pair(
    table: str, stamp: str, frames: Mapping[str, pd.DataFrame], links: Sequence[Link]
) -> Iterator[Link]:
    """What a customer bought of this very item says more than the customer's or the item's rows."""
    frame, shared = frames[table], _shared(table, MAIN, frames, links)
    for parts in map(list, combinations(shared, 2)):
        visits = frame[[*parts, stamp]].tail(EVENTS_READ).drop_duplicates()
        pairs = visits[parts].drop_duplicates()
        if len(visits) / RECURRING >= len(pairs) >= FINER * pairs.nunique().max():
            link = Link(table, Joint(parts), MAIN, Joint(map(shared.__getitem__, parts)))
            if _matched(frames[MAIN], link.key, frame, link.column):
                yield link
                return


def _matched(frame: pd.DataFrame, name: str, parent: pd.DataFrame, key: str) -> bool:
    some = frame.iloc[:: len(frame) // ROWS_READ + 1]
    wanted, known = (key_codes(key_column(*end), True)[1] for end in ((some, name), (parent, key)))
    return bool(len(wanted)) and wanted.isin(known).mean() >= NAMED_MATCH
