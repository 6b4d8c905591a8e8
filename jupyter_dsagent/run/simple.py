"""Measure the models that can be read in full, and fit each once on all rows."""

import pickle
from dataclasses import dataclass

import pandas as pd

from ..ensemble.decisions import fit_decision
from ..ensemble.rows import Scored
from ..measure.folds import Limits
from ..planners.recipes.models.proposals import SAMPLE_ROWS
from ..planners.recipes.models.shape import shape_of
from ..planners.recipes.models.simple import SIMPLE_RECIPES
from ..plans.plan import Plan, PlanPath
from ..record.blend import Blend
from ..record.snapshot import Snapshot
from ..runtime.errors import DSAgentError
from ..runtime.exposure import per_unit
from ..runtime.fitting import FittedModel, FittedPath, model_inputs
from ..task.metrics.difference import sampled_rows
from ..task.metrics.price import Price
from ..workers.threads import Threads
from .ensemble import fit_ensemble
from .evaluator import Evaluator
from .measuring import acting
from .probe import probe_for
from .snapshots import take_snapshot

MOST_COLUMNS = 300


@dataclass(frozen=True, eq=False)
class SimpleModel:
    path: PlanPath
    failure: str | None = None
    price: Price | None = None  # against the ensemble
    fits: tuple[tuple[FittedModel, pd.DataFrame], ...] = ()  # per target, with what it receives
    rows: pd.DataFrame | None = None  # the same rows, as the table has them


def simple_models(evaluator: Evaluator) -> list[SimpleModel]:
    """They become plans of the run. Where it has one of that name already, that one is used."""
    # The ensemble comes second, since its cell may name these plans.
    paths = _measured(evaluator, take_snapshot(evaluator))
    ensemble = fit_ensemble(evaluator).blend
    with acting(evaluator):
        return [_fitted(evaluator, path, ensemble) for path in paths]


def _measured(evaluator: Evaluator, snapshot: Snapshot) -> list[PlanPath]:
    if snapshot.task.horizon:
        raise DSAgentError(
            "`simple` does not apply to a forecast. The ranking holds its simple models, such as "
            "seasonal naive."
        )
    if (columns := snapshot.table.X.shape[1]) > MOST_COLUMNS:
        raise DSAgentError(
            f"Simple models take up to {MOST_COLUMNS} columns, and this table has {columns:,}. "
            "Leave some out with --ignore."
        )
    is_plain = "preprocess/base" in snapshot.plans
    steps = PlanPath(("preprocess/base",)) if is_plain else snapshot.trunk.before("features")
    paths, threads = [], Threads()
    with acting(evaluator):
        shape = shape_of(probe_for(evaluator, 0).input(steps, SAMPLE_ROWS), snapshot)
        try:
            for recipe in SIMPLE_RECIPES:
                path, design = steps.plus(recipe.name), recipe.design(shape)
                if recipe.name in snapshot.plans:
                    compiled, searches = evaluator.compile(path), False
                elif design is not None:
                    plan = Plan(recipe.name, design.source(shape), "built-in")
                    compiled, searches = evaluator.compile(path, plan), design.search_rounds
                else:
                    continue
                evaluator.record(evaluator.measure(compiled, Limits(), threads, searches))
                paths.append(path)
        finally:
            evaluator.dispatcher.stop(threads.close())
    return paths


def _fitted(evaluator: Evaluator, path: PlanPath, ensemble: Blend) -> SimpleModel:
    table, result = evaluator.table, evaluator.entry(path).result
    assert result is not None
    if result.failure is not None:
        return SimpleModel(path, result.failure)
    rows = Scored.of(table)
    decision = fit_decision(rows, rows.read(result.predictions), ensemble.spec)
    price = Price.of(
        table, (result.predictions, decision), (ensemble.predictions, ensemble.decision)
    )
    X = per_unit(table.X.take(sampled_rows(len(table.X))).reset_index(drop=True), table.problem)
    fits = []
    for [parts] in evaluator.harness.fits([evaluator.compile(path)], once=True)[0]:
        *steps, model = map(pickle.loads, parts)
        inputs = FittedPath(tuple(steps), model).transform(X)
        fits.append((model, model_inputs(inputs, table.problem)))
    return SimpleModel(path, None, price, tuple(fits), X)
