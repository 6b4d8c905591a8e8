"""The loop: for each stage, ask the planners, measure what fits, record it, and reflect."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from ..planners.base import YARDSTICK, Planner, Proposal, essential_proposals
from ..plans.libraries import stand_in_notice
from ..plans.placement import place
from ..plans.plan import PlanPath
from ..record.events import Finished, Reflected, StageStarted, Started
from ..run.budget import PROBE_GRACE_SECONDS, Budget, spent_before
from ..run.evaluator import Evaluator
from ..run.measuring import acting
from ..run.probe import WorkerProbe
from ..run.snapshots import take_snapshot
from ..run.stricter import VETO, SecondLook
from ..runtime.errors import DSAgentError
from ..settings import STAGES
from ..workers.threads import Threads
from .finishing import finish
from .loose_ends import require_a_start, require_the_yardstick, tell_loose_ends
from .planners import planners_for
from .queue import Feed, ProposalQueue
from .reflection import reflect
from .trunk import MARGINS, choose_trunk, combinations, given, winners


def search(evaluator: Evaluator) -> None:
    """Run the stages that are left, or under `pause` the next of them."""
    state, options = evaluator.state, evaluator.options
    is_coded = all(plan.is_coded for plan in state.plans.values())
    if not state.stages_left and state.searched and (is_coded or not options.llm):
        raise DSAgentError(
            "All four stages are done. To search further, call `run.improve(SECONDS)`."
        )
    stages = state.stages_left[:1] if options.pause else state.stages_left
    _run(evaluator, stages, options.budget, spent_before(evaluator))


def improve(evaluator: Evaluator, seconds: float) -> None:
    """Search further, for so many seconds."""
    _run(evaluator, [*evaluator.state.stages_left, "improve"], seconds)


def _run(evaluator: Evaluator, stages: Sequence[str], seconds: float, spent: float = 0) -> None:
    opened_at, evaluator.opened_at = evaluator.opened_at, None  # only the first search pays for it
    with acting(evaluator, since=opened_at):
        Search(evaluator, seconds, spent).run(stages)


class Search:
    def __init__(self, evaluator: Evaluator, seconds: float, spent: float) -> None:
        self._evaluator, self._state = evaluator, evaluator.state
        # Models are sized for the time that this search has, if that is more than the first had.
        self._options = replace(evaluator.options, budget=max(evaluator.options.budget, seconds))
        self._planners = planners_for(evaluator, seconds)
        self._budget = Budget(evaluator, self._planners, evaluator.clock, seconds, spent)
        self._threads = Threads()
        self._queue = ProposalQueue(evaluator, self._budget, self._threads)
        self._second_look: SecondLook | None = None
        self._over = False

    def run(self, stages: Sequence[str]) -> None:
        """Work through these stages and suggest an ensemble. An interrupt keeps what finished."""
        evaluator, interrupted = self._evaluator, False
        fitted_before = evaluator.dispatcher.fitting_seconds
        try:
            self._work_through(stages)
        except KeyboardInterrupt:
            interrupted = True
        finally:
            self._over = True
            evaluator.dispatcher.stop(self._threads.close())
        if interrupted:
            self._keep_what_finished()
        elapsed = evaluator.clock.now() - evaluator.started
        fitted = evaluator.dispatcher.fitting_seconds - fitted_before
        self._state.set(elapsed=evaluator.elapsed, searched=True)
        share = fitted / (elapsed * evaluator.slots) if elapsed else 0
        evaluator.emit(Finished(elapsed, interrupted, share))

    def _work_through(self, stages: Sequence[str]) -> None:
        evaluator = self._evaluator
        evaluator.emit(Started(self._state.understanding["summary"], self._budget.total))
        if notice := stand_in_notice("lightgbm"):  # every kind of task starts from it
            evaluator.outbox.notify(notice)
        self._catch_up(stages)
        for stage in stages:
            self._stage(stage)
        if evaluator.options.select == "llm" and STAGES[-1] in self._state.stages:
            self._budget.stage = "select"
            self._ask("select", [planner for planner in self._planners if planner.allowance])
        self._budget.stage = "ensemble"
        evaluator.emit(StageStarted("ensemble"))
        finish(evaluator, self._budget, self._queue, self._second_look)
        tell_loose_ends(evaluator, self._planners, stages)

    def _keep_what_finished(self) -> None:
        self._evaluator.end_workers()
        if not self._evaluator.ranked():
            raise KeyboardInterrupt
        self._evaluator.outbox.notify(
            "Stopped. The ranking and the ensemble hold what had finished."
        )
        finish(self._evaluator, self._budget)

    def _stage(self, stage: str) -> None:
        evaluator = self._evaluator
        self._budget.stage = stage
        evaluator.emit(StageStarted(stage))
        best_before = next(iter(evaluator.ranked()), None)
        planners = list(self._planners)
        self._insist_on(
            essential_proposals(evaluator.table, stage, partial(take_snapshot, evaluator))
        )
        self._measure_users_plans(stage)
        while planners and (evaluator.ranked() or stage == "preprocess"):
            planners = self._ask(stage, planners)
            self._settle(stage)
        if evaluator.options.planner == "llm" and not evaluator.ranked():
            self._ask(stage, [planner for planner in self._planners if not planner.allowance])
            self._settle(stage)
        evaluator.emit(Reflected(stage, reflect(evaluator, stage, best_before)))
        if stage in STAGES and evaluator.ranked():
            self._state.set(stages=[*self._state.stages, stage])

    def _ask(self, stage: str, planners: Sequence[Planner]) -> list[Planner]:
        """Measure what the planners propose, and return those that had something new."""
        accounts = self._budget.accounts
        feeds = [Feed(partial(self._proposals, stage, each), accounts[each]) for each in planners]
        self._queue.work_through(feeds)
        return [each for each, feed in zip(planners, feeds, strict=True) if feed.gave_news]

    def _proposals(self, stage: str, planner: Planner) -> Iterator[Proposal]:
        def seconds_left() -> float:
            is_over = self._over or self._budget.stage != stage
            return 0 if is_over else self._budget.left(self._budget.accounts[planner])

        snapshot = take_snapshot(self._evaluator)
        # A planner proposes what it does not see as tried.
        settled = (entry for entry in snapshot.entries if entry.path not in self._queue.retries)
        snapshot = replace(snapshot, entries=tuple(settled), options=self._options)
        grace = PROBE_GRACE_SECONDS if snapshot.ranked else math.inf
        probe = WorkerProbe(self._evaluator, seconds_left, grace)
        proposals = planner.propose(stage, snapshot, probe)
        if stage not in MARGINS:
            return proposals
        # Combining is the loop's job, so a plan that was tried alone is not tried again.
        tried = {name for e in snapshot.entries if e.status != "edited" for name in e.path.names}
        return (each for each in proposals if not (each.path and tried.issuperset(each.path.names)))

    def _settle(self, stage: str) -> None:
        """Decide what the planners build on next."""
        self._measure_users_plans(stage)
        if stage == "features":
            self._veto_in_time()
            self._measure(list(combinations(self._evaluator, self._budget.seconds_to_combine)))
        if stage in MARGINS:
            choose_trunk(self._evaluator, stage)
        if stage == "preprocess" and self._second_look is None:
            self._look_closer()

    def _look_closer(self) -> None:
        if self._budget.left(self._budget.main, whole=True) > 0:
            self._second_look = SecondLook.of(self._evaluator)
            self._budget.has_second_look = self._second_look is not None

    def _veto_in_time(self) -> None:
        """Pass over feature plans that only help because shuffled folds mix early and late rows."""
        look = self._second_look
        steps = {step.new.path: step for step in winners(self._evaluator, "features")}
        if look is None or not look.is_forward or not steps:
            return
        pairs = [(step.new.path, step.old.path) for step in steps.values()]
        deadline = self._budget.veto_deadline
        for path in self._queue.await_value(look.vetoed, pairs, deadline, self._threads):
            step = steps[path]
            cause = VETO.format(name=step.name)
            if self._state.plans[step.name].author == "you":
                self._evaluator.outbox.notify(f"{cause} It is built on, since the plan is yours.")
            else:
                self._state.put_veto(step.new.key, cause)

    def _catch_up(self, stages: Sequence[str]) -> None:
        """Take in what the user wrote, edited or deleted since the last search."""
        evaluator, state = self._evaluator, self._state
        if not all(plan.is_coded for plan in state.plans.values()):
            self._budget.stage = "code"
            self._ask("code", [planner for planner in self._planners if planner.allowance])
        if not state.stages:
            return
        require_the_yardstick(state, stages)
        self._look_closer()
        for stage in state.stages:
            self._budget.stage = stage
            stale = [e.path for e in evaluator.entries() if e.status == "edited"]
            self._measure([Proposal((), path, 0) for path in stale if _tested_in(path) == stage])
            self._settle(stage)
        require_a_start(evaluator, stages)

    def _measure_users_plans(self, stage: str) -> None:
        """Give each of the user's plans of a stage a score or an error, whatever the time left."""
        evaluator, state = self._evaluator, self._state
        if stage not in STAGES or not ((ranked := evaluator.ranked()) or state.stages):
            return
        # A search that found nothing better has had its turn.
        open_ended = ("edited",) if stage == "tune" else ("edited", "dropped")
        heard = {n for e in evaluator.entries() if e.status not in open_ended for n in e.path.names}
        paired = [state.trunk.before(stage).plus(*given(evaluator), YARDSTICK)]
        hosts = [entry.path for entry in ranked] if stage == "tune" else paired
        proposals = []
        for name, plan in state.plans.items():
            is_owed = plan.author == "you" or name in state.found
            if is_owed and plan.stage == stage and plan.is_coded and name not in heard:
                path = place(plan, state.plans, hosts)
                if path is not None and path.of("preprocess") and state.holds(path):
                    proposals.append(Proposal((), path, 0))
                else:
                    evaluator.outbox.notify(f"{name} was not measured: no path can hold it.")
        self._insist_on(proposals)

    def _insist_on(self, proposals: Sequence[Proposal]) -> None:
        if proposals:
            feed = Feed(partial(iter, proposals), self._budget.main, insists=True)
            self._queue.work_through([feed])

    def _measure(self, proposals: Iterable[Proposal]) -> None:
        self._queue.work_through([Feed(partial(iter, proposals), self._budget.main, overtime=True)])


def _tested_in(path: PlanPath) -> str:
    """Return the stage in which the loop would have proposed a path."""
    if path.labels[-1] != YARDSTICK:
        return "tune" if path.of("tune") else "model"
    return "features" if path.of("features") else "preprocess"
