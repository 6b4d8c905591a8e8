"""A frame prepared for one task: inputs, truth and folds, fixed once and shared by all paths."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from ..runtime.coercion import plain_values, to_numbers
from ..runtime.errors import DSAgentError, counted, listed, suggest
from ..runtime.problem import Problem
from ..runtime.schema import Schema, as_frame, column_name, find_column
from ..runtime.scheme import Scheme
from ..runtime.times import time_ranks
from ..tables.competition import Source
from .kinds import by_kind
from .metrics.metric import Metric, make_metric
from .split import Split, held_out
from .table_key import table_key
from .targets import labelled
from .task import FORECAST_SETTINGS, Task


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

    # What a score is expected on, and what it has to beat, as outputs name them.
    scored_on: ClassVar[str] = "new rows"
    guess: ClassVar[str] = "a constant guess"
    # Whether weights under a loss that is no square take several steps. A stored run's weights are
    # computed again when it is opened, so this would change its predictions.
    refines_weights: ClassVar[bool] = False

    @property
    def first_call(self) -> str:
        """What to try on the model."""
        return "predict(new_rows)"

    @property
    def context(self) -> Any:
        """What workers need besides the rows."""
        return None

    @property
    def extent(self) -> str:
        return f"{self.X.shape[1]:,} columns and {len(self.X):,} rows"

    @property
    def scored_truth(self) -> np.ndarray:
        """The truth of the rows that out-of-fold predictions cover."""
        return self.truth[self.split.rows]

    @property
    def scored_weights(self) -> np.ndarray | None:
        return None if self.weights is None else self.weights[self.split.rows]


@by_kind
def table_of(source: Source, task: Task) -> Table:
    """Prepare a source's rows, with whatever else of it the task uses."""
    return prepare(source.frame, task)


@by_kind
def prepare(frame: pd.DataFrame, task: Task) -> Table:
    """Check the task against the frame, and draw the folds."""
    frame = as_frame(frame)
    task = resolved(task, frame.columns)
    frame, holdout, problem = working_rows(frame, task)
    metric = make_metric(task.metric, problem)
    truth = problem.encode(frame[list(task.target)])
    weights = None if task.weight is None else _weights(frame[task.weight])
    inputs = task.inputs(frame.columns)
    schema = Schema.of(frame[inputs], beside=frame.columns)
    X = schema.conform(frame)
    scheme = task.scheme(frame.columns)
    split = Split.of(scheme, frame, truth)
    if task.sample is not None:
        split = split.sampled(task.sample)
        scheme = replace(scheme, sampled=split.sample is not None)
    _check_scored(truth[split.rows], task, scheme)
    key = table_key(X, truth, weights, schema, problem, split)
    return Table(
        task, frame, X, truth, weights, problem, schema, scheme, split, metric, holdout, key
    )


def working_rows(
    frame: pd.DataFrame, task: Task
) -> tuple[pd.DataFrame, pd.DataFrame | None, Problem]:
    """Return the rows that the search may see, the holdout, and their Problem."""
    frame, problem = labelled(frame, task)
    if not task.holdout:
        return frame, None, problem
    truth = problem.encode(frame[list(task.target)])
    held = held_out(task.scheme(frame.columns), frame, truth, task.holdout)
    left = ~held
    if task.links and task.gap:
        # These rows' labels reach into the holdout. Plain tables keep them, as stored runs did.
        ranks = time_ranks(frame, task.time)
        left = ranks < ranks[held].min() - task.gap
        if not left.any():
            raise DSAgentError("The holdout and the gap leave no rows. Give a smaller holdout.")
    return frame[left], frame[held], problem


def resolved(task: Task, columns: Iterable[str]) -> Task:
    """Return the task with each column spelled as the table spells it, or say what is wrong."""
    known = dict.fromkeys(columns)
    changes: dict[str, Any] = {}
    for setting in ("target", "ignore", "ids", "time", "increasing", "decreasing", "protected"):
        changes[setting] = named_columns(getattr(task, setting), known, setting)
    for setting in ("weight", "group", "folds", "exposure"):
        value = getattr(task, setting)
        if value is not None and (setting != "folds" or isinstance(value, str)):
            (changes[setting],) = named_columns([value], known, setting)
    task = replace(task, **changes)
    _check_roles(task, known)
    return task


def named_columns(labels: Iterable[object], columns: Iterable[str], use: str) -> tuple[str, ...]:
    """Return the columns that a user's labels stand for."""
    known = dict.fromkeys(columns)
    names = []
    for label in labels:
        name = label if isinstance(label, str) and label in known else find_column(label, known)
        if name is None:
            raise DSAgentError(
                f"The table has no column {column_name(label)!r} (given as {use}). "
                + suggest(label, known)
            )
        names.append(name)
    return tuple(dict.fromkeys(names))


def _check_roles(task: Task, columns: Iterable[str]) -> None:
    uses = {
        "ignore": task.ignore,
        "protected": task.protected,
        "ids": task.ids,
        "time": task.time,
        "group": (task.group,),
        "weight": (task.weight,),
        "folds": (task.fold_column,),
    }
    for setting, names in uses.items():
        if both := [name for name in task.target if name in names]:
            raise DSAgentError(
                f"{both[0]!r} is the target, so it cannot also be given as {setting}. "
                f"Remove it from {setting}."
            )
    if stray := [name for name in FORECAST_SETTINGS if getattr(task, name)]:
        raise DSAgentError(f"`{stray[0]}` is for a forecast. Give a `horizon` too, or remove it.")
    if task.fold_column and (task.group or task.time or task.group_duplicates):
        raise DSAgentError(
            f"The column {task.fold_column!r} fixes the folds, so group and time would have no "
            "effect. Give one or the other."
        )
    if task.repeats > 1 and (task.time or task.fold_column):
        raise DSAgentError("Folds in time or in a column cannot be redrawn. Remove `repeats`.")
    if task.seed >= 2**32:
        raise DSAgentError(f"The seed {task.seed} is too large for the models. Keep it below 2³².")
    if task.group_duplicates and task.group:
        raise DSAgentError("Set `group` or `group_duplicates`, not both.")
    if (task.stamps or task.hidden) and not task.links:
        raise DSAgentError("`stamps` and `hidden` are for related tables. Give `links` too.")
    if not (task.model_inputs(columns) or task.links):
        left_out = [name for name in columns if name not in task.target]
        raise DSAgentError(
            f"No column is left to predict {listed(task.target)} from. "
            + (f"Keep one of {listed(left_out)}." if left_out else "Add columns to the table.")
        )


def _weights(column: pd.Series) -> np.ndarray:
    weights = to_numbers(plain_values(column), str(column.name)).to_numpy(dtype=float)
    unusable = int((~(weights >= 0)).sum())
    if unusable or not weights.any():
        fault = f"empty or negative in {counted(unusable, 'row')}" if unusable else "0 in every row"
        raise DSAgentError(
            f"The weight column {column.name!r} is {fault}. Give each row a weight of 0 or more."
        )
    return weights


def _check_scored(truth: np.ndarray, task: Task, scheme: Scheme) -> None:
    for name, values in zip(task.target, truth.T, strict=True):
        if values.min() == values.max():
            raise DSAgentError(
                f"With {scheme.describe()}, {name!r} has the same value in every scored row, so "
                "no score would mean anything. Choose other folds, or add rows."
            )
