"""Write plans into a knowledge folder, with what they gained and none of the rows."""

import ast
import datetime
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..planners.base import YARDSTICK
from ..planners.knowledge.folder import Knowledge, plan_file
from ..plans.compiling import free_names
from ..plans.guard import BUILTINS
from ..plans.plan import Plan, PlanPath
from ..record.result import Entry
from ..record.snapshot import Snapshot
from ..runtime.errors import DSAgentError, listed, suggest
from ..runtime.writing import Spared, write_files
from ..tables.examples import COMMON, made_up
from ..task.metrics.difference import paired_difference, row_blocks

QUOTED = re.compile(r"""(?<!\w)(["'])(.+?)\1(?!\w)""", re.DOTALL)


def remember(snapshot: Snapshot, folder: Path, names: Sequence[str] = ()) -> list[str]:
    """Write the named plans, or else the best path's that gained. Return a line on each."""
    for name in names:
        if name not in snapshot.plans:
            raise DSAgentError(f"There is no plan {name!r}. {suggest(name, snapshot.plans)}")
    chosen = names or _winners(snapshot)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        knowledge = Knowledge(folder)
    except OSError as error:
        raise DSAgentError(f"Cannot write to {folder}: {error}. Name another folder.") from error
    texts = [_text(snapshot.plans[name], chosen, snapshot, knowledge) for name in chosen]
    files = {folder / file: text.encode() for file, text, _ in texts}
    write_files(files, Spared(snapshot.source.read))
    return [line for _, _, line in texts]


def _winners(snapshot: Snapshot) -> list[str]:
    best = snapshot.ranked[0].path.names if snapshot.ranked else ()
    gained = [name for name in best if _measured(name, snapshot).get("loss_saved", 0) > 0]
    if not gained:
        raise DSAgentError("No plan on the best path beats its baseline. Name a plan to remember.")
    tuned = any(name.startswith("tune/") for name in gained)
    return [name for name in best if name in gained or (tuned and name.startswith("model/"))]


def _text(
    plan: Plan, chosen: Sequence[str], snapshot: Snapshot, knowledge: Knowledge
) -> tuple[str, str, str]:
    """Return a plan's file, its text, and a line for the user."""
    if lacking := set(free_names(plan.source)) - BUILTINS - {"np", "pd", *knowledge.helpers}:
        raise DSAgentError(
            f"{plan.name} uses {listed(sorted(lacking))} from this notebook. Move that into the "
            f"cell, or into a helper file in {knowledge.folder}, and remember the plan again."
        )
    plan, named = _without_rare_examples(plan, snapshot)
    measured = _measured(plan.name, snapshot)
    record = {**measured, "date": str(datetime.date.today()), "columns": _columns(plan, snapshot)}
    if plan.stage == "tune":
        paths = (entry.path for entry in snapshot.entries if plan.name in entry.path)
        if model := next((path.of("model")[0] for path in paths), plan.parent):
            record["tunes"] = (
                _kept_name(snapshot.plans[model], snapshot) if model in chosen else model
            )
    name = _kept_name(plan, snapshot)
    old = next((known for known in knowledge.plans if known.plan.name == name), None)
    file = old.file if old else f"{name}.py"
    is_other = old is not None and not _same_code(old.plan, plan)
    if is_other and repr(file) not in plan.source.partition("\n")[0] and plan.author != "built-in":
        raise DSAgentError(f"{file} holds another plan called {name}. Delete it, or rename yours.")
    gain = (
        "{metric} {gain} against {against}".format(**measured) if measured else "no gain measured"
    )
    line = f"Wrote {file}: {gain}."
    if failure := _failure(plan, snapshot):
        record["failed"] = True
        line += f" But the plan failed in this run, so mend it before others use it: {failure}"
    if named:
        line += f" Its code names {listed(named)}, which few rows hold. Check before you share it."
    return file, plan_file(replace(plan, name=name), record), line


def _failure(plan: Plan, snapshot: Snapshot) -> str | None:
    """Return why a plan that never got a score failed, if it was tried."""
    if plan.tree is None:
        return "it is not valid Python."
    entries = [entry for entry in snapshot.entries if plan.name in entry.path]
    if any(entry.status == "current" for entry in entries):
        return None
    results = (entry.result for entry in entries if entry.status == "failed")
    return next((each.failure.splitlines()[0] for each in results if each and each.failure), None)


def _without_rare_examples(plan: Plan, snapshot: Snapshot) -> tuple[Plan, list[str]]:
    """Make up the docstring's quoted values that few rows hold. Return those in the code too."""
    if plan.tree is None:
        return plan, []
    docstring = ast.get_docstring(plan.tree, clean=False) or ""
    quoted = {" ".join(match[2].split()): match[2] for match in QUOTED.finditer(docstring)}
    constants = (node.value for node in ast.walk(plan.tree) if isinstance(node, ast.Constant))
    coded = {value for value in constants if isinstance(value, str) and len(value) > 3}
    frame, counts, source = snapshot.source.frame, Counter[str](), plan.source
    for _, values in frame.select_dtypes(exclude=["number", "bool", "datetime"]).items():
        texts = values.dropna().astype(str).str.strip()
        counts.update(texts[texts.isin({*quoted, *coded} - set(frame.columns))])
    rare = {value for value, count in counts.items() if count < COMMON}
    for value in rare & quoted.keys():
        for mark in "\"'":
            written = f"{mark}{quoted[value]}{mark}"
            source = source.replace(written, made_up(written), docstring.count(written))
    return replace(plan, source=source), sorted(rare & coded)


def _kept_name(plan: Plan, snapshot: Snapshot) -> str:
    """A built-in plan's name stays free for the recipe, which writes it anew for each table."""
    if plan.author != "built-in" and not plan.is_baseline:
        return plan.name
    return plan.name + "_" + re.sub(r"\W+", "_", snapshot.task.target[0].lower())[:30]


def _same_code(one: Plan, other: Plan) -> bool:
    return bool(one.tree and other.tree and ast.dump(one.tree) == ast.dump(other.tree))


def _columns(plan: Plan, snapshot: Snapshot) -> list[str]:
    """Return the table's columns that the plan reads by name, as in X["age"]."""
    subscripts = (
        (n for n in ast.walk(plan.tree) if isinstance(n, ast.Subscript)) if plan.tree else ()
    )
    named = {n.value for s in subscripts for n in ast.walk(s.slice) if isinstance(n, ast.Constant)}
    return [name for name in snapshot.table.X.columns if name in named]


def _measured(name: str, snapshot: Snapshot) -> dict[str, Any]:
    """Compare the best path that holds a plan, and that was also measured without it."""
    for entry in snapshot.ranked:
        other = snapshot.entry(_without(entry.path, name)) if name in entry.path else None
        if other is not None and other.status == "current" and other.path != entry.path:
            return _comparison(entry, other, snapshot)
    return {}


def _without(path: PlanPath, name: str) -> PlanPath:
    baseline = {"preprocess": "preprocess/base", "model": YARDSTICK}.get(name.partition("/")[0])
    return path.plus(baseline) if baseline else path.without(name)


def _comparison(entry: Entry, other: Entry, snapshot: Snapshot) -> dict[str, Any]:
    table = snapshot.table
    new, old = (each.result.predictions for each in (entry, other) if each.result)
    assert new is not None and old is not None and entry.loss is not None
    blocks = row_blocks(table, table.split.rows)
    gain = paired_difference(
        table.metric, table.scored_truth, new, old, table.scored_weights, blocks=blocks
    )
    return {
        "metric": table.metric.name,
        "gain": str(gain),
        "against": str(other.path),
        "loss_saved": round(1 - entry.loss / other.loss, 4) if other.loss else 0.0,
        "rows": len(table.X),
    }
