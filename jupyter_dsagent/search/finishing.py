"""End a search: suggest an ensemble that can be fitted in the time left, and fit it."""

import time
from dataclasses import replace

from ..ensemble.blending import suggest
from ..plans.ensemble_cell import EnsembleSpec, ensemble_to_cell
from ..record.result import Entry
from ..run.evaluator import Bench
from ..run.stricter import SecondLook
from ..runtime.cells import PlanError
from ..runtime.errors import DSAgentError
from ..workers.executor import WorkerFailure
from .budget import SECOND_LOOK_SHARE, Scheduler
from .drawing import Rounds

OVERRUN = 1.1


def finish(
    bench: Bench,
    scheduler: Scheduler,
    rounds: Rounds | None = None,
    second_look: SecondLook | None = None,
) -> None:
    """Write the ensemble cell. Without `rounds`, as after an interrupt, nothing more is fitted."""
    ranked = bench.ranked()
    if not ranked:
        raise _nothing_worked(bench)
    if rounds is not None and second_look is not None:
        rounds.await_value(_score_stricter, bench, scheduler, second_look, ranked)
    left = scheduler.budget.seconds - scheduler.spent(scheduler.budget)
    spec = _affordable(bench, scheduler, ranked, left)
    bench.record.set(ensemble_cell=ensemble_to_cell(spec))
    if rounds is None:
        return
    searched = scheduler.spent(scheduler.budget)
    if bench.table.split.refits:
        try:
            paths = [bench.compile(path) for path in spec.paths]
            rounds.await_value(bench.harness.fits, paths, None, spec.rows)
        except (PlanError, WorkerFailure) as error:
            bench.outbox.notify(f"The ensemble could not be fitted on all rows. {error}")
    for entry in ranked:
        if entry.path not in spec.paths and entry.result is not None:
            bench.store.release_fits(entry.result.key)
    _state_overrun(bench, scheduler, searched)


def _state_overrun(bench: Bench, scheduler: Scheduler, searched: float) -> None:
    """`searched` is what had been spent before the fits on all rows."""
    spent, budget = scheduler.spent(scheduler.budget), scheduler.budget.seconds
    allowed = OVERRUN * budget + 0.5
    if not budget or spent <= allowed:
        return
    text = f"The search took {spent:.0f} s, over its budget of {budget:g} s"
    if searched <= allowed:
        text += f", because the fit on all rows took {spent - searched:.0f} s"
    elif len(bench.record.paths) == 1:
        text += ", because one model always finishes"
    elif any(entry.author == "you" for entry in bench.ranked()):
        text += ". Your own plans are always measured"
    bench.outbox.notify(f"{text}. A larger --budget lets it try more.")


def suggested(bench: Bench, entries: list[Entry]) -> EnsembleSpec:
    results = [entry.result for entry in entries if entry.result is not None]
    return suggest(bench.table, results, bench.options)


def _affordable(
    bench: Bench, scheduler: Scheduler, ranked: list[Entry], seconds: float
) -> EnsembleSpec:
    """Suggest an ensemble, leaving out paths until the rest can be fitted on all rows in time."""

    def cost(entry: Entry) -> float:
        return scheduler.refit_seconds([entry])

    # The budget's tolerance is better spent here than a member is lost.
    seconds = max(seconds, 0) + 0.04 * scheduler.budget.seconds + 0.5
    if bench.table.scheme.sampled:
        return _on_affordable_rows(bench, scheduler, ranked, seconds)
    pool = [entry for entry in ranked if cost(entry) <= seconds] or [min(ranked, key=cost)]
    while True:
        spec = suggested(bench, pool)
        members = [entry for entry in pool if entry.path in spec.paths]
        if len(members) == 1 or scheduler.refit_seconds(members) <= seconds:
            return spec
        pool = members[:-1]


def _on_affordable_rows(
    bench: Bench, scheduler: Scheduler, ranked: list[Entry], seconds: float
) -> EnsembleSpec:
    """Keep the best paths of a sampled table, and train them on as many rows as time allows.

    A good path on some of the rows beats a poor one on all, so rows go before quality does.
    """
    spec = suggested(bench, ranked)
    members = [bench.entry(path) for path in spec.paths]
    while len(members) > bench.slots and scheduler.refit_seconds(members) > seconds:
        members.pop()
    spec = suggested(bench, [entry for entry in ranked if entry in members])
    needed = scheduler.refit_seconds([bench.entry(path) for path in spec.paths])
    if needed <= seconds:
        return spec
    total = len(bench.table.X)
    # Larger fits are a little slower per row, as they outgrow the processor's cache.
    rows = max(int(float(f"{0.85 * total * seconds / needed:.2g}")), bench.table.split.train_rows)
    bench.outbox.notify(
        f"There is time to train the ensemble on {rows:,} of the {total:,} rows. To use all, in "
        f"about {needed:.0f} s, delete its `rows` line."
    )
    return replace(spec, rows=rows)


def _score_stricter(
    bench: Bench, scheduler: Scheduler, look: SecondLook, ranked: list[Entry]
) -> None:
    seconds = max(SECOND_LOOK_SHARE * scheduler.budget.seconds, 1)
    costs = {entry.path: entry.result.seconds / bench.slots for entry in ranked if entry.result}
    quick = (path for path, cost in costs.items() if cost <= seconds)
    look.score(next(quick, min(costs, key=costs.__getitem__)), time.monotonic() + 2 * seconds + 2)


def _nothing_worked(bench: Bench) -> DSAgentError:
    results = [bench.entry(path).result for path in bench.record.paths]
    failures = [result.failure for result in results if result and result.failure]
    if not failures:
        return DSAgentError("No plan was proposed, so nothing could be measured. See the notices.")
    return DSAgentError(f"Every plan failed. The first error was:\n{failures[0]}")
