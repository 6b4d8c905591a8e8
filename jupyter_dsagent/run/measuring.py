"""Measure what the user asks for, and compare an edited plan with what was there before."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TypeVar

import pandas as pd

from ..planners.base import YARDSTICK
from ..plans.placement import place
from ..plans.plan import Plan, PlanPath, check_name
from ..record.events import Progress
from ..record.result import Entry
from ..runtime.errors import DSAgentError, suggest
from ..task.kinds import by_kind
from ..task.metrics.difference import Difference
from ..task.table import Table
from ..workers.executor import WorkerFailure
from ..workers.threads import Threads
from .budget import limits_on_request, quick_first
from .evaluator import Evaluator
from .probe import probe_for
from .ranking import best_first, difference, entry_for
from .stored_inputs import keep_names

PROGRESS_SECONDS = 1.0
SETTLING_SECONDS = 1.0  # less than the start of a new worker, which killing a job costs

T = TypeVar("T")


@dataclass(frozen=True)
class Verdict:
    """A plan on the path that it was measured on."""

    plan: Plan  # with `best` written in, after a tune search
    entry: Entry
    before: Entry | None  # the same path before an edit, or the path without the plan
    is_edit: bool
    difference: Difference | None
    cached: bool


@contextmanager
def acting(evaluator: Evaluator, since: float | None = None) -> Iterator[None]:
    """Frame a call that changes the run. The journal first takes the cells that it acts on."""
    evaluator.started = evaluator.clock.now() if since is None else since
    evaluator.state.save()
    keep_names(evaluator)
    with evaluator.working():
        yield


def measure_plan(evaluator: Evaluator, name: str) -> Verdict | None:
    """Return None while there is no path to hold the plan, or it has no code."""
    plans = evaluator.state.plans
    if name not in plans:
        raise DSAgentError(f"There is no plan {name!r}. {suggest(name, plans)}")
    with acting(evaluator):
        if not plans[name].is_coded:
            return None
        return _recalled(evaluator, plans[name]) or _measured(evaluator, plans[name])


def measure_path(evaluator: Evaluator, path: PlanPath) -> Entry:
    return measure_paths(evaluator, [path])[0]


def measure_paths(evaluator: Evaluator, paths: Sequence[PlanPath]) -> list[Entry]:
    """Measure whichever of these paths have no current score, with no limit but the timeout."""
    threads = Threads()
    try:
        for path in map(evaluator.compile, paths):
            if path.awaits_tuning:
                limits = limits_on_request(evaluator, path)
                search = threads.start(evaluator.measure, path, limits, threads)
                evaluator.record(_awaited(evaluator, search, path.path))
        # A search that wrote no `best` has failed, and its own error is the one to show.
        ready = [path for path in map(evaluator.compile, paths) if not path.awaits_tuning]
        futures = [threads.start(evaluator.harness.measure, path) for path in ready]
        for path, future in zip(ready, futures, strict=True):
            evaluator.record([_awaited(evaluator, future, path.path)])
        evaluator.dispatcher.settle(SETTLING_SECONDS)
    finally:
        evaluator.dispatcher.stop(threads.close())
    return [evaluator.entry(path) for path in paths]


def host_of(evaluator: Evaluator, plan: Plan, entries: Sequence[Entry]) -> PlanPath | None:
    """Return the path on which the user waits for a plan's score. Entries come best first."""
    state = evaluator.state
    holding = [entry for entry in entries if plan.name in entry.path]
    live = [entry for entry in entries if entry.status in ("current", "edited")]
    usable = holding or able_hosts(evaluator.table, plan.name, live)
    # A new model takes the host's place, so it does not matter how slow that was.
    ordered = usable if plan.stage == "model" and not holding else quick_first(evaluator, usable)
    hosts = [entry.path for entry in ordered] or [state.trunk.plus(YARDSTICK)] * bool(state.stages)
    path = place(plan, state.plans, hosts)
    is_whole = path and path.of("preprocess") and state.holds(path.without(plan.name))
    return path if is_whole else None


@by_kind
def able_hosts(table: Table, name: str, entries: Sequence[Entry]) -> Sequence[Entry]:
    """Return those of the paths on which a new plan could show its worth."""
    return entries


def input_of(evaluator: Evaluator, name: str, rows: int | None = None) -> pd.DataFrame:
    """Return the frame that a plan receives, or would if it were added."""
    check_name(name)
    with evaluator.working():
        plan = evaluator.state.plans.get(name, Plan(name, ""))
        able = able_hosts(evaluator.table, plan.name, _last_scored(evaluator))
        hosts = [entry.path for entry in able] or [evaluator.state.trunk]
        path = place(plan, evaluator.state.plans, hosts) or hosts[0]
        steps = PlanPath(path.labels[: path.names.index(name)]).steps
        try:
            return probe_for(evaluator, 0).input(steps, rows)
        except WorkerFailure as error:
            raise DSAgentError(str(error)) from None


def _recalled(evaluator: Evaluator, plan: Plan) -> Verdict | None:
    """Give the verdict on a plan that has a score, on a path that shows its gain if any does."""
    scored = {entry.path: entry for entry in evaluator.entries() if entry.score is not None}
    holding = [entry for path, entry in scored.items() if plan.name in path]
    if not holding:
        return None
    entry, before = holding[0], None
    for each in () if plan.is_baseline else holding:
        if (rival := _rival(each.path, plan, list(scored))) in scored:
            entry, before = each, scored[rival]
            break
    return Verdict(plan, entry, before, False, difference(evaluator.table, entry, before), True)


def _measured(evaluator: Evaluator, plan: Plan) -> Verdict | None:
    earlier = _last_scored(evaluator)
    if (path := host_of(evaluator, plan, earlier)) is None:
        return None
    before = next((e for e in earlier if e.path == path and e.score is not None), None)
    is_edit = before is not None
    rival = _rival(path, plan, [entry.path for entry in earlier])
    if not is_edit and rival is not None and evaluator.state.holds(rival):
        before = measure_path(evaluator, rival)
    if before is not None and before.score is None:
        before = None
    if plan.stage == "tune" and evaluator.compile(path).awaits_tuning:
        path = path.plus(plan.name)  # its other parameter sets are gone
    cached = evaluator.harness.has_measured(evaluator.compile(path))
    entry = measure_path(evaluator, path)
    gap = difference(evaluator.table, entry, before)
    return Verdict(evaluator.state.plans[plan.name], entry, before, is_edit, gap, cached)


def _rival(path: PlanPath, plan: Plan, known: Sequence[PlanPath]) -> PlanPath | None:
    """Return the path that shows what a plan is worth: the same one without it."""
    if plan.stage in ("features", "tune"):
        return path.without(plan.name)
    same = (other for other in known if plan.name not in other and other.plus(plan.name) == path)
    rival = next(same, path.plus(f"{plan.stage}/base"))
    return None if rival == path else rival


def _last_scored(evaluator: Evaluator) -> tuple[Entry, ...]:
    """Rank the paths as they last scored on this table, even if edited or broken since."""
    state, table, entries = evaluator.state, evaluator.table, []
    for path in filter(state.holds, state.paths):
        entry, keys = evaluator.entry(path), state.last_scored.get(path)
        is_behind = entry.status in ("edited", "failed") and keys and keys.table == table.key
        if keys and is_behind and (last := evaluator.store.result(keys.result)):
            entry = entry_for(table, evaluator.compile(path), replace(last, path=path))
        entries.append(entry)
    return best_first(table, entries)


def _awaited(evaluator: Evaluator, future: Future[T], path: PlanPath) -> T:
    while not wait([future], PROGRESS_SECONDS).done:
        waited = evaluator.clock.now() - evaluator.started
        evaluator.emit(Progress("measure", (str(path),), None, waited, 0))
    return future.result()
