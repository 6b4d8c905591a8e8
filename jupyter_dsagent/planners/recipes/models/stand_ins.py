"""scikit-learn's boosted trees, in the place of a booster whose library does not load."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from . import trees
from .design import Design, ModelRecipe
from .objectives import leaf_rows
from .shape import Shape

SLOWEST_RATE = 0.04
SLOWNESS = 3  # against LightGBM, for each round


def in_scikit_learn(lightgbm: Callable[[Shape], Design], shape: Shape) -> Design | None:
    """Return trees of the same size. Their rounds are not searched, so they go a usual distance."""
    if shape.quantile and shape.is_constrained:
        return None  # its quantile loss sets each leaf anew, past any constraint
    design = lightgbm(shape)
    given = design.values["parameters"]
    rate = max(given["learning_rate"], SLOWEST_RATE)
    parameters = {
        "max_iter": math.ceil(shape.distance / rate),
        "learning_rate": rate,
        "max_leaf_nodes": given["num_leaves"],
        "min_samples_leaf": max(given["min_child_samples"], leaf_rows(shape)),
        "max_features": float(given["colsample_bytree"]),
        "l2_regularization": given["reg_lambda"],
        "early_stopping": False,
        **_loss(shape),
    }
    values = {
        **design.values,
        "parameters": parameters,
        "what": f"scikit-learn's boosted trees, with up to {given['num_leaves']} leaves each.",
        "why": "they stand in for a boosting library that did not load.",
    }
    return Design("stand_in", values, SLOWNESS * design.seconds)


def _loss(shape: Shape) -> dict[str, Any]:
    if shape.quantile:
        return {"loss": "quantile", "quantile": shape.quantile}
    # It has no Tweedie loss, and Poisson's also aims at the mean and allows zeros.
    return {"loss": "gamma" if shape.power == 2 else "poisson"} if shape.power else {}


def _recipe(name: str, lightgbm: Callable[[Shape], Design]) -> ModelRecipe:
    return ModelRecipe(name, "scikit-learn", partial(in_scikit_learn, lightgbm))


YARDSTICK_STAND_IN = _recipe("model/base", trees.yardstick)
STAND_INS = {
    "model/lightgbm": _recipe("model/boosted", trees.lightgbm),
    **dict.fromkeys(("model/deep", "model/xgboost"), _recipe("model/boosted_deep", trees.deep)),
    **dict.fromkeys(
        ("model/shallow", "model/catboost"), _recipe("model/boosted_shallow", trees.shallow)
    ),
}
