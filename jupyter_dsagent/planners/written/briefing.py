"""What a model is told about a run. All of it passes the privacy filter here."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...llm.columns import COMMON, LEGENDS, describe, example_rows
from ...llm.privacy import Privacy
from ...llm.prompt import Elastic, clipped, leading
from ...plans.plan import Plan
from ...record.result import Entry
from ...record.snapshot import Snapshot
from ...task.aims import aims_in_words
from ...task.kinds import by_kind
from ...task.table import Table
from ..knowledge.folder import Knowledge
from .residuals import weak_spots

DESCRIPTION_TOKENS = 700
COLUMN_TOKENS = 1_500
HISTORY_TOKENS = 600
NOTE_TOKENS = 400
CLASSES_SHOWN = 10
PATHS_SHOWN = 6


class Briefing:
    def __init__(self, snapshot: Snapshot, share: str) -> None:
        self.snapshot, self.share = snapshot, share
        self.knowledge = Knowledge(snapshot.options.knowledge)

    @cached_property
    def privacy(self) -> Privacy:
        return privacy_of(self.snapshot, self.share)

    def team_notes(self, topic: str) -> Elastic:
        about_table = " ".join([self.snapshot.words, *self.snapshot.table.X])
        return team_notes(self.knowledge, self.privacy, topic, about_table)

    def context(self) -> dict[str, Any]:
        """The values of `_task.txt`."""
        description = self.privacy.notes(self.snapshot.source.description or "")
        return {
            "task": clipped(self.task()),
            "words": clipped(self.privacy.names(self.snapshot.words)),
            "description": clipped(clipped(description)(DESCRIPTION_TOKENS)),
        }

    def task(self) -> str:
        table, task = self.snapshot.table, self.snapshot.task
        direction = "higher" if table.metric.higher_is_better else "lower"
        sentences = [
            f"Predict {', '.join(map(repr, task.target))} ({task.kind}{self._outcomes()}) from "
            f"{len(table.frame):,} rows, scored by {table.metric.name} ({direction} is better)."
        ]
        if task.horizon:
            sentences.append(
                f"It is a forecast, {task.horizon} steps of {task.spacing} ahead, with seasons of "
                f"{list(task.seasons or ())} steps. `past` has at least {task.lookback} columns. "
                "A built-in model's parameters are tuned by names such as `trees__num_leaves`."
            )
        if task.transform == "log":
            sentences.append("Plans are fitted on log1p of the target.")
        if task.time:
            sentences.append(f"Validation runs forward along {', '.join(map(repr, task.time))}.")
        if task.group:
            sentences.append(f"New rows come from unseen values of {task.group!r}.")
        sentences += aims_in_words(replace(task, order=(), kind="regression"))  # with no labels
        if task.order:
            sentences.append("A model plan may be a regressor, on the class's number from 0.")
        if task.increasing or task.decreasing:
            sentences.append(
                "Models need monotone constraints; make no feature from these columns."
            )
        if task.weight or task.exposure:
            sentences.append("Rows are weighted, so an estimator must take sample_weight.")
        if task.models:
            sentences.append(f"Only these models are allowed: {', '.join(task.models)}.")
        return self.privacy.names(" ".join(sentences))

    def columns(self, frame: pd.DataFrame, focus: str = "") -> dict[str, Any]:
        """The values of `_columns.txt`. Columns that the text `focus` names get the detail."""
        table = self.snapshot.table
        y = None if table.problem.kind == "multiclass" else table.truth[frame.index, 0]
        # One-hot columns are named after values, which may be rare ones.
        frame = frame[[n for n in frame if n in table.X or self.privacy.prose(n) == n]]
        named = [name for name in frame if name in focus]
        lines = describe(frame, self.share, ids=table.problem.ids, y=y, focus=named)
        related = [self.privacy.names(line) for line in related_lines(table)]
        return {
            "related": leading(related) if related else "",
            "legend": LEGENDS[self.share],
            "columns": lambda tokens: lines(min(tokens, COLUMN_TOKENS)),
            "rows": example_rows(frame, self.share),
        }

    def source(self, plan: Plan | None) -> Elastic:
        return clipped(self.privacy.code(plan.source).rstrip() if plan else "")

    def history(self, stage: str) -> Elastic:
        """Every plan with its result, those of this stage first."""
        plans = sorted(self.snapshot.plans.values(), key=lambda plan: plan.stage != stage)
        lines = leading([self._result(plan) for plan in plans])
        return lambda tokens: lines(min(tokens, HISTORY_TOKENS))

    def record(self, question: str) -> Iterator[str]:
        """The run in lines, the most telling first, with the code of the plans that are named."""
        snapshot, show = self.snapshot, self.snapshot.table.metric.format
        yield self.task()
        if blend := snapshot.blend:
            low, high = map(show, (blend.estimate.low, blend.estimate.high))
            yield (
                f"The ensemble scores {show(blend.score)} out of fold, and {snapshot.table.guess} "
                f"{show(blend.constant)}. Expect {show(blend.estimate.value)} on new rows (90% "
                f"interval {low} to {high}). Its weights:"
            )
            yield from (f"{member.weight:.2f} * {member.path}" for member in blend.used)
        for plan in snapshot.plans.values():
            if plan.name in question:
                yield f"The cell of {plan.name}:\n{self.source(plan)(HISTORY_TOKENS)}"
        yield from (f"Finding: {self.privacy.prose(f.message)}" for f in snapshot.findings)
        for rank, entry in enumerate(snapshot.ranked[:PATHS_SHOWN], 1):
            yield f"Rank {rank}, {self._score(entry)}: {entry.path}"
        if blend:
            yield weak_spots(snapshot.table, blend.predictions, self.share)
        yield from (self._result(plan) for plan in snapshot.plans.values())

    def _result(self, plan: Plan) -> str:
        return f"{self.summary(plan)} -> {self._outcome(plan)}"

    def summary(self, plan: Plan) -> str:
        return f"{plan.name}: {self.privacy.prose(plan.summary)}"

    def failure(self, entry: Entry, shown: str = "") -> str:
        failure = entry.result and entry.result.failure
        return self.privacy.error(failure or "", shown)

    def _outcome(self, plan: Plan) -> str:
        entries = [entry for entry in self.snapshot.entries if plan.name in entry.path]
        if not entries or entries[0].status == "edited":
            return "not measured"
        if entries[0].score is None:
            return f"{entries[0].status}: {self.failure(entries[0]).partition(chr(10))[0][:120]}"
        for entry in entries if plan.stage == "features" else ():
            without = self.snapshot.entry(entry.path.without(plan.name))
            if entry.score is not None and without and without.score is not None:
                return f"{self._score(entry)}, against {self._score(without)} without it"
        return f"{self._score(entries[0])} at best"

    def _score(self, entry: Entry) -> str:
        assert entry.score is not None
        return self.snapshot.table.metric.format(entry.score)

    def _outcomes(self) -> str:
        problem, y = self.snapshot.table.problem, self.snapshot.table.truth[:, 0]
        if self.share == "schema" or problem.kind == "regression":
            return ""
        if problem.kind != "multiclass":
            return f", {y.mean():.0%} positive"
        labels: Sequence[Any] = problem.classes[0]
        counts = np.bincount(y.astype(int), minlength=len(labels))
        common = [i for i in np.argsort(-counts)[:CLASSES_SHOWN] if counts[i] >= COMMON]
        shares = "".join(f", {labels[i]!r} {counts[i] / len(y):.0%}" for i in common)
        return f" with {len(labels)} classes{shares}"


def privacy_of(snapshot: Snapshot, share: str, hides_names: bool = True) -> Privacy:
    ignored = (*snapshot.task.ignore, *snapshot.task.protected)
    frames = [snapshot.table.frame, *related_frames(snapshot.table)]
    # A hidden column is private under its own name, unless the main table has that too.
    hidden = {name.partition(".")[2] for name in snapshot.task.hidden} - set(frames[0].columns)
    public = " ".join([_recipe_text(), *(snapshot.source.tables or ())])
    return Privacy(frames, share, (*ignored, *hidden), public, hides_names)


@by_kind
def related_frames(table: Table) -> list[pd.DataFrame]:
    """Return the other tables that a plan's text or errors could quote."""
    return []


@by_kind
def related_lines(table: Table) -> list[str]:
    """Describe the other tables that a plan may read."""
    return []


def team_notes(knowledge: Knowledge, privacy: Privacy, *queries: str) -> Elastic:
    """The value of `_knowledge.txt`. Each item is clipped, or a long one would hide the rest."""
    texts = [privacy.names(f"[{item.name}]\n{item.text}") for item in knowledge.relevant(*queries)]
    return lambda tokens: leading([clipped(text)(min(NOTE_TOKENS, tokens // 2)) for text in texts])(
        tokens
    )


@cache
def _recipe_text() -> str:
    """The built-in plans' own wording, which must survive beside a column of prose."""
    files = (Path(__file__).parents[1] / "recipes").rglob("*")
    return " ".join(f.read_text("utf-8") for f in files if f.suffix in (".py", ".jinja"))
