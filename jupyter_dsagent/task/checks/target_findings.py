"""What the user should know about the target's own values."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ...runtime.errors import listed
from ...runtime.labels import clean_targets
from ...runtime.problem import Problem
from ..findings import Finding, flag, percent
from ..metrics.metric import metric_name
from ..targets import class_names
from ..task import Task

FEW_ROWS = 100
RARE_SHARE = 0.1
RARE_ROWS = 5


def target_findings(
    frame: pd.DataFrame, truth: np.ndarray, problem: Problem, task: Task
) -> Iterator[Finding]:
    """`frame` is the user's own, and `truth` is that of the rows in use."""
    if not task.target:
        return
    raw = frame[list(task.target)]
    clean = clean_targets(raw, problem.is_classification)
    if dropped := int(clean.isna().any(axis=1).sum()):
        message = f"{dropped:,} of {len(frame):,} rows have no value for {listed(task.target)}."
        column = task.target[0] if len(task.target) == 1 else None
        yield Finding("dropped", column, f"{message} They are left out.")
    if len(truth) < FEW_ROWS:
        message = f"{len(truth)} rows give only a rough score. Trust its interval, not its value."
        yield Finding("small", None, message)
    if not problem.is_classification:
        return
    for name in task.target:
        yield from _respellings(raw[name], clean[name])
    if len(task.target) == 1:
        yield from _rare_classes(truth[:, 0], problem, task)


def _respellings(raw: pd.Series, clean: pd.Series) -> Iterator[Finding]:
    known = clean.notna().to_numpy()
    if raw[known].nunique() > clean.nunique():
        spellings = set(map(str, raw[known].unique())) - set(map(str, clean.unique()))
        message = (
            f"Labels of {raw.name!r} that differ only in case, padding or type count as one: "
            f"{listed(sorted(spellings))}. Rename what should stay apart."
        )
        yield Finding("labels", str(raw.name), message)


def _rare_classes(truth: np.ndarray, problem: Problem, task: Task) -> Iterator[Finding]:
    labels, (name,) = class_names(problem), task.target
    counts = np.bincount(truth.astype(int), minlength=len(labels))
    if rare := [label for label, count in zip(labels, counts, strict=True) if count < RARE_ROWS]:
        alone = " A class of one row is learned but never scored." if counts.min() == 1 else ""
        message = (
            f"{name!r} has fewer than {RARE_ROWS} rows of {listed(rare)}, too few to "
            f"learn or judge well.{alone} Merge rare classes or add rows."
        )
        yield Finding("rare", name, message)
    commonest = counts.max() / len(truth)
    if commonest > 1 - RARE_SHARE:
        advice = "Folds are stratified" if not task.time else "Scores will be noisy"
        if metric_name(task.metric) == "accuracy":
            better = "average_precision" if len(labels) == 2 else "balanced_accuracy"
            advice = f"Always answering so scores that accuracy; consider {flag('metric', better)}"
        label = labels[int(counts.argmax())]
        message = f"{name!r} is {label!r} in {percent(commonest)} of the rows. {advice}."
        yield Finding("imbalance", name, message)
