"""The portfolio, in order of what each model adds to an ensemble for each second that it takes."""

from . import smooth, trees
from .design import ModelRecipe

RECIPES = (
    ModelRecipe("model/lightgbm", "lightgbm", trees.lightgbm),
    ModelRecipe("model/median", "lightgbm", trees.median),
    ModelRecipe("model/wave_network", "network", smooth.wave_network),
    ModelRecipe("model/random_splits", "lightgbm", trees.random_splits),
    ModelRecipe("model/kernel", "kernel", smooth.kernel),
    ModelRecipe("model/trend", "lightgbm", trees.trend),
    ModelRecipe("model/network", "network", smooth.network),
    ModelRecipe("model/linear", "linear", smooth.linear),
    ModelRecipe("model/catboost", "catboost", trees.catboost),
    ModelRecipe("model/additive", "linear", smooth.additive),
    ModelRecipe("model/deep", "lightgbm", trees.deep),
    ModelRecipe("model/log_target", "lightgbm", trees.log_target),
    ModelRecipe("model/xgboost", "xgboost", trees.xgboost),
    ModelRecipe("model/wide_network", "network", smooth.wide_network),
    ModelRecipe("model/extra_trees", "extra_trees", trees.extra_trees),
    ModelRecipe("model/shallow", "lightgbm", trees.shallow),
)
