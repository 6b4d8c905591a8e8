"""What measuring a path gave, and how it stands in the ranking."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from ..plans.plan import Author, PlanPath
from ..runtime.decision import Decision

# edited: something that the path depends on has changed since it was measured.
# dropped: given up after its first folds, as hopeless or too slow for the time left.
# vetoed: it has a score, which stricter folds have shown to flatter it.
Status = Literal["current", "vetoed", "edited", "dropped", "failed"]


@dataclass(frozen=True, eq=False)
class Result:
    """One path's out-of-fold predictions, or the reason why it has none."""

    key: str  # a hash of all that decides the predictions
    path: PlanPath
    split: str  # the key of the Split; only results that share one are compared
    predictions: np.ndarray | None = field(default=None, repr=False)  # for the Split's rows
    seconds: float = 0.0  # spent fitting, over all folds
    failure: str | None = None  # the cause on its first line, then the cell's lines
    dropped: bool = False  # the failure was the search's choice, not the plan's fault
    limited: bool = False  # it ran out of time or lost its worker, which a later search may not
    notes: tuple[str, ...] = ()  # what the contract checks found in a user's own plan
    size: int = 0  # bytes of fitted models
    predict_seconds: float = 0.0  # per 1,000 rows, through all fold models
    # Under a time split, what that fold's model predicts for a sample of all the Split's rows.
    by_first_fold: np.ndarray | None = field(default=None, repr=False)
    row_seconds: float = 0.0  # for one row alone, through one fit; 0 where it was not timed
    reused_seconds: float = 0.0  # what its steps had cost, where an earlier path had fitted them


@dataclass(frozen=True, eq=False)
class Entry:
    """A row of the ranking. Only a current or a vetoed one has a score."""

    path: PlanPath
    status: Status
    author: Author  # of the plans that set it apart: "you", else the first that is not built in
    result: Result | None = None  # None when edited
    score: float | None = None
    spread: float | None = None  # the standard deviation of the score over the folds
    loss: float | None = None  # the mean smooth loss, which choices are made on
    veto: str | None = None  # why the search does not build on it
    decision: Decision | None = None  # that it is scored under, where the metric reads labels
