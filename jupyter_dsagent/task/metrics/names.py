"""The metrics known by name, and the ways in which people spell them."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ...runtime.problem import Kind
from . import formulas

CLASSIFICATION: tuple[Kind, ...] = ("binary", "multiclass", "multilabel")
REGRESSION: tuple[Kind, ...] = ("regression",)

Reads = Literal["labels", "ranks", "chances", "values"]
Loss = Literal["log", "squared", "absolute", "squared log", "relative", "deviance", "pinball"]
POWERS = {"poisson_deviance": 1.0, "gamma_deviance": 2.0, "tweedie_deviance": 1.5}


@dataclass(frozen=True)
class Definition:
    formula: Callable[..., np.ndarray]  # a Formula, given a deviance's power or a quantile
    reads: Reads
    higher_is_better: bool
    loss: Loss = "log"  # the smooth stand-in that plans and weights are chosen on

    @property
    def kinds(self) -> tuple[Kind, ...]:
        return REGRESSION if self.reads == "values" else CLASSIFICATION


AVERAGES: dict[str, formulas.Average] = {
    "": "positive",
    "_macro": "macro",
    "_micro": "micro",
    "_weighted": "weighted",
}
F_SCORES = {"f1": 0.5, "f2": 0.8, "precision": 0.0, "recall": 1.0}

DEFINITIONS: dict[str, Definition] = {
    "accuracy": Definition(formulas.accuracy, "labels", True),
    "balanced_accuracy": Definition(formulas.balanced_accuracy, "labels", True),
    "roc_auc": Definition(formulas.roc_auc, "ranks", True),
    "average_precision": Definition(formulas.average_precision, "ranks", True),
    "log_loss": Definition(formulas.log_loss, "chances", False),
    "rmse": Definition(formulas.rmse, "values", False, "squared"),
    "rmsle": Definition(formulas.rmsle, "values", False, "squared log"),
    "mae": Definition(formulas.mae, "values", False, "absolute"),
    "r2": Definition(formulas.r2, "values", True, "squared"),
    "mse": Definition(formulas.mse, "values", False, "squared"),
    "msle": Definition(formulas.msle, "values", False, "squared log"),
    "mape": Definition(formulas.mape, "values", False, "relative"),
    **dict.fromkeys(POWERS, Definition(formulas.deviance, "values", False, "deviance")),
    "pinball": Definition(formulas.pinball, "values", False, "pinball"),
    "brier": Definition(formulas.brier, "chances", False),
    "mcc": Definition(formulas.mcc, "labels", True),
    "quadratic_kappa": Definition(formulas.quadratic_kappa, "labels", True),
    **{
        name + suffix: Definition(formulas.f_score(share, average), "labels", True)
        for name, share in F_SCORES.items()
        for suffix, average in AVERAGES.items()
    },
}

SPELLINGS = {
    "accuracy": "acc",
    "balanced_accuracy": "balanced_acc bacc",
    "roc_auc": "auc auroc roc auc_roc rocauc roc_auc_ovr area_under_the_roc_curve",
    "average_precision": "ap pr_auc auc_pr aucpr auprc",
    "log_loss": "logloss mlogloss multi_logloss binary_logloss cross_entropy logarithmic_loss",
    "rmse": "root_mean_squared_error root_mean_square_error",
    "rmsle": "root_mean_squared_log_error root_mean_squared_logarithmic_error",
    "mae": "mean_absolute_error l1",
    "r2": "r² r^2 r_squared rsquared",
    "mse": "mean_squared_error l2",
    "msle": "mean_squared_log_error",
    "mape": "mean_absolute_percentage_error",
    "poisson_deviance": "poisson",
    "tweedie_deviance": "tweedie",
    "pinball": "pinball_loss quantile_loss",
    "brier": "brier_score_loss",
    "mcc": "matthews_corrcoef matthews",
    "quadratic_kappa": "qwk quadratic_weighted_kappa",
    "f1": "f f_measure",
    "f1_macro": "macro_f1",
    "f1_micro": "micro_f1",
    "f1_weighted": "weighted_f1",
    "recall": "sensitivity",
}
ALIASES = {alias: name for name, aliases in SPELLINGS.items() for alias in aliases.split()}


def plain_name(text: str) -> str:
    """Return a metric's name in our spelling, without scikit-learn's `neg_`."""
    name = re.sub(r"[\s-]+", "_", text.strip().lower()).removeprefix("neg_")
    known = (ALIASES.get(form, form) for form in (name, name.removesuffix("_score")))
    return next((form for form in known if form in DEFINITIONS), name)
