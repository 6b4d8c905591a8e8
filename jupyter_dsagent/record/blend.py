"""A weighed ensemble, and what can be expected of it."""

from dataclasses import dataclass, field

import numpy as np

from ..plans.ensemble_cell import Costs, EnsembleSpec
from ..plans.plan import PlanPath
from ..runtime.decision import Decision
from ..task.metrics.price import Price


@dataclass(frozen=True)
class Estimate:
    """The score to expect on new rows, with its 90% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Member:
    path: PlanPath
    weight: float  # an ensemble's weights add up to 1, and may be 0
    score: float  # as in the ranking


@dataclass(frozen=True)
class DecisionCounts:
    """What a yes-or-no decision does, per 1,000 rows."""

    caught: float
    false_alarms: float
    missed: float

    @property
    def flagged(self) -> float:
        return self.caught + self.false_alarms

    @property
    def cases(self) -> float:
        return self.caught + self.missed

    @property
    def precision(self) -> float:
        return self.caught / self.flagged if self.flagged else 0.0

    @property
    def recall(self) -> float:
        return self.caught / self.cases if self.cases else 0.0

    @property
    def lift(self) -> float:
        """How many times as common cases are among the flagged rows as among all."""
        return 1000 * self.recall / self.flagged if self.flagged else 0.0

    def cost(self, costs: Costs) -> float:
        return costs.fn * self.missed + costs.fp * self.false_alarms


@dataclass(frozen=True)
class Speed:
    """How an ensemble stands to the task's `latency`."""

    milliseconds: float  # for one row
    price: Price | None  # against the ensemble that would be suggested with no limit


@dataclass(frozen=True, eq=False)
class Blend:
    """An ensemble cell, evaluated. Scores are out of fold; only `estimate` allows for luck."""

    spec: EnsembleSpec
    members: tuple[Member, ...]  # one per path of the spec, in its order
    decision: Decision
    predictions: np.ndarray = field(repr=False)  # for the Split's rows, before the decision
    score: float
    best_single: Member  # of all paths tried
    constant: float  # the score of the best guess that ignores the inputs
    estimate: Estimate
    outcome: DecisionCounts | None = None  # of a binary task
    coverage: float | None = None  # of regression intervals, on rows that they were not fitted to
    before_ageing: Estimate | None = None  # where `estimate` allows for a loss as time goes on
    speed: Speed | None = None

    @property
    def when_new(self) -> Estimate:
        """The estimate to set beside `constant`, since a guess grows stale too."""
        return self.before_ageing or self.estimate

    @property
    def used(self) -> tuple[Member, ...]:
        """The members that the model needs."""
        return tuple(member for member in self.members if member.weight)
