"""LightGBM's trees on many rows at once, with bit masks instead of walks.

A tree's leaves are bits, from left to right. A split that sends a row to the right rules out the
leaves on its left, and the row ends in the first leaf that no split rules out. So for each column
and range of values, one table holds what is left of every tree, and a row needs one lookup and one
AND for each column. The idea is QuickScorer's (Lucchese and others, 2015).
"""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np

MOST_LEAVES = 64
MOST_BYTES = 600  # looked up for one row and tree; beyond that, walking is as quick
# The masks of this many rows, and this many bytes of each, stay in the processor's cache.
ROWS_AT_ONCE, BYTES_AT_ONCE = 512, 512
ZERO = float(np.float32(1e-35))  # LightGBM reads anything smaller as 0
CATEGORICAL, DEFAULT_LEFT, MISSING_ZERO, MISSING_NAN = 1, 2, 4, 8  # the bits of `decision_type`


@dataclass(frozen=True)
class Trees:
    """All splits in the order of their trees, and each tree's leaves from left to right."""

    tree: np.ndarray
    column: np.ndarray  # among `columns`
    rank: np.ndarray  # of the threshold among its column's
    kept: np.ndarray  # the leaves that remain for a row that goes right
    gap_goes_right: np.ndarray
    leaves: np.ndarray
    columns: np.ndarray
    thresholds: list[np.ndarray]
    outputs: int

    @classmethod
    def read(cls, text: str) -> Self | None:
        """Read a booster's `model_to_string`. Return None for trees that masks do not suit."""

        def field(name: str, dtype: type = np.int64) -> np.ndarray:
            return np.array(" ".join(re.findall(f"\n{name}=(.*)", text)).split(), dtype=dtype)

        sizes, kinds, features = field("num_leaves"), field("decision_type"), field("split_feature")
        is_plain = not (kinds & (CATEGORICAL | MISSING_ZERO)).any() and not field("is_linear").any()
        if not is_plain or "\naverage_output" in text or not kinds.size:
            return None
        columns, column = np.unique(features, return_inverse=True)
        if sizes.max() > MOST_LEAVES or len(columns) * _mask_type(sizes).itemsize > MOST_BYTES:
            return None
        kept, places = _laid_out(sizes, field("left_child"), field("right_child"))
        leaves = np.zeros((len(sizes), sizes.max()))
        leaves[np.repeat(np.arange(len(sizes)), sizes), places] = field("leaf_value", float)
        limits, rank, thresholds = field("threshold", float), np.empty_like(column), []
        for place in range(len(columns)):
            own, rank[column == place] = np.unique(limits[column == place], return_inverse=True)
            thresholds.append(own)
        # Where training had no gaps, one is read as 0.
        right = np.where(kinds & MISSING_NAN, (kinds & DEFAULT_LEFT) == 0, limits < 0)
        tree, outputs = np.repeat(np.arange(len(sizes)), sizes - 1), field("num_tree_per_iteration")
        return cls(tree, column, rank, kept, right, leaves, columns, thresholds, int(outputs[0]))

    def sums(self, X: np.ndarray) -> np.ndarray:
        """Return the raw scores, with a column for each output."""
        ranges = [
            _ranges(own, X[:, place])
            for own, place in zip(self.thresholds, self.columns, strict=True)
        ]
        sums, count = np.zeros((self.outputs, len(X))), BYTES_AT_ONCE // self.kept.itemsize
        for output, total in enumerate(sums):
            trees = np.arange(output, len(self.leaves), self.outputs)
            for group in np.array_split(trees, -(-len(trees) // count)):
                self._add(group, ranges, total)
        return sums.T

    def _add(self, group: np.ndarray, ranges: list[np.ndarray], total: np.ndarray) -> None:
        tables, leaves = self._tables(group), self.leaves[group].ravel()
        starts = np.arange(len(group)) * self.leaves.shape[1] - 127
        for first in range(0, len(total), ROWS_AT_ONCE):
            rows = slice(first, first + ROWS_AT_ONCE)
            masks = ~np.zeros((len(total[rows]), len(group)), self.kept.dtype)
            for column, table in tables.items():
                masks &= table.take(ranges[column][rows], axis=0)
            masks &= -masks  # the lowest bit alone, whose exponent as a float is its place + 127
            exponents = masks.astype(np.float32).view(np.int32) >> 23
            total[rows] += leaves.take(exponents + starts).sum(axis=1)

    def _tables(self, group: np.ndarray) -> dict[int, np.ndarray]:
        """For each column in use, return the masks by range and tree. The last row is for a gap."""
        splits = np.flatnonzero(np.isin(self.tree, group))
        tree, column, kept = group.searchsorted(self.tree[splits]), self.column[splits], self.kept
        edges = np.cumsum([0, *(len(own) + 2 for own in self.thresholds)])
        masks = ~np.zeros((edges[-1], len(group)), kept.dtype)
        np.bitwise_and.at(masks, (edges[column] + self.rank[splits] + 1, tree), kept[splits])
        right = self.gap_goes_right[splits]
        np.bitwise_and.at(masks, (edges[column[right] + 1] - 1, tree[right]), kept[splits[right]])
        tables = {used: masks[edges[used] : edges[used + 1]] for used in np.unique(column).tolist()}
        for table in tables.values():
            np.bitwise_and.accumulate(table[:-1], axis=0, out=table[:-1])
        return tables


def _ranges(thresholds: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Count the thresholds below each value. A gap comes after the last range."""
    values = np.where(np.abs(values) <= ZERO, 0, values.astype(float))
    return np.where(np.isnan(values), len(thresholds) + 1, thresholds.searchsorted(values))


def _mask_type(sizes: np.ndarray) -> np.dtype:
    return np.min_scalar_type(2 ** int(sizes.max()) - 1)


def _laid_out(
    sizes: np.ndarray, lefts: np.ndarray, rights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each split's mask, and each leaf's place from the left.

    A child is a later split of its tree, or `~leaf`. As an index, that counts from the end of a
    row, so one row holds a tree's splits and its leaves.
    """
    most, trees = int(sizes.max()), np.arange(len(sizes))
    is_split = np.arange(most - 1) < sizes[:, None] - 1
    left, right = np.zeros((2, *is_split.shape), dtype=np.int64)
    left[is_split], right[is_split] = lefts, rights
    below = np.ones((len(sizes), 2 * most), dtype=np.uint64)  # the leaves under each node
    before = np.zeros_like(below)  # and those to its left
    for node in reversed(range(most - 1)):
        own = trees[is_split[:, node]]
        below[own, node] = below[own, left[own, node]] + below[own, right[own, node]]
    for node in range(most - 1):
        own = trees[is_split[:, node]]
        before[own, left[own, node]] = before[own, node]
        before[own, right[own, node]] = before[own, node] + below[own, left[own, node]]
    one, tree = np.uint64(1), np.nonzero(is_split)[0]
    on_left = ((one << below[tree, lefts]) - one) << before[tree, lefts]
    places = before[:, ::-1][:, :most][np.arange(most) < sizes[:, None]]
    return (~on_left).astype(_mask_type(sizes)), places.astype(np.int64)
