"""Fit one path on all folds: judged after the first ones, and with its rounds searched if asked."""

import itertools
import math
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..plans.compiling import CompiledPath
from ..runtime.exposure import totals
from ..task.metrics.difference import sampled_rows
from ..task.table import Table
from .dispatch import TOO_SLOW, Dispatcher, withdraw
from .jobs import FoldFit, FoldJob, cut_fold, fit_fold
from .race import GivenUp, Race
from .rounds import Curve, choose_rounds

# With this many validation rows, the first folds alone settle a round count.
ROWS_THAT_SETTLE = 2000
# Later folds of a round search run at least this far past what the first ones chose.
ROUNDS_AHEAD = 1.2
LATER_ROWS = 3000

Slot = tuple[int, int]  # fold and target
# Recompiles a path with a round count written into its cell.
WithRounds = Callable[[int], CompiledPath]

_turns = itertools.count()


@dataclass(frozen=True)
class Limits:
    """What a measurement may cost, and when it may be given up. By default it is not."""

    timeout: float | None = None  # seconds for one fit, instead of the run's limit
    deadline: float = math.inf  # on the monotonic clock
    round_seconds: float = math.inf  # what a round search may spend, over all folds
    race: Race | None = None


class FoldRun:
    """The jobs of one measurement. `path` gains its round count as soon as there is one."""

    def __init__(
        self, dispatcher: Dispatcher, table: Table, path: CompiledPath, limits: Limits
    ) -> None:
        self.path = path
        self.count: int | None = None
        self._dispatcher, self._table, self._limits = dispatcher, table, limits
        self._turn = next(_turns)
        folds = len(table.split.folds)
        self._slots = list(itertools.product(range(folds), range(table.truth.shape[1])))
        self._first = [slot for slot in self._slots if slot[0] < (2 if folds > 1 else 1)]
        self._rest = self._slots[len(self._first) :]

    def fit(self) -> dict[Slot, FoldFit]:
        first, rest = self._submit(self._first), self._submit(self._rest)
        try:
            fits = self._gather(first)
            self._judge(fits)
            return fits | self._gather(rest)
        finally:
            withdraw(list(rest.values()))

    def search_rounds(self, with_rounds: WithRounds) -> dict[Slot, FoldFit]:
        unsearched = self.path
        curves = self._gather(self._submit(self._first, curves_from=0))
        self._choose(curves, with_rounds)
        scored = sum(len(self._table.split.folds[fold][1]) for fold in {s[0] for s in self._first})
        if scored >= ROWS_THAT_SETTLE:
            rest = self._submit(self._rest)
            try:
                fits = self._cut(curves)
                self._judge(fits)
                return fits | self._gather(rest)
            finally:
                withdraw(list(rest.values()))
        ahead = int((self.count or 0) * ROUNDS_AHEAD)
        curves |= self._gather(self._submit(self._rest, curves_from=ahead, path=unsearched))
        self._choose(curves, with_rounds)
        return self._cut(curves)

    def _choose(self, fits: dict[Slot, FoldFit], with_rounds: WithRounds) -> None:
        curves = [fit.curve for fit in fits.values() if fit.curve is not None]
        self.count = choose_rounds(curves) if curves else 1
        self.path = with_rounds(self.count)

    def _cut(self, fits: dict[Slot, FoldFit]) -> dict[Slot, FoldFit]:
        """Cut each model to the count, and fit again any that stopped short of it."""
        futures = {}
        for slot, fit in fits.items():
            if fit.curve is not None and len(fit.curve.losses) >= (self.count or 0):
                futures[slot] = self._dispatcher.submit(self._table, cut_fold, (fit, self.count))
            elif fit.curve is not None:
                futures |= self._submit([slot])
        return fits | {
            slot: replace(fit, seconds=fit.seconds + fits[slot].seconds)
            for slot, fit in self._gather(futures).items()
        }

    def _judge(self, fits: dict[Slot, FoldFit]) -> None:
        if not self._rest:
            return
        per_fit = min(fit.seconds for fit in fits.values())
        needed = per_fit * len(self._rest) / self._dispatcher.executor().slots
        if time.monotonic() + 0.6 * needed > self._limits.deadline:
            raise GivenUp(TOO_SLOW)
        if self._limits.race is not None:
            self._limits.race.judge(self._table, *out_of_fold(self._table, fits))

    def _submit(
        self,
        slots: Sequence[Slot],
        curves_from: int | None = None,
        path: CompiledPath | None = None,
    ) -> dict[Slot, Future[Any]]:
        timeout = self._limits.timeout or self._dispatcher.timeout
        seconds = 0.75 * min(self._limits.round_seconds / len(self._slots), timeout)
        futures = {}
        for slot in slots:
            curve = None if curves_from is None else Curve(curves_from, seconds)
            later = _later_rows(self._table) if slot[0] == 0 else None
            job = FoldJob(path or self.path, *slot, check=slot == (0, 0), curve=curve, later=later)
            futures[slot] = self._dispatcher.submit(
                self._table, fit_fold, job, self._turn, timeout, self._slots.index(slot)
            )
        return futures

    def _gather(self, futures: dict[Slot, Future[Any]]) -> dict[Slot, FoldFit]:
        fits = self._dispatcher.gather(list(futures.values()), self._limits.deadline)
        return dict(zip(futures, fits, strict=True))


def out_of_fold(table: Table, fits: dict[Slot, FoldFit]) -> tuple[np.ndarray, np.ndarray]:
    """Return which of the Split's rows these fits score, and their mean predictions."""
    split = table.split
    total, count = np.zeros((len(split.rows), table.problem.width)), np.zeros(len(split.rows))
    for (fold, target), fit in fits.items():
        places = np.searchsorted(split.rows, split.folds[fold][1])
        assert fit.predictions is not None
        total[places, target : target + fit.predictions.shape[1]] += fit.predictions
        count[places] += target == 0
    covered = count > 0
    return covered, _as_scored(table, total[covered] / count[covered, None], split.rows[covered])


def by_first_fold(table: Table, fits: dict[Slot, FoldFit]) -> np.ndarray | None:
    """Return what the earliest model of a time split predicts for a sample of all scored rows."""
    columns = [fit.later for _, fit in sorted(fits.items()) if fit.later is not None]
    rows = _later_rows(table)
    return _as_scored(table, np.hstack(columns), rows) if columns and rows is not None else None


def _later_rows(table: Table) -> np.ndarray | None:
    rows = table.split.rows
    return rows[sampled_rows(len(rows), LATER_ROWS)] if table.scheme.time else None


def _as_scored(table: Table, predictions: np.ndarray, rows: np.ndarray) -> np.ndarray:
    exposure = table.problem.exposure
    if not exposure:
        return predictions
    return totals(predictions, table.X[[exposure]].take(rows), table.problem)
