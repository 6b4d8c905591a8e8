"""The ranking as a DataFrame."""

import pandas as pd

from ...record.result import Entry
from ...record.snapshot import Snapshot

NUMBERS = ("score", "spread", "seconds", "weight", "megabytes", "predict_seconds", "row_ms")
COLUMNS = ("path", *NUMBERS[:3], "status", "author", "parent", *NUMBERS[3:6], "failure", "row_ms")


def leaderboard(snapshot: Snapshot) -> pd.DataFrame:
    rows = [_row(snapshot, entry) for entry in snapshot.entries]
    board = pd.DataFrame(rows, columns=COLUMNS).astype(dict.fromkeys(NUMBERS, float))
    for note in [note for note in snapshot.notes if note["kind"] == "selection"][-1:]:
        ranks = {path: rank for rank, path in enumerate(note["paths"], 1)}
        board.insert(2, "llm_rank", board["path"].map(ranks).astype(float))
    return board


def _row(snapshot: Snapshot, entry: Entry) -> dict[str, object]:
    members = snapshot.blend.members if snapshot.blend else ()
    plans = [snapshot.plans[name] for name in reversed(entry.path.names)]
    row = {
        "path": str(entry.path),
        "score": entry.score,
        "spread": entry.spread,
        "status": entry.status,
        "author": entry.author,
        "parent": next((plan.parent for plan in plans if plan.parent), None),
        "weight": next((member.weight for member in members if member.path == entry.path), 0),
    }
    if (result := entry.result) is None or result.failure is not None:
        return row | {"failure": result and result.failure}
    return row | {
        "failure": entry.veto,
        "seconds": result.seconds,
        "megabytes": result.size / 1e6,
        "predict_seconds": result.predict_seconds,
        "row_ms": 1000 * result.row_seconds or None,
    }
