"""Hold a model-written model plan to the families that the task allows."""

import re
import threading
from collections.abc import Sequence

from sklearn.utils import all_estimators

# Listing tries to import every module, and two threads that fail at one of them get a KeyError.
_LISTING = threading.Lock()
ESTIMATORS = {
    "linear": r"Logistic|Ridge|Lasso|ElasticNet|Linear|Huber|Poisson|Gamma|Tweedie|Quantile|SGD",
    "lightgbm": "LGBM",
    "network": "MLP",
    "kernel": "SV[CR]|NuSV|Kernel|GaussianProcess",
    "xgboost": "XGB",
    "extra_trees": "ExtraTrees|RandomForest",
}
WRAPPERS = "TransformedTarget|CalibratedClassifier"
BOOSTERS = re.compile(r"(LGBM|XGB|CatBoost)\w+")


def outside_families(source: str, families: Sequence[str]) -> list[str]:
    """The estimators that the source calls and none of these families holds."""
    if not families:
        return []
    allowed = "|".join([WRAPPERS, *(ESTIMATORS.get(name, re.escape(name)) for name in families)])
    with _LISTING:
        known = {name for name, _ in all_estimators(["classifier", "regressor"])}
    return [
        name
        for name in dict.fromkeys(re.findall(r"\w+(?=\(| as )", source))
        if (name in known or BOOSTERS.fullmatch(name)) and not re.match(allowed, name, re.I)
    ]
