"""What every planner is: something that proposes plans for a stage, given the results so far."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import pandas as pd

from ..plans.literals import has_best
from ..plans.plan import Plan, PlanPath
from ..record.snapshot import Snapshot
from ..runtime.fitting import Rows
from ..task.kinds import by_kind
from ..task.table import Table

T = TypeVar("T")

YARDSTICK = "model/base"
SELECTION = "features/select"  # the last of a path's features, which may read what it drops


@dataclass(frozen=True)
class Proposal:
    """A path worth measuring, with those of its plans that are new.

    Without a path, the plans are only recorded: uncoded ones, or ones that await review.
    """

    plans: tuple[Plan, ...]
    path: PlanPath | None
    seconds: float = 1.0  # expected fitting time on one core, over all folds and targets
    search_rounds: bool = False  # have the harness replace the literal n_estimators
    failure: str | None = None  # the planner could not mend it: rank it as failed, unrun
    timeout: float | None = None  # seconds for one fold, where the run's limit is too short
    is_vital: bool = False  # may take the later stages' time; if even that is too little, say so

    @property
    def is_search(self) -> bool:
        """Whether it brings a tune plan whose `best` is still to be found."""
        return any(plan.stage == "tune" and not has_best(plan) for plan in self.plans)


@by_kind
def essential_proposals(
    table: Table, stage: str, snapshot: Callable[[], Snapshot]
) -> list[Proposal]:
    """Return what a kind of task has measured at the start of a stage, whatever the time left."""
    return []


class Probe(Protocol):
    """A planner's way to the workers. Each call blocks, and is safe on the planner's thread."""

    def input(self, steps: PlanPath, rows: int | None = None) -> pd.DataFrame:
        """Return what follows these preprocess and feature plans, fitted on the first target.

        The index holds positions in `table.X` and `table.truth`. `rows` takes a sample.
        """

    def call(self, function: Callable[[Rows], T], steps: PlanPath, rows: int | None = None) -> T:
        """Run `function` in a worker on those same rows, and return its value."""

    def dry_run(self, path: PlanPath, plans: Sequence[Plan] = ()) -> str | None:
        """Fit a path on a small sample with the contract checks, and return any failure's text."""

    def notify(self, text: str) -> None:
        """Tell the user something, once."""

    def note(self, kind: str, **values: Any) -> None:
        """Add JSON values to the journal and to later snapshots' `notes`."""

    def seconds_left(self) -> float:
        """Return what remains of this planner's time in this stage; 0 once it should stop."""


class Planner(Protocol):
    """Proposes in rounds, on a thread of its own, while earlier proposals are being measured.

    A stage starts with a round. When all of a round is measured, `propose` is called again with a
    new snapshot, until it yields no path that is new. Paths tried before are skipped for free.
    The first proposal of a run is the baseline: `preprocess/base > model/base`.
    """

    @property
    def allowance(self) -> float:
        """Seconds of its own on top of the budget; 0 shares the budget."""

    def propose(self, stage: str, snapshot: Snapshot, probe: Probe) -> Iterator[Proposal]:
        """Yield proposals in order of expected gain per second.

        Under `--more`, the four stages are followed by rounds of the stage "improve". While any
        plan is only a docstring, a search begins with the stage "code".
        """
