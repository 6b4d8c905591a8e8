"""Runs side by side."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from ...record.snapshot import Snapshot
from ...runtime.writing import Spared, write_csv
from ...task.metrics.metric import Metric
from ..markup.panel import Panel
from ..spared import spared_by


def comparison(runs: Mapping[str, Snapshot], out: Path | None = None) -> pd.DataFrame:
    """Return a row for each run. Scores compare directly only where `folds` is the same."""
    splits: dict[object, int] = {}
    rows = []
    for name, snapshot in runs.items():
        table, blend = snapshot.table, snapshot.blend
        assert blend is not None
        scored = (table.split.key, table.truth.tobytes())
        rows.append(
            {
                "run": name,
                "data": snapshot.source.label,
                "rows": len(table.X),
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
    rows = [
        [
            *(run.run, run.target, f"{run.rows:,}", run.metric, metric.format(run.estimate)),
            f"{metric.format(run.low)} to {metric.format(run.high)}",
            *(f"#{run.folds}: {run.validation}", str(run.members)),
        ]
        for run, metric in zip(frame.itertuples(), metrics, strict=True)
    ]
    panel = Panel().table(header, rows, numbers=["rows", "expected", "members"])
    if len(frame[["folds", "metric"]].drop_duplicates()) > 1:
        panel.line("Scores compare directly only on one metric and the same folds.", "quiet")
    return panel
