"""Early stopping as a search: record each fold's curve, choose one count, and cut models to it."""

import inspect
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from ..runtime.cells import final_estimator
from ..runtime.fitting import Rows, fit_estimator

BOOSTERS = ("lightgbm", "xgboost", "catboost")
# Patience in rounds is this over the learning rate: slow learners get longer to improve.
PATIENCE = 2.0
MIN_PATIENCE = 20
MIN_ROUNDS = 5
# Shares of the loss. A fold that gains less than the first within its patience stops; the count is
# the least that comes within the second of the best; and a gain under the third is not worth
# fitting a fold again that stopped too soon.
SLOW_GAIN = 1e-3
NEGLIGIBLE_GAIN = 3e-4
REFIT_GAIN = 3e-3


@dataclass
class Curve:
    """A fold's validation loss by round, which also decides when the fold has gone far enough."""

    min_rounds: int
    seconds: float
    losses: list[float] = field(default_factory=list)
    out_of_time: bool = False

    def watcher(self, learning_rate: float) -> Callable[[float], bool]:
        """Return a function that takes each round's loss and says whether to stop."""
        patience = _patience(learning_rate)
        deadline = time.monotonic() + self.seconds
        best = 0

        def is_done(loss: float) -> bool:
            nonlocal best
            self.losses.append(loss)
            rounds = len(self.losses)
            if loss < self.losses[best] * (1 - SLOW_GAIN):
                best = rounds - 1
            self.out_of_time = rounds >= MIN_ROUNDS and time.monotonic() > deadline
            return self.out_of_time or (rounds - best > patience and rounds >= self.min_rounds)

        return is_done


def library_of(step: Any) -> str:
    return type(final_estimator(step)).__module__.partition(".")[0]


def is_booster(step: Any) -> bool:
    """Say whether a model plan's rounds can be searched."""
    last = step.steps[-1][1] if isinstance(step, Pipeline) else step
    return last is final_estimator(step) and library_of(last) in BOOSTERS


def fit_watched(step: Any, rows: Rows, X: pd.DataFrame, y: np.ndarray, curve: Curve) -> None:
    """Fit a booster until its loss on `X` and `y` has stopped falling."""
    booster = final_estimator(step)
    if isinstance(step, Pipeline) and len(step) > 1:
        encoder = step[:-1]
        rows = replace(rows, X=encoder.fit_transform(rows.X, rows.y))
        X = encoder.transform(X)
    rate = booster.get_params().get("learning_rate") or 0.1
    match library_of(booster):
        case "lightgbm":
            _fit_lightgbm(booster, rows, (X, y), curve.watcher(rate))
        case "xgboost":
            _fit_xgboost(booster, rows, (X, y), curve.watcher(rate))
        case "catboost":
            patience = max(_patience(rate), curve.min_rounds // 3)
            curve.losses = _fit_catboost(booster, rows, (X, y), patience)


def choose_rounds(curves: Sequence[Curve]) -> int:
    """Return the one count that serves all folds best."""
    lengths = [len(curve.losses) for curve in curves]
    horizon = min(
        (len(curve.losses) for curve in curves if curve.out_of_time), default=max(lengths)
    )
    padded = [np.pad(curve.losses, (0, max(lengths)), "edge")[:horizon] for curve in curves]
    mean = np.mean(padded, axis=0)
    reached = mean[: min(lengths)]
    if reached.min() - mean.min() < REFIT_GAIN * abs(mean.min()):
        mean = reached
    good = mean <= mean.min() + NEGLIGIBLE_GAIN * abs(mean.min())
    return max(int(good.argmax()) + 1, min(MIN_ROUNDS, *lengths))


def cut(step: Any, rounds: int) -> None:
    """Shorten a fitted booster to what a fit of so many rounds would have given."""
    booster = final_estimator(step)
    match library_of(booster):
        case "lightgbm":
            trees = booster.booster_
            trees.model_from_string(trees.model_to_string(num_iteration=rounds))
            trees.best_iteration = 0
            booster.set_params(n_estimators=rounds)
        case "xgboost":
            booster.load_model(booster.get_booster()[:rounds].save_raw())
            booster.n_estimators = rounds
        case "catboost":
            booster.shrink(ntree_end=rounds)


Validation = tuple[Any, np.ndarray]
IsDone = Callable[[float], bool]


def _fit_lightgbm(booster: Any, rows: Rows, valid: Validation, is_done: IsDone) -> None:
    from lightgbm.callback import EarlyStopException

    def after_round(env: Any) -> None:
        if is_done(env.evaluation_result_list[0][2]):
            raise EarlyStopException(env.iteration, env.evaluation_result_list)

    # LightGBM 4.7 deprecates eval_set for eval_X and eval_y.
    is_recent = "eval_X" in inspect.signature(booster.fit).parameters
    watched = {"eval_X": valid[0], "eval_y": valid[1]} if is_recent else {"eval_set": [valid]}
    fit_estimator(booster, rows, callbacks=[after_round], **watched)


def _fit_xgboost(booster: Any, rows: Rows, valid: Validation, is_done: IsDone) -> None:
    from xgboost.callback import TrainingCallback

    class Watch(TrainingCallback):
        def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
            return is_done(next(iter(evals_log["validation_0"].values()))[-1])

    booster.callbacks = [Watch()]
    fit_estimator(booster, rows, eval_set=[valid], verbose=False)
    booster.callbacks = None


def _fit_catboost(booster: Any, rows: Rows, valid: Validation, patience: int) -> list[float]:
    # A callback is handed the whole history in every round, which soon outweighs the fitting.
    watched = {"eval_set": valid, "use_best_model": False, "early_stopping_rounds": patience}
    fit_estimator(booster, rows, **watched)
    return next(iter(booster.get_evals_result()["validation"].values()))


def _patience(learning_rate: float) -> int:
    return max(MIN_PATIENCE, round(PATIENCE / learning_rate))
