"""Boosted trees of several shapes, and a forest, each sized to a share of the budget."""

import math
from dataclasses import replace
from typing import Any

from .design import Design, significant
from .shape import FEW_LEVELS, USUAL_DISTANCE, Shape
from .smooth import scaled_inputs

RATES = (0.01, 0.015, 0.02, 0.03, 0.04, 0.05, 0.07, 0.1, 0.15, 0.2)
HASTY_RATE = 0.05  # above it, a few good models beat many hasty ones, so each may take longer
MOST_ROUNDS = 5000
PATIENCE = 2.0  # the distance that a round search goes past its best round
SHARE = 0.08  # of the core-seconds, for one model
SAMPLED_COLUMNS = 150
LEAST_SAMPLED = 0.15  # with less, most trees of a wide table meet no telling column, and fit noise
FEWEST_COLUMNS = 6
SKEWED = 1.0


def yardstick(shape: Shape) -> Design:
    design = _lightgbm(
        shape,
        leaves=_by_rows(shape, 8, 16, 31),
        columns=0.7,
        share=0.025,
        slowest=0.1,
        min_child_samples=_leaf_rows(shape, 10),
    )
    return _described(
        design,
        "A quick LightGBM: the yardstick for preprocess and feature plans.",
        "it takes missing values and any scale as they are, and is measured in moments.",
        "every table.",
    )


def lightgbm(shape: Shape) -> Design:
    design = _lightgbm(
        shape,
        leaves=_by_rows(shape, 12, 20, 40),
        columns=0.45,
        pace=1.2,
        min_child_samples=_leaf_rows(shape, 8),
        subsample=0.8,
        subsample_freq=1,
    )
    return _described(
        design,
        "LightGBM that learns slowly, each tree from a sample of the rows and columns.",
        "many small, varied steps overfit less than a few large ones.",
        "most tables, above all with thresholds and interactions.",
    )


def random_splits(shape: Shape) -> Design:
    design = _lightgbm(
        shape,
        leaves=_by_rows(shape, 24, 32, 48),
        columns=0.6,
        flags=_flags(shape),
        pace=1.5,
        min_child_samples=_leaf_rows(shape, 3),
        extra_trees=True,
    )
    return _described(
        design,
        "LightGBM that splits at random thresholds.",
        "random thresholds add up to smooth curves, and are slow to fit noise.",
        "measurements, ratios and noisy targets.",
    )


def deep(shape: Shape) -> Design:
    design = _lightgbm(
        shape,
        leaves=_by_rows(shape, 32, 64, 128),
        columns=0.5,
        pace=0.9,
        min_child_samples=2,
        subsample=0.7,
        subsample_freq=1,
    )
    return _described(
        design,
        "LightGBM with large trees and tiny leaves.",
        "it can single out a handful of like rows.",
        "targets with little noise, and tables in which one entity has many rows.",
    )


def shallow(shape: Shape) -> Design:
    design = _lightgbm(
        shape,
        leaves=4,
        columns=0.5,
        pace=3,
        min_child_samples=_leaf_rows(shape, 5),
        max_depth=2,
        reg_lambda=3,
    )
    return _described(
        design,
        "LightGBM with trees two splits deep.",
        "it is nearly a sum of one curve for each column, which needs few rows.",
        "columns that act on their own or in pairs.",
    )


def log_target(shape: Shape) -> Design | None:
    if shape.skew < SKEWED:
        return None
    design = lightgbm(shape)
    parameters = _as_far_as_the_yardstick(design, shape, 1.1)
    values = {**design.values, "parameters": parameters, "log_target": True}
    return _described(
        replace(design, values=values, search_rounds=False),
        "LightGBM on the logarithm of the target.",
        f"the target has a long tail (skew {shape.skew:.1f}), so effects are likely to multiply.",
        "prices, counts and durations.",
    )


def trend(shape: Shape) -> Design | None:
    if not shape.is_regression or (values := scaled_inputs(shape)) is None:
        return None
    design = lightgbm(shape)
    parameters = _as_far_as_the_yardstick(design, shape, 0.8)
    return Design("trend", {**values, "parameters": parameters}, design.seconds, packed=True)


def median(shape: Shape) -> Design | None:
    if "mae" not in str(shape.metric) and "absolute" not in str(shape.metric):
        return None
    design = _lightgbm(
        shape,
        leaves=_by_rows(shape, 12, 20, 40),
        columns=0.6,
        pace=2,
        min_child_samples=_leaf_rows(shape, 10),
        objective="l1",
    )
    return _described(
        design,
        "LightGBM that predicts the median.",
        "the metric is an absolute error, which the median keeps lowest.",
        "targets with outliers.",
    )


def catboost(shape: Shape) -> Design:
    depth = _by_rows(shape, 5, 6, 6)
    columns = _sampled(shape, 0.5)
    cells = shape.width() * columns * (8e-9 * shape.rows + 7e-7 * 2**depth * shape.outputs)
    parameters = {
        "depth": depth,
        "rsm": columns,
        "border_count": 64 if shape.rows < 5000 else 128,
        # Its default depends on the number of rounds, which is searched.
        "leaf_estimation_iterations": 1,
        "verbose": False,
        "allow_writing_files": False,
    }
    per_round = 2e-4 + 1e-7 * shape.rows * shape.outputs + cells
    design = _booster(shape, "CatBoost", parameters, per_round, pace=2.2, share=1.3 * SHARE)
    return _described(
        design,
        "CatBoost, whose trees ask the same question across each level.",
        "such trees are hard to overfit, and err differently from LightGBM's.",
        "most tables.",
    )


def xgboost(shape: Shape) -> Design:
    depth = _by_rows(shape, 4, 6, 8)
    columns = _sampled(shape, 0.7)
    parameters = {
        "max_depth": depth,
        "min_child_weight": 2 if shape.is_regression else 0.5,
        "subsample": 0.7,
        "colsample_bytree": columns,
        "colsample_bynode": 0.5,
        "max_bin": 128,
    }
    per_round = _tree_seconds(shape, 2 ** (depth - 1), shape.width() * columns)
    return _described(
        _booster(shape, "XGB", parameters, per_round, pace=0.9),
        "XGBoost, with a fresh sample of the columns for every split.",
        "trees grown level by level find other interactions than LightGBM's.",
        "most tables.",
    )


def extra_trees(shape: Shape) -> Design:
    columns = _sampled(shape, 0.5)
    # Larger leaves suit a noisy target, and bound the size of the fitted forest.
    leaf = max(round(6 * shape.unexplained), math.ceil(shape.most_rows * shape.outputs / 5000), 1)
    per_tree = 1e-3 + 1e-7 * shape.rows * shape.width(FEW_LEVELS) * columns
    count = SHARE * shape.core_seconds / shape.fits / per_tree
    count = int(significant(min(max(count, 30), 150)))
    parameters = {
        "n_estimators": count,
        "min_samples_leaf": _leaf_rows(shape, leaf),
        "max_features": columns,
    }
    return _described(
        Design("trees", _values("ExtraTrees", parameters, _flags(shape)), count * per_tree),
        "A forest of deep trees with random splits.",
        "it averages the most similar rows, where boosting fits a trend.",
        "tables with clusters or near-duplicate rows.",
    )


def _lightgbm(
    shape: Shape,
    leaves: int,
    columns: float,
    flags: int = 1,
    pace: float = 1.0,
    share: float = SHARE,
    slowest: float = 0.0,
    **more: Any,
) -> Design:
    columns = _sampled(shape, columns)
    parameters = {"num_leaves": leaves, "colsample_bytree": columns, "reg_lambda": 1, **more}
    if shape.width() > SAMPLED_COLUMNS:
        parameters["max_bin"] = 63
    parameters |= {"force_col_wise": True, "verbose": -1}
    per_round = _tree_seconds(shape, leaves, shape.width() * columns)
    per_round *= 0.7 if more.get("extra_trees") else 1
    return _booster(shape, "LGBM", parameters, per_round, flags, pace, share, slowest)


def _booster(
    shape: Shape,
    library: str,
    parameters: dict[str, Any],
    per_round: float,
    flags: int = 1,
    pace: float = 1.0,
    share: float = SHARE,
    slowest: float = 0.0,
) -> Design:
    """Take the lowest learning rate that fits in the share of the budget.

    `pace` is how much further than the yardstick this booster has to go.
    """
    # The yardstick's distance is a noisy guide, so it is drawn towards the usual one.
    distance = pace * shape.distance**0.7 * USUAL_DISTANCE**0.3 + PATIENCE
    affordable = share * shape.core_seconds / shape.fits / per_round
    # Past several hundred rounds, smaller steps gain less than another model would.
    worthwhile = min(60 * math.sqrt(shape.core_seconds), MOST_ROUNDS / 2)

    def suits(rate: float) -> bool:
        stretch = max(rate / max(HASTY_RATE, slowest), 1)
        return rate >= slowest and distance / rate <= min(stretch * affordable, worthwhile)

    rate = next(filter(suits, RATES), RATES[-1])
    limit = min(int(significant((3 if slowest else 2.2) * distance / rate)), MOST_ROUNDS)
    parameters = {"n_estimators": limit, "learning_rate": rate, **parameters}
    seconds = per_round * distance / rate
    return Design("trees", _values(library, parameters, flags), seconds, search_rounds=True)


def _as_far_as_the_yardstick(design: Design, shape: Shape, pace: float) -> dict[str, Any]:
    """Return the parameters for a wrapped booster, which has no round search."""
    parameters = design.values["parameters"]
    rounds = math.ceil(pace * shape.distance / parameters["learning_rate"])
    return {**parameters, "n_estimators": rounds}


def _tree_seconds(shape: Shape, leaves: int, columns: float) -> float:
    leaves = min(leaves, max(shape.rows // 10, 2))
    scanning = shape.rows * (6e-8 + 1.2e-9 * columns * math.log2(leaves))
    return 2e-4 + shape.outputs * (scanning + leaves * (8e-6 + 1.2e-6 * columns))


def _by_rows(shape: Shape, small: int, medium: int, large: int) -> int:
    """Choose a tree's size by the rows that it can rely on: noise makes them count for less."""
    reliable = shape.rows / shape.outputs / (0.15 + shape.unexplained)
    return small if reliable < 3000 else medium if reliable < 30_000 else large


def _flags(shape: Shape) -> int:
    """Return the one-hot columns for a category, which random splits need: 1 keeps its codes."""
    return FEW_LEVELS if shape.holds(shape.width(FEW_LEVELS)) else 1


def _leaf_rows(shape: Shape, wanted: int) -> int:
    return max(min(wanted, shape.rows // 12), 1)


def _sampled(shape: Shape, share: float) -> float:
    """Return the share of the columns for one tree: all of very few, few of very many."""
    width = max(shape.width(), 1)
    most = max(significant(SAMPLED_COLUMNS / width), LEAST_SAMPLED)
    return min(max(share, round(FEWEST_COLUMNS / width, 1)), most, 1.0)


def _values(library: str, parameters: dict[str, Any], flags: int) -> dict[str, Any]:
    return {"library": library, "parameters": parameters, "flags": flags, "log_target": False}


def _described(design: Design, what: str, why: str, suits: str) -> Design:
    return replace(design, values={**design.values, "what": what, "why": why, "suits": suits})
