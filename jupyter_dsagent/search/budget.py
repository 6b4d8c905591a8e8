"""All budget policy: how long a stage or planner may take, and what one measurement may cost."""

import math
import statistics
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ..measure.folds import Limits
from ..measure.race import Race
from ..planners.base import YARDSTICK, Planner, Proposal
from ..plans.plan import PlanPath
from ..record.result import Entry, Result
from ..run.evaluator import Bench

# The share of its time that an account may have used by the end of each stage. The budget's time
# counts from the first score, so that a slow start does not cost the early stages all of theirs.
BUDGET_ENDS = {"preprocess": 0.07, "features": 0.34}
ALLOWANCE_ENDS = {"preprocess": 0.2, "features": 0.65, "model": 0.95}
# A model this far behind the best in loss can still earn a weight in the ensemble.
DIVERSITY_MARGIN = 0.4
# Shares of the budget: the most for the baseline's rounds, for any other model's, for the
# score under stricter folds, and for the final fits on all rows.
BASELINE_SHARE = 0.15
ROUNDS_SHARE = 0.2
SECOND_LOOK_SHARE = 0.04
REFIT_SHARE = 0.5
LEAST_ROUND_SECONDS = 10.0
LEAST_TRIALS = 2
MEMBERS_EXPECTED = 4


@dataclass(eq=False)
class Account:
    """The budget, or a planner's allowance."""

    seconds: float
    ends: dict[str, float]
    spent: float = 0.0
    start: float = 0.0  # what had been spent when the first path was scored


class Scheduler:
    """The budget pays while its own work goes on; an allowance pays for the waiting after that."""

    def __init__(
        self, bench: Bench, planners: Sequence[Planner], seconds: float, spent: float = 0
    ) -> None:
        self._bench = bench
        self.budget = Account(seconds, BUDGET_ENDS, spent)
        self.accounts = {
            planner: Account(planner.allowance, ALLOWANCE_ENDS)
            if planner.allowance
            else self.budget
            for planner in planners
        }
        self.stage = "preprocess"
        self.has_second_look = False
        self._charged_at = bench.started
        self._paying: Collection[Account] = (self.budget,)
        self._surprises = [1.0]
        self._reserve = 0.0

    @property
    def total(self) -> float:
        return sum(account.seconds for account in {self.budget, *self.accounts.values()})

    def total_left(self) -> float:
        accounts = {self.budget, *self.accounts.values()}
        return sum(max(account.seconds - self.spent(account), 0) for account in accounts)

    def charge(self, working: Collection[Account]) -> None:
        """Settle the time since the last call, and say whose work goes on now."""
        now = time.monotonic()
        for account in self._paying:
            account.spent += now - self._charged_at
        self._charged_at = now
        self._paying = (self.budget,) if self.budget in working or not working else set(working)

    def spent(self, account: Account) -> float:
        running = time.monotonic() - self._charged_at if account in self._paying else 0
        return account.spent + running

    def left(self, account: Account, whole: bool = False) -> float:
        """Return an account's seconds for the rest of this stage, or of the whole search."""
        usable = account.seconds - (self._reserve if account is self.budget else 0)
        share = 1 if whole else account.ends.get(self.stage, 1)
        start = min(account.start, usable)
        return max(start + share * (usable - start) - self.spent(account), 0)

    @property
    def concurrency(self) -> int:
        """How many paths to measure at once, so that one's waiting leaves no worker idle."""
        return self._bench.slots // 2 + 1

    def learn(self, proposal: Proposal, result: Result) -> None:
        """Compare a measured cost with the expected one, and set time aside for finishing."""
        if result.failure is None and result.seconds and not proposal.is_search:
            self._surprises.append(min(max(result.seconds / max(proposal.seconds, 0.1), 0.4), 3))
        seconds = self.budget.seconds
        best = self._bench.ranked()[:MEMBERS_EXPECTED]
        if len(best) == 1 and not self.budget.start:
            self.budget.start = self.spent(self.budget)
        refits = min(self.refit_seconds(best), REFIT_SHARE * seconds)
        second_look = SECOND_LOOK_SHARE * seconds * self.has_second_look
        self._reserve = 0.5 + 0.01 * seconds + refits + second_look

    def expected(self, proposal: Proposal) -> float:
        """Return a proposal's likely cost in seconds of one worker."""
        return proposal.seconds * statistics.median(self._surprises[-5:])

    def refit_seconds(self, entries: Sequence[Entry]) -> float:
        """Return the wall time for fitting these paths on all rows, where the scheme needs it."""
        split, targets = self._bench.table.split, self._bench.table.truth.shape[1]
        if not split.refits or not entries:
            return 0.0
        growth = len(self._bench.table.X) / sum(len(train) for train, _ in split.folds)
        costs = [growth * entry.result.seconds for entry in entries if entry.result]
        return max(sum(costs) / self._bench.slots, max(costs) / targets)

    def limits(
        self, proposal: Proposal, account: Account, backlog: float, overtime: bool
    ) -> Limits | None:
        """Return what measuring a proposal may cost, or None if it does not fit.

        `backlog` is the work ahead of it, in seconds of one worker.
        """
        slots, ranked = self._bench.slots, self._bench.ranked()
        if not ranked:
            # One baseline always finishes.
            most = max(BASELINE_SHARE * account.seconds * slots, LEAST_ROUND_SECONDS)
            return Limits(proposal.timeout, round_seconds=most)
        in_stage = self.left(account, overtime or proposal.is_vital)
        in_all = self.left(account, whole=True)
        room = in_stage * slots - backlog
        needed = self.expected(proposal)
        if account is not self.budget:
            room, needed = in_all * slots, 0
        elif proposal.is_search and proposal.path is not None:
            untuned = self._result(proposal.path.before("tune"))
            needed = LEAST_TRIALS * (untuned.seconds if untuned else needed)
        elif proposal.search_rounds:
            needed *= 0.7  # it can stop short of its best count and still be of use
        if room <= needed:
            return None
        slack = min(in_all, 1.3 * in_stage + 1) if account is self.budget else in_all
        most = max(ROUNDS_SHARE * account.seconds * slots, LEAST_ROUND_SECONDS)
        race = self._race(proposal, ranked) if account is self.budget else None
        return Limits(proposal.timeout, time.monotonic() + slack, min(room, most), race)

    def _race(self, proposal: Proposal, ranked: Sequence[Entry]) -> Race | None:
        if proposal.path is None or self.stage not in BUDGET_ENDS:
            best = min(ranked, key=lambda entry: entry.loss or math.inf).result
            return Race(best, DIVERSITY_MARGIN) if best else None
        rival = self._result(self._bench.record.trunk.plus(YARDSTICK))
        return Race(rival, margin=0.01) if rival else None

    def _result(self, path: PlanPath) -> Result | None:
        entry = self._bench.entry(path) if self._bench.holds(path) else None
        return entry.result if entry and entry.status == "current" else None
