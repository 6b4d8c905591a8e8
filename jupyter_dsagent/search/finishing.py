"""End a search: suggest an ensemble that can be fitted in the time left, and fit it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from ..measure.race import GivenUp
from ..plans.ensemble_cell import EnsembleSpec, ensemble_to_cell, with_decision_of
from ..plans.plan import PlanPath
from ..record.result import Entry
from ..run.budget import Budget
from ..run.constraints import price_constraints
from ..run.ensemble import suggested
from ..run.evaluator import Evaluator
from ..run.stricter import SecondLook
from ..runtime.cells import PlanError
from ..runtime.errors import DSAgentError
from ..workers.executor import WorkerFailure
from .queue import ProposalQueue

TRIAL_SHARE = 0.5  # of the time for the final fit, by the cautious estimate


def finish(
    evaluator: Evaluator,
    budget: Budget,
    queue: ProposalQueue | None = None,
    second_look: SecondLook | None = None,
) -> None:
    """Write the ensemble cell. Without `queue`, as after an interrupt, nothing more is fitted."""
    ranked = evaluator.ranked()
    if not ranked:
        raise _nothing_worked(evaluator)
    if queue is not None and second_look is not None:
        queue.await_value(second_look.score, *budget.second_look(ranked))
    if queue is not None and evaluator.table.problem.signs:
        queue.await_value(price_constraints, evaluator, ranked)
    choose = _affordable if evaluator.table.split.refits else _once_if_affordable
    spec = choose(evaluator, budget, ranked, queue)
    evaluator.state.choose(ensemble_to_cell(with_decision_of(evaluator.state.ensemble_cell, spec)))
    if queue is None:
        return
    searched = budget.spent(budget.main)
    if evaluator.table.split.refits or spec.fit:
        try:
            _fit_once(evaluator, queue, spec.paths, spec.rows)
        except (PlanError, WorkerFailure) as error:
            evaluator.outbox.notify(f"The ensemble could not be fitted on all rows. {error}")
    for entry in ranked:
        if entry.path not in spec.paths and entry.result is not None:
            evaluator.store.release_fits(entry.result.key)
    _state_overrun(evaluator, budget, searched)


def _fit_once(
    evaluator: Evaluator,
    queue: ProposalQueue,
    paths: Sequence[PlanPath],
    rows: int | None = None,
    deadline: float = math.inf,
) -> None:
    compiled, fits = [evaluator.compile(path) for path in paths], evaluator.harness.fits
    queue.await_value(partial(fits, compiled, rows=rows, once=True, deadline=deadline))


def _state_overrun(evaluator: Evaluator, budget: Budget, searched: float) -> None:
    """`searched` is what had been spent before the fits on all rows."""
    spent = budget.spent(budget.main)
    if not budget.is_overrun(spent):
        return
    text = f"The search took {spent:.0f} s, over its budget of {budget.main.seconds:g} s"
    if not budget.is_overrun(searched):
        text += f", because the fit on all rows took {spent - searched:.0f} s"
    elif len(evaluator.state.paths) == 1:
        text += ", because one model always finishes"
    elif any(plan.author == "you" for plan in evaluator.state.plans.values()):
        text += ". Your own plans are always measured"
    evaluator.outbox.notify(f"{text}. A larger --budget lets it try more.")


def _once_if_affordable(
    evaluator: Evaluator, budget: Budget, ranked: list[Entry], queue: ProposalQueue | None
) -> EnsembleSpec:
    """Suggest an ensemble whose fold models could stand, so no path is left out to save time."""
    spec = suggested(evaluator, ranked)
    if queue is None or not budget.fits_once or evaluator.state.stages_left:
        return spec
    members = sorted(map(evaluator.entry, spec.paths), key=lambda e: -budget.refit_seconds([e]))
    if budget.refit_seconds(members) > budget.final_fit_seconds:
        return spec
    paths = [member.path for member in members]
    try:
        _fit_once(evaluator, queue, paths, deadline=budget.final_fit_deadline)
    except (GivenUp, PlanError, WorkerFailure) as error:
        cause = "Time ran out; `fit: once` does it." if isinstance(error, GivenUp) else error
        evaluator.outbox.notify(
            f"The ensemble averages its fold models, and was not fitted on all rows. {cause}"
        )
        return spec
    return replace(spec, fit="once")


def _affordable(
    evaluator: Evaluator, budget: Budget, ranked: list[Entry], queue: ProposalQueue | None
) -> EnsembleSpec:
    """Suggest an ensemble, leaving out paths until the rest can be fitted on all rows in time."""

    def cost(entry: Entry) -> float:
        return budget.refit_seconds([entry])

    seconds = budget.final_fit_seconds
    if evaluator.table.scheme.sampled:
        return _on_affordable_rows(evaluator, budget, ranked, queue)
    pool = [entry for entry in ranked if cost(entry) <= seconds] or [min(ranked, key=cost)]
    while True:
        spec = suggested(evaluator, pool)
        members = [entry for entry in pool if entry.path in spec.paths]
        if len(members) == 1 or budget.refit_seconds(members) <= seconds:
            return spec
        pool = members[:-1]


def _on_affordable_rows(
    evaluator: Evaluator, budget: Budget, ranked: list[Entry], queue: ProposalQueue | None
) -> EnsembleSpec:
    """Keep the best paths of a sampled table, and train them on as many rows as time allows.

    A good path on some of the rows beats a poor one on all, so rows go before quality does.
    """
    spec, seconds = suggested(evaluator, ranked), budget.final_fit_seconds
    members = [evaluator.entry(path) for path in spec.paths]
    while len(members) > evaluator.slots and budget.refit_seconds(members) > seconds:
        members.pop()
    spec = suggested(evaluator, [entry for entry in ranked if entry in members])
    needed = budget.refit_seconds([evaluator.entry(path) for path in spec.paths])
    total, trial = len(evaluator.table.X), evaluator.table.split.train_rows
    if queue is not None and needed > seconds > needed * trial / total / TRIAL_SHARE:
        needed = min(needed, _seconds_to_fit(evaluator, queue, spec, trial) * total / trial)
        seconds = budget.final_fit_seconds
    if needed <= seconds:
        return spec
    # Larger fits are a little slower per row, as they outgrow the processor's cache.
    rows = max(int(float(f"{0.85 * total * seconds / needed:.2g}")), trial)
    evaluator.outbox.notify(
        f"There is time to train the ensemble on {rows:,} of the {total:,} rows. To use all, in "
        f"about {needed:.0f} s, delete its `rows` line."
    )
    return replace(spec, rows=rows)


def _seconds_to_fit(
    evaluator: Evaluator, queue: ProposalQueue, spec: EnsembleSpec, rows: int
) -> float:
    """Time a plain fit, since a measurement's time also holds its checks and its round search."""
    started = evaluator.clock.now()
    try:
        _fit_once(evaluator, queue, spec.paths, rows)
    except (PlanError, WorkerFailure):  # the final fit will meet it too, and report it
        return math.inf
    return evaluator.clock.now() - started


def _nothing_worked(evaluator: Evaluator) -> DSAgentError:
    results = [evaluator.entry(path).result for path in evaluator.state.paths]
    failures = [result.failure for result in results if result and result.failure]
    if not failures:
        return DSAgentError("No plan was proposed, so nothing could be measured. See the notices.")
    return DSAgentError(f"Every plan failed. The first error was:\n{failures[0]}")
