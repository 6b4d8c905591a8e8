"""How much of a score, or of the gap between two, is the luck of the rows."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from ...runtime.decision import Decision
from ...runtime.times import time_ranks
from ..kinds import by_kind
from ..table import Table
from .metric import Metric

BLOCKS = 40
TIME_BLOCKS = 10
FEWEST_BLOCKS = 4
MOST_ROWS = 30_000
ONE_SIDED_LEVEL = 0.95


@dataclass(frozen=True)
class Difference:
    value: float  # new minus old, in the metric's natural sign
    error: float  # one standard error
    is_noise: bool  # the 90% interval includes zero

    def __str__(self) -> str:
        sizes = [size for size in (self.error, abs(self.value), 0.001) if 0 < size < math.inf]
        decimals = max(-math.floor(math.log10(sizes[0])), 0)
        if decimals > 8:
            return f"{self.value:+.1e} ± {self.error:.1e}"
        return f"{self.value:+z,.{decimals}f} ± {self.error:,.{decimals}f}"


def paired_difference(
    metric: Metric,
    truth: np.ndarray,
    new: np.ndarray,
    old: np.ndarray,
    weights: np.ndarray | None = None,
    *,
    blocks: np.ndarray | None = None,
    decisions: tuple[Decision | None, Decision | None] = (None, None),
) -> Difference:
    """Compare two sets of predictions for the same rows.

    blocks: a number per row, shared by rows that are not independent; see `row_blocks`.
    """

    def gaps(rows: np.ndarray, counts: np.ndarray) -> np.ndarray:
        taken = None if weights is None else weights[rows]
        after, before = (
            metric.scores(truth[rows], predictions[rows], counts, taken, decision)
            for predictions, decision in zip((new, old), decisions, strict=True)
        )
        return after - before

    value = float(gaps(np.arange(len(truth)), np.ones((1, len(truth))))[0])
    error, margin = jackknife(gaps, random_blocks(len(truth)) if blocks is None else blocks)
    return Difference(value, error, not abs(value) > margin)


@by_kind
def row_blocks(table: Table, rows: np.ndarray) -> np.ndarray:
    """Number some of a table's rows from 0, so that those that err together stay together."""
    scheme = table.scheme
    if scheme.time:
        ranks = time_ranks(table.frame[list(scheme.time)].take(rows), scheme.time)
        blocks = np.searchsorted(np.sort(ranks), ranks) * TIME_BLOCKS // len(rows)
    elif (groups := scheme.groups(table.frame[list(scheme.columns)].take(rows))) is not None:
        blocks = pd.factorize(groups)[0]
        blocks = np.where(blocks < 0, np.arange(len(rows)), blocks) % BLOCKS
    else:
        return random_blocks(len(rows))
    labels, blocks = np.unique(blocks, return_inverse=True)
    return blocks if len(labels) >= FEWEST_BLOCKS else random_blocks(len(rows))


def random_blocks(rows: int, count: int = BLOCKS) -> np.ndarray:
    return np.random.default_rng(0).permutation(rows) % count


def sampled_rows(rows: int, most: int = MOST_ROWS) -> np.ndarray:
    """Return every position, or a fixed sample of a large table's."""
    if rows <= most:
        return np.arange(rows)
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def jackknife(
    statistic: Callable[[np.ndarray, np.ndarray], np.ndarray], blocks: np.ndarray
) -> tuple[float, float]:
    """Return a statistic's standard error and the half-width of its 90% interval.

    `statistic(rows, counts)` is evaluated with each block of rows left out in turn.
    """
    rows = sampled_rows(len(blocks))
    taken = blocks[rows]
    labels = np.unique(taken)
    if len(labels) < 2:
        return math.nan, math.nan
    values = statistic(rows, (taken != labels[:, None]).astype(float))
    values = values[np.isfinite(values)]
    if len(values) < 2:
        return math.nan, math.nan
    variance = (len(labels) - 1) * values.var()
    if len(rows) < len(blocks):
        # Sampling added its own variance, which shuffled blocks measure alone.
        shuffled = random_blocks(len(rows)) != np.arange(BLOCKS)[:, None]
        by_rows = (BLOCKS - 1) * np.nanvar(statistic(rows, shuffled.astype(float)))
        share = len(rows) / len(blocks)
        is_clustered = variance > 2 * by_rows
        variance = share * by_rows + (variance - by_rows if is_clustered else 0)
    error = math.sqrt(variance)
    return error, error * float(stdtrit(len(labels) - 1, ONE_SIDED_LEVEL))
