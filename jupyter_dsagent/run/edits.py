"""Measure a plan that the user wrote or changed, and compare it with what was there before."""

import time
from concurrent.futures import Future, wait
from dataclasses import dataclass, replace
from typing import TypeVar

from ..measure.folds import Limits
from ..planners.base import YARDSTICK
from ..plans.compiling import CompiledPath
from ..plans.literals import has_best
from ..plans.plan import Plan, PlanPath, stage_of
from ..record.events import Progress
from ..record.result import Entry
from ..search.reflection import difference
from ..task.metrics.difference import Difference
from ..workers.threads import Threads
from .evaluator import Bench
from .measuring import measure
from .ranking import best_first, entry_for

# An edit deserves a quick answer, so paths slower than this are passed over where others exist.
QUICK_SECONDS = 2.0
QUICK_SHARE = 1 / 30  # of the budget, which says how patient the user is
LEAST_TUNING_SECONDS = 15.0
PROGRESS_SECONDS = 1.0

T = TypeVar("T")


@dataclass(frozen=True)
class Verdict:
    """A plan on the path that it was measured on."""

    plan: Plan  # with `best` written in, after a tune search
    entry: Entry
    before: Entry | None  # the same path before an edit, or the path without a new plan
    is_edit: bool
    difference: Difference | None
    cached: bool


def measure_plan(bench: Bench, name: str) -> Verdict | None:
    """Return None while there is no path to hold the plan, or it has no code."""
    plan, earlier = bench.record.plans[name], _last_measured(bench)
    if not plan.is_coded:
        return None
    if current := [entry for entry in bench.ranked() if name in entry.path]:
        return Verdict(plan, current[0], None, False, None, cached=True)
    before = quickest_good(bench, [entry for entry in earlier if name in entry.path])
    path = before.path if before else _new_path(bench, plan, earlier)
    if path is None:
        return None
    is_edit = before is not None
    if not is_edit:
        without = _path_without(bench, path, plan)
        before = measure_path(bench, without) if without else None
    if plan.stage == "tune" and not has_best(plan):
        path = path.plus(name)
    cached = bench.harness.has_measured(bench.compile(path))
    entry = measure_path(bench, path)
    if before is not None and before.status != "current":
        before = None
    gap = None
    if before and before.result and entry.result and entry.status == "current":
        gap = difference(bench.table, entry.result, before.result)
    return Verdict(bench.record.plans[name], entry, before, is_edit, gap, cached)


def measure_path(bench: Bench, path: PlanPath) -> Entry:
    return measure_paths(bench, [path])[0]


def measure_paths(bench: Bench, paths: list[PlanPath]) -> list[Entry]:
    """Measure whichever of these paths have no current score, with no limit but the timeout."""
    threads = Threads()
    try:
        for path in paths:
            compiled = bench.compile(path)
            if path.of("tune") and not has_best(compiled.plans[-1]):
                limits = limits_on_request(bench, compiled)
                search = threads.start(measure, bench, compiled, limits, threads)
                bench.keep(_awaited(bench, search, path))
        # A search that wrote no `best` has failed, and its own error is the one to show.
        ready = [
            p for p in map(bench.compile, paths) if not p.path.of("tune") or has_best(p.plans[-1])
        ]
        futures = [threads.start(bench.harness.measure, path) for path in ready]
        for compiled, future in zip(ready, futures, strict=True):
            bench.keep([_awaited(bench, future, compiled.path)])
    finally:
        bench.dispatcher.stop(threads.close())
    return [bench.entry(path) for path in paths]


def limits_on_request(bench: Bench, path: CompiledPath) -> Limits:
    """What the user asks for is never given up, but a search for `best` has to end."""
    if path.path.of("tune") and not has_best(path.plans[-1]):
        seconds = max(bench.options.budget / 2, LEAST_TUNING_SECONDS)
        return Limits(deadline=time.monotonic() + seconds)
    return Limits()


def _awaited(bench: Bench, future: Future[T], path: PlanPath) -> T:
    while not wait([future], PROGRESS_SECONDS).done:
        bench.emit(Progress("measure", (str(path),), None, time.monotonic() - bench.started, 0))
    return future.result()


def input_steps(bench: Bench, name: str) -> PlanPath:
    """Return the plans that come before one, on the best path that holds it or could."""
    for entry in _last_measured(bench):
        if name in entry.path:
            return PlanPath(entry.path.labels[: entry.path.names.index(name)]).steps
    best = next((entry.path for entry in _last_measured(bench)), bench.record.trunk)
    return PlanPath(()) if stage_of(name) == "preprocess" else best.steps


def _last_measured(bench: Bench) -> tuple[Entry, ...]:
    """Rank the paths as they were last measured on this table, even if edited since."""
    entries = []
    for path, (key, table) in bench.record.paths.items():
        entry = bench.entry(path)
        last = bench.store.result(key) if entry.status == "edited" else None
        if last is not None and table == bench.table.key:
            entry = entry_for(bench.table, bench.compile(path), replace(last, path=path))
        entries.append(entry)
    return best_first(bench.table, [entry for entry in entries if bench.holds(entry.path)])


def quickest_good(bench: Bench, entries: list[Entry]) -> Entry | None:
    scored = [entry for entry in entries if entry.status == "current"]
    costs = [entry.result.seconds / bench.slots for entry in scored if entry.result]
    limit = max(QUICK_SECONDS, QUICK_SHARE * bench.options.budget, 1.5 * min(costs, default=0))
    quick = [entry for entry, cost in zip(scored, costs, strict=True) if cost <= limit]
    return next(iter(quick or entries), None)


def _new_path(bench: Bench, plan: Plan, earlier: tuple[Entry, ...]) -> PlanPath | None:
    hosts = [entry for entry in earlier if entry.status in ("current", "edited")]
    guesses = plan.parent or "", plan.name.replace("tune/", "model/", 1)
    tuned = [name for name in guesses if stage_of(name) == "model" and name in bench.record.plans]
    if plan.stage == "tune" and tuned and hosts:
        paths = (entry.path for entry in hosts if tuned[0] in entry.path)
        return next(paths, hosts[0].path).plus(tuned[0]).plus(plan.name)
    host = next(iter(hosts), None) if plan.stage == "model" else quickest_good(bench, hosts)
    return host.path.plus(plan.name) if host else None


def _path_without(bench: Bench, path: PlanPath, plan: Plan) -> PlanPath | None:
    """Return the path that a new plan is compared with."""
    if plan.stage in ("features", "tune"):
        return path.without(plan.name)
    others = (entry.path for entry in _last_measured(bench) if plan.name not in entry.path)
    same = (other for other in others if other.plus(plan.name) == path)
    return next(same, path.plus(YARDSTICK) if bench.holds(path.plus(YARDSTICK)) else None)
