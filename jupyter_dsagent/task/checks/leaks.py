"""Columns that give the target away: by their values, by their gaps, or together."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..findings import percent
from ..task import Task
from .formula_search import find_formula
from .signal import Evidence, TargetValues, correlation, ranks

# Shares of the target explained. Honest columns reach 0.94 of a quantity (carat, of a price).
SUSPECT_OF_CLASSES = 0.85
SUSPECT_OF_VERDICT = 0.65
SUSPECT_OF_MANY_CLASSES = 0.95
SUSPECT_OF_QUANTITY = 0.97
CERTAIN_OF_CLASSES = 0.995
CERTAIN_OF_QUANTITY = 0.999
EXACT = 1 - 1e-9
# Cutting a normal or uniform column in two leaves at most 0.75 of its variance between the halves.
CLASSES_APART = 0.9
FEW_LEVELS = 20
PURE = 0.99
SHARED_BY_GROUP = 0.9
LOG_CHANCE = np.log(1e-12)


@dataclass(frozen=True)
class Leak:
    column: str
    evidence: str
    certain: bool = False


def find_leaks(evidence: Evidence, task: Task) -> list[Leak]:
    """Return at most one leak per column, in the table's order.

    The columns that draw the folds are none: no model receives the group, and each knows the time.
    """
    leaks = [leak for leak in _leaks(evidence) if leak.column not in (task.group, *task.time)]
    if not leaks or task.group is None or task.group not in evidence.profile:
        return leaks
    # A column that describes the group seems to explain a target that the group's rows share.
    groups = pd.Series(evidence.numbers(task.group))
    is_first = (~groups.duplicated() | groups.isna()).to_numpy()
    across = {leak.column: leak for leak in _leaks(evidence.where(is_first))}

    def stands(leak: Leak) -> bool:
        values = pd.Series(evidence.numbers(leak.column))
        ranked = TargetValues(leak.column, values.rank(na_option="bottom").to_numpy())
        describes_group = ranked.by_level(groups.to_numpy()) >= SHARED_BY_GROUP
        recurs = 3 * values.nunique() <= is_first.sum()
        return not describes_group or leak.column in across or (leak.certain and recurs)

    return list(filter(stands, leaks))


def _leaks(evidence: Evidence) -> list[Leak]:
    found: dict[str, Leak] = {}
    for outcome in evidence.outcomes:
        for leak in _Search(evidence, outcome).leaks():
            if leak.column not in found or leak.certain > found[leak.column].certain:
                found[leak.column] = leak
    return [found[name] for name in evidence.profile if name in found]


class _Search:
    """The leaks of one target."""

    def __init__(self, evidence: Evidence, outcome: TargetValues) -> None:
        self.evidence, self.outcome, self.profile = evidence, outcome, evidence.profile
        self.shares = {
            name: self._explained(name) for name in self.profile.names("number", "category")
        }
        classes = len(outcome.labels)
        self.certain = CERTAIN_OF_CLASSES if classes else CERTAIN_OF_QUANTITY
        by_classes = SUSPECT_OF_MANY_CLASSES if classes > 2 else SUSPECT_OF_CLASSES
        self.suspect = by_classes if classes else SUSPECT_OF_QUANTITY

    def leaks(self) -> Iterator[Leak]:
        alone = set()
        for name in self.profile:
            leaks = [leak for leak in (self._by_gaps(name), self._by_values(name)) if leak]
            if any(leak.certain for leak in leaks):
                alone.add(name)
            yield from leaks
        yield from self._together([n for n in self.profile.names("number") if n not in alone])

    def _explained(self, name: str) -> float:
        numbers = self.evidence.numbers(name)
        present = ~np.isnan(numbers)
        known, values = self.outcome.where(present), numbers[present]
        if self.profile[name].role == "category":
            return max(known.by_level(values), self.outcome.by_level(numbers))
        share = known.along(values)
        if share > 0.5 and not known.labels:
            return max(share, _agreement(values, known))
        return share

    def _by_values(self, name: str) -> Leak | None:
        share, target = self.shares.get(name, 0.0), self.outcome.name
        if share < self.suspect and not self._is_verdict(name):
            return self._in_bands(name) if share > 0.5 else None
        text = f"{name!r} alone explains {percent(share)} of the variation in {target!r}."
        return Leak(name, text, share >= self.certain and self._is_copy(name))

    def _is_verdict(self, name: str) -> bool:
        """Whether a few levels, such as a rating or a status, say far more than other columns."""
        share = self.shares.get(name, 0.0)
        if len(self.outcome.labels) != 2 or share < SUSPECT_OF_VERDICT:
            return False
        others = max((value for other, value in self.shares.items() if other != name), default=1)
        return self.profile[name].distinct <= FEW_LEVELS and others < share / 3

    def _is_copy(self, name: str) -> bool:
        """Tell a recoding of the target from an honest cause that leaves little to chance."""
        column, classes = self.profile[name], len(self.outcome.labels)
        if column.role == "category":
            # With many levels it is more likely an entity, whose rows share their target.
            return column.distinct <= max(FEW_LEVELS, 3 * classes)
        numbers = self.evidence.numbers(name)
        present = ~np.isnan(numbers)
        known, values = self.outcome.where(present), numbers[present]
        if not classes:
            agreement = _agreement(values, known)
            is_clock = column.order and column.whole and column.distinct >= len(self.evidence.X)
            exact = agreement >= EXACT and not is_clock
            return exact or (agreement >= self.certain and self._stands_out([name]))
        by_class = pd.Series(values).groupby(known.values)
        if (by_class.nunique() == 1).sum() >= by_class.ngroups - 1:
            return True
        apart = by_class.transform("mean").var(ddof=0) / values.var() >= CLASSES_APART
        return bool(apart) and self._stands_out([name])

    def _stands_out(self, names: list[str]) -> bool:
        """Whether the other columns say something of the target, yet far less than these.

        If they say nothing, these may be its only cause. If they say as much, the task is easy.
        """
        others = [share for name, share in self.shares.items() if name not in names]
        noise = 0.05 + 3 / np.sqrt(len(self.outcome.raw))
        return bool(noise <= max(others, default=0) < self.suspect)

    def _in_bands(self, name: str) -> Leak | None:
        if self.outcome.labels or self.profile[name].distinct > FEW_LEVELS:
            return None
        numbers = self.evidence.numbers(name)
        levels = numbers[np.argsort(self.outcome.raw, kind="stable")]
        levels = levels[~np.isnan(levels)]
        if np.count_nonzero(np.diff(levels)) >= len(np.unique(levels)):
            return None
        return Leak(name, f"{name!r} cuts {self.outcome.name!r} into bands that never overlap.")

    def _by_gaps(self, name: str) -> Leak | None:
        if not 0 < self.profile[name].missing < 1:
            return None
        empty = np.isnan(self.evidence.numbers(name))
        share, target = self.outcome.by_level(empty), self.outcome.name
        if share >= SUSPECT_OF_CLASSES:
            text = f"Whether {name!r} is empty explains {percent(share)} of the variation in"
            return Leak(name, f"{text} {target!r}.", share >= self.certain)
        for side, state in ((~empty, "filled in"), (empty, "empty")):
            if leak := self._one_class(name, side, state):
                return leak
        return None

    def _one_class(self, name: str, side: np.ndarray, state: str) -> Leak | None:
        """Look for rows that share one class far more often than chance would have it."""
        if not self.outcome.labels or not side.any():
            return None
        counts = np.bincount(self.outcome.values[side])
        label, rows = int(counts.argmax()), int(side.sum())
        usual = float(np.mean(self.outcome.values == label))
        strays = (rows - counts[label]) / rows
        if strays > (1 - PURE) * (1 - usual) or counts[label] * np.log(usual) > LOG_CHANCE:
            return None
        text = (
            f"Where {name!r} is {state}, {self.outcome.name!r} is {self.outcome.labels[label]!r} "
            f"in {counts[label]:,} of {rows:,} rows, against {percent(usual)} overall."
        )
        return Leak(name, text, np.array_equal(side, self.outcome.values == label))

    def _together(self, names: list[str]) -> Iterator[Leak]:
        columns = {name: self.evidence.numbers(name) for name in names}
        while formula := find_formula(columns, self.outcome.raw):
            certain = formula.is_plain and self._stands_out(formula.columns)
            reason = f"{self.outcome.name!r} follows from {formula.text}"
            for name in formula.columns:
                yield Leak(name, f"{name!r} is part of the target: {reason}.", certain)
                del columns[name]


def _agreement(values: np.ndarray, quantity: TargetValues) -> float:
    """The R² of the ranks, or of the values: noise on a skewed target blurs only the ranks."""
    by_rank = correlation(ranks(values), quantity.values) ** 2
    # One outlier can carry the R² of the values, so the ranks must bear it out.
    return max(by_rank, correlation(values, quantity.raw) ** 2) if by_rank > 0.7 else by_rank
