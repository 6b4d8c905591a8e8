"""The targets of a task: their kind, their positive class, and the rows that have them."""

from typing import Any

import numpy as np
import pandas as pd

from ..runtime.coercion import spell, type_of
from ..runtime.errors import DSAgentError, counted, listed, suggest
from ..runtime.labels import clean_labels, clean_numbers, clean_targets
from ..runtime.problem import Kind, Problem, sorted_labels
from .aims import with_aims
from .order import class_order
from .task import Task

FEWEST_ROWS = 10
MOST_CLASSES = 1_000
MOST_TARGETS = 1_000
# Whole numbers with more distinct values than this are a quantity unless the user says otherwise.
MOST_NUMBERED_CLASSES = 10
YES = ("1", "true", "yes", "y", "t", "positive", "pos")


def guess_kind(y: pd.DataFrame, classification: bool | None = None) -> Kind:
    """Tell the kind from the target columns. `classification` is what the metric settles."""
    if classification is None:
        if y.shape[1] > 1:
            texts = (column for _, column in y.items() if type_of(column) == "text")
            classification = any(map(_holds_classes, texts)) or all(
                clean_labels(column).nunique() <= 2 for _, column in y.items()
            )
        else:
            classification = _holds_classes(y.iloc[:, 0])
    if not classification:
        return "regression"
    if y.shape[1] > 1:
        return "multilabel"
    return "binary" if clean_labels(y.iloc[:, 0]).nunique() <= 2 else "multiclass"


def _holds_classes(column: pd.Series) -> bool:
    rows = clean_labels(column).dropna()
    labels = rows.drop_duplicates()
    count = len(labels)
    if count <= 2 or isinstance(column.dtype, pd.CategoricalDtype):
        return True
    if type_of(labels) == "text":
        texts = labels.head(200).astype(str)
        amounts = texts.str.fullmatch(r"\D{0,4}\d[\d.,' ]*\D{0,8}") & ~texts.str.match(r"0\d")
        lettered = texts.str.match(r"[^\W\d]+\d|[^\W\d]+[_-]\d")
        return bool(count <= MOST_NUMBERED_CLASSES or (amounts & ~lettered).mean() < 0.8)
    numbers = clean_numbers(labels)
    few = count <= MOST_NUMBERED_CLASSES and len(rows) >= 5 * count
    return bool(few and (numbers % 1 == 0).all())


def labelled(frame: pd.DataFrame, task: Task) -> tuple[pd.DataFrame, Problem]:
    """Return the rows that have every target, with the targets cleaned, and their Problem."""
    _check_shape(task)
    y = clean_targets(frame[list(task.target)], task.kind != "regression")
    present = y.notna().all(axis=1).to_numpy()
    given, frame = frame[task.target[0]], frame.copy(deep=False)
    for name in task.target:
        frame[name] = y[name].array
    if not present.all():
        frame, y = frame[present], y[present]
    if len(frame) < FEWEST_ROWS:
        raise DSAgentError(
            f"Only {len(frame)} of {len(present):,} rows have a value for {listed(task.target)}. "
            f"A model cannot be validated on fewer than {FEWEST_ROWS}; add rows."
        )
    for _, column in y.items():
        _check_values(column, task)
    two_classes = task.kind in ("binary", "multilabel")
    positive = [_positive(column, task.positive) for _, column in y.items() if two_classes]
    ids = tuple(dict.fromkeys((*task.ids, *([task.group] if task.group else []))))
    kind = "multiclass" if task.kind == "ordinal" else task.kind
    order = class_order(given, task.order) if task.kind == "ordinal" else ()
    problem = Problem(task.target, kind, (), tuple(positive), task.transform, ids, task.seed, order)
    return frame, with_aims(problem.with_labels(y), task, frame)


def _check_shape(task: Task) -> None:
    count = len(task.target)
    if not 1 <= count <= MOST_TARGETS:
        raise DSAgentError(f"There are {count:,} targets. Name between 1 and {MOST_TARGETS:,}.")
    if count > 1 and task.kind in ("binary", "multiclass", "ordinal"):
        raise DSAgentError(
            f"A {task.kind} task has one target, not {count}. Several yes/no targets are "
            '"multilabel", and several numbers are "regression".'
        )
    if count == 1 and task.kind == "multilabel":
        raise DSAgentError('A multilabel task has several targets. For one, use "binary".')
    if task.positive is not None and task.kind in ("multiclass", "ordinal", "regression"):
        raise DSAgentError(f"A {task.kind} task has no positive class. Remove `positive`.")
    if task.transform and task.kind != "regression":
        raise DSAgentError("Only a regression target can be transformed. Remove `transform`.")


def _check_values(column: pd.Series, task: Task) -> None:
    name = column.name
    if (column == column.iloc[0]).all():
        raise DSAgentError(
            f"The target {name!r} is {column.head(1).tolist()[0]!r} in every row, so there is "
            "nothing to learn. Choose another column, or add rows with other values."
        )
    if task.kind != "regression":
        _check_classes(column.value_counts(), name, task.kind.replace("ordinal", "multiclass"))
    elif (task.transform or task.metric == "rmsle") and (negative := int((column < 0).sum())):
        need = "rmsle" if task.metric == "rmsle" else 'transform = "log"'
        raise DSAgentError(
            f"{need} takes the logarithm of the target, but {name!r} is negative in "
            f"{counted(negative, 'row')}, down to {column.min():g}. Use rmse or mae with no "
            "transform."
        )


def _check_classes(counts: pd.Series, name: object, kind: str) -> None:
    if len(counts) > MOST_CLASSES:
        raise DSAgentError(
            f"The target {name!r} has {len(counts):,} classes; the limit is {MOST_CLASSES:,}. "
            "Merge rare classes, or use --kind regression if it is a number."
        )
    if kind != "multiclass" and len(counts) > 2:
        remedy = "Use --kind multiclass" if kind == "binary" else "Predict it in a run of its own"
        raise DSAgentError(
            f"A {kind} target has two classes, but {name!r} has {len(counts):,}: "
            f"{listed(counts.index.tolist())}. {remedy}, or merge classes."
        )
    if kind == "multiclass" and len(counts) == 2:
        raise DSAgentError(
            f"The target {name!r} has only the classes {listed(counts.index.tolist())} here. "
            "Add rows of the others, or start a run with --kind binary."
        )
    alone = counts.index[counts == 1].tolist()
    if len(counts) - len(alone) < 2 or 2 * len(alone) > counts.sum():
        remedy = "Add rows" if len(counts) == 2 else "Merge classes, or use --kind regression"
        raise DSAgentError(
            f"{name!r} has {counted(len(alone), 'class')} with one row only, such as {alone[0]!r}, "
            f"and a class needs two: one to learn from and one to score. {remedy}."
        )


def _positive(column: pd.Series, wanted: Any) -> Any:
    labels = sorted_labels(column)
    by_text = {_plain(label): label for label in labels}
    if wanted is None:
        yes = [by_text[word] for word in YES if word in by_text]
        rarer = labels[0] if 2 * (column == labels[0]).sum() < len(column) else labels[1]
        # Of 1 and 2, neither means yes.
        return yes[0] if yes and "2" not in by_text else rarer
    for label in labels:
        if label == wanted or _plain(label) == _plain(wanted) or _same_number(label, wanted):
            return label
    raise DSAgentError(
        f"The positive class {wanted!r} does not occur in {column.name!r}. "
        + suggest(wanted, labels)
    )


def _plain(label: Any) -> str:
    return " ".join(spell(label).split()).casefold()


def _same_number(label: Any, wanted: Any) -> bool:
    """Whether a flag's text, such as "1" or "1.0", stands for this number or boolean."""
    number = pd.to_numeric(_plain(wanted), errors="coerce")
    return isinstance(label, int | float | np.number) and bool(label == number)


def class_names(problem: Problem, target: int = 0) -> tuple[Any, ...]:
    """Return a target's labels in the order in which `truth` numbers them."""
    labels = problem.classes[target]
    flipped = problem.kind != "multiclass" and problem.positive[target] == labels[0]
    return labels[::-1] if flipped else labels
