"""What a planner may ask of the workers and tell the user."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, TypeVar

import pandas as pd

from ..plans.plan import Plan, PlanPath
from ..runtime.fitting import Rows
from .evaluator import Evaluator

T = TypeVar("T")


@dataclass(frozen=True)
class WorkerProbe:
    """The `Probe` that planners are handed."""

    evaluator: Evaluator
    time_left: Callable[[], float]
    grace: float = math.inf  # seconds that a job may keep its worker after the time has run out

    def input(self, steps: PlanPath, rows: int | None = None) -> pd.DataFrame:
        return self.call(attrgetter("X"), steps, rows)

    def call(self, function: Callable[[Rows], T], steps: PlanPath, rows: int | None = None) -> T:
        compiled = self.evaluator.compile(steps)
        return self.evaluator.harness.call(function, compiled, rows, self._deadline())

    def dry_run(self, path: PlanPath, plans: Sequence[Plan] = ()) -> str | None:
        compiled = self.evaluator.compile(path, *plans)
        return self.evaluator.harness.dry_run(compiled, self._deadline())

    def notify(self, text: str) -> None:
        self.evaluator.outbox.notify(text)

    def note(self, kind: str, **values: Any) -> None:
        self.evaluator.outbox.post({"kind": kind, **values})

    def seconds_left(self) -> float:
        return self.time_left()

    def _deadline(self) -> float:
        return self.evaluator.clock.deadline(self.time_left() + self.grace)


def probe_for(evaluator: Evaluator, seconds: float) -> WorkerProbe:
    end = evaluator.clock.now() + seconds
    return WorkerProbe(evaluator, lambda: max(end - evaluator.clock.now(), 0))
