"""Turn results into the rows of the ranking, and compare two of them."""

import math
from collections.abc import Iterable

import numpy as np

from ..ensemble.blending import decision_alone
from ..measure.race import mean_loss
from ..plans.compiling import CompiledPath
from ..plans.plan import Author
from ..record.result import Entry, Result, Status
from ..task.metrics.difference import Difference, paired_difference, row_blocks
from ..task.table import Table

STATUS_ORDER: tuple[Status, ...] = ("current", "vetoed", "edited", "dropped", "failed")


def entry_for(
    table: Table, path: CompiledPath, result: Result | None, veto: str | None = None
) -> Entry:
    author = _author(path)
    if result is None:
        return Entry(path.path, "edited", author)
    if result.predictions is None:
        return Entry(path.path, "dropped" if result.dropped else "failed", author, result)
    truth, weights = table.scored_truth, table.scored_weights
    decision = decision_alone(table, result.predictions)
    score = table.metric.score(truth, result.predictions, weights, decision)
    by_fold = []
    for _, valid in table.split.folds if len(table.split.folds) > 1 else ():
        rows = np.searchsorted(table.split.rows, valid)
        drawn = None if weights is None else weights[rows]
        by_fold.append(table.metric.score(truth[rows], result.predictions[rows], drawn, decision))
    defined = [value for value in by_fold if math.isfinite(value)]
    spread = float(np.std(defined, ddof=1)) if len(defined) > 1 else None
    status: Status = "vetoed" if veto else "current"
    loss = mean_loss(table, result)
    return Entry(path.path, status, author, result, score, spread, loss, veto, decision)


def best_first(table: Table, entries: Iterable[Entry]) -> tuple[Entry, ...]:
    def place(entry: Entry) -> tuple[int, float, float]:
        scored = entry.score is not None and math.isfinite(entry.score)
        behind = -table.metric.sign * (entry.score or 0) if scored else math.inf
        return STATUS_ORDER.index(entry.status), behind, entry.loss or 0

    return tuple(sorted(entries, key=place))


def difference(table: Table, new: Entry, old: Entry | None) -> Difference | None:
    """Return how far the first score lies from the second, where both paths have one."""
    first, second = (
        entry.result.predictions if entry and entry.result else None for entry in (new, old)
    )
    if old is None or first is None or second is None:
        return None
    truth, blocks = table.scored_truth, row_blocks(table, table.split.rows)
    weights, decisions = table.scored_weights, (new.decision, old.decision)
    return paired_difference(
        table.metric, truth, first, second, weights, blocks=blocks, decisions=decisions
    )


def _author(path: CompiledPath) -> Author:
    """Nearly every path holds a baseline, so that says who wrote only the baseline's path."""
    telling = [plan for plan in path.plans if not plan.is_baseline] or path.plans
    authors = [plan.author for plan in telling if plan.author != "built-in"]
    return "you" if "you" in authors else next(iter(authors), "built-in")
