"""Where the ensemble's out-of-fold predictions go wrong."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...ensemble.rows import Scored
from ...record.snapshot import Snapshot
from ...runtime.schema import Schema
from ...tables.profile import ColumnProfile, profile_table
from ..markup.labels import amount, shown
from ..standings.costs import row_costs
from .columns import OTHER, levels, natural, outputs_shown
from .influence import blend_of

SEGMENT_LEVELS = 5
FEWEST_SEGMENT_ROWS = 20
# Dozens of segments are looked at, so one must stand out by more than usual.
CLEAR_EXCESS = 2.5
SAME_ROWS = 0.7


@dataclass(frozen=True, eq=False)
class Judged:
    """Out-of-fold predictions beside the truth: of all scored rows, or a large table's sample."""

    rows: Scored
    positions: np.ndarray  # in the table
    predictions: np.ndarray  # calibrated
    chosen: np.ndarray
    misses: np.ndarray  # per row: the cost, the share of wrong labels, or the absolute error
    has_costs: bool
    is_clustered: bool  # its rows come in groups or periods

    @classmethod
    def of(cls, snapshot: Snapshot) -> "Judged":
        table, blend = snapshot.table, blend_of(snapshot)
        rows, problem = Scored.of(table), table.problem
        predictions = blend.decision.calibrate(rows.read(blend.predictions))
        chosen = blend.decision.choose(predictions, problem)
        if blend.spec.cost:
            misses = row_costs(blend.spec.cost, rows.truth, chosen)[:, None]
        elif problem.is_classification:
            misses = chosen != rows.truth
        else:
            misses = np.abs(problem.decode(chosen) - problem.decode(rows.truth))
        positions, has_costs = table.split.rows[rows.places], blend.spec.cost is not None
        is_clustered = bool(table.scheme.group or table.scheme.time)
        return cls(
            rows, positions, predictions, chosen, misses.mean(axis=1), has_costs, is_clustered
        )

    @property
    def actual(self) -> np.ndarray:
        """The truth on the user's scale, with a column per output."""
        return natural(self.rows.metric.problem, self.rows.truth)

    @property
    def miss_name(self) -> str:
        if self.has_costs:
            return "cost per 1,000 rows"
        return "wrong answers" if self.rows.metric.problem.is_classification else "mean error"

    def miss_shown(self, miss: float) -> str:
        return amount(miss) if self.has_costs else outputs_shown(self.rows.metric.problem, miss)[0]

    def commonest_outputs(self, most: int) -> list[int]:
        is_classification = self.rows.metric.problem.is_classification
        order = np.argsort(-self.actual.mean(axis=0) * is_classification, kind="stable")
        return sorted(order[:most].tolist())

    def caveats(self, snapshot: Snapshot) -> Iterator[str]:
        """Say how the figures differ from a plain count of the table's rows."""
        if weight := snapshot.task.weight:
            yield f"Scores, rates, means and counts per 1,000 are weighted by {shown(weight)}."
        if len(self.positions) < len(snapshot.table.split.rows):
            yield f"They come from a sample of {len(self.positions):,} of the scored rows."

    def mean(self, values: np.ndarray, mask: np.ndarray | slice = slice(None)) -> float:
        shares = self.rows.shares[mask]
        return float(shares @ values[mask] / (shares.sum() or 1))

    def quantile(self, values: np.ndarray, share: float) -> float:
        order = np.argsort(values)
        totals = np.cumsum(self.rows.shares[order])
        return float(values[order[np.searchsorted(totals, share * totals[-1])]])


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
        groups = levels(*scored_values(snapshot, judged, name), SEGMENT_LEVELS)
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


def worst_rows(judged: Judged, count: int) -> np.ndarray:
    """Return the places in `judged` of the rows with the greatest loss."""
    losses = judged.rows.metric.losses(judged.rows.truth, judged.predictions)
    return np.argsort(-losses, kind="stable")[:count]


def scored_values(
    snapshot: Snapshot, judged: Judged, column: str
) -> tuple[pd.Series, ColumnProfile]:
    """Return any of the table's columns for the judged rows, with its profile."""
    table = snapshot.table
    frame = (table.X if column in table.X else table.frame)[[column]].take(judged.positions)
    frame = Schema.of(frame).conform(frame).reset_index(drop=True)
    return frame[column], snapshot.profile.get(column) or profile_table(frame)[column]
