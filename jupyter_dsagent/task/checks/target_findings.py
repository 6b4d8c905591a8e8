"""What the user should know about the target's own values."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from ...runtime.coercion import plain_values, spell, type_of
from ...runtime.errors import listed
from ...runtime.labels import clean_targets
from ...runtime.problem import Problem
from ..findings import Finding, flag, percent
from ..metrics.metric import metric_name
from ..targets import class_names
from ..task import Task
from .spellings import look_alikes

FEW_ROWS = 100
RARE_SHARE = 0.1
RARE_ROWS = 5
PAIRS_NAMED = 5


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
    for name in task.target:
        given, read = plain_values(raw[name]), clean[name]
        if problem.is_classification:
            yield from _merged_labels(name, given, read)
            yield from _alike_labels(name, read)
        else:
            yield from _merged_codes(name, given, read)
    if problem.is_classification and len(task.target) == 1:
        yield from _rare_classes(truth[:, 0], problem, task)
    if task.kind == "multiclass" and metric_name(task.metric) == "quadratic_kappa":
        yield from _assumed_order(task.target[0], class_names(problem))


def _assumed_order(name: str, labels: Sequence[object]) -> Iterator[Finding]:
    if any(isinstance(label, str) for label in labels):
        message = (
            f"quadratic_kappa takes the classes of {name!r} in the order of the alphabet: "
            f"{listed(labels)}. To give another, list them from lowest to highest, with `--order` "
            'for each, or as `order=[...]` with the kind "ordinal".'
        )
        yield Finding("labels", name, message)


def _merged_labels(name: str, given: pd.Series, read: pd.Series) -> Iterator[Finding]:
    if merged := _merged(given, read):
        message = (
            f"Labels of {name!r} that differ only in case, padding or type count as one: "
            f"{_sets(merged)}. Rename what should stay apart."
        )
        yield Finding("labels", name, message)


def _merged_codes(name: str, given: pd.Series, read: pd.Series) -> Iterator[Finding]:
    """Trailing zeros tell codes apart, as in "250.1" and "250.10"."""
    if type_of(given) != "text":
        return
    is_decimal = given.astype(str).str.fullmatch(r"\d+\.\d+").to_numpy(bool, na_value=False)
    if merged := _merged(given[is_decimal].astype(str), read[is_decimal]):
        message = (
            f"{name!r} is read as a quantity, so these count as one: {_sets(merged)}. If they are "
            f"codes, use {flag('kind', 'multiclass')}."
        )
        yield Finding("labels", name, message)


def _alike_labels(name: str, read: pd.Series) -> Iterator[Finding]:
    if type_of(read) != "text":
        return
    counts = {spell(label): count for label, count in read.value_counts().items()}
    # Two labels cannot be one class, or there would be nothing to predict.
    if len(counts) > 2 and (pairs := look_alikes(counts)):
        message = (
            f"Labels of {name!r} look like spellings of one another: {_sets(pairs)}. Each is a "
            "class of its own here. If they mean the same, give them one spelling."
        )
        yield Finding("labels", name, message)


def _merged(given: pd.Series, read: pd.Series) -> list[list[object]]:
    """Return each set of different values that were read as one."""
    pairs = pd.DataFrame({"given": given.array, "read": read.array}).dropna().drop_duplicates()
    shared = pairs[pairs["read"].duplicated(keep=False)]
    return [values.tolist() for _, values in shared.groupby("read", sort=False)["given"]]


def _sets(sets: Sequence[Sequence[object]]) -> str:
    shown = [f"{listed(labels[:-1])} and {labels[-1]!r}" for labels in sets[:PAIRS_NAMED]]
    hidden = len(sets) - PAIRS_NAMED
    return "; ".join(shown) + (f"; and {hidden:,} more" if hidden > 0 else "")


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
