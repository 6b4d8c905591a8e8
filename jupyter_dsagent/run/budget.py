"""All time policy: what a stage, a planner, one measurement and an edit may take."""

import math
import statistics
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ..measure.folds import Limits
from ..measure.race import Race
from ..planners.base import YARDSTICK, Planner, Proposal
from ..plans.compiling import CompiledPath
from ..plans.plan import PlanPath
from ..record.result import Entry, Result
from .clock import Clock
from .evaluator import Evaluator

# The share of its time that an account may have used by the end of each stage. The search's time
# counts from the first score, so that a slow start does not cost the early stages all of theirs.
SEARCH_ENDS = {"preprocess": 0.07, "features": 0.34}
# Where features have already taken this share off the loss, more are likely to be found.
FRUITFUL = 0.15
FRUITFUL_END = 0.46
# One feature plan can gain more than all the models, so a short search makes room for a few.
FEWEST_YARDSTICKS = 6
LATEST_FEATURES_END = 0.6
ALLOWANCE_ENDS = {"preprocess": 0.2, "features": 0.65, "model": 0.95}
# What a pause after the models leaves to tuning is the rest of this share.
MODELS_END = 0.7
# Shares of the budget: the most for the baseline's rounds, for any other model's, for the score
# under stricter folds, for the final fits on all rows, and for going over the budget for them.
BASELINE_SHARE = 0.15
ROUNDS_SHARE = 0.2
SECOND_LOOK_SHARE = 0.04
REFIT_SHARE = 0.5
REFIT_TOLERANCE = 0.04
LAST_GRACE = 0.03  # more, before a last fit that is nearly done is given up
OVERRUN = 1.1  # beyond this, the user is told
COMBINING_SHARE = 0.12  # of the budget, past the end of the features stage
VETO_SHARE = 0.25  # of the time left
# A model this far behind the best in loss can still earn a weight in the ensemble.
DIVERSITY_MARGIN = 0.4
LEAST_ROUND_SECONDS = 10.0
LEAST_TRIALS = 2
MEMBERS_EXPECTED = 4
# One fit on all rows is as accurate as the mean of the fold models, and predicts several times as
# fast. A short search has no time for it, and on a tiny table the mean is the steadier.
FEWEST_ROWS_TO_FIT_ONCE = 300
LEAST_SECONDS_TO_FIT_ONCE = 30.0
MEMBERS_EXPECTED_ONCE = 8
ONCE_CAUTION = 1.15  # kernels and neighbours take more than their share for the further rows
# A planner that has run out of time may still hand in what it holds, and since ending a job costs
# a worker's start, its job that is a little late finishes.
PLANNER_GRACE_SECONDS = 1.0
PROBE_GRACE_SECONDS = 2.0
# An edit deserves a quick answer, so paths slower than this are passed over where others exist.
QUICK_SECONDS = 2.0
QUICK_SHARE = 1 / 30  # of the budget, which says how patient the user is
LEAST_TUNING_SECONDS = 15.0


@dataclass(eq=False)
class Account:
    """The search's own time, or a planner's allowance."""

    seconds: float
    ends: dict[str, float]
    spent: float = 0.0
    start: float = 0.0  # what had been spent when the first path was scored


class Budget:
    """The main account pays while its work goes on; an allowance pays for any further wait."""

    def __init__(
        self,
        evaluator: Evaluator,
        planners: Sequence[Planner],
        clock: Clock,
        seconds: float,
        spent: float = 0,
    ) -> None:
        self._evaluator, self.clock = evaluator, clock
        self.main = Account(seconds, SEARCH_ENDS, spent)
        self.accounts = {
            planner: Account(planner.allowance, ALLOWANCE_ENDS) if planner.allowance else self.main
            for planner in planners
        }
        self.stage = "preprocess"
        self.has_second_look = False
        self._charged_at = evaluator.started
        self._paying: Collection[Account] = (self.main,)
        # Measured over expected cost. Steps are priced from the yardstick's time, which holds its
        # round search and the workers' first fits, and models from their design.
        self._surprises = {"steps": [0.75], "models": [1.0]}
        self._reserve = 0.0

    @property
    def total(self) -> float:
        return sum(account.seconds for account in {self.main, *self.accounts.values()})

    def total_left(self) -> float:
        accounts = {self.main, *self.accounts.values()}
        return sum(max(account.seconds - self.spent(account), 0) for account in accounts)

    def charge(self, working: Collection[Account]) -> None:
        """Settle the time since the last call, and say whose work goes on now."""
        now = self.clock.now()
        for account in self._paying:
            account.spent += now - self._charged_at
        self._charged_at = now
        self._paying = (self.main,) if self.main in working or not working else set(working)

    def spent(self, account: Account) -> float:
        running = self.clock.now() - self._charged_at if account in self._paying else 0
        return account.spent + running

    def left(self, account: Account, whole: bool = False) -> float:
        """Return an account's seconds for the rest of this stage, or of the whole search."""
        usable = account.seconds - (self._reserve if account is self.main else 0)
        share = 1 if whole else account.ends.get(self.stage, 1)
        start = min(account.start, usable)
        return max(start + share * (usable - start) - self.spent(account), 0)

    def grace(self, account: Account) -> float:
        return 0 if account is self.main else PLANNER_GRACE_SECONDS

    @property
    def concurrency(self) -> int:
        """How many paths to measure at once, so that one's waiting leaves no worker idle."""
        return self._evaluator.slots // 2 + 1

    @property
    def seconds_to_combine(self) -> float:
        """The time of one worker for trying the winning feature plans together."""
        seconds = self.left(self.main) + COMBINING_SHARE * self.main.seconds
        return self.clock.allow(seconds * self._evaluator.slots)

    @property
    def veto_deadline(self) -> float:
        return self.clock.deadline(VETO_SHARE * self.left(self.main, whole=True))

    @property
    def final_fit_seconds(self) -> float:
        """The time for the fits on all rows. The tolerance is better spent than a member lost."""
        left = max(self.main.seconds - self.spent(self.main), 0)
        return left + REFIT_TOLERANCE * self.main.seconds + 0.5

    @property
    def final_fit_deadline(self) -> float:
        return self.clock.deadline(self.final_fit_seconds + LAST_GRACE * self.main.seconds)

    @property
    def fits_once(self) -> bool:
        """Whether the suggested ensemble should be fitted on all rows, though it need not be."""
        table, budget = self._evaluator.table, self._evaluator.options.budget
        is_free = not table.split.refits and table.task.latency is None
        has_time = max(budget, self.main.seconds) >= LEAST_SECONDS_TO_FIT_ONCE
        return is_free and has_time and len(table.X) >= FEWEST_ROWS_TO_FIT_ONCE

    def is_overrun(self, spent: float) -> bool:
        return bool(self.main.seconds) and spent > OVERRUN * self.main.seconds + 0.5

    def second_look(self, ranked: Sequence[Entry]) -> tuple[PlanPath, float]:
        """Return the best path that there is time to score under stricter folds, and by when."""
        seconds = max(SECOND_LOOK_SHARE * self.main.seconds, 1)
        costs = {entry.path: _wait_for(self._evaluator, entry, anew=True) for entry in ranked}
        quick = (path for path, cost in costs.items() if cost <= self.clock.allow(seconds))
        return next(quick, min(costs, key=costs.__getitem__)), self.clock.deadline(2 * seconds + 2)

    def learn(self, proposal: Proposal, result: Result) -> None:
        """Compare a measured cost with the expected one, and set time aside for finishing."""
        seconds = self.main.seconds
        members = MEMBERS_EXPECTED_ONCE if self.fits_once else MEMBERS_EXPECTED
        best = self._evaluator.ranked()[:members]
        if len(best) == 1 and not self.main.start:
            self.main.start = self.spent(self.main)
            wanted = FEWEST_YARDSTICKS * _wait_for(self._evaluator, best[0])
            self._extend_features(wanted / max(seconds - self.main.start, 1))
        elif result.seconds and proposal.seconds and not (result.failure or proposal.is_search):
            surprise = result.seconds / max(proposal.seconds, 0.1)
            self._stage_surprises.append(min(max(surprise, 0.4), 3))
        if self.stage == "features" and self._is_fruitful():
            self._extend_features(FRUITFUL_END)
        refits = min(self.refit_seconds(best), REFIT_SHARE * seconds)
        second_look = SECOND_LOOK_SHARE * seconds * self.has_second_look
        self._reserve = 0.5 + 0.01 * seconds + refits + second_look

    def expected(self, proposal: Proposal) -> float:
        """Return a proposal's likely cost in seconds of one worker."""
        return proposal.seconds * statistics.median(self._stage_surprises[-5:])

    def refit_seconds(self, entries: Sequence[Entry]) -> float:
        """Return the wall time for fitting these paths on all rows, where that will be done."""
        table = self._evaluator.table
        if not (table.split.refits or self.fits_once) or not entries:
            return 0.0
        growth = len(table.X) / sum(len(train) for train, _ in table.split.folds)
        results, scored = [e.result for e in entries if e.result], len(table.split.rows) / 1000
        # A final fit predicts nothing.
        costs = [growth * max(r.seconds - r.predict_seconds * scored, 0) for r in results]
        # Each worker fits the steps anew that measuring could take over from an earlier path.
        steps = growth * max(r.reused_seconds for r in results)
        fits = max(sum(costs) / self._evaluator.slots, max(costs) / table.truth.shape[1])
        return steps + fits * (ONCE_CAUTION if self.fits_once else 1)

    def limits(
        self, proposal: Proposal, account: Account, backlog: float, overtime: bool
    ) -> Limits | None:
        """Return what measuring a proposal may cost, or None if it does not fit.

        `backlog` is the work ahead of it, in seconds of one worker.
        """
        slots, ranked = self._evaluator.slots, self._evaluator.ranked()
        if not ranked:
            # One baseline always finishes.
            most = max(BASELINE_SHARE * account.seconds * slots, LEAST_ROUND_SECONDS)
            return Limits(proposal.timeout, round_seconds=self.clock.allow(most))
        in_stage = self.left(account, overtime or proposal.is_vital)
        in_all = self.left(account, whole=True)
        room = in_stage * slots - backlog
        needed = self.expected(proposal)
        if account is not self.main:
            room, needed = in_all * slots, 0
        elif proposal.is_search and proposal.path is not None:
            untuned = self._result(proposal.path.before("tune"))
            needed = LEAST_TRIALS * (untuned.seconds if untuned else needed)
        elif proposal.is_vital:
            needed *= 0.6  # without it, the rest of the time is worth little
        elif proposal.search_rounds:
            needed *= 0.7  # it can stop short of its best count and still be of use
        if room <= needed:
            return None
        slack = min(in_all, 1.3 * in_stage + 1) if account is self.main else in_all
        most = min(room, max(ROUNDS_SHARE * account.seconds * slots, LEAST_ROUND_SECONDS))
        race = self._race(proposal, ranked) if account is self.main else None
        return Limits(proposal.timeout, self.clock.deadline(slack), self.clock.allow(most), race)

    @property
    def _stage_surprises(self) -> list[float]:
        return self._surprises["steps" if self.stage in SEARCH_ENDS else "models"]

    def _extend_features(self, share: float) -> None:
        end = max(self.main.ends["features"], min(share, LATEST_FEATURES_END))
        self.main.ends = {**self.main.ends, "features": end}

    def _is_fruitful(self) -> bool:
        ranked = self._evaluator.ranked()
        losses = [(entry.loss, entry.path.of("features")) for entry in ranked if entry.loss]
        plain = min((loss for loss, features in losses if not features), default=0)
        return any(loss < (1 - FRUITFUL) * plain for loss, _ in losses)

    def _race(self, proposal: Proposal, ranked: Sequence[Entry]) -> Race | None:
        if proposal.path is None or self.stage not in SEARCH_ENDS:
            best = min(ranked, key=lambda entry: entry.loss or math.inf).result
            return Race(best, DIVERSITY_MARGIN) if best else None
        rival = self._result(self._evaluator.state.trunk.plus(YARDSTICK))
        return Race(rival, margin=0.01) if rival else None

    def _result(self, path: PlanPath) -> Result | None:
        entry = self._evaluator.entry(path) if self._evaluator.state.holds(path) else None
        return entry.result if entry and entry.status == "current" else None


def spent_before(evaluator: Evaluator) -> float:
    """Return what a paused search has used. A slow stage does not take the next one's turn away."""
    state = evaluator.state
    share = SEARCH_ENDS.get(state.stages[-1], MODELS_END) if state.stages else 0
    used = share * evaluator.options.budget
    return min(state.elapsed or used, used)


def limits_on_request(evaluator: Evaluator, path: CompiledPath) -> Limits:
    """What the user asks for is never given up, but a search for `best` has to end."""
    if not path.awaits_tuning:
        return Limits()
    seconds = max(evaluator.options.budget / 2, LEAST_TUNING_SECONDS)
    return Limits(deadline=evaluator.clock.deadline(seconds))


def quick_first(evaluator: Evaluator, entries: Sequence[Entry]) -> list[Entry]:
    """Move the scored paths that answer within the user's patience to the front."""
    costs = {e.path: _wait_for(evaluator, e) for e in entries if e.status == "current"}
    patience = evaluator.clock.allow(max(QUICK_SECONDS, QUICK_SHARE * evaluator.options.budget))
    limit = max(patience, 1.5 * min(costs.values(), default=0))
    return sorted(entries, key=lambda entry: entry.path not in costs or costs[entry.path] > limit)


def _wait_for(evaluator: Evaluator, entry: Entry, anew: bool = False) -> float:
    """On other folds, `anew`, no fitted step is at hand."""
    if (result := entry.result) is None:
        return math.inf
    return (result.seconds + anew * result.reused_seconds) / evaluator.slots
