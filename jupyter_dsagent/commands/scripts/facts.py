"""A run's facts as the fields of a JSON document. The commands share their names."""

import re
from collections.abc import Callable
from typing import Any

from ...outputs.standings.leaderboard import leaderboard
from ...planners.written.agents import authors
from ...record.result import Entry
from ...record.snapshot import Snapshot
from ...task.metrics.difference import Difference

PATH_FIELDS = ("path", "score", "status", "spread", "seconds", "weight")


def ranking_facts(
    snapshot: Snapshot, wanted: Callable[[Entry], bool] = lambda entry: True
) -> dict[str, Any]:
    metric, names = snapshot.table.metric, authors(snapshot)
    paths = []
    for entry, row in zip(snapshot.entries, leaderboard(snapshot).to_dict("records"), strict=True):
        if wanted(entry):
            agents = (names[name] for name in reversed(entry.path.names) if name in names)
            path = {name: row[name] for name in PATH_FIELDS} | {
                "author": next(agents, entry.author)
            }
            if entry.status == "failed":
                path["error"] = row["failure"]
            elif isinstance(row["failure"], str):
                path["note"] = row["failure"]
            paths.append(path)
    return {"metric": metric.name, "higher_is_better": metric.higher_is_better, "paths": paths}


def ensemble_facts(snapshot: Snapshot) -> dict[str, Any]:
    """`estimate` is null while the ensemble is behind its plans."""
    if (blend := snapshot.blend) is None:
        return {"estimate": None}
    return {"estimate": blend.estimate, "constant_guess": blend.constant}


def difference_facts(snapshot: Snapshot, gap: Difference, against: Entry) -> dict[str, Any]:
    better = snapshot.table.metric.sign * gap.value > 0
    return {
        "value": gap.value,
        "standard_error": gap.error,
        "more_than_luck": not gap.is_noise,
        "verdict": "within noise" if gap.is_noise else "better" if better else "worse",
        "against": str(against.path),
    }


def failure_facts(name: str, failure: str) -> dict[str, Any]:
    """The last line of this plan that the failure names, and what to do."""
    lines = re.findall(rf"{re.escape(name)}(?:,| was not run:) line (\d+)", failure)
    remedy = f"Change {name} and send it again. `new` gives its rules and the columns that it gets."
    return {
        "ok": False,
        "error": failure,
        "line": int(lines[-1]) if lines else None,
        "remedy": remedy,
    }
