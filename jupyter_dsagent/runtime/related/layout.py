"""What training decided about the related tables. It holds none of their rows."""

import datetime as dt
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from .. import coercion
from ..frames import find_column
from ..spelling.levels import Levels
from .clocks import Clock
from .joint import parts_of
from .keys import key_codes
from .links import MAIN, Link, Route, routes


@dataclass(frozen=True)
class Layout:
    links: tuple[Link, ...]
    stamps: Mapping[str, str]  # each table's column of times; the main table's is the cut-off
    columns: Mapping[str, Mapping[str, coercion.ColumnType]]  # those that plans may read
    clocks: Mapping[tuple[str, str], Clock]  # of the stamps and of the other columns of dates
    unpadded: tuple[tuple[str, str], ...] = ()  # the keys under which "007" and 7 are the same
    quiet: Mapping[str, float] = field(default_factory=dict)  # the longest wait for a table's row
    matched: Mapping[Link, float] = field(default_factory=dict)  # the share of keys that are found
    early: Mapping[str, float] = field(default_factory=dict)  # a time by which a table had begun
    levels: Mapping[tuple[str, str], Levels] = field(default_factory=dict, repr=False)
    shared: tuple[tuple[str, str], ...] = ()  # stamped tables' columns that the main table has too
    twins: tuple[tuple[str, str], ...] = ()  # columns named almost as another of their table is

    def find(self, table: str, name: str, columns: Iterable[str]) -> str | None:
        """Return the column of a fresh table that has this name. No twin stands in for it."""
        others = {twin for owner, twin in self.twins if owner == table} - {name}
        return find_column(name, (column for column in columns if column not in others))

    @property
    def routes(self) -> list[Route]:
        return list(routes(self.links))

    @property
    def anchors(self) -> list[str]:
        """The main table's columns that say which rows it sees: keys, time and shared ones."""
        names = [*self.linked(MAIN), *filter(None, [self.stamps.get(MAIN)])]
        return list(dict.fromkeys([*names, *(name for _, name in self.shared)]))

    def linked(self, table: str) -> list[str]:
        """Return a table's columns that are keys of links, or parts of them."""
        names = [link.column for link in self.links if link.table == table]
        names += [link.key for link in self.links if link.parent == table]
        return list(dict.fromkeys(part for name in names for part in parts_of(name)))

    @property
    def zone(self) -> dt.tzinfo | None:
        """The zone of times that name none: the main table's, or else the first stamp's."""
        zones = (self.clocks[pair].zone for pair in self.stamps.items())
        return next((zone for zone in zones if zone is not None), None)

    @property
    def counts_days(self) -> bool:
        """Whether times are dates, and not plain numbers."""
        return MAIN in self.stamps and not self.clocks[MAIN, self.stamps[MAIN]].is_number

    def dating(self, table: str) -> list[Link]:
        """Return the links to a table's stamped parents, which date rows that have no stamp."""
        own = (link for link in self.links if link.table == table and link.parent != MAIN)
        return [link for link in own if link.parent in self.stamps]

    def is_cut_off(self, route: Route) -> bool:
        """Whether a main row sees only the earlier rows at a route's end."""
        below = [hop.table for hop in route if not hop.up]
        is_stamped = any(table in self.stamps for table in below or [route[-1].table])
        # The parent that led here, such as a customer, may be far older than the rows.
        beside = {link for table in below for link in self.dating(table)}
        return is_stamped or bool(beside - {hop.link for hop in route})

    def keys(self, column: pd.Series, link: Link) -> tuple[np.ndarray, pd.Index]:
        return key_codes(column, (link.parent, link.key) in self.unpadded)
