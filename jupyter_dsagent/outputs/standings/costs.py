"""What following a model saves, where the ensemble cell says what errors cost."""

import numpy as np

from ...ensemble.rows import Scored
from ...plans.ensemble_cell import Costs
from ...record.blend import Blend, DecisionCounts, Estimate
from ...task.metrics.difference import jackknife
from ...task.table import Table


def policy_costs(outcome: DecisionCounts, costs: Costs) -> tuple[float, float, float]:
    """Return the cost per 1,000 rows of following the model, flagging nobody, and everybody."""
    return outcome.cost(costs), costs.fn * outcome.cases, costs.fp * (1000 - outcome.cases)


def row_costs(costs: Costs, truth: np.ndarray, flagged: np.ndarray) -> np.ndarray:
    """Return what each row's answer costs, times 1,000, so that a mean is per 1,000 rows."""
    return 1000 * (costs.fn * (truth > flagged) + costs.fp * (truth < flagged))[:, 0]


def saving(table: Table, blend: Blend) -> Estimate | None:
    """Return the saving per 1,000 rows against the cheaper of flagging nobody and everybody."""
    if not (blend.outcome and (costs := blend.spec.cost)):
        return None
    rows, decision = Scored.of(table), blend.decision
    flagged = decision.choose(decision.calibrate(rows.read(blend.predictions)), table.problem)
    model, nobody, everybody = policy_costs(blend.outcome, costs)
    simple = np.full_like(flagged, everybody < nobody)
    gains = row_costs(costs, rows.truth, simple) - row_costs(costs, rows.truth, flagged)
    value, (_, margin) = min(nobody, everybody) - model, mean_error(gains, rows.shares, rows.blocks)
    return Estimate(value, value - margin, value + margin)


def mean_error(values: np.ndarray, shares: np.ndarray, blocks: np.ndarray) -> tuple[float, float]:
    """Return a weighted mean's standard error, and the half-width of its 90% interval."""

    def means(rows: np.ndarray, counts: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            return counts @ (shares * values)[rows] / (counts @ shares[rows])

    return jackknife(means, blocks)
