"""Choose folds, repeats and a sample to suit the table and the time. The clock is never read."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from joblib import cpu_count

from ..runtime.times import time_ranks
from ..settings import Options
from .checks.review import Review
from .findings import Finding, flag
from .task import Task

# A table's load is its rows, times its classes or targets, times its width in twenties of columns.
# The limits below are loads that suit 60 seconds on 2 cores.
USUAL_CORE_SECONDS = 120
FOLDS_BY_LOAD = ((2_500, 8), (15_000, 5), (200_000, 4))
LOAD_REPEATED = 400
LOAD_SAMPLED = 100_000
COLUMNS_PER_LOAD = 20
COLUMNS_PER_TEXT = 10
COLUMNS_PER_LINK, MOST_LINKS = 8, 5
MOST_CORES = 8
MOST_REPEATS = 3
MOST_FORWARD_FOLDS = 4
FEWEST_FOLDS = 3
FEWEST_ROWS_FOR_ONE_HOLDOUT = 10_000
FEWEST_RARE_ROWS_FOR_ONE_HOLDOUT = 500
FEWEST_SAMPLED_ROWS = 5_000
# A rough rate for reading, one baseline and its final fit, which runs on one core.
LOAD_PER_SECOND = 50_000


def sized(task: Task, review: Review, options: Options) -> Task:
    """Fill in what the user left open."""
    rows = len(review.evidence.X)
    load = rows * _load_per_row(task, review) / power_of(options)
    if options.folds is None:
        task = replace(task, folds=_folds(task, review, load))
    if options.repeats is None and options.folds is None and not task.time and task.folds != 1:
        # More cores alone do not repeat, so that a small table gets the same task everywhere.
        affordable = 2 * LOAD_REPEATED * options.budget / 60 / (load * power_of(options))
        task = replace(task, repeats=int(np.clip(affordable, 1, MOST_REPEATS)))
    sample = max(_rounded(rows * LOAD_SAMPLED / load), FEWEST_SAMPLED_ROWS)
    return replace(task, sample=sample) if rows > 2 * sample else task


def size_findings(task: Task, review: Review, options: Options) -> Iterator[Finding]:
    rows = len(review.evidence.X)
    seconds = rows * _load_per_row(task, review) / LOAD_PER_SECOND
    if seconds > max(options.budget, 5):
        enough = 30 * math.ceil(1.5 * seconds / 30)
        message = (
            f"{options.budget:g} s is too little for {rows:,} rows of "
            f"{len(task.model_inputs(review.evidence.profile)):,} columns, so the run may overrun "
            f"or learn from only part of them. {flag('budget', enough)} should do."
        )
        yield Finding("budget", None, message)


def power_of(options: Options) -> float:
    cores = min(options.jobs or cpu_count(), MOST_CORES)
    return max(options.budget, 1) * cores / USUAL_CORE_SECONDS


def _load_per_row(task: Task, review: Review) -> float:
    profile = review.evidence.profile
    roles = [profile[name].role for name in task.model_inputs(profile)]
    columns = len(roles) + (COLUMNS_PER_TEXT - 1) * roles.count("text")
    columns += COLUMNS_PER_LINK * min(len(task.links), MOST_LINKS)
    return review.problem.width * max(columns / COLUMNS_PER_LOAD, 1)


def _folds(task: Task, review: Review, load: float) -> int:
    rows = len(review.evidence.X)
    most = 1 if rows >= FEWEST_ROWS_FOR_ONE_HOLDOUT else FEWEST_FOLDS
    limits = [next((folds for limit, folds in FOLDS_BY_LOAD if load <= limit), most), rows // 3]
    if task.time:
        times = int(time_ranks(review.rows, task.time).max()) + 1
        limits += [MOST_FORWARD_FOLDS, max(times // 2, 1)]
    elif (groups := task.scheme(review.rows.columns).groups(review.rows)) is not None:
        limits.append(max(groups.nunique(), 2))
    if task.kind == "binary":
        positives = int(review.evidence.truth.sum())
        rarer = min(positives, rows - positives)
        limits.append(max(rarer, 2))
        if limits[0] == 1 and rarer < FEWEST_RARE_ROWS_FOR_ONE_HOLDOUT:
            limits[0] = FEWEST_FOLDS
    return min(limits)


def _rounded(count: float) -> int:
    """Keep two digits."""
    return int(float(f"{count:.2g}"))
