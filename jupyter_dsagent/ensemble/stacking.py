"""A second level: a ridge regression on the paths' predictions, whose weights may be negative.

An average is never sharper than its members. Taking away a share of a model that smooths too much
undoes the smoothing that all of them have in common.
"""

import numpy as np

from ..task.table import Table
from .weights import greedy_weights

# The pull towards the greedy weights: that of so many rows, and a share of the loss at any size.
PULL_ROWS = 100
LEAST_PULL = 0.01
PARTS = 5
# Negative weights are harder to read, so they have to earn a share of the squared error for sure.
LEAST_GAIN = 0.005
STANDARD_ERRORS = 1.0


def can_stack(table: Table) -> bool:
    """A negative weight could give a chance or a count below 0, or break a constraint."""
    problem = table.problem
    is_plain = not (problem.signs or problem.exposure or table.task.horizon)
    # Only then are a blend's errors the blend of its members' errors.
    is_linear = table.metric.loss == ("squared log" if problem.transform else "squared")
    return problem.kind == "regression" and is_plain and is_linear


def stacked_weights(products: np.ndarray, rows: int) -> np.ndarray:
    """Return the weights, summing to 1, with the least squared error near the greedy ones."""
    start, total = greedy_weights(products), products.sum(axis=0)
    if (loss := start @ total @ start) <= 0:
        return start
    pull = PULL_ROWS / rows + LEAST_PULL
    sides = np.column_stack([pull * start, np.ones(len(start))])
    free, spread = np.linalg.solve(total / loss + pull * np.eye(len(start)), sides).T
    return free + spread * (1 - free.sum()) / spread.sum()


def stacking_gains(products: np.ndarray, rows: int) -> bool:
    """Say whether stacked weights clearly beat greedy ones on rows that neither was fitted on."""
    if len(products) < PARTS:
        return False
    greedy, stacked = np.empty((2, len(products)))
    for part in range(PARTS):
        held = np.arange(len(products)) % PARTS == part
        seen = products[~held]
        plain, signed = greedy_weights(seen), stacked_weights(seen, rows)
        greedy[held] = products[held] @ plain @ plain
        stacked[held] = products[held] @ signed @ signed
    gains = greedy - stacked
    error = gains.std(ddof=1) / np.sqrt(len(gains))
    return bool(gains.mean() > max(LEAST_GAIN * greedy.mean(), STANDARD_ERRORS * error))
