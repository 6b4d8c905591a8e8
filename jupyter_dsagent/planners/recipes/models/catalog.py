"""The portfolio, in order of what each model adds to an ensemble for each second that it takes."""

from . import smooth, trees
from .design import ModelRecipe

RECIPES = (
    ModelRecipe("model/random_splits", "lightgbm", trees.random_splits),
    ModelRecipe("model/median", "lightgbm", trees.median),
    ModelRecipe("model/network", "network", smooth.network),
    ModelRecipe("model/lightgbm", "lightgbm", trees.lightgbm),
    ModelRecipe("model/linear", "linear", smooth.linear),
    ModelRecipe("model/kernel", "kernel", smooth.kernel),
    ModelRecipe("model/additive", "linear", smooth.additive),
    ModelRecipe("model/catboost", "catboost", trees.catboost),
    ModelRecipe("model/log_target", "lightgbm", trees.log_target),
    ModelRecipe("model/shallow", "lightgbm", trees.shallow),
    ModelRecipe("model/extra_trees", "extra_trees", trees.extra_trees),
    ModelRecipe("model/xgboost", "xgboost", trees.xgboost),
)
