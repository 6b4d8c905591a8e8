"""A second look under stricter folds, where the table suggests that shuffled ones flatter."""

from collections.abc import Sequence
from dataclasses import replace

from ..measure.folds import Limits
from ..measure.harness import Harness
from ..measure.race import lead
from ..plans.compiling import Compiler
from ..plans.plan import PlanPath
from ..record.result import Result
from ..runtime.errors import DSAgentError
from ..task.checks.stricter import stricter_task
from ..task.findings import Finding
from ..task.table import table_of
from ..workers.threads import Threads
from .evaluator import Evaluator

# Standard errors by which a feature plan may fall behind forward in time, and be kept.
TOLERATED = 0.5
VETO = "Better on shuffled folds, but worse on later rows than without {name}."


class SecondLook:
    def __init__(self, evaluator: Evaluator, harness: Harness) -> None:
        self._evaluator, self._harness = evaluator, harness
        self._compiler = Compiler(harness.table.key, evaluator.namespace)

    @classmethod
    def of(cls, evaluator: Evaluator) -> "SecondLook | None":
        task = stricter_task(evaluator.table)
        if task is None:
            return None
        try:
            table = table_of(replace(evaluator.source, frame=evaluator.table.frame), task)
        except DSAgentError as error:
            evaluator.outbox.notify(f"There is no score under stricter validation. {error}")
            return None
        return cls(evaluator, replace(evaluator.harness, table=table))

    @property
    def is_forward(self) -> bool:
        return bool(self._harness.table.task.time)

    def vetoed(
        self, pairs: Sequence[tuple[PlanPath, PlanPath]], deadline: float, threads: Threads
    ) -> list[PlanPath]:
        """Return the first path of each pair where it does worse here than the second."""
        paths = dict.fromkeys(path for pair in pairs for path in reversed(pair))
        futures = {path: threads.start(self._measure, path, deadline) for path in paths}
        results = [(futures[new].result(), futures[old].result()) for new, old in pairs]
        return [
            new.path
            for new, old in results
            if not (new.failure or old.failure) and lead(self._harness.table, new, old) < -TOLERATED
        ]

    def score(self, path: PlanPath, deadline: float) -> None:
        """Measure one path, and note its score for the findings."""
        table, result = self._harness.table, self._measure(path, deadline)
        if result.predictions is None:
            return
        score = table.metric.score(table.scored_truth, result.predictions, table.scored_weights)
        note = {"path": str(path), "key": self._evaluator.compile(path).key, "score": score}
        described = {"metric": table.metric.name, "scheme": table.scheme.describe()}
        self._evaluator.outbox.post({"kind": "stricter", **note, **described})

    def _measure(self, path: PlanPath, deadline: float) -> Result:
        compiled = self._compiler.compile(path, self._evaluator.state.plans)
        _, result = self._harness.measure(compiled, Limits(deadline=deadline))
        self._harness.store.release_fits(compiled.key)
        return result


def stricter_findings(evaluator: Evaluator) -> list[Finding]:
    """Return the latest score under the stricter folds, while it is current."""
    metric = evaluator.table.metric
    for note in reversed(evaluator.state.notes):
        if note["kind"] != "stricter":
            continue
        path = PlanPath.parse(note["path"])
        if not evaluator.state.holds(path) or note["metric"] != metric.name:
            break
        entry = evaluator.entry(path)
        if entry.result is None or entry.score is None or entry.result.key != note["key"]:
            break
        message = (
            f"Under stricter validation ({note['scheme']}), {path} scores "
            f"{metric.format(note['score'])} instead of {metric.format(entry.score)}."
        )
        return [Finding("stricter", None, message)]
    return []
