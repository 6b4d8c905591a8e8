"""Copy, seed and set up a plan's estimator, allowing for the habits of the boosting libraries."""

import copy
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline

BOOSTERS = ("lightgbm", "xgboost", "catboost")
TREES = (*BOOSTERS, "sklearn.ensemble", "sklearn.tree")
SEEDS = ("random_state", "random_seed", "seed")
# Names of one parameter. Given two of them, CatBoost raises and the others ignore one.
SYNONYMS = tuple(
    frozenset(names.split())
    for names in (
        "n_estimators iterations num_boost_round num_trees num_tree num_iterations num_iteration "
        "n_iter num_round num_rounds nrounds max_iter",
        "learning_rate eta shrinkage_rate",
        "boosting_type boosting boost booster",
        "objective loss_function objective_type application app loss",
        "max_depth depth",
        "num_leaves max_leaves num_leaf max_leaf max_leaf_nodes",
        "min_child_samples min_data_in_leaf min_data_per_leaf min_data min_samples_leaf",
        "min_child_weight min_sum_hessian_in_leaf min_sum_hessian_per_leaf min_sum_hessian "
        "min_hessian",
        "min_split_gain min_gain_to_split",
        "gamma min_split_loss",
        "reg_alpha lambda_l1 l1_regularization",
        "reg_lambda l2_leaf_reg lambda_l2 lambda l2_regularization",
        "subsample bagging_fraction sub_row bagging",
        "subsample_freq bagging_freq",
        "colsample_bytree feature_fraction sub_feature",
        "colsample_bylevel rsm",
        "colsample_bynode feature_fraction_bynode sub_feature_bynode",
        "max_bin border_count max_bins",
        "is_unbalance unbalance unbalanced_sets",
    )
)
# Trees hold the target or its square in too few digits to see a range under this share of it.
NARROW_RANGE = 1e-3


def final_estimator(step: Any) -> Any:
    """Return the estimator at the end of a model plan."""
    if isinstance(step, Pipeline):
        return final_estimator(step.steps[-1][1])
    if isinstance(step, TransformedTargetRegressor):
        return final_estimator(step.regressor)
    return step


def library_of(step: Any) -> str:
    return _library(final_estimator(step))


def is_regressor(step: Any) -> bool:
    return not (hasattr(step, "predict_proba") or hasattr(step, "decision_function"))


def sees_plain_target(step: Any) -> bool:
    """Say whether the final estimator is fitted on the target as it is."""
    if isinstance(step, Pipeline):
        return sees_plain_target(step.steps[-1][1])
    return not isinstance(step, TransformedTargetRegressor)


def unfitted_copy(step: Any, seed: int) -> Any:
    """Clone a step, and give the seed to each part of it that has none."""
    originals = [_make_clonable(model) for model in _catboost_models(step)]
    try:
        step = clone(step, safe=False)
    except RuntimeError:  # a constructor copies its lists, which `clone` takes for a fault
        step = copy.deepcopy(step)
    for model in originals:  # they may be the notebook's own
        vars(model).pop("__sklearn_clone__", None)
    for model in _catboost_models(step):
        given = _make_clonable(model).get_params()  # only those that its constructor was given
        if given.keys().isdisjoint({"random_seed", "random_state"}):
            model.set_params(random_state=seed)
        if given.keys().isdisjoint({"allow_writing_files", "train_dir"}):
            model.set_params(allow_writing_files=False)
    unseeded = {
        name: seed
        for name, value in _parameters(step).items()
        if name.rpartition("__")[2] in SEEDS and value is None
    }
    if unseeded:
        step.set_params(**unseeded)
    return step


def set_parameter(step: Any, name: str, value: Any) -> None:
    """Set a parameter of a named part, as in `part__name`, or else of the final estimator."""
    part, _, own_name = name.rpartition("__")
    parts = _parameters(step)
    owner, name = (parts[part], own_name) if part in parts else (final_estimator(step), name)
    in_use = spellings(name) & owner.get_params().keys() if _library(owner) in BOOSTERS else ()
    owner.set_params(**dict.fromkeys(in_use or [name], value))


def spellings(name: str) -> frozenset[str]:
    """Return all that the boosting libraries call a parameter."""
    return next((names for names in SYNONYMS if name in names), frozenset({name}))


def value_of(name: str, parameters: Mapping[str, Any]) -> Any:
    """Return a booster's parameter under any of its names. Those given last override defaults."""
    values = [value for key, value in parameters.items() if key in spellings(name)]
    return next((value for value in reversed(values) if value is not None), None)


def target_origin(step: Any, y: np.ndarray) -> float:
    """Return what to take off a target such as 1.7e9 ± 10, so that trees can tell its values apart.

    It keeps its sign, which some objectives need.
    """
    is_trees = type(final_estimator(step)).__module__.startswith(TREES) and sees_plain_target(step)
    nearest, span = y[np.abs(y).argmin()], np.ptp(y)
    is_narrow = 0 < span < NARROW_RANGE * abs(nearest)
    return float(nearest - np.sign(nearest) * span) if is_trees and is_narrow else 0.0


@contextmanager
def without_false_alarms() -> Iterator[None]:
    """LightGBM 4.6 makes up names for an array's columns, and then misses them when it predicts."""
    if not getattr(sys.modules.get("lightgbm"), "__version__", "").startswith("4.6."):
        yield
        return
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X does not have valid feature names")
        yield


def _library(estimator: Any) -> str:
    """Return the booster that an estimator is or extends, or else the package of its class."""
    packages = [kind.__module__.partition(".")[0] for kind in type(estimator).__mro__]
    return next((package for package in packages if package in BOOSTERS), packages[0])


def _parameters(step: Any) -> dict[str, Any]:
    return step.get_params() if hasattr(step, "get_params") else {}


def _catboost_models(step: Any) -> Iterator[Any]:
    parts = (step, *_parameters(step).values())
    return (part for part in parts if _library(part) == "catboost" and hasattr(part, "fit"))


def _make_clonable(model: Any) -> Any:
    """CatBoost copies its list and dict parameters, which `clone` takes for a broken constructor.

    The hook is on the object, so that it serves where a wrapper clones it, and is not pickled.
    """
    model.__sklearn_clone__ = partial(_clone_catboost, model)
    return model


def _clone_catboost(model: Any) -> Any:
    return _make_clonable(type(model)().set_params(**model.get_params()))
