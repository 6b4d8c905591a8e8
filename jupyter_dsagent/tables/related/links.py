"""Propose links from the names and values of keys."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from ...runtime import coercion
from ...runtime.related.clocks import spread
from ...runtime.related.keys import key_codes
from ...runtime.related.links import MAIN, Link, reached

KEY_WORDS = frozenset({"id", "key", "no", "nr", "num", "number", "code", "ref", "fk", "pk", "uuid"})
OWN_NUMBERING = KEY_WORDS | {"index", "row", "rowid", "unnamed", "0"}
# Words for another row of the same table.
KIN = frozenset(
    {"parent", "manager", "mgr", "supervisor", "boss", "reports", "referrer", "referred", "invited"}
    | {"sponsor", "mentor", "mother", "father", "sire", "dam", "previous", "predecessor"}
)
# A parent's key may repeat a little, which a finding then reports.
DISTINCT_SHARE = 0.8
# The share of values that must match, where the names agree and where they do not.
NAMED_MATCH, UNNAMED_MATCH = 0.3, 0.9
FEWEST_UNNAMED = 5
LONGEST_KEY = 64


def words_of(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[^\W\dA-Z_]+|[A-Z]+(?![a-z])|\d+", name)]


def is_key_name(name: str) -> bool:
    return not KEY_WORDS.isdisjoint(words_of(name)[-1:] + words_of(name)[:1])


def stem_of(name: str) -> str:
    """Give "customer" for customers, CustomerID and dim_customer."""
    words = [word for word in words_of(name) if word not in KEY_WORDS | {"dim", "tbl", "fact"}]
    return re.sub(r"(ie|y|e)?s?$", "", "".join(words).removesuffix("id"))


@dataclass(frozen=True, eq=False)
class _Column:
    table: str
    name: str
    title: str  # of its table, which for the main one is not "main"
    values: pd.Series
    position: int

    @cached_property
    def sample(self) -> pd.Series:
        return spread(coercion.plain_values(self.values), 20_000)

    @cached_property
    def is_text(self) -> bool:
        return coercion.type_of(self.sample) == "text"

    @cached_property
    def could_be_key(self) -> bool:
        if self.is_text:
            return bool(coercion.to_text(self.sample).str.len().median() <= LONGEST_KEY)
        is_number = coercion.type_of(self.sample) in ("integer", "number")
        return is_number and bool((coercion.to_numbers(self.sample, self.name) % 1 == 0).all())

    @cached_property
    def distinct_share(self) -> float:
        return self.values.nunique() / max(self.values.count(), 1)

    @cached_property
    def keys(self) -> pd.Index:
        return key_codes(self.values, unpadded=True)[1]

    @cached_property
    def sampled_keys(self) -> pd.Index:
        return key_codes(self.sample, unpadded=True)[1]

    @property
    def is_own_numbering(self) -> bool:
        return OWN_NUMBERING.issuperset(words_of(self.name))

    def is_named_like(self, other: "_Column") -> bool:
        same = "".join(words_of(self.name)) == "".join(words_of(other.name))
        return same and not self.is_own_numbering

    def names_table(self, parent: "_Column") -> bool:
        own, table = stem_of(self.name), stem_of(parent.title)
        # As in ship_to_address_id.
        is_ending = is_key_name(self.name) and len(table) > 3 and own.endswith(table)
        return bool(table) and (own == table or is_ending)


def proposed_links(
    frames: Mapping[str, pd.DataFrame], main_name: str | None, known: Sequence[Link] = ()
) -> list[Link]:
    """Return a link for each column that plainly names another table's rows, beyond the known."""
    titles = {name: (main_name or "") if name == MAIN else name for name in frames}
    every = [
        _Column(table, name, titles[table], values, position)
        for table, frame in frames.items()
        for position, (name, values) in enumerate(frame.items())
    ]
    columns = [column for column in every if column.could_be_key]
    keys = [key for table in frames for key in _keys([c for c in columns if c.table == table])]
    scored = [
        (score, Link(column.table, column.name, key.table, key.name))
        for column in columns
        for key in keys
        if (score := (_self_score if key.table == column.table else _score)(column, key))
    ]
    links = list(known)
    for _, link in sorted(scored, key=lambda pair: pair[0], reverse=True):
        taken = {(other.table, other.column) for other in links}
        named = {(other.parent, other.key) for other in links}
        # A column names one table, and a key that others name is where links end.
        if taken.isdisjoint({(link.table, link.column), (link.parent, link.key)}) and (
            (link.table, link.column) not in named
        ):
            links.append(link)
    links += _shared_with_main(columns, links)
    links += _children_of_main(columns, keys, links)
    order = [(column.table, column.name) for column in every]
    return sorted(links[len(known) :], key=lambda link: order.index((link.table, link.column)))


def _keys(columns: Sequence[_Column]) -> list[_Column]:
    return [
        column
        for column in columns
        if (
            column.position == 0
            or is_key_name(column.name)
            or column.names_table(column)
            or column.is_text
        )
        and column.sample.nunique() >= DISTINCT_SHARE * len(column.sample)
        and column.distinct_share >= DISTINCT_SHARE
    ]


def _score(column: _Column, key: _Column) -> tuple[float, ...] | None:
    """Rank a possible link: by its names first, and then by how well its values match."""
    is_primary = key.position == 0 or key.is_own_numbering or key.names_table(key)
    names_table = column.names_table(key) and is_primary
    same_name = column.is_named_like(key) and (is_primary or is_key_name(key.name))
    named = 2 * names_table + same_name
    # Whole numbers from 1 up match each other by chance.
    if not named and not (is_primary and column.is_text and key.is_text):
        return None
    matched = float((key.keys.get_indexer(column.sampled_keys) >= 0).mean())
    if named and matched < NAMED_MATCH and key.table == MAIN:
        matched = float((column.keys.get_indexer(key.sampled_keys) >= 0).mean())
    if not named and (matched < UNNAMED_MATCH or len(column.sampled_keys) < FEWEST_UNNAMED):
        return None
    if matched < NAMED_MATCH and not (names_table and is_key_name(column.name)):
        return None
    return named, round(key.distinct_share, 2), key.table != MAIN, matched, len(key.keys)


def _self_score(column: _Column, key: _Column) -> tuple[float, ...] | None:
    """Rank a column that may name another row of its own table, as a manager's number does."""
    is_primary = key.position == 0 or key.is_own_numbering or key.names_table(key)
    words = set(words_of(column.name))
    if column is key or key.table == MAIN or not is_primary or KIN.isdisjoint(words):
        return None
    # Whole numbers match by chance, as a count of parents would.
    if not (column.is_text or is_key_name(column.name) or words & {"by", "to"}):
        return None
    matched = float((key.keys.get_indexer(column.sampled_keys) >= 0).mean())
    return (0, 0, False, matched, len(key.keys)) if matched >= UNNAMED_MATCH else None


def _shared_with_main(columns: Sequence[_Column], links: Sequence[Link]) -> Iterator[Link]:
    """Events and main rows can share a key that no table lists, such as a customer's."""
    done = reached(links) | {MAIN}
    mains = [column for column in columns if column.table == MAIN]
    for column in sorted(
        columns, key=lambda column: (not is_key_name(column.name), column.position)
    ):
        for main in mains if column.table not in done else ():
            is_key = is_key_name(column.name) or column.is_text or column.position <= 1
            if is_key and column.is_named_like(main):
                matched = (column.keys.get_indexer(main.sampled_keys) >= 0).mean()
                if matched >= NAMED_MATCH:
                    done.add(column.table)
                    yield Link(column.table, column.name, MAIN, main.name)


def _children_of_main(
    columns: Sequence[_Column], keys: Sequence[_Column], links: Sequence[Link]
) -> Iterator[Link]:
    """A frame has no name, so only the values can show that `basket_id` names its `id`."""
    done = reached(links) | {MAIN}
    taken = {(link.table, link.column) for link in links}
    ids = [key for key in keys if key.table == MAIN and key.is_own_numbering]
    options = [
        (len(key.keys.intersection(column.keys)), key, column)
        for column in columns
        if column.table not in done and (column.table, column.name) not in taken
        if is_key_name(column.name) and not column.is_own_numbering
        if not column.names_table(column)
        for key in ids
    ]
    for shared, key, column in sorted(options, key=lambda option: -option[0] / len(option[2].keys)):
        if column.table not in done and shared >= NAMED_MATCH * max(
            len(key.keys), len(column.keys)
        ):
            done.add(column.table)
            yield Link(column.table, column.name, MAIN, key.name)
