"""Point a booster at the task's own loss, and make it keep the task's constraints."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ..rendering import Code
from .design import Design
from .shape import Shape

# CatBoost starts a Poisson model from a rate of 1, and overshoots or crawls far from it.
CATBOOST_RATES = (0.02, 10)
SMOOTHED_ROUNDS, SMOOTHED_RATE = 400, 0.05
ROWS_IN_TAIL = 2  # that a leaf needs beyond its quantile
NOISY_LEAF = 20


def aiming(booster: Callable[[Shape], Design]) -> Callable[[Shape], Design | None]:
    """Return a recipe that gives None where the booster's library cannot serve the task."""
    return lambda shape: _aimed(booster(shape), shape) if shape.is_aimed else booster(shape)


def _aimed(design: Design, shape: Shape) -> Design | None:
    library = design.values["library"]
    if (objective := _objective(library, shape)) is None:
        return None
    parameters = {**design.values["parameters"], **objective}
    if "min_child_samples" in parameters:
        parameters["min_child_samples"] = max(parameters["min_child_samples"], leaf_rows(shape))
    if shape.is_constrained and library != "LGBM":
        parameters["monotone_constraints"] = Code("signs" if library == "XGB" else "list(signs)")
    if shape.is_constrained and library == "CatBoost":
        # It would rescale earlier trees in every round, and the rounds could not be searched.
        parameters["model_shrink_rate"] = 0
        design = replace(design, seconds=4 * design.seconds)
    values = {**design.values, "parameters": parameters}
    return replace(design, values=values, search_rounds="n_estimators" not in objective)


def _objective(library: str, shape: Shape) -> dict[str, Any] | None:
    if shape.quantile and shape.is_constrained:
        # The libraries' own quantile objectives set each leaf anew, past any constraint.
        rounds = {"n_estimators": SMOOTHED_ROUNDS, "learning_rate": SMOOTHED_RATE}
        return {"objective": Code("pinball"), **rounds} if library == "LGBM" else None
    if shape.quantile:
        by_library: dict[str, dict[str, Any]] = {
            "LGBM": {"objective": "quantile", "alpha": shape.quantile},
            "XGB": {"objective": "reg:quantileerror", "quantile_alpha": shape.quantile},
            "CatBoost": {"loss_function": f"Quantile:alpha={shape.quantile}"},
        }
        return by_library[library]
    if not shape.power:
        return {}
    if library == "CatBoost":
        suits = shape.power == 1 and CATBOOST_RATES[0] < shape.mean < CATBOOST_RATES[1]
        return {"loss_function": "Poisson"} if suits else None
    name = {1.0: "poisson", 2.0: "gamma"}.get(shape.power, "tweedie")
    prefix = "" if library == "LGBM" else "count:" if name == "poisson" else "reg:"
    power = {"tweedie_variance_power": shape.power} if name == "tweedie" else {}
    return {"objective": prefix + name, **power}


def leaf_rows(shape: Shape) -> int:
    """A leaf's quantile, or its logarithm of a few counts, needs more rows than its mean does."""
    if shape.quantile:
        wanted = ROWS_IN_TAIL / min(shape.quantile, 1 - shape.quantile)
    else:
        wanted = NOISY_LEAF * shape.unexplained if shape.power else 1
    return min(round(wanted), shape.rows // 12)
