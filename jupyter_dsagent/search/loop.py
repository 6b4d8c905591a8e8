"""The loop: for each stage, ask the planners, measure what fits, record it, and reflect."""

import math
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from ..planners.base import YARDSTICK, Planner, Proposal
from ..plans.plan import Plan, PlanPath, stage_of
from ..record.events import Finished, Reflected, StageStarted, Started
from ..run.evaluator import Bench
from ..run.probe import BenchProbe
from ..run.snapshots import View
from ..run.stricter import VETO, SecondLook
from ..settings import STAGES
from ..workers.threads import Threads
from .budget import Scheduler
from .drawing import Rounds, Stream
from .finishing import finish
from .reflection import reflect
from .trunk import MARGINS, choose_trunk, combinations, winners

# Ending a job costs a worker's start, so a planner's job that is late by less than this finishes.
PROBE_GRACE_SECONDS = 2.0


class Search:
    def __init__(
        self, bench: Bench, view: View, planners: Sequence[Planner], scheduler: Scheduler
    ) -> None:
        self._bench, self._view, self._planners = bench, view, planners
        self._scheduler = scheduler
        self._threads = Threads()
        self._rounds = Rounds(bench, scheduler, self._threads)
        self._second_look: SecondLook | None = None
        self._over = False

    def run(self, stages: Sequence[str]) -> None:
        """Work through these stages and suggest an ensemble. An interrupt keeps what finished."""
        bench, interrupted = self._bench, False
        fitting_before = bench.dispatcher.fitting_seconds
        try:
            bench.emit(Started(bench.record.understanding["summary"], self._scheduler.total))
            self._catch_up()
            for stage in stages:
                self._stage(stage)
            if bench.options.select == "llm" and STAGES[-1] in bench.record.stages:
                self._scheduler.stage = "select"
                self._round("select", [planner for planner in self._planners if planner.allowance])
            self._scheduler.stage = "ensemble"
            bench.emit(StageStarted("ensemble"))
            finish(bench, self._scheduler, self._rounds, self._second_look)
        except KeyboardInterrupt:
            interrupted = True
        finally:
            self._over = True
            bench.dispatcher.stop(self._threads.close())
        if interrupted:
            bench.end_workers()
            if not bench.ranked():
                raise KeyboardInterrupt
            bench.outbox.notify("Stopped. The ranking and the ensemble hold what had finished.")
            finish(bench, self._scheduler)
        elapsed = time.monotonic() - bench.started
        fitting = (bench.dispatcher.fitting_seconds - fitting_before) / (elapsed * bench.slots)
        bench.record.set(elapsed=bench.elapsed, searched=True)
        bench.emit(Finished(elapsed, interrupted, fitting))

    def _stage(self, stage: str) -> None:
        bench = self._bench
        self._scheduler.stage = stage
        bench.emit(StageStarted(stage))
        best_before = next(iter(bench.ranked()), None)
        planners = list(self._planners)
        self._measure_users_plans(stage)
        while planners and (bench.ranked() or stage == "preprocess"):
            planners = self._round(stage, planners)
            self._settle(stage)
        if bench.options.planner == "llm" and not bench.ranked():
            self._round(stage, [planner for planner in self._planners if not planner.allowance])
            self._settle(stage)
        bench.emit(Reflected(stage, reflect(bench, stage, best_before)))
        if stage in STAGES:
            bench.record.set(stages=[*bench.record.stages, stage])

    def _round(self, stage: str, planners: Sequence[Planner]) -> list[Planner]:
        """Play one round, and return the planners that had something new."""
        accounts = self._scheduler.accounts
        streams = [Stream(partial(self._proposals, stage, p), accounts[p]) for p in planners]
        self._rounds.play(streams)
        return [p for p, stream in zip(planners, streams, strict=True) if stream.gave_news]

    def _proposals(self, stage: str, planner: Planner) -> Iterator[Proposal]:
        def seconds_left() -> float:
            is_over = self._over or self._scheduler.stage != stage
            return 0 if is_over else self._scheduler.left(self._scheduler.accounts[planner])

        snapshot = self._view.snapshot()
        # A planner proposes what it does not see as tried.
        settled = (entry for entry in snapshot.entries if entry.path not in self._rounds.retries)
        snapshot = replace(snapshot, entries=tuple(settled))
        grace = PROBE_GRACE_SECONDS if snapshot.ranked else math.inf
        proposals = planner.propose(stage, snapshot, BenchProbe(self._bench, seconds_left, grace))
        if stage not in MARGINS:
            return proposals
        # Combining is the loop's job, so a plan that was tried alone is not tried again.
        tried = {name for e in snapshot.entries if e.status != "edited" for name in e.path.names}
        return (each for each in proposals if not (each.path and tried.issuperset(each.path.names)))

    def _settle(self, stage: str) -> None:
        """Decide what the next round builds on."""
        self._measure_users_plans(stage)
        if stage == "features":
            self._veto_in_time()
            self._measure(list(combinations(self._bench)), whole_budget=True)
        if stage in MARGINS:
            choose_trunk(self._bench, stage)
        if stage == "preprocess" and self._second_look is None:
            self._look_closer()

    def _look_closer(self) -> None:
        if self._scheduler.left(self._scheduler.budget, whole=True) > 0:
            self._second_look = SecondLook.of(self._bench)
            self._scheduler.has_second_look = self._second_look is not None

    def _veto_in_time(self) -> None:
        """Drop feature plans that only help because shuffled folds mix earlier and later rows."""
        bench, look = self._bench, self._second_look
        steps = {step.new.path: step for step in winners(bench, "features")}
        if look is None or not look.is_forward or not steps:
            return
        deadline = time.monotonic() + self._scheduler.left(self._scheduler.budget, whole=True) / 4
        pairs = [(step.new.path, step.old.path) for step in steps.values()]
        for path in self._rounds.await_value(look.vetoed, pairs, deadline, self._threads):
            cause = VETO.format(name=steps[path].name)
            if bench.record.plans[steps[path].name].author == "you":
                bench.outbox.notify(f"{cause} It keeps its score, since the plan is yours.")
                continue
            bench.store.put_result(bench.harness.failure(bench.compile(path), cause, dropped=True))

    def _catch_up(self) -> None:
        """Take in what the user wrote or edited since the last search."""
        bench = self._bench
        if not all(plan.is_coded for plan in bench.record.plans.values()):
            self._scheduler.stage = "code"
            self._round("code", [planner for planner in self._planners if planner.allowance])
        if bench.record.stages:
            self._look_closer()
        for stage in bench.record.stages:
            self._scheduler.stage = stage
            stale = [e.path for e in bench.entries() if e.status == "edited"]
            own = [path for path in stale if _stage_tested(path) == stage]
            self._measure([Proposal((), path, 0) for path in own], whole_budget=True)
            self._settle(stage)

    def _measure_users_plans(self, stage: str) -> None:
        """Give each of the user's plans of a stage a score or an error, whatever the time left."""
        bench = self._bench
        if not (ranked := bench.ranked()):
            return
        # A search that found nothing better has had its turn.
        open_ended = ("edited",) if stage == "tune" else ("edited", "dropped")
        heard = {n for e in bench.entries() if e.status not in open_ended for n in e.path.names}
        start = ranked[0].path if stage == "tune" else bench.record.trunk.plus(YARDSTICK)
        proposals = []
        for name, plan in bench.record.plans.items():
            if plan.author == "you" and plan.stage == stage and plan.is_coded and name not in heard:
                if bench.holds(path := _path_for(plan, start, bench.record.plans)):
                    proposals.append(Proposal((), path, 0))
                else:
                    bench.outbox.notify(f"{name} was not measured: the run lacks a plan of {path}.")
        if proposals:
            stream = Stream(partial(iter, proposals), self._scheduler.budget, insists=True)
            self._rounds.play([stream])

    def _measure(self, proposals: Iterable[Proposal], whole_budget: bool = False) -> None:
        stream = Stream(partial(iter, proposals), self._scheduler.budget, overtime=whole_budget)
        self._rounds.play([stream])


def _path_for(plan: Plan, start: PlanPath, plans: Mapping[str, Plan]) -> PlanPath:
    """Return the path on which a plan of the user's is measured."""
    if plan.stage != "tune":
        return start.before(plan.stage).plus(YARDSTICK).plus(plan.name)
    namesake = plan.name.replace("tune/", "model/", 1)
    if plan.parent and stage_of(plan.parent) == "model":
        return start.plus(plan.parent, plan.name)
    return start.plus(namesake, plan.name) if namesake in plans else start.plus(plan.name)


def _stage_tested(path: PlanPath) -> str:
    """Return the stage in which the loop would have proposed a path."""
    if path.labels[-1] != YARDSTICK:
        return "tune" if path.of("tune") else "model"
    return "features" if path.of("features") else "preprocess"
