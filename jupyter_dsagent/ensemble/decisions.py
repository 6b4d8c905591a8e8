"""Fit what follows the blend on out-of-fold predictions: calibration, labels and intervals."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize_scalar

from ..plans.ensemble_cell import EnsembleSpec
from ..record.blend import DecisionCounts
from ..runtime.decision import Band, Decision
from ..runtime.errors import DSAgentError
from ..task.kinds import by_kind
from ..task.table import Table
from .ordinal import ordinal_decision
from .rows import Scored
from .stacking import can_stack
from .thresholds import fit_class_weights, fit_thresholds

USUAL_COVERAGE = 0.9
ROWS_PER_BAND = 150
MOST_BANDS = 10
CALIBRATION_ROWS = 10_000
# Twice the gain in log likelihood that one more parameter gives by luck 5% of the time.
LUCKY_GAIN = 3.84
SETTING_KINDS = {
    "threshold": ("binary", "multilabel"),
    "cost": ("binary",),
    "precision": ("binary",),
    "recall": ("binary",),
    "calibrate": ("binary", "multiclass", "multilabel"),
    "interval": ("regression",),
}


@by_kind
def check_settings(spec: EnsembleSpec, table: Table) -> None:
    problem = table.problem
    if spec.rows is not None and not table.split.refits:
        raise DSAgentError(
            "`rows` limits a final fit, and this model averages its fold models instead. Remove "
            "it, or set `sample` in the task."
        )
    if spec.calibrate is not None and table.metric.has_cuts:
        raise DSAgentError("Under kappa, an ordinal task is always calibrated. Remove `calibrate`.")
    if spec.finish == "stack" and not can_stack(table):
        raise DSAgentError(
            "`finish: stack` suits a regression on rows that is scored by squared errors, on the "
            "scale that its models learn, with no constraint or exposure. Remove it, and the "
            "weights will be greedy."
        )
    for name, kinds in SETTING_KINDS.items():
        if getattr(spec, name) is not None and problem.kind not in kinds:
            raise DSAgentError(
                f"`{name}` applies to a {' or '.join(kinds)} task, and this one is "
                f"{problem.kind}. Remove it."
            )


def fit_decision(rows: Scored, predictions: np.ndarray, spec: EnsembleSpec) -> Decision:
    kind = rows.metric.problem.kind
    if kind == "regression":
        decision = Decision(shifts=_shifts(rows, predictions))
        pairs = zip(rows.truth.T, decision.calibrate(predictions).T, strict=True)
        bands = tuple(_band(*pair, spec.interval or USUAL_COVERAGE) for pair in pairs)
        return replace(decision, bands=bands)
    if rows.metric.has_cuts:
        return ordinal_decision(rows, predictions)
    calibrates = rows.metric.reads == "chances" if spec.calibrate is None else spec.calibrate
    decision = Decision(_temperatures(rows, predictions) if calibrates else ())
    chances = decision.calibrate(predictions)
    if kind == "multiclass":
        return replace(decision, class_weights=fit_class_weights(rows, chances))
    return replace(decision, thresholds=fit_thresholds(rows, chances, spec))


def outcome_of(rows: Scored, predictions: np.ndarray, decision: Decision) -> DecisionCounts | None:
    problem = rows.metric.problem
    if problem.kind != "binary":
        return None
    flagged = decision.choose(decision.calibrate(predictions), problem)
    cells = (2 * rows.truth + flagged)[:, 0].astype(int)
    _, false_alarms, missed, caught = 1000 * np.bincount(cells, rows.shares, 4) / len(cells)
    return DecisionCounts(float(caught), float(false_alarms), float(missed))


def check_reached(spec: EnsembleSpec, outcome: DecisionCounts | None) -> None:
    for name in ("precision", "recall"):
        wanted = getattr(spec, name)
        if outcome and wanted and getattr(outcome, name) < wanted - 1e-9:
            raise DSAgentError(
                f"No threshold gives a {name} of {wanted:g}; the most that this ensemble reaches "
                f"is {getattr(outcome, name):.3f}. Ask for less."
            )


def _shifts(rows: Scored, predictions: np.ndarray) -> tuple[float, ...]:
    """Models of a quantile follow their own rows too closely, and so cover too few new ones."""
    problem = rows.metric.problem
    # A shift would end the proportion between a total and its exposure.
    if problem.quantile is None or problem.exposure:
        return ()
    shifts = []
    for errors in (rows.truth - predictions).T:
        order = np.argsort(errors)
        covered = np.cumsum(rows.shares[order])
        shifts.append(
            float(errors[order[np.searchsorted(covered, problem.quantile * covered[-1])]])
        )
    return tuple(shifts)


def _temperatures(rows: Scored, predictions: np.ndarray) -> tuple[float, ...]:
    taken = slice(None, None, 1 + len(predictions) // CALIBRATION_ROWS)
    truth, chances, shares = rows.truth[taken], predictions[taken], rows.shares[taken]
    pairs = zip(np.hsplit(truth, truth.shape[1]), np.hsplit(chances, truth.shape[1]), strict=True)
    found = tuple(_temperature(rows, *pair, shares) for pair in pairs)
    return () if set(found) == {1.0} else found


def _temperature(rows: Scored, truth: np.ndarray, chances: np.ndarray, shares: np.ndarray) -> float:
    def loss(temperature: float) -> float:
        return shares @ rows.metric.losses(truth, Decision((temperature,)).calibrate(chances))

    best = minimize_scalar(loss, bounds=(0.5, 4), options={"xatol": 0.01})
    return round(float(best.x), 2) if 2 * (loss(1.0) - best.fun) > LUCKY_GAIN else 1.0


def _band(actual: np.ndarray, values: np.ndarray, coverage: float) -> Band:
    """Take conformal quantiles of the errors, separately for small and large predictions."""
    count = int(np.clip(len(values) // ROWS_PER_BAND, 1, MOST_BANDS))
    parts = np.array_split(np.argsort(values, kind="stable"), count)
    tails = [(1 - coverage) / 2, (1 + coverage) / 2]
    errors = actual - values
    below, above = np.transpose([np.quantile(errors[p], tails, method="weibull") for p in parts])
    return Band(
        tuple(float(np.median(values[part])) for part in parts),
        tuple(np.minimum(below, 0).tolist()),
        tuple(np.maximum(above, 0).tolist()),
        floor=0.0 if actual.min() >= 0 else -np.inf,
    )
