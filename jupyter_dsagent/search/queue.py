"""Draw proposals from the planners while earlier ones are measured, and record the results."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, replace
from typing import Any

from ..measure.failures import describe
from ..measure.harness import Measurement
from ..measure.race import GivenUp
from ..planners.base import Proposal
from ..record.events import Progress
from ..run.budget import Account, Budget, limits_on_request
from ..run.evaluator import Evaluator
from ..runtime.errors import DSAgentError
from ..workers.executor import WorkerFailure
from ..workers.threads import Threads
from .naming import without_clashes

TICK_SECONDS = 0.2
NO_BASELINE = "Look for an odd column with `dsagent profile`, and leave it out with --ignore."
NO_TIME = "There was no time for {name}, which may matter a lot. A larger --budget would try it."


@dataclass(eq=False)
class Feed:
    """One planner's proposals, drawn one ahead on a thread."""

    proposals: Callable[[], Iterator[Proposal]]
    account: Account
    overtime: bool = False  # may run on into the later stages' time
    insists: bool = False  # measured to the end, whatever the time left
    drawn: Iterator[Proposal] | None = None
    next: Future[Proposal | None] | None = None
    out_of_time_at: float | None = None
    gave_news: bool = False


@dataclass(frozen=True)
class Running:
    proposal: Proposal
    account: Account
    expected_end: float


class ProposalQueue:
    def __init__(self, evaluator: Evaluator, budget: Budget, threads: Threads) -> None:
        self._evaluator, self._budget, self._threads = evaluator, budget, threads
        self._running: dict[Future[list[Measurement]], Running] = {}
        self._unsearched: set[str] = set()  # model plans whose round count is still a ceiling
        self._shown_at = 0.0
        # Paths that met a limit in an earlier search get one more try in this one.
        self.retries = {e.path for e in evaluator.entries() if e.result and e.result.limited}

    def work_through(self, feeds: Sequence[Feed]) -> None:
        """Return when the feeds have ended or run out of time, and all is measured."""
        live = list(feeds)
        while live or self._running:
            live = [feed for feed in live if self._advance(feed, live)]
            self._budget.charge(self._working(live))
            pending = [feed.next for feed in live if feed.next and not feed.next.done()]
            self._wait([*pending, *self._running])
            self._record_finished()
        self._budget.charge(())

    def await_value(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Make a blocking call, with progress shown meanwhile."""
        future = self._threads.start(function, *arguments)
        while not future.done():
            self._wait([future])
        return future.result()

    def _record_finished(self) -> None:
        for future in [future for future in self._running if future.done()]:
            proposal = self._running.pop(future).proposal
            measurements = future.result()
            self._evaluator.record(measurements)
            path, result = measurements[0]
            if result.failure is None or path.plans[-1] not in proposal.plans:
                self._unsearched.difference_update(path.path.names)
            self._budget.learn(proposal, result)
            self._shown_at = 0.0

    def _working(self, live: Sequence[Feed]) -> set[Account]:
        running = self._running.values()
        return {feed.account for feed in live} | {each.account for each in running}

    def _advance(self, feed: Feed, live: Sequence[Feed]) -> bool:
        """Start what the feed has ready, and say whether it may have more."""
        main = self._budget.main
        yields = feed.account is not main and main in self._working(live)
        if feed.drawn is None:
            if yields and not self._evaluator.ranked():
                return True  # other planners build on the baseline
            if self._is_out_of_time(feed):
                return False
            feed.drawn = feed.proposals()
            self._draw(feed)
        while feed.next is not None and feed.next.done():
            if (proposal := self._received(feed.next, feed.account)) is None:
                return False
            if (yields and proposal.path) or not self._start(proposal, feed):
                return True
            if self._is_out_of_time(feed) and feed.account is main:
                return False
            self._draw(feed)
        if not self._is_out_of_time(feed):
            return True
        now = self._budget.clock.now()
        feed.out_of_time_at = feed.out_of_time_at or now
        return now < feed.out_of_time_at + self._budget.grace(feed.account)

    def _is_out_of_time(self, feed: Feed) -> bool:
        if feed.insists or self._budget.left(feed.account, feed.overtime) > 0:
            return False
        # The budget keeps trying until some path has a score.
        return feed.account is not self._budget.main or bool(self._evaluator.ranked())

    def _draw(self, feed: Feed) -> None:
        feed.next = self._threads.start(next, feed.drawn, None)

    def _received(self, future: Future[Proposal | None], account: Account) -> Proposal | None:
        try:
            return future.result()
        except GivenUp:  # its time ran out while it waited for a worker
            return None
        except Exception as error:
            is_worded = isinstance(error, DSAgentError | WorkerFailure)
            cause = str(error) if is_worded else describe(error, "A planner")
            if self._evaluator.ranked() or account is not self._budget.main:
                self._evaluator.outbox.notify(f"Planning of this stage ended early. {cause}")
                return None
            remedy = "" if is_worded else f"\n{NO_BASELINE}"
            raise DSAgentError(f"No baseline could be written. {cause}{remedy}") from error

    def _start(self, proposal: Proposal, feed: Feed) -> bool:
        """Measure, record or skip a proposal. Return False if it has to wait."""
        evaluator = self._evaluator
        running = [each.proposal.path for each in self._running.values() if each.proposal.path]
        in_hand = {name for path in running for name in path.names}
        proposal = without_clashes(evaluator.state, proposal, in_hand)
        path = proposal.path
        if path is not None:
            is_full = len(running) >= (self._budget.concurrency if evaluator.ranked() else 1)
            if is_full or self._unsearched & in_hand & set(path.names):
                return False
            if path in running or self._is_known(proposal, feed):
                return True
            if self._unsearched & set(path.of("model")):
                proposal = replace(proposal, search_rounds=not path.of("tune"))
        if path is None or proposal.failure is not None:
            self._record_unrun(proposal)
            feed.gave_news |= path is not None
            return True
        return self._launch(proposal, feed)

    def _is_known(self, proposal: Proposal, feed: Feed) -> bool:
        """Say whether a path was tried before, or names a plan that was never taken on."""
        assert proposal.path is not None
        evaluator, path = self._evaluator, proposal.path
        if not evaluator.state.holds(path.without(*(plan.name for plan in proposal.plans))):
            return True
        if feed.insists or path in self.retries or path not in evaluator.state.paths:
            return False
        return evaluator.store.result(evaluator.compile(path, *proposal.plans).key) is not None

    def _launch(self, proposal: Proposal, feed: Feed) -> bool:
        assert proposal.path is not None
        evaluator, budget, now = self._evaluator, self._budget, self._budget.clock.now()
        ahead = max((each.expected_end - now for each in self._running.values()), default=0)
        ahead = max(ahead, 0)
        path = evaluator.compile(proposal.path, *proposal.plans)
        is_free = evaluator.harness.has_measured(path, proposal.search_rounds)
        limits = (
            limits_on_request(evaluator, path)
            if is_free or feed.insists
            else budget.limits(proposal, feed.account, ahead * evaluator.slots, feed.overtime)
        )
        if limits is None:
            if proposal.is_vital:
                evaluator.outbox.notify(NO_TIME.format(name=_title(proposal)))
            return True
        self.retries.discard(proposal.path)
        for plan in proposal.plans:
            evaluator.state.put_plan(plan)
        if proposal.search_rounds:
            self._unsearched.update(proposal.path.of("model"))
        arguments = path, limits, self._threads, proposal.search_rounds
        cost = 0 if is_free or proposal.is_search else budget.expected(proposal) / evaluator.slots
        future = self._threads.start(evaluator.measure, *arguments)
        self._running[future] = Running(proposal, feed.account, now + ahead + cost)
        feed.gave_news = True
        return True

    def _record_unrun(self, proposal: Proposal) -> None:
        for plan in proposal.plans:
            self._evaluator.state.put_plan(plan)
        if proposal.path is not None and proposal.failure is not None:
            path = self._evaluator.compile(proposal.path)
            result = self._evaluator.harness.failure(path, proposal.failure)
            self._evaluator.store.put_result(result)
            self._evaluator.record([(path, result)])

    def _wait(self, futures: Sequence[Future[Any]]) -> None:
        if time.monotonic() - self._shown_at >= TICK_SECONDS:
            self._shown_at = time.monotonic()
            self._evaluator.emit(self._progress())
        wait(futures, TICK_SECONDS, FIRST_COMPLETED)

    def _progress(self) -> Progress:
        evaluator, budget = self._evaluator, self._budget
        best = next((entry.score for entry in evaluator.ranked()), None)
        metric = evaluator.table.metric
        return Progress(
            budget.stage,
            tuple(dict.fromkeys(_title(each.proposal) for each in self._running.values())),
            None if best is None else f"{metric.name} {metric.format(best)}",
            budget.clock.now() - evaluator.started,
            budget.total_left(),
        )


def _title(proposal: Proposal) -> str:
    if proposal.plans:
        return proposal.plans[-1].name
    return " > ".join(proposal.path.labels[1:]) if proposal.path else ""
