"""One line on what a stage kept or dropped, with the measured differences."""

from collections.abc import Sequence

from ..planners.base import YARDSTICK
from ..plans.plan import stage_of
from ..record.result import Entry, Result
from ..run.evaluator import Bench
from ..task.metrics.difference import Difference, paired_difference, row_blocks
from ..task.table import Table
from .trunk import steps_tried, yardstick

NAMES_SHOWN = 4


def difference(table: Table, new: Result, old: Result) -> Difference:
    assert new.predictions is not None and old.predictions is not None
    truth, blocks = table.scored_truth, row_blocks(table, table.split.rows)
    return paired_difference(
        table.metric, truth, new.predictions, old.predictions, table.scored_weights, blocks=blocks
    )


def reflect(bench: Bench, stage: str, best_before: Entry | None) -> str:
    if stage in ("preprocess", "features"):
        sentences = _on_steps(bench, stage)
    elif stage == "tune" and not any(entry.path.of("tune") for entry in bench.entries()):
        sentences = ["Skipped." if stage in bench.options.skip else "Nothing was tuned."]
    else:
        sentences = _on_best(bench, best_before)
    unscored = {"failed": "Failed", "dropped": "Given up early"}
    scored = {name for entry in bench.ranked() for name in entry.path.names}
    for status, word in unscored.items():
        names = [name for e in bench.entries() if e.status == status for name in e.path.names]
        lost = [n for n in dict.fromkeys(names) if stage_of(n) == stage and n not in scored]
        sentences += [f"{word}: {_some(lost)}."] if lost else []
    return " ".join(sentences)


def _on_steps(bench: Bench, stage: str) -> list[str]:
    trunk, steps = bench.record.trunk, steps_tried(bench, stage)
    kept = trunk.of(stage)
    gaps = {step.name: difference(bench.table, step.new, step.old) for step in steps}
    new, old = yardstick(bench, trunk), yardstick(bench, trunk.before(stage))
    if len(kept) > 1 and new and old:
        gain = f" (together {_worded(difference(bench.table, new, old))} on {YARDSTICK})"
    else:
        gain = "".join(f" ({_worded(gaps[name])} on {YARDSTICK})" for name in kept if name in gaps)
    sentences = [f"Kept {', '.join(kept)}{gain}." if kept else "Kept no feature plan."]
    others = {name: gap for name, gap in gaps.items() if name not in kept}
    sign = bench.table.metric.sign
    helped = {n for n, gap in others.items() if kept and not gap.is_noise and sign * gap.value > 0}
    for words, names in (
        ("Dropped", others.keys() - helped),
        ("Ahead alone, but not kept:", helped),
    ):
        if listing := [f"{name} ({gap})" for name, gap in others.items() if name in names]:
            sentences.append(f"{words} {_some(listing)}.")
    return sentences


def _on_best(bench: Bench, before: Entry | None) -> list[str]:
    best = next(iter(bench.ranked()), None)
    if best is None or best.result is None or best.score is None:
        return ["No path has a score."]
    name = " > ".join(best.path.labels[len(best.path.steps.labels) :])
    score = f"{bench.table.metric.name} {bench.table.metric.format(best.score)}"
    if before is None or before.result is None or before.path == best.path:
        return [f"Nothing beat {name}, at {score}."]
    gap = difference(bench.table, best.result, before.result)
    return [f"Best is {name}, at {score} ({_worded(gap)} against {before.path.labels[-1]})."]


def _worded(gap: Difference) -> str:
    return f"{gap}, within noise," if gap.is_noise else str(gap)


def _some(names: Sequence[str]) -> str:
    hidden = len(names) - NAMES_SHOWN
    return ", ".join(names[:NAMES_SHOWN]) + (f" and {hidden} more" if hidden > 0 else "")
