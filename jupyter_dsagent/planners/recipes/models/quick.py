"""LightGBM without scikit-learn's overheads, for a task that limits one row's time."""

from collections.abc import Callable
from dataclasses import replace

from . import trees
from .design import Design, ModelRecipe
from .objectives import aiming
from .shape import Shape

UNCONVERTED = "preprocess/unconverted"
UNCONVERTED_SOURCE = '''"""Take the table as it is.

Why: a conversion takes time in every prediction. Suits: a latency limit.
"""


def step(X):
    return X
'''


def _quick(booster: Callable[[Shape], Design]) -> Callable[[Shape], Design | None]:
    def design(shape: Shape) -> Design | None:
        found = aiming(booster)(shape)
        if found is None or not found.search_rounds:
            return None
        return replace(found, template="quick", packed=True)

    return design


QUICK_RECIPES = (
    ModelRecipe("model/quick", "lightgbm", _quick(trees.lightgbm)),
    ModelRecipe("model/quick_random", "lightgbm", _quick(trees.random_splits)),
    ModelRecipe("model/quick_deep", "lightgbm", _quick(trees.deep)),
    ModelRecipe("model/quick_shallow", "lightgbm", _quick(trees.shallow)),
)
