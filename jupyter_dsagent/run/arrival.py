"""What a refit makes of new rows. A kind of task can replace either half."""

from dataclasses import dataclass

import pandas as pd

from ..record.snapshot import FittedRun
from ..runtime.errors import DSAgentError, counted, listed
from ..runtime.watching.reference import Check, known_labels
from ..task.kinds import by_kind
from ..task.table import Table
from .checking import expected_of, reference_of
from .new_rows import alike, overlap


@dataclass(frozen=True)
class Arrival:
    """New rows, set beside one of a run's tables."""

    alone: pd.DataFrame  # the table that they would make by themselves
    both: pd.DataFrame  # and with the old rows
    unseen: pd.DataFrame  # what the old model can be judged on
    known: int
    is_all_old: bool
    remark: str | None = None


@dataclass(frozen=True)
class Judgement:
    score: float | None
    rows: int
    luck: float
    check: Check | None = None


@by_kind
def arrival(table: Table, old: pd.DataFrame, new: pd.DataFrame) -> Arrival:
    if known_labels(table.schema, table.problem, new) is None:
        raise DSAgentError(
            f"The new rows lack the target {listed(table.task.target)}, and refitting needs it. "
            "For rows without a target, use predict or check."
        )
    old, new = alike(table, old, new)
    shared = overlap(table, old, new)
    both = pd.concat([old[~shared.replaced], new[~shared.known | shared.changed]])
    both = both.reset_index(drop=True)
    both.attrs = dict(old.attrs)
    remark = None
    if changed := int(shared.changed.sum()):
        remark = (
            f"In {counted(changed, 'row')}, {shared.id!r} is one that the run had, with other "
            "values. Those rows are not scored, and their new values replace the old."
        )
    known = int(shared.known.sum())
    return Arrival(new, both, new[~shared.known], known, shared.is_all_old, remark)


@by_kind
def judged(snapshot: FittedRun, unseen: pd.DataFrame) -> Judgement:
    if not len(unseen) or (reference := reference_of(snapshot)) is None:
        return Judgement(None, 0, expected_of(snapshot).luck(0))
    check = reference.check(snapshot.model(), unseen)
    luck = expected_of(snapshot).luck(check.scored_rows)
    return Judgement(check.score, check.scored_rows, luck, check)
