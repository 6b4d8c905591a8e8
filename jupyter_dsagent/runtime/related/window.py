"""What a plan sees of a related table: for each main row, its own rows from before its time."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from ..coercion import spell
from ..errors import DSAgentError, listed
from .clocks import DAY
from .database import Database, Sorted, picked
from .links import find_route
from .ranges import bisect, compacted, reduced, spelled_out

MOST_PAIRS = 20_000_000
TEXT_ROWS = 50


class Tables:
    """`tables["orders"]` is a Window. `tables["drivers", "results"]` names the way to one."""

    def __init__(
        self, database: Database, anchors: pd.DataFrame, now: np.ndarray | None = None
    ) -> None:
        self._database, self._anchors = database, anchors
        self._now = database.times(anchors) if now is None else now

    def __getitem__(self, names: str | Sequence[str]) -> "Window":
        names = [names] if isinstance(names, str) else list(names)
        route = find_route(names, self._database.layout.routes)
        found = self._database.follow(route, self._anchors, self._now)
        return self._window(column_name(*names), route[-1].table, *found)

    def across(self, table: str, same: str | None = None) -> "Window":
        """Return everybody's earlier rows, or those with the main row's value in a column."""
        found = self._database.across(table, same, self._anchors, self._now)
        name = column_name(table, "of_same", same) if same else column_name("all", table)
        return self._window(name, table, *found)

    def _window(
        self, name: str, table: str, found: Sorted, low: np.ndarray, high: np.ndarray
    ) -> "Window":
        whole = Window(name, self._database, table, self._now, found.rows, found.known, low, high)
        return whole._narrowed(low, high)


@dataclass(frozen=True, eq=False, repr=False)
class Window:
    """Each summary is a named Series with a value for each main row."""

    name: str
    _database: Database
    _table: str
    _now: np.ndarray
    _rows: np.ndarray
    _known: np.ndarray | None
    _low: np.ndarray
    _high: np.ndarray
    _read: dict[str, pd.Series] = field(default_factory=dict)

    def within(self, span: str | float) -> "Window":
        """Keep the rows of the last "30 days", or of so many units where times are numbers."""
        return self._narrowed(self._edge(span), self._high, "last", span)

    def before(self, span: str | float) -> "Window":
        """Keep the rows that `within` leaves out."""
        return self._narrowed(self._low, self._edge(span), "before", span)

    def last(self, count: int) -> "Window":
        """Keep each main row's latest rows."""
        if not isinstance(count, int | np.integer) or count < 1:
            raise DSAgentError(f'`last` takes a count, not {count!r}. Try `within("30 days")`.')
        return self._narrowed(np.maximum(self._low, self._high - count), self._high, "last", count)

    def where(self, column: str, *values: object) -> "Window":
        """Keep the rows in which a column has one of these values."""
        kept = self._matches(column, values)
        places = np.append(0, np.cumsum(kept))
        name = column_name(self.name, column, *values)
        return self._on(np.flatnonzero(kept), places[self._low], places[self._high], name)

    def count(self) -> pd.Series:
        return self._result(self._high - self._low, "count")

    def sum(self, column: str, times: str | None = None) -> pd.Series:
        """Add a column up, or its product with another. Without rows, the sum is 0."""
        values = self._numbers(column, times)
        return self._result(self._sum(values), column, f"times_{times}" if times else "", "sum")

    def mean(self, column: str, times: str | None = None) -> pd.Series:
        values = self._numbers(column, times)
        return self._result(self._mean(values), column, f"times_{times}" if times else "", "mean")

    def min(self, column: str) -> pd.Series:
        return self._result(self._reduced(np.fmin, self._numbers(column)), column, "min")

    def max(self, column: str) -> pd.Series:
        return self._result(self._reduced(np.fmax, self._numbers(column)), column, "max")

    def std(self, column: str) -> pd.Series:
        return self._result(np.sqrt(self._variance(self._numbers(column))), column, "std")

    def trend(self, column: str) -> pd.Series:
        """Return the slope of a column over time, per day."""
        values = self._numbers(column)
        days = np.where(np.isnan(values), np.nan, self._stamps() / self._unit)
        together = self._mean(days * values) - self._mean(days) * self._mean(values)
        spread = self._variance(days) * (self._variance(values) > 0)
        flat = np.where(self._variance(days) > 0, 0.0, np.nan)
        return self._result(
            np.divide(together, spread, out=flat, where=spread > 0), column, "trend"
        )

    def share(self, column: str, *values: object) -> pd.Series:
        """Return the share of rows with one of these values. None stands for a gap."""
        matches = self._matches(column, values).astype(float)
        return self._result(self._mean(matches), column, *values, "share")

    def distinct(self, column: str) -> pd.Series:
        codes, levels = pd.factorize(self._column(column))
        owners, places = self._pairs()
        pairs = pd.unique((owners * len(levels) + codes[places])[codes[places] >= 0])
        counts = np.bincount(pairs // max(len(levels), 1), minlength=len(self._low))
        return self._result(counts, column, "distinct")

    def latest(self, column: str) -> pd.Series:
        """Return a column of the latest row, which is the only one of a parent."""
        return self._at(self._high - 1, column, "" if self._known is None else "latest")

    __getitem__ = latest

    def first(self, column: str) -> pd.Series:
        return self._at(self._low, column, "first")

    def top(self, column: str, by: str) -> pd.Series:
        """Return a column of the row in which another is largest."""
        order = np.argsort(np.nan_to_num(self._numbers(by), nan=-np.inf), kind="stable")
        ranks = np.empty(len(order))
        ranks[order] = np.arange(len(order))
        best = np.nan_to_num(self._reduced(np.fmax, ranks)).astype(int)
        return self._at(picked(order, best, self._low < self._high), column, f"at_top_{by}")

    def since_last(self) -> pd.Series:
        """Return the days since the latest row."""
        return self._since(self._high - 1, "since_last")

    def since_first(self) -> pd.Series:
        return self._since(self._low, "since_first")

    def since(self, column: str) -> pd.Series:
        """Return the days since a date in the latest row."""
        dates = self.latest(column)
        if dates.dtype.kind != "M" or not self._database.layout.counts_days:
            raise DSAgentError(f"`since` needs dates in {column!r} and in the task's `time`.")
        moments = (dates - pd.Timestamp(0)) / pd.Timedelta(microseconds=1)
        return self._result((self._now - moments.to_numpy()) / DAY, "days_since", column)

    def text(self, *columns: str) -> pd.Series:
        """Join the values of the latest 50 rows, with " | " between the values."""
        recent = self.last(TEXT_ROWS)
        parts = [recent._column(name).map(spell, na_action="ignore").fillna("") for name in columns]
        lines = [" | ".join(line) for line in zip(*(part.tolist() for part in parts), strict=True)]
        edges = zip(recent._low.tolist(), recent._high.tolist(), strict=True)
        texts = [" | ".join(lines[low:high]) for low, high in edges]
        return pd.Series(texts, name=column_name(self.name, "text"), dtype=str)

    def rows(self, *columns: str) -> pd.DataFrame:
        """Return the rows themselves, oldest first, under their main row: `.groupby("row")`."""
        owners, places = self._pairs()
        names = columns or self._database.layout.columns[self._table]
        frame = pd.DataFrame({name: self._column(name).take(places).array for name in names})
        return frame.set_axis(pd.Index(owners, name="row"))

    def _narrowed(self, low: np.ndarray, high: np.ndarray, *words: object) -> "Window":
        return self._on(*compacted(low, high), column_name(self.name, *words))

    def _on(self, places: np.ndarray, low: np.ndarray, high: np.ndarray, name: str) -> "Window":
        known = None if self._known is None else self._known[places]
        rows = self._rows[places]
        return replace(self, name=name, _rows=rows, _known=known, _low=low, _high=high, _read={})

    @property
    def _unit(self) -> float:
        return DAY if self._database.layout.counts_days else 1.0

    def _stamps(self) -> np.ndarray:
        if self._known is None:
            raise DSAgentError(f"{self._table!r} has no times. Give it one of the task's `stamps`.")
        return self._known

    def _edge(self, span: str | float) -> np.ndarray:
        stamps, counts_days = self._stamps(), self._database.layout.counts_days
        if isinstance(span, int | float | np.number) == counts_days:
            wanted = 'a span such as "30 days"' if counts_days else "a number, as the times are"
            raise DSAgentError(f"A window of {self._table!r} is {wanted}, not {span!r}.")
        length = pd.Timedelta(span) / pd.Timedelta(microseconds=1) if counts_days else span
        return np.where(
            np.isnan(self._now),
            self._high,
            bisect(stamps, self._now - length, self._low, self._high),
        )

    def _since(self, places: np.ndarray, word: str) -> pd.Series:
        found, layout = self._low < self._high, self._database.layout
        ages = np.full(len(places), np.nan)
        ages[found] = self._now[found] - self._stamps()[places[found]]
        clock = layout.clocks.get((self._table, layout.stamps.get(self._table, "")))
        # A date became known at its end, and its age counts from its start.
        ages += (DAY - 1) * bool(clock and clock.whole_days)
        return self._result(ages / self._unit, "days" * layout.counts_days, word)

    def _column(self, name: str) -> pd.Series:
        if name not in self._read:
            self._read[name] = self._database.values(self._table, name, self._rows)
        return self._read[name]

    def _numbers(self, name: str, times: str | None = None) -> np.ndarray:
        values = self._column(name)
        if values.dtype.kind not in "iuf":
            raise DSAgentError(
                f"{name!r} of {self._table!r} holds no numbers. Summarise it with "
                f"{listed(['latest', 'share', 'distinct', 'text'])}."
            )
        numbers = values.to_numpy(dtype=float)
        return numbers if times is None else numbers * self._numbers(times)

    def _matches(self, name: str, values: Sequence[Any]) -> np.ndarray:
        column = self._column(name)
        given = [value for value in values if value is not None]
        given = [float(v) if column.dtype.kind in "iuf" else spell(v) for v in given]
        return (column.isin(given) | (column.isna() & (len(given) < len(values)))).to_numpy()

    def _at(self, places: np.ndarray, column: str, word: str) -> pd.Series:
        rows = picked(self._rows, places, self._low < self._high)
        values = self._database.values(self._table, column, rows)
        values = values.astype(float) if values.dtype.kind in "iu" else values
        return values.rename(column_name(self.name, column, word))

    def _pairs(self) -> tuple[np.ndarray, np.ndarray]:
        lengths = self._high - self._low
        if lengths.sum() > MOST_PAIRS:
            raise DSAgentError(
                f"{self.name} holds {lengths.sum():,} rows for {len(lengths):,} main rows, and at "
                f'most {MOST_PAIRS:,} are spelled out. Narrow it with `.within("7 days")` or '
                "`.last(20)`. Counts, sums, means, minima and maxima have no such limit."
            )
        return np.repeat(np.arange(len(lengths)), lengths), spelled_out(self._low, self._high)

    def _reduced(self, operation: np.ufunc, values: np.ndarray) -> np.ndarray:
        return reduced(operation, np.nan, values, self._low, self._high)

    def _sum(self, values: np.ndarray) -> np.ndarray:
        return reduced(np.add, 0.0, np.where(np.isnan(values), 0, values), self._low, self._high)

    def _mean(self, values: np.ndarray) -> np.ndarray:
        counted = np.append(0, np.cumsum(~np.isnan(values)))
        counts = counted[self._high] - counted[self._low]
        return self._sum(values) / np.where(counts > 0, counts, np.nan)

    def _variance(self, values: np.ndarray) -> np.ndarray:
        squares = self._mean(values**2)
        variance = squares - self._mean(values) ** 2
        return np.where(variance < 1e-14 * squares, 0, variance)  # what is left is rounding

    def _result(self, values: np.ndarray, *words: object) -> pd.Series:
        # Single precision hides the last digits, which depend on the order of a long sum.
        return pd.Series(
            values.astype(np.float32), name=column_name(self.name, *words), dtype=float
        )


def seen_rows(window: Window, count: int) -> np.ndarray:
    """Return the positions in its table of some rows that a window shows. For planners."""
    rows = window._rows
    return rows[np.linspace(0, len(rows) - 1, min(count, len(rows))).astype(int)]


def column_name(name: object, *words: object) -> str:
    """Join words into a column name that every library accepts."""
    parts = [spell(word) for word in (name, *words) if not (isinstance(word, str) and not word)]
    return re.sub(r"[\s,:\"\[\]{}<>]+", "_", "_".join(parts))
