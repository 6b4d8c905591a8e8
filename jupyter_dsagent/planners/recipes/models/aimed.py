"""Models that suit a deviance, a quantile or ordered classes. Most cannot take constraints."""

from dataclasses import replace

from ..rendering import NETWORKS_TAKE_WEIGHTS
from . import smooth, trees
from .design import Design, significant
from .objectives import aiming
from .shape import FEW_LEVELS, Shape

MOST_VECTOR_ROWS = 8_000
MOST_FOREST_ROWS = 30_000
MOST_FINE_ROWS = 10_000
FEWEST_SAMPLED = 4  # columns
# Of one weight of a log-linear model, before the rows are seen.
WEIGHT_VARIANCE = 0.03


def linear(shape: Shape) -> Design | None:
    return _generalised(smooth.linear(shape), shape)


def additive(shape: Shape) -> Design | None:
    return _generalised(smooth.additive(shape), shape)


def extra_trees(shape: Shape) -> Design | None:
    if shape.is_constrained or (shape.quantile and shape.most_rows > MOST_FOREST_ROWS):
        return None
    design = trees.extra_trees(shape)
    parameters = dict(design.values["parameters"])
    if shape.quantile:
        parameters["min_samples_leaf"] = 1
    elif shape.power:
        # A leaf of zeros predicts 0, where a deviance is boundless.
        parameters["min_samples_leaf"] *= 2
    template = "quantile_forest" if shape.quantile else design.template
    return replace(design, template=template, values={**design.values, "parameters": parameters})


def fine_forest(shape: Shape) -> Design | None:
    """Grades often repeat among nearly equal rows, which only a leaf of one row can tell."""
    design = extra_trees(shape) if shape.ordinal and shape.most_rows <= MOST_FINE_ROWS else None
    if design is None:
        return None
    parameters = {**design.values["parameters"], "min_samples_leaf": 1}
    what = "A forest of trees with random splits, grown until each leaf holds one row."
    return replace(design, values={**design.values, "parameters": parameters, "what": what})


def categories(shape: Shape) -> Design | None:
    return _by_category(aiming(trees.lightgbm)(shape), shape)


def deep_categories(shape: Shape) -> Design | None:
    return _by_category(aiming(trees.deep)(shape), shape)


def _by_category(design: Design | None, shape: Shape) -> Design | None:
    if design is None or not design.search_rounds or max(shape.levels, default=0) < FEW_LEVELS / 2:
        return None
    parameters = {**design.values["parameters"], "min_data_per_group": 30, "cat_l2": 3}
    # With few rows to a level, a sample of the columns serves better than one of the rows.
    parameters = {name: value for name, value in parameters.items() if "subsample" not in name}
    if shape.columns >= FEWEST_SAMPLED:
        parameters["colsample_bytree"] = min(parameters["colsample_bytree"], 0.75)
    return replace(
        design, template="categories", values={**design.values, "parameters": parameters}
    )


def errors(shape: Shape) -> Design | None:
    if not shape.quantile or shape.is_constrained:
        return None
    design = trees.random_splits(shape)
    rounds = round(1.5 * shape.distance / (rate := 0.07))
    parameters = {**design.values["parameters"], "n_estimators": rounds, "learning_rate": rate}
    return Design("errors", {**design.values, "parameters": parameters}, 2 * design.seconds)


def support_vectors(shape: Shape) -> Design | None:
    is_plain = not (shape.power or shape.quantile or shape.is_constrained)
    values = smooth.scaled_inputs(shape)
    if values is None or not is_plain or shape.most_rows > MOST_VECTOR_ROWS:
        return None
    return Design("support_vectors", values, 0.05 + 6e-8 * shape.rows**2)


def network(shape: Shape) -> Design | None:
    values = smooth.scaled_inputs(shape)
    if values is None or shape.quantile or shape.is_constrained or shape.rows < 500:
        return None
    if (shape.weighted or shape.power) and not NETWORKS_TAKE_WEIGHTS:
        return None
    values["alpha"] = significant(3000 * shape.unexplained**2 / shape.rows)
    return Design("plain_network", values, 0.1 + 2e-4 * shape.rows)


def _generalised(design: Design | None, shape: Shape) -> Design | None:
    if design is None or shape.quantile or shape.is_constrained:
        return None
    alpha = significant(shape.dispersion / WEIGHT_VARIANCE / shape.rows)
    values = {**design.values, "alpha": alpha}
    return replace(design, values=values, seconds=(4 if shape.power else 1) * design.seconds)
