"""Rows that nearly repeat each other, as one subject's do where no column names the subject.

Going out from a row, the distances to the others grow smoothly, unless it sits in a clump: then
they jump. Clumps flatter shuffled folds if the target is shared inside them and not beyond.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.neighbors import NearestNeighbors

from .signal import Evidence, TargetValues

FEWEST_ROWS = 50
ROWS_ASKED = 300
FEWEST_COLUMNS, MOST_COLUMNS = 2, 50
# Rows are alike by design in a column of fewer values.
FEWEST_VALUES = 16
LARGEST_CLUMP = 250
FEWEST_CLUMPS = 12
CLUMPS_PER_CLASS = 3
LEAST_JUMP = 1.2
CHANCE_OF_JUMP = 0.02
LEAST_SHARE = 0.3
LEAST_FLATTERY = 0.25
LOOSER = 2


@dataclass(frozen=True)
class NearCopies:
    share: float  # of the rows, that are in a clump
    size: int  # the rows in a typical clump


def find_near_copies(evidence: Evidence, names: list[str]) -> NearCopies | None:
    points = _points(evidence, names)
    if len(points) < FEWEST_ROWS or points.shape[1] < FEWEST_COLUMNS:
        return None
    if found := _clumps(points, evidence):
        return found
    steady = _steady(points)
    # Rows that agree in only a few columns share a setting, as in a designed experiment.
    are_most = max(FEWEST_COLUMNS, len(steady) / 2) < steady.sum() < len(steady)
    return _clumps(points[:, steady], evidence) if are_most else None


def _steady(points: np.ndarray) -> np.ndarray:
    """Mark the columns in which neighbours agree. What changes at each visit blurs the clumps."""
    search = NearestNeighbors(n_neighbors=2, algorithm="brute").fit(points)
    one, other = search.kneighbors(points[:ROWS_ASKED], return_distance=False).T
    gaps = np.abs(points[one] - points[other]).mean(axis=0)
    return gaps <= LOOSER * np.quantile(gaps, 0.25)


def _clumps(points: np.ndarray, evidence: Evidence) -> NearCopies | None:
    reach = int(np.clip(len(points) // FEWEST_CLUMPS, 8, LARGEST_CLUMP)) + 2
    search = NearestNeighbors(n_neighbors=reach + 1, algorithm="brute").fit(points)
    distances, neighbours = search.kneighbors(points[:ROWS_ASKED])
    # Among exact copies, a row need not come first in its own list.
    is_other = neighbours != np.arange(len(neighbours))[:, None]
    is_other[is_other.all(axis=1), -1] = False
    distances, neighbours = (each[is_other].reshape(-1, reach) for each in (distances, neighbours))
    copies = _copies(distances, points.shape[1])
    rows = np.flatnonzero(copies)
    if len(rows) < LEAST_SHARE * len(copies):
        return None
    size = int(np.median(copies[rows])) + 1
    inside, outside = neighbours[rows, 0], neighbours[rows, copies[rows]]
    for outcome in evidence.outcomes:
        # A few large clumps are the classes themselves.
        are_many = len(points) / size >= CLUMPS_PER_CLASS * len(outcome.labels)
        flattery = _agreement(outcome, rows, inside) - max(_agreement(outcome, rows, outside), 0)
        if are_many and flattery >= LEAST_FLATTERY + 1 / np.sqrt(len(rows)):
            return NearCopies(len(rows) / len(copies), size)
    return None


def _points(evidence: Evidence, names: list[str]) -> np.ndarray:
    """Return the sampled rows' measurements as ranks, so that no unit or outlier decides."""
    columns = (evidence.profile[name] for name in names)
    fine = [c.name for c in columns if c.role == "number" and c.distinct >= FEWEST_VALUES]
    numbers = pd.DataFrame({name: evidence.numbers(name) for name in fine[:MOST_COLUMNS]})
    return numbers.rank(pct=True).fillna(0.5).to_numpy()


def _copies(distances: np.ndarray, width: int) -> np.ndarray:
    """Return how many neighbours lie before each row's jump, or 0 where it has none.

    Among points scattered in d dimensions, k * d * log(distance k+1 / distance k) is exponential.
    """
    jumps = np.diff(np.log(np.maximum(distances, 1e-3)), axis=1)
    scaled = jumps * np.arange(1, jumps.shape[1] + 1)
    dimensions = np.log(2) / max(np.median(scaled), np.log(2) / width)
    surprise = np.where(jumps >= np.log(LEAST_JUMP), scaled * dimensions, 0)
    is_clear = surprise.max(axis=1) > np.log(jumps.shape[1] / CHANCE_OF_JUMP)
    # The widest jump, since clumps next to each other make lesser ones further out.
    widest = np.where(surprise > np.log(1 / CHANCE_OF_JUMP), jumps, 0).argmax(axis=1)
    return np.where(is_clear, widest + 1, 0)


def _agreement(outcome: TargetValues, rows: np.ndarray, others: np.ndarray) -> float:
    """1 where these pairs of rows have the same target, and 0 where they are as any two rows."""
    gaps = outcome.values[rows] - outcome.values[others]
    return float(1 - np.mean(gaps != 0 if outcome.labels else gaps**2) / (outcome.spread or 1))
