"""The built-in preprocess recipes, in the order in which they are tried."""

from jupyter_dsagent.planners.recipes.preprocess.base import base
from jupyter_dsagent.planners.recipes.preprocess.repairs import missing, outliers, rare_levels
from jupyter_dsagent.planners.recipes.recipe import Recipe

RECIPES: list[Recipe] = [base, outliers, missing, rare_levels]
