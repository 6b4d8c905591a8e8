"""The rows that feature searches look at, and the test that a candidate must pass.

Choosing features by the target on the rows that score them would flatter the score. So a
candidate must pass on the training rows of every fold alone, at a level that allows for the
number of candidates tried.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from statistics import NormalDist
from typing import TypeAlias, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from jupyter_dsagent.planners.recipes.features.scouting import components, scout
from jupyter_dsagent.planners.recipes.recipe import Context

T = TypeVar("T")
Rows: TypeAlias = np.ndarray | slice
Test: TypeAlias = Callable[[Rows], float]  # a z-score from these rows alone

MOST_ROWS = 12_000
FEWEST_ROWS = 50
LOWEST_BAR = 2.0
LUCKY_PER_FOLD = 2  # candidates that noise would pass on one fold; few pass on all of them
TIME_BLOCKS = 10
MOST_MAIN_EFFECTS = 12
SHRINKAGE = 3.0  # rows; a level's mean counts in proportion to rows / (rows + this)
TIME_NAME = re.compile(r"(?i)(^|[\W_])(yr|year|date|day|week|month|time|period|step)|_in_years_*$")

_cache: WeakKeyDictionary[Context, "Evidence"] = WeakKeyDictionary()


def evidence(context: Context) -> "Evidence":
    """Return the evidence for a context, which all recipes share."""
    if context not in _cache:
        _cache[context] = Evidence(context)
    return _cache[context]


class Evidence:
    """A sample of the stage's input, with what the target and the current model say about it."""

    def __init__(self, context: Context) -> None:
        trains = _training_rows(context)
        predictions = context.predictions
        if predictions is not None and np.isnan(predictions).any():
            predictions = None
        # Under a time split or a holdout, some rows train in every fold and are never scored.
        unscored = np.logical_and.reduce(trains)
        apart = unscored.sum() >= max(FEWEST_ROWS, 0.1 * len(unscored))
        rows = np.flatnonzero(unscored) if apart else np.arange(len(unscored))
        if len(rows) > MOST_ROWS:
            rows = np.sort(np.random.default_rng(0).choice(rows, MOST_ROWS, replace=False))
        self.frame = context.frame.take(rows).reset_index(drop=True)
        self.profile, self.ids, self.task = context.profile, context.problem.ids, context.task
        self.trains: list[Rows] = [] if apart else [np.flatnonzero(t[rows]) for t in trains]
        self._truth = context.truth[rows]
        if context.problem.kind == "multiclass":
            self._truth = (self._truth == np.arange(context.problem.width)).astype(float)
        self._predictions = None if predictions is None else predictions[rows]

    @cached_property
    def target(self) -> np.ndarray:
        """The centred target, in at most a few uncorrelated columns."""
        return components(self._truth)

    @cached_property
    def errors(self) -> np.ndarray:
        """What the current model gets wrong, in the same form."""
        if self._predictions is None:
            return self.rough_errors
        return components(self._truth - self._predictions)

    @cached_property
    def rough_errors(self) -> np.ndarray:
        """What a quick model gets wrong, beyond the effects of single numbers."""
        errors = self._scouted[1]
        for name in self.numbers()[:MOST_MAIN_EFFECTS]:
            errors = without_means(errors, bins(self.frame[name].to_numpy(dtype=float)))
        return components(errors)

    @cached_property
    def importance(self) -> pd.Series:
        """Each model input's share of a quick model's gain, largest first."""
        return self._scouted[0]

    @cached_property
    def _scouted(self) -> tuple[pd.Series, np.ndarray]:
        names = [n for n in self.profile.names("number", "category") if n not in self.ids]
        return scout(self.frame[names], self.target)

    def numbers(self, levels: int = 3) -> list[str]:
        """Return the number columns with at least so many values, most important first."""
        columns = (self.profile[name] for name in self.importance.index)
        return [c.name for c in columns if c.storage == "number" and c.distinct >= levels]

    @cached_property
    def clocks(self) -> list[str]:
        """The columns by which the rows are in time order, stated or not."""
        ordered = [
            name
            for name, column in self.profile.items()
            if column.order
            and (column.role == "date" or (column.role == "number" and TIME_NAME.search(name)))
            and column.distinct > 2
        ]
        return [name for name in self.task.time if name in self.profile] or ordered

    @cached_property
    def blocks(self) -> np.ndarray | None:
        """Sets of rows that may not vouch for each other: a group, or a stretch of time."""
        if self.task.group in self.profile:
            return levels(self.frame[self.task.group])
        if self.clocks:
            ranks = self.frame[self.clocks[0]].rank(method="min", na_option="bottom", pct=True)
            return (ranks.to_numpy() * (TIME_BLOCKS - 1e-9)).astype(int)
        return None

    def test(self, codes: np.ndarray, values: np.ndarray) -> Test:
        """Return a test of whether rows with the same code agree in `values`."""
        blocks = self.blocks
        return lambda rows: agreement(
            codes[rows], values[rows], None if blocks is None else blocks[rows]
        )

    def holds(self, test: Test, tried: int = 1) -> bool:
        """Say whether a test passes in every fold, as one of so many tried."""
        bar = threshold(tried) + (0 if self.trains else 1)  # a single look needs a higher bar
        return test(slice(None)) > bar and all(test(rows) > bar for rows in self.trains)

    def screen(self, candidates: Iterable[tuple[T, Test]]) -> Iterator[T]:
        """Yield the candidates that hold, strongest first."""
        scored = [(test(slice(None)), candidate, test) for candidate, test in candidates]
        for score, candidate, test in sorted(scored, key=lambda item: -item[0]):
            if score > threshold(len(scored)) and self.holds(test, len(scored)):
                yield candidate

    def telling(self, codes: Mapping[T, np.ndarray], values: np.ndarray, tried: int) -> list[T]:
        """Return the candidates that hold and add to those before them, coarsest first."""
        chosen, left = [], values
        for candidate, own in sorted(codes.items(), key=lambda item: item[1].max()):
            is_news = self.test(own, left)(slice(None)) > LOWEST_BAR
            if is_news and self.holds(self.test(own, values), tried):
                chosen.append(candidate)
                left = without_means(left, own)
        return chosen

    def target_given(self, name: str) -> np.ndarray:
        """Return the target less the effect of this column's gaps, which a model already sees."""
        return without_means(self.target, self.frame[name].isna().to_numpy(dtype=int))


def threshold(tried: int) -> float:
    return max(LOWEST_BAR, NormalDist().inv_cdf(1 - LUCKY_PER_FOLD / max(tried, 10)))


def levels(values: pd.Series | np.ndarray) -> np.ndarray:
    """Number the distinct values from 0, a gap being one of them."""
    return pd.factorize(values, use_na_sentinel=False)[0]


def bins(values: np.ndarray) -> np.ndarray:
    """Number the quantile ranges of the values from 0, with gaps in the last."""
    count = int(np.clip(np.sqrt(len(values)) / 3, 5, 24))
    glance = np.sort(values[:: max(1, len(values) // 1000)])
    edges = glance[np.arange(1, count) * len(glance) // count]
    return np.where(np.isfinite(values), (values > edges[:, None]).sum(axis=0), count)


def agreement(codes: np.ndarray, values: np.ndarray, blocks: np.ndarray | None = None) -> float:
    """Return the z-score of how well a row's centred values match those of its level's others.

    With `blocks`, a level's rows in one block count as a single row.
    """
    if blocks is not None:
        cells = levels(codes * (blocks.max() + 1) + blocks)
        values = np.column_stack([np.bincount(cells, column) for column in values.T])
        codes = (np.bincount(cells, codes) / np.bincount(cells)).round().astype(int)
    sizes = np.bincount(codes)
    weights = (sizes > 1) / (sizes + SHRINKAGE)
    total = expected = variance = 0.0
    for column in values.T:
        squared = column * column
        squares = np.bincount(codes, squared)
        total += float(weights @ np.bincount(codes, column) ** 2)
        expected += float(weights @ squares)
        variance += 2 * weights**2 @ (squares**2 - np.bincount(codes, squared * squared))
    if variance <= 1e-12 * expected**2:
        return 0.0
    # Without agreement the total is close to a scaled chi-square, whose cube root is normal.
    spread = variance / (9 * expected**2)
    return float((np.cbrt(total / expected) - 1 + spread) / np.sqrt(spread))


def without_means(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Take out of `values` what a chosen feature's levels explain."""
    sizes = np.bincount(codes) + SHRINKAGE
    return values - np.column_stack([np.bincount(codes, v) / sizes for v in values.T])[codes]


def _training_rows(context: Context) -> list[np.ndarray]:
    """Return a mask over the context's rows for each fold."""
    if context.snapshot is None:
        fold = np.random.default_rng(0).permutation(len(context.frame)) % 5
        return [fold != number for number in range(5)]
    folds = context.snapshot.table.split.folds
    return [np.isin(context.frame.index, train) for train, _ in folds]
