"""Fit one model cell on a prepared table's folds, as the harness would."""

import math
import time
from dataclasses import dataclass

import numpy as np

from jupyter_dsagent.measure.rounds import Curve, choose_rounds, cut, fit_watched
from jupyter_dsagent.runtime.cells import Cell, build_estimator
from jupyter_dsagent.runtime.estimators import final_estimator, library_of
from jupyter_dsagent.runtime.fitting import FittedModel, fit_estimator, seeded_globally

from .folds import Prepared


@dataclass(frozen=True)
class Fitted:
    unseen: np.ndarray  # out-of-fold predictions
    test: np.ndarray  # the mean of the fold models' predictions
    seconds: float  # of processor time, for fitting


def fit(source: str, search_rounds: bool, table: Prepared) -> Fitted:
    problem = table.problem
    steps = [build_estimator([Cell("model/tried", source)], problem.seed) for _ in table.folds]
    curves = [Curve(0, math.inf) for _ in steps]
    started = time.process_time()
    for step, fold, curve in zip(steps, table.folds, curves, strict=True):
        if library_of(step) == "catboost":
            final_estimator(step).set_params(thread_count=1)
        with seeded_globally(problem.seed):
            if search_rounds:
                fit_watched(step, fold.train, fold.valid, curve)
            else:
                fit_estimator(step, fold.train)
    seconds = time.process_time() - started
    unseen, tests = np.zeros((len(table.truth), problem.width)), []
    for step, fold, curve in zip(steps, table.folds, curves, strict=True):
        if search_rounds:
            cut(step, min(choose_rounds(curves), len(curve.losses)))
        seen = np.unique(fold.train.y) if problem.is_classification else None
        model = FittedModel("model/tried", step, problem, seen)
        unseen[fold.positions] = model.predict(fold.valid.X)
        tests.append(model.predict(fold.test))
    return Fitted(unseen, np.mean(tests, axis=0), seconds)
