"""Models that can be read in full: each is a sum of one term for each column."""

from dataclasses import replace

from . import trees
from .design import Design, ModelRecipe, significant
from .objectives import aiming
from .shape import FEW_LEVELS, Shape

MOST_TERMS = 10
MOST_QUANTILE_ROWS = 10_000  # its linear programme grows faster than the rows
SMALLEST_RANGE = 0.03  # of the rows, in a scorecard


def sparse(shape: Shape) -> Design | None:
    if not shape.holds(shape.width(FEW_LEVELS)):
        return None
    if shape.quantile and shape.most_rows > MOST_QUANTILE_ROWS:
        return None
    alpha = significant(shape.dispersion / shape.rows)
    return Design("sparse", {**_FLAGS, "terms": MOST_TERMS, "alpha": alpha}, 1e-5 * shape.rows)


def scorecard(shape: Shape) -> Design | None:
    if shape.kind != "binary":
        return None
    rows = max(round(SMALLEST_RANGE * shape.rows), 2)
    return _stumps(shape, True, max_bin=7, min_child_samples=rows, min_split_gain=1)


def curves(shape: Shape) -> Design | None:
    # A constrained quantile is learned on ranks, and its terms would not add up.
    if shape.quantile and shape.is_constrained:
        return None
    return _stumps(shape, False, max_bin=32, min_child_samples=min(20, shape.rows // 12 + 1))


def _stumps(shape: Shape, points: bool, **more: int) -> Design | None:
    def design(shape: Shape) -> Design:
        quick = trees.yardstick(shape)
        parameters = {"n_estimators": 1500, "learning_rate": 0.15, "num_leaves": 2, **more}
        parameters |= {"force_col_wise": True, "verbose": -1}
        values = {**quick.values, **_FLAGS, "parameters": parameters, "points": points}
        return replace(quick, template="stumps", values=values)

    return aiming(design)(shape) if shape.holds(shape.width(FEW_LEVELS)) else None


_FLAGS = {"flags": FEW_LEVELS, "encoded": 0}
SIMPLE_RECIPES = (
    ModelRecipe("model/sparse", "linear", sparse),
    ModelRecipe("model/scorecard", "lightgbm", scorecard),
    ModelRecipe("model/curves", "lightgbm", curves),
)
