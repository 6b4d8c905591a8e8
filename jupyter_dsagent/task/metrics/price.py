"""What a simpler, quicker or constrained model gives up against another, on the same rows."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from ...runtime.decision import Decision
from ..table import Table
from .difference import ONE_SIDED_LEVEL, paired_difference, row_blocks
from .metric import Metric

# Out-of-fold predictions, and the decision that follows them.
Answers = tuple[np.ndarray | None, Decision | None]


@dataclass(frozen=True)
class Price:
    """`lost` is positive where `score` is the worse, and has the 90% interval `low` to `high`."""

    score: float
    rival: float
    lost: float
    low: float
    high: float

    @classmethod
    def of(cls, table: Table, answers: Answers, rivals: Answers) -> "Price":
        metric, truth, weights = table.metric, table.scored_truth, table.scored_weights
        (own, decision), (other, others_decision) = answers, rivals
        assert own is not None
        assert other is not None
        blocks, decisions = row_blocks(table, table.split.rows), (decision, others_decision)
        gap = paired_difference(
            metric, truth, own, other, weights, blocks=blocks, decisions=decisions
        )
        score, lost = metric.score(truth, own, weights, decision), -metric.sign * gap.value
        margin = gap.error * float(stdtrit(max(blocks.max(), 1), ONE_SIDED_LEVEL))
        return cls(score, score - gap.value, lost, lost - margin, lost + margin)

    def in_words(self, metric: Metric) -> str:
        """Write it to follow "This costs"."""
        shown = metric.format
        return (
            f"{shown(self.lost + 0.0)} of {metric.name} (90% interval {shown(self.low)} to "
            f"{shown(self.high)}): {shown(self.score)} against {shown(self.rival)}"
        )
