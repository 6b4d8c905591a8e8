"""Search a tune plan's space. Each trial is measured as any other path is."""

import time
from collections.abc import Callable
from dataclasses import replace

from ..plans.compiling import CompiledPath
from ..plans.literals import best_parameters, with_best, with_rounds
from ..plans.plan import Plan, PlanPath
from ..record.result import Result
from ..runtime.cells import PlanError
from ..workers.executor import WorkerFailure
from ..workers.threads import Threads
from .folds import Limits
from .harness import Harness, Measurement
from .race import Race, mean_loss
from .trials import Question, Trial, ask

SETS_KEPT = 3
# A search ends after this many trials without a gain of this share of the loss.
PATIENCE = 12
GAIN = 1e-3
MOST_TRIALS = 200
MOST_ROUNDS = 10_000

Compile = Callable[[PlanPath, Plan], CompiledPath]


def tune(
    harness: Harness, path: CompiledPath, compile_with: Compile, limits: Limits, threads: Threads
) -> list[Measurement]:
    """Return a measurement for each parameter set that the search writes into `best`."""
    plan = path.plans[-1]
    _, untuned = harness.measure(compile_with(path.path.before("tune"), plan), limits)
    if untuned.failure is not None:
        tried = [(path, untuned)]
    else:
        try:
            tried = _Tuner(harness, path, compile_with, limits, untuned).search(threads)
        except (PlanError, WorkerFailure) as error:
            tried = [(path, harness.failure(path, str(error)))]
    finished = {result.key: (trial, result) for trial, result in tried if result.failure is None}
    ranked = sorted(finished.values(), key=lambda found: mean_loss(harness.table, found[1]))
    for trial, _ in ranked[SETS_KEPT:]:
        harness.store.release_fits(trial.key)
    if not ranked:
        failures = [result.failure for _, result in tried if result.failure and not result.dropped]
        cause = failures[0] if failures else "No trial in the time given beat the untuned model."
        failure = harness.failure(path, cause, dropped=not failures)
        harness.store.put_result(failure)
        return [(path, failure)]
    sets = [(best_parameters(trial.plans[-1]) or [{}])[0] for trial, _ in ranked[:SETS_KEPT]]
    plan = with_best(plan, sets)
    labels = [plan.name, *(f"{plan.name}:{choice}" for choice in range(2, len(sets) + 1))]
    return [harness.measure(compile_with(path.path.plus(label), plan)) for label in labels]


class _Tuner:
    def __init__(
        self,
        harness: Harness,
        path: CompiledPath,
        compile_with: Compile,
        limits: Limits,
        untuned: Result,
    ) -> None:
        self._harness, self._path, self._compile_with = harness, path, compile_with
        self._untuned = untuned
        self._limits = replace(
            limits,
            race=Race(untuned, margin=0),
            round_seconds=min(limits.round_seconds, max(2.5 * untuned.seconds, 5)),
        )

    def search(self, threads: Threads) -> list[Measurement]:
        """Try parameter sets in batches, so that the order of finishing decides nothing."""
        slots, table = self._harness.dispatcher.executor().slots, self._harness.table
        batch = max(2, slots // 2)
        start = best = mean_loss(table, self._untuned)
        history: list[tuple[bytes, float]] = []
        tried: list[Measurement] = []
        improved_at = 0
        while len(history) < min(improved_at + PATIENCE, MOST_TRIALS):
            time_left = self._limits.deadline - time.monotonic()
            count = int(min(batch, time_left * slots / (1.1 * self._untuned.seconds + 0.1)))
            if count < 1:
                break
            trials = self._harness.run(ask, Question(self._path, tuple(history), count))
            history += [(trial.point, start) for trial in trials if trial.is_untuned]
            fresh = [trial for trial in trials if not trial.is_untuned]
            futures = [threads.start(self._measure, trial) for trial in fresh]
            for trial, future in zip(fresh, futures, strict=True):
                tried.append(future.result())
                result = tried[-1][1]
                loss = 1.5 * start if result.failure else mean_loss(table, result)
                history.append((trial.point, loss))
                if loss < best * (1 - GAIN):
                    best, improved_at = loss, len(history)
        return tried

    def _measure(self, trial: Trial) -> Measurement:
        plan = with_best(self._path.plans[-1], [trial.parameters])
        # The cell's own count would otherwise be the most that the round search could choose.
        most = with_rounds(plan, MOST_ROUNDS) if trial.has_rounds else plan

        def rounds(count: int) -> CompiledPath:
            return self._compile_with(self._path.path, with_rounds(plan, count))

        path = self._compile_with(self._path.path, most)
        return self._harness.measure(path, self._limits, rounds if trial.has_rounds else None)
