"""Runs side by side."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from ...record.snapshot import Snapshot
from ...runtime.writing import Spared, write_csv
from ...task.metrics.difference import Difference, paired_difference, row_blocks
from ...task.metrics.metric import Metric
from ..markup.labels import amount
from ..markup.panel import Panel
from ..spared import spared_by


def comparison(runs: Mapping[str, Snapshot], out: Path | None = None) -> pd.DataFrame:
    """Return a row for each run. Scores compare directly only where `folds` is the same."""
    splits: dict[object, int] = {}
    rows, first = [], next(iter(runs.values()))
    for name, snapshot in runs.items():
        table, blend = snapshot.table, snapshot.blend
        assert blend is not None
        scored = (table.split.key, table.truth.tobytes())
        gap, costs = _difference(snapshot, first), blend.spec.cost
        rows.append(
            {
                "run": name,
                "data": snapshot.source.label,
                "rows": len(table.frame),
                "columns": table.X.shape[1],
                "target": ", ".join(snapshot.task.target),
                "metric": table.metric.name,
                "estimate": blend.estimate.value,
                "low": blend.estimate.low,
                "high": blend.estimate.high,
                "validation": table.scheme.describe(),
                "folds": splits.setdefault(scored, len(splits) + 1),
                "paths": len(snapshot.ranked),
                "members": len(blend.used),
                "best_path": str(blend.best_single.path),
                "threshold": _threshold(snapshot),
                "costs": str(costs or ""),
                "cost_per_1000": blend.outcome.cost(costs) if blend.outcome and costs else math.nan,
                "difference": gap.value if gap else math.nan,
                "difference_error": gap.error if gap else math.nan,
                "verdict": verdict(gap, table.metric) if gap else "",
            }
        )
    frame = pd.DataFrame(rows)
    if out is not None:
        spared = [spared_by(snapshot) for snapshot in runs.values()]
        for each in spared:
            each.check_table(out, frame.columns)
        write_csv([frame], out, Spared(tuple(file for each in spared for file in each.files)))
    return frame


def comparison_panel(frame: pd.DataFrame, metrics: Sequence[Metric]) -> Panel:
    header = ["run", "target", "rows", "metric", "expected", "90% interval", "folds", "members"]
    header += ["threshold", "costs", "cost per 1,000 rows", "difference"]
    rows = []
    for run, metric in zip(frame.itertuples(), metrics, strict=True):
        score = metric.format
        gap = Difference(run.difference, run.difference_error, run.verdict == "noise")
        cut = "" if pd.isna(run.threshold) else f"{run.threshold:g}"
        rows.append(
            [
                *(run.run, run.target, f"{run.rows:,}", run.metric, score(run.estimate)),
                f"{score(run.low)} to {score(run.high)}",
                *(f"#{run.folds}: {run.validation}", str(run.members), cut, run.costs),
                "" if pd.isna(run.cost_per_1000) else amount(run.cost_per_1000),
                f"{gap} ({run.verdict})" if run.verdict else "",
            ]
        )
    filled = [column for column in zip(header, *rows, strict=True) if any(column[1:])]
    names, *lines = zip(*filled, strict=True)
    numbers = ["rows", "expected", "members", "threshold", "cost per 1,000 rows"]
    panel = Panel().table(names, lines, numbers)
    if "difference" in names:
        panel.line(
            f"The difference is a run's out-of-fold score less that of {frame['run'].iloc[0]}, on "
            "the same rows, ± one standard error.",
            "quiet",
        )
    if len(frame[["folds", "metric"]].drop_duplicates()) > 1:
        panel.line("Scores compare directly only on one metric and the same folds.", "quiet")
    return panel


def verdict(difference: Difference, metric: Metric) -> str:
    if difference.is_noise:
        return "noise"
    return "better" if metric.sign * difference.value > 0 else "worse"


def _threshold(snapshot: Snapshot) -> float:
    assert snapshot.blend is not None
    is_binary = snapshot.table.problem.kind == "binary"
    return next(iter(snapshot.blend.decision.thresholds), 0.5) if is_binary else math.nan


def _difference(run: Snapshot, first: Snapshot) -> Difference | None:
    """Pair a run with the first, if the two score the same rows in the same way."""
    table, other = run.table, first.table
    scorings = [
        (each.split.key, each.metric.name, each.problem.transform, each.problem.quantile)
        for each in (table, other)
    ]
    is_alike = scorings[0] == scorings[1] and np.array_equal(table.truth, other.truth)
    weights = [np.ones(1) if each.weights is None else each.weights for each in (table, other)]
    if run is first or not (is_alike and np.array_equal(weights[0], weights[1])):
        return None
    assert run.blend is not None and first.blend is not None
    return paired_difference(
        table.metric, table.scored_truth, run.blend.predictions, first.blend.predictions,
        table.scored_weights, blocks=row_blocks(table, table.split.rows),
        decisions=(run.blend.decision, first.blend.decision),
    )  # fmt: skip
