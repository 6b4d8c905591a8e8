"""The related tables, each sorted once by key and time. Plans never hold this, only windows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from .. import coercion
from ..errors import DSAgentError, suggest
from .joint import Joint, joined, key_column, parts_of
from .keys import key_codes
from .layout import Layout
from .links import MAIN, Hop, Link, Route, hops_from
from .ranges import bisect

T = TypeVar("T")


@dataclass(frozen=True)
class Sorted:
    """A table's rows by key, and then by when they became known."""

    keys: pd.Index
    starts: np.ndarray  # of each key's rows, and the end
    rows: np.ndarray
    known: np.ndarray | None  # None where the rows were always known

    @classmethod
    def of(cls, codes: np.ndarray, keys: pd.Index, known: np.ndarray | None) -> "Sorted":
        """A row with no key belongs to nobody, and one with no stamp is never shown."""
        rows = np.flatnonzero(codes >= 0 if known is None else (codes >= 0) & ~np.isnan(known))
        if known is not None:
            rows = rows[np.argsort(known[rows], kind="stable")]
        # With its place added each code is unique, and the fastest sort is then a stable one.
        places = np.sort(codes[rows] * len(rows) + np.arange(len(rows))) % max(len(rows), 1)
        rows = rows[places].astype(np.min_scalar_type(-len(codes) - 1))
        starts = np.append(0, np.cumsum(np.bincount(codes[rows], minlength=len(keys))))
        return cls(keys, starts, rows, None if known is None else known[rows])

    def find(
        self, keys: tuple[np.ndarray, pd.Index], before: np.ndarray | float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the stretch of each key's rows that were known strictly before its moment."""
        codes, distinct = keys
        found = np.append(self.keys.get_indexer(distinct), -1)[codes]
        low, high = (np.where(found < 0, 0, self.starts[found + end]) for end in (0, 1))
        if self.known is not None:
            high = bisect(self.known, np.broadcast_to(before, low.shape), low, high)
        return low, high


class Database:
    """Tables under a layout. Each is read and checked when a plan first needs it."""

    def __init__(self, layout: Layout, frames: Mapping[str, pd.DataFrame]) -> None:
        self.layout, self.frames = layout, dict(frames)
        self.looked_up: dict[str, pd.DataFrame] = {}  # by the plan's text
        self._kept: dict[object, Any] = {}

    def __repr__(self) -> str:
        return f"Database({', '.join(self.frames)})"

    def __sklearn_clone__(self) -> "Database":
        return self

    def __getstate__(self) -> dict[str, Any]:
        # Workers share the sorting. Another thread may be adding to it.
        kept = {key: value for key, value in self._kept.copy().items() if isinstance(value, Sorted)}
        return {**vars(self), "looked_up": {}, "_kept": kept}

    def sharing(self, shared: tuple[tuple[str, str], ...]) -> "Database":
        """Return these tables, sorted as they are, with the columns that `across` may match."""
        twin = Database(replace(self.layout, shared=shared), self.frames)
        twin._kept = self._kept
        return twin

    def raw(self, table: str, column: str) -> pd.Series:
        if table not in self.frames:
            raise DSAgentError(
                f"The model looks rows up in the table {table!r}, which it was not given. Pass the "
                "related tables: `model.with_tables(TABLES)`, or --tables on a command line."
            )
        if isinstance(column, Joint):
            parts = [self.raw(table, part) for part in column.parts]
            return self._keep(("joint", table, column), lambda: joined(parts))
        frame = self.frames[table]
        if (name := self.layout.find(table, column, frame.columns)) is None:
            raise DSAgentError(
                f"The model needs the column {column!r} of {table!r}. {suggest(column, frame)}"
            )
        return frame[name]

    def values(self, table: str, column: str, rows: np.ndarray) -> pd.Series:
        """Return a column at these rows, read as in training. The row -1 gives a gap.

        `parent.column` reads a parent's column, as it stood when the row became known.
        """
        if column not in self.layout.columns[table]:
            hop, column = self.parent_column(table, column)
            return self.values(hop.table, column, self._parent_rows(table, hop, rows))
        present = np.flatnonzero(rows >= 0)
        # Only these rows are read, so that a fault in a later one changes nothing.
        some = self.raw(table, column).take(rows[present]).reset_index(drop=True)
        if clock := self.layout.clocks.get((table, column)):
            moments = clock.moments(some, self.layout.zone)
            some = pd.Series(moments if clock.is_number else pd.to_datetime(moments, unit="us"))
        else:
            some = _read(some, self.layout.columns[table][column], f"{table}.{column}")
        if len(present) < len(rows):
            some = some.set_axis(present).reindex(pd.RangeIndex(len(rows)))
        return some

    def parent_column(self, table: str, column: str) -> tuple[Hop, str]:
        choices = {
            f"{hop.name}.{name}": (hop, name)
            for hop in hops_from(table, self.layout.links)
            if hop.up
            for name in self.layout.columns[hop.table]
        }
        if column not in choices:
            known = [*self.layout.columns[table], *choices]
            raise DSAgentError(
                f"{table!r} has no column {column!r} that plans may read. {suggest(column, known)}"
            )
        return choices[column]

    def known(self, table: str) -> np.ndarray | None:
        """Return when each row became known, or None for a table without a stamp."""
        if (column := self.layout.stamps.get(table)) is None:
            return None
        clock, zone = self.layout.clocks[table, column], self.layout.zone
        return self._keep(
            ("known", table), lambda: clock.moments(self.raw(table, column), zone, known=True)
        )

    def last_before(self, table: str, moment: float) -> float:
        """Return when a table's last row before a moment became known, or NaN if it has none."""
        if table not in self.frames or (known := self.known(table)) is None:
            return np.nan
        times = self._keep(("times", table), lambda: np.unique(known))
        place = np.searchsorted(times, moment)
        return times[place - 1] if place else np.nan

    def times(self, anchors: pd.DataFrame) -> np.ndarray:
        """Return the main rows' moments."""
        if (column := self.layout.stamps.get(MAIN)) is None:
            return np.full(len(anchors), np.nan)
        return self.layout.clocks[MAIN, column].moments(anchors[column], self.layout.zone)

    def follow(
        self, route: Route, anchors: pd.DataFrame, now: np.ndarray
    ) -> tuple[Sorted, np.ndarray, np.ndarray]:
        """Return the rows at a route's end, and each main row's stretch of them."""
        keys = key_column(anchors, route[0].start)
        while len(route) > 1 and route[0].up:
            hop, route = route[0], route[1:]
            # A parent's children are found by its key, whether or not the parent has a row.
            if route[0].start != hop.end:
                parents = self.sorted((hop,))
                low, high = parents.find(self.layout.keys(keys, hop.link), now)
                keys = _keys_at(
                    self.raw(hop.table, route[0].start), picked(parents.rows, high - 1, low < high)
                )
        found = self.sorted(route)
        return found, *found.find(self.layout.keys(keys, route[0].link), now)

    def across(
        self, table: str, same: str | None, anchors: pd.DataFrame, now: np.ndarray
    ) -> tuple[Sorted, np.ndarray, np.ndarray]:
        """Return a table's rows whatever their keys, or those with the main row's value."""
        stamped = [name for name in self.layout.stamps if name != MAIN]
        if table not in stamped:
            raise DSAgentError(f"No table {table!r} has a stamp. {suggest(table, stamped)}")
        shared = [name for each, name in self.layout.shared if each == table]
        if same is not None and same not in shared:
            raise DSAgentError(
                f"{same!r} is no category that {table!r} shares with the models' inputs. "
                + suggest(same, shared)
            )

        def keys(column: pd.Series) -> tuple[np.ndarray, pd.Index]:
            return key_codes(column) if same else (np.zeros(len(column), int), pd.Index([""]))

        own = self.raw(table, same or self.layout.stamps[table])
        found = self._keep(
            ("across", table, same), lambda: Sorted.of(*keys(own), self.known(table))
        )
        return found, *found.find(keys(anchors[same or self.layout.stamps[MAIN]]), now)

    def sorted(self, route: Route) -> Sorted:
        """Sort the last table of one hop up, or of hops down, by the first hop's key."""
        is_stamped = route[0].up or any(hop.table in self.layout.stamps for hop in route)
        return self._keep(route, lambda: Sorted.of(*self._owners(route, not is_stamped)))

    def matched(self, link: Link, anchors: pd.DataFrame) -> tuple[int, int]:
        """Return how many keys the link's far end has, of how many. The main table is near."""
        near, far = (link.table, link.column), (link.parent, link.key)
        near, far = (far, near) if link.parent == MAIN else (near, far)

        def keys_of(table: str, name: str) -> pd.Index:
            columns = self.frames[table].columns if table in self.frames else ()
            if any(self.layout.find(table, part, columns) is None for part in parts_of(name)):
                return pd.Index([], dtype=object)  # a plan that needs it says so
            return self.layout.keys(self.raw(table, name), link)[1]

        def among(keys: pd.Index) -> tuple[int, int]:
            known = self._keep(("keys", link), lambda: keys_of(*far))
            return int((known.get_indexer(keys) >= 0).sum()), len(keys)

        if near[0] == MAIN:
            return among(self.layout.keys(key_column(anchors, near[1]), link)[1])
        return self._keep(("matched", link), lambda: among(keys_of(*near)))

    def _owners(
        self, route: Route, by_parents: bool
    ) -> tuple[np.ndarray, pd.Index, np.ndarray | None]:
        """A row two links down is known once it and the row between are."""
        *above, hop = route
        own = self.layout.keys(self.raw(hop.table, hop.end), hop.link)
        known = self._known_by_parents(hop.table) if by_parents else self.known(hop.table)
        if not above:
            return *own, known
        codes, keys, inherited = self._owners(tuple(above), by_parents)
        between = self._by_key(hop.link)
        low, high = between.find(own, np.inf)
        rows = picked(between.rows, low, low < high)
        if inherited is not None:
            inherited = np.append(inherited, np.nan)[rows]
            known = inherited if known is None else np.maximum(known, inherited)
        return np.append(codes, -1)[rows], keys, known

    def _known_by_parents(self, table: str) -> np.ndarray | None:
        """An order's line is no older than the order, also where its product leads to it."""
        known = None
        for link in self.layout.dating(table):
            parents, own = self._by_key(link), self.layout.keys(self.raw(table, link.column), link)
            low, high = parents.find(own, np.inf)
            assert parents.known is not None
            # A parent that is named but absent may be yet to come. One left unnamed tells nothing.
            first = np.where(low < high, np.append(parents.known, np.inf)[low], np.inf)
            first[own[0] < 0] = np.nan
            known = first if known is None else np.fmax(known, first)
        return None if known is None else np.where(np.isinf(known), np.nan, known)

    def _by_key(self, link: Link) -> Sorted:
        return self.sorted((Hop(link, True, link.parent),))

    def _parent_rows(self, table: str, hop: Hop, rows: np.ndarray) -> np.ndarray:
        parents, known = self._by_key(hop.link), self.known(table)
        if known is None and parents.known is not None:
            raise DSAgentError(
                f"{hop.table!r} has a stamp and {table!r} has none, so nothing says which of its "
                f"rows were known. Give {table!r} a stamp too."
            )
        keys = self.layout.keys(_keys_at(self.raw(table, hop.start), rows), hop.link)
        until = np.inf if known is None else np.nextafter(np.append(known, np.nan)[rows], np.inf)
        low, high = parents.find(keys, until)
        return picked(parents.rows, high - 1, low < high)

    def _keep(self, key: object, make: Callable[[], T]) -> T:
        if key not in self._kept:
            self._kept[key] = make()
        return self._kept[key]


def picked(rows: np.ndarray, places: np.ndarray, found: np.ndarray) -> np.ndarray:
    """Return the rows at these places, and -1 where none was found."""
    result = np.full(len(places), -1)
    result[found] = rows[places[found]]
    return result


def _read(column: pd.Series, kind: coercion.ColumnType, name: str) -> pd.Series:
    values = coercion.plain_values(column)
    if kind == "text":
        text = coercion.to_text(values)
        return text.str.strip() if text.notna().any() else text
    if kind == "empty" or values.empty:
        return pd.Series(np.nan, values.index, dtype=float)
    return (coercion.to_seconds if kind == "duration" else coercion.to_numbers)(values, name)


def _keys_at(column: pd.Series, rows: np.ndarray) -> pd.Series:
    keys = column.take(rows[rows >= 0]).set_axis(np.flatnonzero(rows >= 0))
    # As floats, long keys beside a gap would run together.
    return (keys.convert_dtypes() if keys.dtype.kind in "iu" else keys).reindex(range(len(rows)))
