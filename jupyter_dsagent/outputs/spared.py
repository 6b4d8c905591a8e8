"""The files that a run read, which none of its outputs may replace."""

import ast
import os
from collections.abc import Iterator
from pathlib import Path

from ..record.snapshot import Snapshot
from ..runtime.writing import Spared


def spared_by(snapshot: Snapshot, *data: object) -> Spared:
    """Return what a run's writers must leave alone. `data` is what this very call reads."""
    files = [*snapshot.source.read, *_named_in_plans(snapshot)]
    files += [Path(each).expanduser() for each in data if isinstance(each, str | os.PathLike)]
    if snapshot.options.knowledge is not None:
        folder = Path(snapshot.options.knowledge).expanduser()
        files += [*folder.rglob("*.md"), *folder.rglob("*.py")]
    return Spared(tuple(files), snapshot.table.schema.columns)


def _named_in_plans(snapshot: Snapshot) -> Iterator[Path]:
    """Find the files that plans open by name, as in `pd.read_csv("rates.csv")`."""
    trees = (plan.tree for plan in snapshot.plans.values() if plan.tree)
    constants = {n.value for tree in trees for n in ast.walk(tree) if isinstance(n, ast.Constant)}
    # Unlike Path's methods, these take any text, such as a docstring too long to be a name.
    paths = (os.path.expanduser(text) for text in constants if isinstance(text, str))  # noqa: PTH111
    return (Path(path) for path in paths if os.path.isfile(path))  # noqa: PTH113
