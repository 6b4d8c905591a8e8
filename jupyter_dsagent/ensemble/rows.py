"""The out-of-fold rows that an ensemble is fitted on, in blocks that can be resampled."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..task.metrics.difference import row_blocks, sampled_rows
from ..task.metrics.metric import Metric
from ..task.table import Table

# Weights and thresholds are a handful of numbers, which more rows would not change.
MOST_ROWS = 100_000
MOST_VALUES = 400_000


@dataclass(frozen=True, eq=False)
class Scored:
    metric: Metric
    places: np.ndarray  # positions in a Result's predictions
    truth: np.ndarray
    weights: np.ndarray | None
    blocks: np.ndarray  # rows of one group, or close in time, share a block
    units: np.ndarray | None = None  # a column of exposures
    refines_weights: bool = False

    @classmethod
    def of(cls, table: Table, most: int | None = None) -> "Scored":
        most = most or min(MOST_ROWS, max(MOST_VALUES // table.problem.width, MOST_ROWS // 10))
        places = sampled_rows(len(table.split.rows), most)
        rows = table.split.rows[places]
        weights = None if table.weights is None else table.weights[rows]
        exposure = table.problem.exposure
        units = table.X[[exposure]].to_numpy(dtype=float)[rows] if exposure else None
        truth, blocks = table.truth[rows], row_blocks(table, rows)
        return cls(table.metric, places, truth, weights, blocks, units, table.refines_weights)

    @property
    def shares(self) -> np.ndarray:
        """The weights, scaled to a mean of 1."""
        weights = self.weights
        return np.ones(len(self.truth)) if weights is None else weights / (weights.mean() or 1)

    def read(self, predictions: np.ndarray | None) -> np.ndarray:
        """Return these rows of a Result's predictions."""
        assert predictions is not None
        return predictions if len(predictions) == len(self.places) else predictions[self.places]

    def where(self, mask: np.ndarray) -> "Scored":
        columns = self.places, self.truth, self.weights, self.blocks, self.units
        taken: list[Any] = [None if column is None else column[mask] for column in columns]
        return replace(Scored(self.metric, *taken), refines_weights=self.refines_weights)
