"""Early stopping as a search: record each fold's curve, choose one count, and cut models to it."""

import inspect
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.special import gammaln, xlogy
from sklearn.pipeline import Pipeline
from sklearn.utils.class_weight import compute_sample_weight

from ..runtime.estimators import (
    BOOSTERS,
    final_estimator,
    library_of,
    sees_plain_target,
    value_of,
)
from ..runtime.fitting import Rows, fit_estimator

# Patience in rounds is this over the learning rate: slow learners get longer to improve.
PATIENCE = 2.0
MIN_PATIENCE = 20
MIN_ROUNDS = 5
LEAST_ROUNDS_SHARE = 0.5  # of a fold's seconds, which binning a wide table can use up before them
# Shares of the loss. A fold that gains less than the first within its patience stops; the count is
# the least that comes within the second of the best; and a gain under the third is not worth
# fitting a fold again that stopped too soon.
SLOW_GAIN = 1e-3
NEGLIGIBLE_GAIN = 3e-4
REFIT_GAIN = 3e-3
CATBOOST_COLUMN_KINDS = ("cat_features", "text_features", "embedding_features")
# These report a score that does not fall as their chances improve.
NO_LOSS = ("binary:hinge", "binary:logitraw")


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
            nonlocal best, deadline
            if not self.losses:
                deadline = max(deadline, time.monotonic() + LEAST_ROUNDS_SHARE * self.seconds)
            self.losses.append(loss)
            rounds = len(self.losses)
            if loss < self.losses[best] - SLOW_GAIN * abs(self.losses[best]):
                best = rounds - 1
            self.out_of_time = rounds >= MIN_ROUNDS and time.monotonic() > deadline
            return self.out_of_time or (rounds - best > patience and rounds >= self.min_rounds)

        return is_done


def has_searchable_rounds(step: Any, chosen: Mapping[str, Any]) -> bool:
    """Say whether a trial leaves the count open, and a cut fit would equal a shorter one."""
    if library_of(step) not in BOOSTERS or not sees_plain_target(step):
        return False
    chosen = {name.rpartition("__")[2]: value for name, value in chosen.items()}
    given = (booster := final_estimator(step)).get_params() | chosen
    objective = value_of("objective", given)
    if value_of("n_estimators", chosen) or callable(objective) or objective in NO_LOSS:
        return False
    if library_of(step) == "catboost":
        # Its defaults for these depend on the number of rounds.
        needed = ["learning_rate", "leaf_estimation_iterations"]
        needed += ["max_ctr_complexity"] if given.get("cat_features") else []
        return all(value_of(name, given) for name in needed)
    # DART rescales its earlier trees, a linear booster has none, and a forest's are no rounds.
    is_forest = any(kind.__name__.startswith("XGBRF") for kind in type(booster).__mro__)
    return not is_forest and value_of("boosting_type", given) not in ("dart", "gblinear", "rf")


def fit_watched(step: Any, rows: Rows, valid: Rows, curve: Curve) -> None:
    """Fit a booster until its objective's loss on the validation rows has stopped falling.

    A metric that the cell names is set aside: it may be a gain, or too coarse to choose by.
    """
    booster = final_estimator(step)
    while isinstance(step, Pipeline):
        if len(step) > 1:
            encoder = step[:-1]
            rows = replace(rows, X=encoder.fit_transform(rows.X, rows.y))
            valid = replace(valid, X=encoder.transform(valid.X))
        step = step[-1]
    valid = _weighted_as_in_training(booster, rows, valid)
    rate = value_of("learning_rate", booster.get_params()) or 0.1
    least, is_done = _least_loss(booster, valid), curve.watcher(rate)
    match library_of(booster):
        case "lightgbm":
            _fit_lightgbm(booster, rows, valid, lambda loss: is_done(loss - least))
        case "xgboost":
            _fit_xgboost(booster, rows, valid, lambda loss: is_done(loss - least))
        case "catboost":
            patience = max(_patience(rate), curve.min_rounds // 3)
            curve.losses = [loss - least for loss in _fit_catboost(booster, rows, valid, patience)]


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


def _weighted_as_in_training(booster: Any, rows: Rows, valid: Rows) -> Rows:
    """A booster that favours a class would else seem to worsen from its first round on."""
    if library_of(booster) == "catboost" or not hasattr(booster, "predict_proba"):
        return valid  # CatBoost does so itself
    given, counts = booster.get_params(), np.bincount(rows.y)
    by_class = np.ones(len(counts))
    if len(counts) == 2:
        by_class[1] = given.get("scale_pos_weight") or 1
    if library_of(booster) == "lightgbm":
        if len(counts) == 2 and value_of("is_unbalance", given):
            by_class[1] = counts[0] / counts[1]
        by_class *= (
            np.bincount(rows.y, compute_sample_weight(booster.class_weight, rows.y)) / counts
        )
    if (by_class == 1).all():
        return valid
    own = 1 if valid.weights is None else valid.weights
    return replace(valid, weights=own * by_class[valid.y.astype(int)])


def _least_loss(booster: Any, valid: Rows) -> float:
    """Return what a booster reports for perfect predictions, since gains are shares of the rest."""
    given, y = booster.get_params(), valid.y
    match value_of("objective", given):
        case "poisson" | "Poisson":
            losses = y - xlogy(y, y)
        case "count:poisson":
            losses = y - xlogy(y, y) + gammaln(y + 1)
        case "gamma":
            losses = 1 + np.log(np.where(y > 0, y, 1))
        case "tweedie" | "reg:tweedie" if (power := given.get("tweedie_variance_power", 1.5)) > 1:
            losses = y ** (2 - power) / ((2 - power) * (power - 1))
        case _:
            return 0.0
    return float(np.average(losses, weights=valid.weights))


IsDone = Callable[[float], bool]


def _fit_lightgbm(booster: Any, rows: Rows, valid: Rows, is_done: IsDone) -> None:
    from lightgbm import LGBMModel
    from lightgbm.callback import EarlyStopException

    def after_round(env: Any) -> None:
        if is_done(env.evaluation_result_list[0][2]):
            raise EarlyStopException(env.iteration, env.evaluation_result_list)

    watched: dict[str, Any] = {"eval_X": valid.X, "eval_y": valid.y}
    if "eval_X" not in inspect.signature(LGBMModel.fit).parameters:  # before 4.7
        watched = {"eval_set": [(valid.X, valid.y)]}
    booster.set_params(metric=None)
    fit_estimator(
        booster, rows, callbacks=[after_round], eval_sample_weight=[valid.weights], **watched
    )


def _fit_xgboost(booster: Any, rows: Rows, valid: Rows, is_done: IsDone) -> None:
    from xgboost.callback import TrainingCallback

    class Watch(TrainingCallback):
        def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
            return is_done(next(iter(evals_log["validation_0"].values()))[-1])

    own = booster.callbacks
    booster.set_params(callbacks=[*(own or ()), Watch()], eval_metric=None)
    if booster.get_params().get("disable_default_eval_metric"):
        booster.set_params(disable_default_eval_metric=False)
    watched = {"eval_set": [(valid.X, valid.y)], "sample_weight_eval_set": [valid.weights]}
    fit_estimator(booster, rows, verbose=False, **watched)
    booster.callbacks = own


def _fit_catboost(booster: Any, rows: Rows, valid: Rows, patience: int) -> list[float]:
    from catboost import Pool

    given = booster.get_params()
    if given.keys() & {"eval_metric", "custom_metric", "custom_loss"}:
        # It cannot unset a parameter, so these are given their defaults.
        by_classes = "Logloss" if rows.y.max() < 2 else "MultiClass"
        usual = by_classes if hasattr(booster, "predict_proba") else "RMSE"
        booster.set_params(eval_metric=value_of("objective", given) or usual)
        booster.set_params(**{name: [] for name in given.keys() & {"custom_metric", "custom_loss"}})
    kinds = {name: given.get(name) for name in CATBOOST_COLUMN_KINDS}
    pool = Pool(valid.X, valid.y, weight=valid.weights, **kinds)
    # A callback is handed the whole history in every round, which soon outweighs the fitting.
    watched = {"eval_set": pool, "use_best_model": False, "early_stopping_rounds": patience}
    fit_estimator(booster, rows, **watched)
    return next(iter(booster.get_evals_result()["validation"].values()))


def _patience(learning_rate: float) -> int:
    return max(MIN_PATIENCE, round(PATIENCE / learning_rate))
