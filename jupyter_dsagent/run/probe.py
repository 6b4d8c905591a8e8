"""What a planner may ask of the workers and tell the user."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, TypeVar

import pandas as pd

from ..plans.plan import Plan, PlanPath
from ..runtime.fitting import Rows
from .evaluator import Bench

T = TypeVar("T")


@dataclass(frozen=True)
class BenchProbe:
    """The `Probe` that planners are handed."""

    bench: Bench
    clock: Callable[[], float]
    grace: float = math.inf  # seconds that a job may keep its worker after the clock has run out

    def input(self, steps: PlanPath, rows: int | None = None) -> pd.DataFrame:
        return self.call(attrgetter("X"), steps, rows)

    def call(self, function: Callable[[Rows], T], steps: PlanPath, rows: int | None = None) -> T:
        return self.bench.harness.call(function, self.bench.compile(steps), rows, self._deadline())

    def dry_run(self, path: PlanPath, plans: Sequence[Plan] = ()) -> str | None:
        return self.bench.harness.dry_run(self.bench.compile(path, *plans), self._deadline())

    def notify(self, text: str) -> None:
        self.bench.outbox.notify(text)

    def note(self, kind: str, **values: Any) -> None:
        self.bench.outbox.post({"kind": kind, **values})

    def seconds_left(self) -> float:
        return self.clock()

    def _deadline(self) -> float:
        return time.monotonic() + self.clock() + self.grace
