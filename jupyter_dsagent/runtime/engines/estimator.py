"""An AutoML engine as a scikit-learn estimator."""

import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import ClassifierTags, RegressorTags, Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from ..errors import DSAgentError
from ..schema import Schema
from .catalog import ENGINES, engine_name, interpreter
from .process import ask

# Engines look at the clock only between models, and their imports are slow.
GRACE_SECONDS = 60


class Engine(BaseEstimator):
    """An AutoML engine, fitted and asked in its own interpreter.

    Parameters
    ----------
    name : {"autogluon", "lightautoml", "fedot", "tabicl", "tabpfn"}
        The engine.
    task : {"classification", "regression"}
        What the target is.
    seconds : float
        The engine's time limit for one fit. It is stopped at twice this plus a minute.
    metric : str, optional
        What it optimises, in its own spelling.
    settings : dict, optional
        Keywords for AutoGluon's `fit`, or for the constructor of any other engine.
    random_state : int, optional
        The seed.

    Attributes
    ----------
    classes_ : ndarray
        The sorted labels, in the order of `predict_proba`.
    requirements_ : list of str
        Pins that rebuild the environment in which it was fitted.
    """

    def __init__(
        self,
        name: str,
        task: str,
        *,
        seconds: float = 60,
        metric: str | None = None,
        settings: Mapping[str, Any] | None = None,
        random_state: int | None = None,
    ) -> None:
        self.name = name
        self.task = task
        self.seconds = seconds
        self.metric = metric
        self.settings = settings
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        spec = ENGINES[engine_name(self.name)]
        if self.task not in ("classification", "regression"):
            raise DSAgentError(f"task must be 'classification' or 'regression', not {self.task!r}.")
        if sample_weight is not None and not spec.takes_weights:
            raise DSAgentError(f"{spec.title} takes no sample weights. Use another engine.")
        self.schema_ = Schema.of(X)
        kind, rows = self.task, self._rows(X).assign(y=np.asarray(y))
        if self.task == "classification":
            self.classes_, rows["y"] = np.unique(y, return_inverse=True)
            kind = "binary" if len(self.classes_) == 2 else "multiclass"
        if sample_weight is not None:
            rows["w"] = np.asarray(sample_weight, dtype=float)
        job = {"action": "fit", "kind": kind, "seconds": self.seconds, "metric": self.metric}
        job |= {"settings": dict(self.settings or {}), "seed": self.random_state or 0}
        with tempfile.TemporaryDirectory(prefix="dsagent-engine-") as folder:
            reply = self._ask(job, rows, folder, 2 * self.seconds + GRACE_SECONDS)
            archive = shutil.make_archive(f"{folder}/model", "zip", f"{folder}/model")
            self.archive_ = Path(archive).read_bytes()
        self.requirements_ = reply["requirements"]
        return self

    def predict(self, X: Any) -> np.ndarray:
        if self.task == "regression":
            return self._predictions(X)
        best = self._predictions(X).argmax(axis=1)
        return self.classes_[best]

    @available_if(lambda self: self.task == "classification")
    def predict_proba(self, X: Any) -> np.ndarray:
        chances = self._predictions(X)
        return chances / chances.sum(axis=1, keepdims=True)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if self.task == "classification":
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        else:
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        return tags

    def _predictions(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "archive_")
        job = {"action": "predict", "classes": len(getattr(self, "classes_", ()))}
        with tempfile.TemporaryDirectory(prefix="dsagent-engine-") as folder:
            Path(folder, "model.zip").write_bytes(self.archive_)
            shutil.unpack_archive(f"{folder}/model.zip", f"{folder}/model")
            self._ask(job, self._rows(X), folder, None)
            return np.load(f"{folder}/predictions.npy")

    def _rows(self, X: Any) -> pd.DataFrame:
        """Number the columns, since engines refuse or rewrite many names."""
        rows = self.schema_.conform(X)
        for field in self.schema_.fields:
            if field.type == "text":
                rows[field.name] = rows[field.name].astype("string")  # even if all are gaps
        return rows.set_axis([f"x{position}" for position in range(rows.shape[1])], axis=1)

    def _ask(
        self, job: dict[str, Any], rows: pd.DataFrame, folder: str, seconds: float | None
    ) -> dict[str, Any]:
        name = engine_name(self.name)
        rows.to_parquet(f"{folder}/rows.parquet", index=False)
        request = {"engine": name, "folder": folder, **job}
        return ask(ENGINES[name].title, interpreter(name), request, seconds)
