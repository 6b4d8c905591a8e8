"""Predictions for a competition's test file, in the shape of its sample submission."""

import re
import warnings

import numpy as np
import pandas as pd
from pandas.api import types

from ...record.snapshot import Snapshot
from ...runtime.coercion import to_text
from ...runtime.errors import DSAgentError, PredictionNote, listed
from ...runtime.problem import Problem
from ...task.metrics.metric import default_metric

ASKS_FOR_CHANCES = re.compile(r"(?i)auc\b|\broc\b|probabilit|log.?loss")


def as_submission(
    snapshot: Snapshot,
    test: pd.DataFrame,
    predictions: pd.DataFrame,
    sample: pd.DataFrame,
) -> pd.DataFrame:
    """Give `predictions`, one per row of `test`, the sample's columns, order and value types."""
    problem = snapshot.table.problem
    # A sample that has been through a spreadsheet can have scribbles beside it.
    sample = sample.drop(columns=sample.iloc[:, 1:].filter(regex=r"^Unnamed: \d+$").columns)
    sources = _sources(list(sample.columns), problem)
    ids = [name for name in sample.columns if name not in sources]
    ordered = predictions.iloc[_test_positions(sample[ids], test)].set_axis(sample.index)
    submission = sample.copy()
    for name, source in sources.items():
        if source not in problem.targets or not problem.is_classification:
            submission[name] = ordered[source]
        elif problem.kind != "multiclass" and _wants_chances(snapshot, sample[name]):
            submission[name] = ordered[f"{source}_probability"]
        else:
            submission[name] = _spelled_like(sample[name], ordered[source], problem, source)
    return submission


def _sources(columns: list[str], problem: Problem) -> dict[str, str]:
    """Map each of the sample's answer columns to the column of predictions that fills it."""
    if set(problem.targets) <= set(columns):
        return {target: target for target in problem.targets}
    if problem.kind == "multiclass" and (by_class := _class_columns(columns, problem)):
        return by_class
    if len(problem.targets) == 1 and len(columns) <= 2:
        return {columns[-1]: problem.targets[0]}
    raise DSAgentError(
        f"The sample submission has the columns {listed(columns)}, but this run predicts "
        f"{listed(problem.targets)}. Run again with those targets, or name the test file to get "
        "plain predictions."
    )


def _class_columns(columns: list[str], problem: Problem) -> dict[str, str]:
    """Find a column for each class, called "C", or "Status_C" under any common prefix."""
    labels = [str(label) for label in problem.classes[0]]
    prefixes = [name.removesuffix(labels[0]) for name in columns if name.endswith(labels[0])]
    for prefix in prefixes:
        if all(prefix + label in columns for label in labels):
            return {prefix + label: f"{problem.targets[0]}_probability_{label}" for label in labels}
    return {}


def _test_positions(ids: pd.DataFrame, test: pd.DataFrame) -> np.ndarray:
    """Return where each of the sample's rows stands in the test file."""
    if ids.shape[1]:
        name, wanted = ids.columns[0], to_text(ids.iloc[:, 0])
        # Where the two files call the id differently, its values show which column it is.
        for candidate in [name] if name in test else test.columns:
            known = pd.Index(to_text(test[candidate]))
            if known.is_unique and (positions := known.get_indexer(wanted)).min(initial=0) >= 0:
                return positions
        if name in test and not wanted.equals(to_text(test[name])):
            raise DSAgentError(
                f"The sample submission's {name!r} does not match the test file's, one row to "
                "one. Check that both files belong to the same competition."
            )
    if len(ids) != len(test):
        raise DSAgentError(
            f"The sample submission has {len(ids):,} rows and the test file {len(test):,}, and no "
            "id links them. Name the test file to get plain predictions."
        )
    return np.arange(len(test))


def _wants_chances(snapshot: Snapshot, example: pd.Series) -> bool:
    if types.is_bool_dtype(example) or not types.is_numeric_dtype(example):
        return False
    if (example.dropna() % 1 != 0).any():
        return True
    if example.nunique() > 1 or snapshot.table.metric.reads == "labels":
        return False
    # A column of zeros could stand for either. A label is valid in both cases, if worse in one.
    task = snapshot.task
    chosen = snapshot.options.metric is not None or task.metric != default_metric(task.kind)
    if chosen or ASKS_FOR_CHANCES.search(f"{snapshot.words} {snapshot.source.description}"):
        return True
    warnings.warn(
        f"The sample does not show whether {example.name!r} takes labels or probabilities, so it "
        "has labels. If the competition scores probabilities, run with its --metric, as roc_auc.",
        PredictionNote,
        stacklevel=2,
    )
    return False


def _spelled_like(
    example: pd.Series, labels: pd.Series, problem: Problem, target: str
) -> pd.Series:
    """Write 1 for "Yes" or True where the sample does so, and the other way round."""
    if types.is_integer_dtype(example) and types.is_float_dtype(labels) and (labels % 1 == 0).all():
        return labels.astype(int)
    if problem.kind == "multiclass" or not types.is_numeric_dtype(example):
        return labels
    is_positive = labels == problem.positive[problem.targets.index(target)]
    if types.is_bool_dtype(labels) or types.is_bool_dtype(example):
        truth = labels.astype(bool) if types.is_numeric_dtype(labels) else is_positive
        return truth.astype(bool if types.is_bool_dtype(example) else int)
    return labels if types.is_numeric_dtype(labels) else is_positive.astype(int)
