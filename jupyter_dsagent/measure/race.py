"""Compare predictions on the smooth loss, and give up a path that has no real chance."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from ..record.result import Result
from ..task.metrics.difference import row_blocks
from ..task.table import Table

STANDARD_ERRORS = 2.0

_blocks: WeakKeyDictionary[Table, np.ndarray] = WeakKeyDictionary()


class GivenUp(Exception):
    """A path was left unfinished, through no fault of its code."""


@dataclass(frozen=True)
class Race:
    rival: Result
    margin: float  # the share by which a path's loss may exceed the rival's and still be of use

    def judge(self, table: Table, covered: np.ndarray, predictions: np.ndarray) -> None:
        """Raise `GivenUp` if the rows scored so far show a loss well beyond the margin."""
        assert self.rival.predictions is not None
        rival = _losses(table, self.rival.predictions[covered], covered)
        excess = _losses(table, predictions, covered) - rival
        if (
            excess.mean() - STANDARD_ERRORS * _error(table, excess, covered)
            > self.margin * rival.mean()
        ):
            raise GivenUp(f"On the first folds it was clearly behind {self.rival.path}.")


def mean_loss(table: Table, result: Result) -> float:
    return float(_losses(table, result.predictions).mean())


def lead(table: Table, new: Result, old: Result) -> float:
    """Return by how many standard errors `new` has the lower loss."""
    gains = _losses(table, old.predictions) - _losses(table, new.predictions)
    return float(gains.mean() / error) if (error := _error(table, gains)) > 0 else 0.0


def _losses(
    table: Table, predictions: np.ndarray | None, rows: np.ndarray | slice = slice(None)
) -> np.ndarray:
    assert predictions is not None
    losses = table.metric.losses(table.scored_truth[rows], predictions)
    weights = table.scored_weights
    return losses if weights is None else losses * weights[rows] / weights.mean()


def _error(table: Table, values: np.ndarray, rows: np.ndarray | slice = slice(None)) -> float:
    """Return the standard error of a mean. Rows of one group or period err together."""
    error = float(values.std() / np.sqrt(len(values)))
    if not (table.scheme.time or table.scheme.group):
        return error
    if table not in _blocks:
        _blocks[table] = row_blocks(table, table.split.rows)
    blocks = _blocks[table][rows]
    count = int(np.count_nonzero(np.bincount(blocks)))
    sums = np.bincount(blocks, values - values.mean())
    by_block = np.sqrt(count / max(count - 1, 1) * np.sum(sums**2)) / len(values)
    # A few blocks can agree by chance.
    return max(error, float(by_block))
