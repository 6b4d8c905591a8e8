"""How much of a target one column explains, with no model fitted.

Sort the rows by the column. If the column decides the target, neighbours agree; if it says nothing,
they differ as much as any two rows. The ratio estimates the R² of the best possible function of the
column, for numbers and classes alike, at the price of one sort.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

FEWEST_PAIRS = 20


@dataclass(frozen=True)
class Outcome:
    """One target on shuffled rows: class numbers, or for a quantity its ranks."""

    name: str
    values: np.ndarray
    n_classes: int  # 0 for a quantity
    spread: float

    @classmethod
    def of(cls, name: str, truth: np.ndarray, classes: bool) -> "Outcome":
        if not classes:
            ranks = pd.Series(truth).rank().to_numpy()
            return cls(name, ranks, 0, float(2 * ranks.var()))
        shares = np.unique(truth, return_counts=True)[1] / len(truth)
        return cls(name, truth, len(shares), float(1 - (shares**2).sum()))

    def explained(self, first: np.ndarray, second: np.ndarray) -> float:
        """The share explained, judged by how well the rows `first` agree with the rows `second`."""
        if len(first) < FEWEST_PAIRS or not self.spread:
            return 0.0
        steps = self.values[first] - self.values[second]
        difference = np.mean(steps != 0) if self.n_classes else np.mean(steps**2)
        return max(0.0, 1 - float(difference) / self.spread)

    def by_level(self, codes: np.ndarray) -> float:
        """The share explained by levels numbered from 0, in the way of an adjusted R²."""
        sizes = np.bincount(codes)
        freedom = len(codes) - np.count_nonzero(sizes)
        if freedom < FEWEST_PAIRS or not self.spread:
            return 0.0
        sizes = np.maximum(sizes, 1)
        if self.n_classes:
            width = int(self.values.max()) + 1
            cells = np.bincount(codes * width + self.values.astype(np.int64))
            within = len(codes) - (cells**2 / sizes[np.arange(len(cells)) // width]).sum()
        else:
            means = np.bincount(codes, self.values) / sizes
            within = 2 * ((self.values - means[codes]) ** 2).sum()
        return max(0.0, 1 - float(within) / freedom / self.spread)


def shuffled_rows(n_rows: int, most: int) -> np.ndarray:
    """Positions of a fixed random sample, in random order."""
    return np.random.default_rng(0).choice(n_rows, min(n_rows, most), replace=False)


def correlation(first: np.ndarray, second: np.ndarray) -> float:
    """The size of Pearson's correlation, or 0 where it is undefined."""
    first, second = first - first.mean(), second - second.mean()
    scale = np.sqrt((first @ first) * (second @ second))
    return abs(float(first @ second / scale)) if scale else 0.0
