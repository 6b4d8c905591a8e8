"""The files that a run read, which none of its outputs may replace."""

import ast
import os
from pathlib import Path

from ..record.snapshot import Snapshot
from ..runtime.writing import Spared


def spared_by(snapshot: Snapshot, *data: object) -> Spared:
    """Return what a run's writers must leave alone. `data` is what this very call reads."""
    # Unlike Path's methods, these take any text, such as a docstring too long to be a name.
    texts = set(map(os.path.expanduser, (*snapshot.kernel_texts, *_texts_in_plans(snapshot))))
    paths = set(filter(os.path.isfile, texts))
    files = [*snapshot.source.read, *map(Path, paths)]
    files += [Path(each).expanduser() for each in data if isinstance(each, str | os.PathLike)]
    if snapshot.options.knowledge is not None:
        folder = Path(snapshot.options.knowledge).expanduser()
        files += [*folder.rglob("*.md"), *folder.rglob("*.py")]
    # A plan may put the folder before it, as in `DATA / "rates.csv"`.
    names = {name for name in map(os.path.basename, texts - paths) if "." in name}
    keys = (*snapshot.task.series, *snapshot.task.time) if snapshot.task.horizon else ()
    return Spared(tuple(files), snapshot.table.schema.columns, names, keys)


def _texts_in_plans(snapshot: Snapshot) -> set[str]:
    nodes = (node for plan in snapshot.plans.values() if plan.tree for node in ast.walk(plan.tree))
    return {n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)}
