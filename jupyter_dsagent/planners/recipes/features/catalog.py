"""The built-in features recipes, in the order in which they are tried."""

from jupyter_dsagent.planners.recipes.recipe import Recipe

RECIPES: list[Recipe] = []
