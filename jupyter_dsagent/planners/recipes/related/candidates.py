"""The summaries of one route that are worth a look, with windows that suit its data."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ....runtime.related.database import Database
from ....runtime.related.joint import parts_of
from ....runtime.related.links import MAIN, Route, hops_from
from ....runtime.related.window import Window, seen_rows
from ....tables.related.links import is_key_name, words_of
from .summaries import Call, Feature, Formula, Summary

SPANS = (
    *("1 minute", "10 minutes", "1 hour", "3 hours", "12 hours", "1 day", "3 days", "7 days"),
    *("14 days", "30 days", "90 days", "180 days", "365 days", "1095 days"),
)
NUMBERED_SPANS = tuple(step * 10**power for power in range(10) for step in (1, 3))
# The shortest window leaves at least this share of the main rows with something in it.
FILLED_SHARE = 0.25
VALUES_READ = 5_000
MOST_NUMBERS, MOST_CATEGORIES, MOST_LEVELS = 16, 6, 5
# A cell names only a level that many rows share, and so never a person.
FEWEST_OF_LEVEL = 20
MOST_PAIRS_PER_ROW = 100
FEWEST_OF_OTHERS = 8  # rows in the shortest window across keys
LONG_HISTORY = 1_000
FEW_LEVELS = 200
COUNTS = frozenset({"quantity", "qty", "units", "nbr", "pieces", "nights", "hours"})
PRICES = frozenset({"price", "rate", "cost"})


@dataclass(frozen=True, eq=False)
class Reach:
    """What the sampled main rows see at the end of one route."""

    database: Database
    route: Route
    names: tuple[str, ...]  # the route, as a cell names it
    window: Window
    across: tuple[str, ...] | None = None  # the arguments, where `tables.across` opens the window

    @property
    def table(self) -> str:
        return self.route[-1].table

    @cached_property
    def counts(self) -> pd.Series:
        return self.window.count()

    @property
    def is_stamped(self) -> bool:
        return self.database.layout.is_cut_off(self.route)

    @property
    def is_single(self) -> bool:
        return self.counts.max() <= 1 or (self.route[-1].up and not self.is_stamped)

    @cached_property
    def values(self) -> pd.DataFrame:
        """Some rows of the table and of its further parents, without the keys that led here."""
        layout, last = self.database.layout, self.route[-1]
        names = [name for name in layout.columns[self.table] if name not in parts_of(last.end)]
        near = {hop.table for hop in (*hops_from(MAIN, layout.links), *self.route)}
        for hop in hops_from(self.table, layout.links):
            can_tell = self.table in layout.stamps or hop.table not in layout.stamps
            is_new = hop.table not in near and hop.link != last.link
            if hop.up and not last.up and is_new and can_tell:
                own = (name for name in layout.columns[hop.table] if name not in parts_of(hop.end))
                names += [f"{hop.name}.{name}" for name in own]
        rows = seen_rows(self.window, VALUES_READ)
        frame = pd.DataFrame({name: self.database.values(self.table, name, rows) for name in names})
        return frame.loc[:, (frame.nunique() > 1) | (frame.isna().any() & frame.notna().any())]

    @cached_property
    def keys(self) -> list[str]:
        linked = self.database.layout.linked(self.table)
        return [name for name in self.values if name in linked or is_key_name(name)]

    @property
    def numbers(self) -> list[str]:
        stamp = self.database.layout.stamps.get(self.table)
        return [n for n in self.values.select_dtypes("number") if n not in (*self.keys, stamp)]

    @property
    def texts(self) -> list[str]:
        return list(self.values.select_dtypes(exclude=["number", "datetime"]))

    @property
    def categories(self) -> list[str]:
        return [n for n in self.texts if self.values[n].nunique() < 0.6 * self.values[n].count()]


def candidates(reach: Reach) -> list[Feature]:
    if not reach.counts.any():
        return []
    if reach.across:
        return list(_of_others(reach))
    found = _of_one_row(reach) if reach.is_single else _of_many_rows(reach)
    return list(dict.fromkeys(found))


def _of_others(reach: Reach) -> Iterator[Feature]:
    """How things have lately gone for everybody follows a drift that no model can foresee."""
    numbers = [name for name in reach.numbers if name not in (reach.across or ())][:MOST_NUMBERS]
    levels = list(_levels(reach, numbers, reach.categories[:MOST_CATEGORIES]))
    for span in _spans(reach, reach.window.last(FEWEST_OF_OTHERS).since_first().median())[:3]:
        window = (("within", span),)
        yield from (Summary(("mean", name), window) for name in numbers)
        yield from (Summary(("share", *level), window) for level in levels)


def _of_one_row(reach: Reach) -> Iterator[Feature]:
    yield from (Summary(("__getitem__", name)) for name in [*reach.numbers, *reach.categories])
    if reach.database.layout.counts_days:
        yield from (Summary(("since", name)) for name in reach.values.select_dtypes("datetime"))
    yield Summary(("count",))


def _of_many_rows(reach: Reach) -> Iterator[Feature]:
    numbers, categories = reach.numbers[:MOST_NUMBERS], reach.categories[:MOST_CATEGORIES]
    shortest = reach.window.since_last().quantile(FILLED_SHARE) if reach.is_stamped else np.nan
    spans: list[tuple[Call, ...]] = [(("within", span),) for span in _spans(reach, shortest)]
    # Where rows come at a fixed pace, the last rows are a span and a sum is a mean.
    is_regular = bool(spans) and _is_steady(reach.window.within(spans[-1][0][1]).count())
    lasts: list[tuple[Call, ...]] = [
        (("last", count),)
        for count in (3, 10, 30)
        if reach.is_stamped and not is_regular and reach.counts.quantile(0.6) > 1.5 * count
    ]
    # Over a long history, a summary of everything so far is little more than a clock.
    whole: list[tuple[Call, ...]] = [] if spans and reach.counts.median() > LONG_HISTORY else [()]
    middle = spans[len(spans) // 2] if spans else ()
    windows, broad = [*whole, *spans, *lasts], [*whole, middle]
    summed = [] if is_regular else broad
    yield from (Summary(("count",), window) for window in [*whole, *spans])
    few_levels = [name for name in categories if reach.values[name].nunique() <= FEW_LEVELS]
    if reach.is_stamped:
        yield from _rhythm(spans) if whole else [Summary(("since_last",))]
        yield from (Summary(("latest", name)) for name in [*numbers, *few_levels])
    for name in numbers:
        yield from (Summary(("mean", name), window) for window in windows)
        yield from (Summary(("sum", name), window) for window in summed)
        yield from (Summary((method, name), middle) for method in ("min", "max", "std"))
        if reach.is_stamped:
            yield Summary(("trend", name), middle)
    for count, price in _products(numbers):
        yield from (Summary(("sum", count, price), window) for window in [*whole, *spans])
    for name, level in _levels(reach, numbers, categories):
        yield from (Summary(("share", name, level), w) for w in broad)
    if reach.counts.mean() <= MOST_PAIRS_PER_ROW:
        for name in dict.fromkeys([*reach.keys, *categories]):
            if not reach.values[name].is_unique:  # or it would be the count
                yield from (Summary(("distinct", name), w) for w in broad)
    if not reach.is_stamped and numbers:
        by = max(numbers, key=lambda name: reach.values[name].nunique())
        yield from (Summary(("top", name, by)) for name in categories)


def _is_steady(counts: pd.Series) -> bool:
    low, high = counts.quantile([0.2, 0.8])
    return bool(low > 0.9 * high)


def _rhythm(spans: list[tuple[Call, ...]]) -> Iterator[Feature]:
    count, last, first = (Summary((name,)) for name in ("count", "since_last", "since_first"))
    yield from (last, first)
    yield Formula("usual_gap", "{} / {}", (first, count))
    yield Formula("active_span", "{} - {}", (first, last))
    yield Formula("overdue", "{} * {} / {}", (last, count, first))
    if len(spans) > 1:
        recent = tuple(Summary(("count",), span) for span in spans[:2])
        yield Formula("recent_share", "{} / ({} + 1)", recent)


def _spans(reach: Reach, shortest: float) -> list[str | int]:
    """Return a short, a middle and a long window, none of which holds the whole history."""
    if not reach.is_stamped:
        return []
    ladder: dict[str | int, float] = {span: span for span in NUMBERED_SPANS}
    if reach.database.layout.counts_days:
        ladder = {span: pd.Timedelta(span) / pd.Timedelta(days=1) for span in SPANS}
    longest = reach.window.since_first().quantile(0.9)
    spans: list[str | int] = []
    for span, length in ladder.items():
        if shortest < length < longest and (not spans or length >= 3 * ladder[spans[-1]]):
            spans.append(span)
    return spans[:4]


def _products(numbers: list[str]) -> list[tuple[str, str]]:
    counts, prices = ([n for n in numbers if w & set(words_of(n))] for w in (COUNTS, PRICES))
    return [(count, price) for count in counts[:1] for price in prices[:1] if count != price]


def _levels(
    reach: Reach, numbers: list[str], categories: list[str]
) -> Iterator[tuple[str, object]]:
    for name in categories:
        sizes = reach.values[name].value_counts()
        common = sizes[(sizes >= FEWEST_OF_LEVEL) & (sizes >= 0.02 * sizes.sum())]
        yield from ((name, level) for level in common.index[: min(MOST_LEVELS, len(sizes) - 1)])
    yield from ((name, None) for name in numbers if 0.1 < np.mean(reach.values[name].isna()) < 0.9)
