"""From measured paths to an ensemble: suggest one, preview one, and evaluate one in full."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from ..measure.race import mean_loss
from ..plans.ensemble_cell import EnsembleSpec, parse_costs
from ..record.blend import Blend, Member
from ..record.result import Result
from ..runtime.decision import Decision
from ..runtime.errors import DSAgentError
from ..runtime.model import Model
from ..settings import Options
from ..task.kinds import by_kind
from ..task.table import Table
from .ageing import aged, ageing
from .decisions import check_reached, check_settings, fit_decision, outcome_of
from .estimate import (
    NO_TRIES,
    Choice,
    Doubts,
    Tries,
    constant_guess,
    cross_fitted_coverage,
    cross_fitted_score,
    estimate,
)
from .rows import Scored
from .stacking import can_stack, stacked_weights, stacking_gains
from .thresholds import is_tuned
from .weights import Weigh, best_alone, cross_products, greedy_weights, mix, shortlist

MOST_PATHS = 8
LEAST_WEIGHT = 0.03
MOST_CANDIDATES = 100
# Luck is judged on all paths where they fit, since taking the best would hide some of it.
MOST_RIVALS = 500
MOST_RIVAL_VALUES = 20_000_000


@dataclass(frozen=True)
class Preview:
    score: float
    weights: tuple[float, ...]
    cost: float | None  # per 1,000 rows, where the spec has costs


def settings_from(table: Table, options: Options) -> EnsembleSpec:
    """Return what the options say of the ensemble, with no paths yet. Raises if they cannot be."""
    spec = EnsembleSpec((), finish=options.finish)
    if options.cost is not None:
        spec = replace(spec, cost=parse_costs(options.cost))
    elif is_tuned(table.metric) and table.problem.kind != "multiclass":
        spec = replace(spec, threshold="auto")
    check_settings(spec, table)
    return spec


def suggest(table: Table, results: Sequence[Result], options: Options) -> EnsembleSpec:
    """Choose a short ensemble from the current results, which come best first."""
    if not results:
        raise DSAgentError("No path has a score yet. See run.leaderboard for why they failed.")
    spec, paths = settings_from(table, options), [result.path for result in results]
    if spec.finish in ("equal", "best"):
        return replace(spec, paths=tuple(paths[: options.top if spec.finish == "equal" else 1]))
    rows = Scored.of(table)
    predictions = [rows.read(result.predictions) for result in results[:MOST_CANDIDATES]]
    products = cross_products(rows, predictions)
    if not options.no_stack and can_stack(table) and stacking_gains(products, len(rows.truth)):
        spec = replace(spec, finish="stack")
    kept = shortlist(products, MOST_PATHS, LEAST_WEIGHT, _weigher(spec, rows))
    return replace(spec, paths=tuple(paths[index] for index in kept))


def preview(table: Table, spec: EnsembleSpec, results: Sequence[Result]) -> Preview:
    """Score an ensemble quickly: on a large table, from a sample of the rows."""
    rows, _, weights, blended, decision = _mixed(table, spec, results)
    outcome = outcome_of(rows, blended, decision)
    return Preview(
        table.metric.score(rows.truth, blended, rows.weights, decision),
        tuple(weights.tolist()),
        outcome.cost(spec.cost) if outcome and spec.cost else None,
    )


@by_kind
def blend(
    table: Table,
    spec: EnsembleSpec,
    results: Sequence[Result],
    pool: Sequence[Result],
    tries: Tries = NO_TRIES,
) -> Blend:
    """Weigh one result per path of the spec.

    `pool` is every current result, best first. It and `tries` change only the estimate.
    """
    rows, predictions, weights, blended, decision = _mixed(table, spec, results)
    outcome = outcome_of(rows, blended, decision)
    check_reached(spec, outcome)
    every_row = mix(weights, [r.predictions for r in results if r.predictions is not None])
    score = _score(table, every_row, decision)
    sample_score = table.metric.score(rows.truth, blended, rows.weights, decision)
    luck = _luck(rows, spec, predictions, weights, pool, sample_score)
    growth = len(table.X) / table.split.train_rows
    change = ageing(table, results, weights, decision)
    when_new = estimate(
        rows, blended, decision, score, Doubts(luck, growth, change is not None, tries)
    )
    constant = table.metric.score(rows.truth, constant_guess(rows), rows.weights)
    members = [_member(table, *pair) for pair in zip(results, weights, strict=True)]
    singles = [*(_member(table, result, 0.0) for result in pool[:1]), *members]
    is_regression = table.problem.kind == "regression"
    return Blend(
        spec,
        tuple(members),
        decision,
        every_row,
        score,
        best_single=max(singles, key=lambda member: table.metric.sign * member.score),
        constant=constant,
        estimate=aged(when_new, change, table.metric, constant) if change else when_new,
        before_ageing=when_new if change else None,
        outcome=outcome,
        coverage=cross_fitted_coverage(rows, blended, spec) if is_regression else None,
    )


def decision_alone(table: Table, predictions: np.ndarray) -> Decision | None:
    """Return the rule by which one path's chances become labels, where the metric reads those.

    A path is scored under it everywhere, whatever an ensemble cell says of thresholds.
    """
    if table.metric.reads != "labels":
        return None
    rows = Scored.of(table)
    return fit_decision(rows, rows.read(predictions), EnsembleSpec(()))


def score_holdout(table: Table, model: Model) -> float:
    """Score a fitted model on the rows that `--holdout` kept untouched."""
    frame = table.holdout
    assert frame is not None
    truth = table.problem.encode(frame[list(table.problem.targets)])
    weights = None if table.task.weight is None else frame[table.task.weight].to_numpy(float)
    decision = (model.decision or Decision()).uncalibrated
    return table.metric.score(truth, predictions_of(model, frame), weights, decision)


def predictions_of(model: Model, X: pd.DataFrame) -> np.ndarray:
    """Return a model's calibrated predictions, laid out as a Result's are."""
    problem = model.problem_
    if problem.order:
        return model._calibrated(X)
    if not problem.is_classification:
        return problem.encode(pd.DataFrame(model.predict(X)))
    chances = model.predict_proba(X)
    if problem.kind == "binary":
        return chances[:, [problem.classes[0].index(problem.positive[0])]]
    return chances


def _mixed(
    table: Table, spec: EnsembleSpec, results: Sequence[Result]
) -> tuple[Scored, list[np.ndarray], np.ndarray, np.ndarray, Decision]:
    """Return the rows used, each result's predictions, their weights and mix, and its decision."""
    check_settings(spec, table)
    rows = Scored.of(table)
    predictions = [rows.read(result.predictions) for result in results]
    weights = _weights(table, rows, results, predictions, spec)
    blended = mix(weights, predictions)
    return rows, predictions, weights, blended, fit_decision(rows, blended, spec)


def _weights(
    table: Table,
    rows: Scored,
    results: Sequence[Result],
    predictions: Sequence[np.ndarray],
    spec: EnsembleSpec,
) -> np.ndarray:
    if spec.weights is not None:
        return np.array(spec.weights) / sum(spec.weights)
    if spec.finish == "equal" or len(predictions) == 1:
        return np.full(len(predictions), 1 / len(predictions))
    if spec.finish == "best":
        # As the ranking orders them.
        places = [
            (table.metric.sign * _member(table, each, 0).score, -mean_loss(table, each))
            for each in results
        ]
        return np.eye(len(places))[places.index(max(places))]
    # Whole percentages, so that typing the weights shown gives the same model.
    totals = np.cumsum(_weigher(spec, rows)(cross_products(rows, predictions)))
    return np.diff(np.round(100 * totals), prepend=0) / 100


def _weigher(spec: EnsembleSpec, rows: Scored) -> Weigh:
    stacked = partial(stacked_weights, rows=len(rows.truth))
    return stacked if spec.finish == "stack" else greedy_weights


def _luck(
    rows: Scored,
    spec: EnsembleSpec,
    predictions: Sequence[np.ndarray],
    weights: np.ndarray,
    pool: Sequence[Result],
    score: float,
) -> float:
    """Return by how much a score flatters.

    Whoever chose the paths had seen every score, so they are taken to be no better than what
    choosing afresh from the whole pool achieves on held-out rows.
    """
    if rows.blocks.max() == 0:
        return 0.0
    weigh = _weigher(spec, rows) if np.count_nonzero(weights) > 1 else best_alone
    is_fixed = spec.weights is not None or spec.finish == "equal"
    own = cross_products(rows, predictions)
    choices = [Choice(predictions, own, (lambda _: weights) if is_fixed else weigh)]
    if len(pool) > 1:
        most = np.clip(MOST_RIVAL_VALUES // predictions[0].size, MOST_CANDIDATES, MOST_RIVALS)
        tried = [rows.read(result.predictions) for result in pool[:most]]
        choices.append(Choice(tried, cross_products(rows, tried), weigh))
    gaps = (rows.metric.sign * (score - cross_fitted_score(rows, each, spec)) for each in choices)
    return max(0.0, *gaps)


def _member(table: Table, result: Result, weight: float) -> Member:
    assert result.predictions is not None
    decision = decision_alone(table, result.predictions)
    return Member(result.path, float(weight), _score(table, result.predictions, decision))


def _score(table: Table, predictions: np.ndarray, decision: Decision | None) -> float:
    return table.metric.score(table.scored_truth, predictions, table.scored_weights, decision)
