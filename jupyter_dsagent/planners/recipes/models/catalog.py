"""The portfolio, in order of what each model adds to an ensemble for each second that it takes."""

from . import aimed, smooth, trees
from .bayesian import bayesian, multiplicative
from .design import ModelRecipe
from .objectives import aiming

# The first one that the user allows gives the yardstick its family.
RECIPES = (
    ModelRecipe("model/lightgbm", "lightgbm", trees.lightgbm),
    ModelRecipe("model/bayesian", "kernel", bayesian),
    ModelRecipe("model/gaussian_process", "kernel", smooth.gaussian_process),
    ModelRecipe("model/tiled_process", "kernel", smooth.tiled_process),
    ModelRecipe("model/median", "lightgbm", trees.median),
    ModelRecipe("model/wave_network", "network", smooth.wave_network),
    ModelRecipe("model/random_splits", "lightgbm", trees.random_splits),
    ModelRecipe("model/kernel", "kernel", smooth.kernel),
    ModelRecipe("model/trend", "lightgbm", trees.trend),
    ModelRecipe("model/multiplicative", "kernel", multiplicative),
    ModelRecipe("model/network", "network", smooth.network),
    ModelRecipe("model/rank_process", "kernel", smooth.rank_process),
    ModelRecipe("model/linear", "linear", smooth.linear),
    ModelRecipe("model/catboost", "catboost", trees.catboost),
    ModelRecipe("model/additive", "linear", smooth.additive),
    ModelRecipe("model/deep", "lightgbm", trees.deep),
    ModelRecipe("model/log_target", "lightgbm", trees.log_target),
    ModelRecipe("model/long_network", "network", smooth.long_network),
    ModelRecipe("model/xgboost", "xgboost", trees.xgboost),
    ModelRecipe("model/wide_network", "network", smooth.wide_network),
    ModelRecipe("model/extra_trees", "extra_trees", trees.extra_trees),
    ModelRecipe("model/shallow", "lightgbm", trees.shallow),
)

# For a deviance, a quantile, ordered classes or constraints.
AIMED_RECIPES = (
    ModelRecipe("model/fine_forest", "extra_trees", aimed.fine_forest),
    ModelRecipe("model/categories", "lightgbm", aimed.categories),
    ModelRecipe("model/extra_trees", "extra_trees", aimed.extra_trees),
    ModelRecipe("model/additive", "linear", aimed.additive),
    ModelRecipe("model/random_splits", "lightgbm", aiming(trees.random_splits)),
    ModelRecipe("model/lightgbm", "lightgbm", aiming(trees.lightgbm)),
    ModelRecipe("model/errors", "lightgbm", aimed.errors),
    ModelRecipe("model/deep_categories", "lightgbm", aimed.deep_categories),
    ModelRecipe("model/support_vectors", "kernel", aimed.support_vectors),
    ModelRecipe("model/shallow", "lightgbm", aiming(trees.shallow)),
    ModelRecipe("model/network", "network", aimed.network),
    ModelRecipe("model/catboost", "catboost", aiming(trees.catboost)),
    ModelRecipe("model/deep", "lightgbm", aiming(trees.deep)),
    ModelRecipe("model/xgboost", "xgboost", aiming(trees.xgboost)),
    ModelRecipe("model/linear", "linear", aimed.linear),
)
