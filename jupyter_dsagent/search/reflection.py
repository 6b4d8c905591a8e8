"""One line on what a stage kept or dropped, with the figures that decided."""

from collections.abc import Sequence

from ..measure.race import lead, mean_loss
from ..planners.base import YARDSTICK
from ..plans.plan import stage_of
from ..record.result import Entry, Result
from ..run.evaluator import Evaluator
from ..run.ranking import difference
from ..task.table import Table
from .trunk import MARGINS, steps_tried, winners, yardstick

NAMES_SHOWN = 4
UNSCORED = {"failed": "Failed", "dropped": "Given up early", "vetoed": "Worse on later rows"}


def reflect(evaluator: Evaluator, stage: str, best_before: Entry | None) -> str:
    entries, is_skipped = evaluator.entries(), stage in evaluator.options.skip
    if stage in MARGINS:
        sentences = _on_steps(evaluator, stage)
    elif stage == "tune" and not any(entry.path.of("tune") for entry in entries):
        sentences = ["Skipped." if is_skipped else "Nothing was tuned."]
    elif stage == "model" and is_skipped and all(YARDSTICK in entry.path for entry in entries):
        sentences = ["Skipped."]
    else:
        sentences = _on_best(evaluator, best_before)
    scored = {name for entry in evaluator.ranked() for name in entry.path.names}
    for status, word in UNSCORED.items():
        names = [name for entry in entries if entry.status == status for name in entry.path.names]
        lost = [n for n in dict.fromkeys(names) if stage_of(n) == stage and n not in scored]
        sentences += [f"{word}: {_some(lost)}."] if lost else []
    return " ".join(sentences)


def _on_steps(evaluator: Evaluator, stage: str) -> list[str]:
    table, trunk = evaluator.table, evaluator.state.trunk
    kept = trunk.of(stage)
    changes = {s.name: _change(table, s.new, s.old) for s in steps_tried(evaluator, stage)}
    new, old = yardstick(evaluator, trunk), yardstick(evaluator, trunk.before(stage))
    if len(kept) > 1 and new and old:
        gain = f" (together {_change(table, new, old)})"
    else:
        gain = "".join(f" ({changes[name]})" for name in kept if name in changes)
    sentences = [f"Kept {', '.join(kept)}{gain}." if kept else "Kept no feature plan."]
    ahead = {step.name for step in winners(evaluator, stage)}
    for words, is_ahead in (("Ahead alone, but no further gain:", True), ("Dropped", False)):
        others = [name for name in changes if name not in kept and (name in ahead) == is_ahead]
        if others:
            sentences.append(f"{words} {_some([f'{n} ({changes[n]})' for n in others])}.")
    if changes:
        loss = table.metric.loss + (" loss" if table.metric.loss == "log" else " error")
        margin = "its ±" if MARGINS[stage] == 1 else "half of its ±"
        sentences.append(
            f"Each figure is the change in {YARDSTICK}'s {loss}, and a plan is "
            f"kept if that falls by more than {margin}."
        )
    return sentences


def _change(table: Table, new: Result, old: Result) -> str:
    """The change in the smooth loss, with the standard error that it was judged by."""
    before, errors = mean_loss(table, old), lead(table, new, old)
    share = (mean_loss(table, new) - before) / abs(before) if before else 0.0
    digits = 1 if errors and abs(share / errors) >= 0.01 else 2
    return f"{share:+.{digits}%} ± {abs(share / errors) if errors else 0:.{digits}%}"


def _on_best(evaluator: Evaluator, before: Entry | None) -> list[str]:
    best, metric = next(iter(evaluator.ranked()), None), evaluator.table.metric
    if best is None or best.score is None:
        return ["No path has a score."]
    name = " > ".join(best.path.labels[len(best.path.steps.labels) :])
    score = f"{metric.name} {metric.format(best.score)}"
    gap = difference(evaluator.table, best, before)
    if before is None or gap is None or before.path == best.path:
        return [f"Nothing beat {name}, at {score}."]
    worded = f"{gap}, within noise," if gap.is_noise else str(gap)
    return [f"Best is {name}, at {score} ({worded} against {before.path.labels[-1]})."]


def _some(names: Sequence[str]) -> str:
    hidden = len(names) - NAMES_SHOWN
    return ", ".join(names[:NAMES_SHOWN]) + (f" and {hidden} more" if hidden > 0 else "")
