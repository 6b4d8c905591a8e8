"""How much of a target one column explains, with no model fitted.

Sort the rows by the column. If the column decides the target, neighbours agree; if it says nothing,
they differ as much as any two rows. The ratio estimates the R² of the best possible function of the
column, for numbers and classes alike, at the price of one sort.
"""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ...runtime.problem import Problem
from ...tables.profile import ColumnProfile, Profile, profile_table
from ..targets import class_names

FEWEST_PAIRS = 20
# With fewer expected disagreements than this, agreement is luck.
FEWEST_DISAGREEMENTS = 10
MOST_ROWS = 20_000
FEWEST_ROWS = 500
MOST_CELLS = 2_000_000
MOST_TARGETS = 10


@dataclass(frozen=True, eq=False)
class TargetValues:
    """One target on shuffled rows: class numbers with their labels, or a quantity."""

    name: str
    raw: np.ndarray
    labels: tuple[Any, ...] = ()

    @cached_property
    def values(self) -> np.ndarray:
        """Class numbers, or the ranks of a quantity, so that outliers do not decide."""
        return self.raw.astype(np.int64) if self.labels else ranks(self.raw)

    @cached_property
    def spread(self) -> float:
        """The mean squared difference between any two rows."""
        if self.labels:
            return float(1 - ((np.bincount(self.values) / len(self.raw)) ** 2).sum())
        return float(2 * self.values.var())

    def where(self, mask: np.ndarray) -> "TargetValues":
        return self if mask.all() else TargetValues(self.name, self.raw[mask], self.labels)

    def along(self, numbers: np.ndarray) -> float:
        """The share explained by a column of numbers."""
        pairs = len(numbers) - 1
        if not self._can_judge(pairs):
            return 0.0
        steps = np.diff(self.values[np.argsort(numbers, kind="stable")])
        if self.labels:
            # Even a perfect column passes once from each class to the next.
            total = float(np.count_nonzero(steps) - np.count_nonzero(np.bincount(self.values)) + 1)
        else:
            total = float(steps @ steps)
        return max(0.0, 1 - total / pairs / self.spread)

    def by_level(self, levels: np.ndarray) -> float:
        """The share explained by a column's levels, in the way of an adjusted R²."""
        codes = pd.factorize(levels, use_na_sentinel=False)[0]
        sizes = np.bincount(codes)
        freedom = len(codes) - len(sizes)
        if not self._can_judge(freedom):
            return 0.0
        if self.labels:
            cells, counts = np.unique(codes * len(self.labels) + self.values, return_counts=True)
            within = len(codes) - (counts**2 / sizes[cells // len(self.labels)]).sum()
        else:
            means = np.bincount(codes, self.values) / sizes
            within = 2 * ((self.values - means[codes]) ** 2).sum()
        return max(0.0, 1 - float(within) / freedom / self.spread)

    def _can_judge(self, pairs: int) -> bool:
        return pairs >= FEWEST_PAIRS and pairs * self.spread >= FEWEST_DISAGREEMENTS


@dataclass(frozen=True, eq=False)
class Evidence:
    """A table in plain dtypes, with its profile and a fixed random sample to judge it by."""

    X: pd.DataFrame
    truth: np.ndarray
    profile: Profile
    sample: pd.DataFrame
    outcomes: tuple[TargetValues, ...]
    _numbers: dict[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def of(cls, X: pd.DataFrame, truth: np.ndarray, problem: Problem) -> "Evidence":
        size = int(np.clip(MOST_CELLS // X.shape[1], FEWEST_ROWS, MOST_ROWS))
        rows = shuffled_rows(len(X), size)
        classes = problem.is_classification
        raw = truth[rows] if classes else problem.decode(truth[rows])
        outcomes = tuple(
            TargetValues(name, raw[:, i], class_names(problem, i) if classes else ())
            for i, name in enumerate(problem.targets[:MOST_TARGETS])
        )
        return cls(X, truth, profile_table(X), X.take(rows), outcomes)

    def where(self, mask: np.ndarray) -> "Evidence":
        """Judge by some of the sampled rows."""
        outcomes = tuple(outcome.where(mask) for outcome in self.outcomes)
        return Evidence(self.X, self.truth, self.profile, self.sample[mask], outcomes)

    def numbers(self, name: str) -> np.ndarray:
        """A sampled column as floats with NaN for gaps. Levels of text are numbered."""
        if name not in self._numbers:
            self._numbers[name] = as_numbers(self.sample[name], self.profile[name])
        return self._numbers[name]


def as_numbers(values: pd.Series, column: ColumnProfile) -> np.ndarray:
    """Return floats that keep a column's order, if it has one, and otherwise its levels."""
    if column.storage == "number":
        return values.to_numpy(dtype=float)
    if column.storage == "datetime":
        return _seconds(values)
    codes, levels = pd.factorize(values)
    texts = pd.Series(levels, dtype=object).astype(str).str.strip()
    texts = texts.mask(texts.isin(column.placeholders))
    if column.dates:
        numbers = _seconds(column.dates.parse(texts))
    elif column.numbers:
        numbers = column.numbers.parse(texts).to_numpy()
    else:
        numbers = np.where(texts.isna(), np.nan, pd.factorize(texts)[0])
    return np.append(np.asarray(numbers, dtype=float), np.nan)[codes]


def _seconds(dates: pd.Series) -> np.ndarray:
    return (dates.to_numpy("datetime64[us]") - np.datetime64(0, "s")) / np.timedelta64(1, "s")


def name_words(name: str) -> list[str]:
    """Split "customerID" or "customer_id" into lower-case words."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def ranks(values: np.ndarray) -> np.ndarray:
    return pd.Series(values).rank().to_numpy()


def shuffled_rows(n_rows: int, most: int) -> np.ndarray:
    """Positions of a fixed random sample, in random order."""
    return np.random.default_rng(0).choice(n_rows, min(n_rows, most), replace=False)


def correlation(first: np.ndarray, second: np.ndarray) -> float:
    """The size of Pearson's correlation, or 0 where it is undefined."""
    first, second = (_centred(values) for values in (first, second))
    scale = np.sqrt((first @ first) * (second @ second))
    return abs(float(first @ second / scale)) if scale else 0.0


def _centred(values: np.ndarray) -> np.ndarray:
    scaled = values / (np.abs(values).max() or 1)  # so that squares cannot overflow
    return scaled - scaled.mean()
