"""Where the ensemble's out-of-fold predictions go wrong."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...ensemble.rows import Scored
from ...record.snapshot import Snapshot
from ...runtime.schema import Schema
from .columns import OTHER, levels, natural
from .influence import blend_of

SEGMENT_LEVELS = 5
FEWEST_SEGMENT_ROWS = 20
# Dozens of segments are looked at, so one must stand out by more than usual.
CLEAR_EXCESS = 2.5
SAME_ROWS = 0.7
MOST_GROUPS = 12


@dataclass(frozen=True, eq=False)
class Judged:
    """Out-of-fold predictions beside the truth: of all scored rows, or a large table's sample."""

    rows: Scored
    positions: np.ndarray  # in the table
    predictions: np.ndarray  # calibrated
    chosen: np.ndarray
    misses: np.ndarray  # per row: the share of wrong labels, or the absolute error

    @classmethod
    def of(cls, snapshot: Snapshot) -> "Judged":
        table, blend = snapshot.table, blend_of(snapshot)
        rows, problem = Scored.of(table), table.problem
        predictions = blend.decision.calibrate(rows.read(blend.predictions))
        chosen = blend.decision.choose(predictions, problem)
        if problem.is_classification:
            misses = chosen != rows.truth
        else:
            misses = np.abs(problem.decode(chosen) - problem.decode(rows.truth))
        return cls(rows, table.split.rows[rows.places], predictions, chosen, misses.mean(axis=1))

    def mean(self, values: np.ndarray, mask: np.ndarray | slice = slice(None)) -> float:
        shares = self.rows.shares[mask]
        return float(shares @ values[mask] / (shares.sum() or 1))


@dataclass(frozen=True, eq=False)
class Segment:
    column: str
    level: str
    rows: np.ndarray  # a mask
    miss: float

    @property
    def share(self) -> float:
        return float(self.rows.mean())

    def repeats(self, other: "Segment") -> bool:
        return (self.rows & other.rows).sum() > SAME_ROWS * (self.rows | other.rows).sum()


def worst_segments(snapshot: Snapshot, judged: Judged, columns: Sequence[str]) -> list[Segment]:
    """Return each column's group of rows with the most mistakes, if it clearly has too many."""
    usual, spread = judged.mean(judged.misses), judged.misses.std()
    found = []
    for name in columns:
        groups = _groups(snapshot, judged, name, SEGMENT_LEVELS)
        clear = []
        for level in groups.categories.drop(OTHER, errors="ignore"):
            mask = np.asarray(groups == level)
            count, miss = int(mask.sum()), judged.mean(judged.misses, mask)
            luck = spread * np.sqrt(1 / count - 1 / len(mask))
            if count >= FEWEST_SEGMENT_ROWS and miss - usual > CLEAR_EXCESS * luck > 0:
                clear.append(Segment(name, level, mask, miss))
        found += sorted(clear, key=lambda segment: segment.miss)[-1:]
    found.sort(key=lambda segment: -segment.miss)
    return [each for at, each in enumerate(found) if not any(map(each.repeats, found[:at]))]


def scores_by(snapshot: Snapshot, judged: Judged, column: str) -> pd.DataFrame:
    """Score each group of a column, which need not be one that the model reads."""
    problem, rows = snapshot.table.problem, judged.rows
    decision = blend_of(snapshot).decision.uncalibrated
    actual, predicted = natural(problem, rows.truth), natural(problem, judged.predictions)
    groups = _groups(snapshot, judged, column, MOST_GROUPS)
    found = {}
    for level in groups.categories:
        mask = np.asarray(groups == level)
        part = rows.where(mask)
        found[level] = {
            "rows": mask.sum(),
            "score": rows.metric.score(
                part.truth, judged.predictions[mask], part.weights, decision
            ),
            "miss": judged.mean(judged.misses, mask),
            "actual": judged.mean(actual[:, 0], mask),
            "predicted": judged.mean(predicted[:, 0], mask),
        }
    return pd.DataFrame.from_dict(found, orient="index")


def worst_rows(judged: Judged, count: int) -> np.ndarray:
    """Return the places in `judged` of the rows with the greatest loss."""
    losses = judged.rows.metric.losses(judged.rows.truth, judged.predictions)
    return np.argsort(-losses, kind="stable")[:count]


def _groups(snapshot: Snapshot, judged: Judged, column: str, most: int) -> pd.Categorical:
    table = snapshot.table
    frame = (table.X if column in table.X else table.frame)[[column]].take(judged.positions)
    values = Schema.of(frame).conform(frame)[column].reset_index(drop=True)
    return levels(values, snapshot.profile.get(column), most)
