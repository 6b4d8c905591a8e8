"""Notice rows that depend on each other, which random folds would flatter."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from ...runtime.errors import DSAgentError
from ...runtime.times import time_ranks
from ...tables.profile import ColumnProfile
from ..findings import percent
from ..table import Table
from ..task import Task
from .signal import Evidence, correlation, name_words, ranks

FOLDS = 4
FEWEST_ROWS = 50
FEWEST_TIMES = FOLDS + 2
PERIODS = 20
TIME_WORDS = frozenset({"date", "datetime", "time", "timestamp", "ts", "ds", "period", "step"})
CALENDAR_WORDS = frozenset({"year", "quarter", "month", "week", "day"})
EVENT_WORDS = frozenset({"created", "order", "event", "transaction", "sale", "invoice", "at", "of"})
KEY_WORDS = frozenset({"id", "uuid", "guid", "key", "nbr"})
ENTITY_WORDS = frozenset(
    {"patient", "subject", "participant", "person", "customer", "client", "user", "account"}
    | {"household", "student", "employee", "player", "device", "session", "store", "site"}
)
# How many levels, rows per level and share of the target make a column an entity.
NAMED_ENTITY = (8, 1.2, 0.05)
UNNAMED_ENTITY = (30, 2.0, 0.5)
LARGEST_ENTITY = 5  # times the mean
ROWS_COMPARED = 200_000
CELLS_COMPARED = 4_000_000
DUPLICATES_WORTH_GROUPING = 0.02


@dataclass(frozen=True)
class Dependence:
    kind: Literal["time", "group", "duplicates"]
    column: str | None
    evidence: str


@dataclass(frozen=True)
class Duplicates:
    """Shares of the rows: that repeat an earlier row's inputs, and do so with another target."""

    repeated: float
    conflicting: float


def stricter_task(table: Table) -> Task | None:
    """Return the task under the stricter scheme that the rows call for, if they call for one.

    It is meant for `table.frame`, which lacks the holdout already.
    """
    task = table.task
    if task.time or task.fold_column:
        return None
    evidence = Evidence.of(table.X, table.truth, table.problem)
    found = next(dependences(evidence, task, find_duplicates(evidence, task)), None)
    if found is None:
        return None
    task = replace(task, folds=min(int(task.folds), FOLDS), repeats=1, holdout=0.0)
    if found.column is None:
        return replace(task, group_duplicates=True)
    if found.kind == "time":
        return replace(task, time=(found.column,))
    return replace(task, group=found.column)


def dependences(evidence: Evidence, task: Task, duplicates: Duplicates) -> Iterator[Dependence]:
    """Yield what the task's folds overlook, the most pressing first."""
    if task.time or task.fold_column or len(evidence.X) < FEWEST_ROWS:
        return
    columns = [evidence.profile[name] for name in task.inputs(evidence.profile)]
    if time := _time_order(evidence, columns):
        yield time
    if task.group or task.group_duplicates:
        return
    if evidence.outcomes and (entity := _entity(evidence, columns)):
        yield entity
    if duplicates.repeated >= DUPLICATES_WORTH_GROUPING:
        text = f"{percent(duplicates.repeated)} of the rows repeat the inputs of another row."
        yield Dependence("duplicates", None, text)


def _time_order(evidence: Evidence, columns: list[ColumnProfile]) -> Dependence | None:
    finest_first = sorted(columns, key=lambda column: (column.role != "date", -column.distinct))
    for column in finest_first:
        if column.distinct < FEWEST_TIMES or column.missing > 0.05:
            continue
        text = _time_evidence(evidence, column)
        if text and _can_order(evidence.sample, column.name):
            return Dependence("time", column.name, text)
    return None


def _time_evidence(evidence: Evidence, column: ColumnProfile) -> str | None:
    words = set(name_words(column.name))
    clock = words & (TIME_WORDS | CALENDAR_WORDS) and column.role in ("number", "identifier")
    if column.order and (column.role == "date" or clock):
        return f"The rows are in order of {column.name!r}."
    # In no order, only a date that is the row's own counts: not a birthday or a day of hiring.
    if column.role == "date" and words <= TIME_WORDS | CALENDAR_WORDS | EVENT_WORDS:
        moments = ranks(evidence.numbers(column.name))
        periods = np.floor(moments * PERIODS / (len(moments) + 1))
        for outcome in evidence.outcomes:
            if outcome.by_level(periods) >= 0.03 + 2 / np.sqrt(len(moments)):
                return f"{outcome.name!r} changes with {column.name!r}."
    return None


def _can_order(frame: pd.DataFrame, name: str) -> bool:
    """Whether `--time` would take the column. Dates that read two ways have their own finding."""
    try:
        time_ranks(frame, [name])
    except DSAgentError:
        return False
    return True


def _entity(evidence: Evidence, columns: list[ColumnProfile]) -> Dependence | None:
    shares = {column.name: _entity_share(evidence, column) for column in columns}
    name = max(shares, key=lambda name: (shares[name] > 0, _is_named(name), shares[name]))
    if not shares[name]:
        return None
    column = evidence.profile[name]
    size = len(evidence.X) * (1 - column.missing) / column.distinct
    text = (
        f"Each {name!r} has about {size:,.1f} rows, and they resemble each other: "
        f"it explains {percent(shares[name])} of the variation in the target."
    )
    return Dependence("group", name, text.replace(".0 rows", " rows"))


def _is_named(name: str) -> bool:
    words = name_words(name)
    return bool(words) and words[-1] in KEY_WORDS | ENTITY_WORDS


def _entity_share(evidence: Evidence, column: ColumnProfile) -> float:
    """Return the share of the target that a column explains, or 0 if it names no entity."""
    named = _is_named(column.name)
    levels, size, least = NAMED_ENTITY if named else UNNAMED_ENTITY
    is_label = column.role in ("category", "text") or (column.role == "number" and column.whole)
    rows = len(evidence.X) * (1 - column.missing)
    if not is_label or column.missing > 0.2 or not levels <= column.distinct <= rows / size:
        return 0.0
    # The levels of an ordinary category, such as a job title, differ widely in size.
    if column.top[0][1] > (0.25 if named else LARGEST_ENTITY / column.distinct):
        return 0.0
    numbers = evidence.numbers(column.name)
    present = ~np.isnan(numbers)
    outcomes = [outcome.where(present) for outcome in evidence.outcomes]
    share, outcome = max(((o.by_level(numbers[present]), o) for o in outcomes), key=lambda p: p[0])
    if share < least + 1 / np.sqrt(len(numbers)):
        return 0.0
    if column.role == "number" and not named:
        # Close values of a quantity have close targets. Those of a code do not.
        means = pd.Series(outcome.values).groupby(numbers[present]).mean().to_numpy()
        return share if correlation(means[1:], means[:-1]) < 0.3 else 0.0
    return share


def find_duplicates(evidence: Evidence, task: Task) -> Duplicates:
    """Count repeated inputs, unless the columns have so few values that rows repeat by chance."""
    if task.links:  # rows that look alike differ in their related rows
        return Duplicates(0.0, 0.0)
    names = task.model_inputs(evidence.profile)
    finest = max(names, key=lambda name: evidence.profile[name].distinct)
    rows = _rows_with_their_copies(evidence.X[finest], len(names))
    if not evidence.X[finest].take(rows).duplicated().any():
        return Duplicates(0.0, 0.0)
    rng = np.random.default_rng(0)
    real = shuffled = np.zeros(len(rows), dtype=np.int64)
    for name in names:
        codes, levels = pd.factorize(evidence.X[name].take(rows), use_na_sentinel=False)
        real = pd.factorize(real * len(levels) + codes)[0]
        shuffled = pd.factorize(shuffled * len(levels) + rng.permutation(codes))[0]
        if real.max() == len(rows) - 1:
            return Duplicates(0.0, 0.0)
    repeated, by_chance = len(rows) - 1 - real.max(), len(rows) - 1 - shuffled.max()
    if by_chance > repeated / 10:
        return Duplicates(0.0, 0.0)
    same = pd.DataFrame(evidence.truth[rows]).assign(inputs=real).duplicated().sum()
    return Duplicates(repeated / len(rows), (repeated - same) / len(rows))


def _rows_with_their_copies(values: pd.Series, width: int) -> np.ndarray:
    """Sample by value, since a sample of rows would part each row from its copies."""
    most = min(ROWS_COMPARED, max(CELLS_COMPARED // width, 2_000))
    if len(values) <= most:
        return np.arange(len(values))
    hashes = pd.util.hash_pandas_object(values, index=False, categorize=False).to_numpy()
    return np.sort(np.argpartition(hashes, most)[:most])
