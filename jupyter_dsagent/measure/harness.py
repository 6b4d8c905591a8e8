"""Measure paths on a table's shared folds. Every score comes from here."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..plans.compiling import CompiledPath
from ..record.result import Result
from ..record.store import Fits, Store, size_of
from ..runtime.cells import PlanError
from ..runtime.fitting import Rows
from ..task.table import Table
from ..workers.executor import WorkerFailure
from .dispatch import TOO_SLOW, Dispatcher
from .folds import FoldRun, Limits, Slot, WithRounds, by_first_fold, out_of_fold
from .jobs import Fold, FoldFit, FoldJob, SharedTable, call_on_input, fit_fold
from .race import GivenUp, mean_loss

DRY_RUN_ROWS = 400

Measurement = tuple[CompiledPath, Result]


@dataclass(frozen=True)
class Harness:
    """Each method blocks until its jobs are done; several threads may call at once."""

    table: Table
    store: Store
    dispatcher: Dispatcher

    def measure(
        self, path: CompiledPath, limits: Limits | None = None, rounds: WithRounds | None = None
    ) -> Measurement:
        """Return a path's result, from the store if it has been measured before.

        With `rounds`, the round count is searched, and the path comes back with it written in.
        """
        if rounds is not None and (count := self.store.get(f"rounds-{path.key}")):
            path, rounds = rounds(count), None
        if rounds is None and self.has_measured(path) and (known := self.store.result(path.key)):
            return path, replace(known, path=path.path)
        run = FoldRun(self.dispatcher, self.table, path, limits or Limits())
        try:
            fits = run.fit() if rounds is None else run.search_rounds(rounds)
        except (PlanError, WorkerFailure, GivenUp) as error:
            result = self.failure(run.path, str(error), dropped=isinstance(error, GivenUp))
            is_limit = isinstance(error, WorkerFailure) or result.failure == TOO_SLOW
            result = replace(result, limited=is_limit)
        else:
            result = self._result(run.path, fits)
            if run.count is not None:
                self.store.put(f"rounds-{path.key}", run.count)
        self.store.put_result(result)
        return run.path, result

    def has_measured(self, path: CompiledPath, search_rounds: bool = False) -> bool:
        if search_rounds:
            return self.store.get(f"rounds-{path.key}") is not None
        known = self.store.result(path.key)
        return known is not None and known.failure is None

    def failure(self, path: CompiledPath, cause: str, dropped: bool = False) -> Result:
        task = self.table.task
        for setting, names in (("protected", task.protected), ("ignore", task.ignore)):
            if "KeyError" in cause and (wanted := [n for n in names if repr(n) in cause]):
                cause += f"\nNo plan receives {wanted[0]!r}, which the task has under `{setting}`."
        return Result(path.key, path.path, self.table.split.key, failure=cause, dropped=dropped)

    def fits(
        self,
        paths: Sequence[CompiledPath],
        fold: int | None = None,
        rows: int | None = None,
        once: bool = False,
        deadline: float = math.inf,
    ) -> list[Fits]:
        """Return what `model` averages for each path: its fold models, or one final fit.

        With `fold`, return the fits that scored that fold. `rows` limits a final fit, and `once`
        asks for one whatever the folds. Past the deadline, it raises `GivenUp`.
        """
        split, targets = self.table.split, range(self.table.truth.shape[1])
        if fold is not None and not split.refits:
            return [[[folds[fold]] for folds in fits] for fits in self.fits(paths)]
        folds: Sequence[Fold | None] = [fold] if split.refits else range(len(split.folds))
        suffix = "" if fold is None else f"-{fold}"
        if once and fold is None and not split.refits:
            folds, suffix = [None], "-once"
        if fold is None and rows is not None and rows < len(self.table.X):
            train = replace(self.table.scheme, final_rows=rows).final_positions(len(self.table.X))
            folds, suffix = [(train, train[:0])], f"-rows{rows}"
        # The limit on one fit is meant for a fold, which may have been a small sample.
        timeout = self.dispatcher.timeout * 2 * len(self.table.X) / split.train_rows
        found = {path.key: self.store.fits(path.key + suffix) for path in paths}
        missing = [path for path in paths if found[path.key] is None]
        jobs = [FoldJob(path, f, t) for path in missing for t in targets for f in folds]
        futures = [self.dispatcher.submit(self.table, fit_fold, j, timeout=timeout) for j in jobs]
        done = iter(self.dispatcher.gather(futures, deadline))
        for path in missing:
            fits = found[path.key] = [[next(done).parts for _ in folds] for _ in targets]
            self.store.put_fits(path.key + suffix, fits)
        return [found[path.key] or [] for path in paths]

    def dry_run(self, path: CompiledPath, deadline: float = math.inf) -> str | None:
        """Fit a path on a few rows with the contract checks, and return any failure's text."""
        train, valid = self.table.split.sampled(DRY_RUN_ROWS).folds[0]
        try:
            self.run(
                fit_fold, FoldJob(path, (train, valid[:DRY_RUN_ROWS]), 0, check=True), deadline
            )
        except (PlanError, WorkerFailure) as error:
            return str(error)
        return None

    def call(
        self,
        function: Callable[[Rows], Any],
        steps: CompiledPath,
        rows: int | None,
        deadline: float = math.inf,
    ) -> Any:
        """Run a function in a worker, on the output of preprocess and feature plans."""
        positions = np.arange(len(self.table.X))
        if rows is not None and rows < len(positions):
            rng = np.random.default_rng(self.table.task.seed)
            positions = np.sort(rng.choice(len(positions), rows, replace=False))
        return self.run(call_on_input, (steps, positions, function), deadline)

    def run(
        self, function: Callable[[SharedTable, Any], Any], argument: Any, deadline: float = math.inf
    ) -> Any:
        """Run one job ahead of the queue, and return its value."""
        future = self.dispatcher.submit(self.table, function, argument)
        return self.dispatcher.gather([future], deadline)[0]

    def _result(self, path: CompiledPath, fits: dict[Slot, FoldFit]) -> Result:
        split = self.table.split
        by_target = [
            [fits[fold, target].parts for fold in range(len(split.folds))]
            for target in range(self.table.truth.shape[1])
        ]
        share_kept = 1 / len(split.folds) if split.refits else 1
        rows_per_fold = np.mean([len(valid) for _, valid in split.folds])
        predict_seconds = sum(fit.predict_seconds for fit in fits.values())
        result = Result(
            path.key,
            path.path,
            split.key,
            out_of_fold(self.table, fits)[1],
            seconds=sum(fit.seconds for fit in fits.values()),
            notes=fits[0, 0].notes,
            by_first_fold=by_first_fold(self.table, fits),
            size=int(share_kept * size_of(by_target)),
            predict_seconds=float(share_kept * 1000 * predict_seconds / rows_per_fold),
            row_seconds=fits[0, 0].row_seconds * len(by_target),
            reused_seconds=sum(fit.reused_seconds for fit in fits.values()),
        )
        if not split.refits:
            self.store.put_fits(path.key, by_target, mean_loss(self.table, result))
        return result
