"""Look a table over before any model is fitted: what to leave out, and what to tell the user."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ...runtime.errors import DSAgentError, counted, listed
from ...runtime.problem import Problem
from ...runtime.schema import Column, Schema, as_frame
from ...runtime.times import time_ranks
from ...tables.competition import Source
from ...tables.nested import nested_columns
from ..findings import Finding, flag, percent
from ..forecasting.recognising import unasked_forecast
from ..kinds import by_kind
from ..table import resolved, working_rows
from ..task import Task
from .drift import drift_findings
from .leaks import Leak, find_leaks
from .near_copies import find_near_copies
from .signal import Evidence
from .stricter import dependences, find_duplicates
from .target_findings import target_findings

# Past this many of one kind, columns share a finding and stay out of the task cell.
MOST_NAMED = 8
CONFLICTS_WORTH_TELLING = 0.005
WHEN = {
    "time": "If the model will predict later rows, random folds flatter it",
    "group": "If the model will meet new ones, random folds flatter it",
    "duplicates": "Copies in different folds flatter the score",
}


@by_kind
def findings_for(
    frame: pd.DataFrame, task: Task, source: Source | None = None
) -> tuple[Finding, ...]:
    """Return what the user should know about the table under this task, as it stands."""
    frame = as_frame(frame)
    task = resolved(task, frame.columns)
    return Review.of(frame, task, source).findings(task)


def findings_without_target(source: Source) -> tuple[Finding, ...]:
    """Return what can be said of a table before a target is chosen."""
    frame, problem = source.frame, Problem((), "regression")
    evidence = Evidence.of(Schema.of(frame).conform(frame), np.empty((len(frame), 0)), problem)
    review = Review(frame, frame, problem, evidence, [], source.notes, None)
    return review.findings(review.settled(Task((), "regression", "rmse"), keep=()))


@dataclass(frozen=True, eq=False)
class Review:
    frame: pd.DataFrame
    rows: pd.DataFrame  # those that have a target, less the holdout
    problem: Problem
    evidence: Evidence
    leaks: list[Leak]
    notes: tuple[str, ...]
    test: pd.DataFrame | None  # a competition's rows to predict

    @classmethod
    def of(cls, frame: pd.DataFrame, task: Task, source: Source | None) -> "Review":
        """Examine all rows but the holdout. Ignored columns count, so that their findings stay."""
        rows, _, problem = working_rows(frame, task)
        unreadable = tuple(name for name in task.ignore if not _is_readable(rows[name]))
        X = Schema.of(rows[replace(task, ignore=unreadable).inputs(rows.columns)]).conform(rows)
        evidence = Evidence.of(X, problem.encode(rows[list(task.target)]), problem)
        test = source.competition.test_rows if source and source.competition else None
        notes = source.notes if source else ()
        return cls(frame, rows, problem, evidence, find_leaks(evidence, task), notes, test)

    def settled(self, task: Task, keep: Collection[str]) -> Task:
        """Return the task without near-certain leaks, ids and constants, but for those to keep."""
        profile = self.evidence.profile
        free = set(task.model_inputs(profile)) - set(keep)
        leaks = [leak.column for leak in self.leaks if leak.certain]
        constants, ids = profile.names("constant"), self._identifiers(task)
        steps = (
            ("ignore", self._unavailable()),
            ("ignore", constants if len(constants) <= MOST_NAMED else []),
            ("ignore", leaks),
            ("ids", ids),
        )
        for setting, found in steps:
            names = [name for name in found if name in free]
            # Some column must remain to learn from.
            if set(task.model_inputs(profile)) - {*names, *constants, *ids}:
                change: dict[str, Any] = {setting: (*getattr(task, setting), *names)}
                task = replace(task, **change)
                free -= set(names)
        return task

    def findings(self, task: Task) -> tuple[Finding, ...]:
        return (
            *(_leak_finding(leak, task) for leak in self.leaks if leak.column != task.exposure),
            *unasked_forecast(self.rows, task),
            *self._dependent_rows(task),
            *self._new_rows(task),
            *(Finding("reading", None, note) for note in self.notes),
            *self._dates(task),
            *target_findings(self.frame, self.evidence.truth, self.problem, task),
            *self._nested_columns(task),
            *self._ids(task),
            *self._constants(task),
        )

    def _dependent_rows(self, task: Task) -> Iterator[Finding]:
        duplicates = find_duplicates(self.evidence, task)
        overlooked = list(dependences(self.evidence, task, duplicates))
        for found in overlooked:
            remedy = (
                f"use {flag(found.kind, found.column)}"
                if found.column
                else "drop them, or add `group_duplicates = True` to the task cell"
            )
            yield Finding(
                found.kind, found.column, f"{found.evidence} {WHEN[found.kind]}: {remedy}."
            )
        if all(found.kind == "time" for found in overlooked):
            yield from self._near_copies(task)
        if duplicates.conflicting >= CONFLICTS_WORTH_TELLING:
            message = (
                f"{percent(duplicates.conflicting)} of the rows have the inputs of another row but "
                "a different target. No model can get both right: check those labels, or add a "
                "column that tells them apart."
            )
            yield Finding("conflict", None, message)
        if task.time and (undated := int((time_ranks(self.rows, task.time) < 0).sum())):
            message = (
                f"{listed(task.time)} is empty in {counted(undated, 'row')}, which no fold learns "
                "from or scores. The final model learns from every row."
            )
            yield Finding("dropped", task.time[0], message)

    def _near_copies(self, task: Task) -> Iterator[Finding]:
        if task.group or task.group_duplicates or task.time or task.fold_column:
            return
        if found := find_near_copies(self.evidence, task.model_inputs(self.evidence.profile)):
            message = (
                f"{percent(found.share)} of the rows are near duplicates of others, in sets of "
                f"about {found.size:,} that have similar targets, as one subject's rows would. "
                f"{WHEN['group']}: add a column that names the subject, and use `--group COL`."
            )
            yield Finding("group", None, message)

    def _unavailable(self) -> list[str]:
        if self.test is None:
            return []
        return [name for name in self.evidence.profile if name not in self.test.columns]

    def _new_rows(self, task: Task) -> Iterator[Finding]:
        if self.test is None:
            return
        missing = self._unavailable()
        for name in missing[:MOST_NAMED]:
            message = f"The test file has no column {name!r}. {_treatment(name, task)}"
            yield Finding("unavailable", name, message)
        names = [name for name in task.model_inputs(self.evidence.profile) if name not in missing]
        train = self.evidence.X[names]
        try:
            yield from drift_findings(train, Schema.of(train).conform(self.test))
        except DSAgentError as error:
            yield Finding("drift", None, f"The test file cannot be predicted as it is. {error}")

    def _dates(self, task: Task) -> Iterator[Finding]:
        for name in task.inputs(self.evidence.profile):
            form = self.evidence.profile[name].dates
            if form and form.rival:
                message = (
                    f"The dates in {name!r}, such as {form.example!r}, can be read day first or "
                    f"month first. They are read as `{form.formats[0]}`; if they mean "
                    f"`{form.rival}`, change the format in preprocess/base."
                )
                yield Finding("dates", name, message)

    @cached_property
    def _nested(self) -> dict[str, int]:
        return nested_columns(self.evidence.X, self.evidence.profile)

    def _nested_columns(self, task: Task) -> Iterator[Finding]:
        for name in task.model_inputs(self._nested)[:MOST_NAMED]:
            if length := self._nested[name]:
                message = (
                    f"{name!r} holds arrays of {counted(length, 'number')}, which are not used as "
                    "they are. Only paths with features/vectors, which spreads them over columns, "
                    "learn from them; if that plan has had no time, use a larger `--budget`."
                )
            else:
                message = (
                    f"{name!r} holds lists or other collections, which plans receive as text. "
                    "Their words may be used, but not their numbers or their order: put what "
                    "matters into columns of its own."
                )
            yield Finding("nested", name, message)

    def _identifiers(self, task: Task) -> list[str]:
        """A counter that orders the folds is a time, and arrays differ in each row too."""
        others = {*task.time, task.group, *self._nested}
        return [name for name in self.evidence.profile.names("identifier") if name not in others]

    def _ids(self, task: Task) -> Iterator[Finding]:
        names = [name for name in self._identifiers(task) if name not in task.ignore]
        for name in names[:MOST_NAMED]:
            if name in task.ids:
                action = (
                    "Feature plans can read it and models cannot. To change that, use "
                    f"{flag('keep', name)} or delete it from `ids` in the task cell."
                )
            else:
                action = "Models receive it, and may learn the order of the file from it."
            yield Finding("id", name, f"{name!r} is different in each row, like an id. {action}")

    def _constants(self, task: Task) -> Iterator[Finding]:
        profile = self.evidence.profile
        names = profile.names("constant")
        if len(names) > MOST_NAMED:
            message = f"{len(names):,} columns never vary, so models learn nothing from them:"
            yield Finding("constant", None, f"{message} {listed(names)}.")
            return
        for name in names:
            state = "empty" if profile[name].missing == 1 else "the same"
            action = "It is left out." if name in task.ignore else "Models learn nothing from it."
            yield Finding("constant", name, f"{name!r} is {state} in every row. {action}")


def _leak_finding(leak: Leak, task: Task) -> Finding:
    warning = "It stays in, so the score is unlikely to hold on new rows. "
    in_use = leak.certain and leak.column not in task.ignore
    message = f"{leak.evidence} {warning if in_use else ''}{_treatment(leak.column, task)}"
    return Finding("leak", leak.column, message)


def _treatment(name: str, task: Task) -> str:
    if name in task.ignore:
        return "It is left out; to use it, delete it from `ignore` in the task cell."
    return f"If it is not known when predictions are made, use {flag('ignore', name)}."


def _is_readable(column: pd.Series) -> bool:
    """Ignoring a column must remain a way round one that cannot be read."""
    try:
        Column.of(str(column.name), column).conform(column)
    except DSAgentError:
        return False
    return True
