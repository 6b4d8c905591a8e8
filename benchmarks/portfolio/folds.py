"""A table as the model stage receives it: its folds, after the features that a search kept."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from benchmarks.quality.suite import SuiteTable
from jupyter_dsagent.api import start
from jupyter_dsagent.planners.recipes.features.arithmetic import all_combinations
from jupyter_dsagent.planners.recipes.models.shape import Shape, shape_of
from jupyter_dsagent.run.clock import Clock
from jupyter_dsagent.runtime.cells import Cell
from jupyter_dsagent.runtime.fitting import Rows, fit_step, model_inputs, target_rows
from jupyter_dsagent.runtime.problem import Problem
from jupyter_dsagent.settings import Options

FOLDS = 5
CORE_SECONDS = 50  # what a table twice the size has at the usual budget


class StoppedClock(Clock):
    """Lets every feature plan be tried, however busy the machine is."""

    def now(self) -> float:
        return 0.0

    def allow(self, seconds: float) -> float:
        return math.inf


@dataclass(frozen=True)
class Fold:
    train: Rows
    valid: Rows
    positions: np.ndarray  # of the validation rows
    test: pd.DataFrame


@dataclass(frozen=True)
class Prepared:
    shape: Shape
    problem: Problem
    folds: list[Fold]
    truth: np.ndarray
    test_truth: np.ndarray


def prepare(source: SuiteTable, most_rows: int) -> Prepared:
    """Take at most so many training rows and test rows, and the first of several targets."""
    target = source.target[0]
    train, test = (
        rows.sample(min(len(rows), most_rows), random_state=0)
        .sort_index()
        .drop(columns=source.target[1:])
        for rows in source.train_and_test(seed=0)
    )
    options = Options.of(
        metric=source.metric, folds=FOLDS, jobs=1, skip=("model", "tune"), progress="off"
    )
    run, _ = start(train, (target,), "", options, clock=StoppedClock())
    snapshot = run.next().snapshot()
    table, problem = snapshot.table, snapshot.table.problem
    trunk = snapshot.trunk.without(all_combinations.name)
    cells = [Cell(name, snapshot.plans[name].source) for name in trunk.names]
    rows = target_rows(table.X, table.truth, None, problem, 0)
    if problem.is_classification:
        test = test[test[target].isin(train[target])]
    later = run.model.schema_.conform(test)
    folds = [_fold(cells, rows, *positions, later, problem) for positions in table.split.folds]
    shape = replace(shape_of(folds[0].train.X, snapshot), core_seconds=CORE_SECONDS)
    return Prepared(shape, problem, folds, rows.y, problem.encode(test[[target]])[:, 0])


def _fold(
    cells: list[Cell],
    rows: Rows,
    train: np.ndarray,
    valid: np.ndarray,
    test: pd.DataFrame,
    problem: Problem,
) -> Fold:
    taught, scored = rows.take(train), rows.take(valid)
    for cell in cells:
        step, taught = fit_step(cell, taught, problem)
        scored, test = replace(scored, X=step.transform(scored.X)), step.transform(test)
    taught, scored = (replace(part, X=model_inputs(part.X, problem)) for part in (taught, scored))
    return Fold(taught, scored, valid, model_inputs(test, problem))
