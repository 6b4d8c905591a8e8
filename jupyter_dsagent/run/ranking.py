"""Turn results into the rows of the ranking."""

import math
from collections.abc import Iterable

import numpy as np

from ..measure.race import mean_loss
from ..plans.compiling import CompiledPath
from ..plans.plan import Author
from ..record.result import Entry, Result, Status
from ..task.table import Table

STATUS_ORDER: tuple[Status, ...] = ("current", "edited", "dropped", "failed")


def entry_for(table: Table, path: CompiledPath, result: Result | None) -> Entry:
    author = _author(path)
    if result is None:
        return Entry(path.path, "edited", author)
    if result.predictions is None:
        return Entry(path.path, "dropped" if result.dropped else "failed", author, result)
    truth, weights = table.scored_truth, table.scored_weights
    score = table.metric.score(truth, result.predictions, weights)
    by_fold = []
    for _, valid in table.split.folds if len(table.split.folds) > 1 else ():
        rows = np.searchsorted(table.split.rows, valid)
        drawn = None if weights is None else weights[rows]
        by_fold.append(table.metric.score(truth[rows], result.predictions[rows], drawn))
    defined = [value for value in by_fold if math.isfinite(value)]
    spread = float(np.std(defined, ddof=1)) if len(defined) > 1 else None
    return Entry(path.path, "current", author, result, score, spread, mean_loss(table, result))


def best_first(table: Table, entries: Iterable[Entry]) -> tuple[Entry, ...]:
    def place(entry: Entry) -> tuple[int, float, float]:
        scored = entry.score is not None and math.isfinite(entry.score)
        behind = -table.metric.sign * (entry.score or 0) if scored else math.inf
        return STATUS_ORDER.index(entry.status), behind, entry.loss or 0

    return tuple(sorted(entries, key=place))


def _author(path: CompiledPath) -> Author:
    authors = [plan.author for plan in path.plans if plan.author != "built-in"]
    return "you" if "you" in authors else next(iter(authors), "built-in")
