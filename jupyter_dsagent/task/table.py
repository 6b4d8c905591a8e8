"""A frame prepared for one task: inputs, truth and folds, fixed once and shared by all paths."""

from dataclasses import dataclass

import joblib
import numpy as np
import pandas as pd

from ..runtime.problem import Problem
from ..runtime.schema import Schema
from ..runtime.scheme import Scheme
from .metrics import Metric, make_metric
from .split import Split
from .task import Task


@dataclass(frozen=True, eq=False)
class Table:
    task: Task
    frame: pd.DataFrame  # the user's rows that have a target, less any holdout, with all columns
    X: pd.DataFrame  # what plans receive
    truth: np.ndarray
    weights: np.ndarray | None
    problem: Problem
    schema: Schema
    scheme: Scheme
    split: Split
    metric: Metric
    holdout: pd.DataFrame | None  # the user's rows that stay untouched until the end
    key: str  # changes with all that can change a fit, and so not with the metric

    @property
    def scored_truth(self) -> np.ndarray:
        """The truth of the rows that out-of-fold predictions cover."""
        return self.truth[self.split.rows]

    @property
    def scored_weights(self) -> np.ndarray | None:
        return None if self.weights is None else self.weights[self.split.rows]


def prepare(frame: pd.DataFrame, task: Task) -> Table:
    """Check the task against the frame, and draw the folds."""
    frame = frame.dropna(subset=list(task.target))
    labels = frame[list(task.target)]
    ids = (*task.ids, *([task.group] if task.group else []))
    positive = () if task.positive is None else (task.positive,) * len(task.target)
    problem = Problem(task.target, task.kind, (), positive, task.transform, ids, task.seed)
    problem = problem.with_labels(labels)
    truth = problem.encode(labels)
    left_out = {*task.target, *task.ignore, task.weight, task.folds}
    schema = Schema.of(frame[[name for name in frame.columns if name not in left_out]])
    X = schema.conform(frame)
    weights = None if task.weight is None else frame[task.weight].to_numpy(dtype=float)
    scheme = Scheme(task.folds, task.repeats, task.seed, problem.is_classification)
    folds = scheme.split(frame, truth)
    split = Split(folds, np.arange(len(X)), joblib.hash(folds), scheme.refits)
    contents = pd.util.hash_pandas_object(X, index=False).to_numpy()
    key = joblib.hash((contents, schema, truth, weights, problem, split.key))
    metric = make_metric(task.metric, problem)
    return Table(task, frame, X, truth, weights, problem, schema, scheme, split, metric, None, key)
