"""One round of a stage: draw proposals from the planners while earlier ones are measured."""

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
from ..run.edits import limits_on_request
from ..run.evaluator import Bench
from ..run.measuring import measure, reconciled
from ..runtime.errors import DSAgentError
from ..workers.executor import WorkerFailure
from ..workers.threads import Threads
from .budget import Account, Scheduler

TICK_SECONDS = 0.2
# A planner that has run out of time may still hand in what it holds.
GRACE_SECONDS = 1.0
NO_BASELINE = "Look for an odd column with `dsagent profile`, and leave it out with --ignore."
NO_TIME = "There was no time for {name}, which may matter a lot. A larger --budget would try it."


@dataclass(eq=False)
class Stream:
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
class Flight:
    proposal: Proposal
    account: Account
    expected_end: float


class Rounds:
    def __init__(self, bench: Bench, scheduler: Scheduler, threads: Threads) -> None:
        self._bench, self._scheduler, self._threads = bench, scheduler, threads
        self._flights: dict[Future[list[Measurement]], Flight] = {}
        self._unsearched: set[str] = set()  # model plans whose round count is still a ceiling
        self._shown_at = 0.0
        # Paths that met a limit in an earlier search get one more try in this one.
        self.retries = {e.path for e in bench.entries() if e.result and e.result.limited}

    def play(self, streams: Sequence[Stream]) -> None:
        """Return when the streams have ended or run out of time, and all is measured."""
        live = list(streams)
        while live or self._flights:
            live = [stream for stream in live if self._advance(stream, live)]
            self._scheduler.charge(self._working(live))
            pending = [stream.next for stream in live if stream.next and not stream.next.done()]
            self._wait([*pending, *self._flights])
            self.land()
        self._scheduler.charge(())

    def await_value(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Make a blocking call, with progress shown meanwhile."""
        future = self._threads.start(function, *arguments)
        while not future.done():
            self._wait([future])
        return future.result()

    def land(self) -> None:
        """Record the measurements that have finished."""
        for future in [future for future in self._flights if future.done()]:
            proposal = self._flights.pop(future).proposal
            measurements = future.result()
            self._bench.keep(measurements)
            path, result = measurements[0]
            if result.failure is None or path.plans[-1] not in proposal.plans:
                self._unsearched.difference_update(path.path.names)
            self._scheduler.learn(proposal, result)
            self._shown_at = 0.0

    def _working(self, live: Sequence[Stream]) -> set[Account]:
        flights = self._flights.values()
        return {stream.account for stream in live} | {flight.account for flight in flights}

    def _advance(self, stream: Stream, live: Sequence[Stream]) -> bool:
        """Start what the stream has ready, and say whether it may have more."""
        budget = self._scheduler.budget
        yields = stream.account is not budget and budget in self._working(live)
        if stream.drawn is None:
            if yields and not self._bench.ranked():
                return True  # other planners build on the baseline
            if self._is_out_of_time(stream):
                return False
            stream.drawn = stream.proposals()
            self._draw(stream)
        while stream.next is not None and stream.next.done():
            if (proposal := self._received(stream.next, stream.account)) is None:
                return False
            if (yields and proposal.path) or not self._start(proposal, stream):
                return True
            if self._is_out_of_time(stream) and stream.account is budget:
                return False
            self._draw(stream)
        if not self._is_out_of_time(stream):
            return True
        stream.out_of_time_at = stream.out_of_time_at or time.monotonic()
        grace = 0 if stream.account is budget else GRACE_SECONDS
        return time.monotonic() < stream.out_of_time_at + grace

    def _is_out_of_time(self, stream: Stream) -> bool:
        if stream.insists or self._scheduler.left(stream.account, stream.overtime) > 0:
            return False
        # The budget keeps trying until some path has a score.
        return stream.account is not self._scheduler.budget or bool(self._bench.ranked())

    def _draw(self, stream: Stream) -> None:
        stream.next = self._threads.start(next, stream.drawn, None)

    def _received(self, future: Future[Proposal | None], account: Account) -> Proposal | None:
        try:
            return future.result()
        except GivenUp:  # its time ran out while it waited for a worker
            return None
        except Exception as error:
            is_worded = isinstance(error, DSAgentError | WorkerFailure)
            cause = str(error) if is_worded else describe(error, "A planner")
            if self._bench.ranked() or account is not self._scheduler.budget:
                self._bench.outbox.notify(f"Planning of this stage ended early. {cause}")
                return None
            remedy = "" if is_worded else f"\n{NO_BASELINE}"
            raise DSAgentError(f"No baseline could be written. {cause}{remedy}") from error

    def _start(self, proposal: Proposal, stream: Stream) -> bool:
        """Measure, record or skip a proposal. Return False if it has to wait."""
        bench = self._bench
        flying = [flight.proposal.path for flight in self._flights.values() if flight.proposal.path]
        in_hand = {name for path in flying for name in path.names}
        proposal = reconciled(bench, proposal, in_hand)
        path = proposal.path
        if path is not None:
            is_full = len(flying) >= (self._scheduler.concurrency if bench.ranked() else 1)
            if is_full or self._unsearched & in_hand & set(path.names):
                return False
            if path in flying or self._is_known(proposal, stream):
                return True
            if self._unsearched & set(path.of("model")):
                proposal = replace(proposal, search_rounds=not path.of("tune"))
        if path is None or proposal.failure is not None:
            self._record_unrun(proposal)
            stream.gave_news |= path is not None
            return True
        return self._launch(proposal, stream)

    def _is_known(self, proposal: Proposal, stream: Stream) -> bool:
        """Say whether a path was tried before, or names a plan that was never taken on."""
        assert proposal.path is not None
        bench, path = self._bench, proposal.path
        if not bench.holds(path.without(*(plan.name for plan in proposal.plans))):
            return True
        if stream.insists or path in self.retries or path not in bench.record.paths:
            return False
        return bench.store.result(bench.compile(path, *proposal.plans).key) is not None

    def _launch(self, proposal: Proposal, stream: Stream) -> bool:
        assert proposal.path is not None
        bench, scheduler, now = self._bench, self._scheduler, time.monotonic()
        ahead = max((flight.expected_end - now for flight in self._flights.values()), default=0)
        ahead = max(ahead, 0)
        path = bench.compile(proposal.path, *proposal.plans)
        is_free = bench.harness.has_measured(path, proposal.search_rounds)
        limits = (
            limits_on_request(bench, path)
            if is_free or stream.insists
            else scheduler.limits(proposal, stream.account, ahead * bench.slots, stream.overtime)
        )
        if limits is None:
            if proposal.is_vital:
                bench.outbox.notify(NO_TIME.format(name=_title(proposal)))
            return True
        self.retries.discard(proposal.path)
        for plan in proposal.plans:
            bench.record.put_plan(plan)
        if proposal.search_rounds:
            self._unsearched.update(proposal.path.of("model"))
        arguments = bench, path, limits, self._threads, proposal.search_rounds
        cost = 0 if is_free or proposal.is_search else scheduler.expected(proposal) / bench.slots
        future = self._threads.start(measure, *arguments)
        self._flights[future] = Flight(proposal, stream.account, now + ahead + cost)
        stream.gave_news = True
        return True

    def _record_unrun(self, proposal: Proposal) -> None:
        for plan in proposal.plans:
            self._bench.record.put_plan(plan)
        if proposal.path is not None and proposal.failure is not None:
            path = self._bench.compile(proposal.path)
            result = self._bench.harness.failure(path, proposal.failure)
            self._bench.store.put_result(result)
            self._bench.keep([(path, result)])

    def _wait(self, futures: Sequence[Future[Any]]) -> None:
        if time.monotonic() - self._shown_at >= TICK_SECONDS:
            self._shown_at = time.monotonic()
            self._bench.emit(self._progress())
        wait(futures, TICK_SECONDS, FIRST_COMPLETED)

    def _progress(self) -> Progress:
        bench, scheduler = self._bench, self._scheduler
        best = next((entry.score for entry in bench.ranked()), None)
        metric = bench.table.metric
        return Progress(
            scheduler.stage,
            tuple(dict.fromkeys(_title(flight.proposal) for flight in self._flights.values())),
            None if best is None else f"{metric.name} {metric.format(best)}",
            time.monotonic() - bench.started,
            scheduler.total_left(),
        )


def _title(proposal: Proposal) -> str:
    if proposal.plans:
        return proposal.plans[-1].name
    return " > ".join(proposal.path.labels[1:]) if proposal.path else ""
