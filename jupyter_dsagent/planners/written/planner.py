"""The planner whose plans a language model writes, stage by stage and then as a tree search."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from ...llm.client import Client
from ...llm.failures import BadReply, ModelError
from ...llm.prompt import clipped
from ...plans.plan import Plan, PlanPath
from ...record.snapshot import Snapshot
from ...settings import STAGES
from ..base import YARDSTICK, Planner, Probe, Proposal
from ..engines.planner import runs_engine
from .drafts import NO_REASON, docstring, free_name, refused, without_code
from .residuals import weak_spots
from .selection import rank_paths
from .writer import Writer

PLANS_PER_STAGE = {"preprocess": 1, "features": 3, "model": 2, "tune": 1}
TOKENS_PER_PLAN = 600  # that the model writes to propose and code one
PATHS_SEARCHED = 5
CHANGES_PER_ROUND = 2
SECONDS_PER_CHANGE = 15  # of --more, which so bounds the tokens too
LONGEST_CELL = 4_000
# How far behind a plan starts in the tree search. Features gain most from a reader of columns.
HANDICAPS = {"features": 0.0, "model": 0.5, "preprocess": 1.0}
UNCHANGED = Plan("preprocess/base", "def step(X):\n    return X\n")
BASELINES = {
    YARDSTICK: "A fast, sound first model, on which preprocess and feature plans are compared.",
    UNCHANGED.name: "The least cleaning that the table needs: numbers and dates that are stored as "
    "text are parsed, and codes for missing values become NaN. Other columns stay as they are.",
}


class WrittenPlanner:
    """One search's model-written plans. Whatever goes wrong costs one notice."""

    def __init__(self, client: Client, allowance: float, budget: float) -> None:
        self.client, self.options, self.allowance = client, client.options, allowance
        self._most_changes = max(CHANGES_PER_ROUND, budget // SECONDS_PER_CHANGE)
        self._planned: set[str] = set()
        self._repairs_left: dict[str, int] = {}
        self._changes: Counter[str] = Counter()

    def propose(self, stage: str, snapshot: Snapshot, probe: Probe) -> Iterator[Proposal]:
        writer = Writer(self.client, snapshot, probe, self._repairs_left)
        try:
            if not snapshot.ranked:
                yield from self._baselines(writer)
            elif stage == "code":
                uncoded = [plan for plan in snapshot.plans.values() if not plan.is_coded]
                yield from _coded(writer, uncoded)
            elif stage == "improve":
                yield from self._improvements(writer)
            elif stage == "select":
                rank_paths(self.client, writer.briefing, probe)
            elif stage in self._planned:
                yield from self._late_repairs(writer)
            elif stage in STAGES:
                self._planned.add(stage)
                yield from self._alternatives(writer, stage)
        except ModelError as error:
            probe.notify(str(error))

    def _baselines(self, writer: Writer) -> Iterator[Proposal]:
        if self.options.planner != "llm" or writer.snapshot.entries:
            return
        path, plans = PlanPath((UNCHANGED.name, YARDSTICK)), {UNCHANGED.name: UNCHANGED}
        for name, brief in BASELINES.items():
            writer.drafts = plans
            proposal = writer.validate(writer.code(Plan(name, docstring(brief)), path), path)
            if proposal.failure:
                raise BadReply(f"The language model's baseline failed. {proposal.failure}")
            plans[name] = proposal.plans[0]
        yield Proposal(tuple(plans.values()), path)

    def _alternatives(self, writer: Writer, stage: str) -> Iterator[Proposal]:
        count, snapshot = self._count(stage, writer.probe), writer.snapshot
        if not count or (host := host_path(snapshot, stage)) is None:
            return
        taken, ideas = set(snapshot.plans), []
        for idea in writer.ideas(stage, host, count):
            if any(plan.stage == stage and plan.reason == idea.reason for plan in _own(snapshot)):
                continue
            parent = host.of("model")[0] if stage == "tune" else None
            ideas.append(replace(idea, name=free_name(idea.name, taken), parent=parent))
            taken.add(ideas[-1].name)
        if self.options.pause and stage != STAGES[-1]:  # no `next` follows the last stage
            worded = [idea for idea in ideas if idea.reason != NO_REASON]
            yield Proposal(tuple(map(without_code, worded)), None)
            # Bare code has no words to show, and must not reach a cell without the guard.
            ideas = [idea for idea in ideas if idea not in worded]
        yield from _coded(writer, ideas)

    def _count(self, stage: str, probe: Probe) -> int:
        """A slow server is asked for fewer plans, so that it finishes one."""
        most = self.options.alternatives
        wanted = PLANS_PER_STAGE[stage] if most is None else most
        in_time = self.client.tokens_per_second * probe.seconds_left() / TOKENS_PER_PLAN
        return 0 if stage in self.options.skip else int(min(wanted, max(1, in_time)))

    def _late_repairs(self, writer: Writer) -> Iterator[Proposal]:
        """Mend the plans that passed on a sample and then failed on the whole table."""
        snapshot = writer.snapshot
        for plan in _own(snapshot):
            entries = [entry for entry in snapshot.entries if plan.name in entry.path]
            has_failed = entries and entries[0].status == "failed" and entries[0].result
            if has_failed and (repairs := self._repairs_left.pop(plan.name, 0)):
                new = replace(plan, name=free_name(plan.name, snapshot.plans), parent=plan.name)
                path = swapped(entries[0].path, plan.name, new.name)
                yield writer.validate(new, path, has_failed.failure, repairs)

    def _improvements(self, writer: Writer) -> Iterator[Proposal]:
        """Change the most promising plans, one at a time, knowing where the ensemble errs."""
        snapshot, taken = writer.snapshot, set(writer.snapshot.plans)
        yield from self._late_repairs(writer)
        best = snapshot.blend or snapshot.results[0]
        assert best.predictions is not None
        errors = clipped(weak_spots(snapshot.table, best.predictions, self.options.share))
        goal = min(self._changes.total() + CHANGES_PER_ROUND, self._most_changes)
        while self._changes.total() < goal and (choice := self._promising(snapshot)):
            old, path = choice
            self._changes[old.name] += 1
            new = Plan(free_name(old.name, taken), "", "model", old.name)
            taken.add(new.name)
            path = swapped(path, old.name, new.name)
            try:
                yield writer.validate(
                    writer.rewrite("improve", new, path, old, errors=errors), path
                )
            except BadReply as error:
                writer.probe.notify(str(error))

    def _promising(self, snapshot: Snapshot) -> tuple[Plan, PlanPath] | None:
        """A plan high in the ranking that has been changed least often."""
        children = Counter(plan.parent for plan in _own(snapshot) if plan.stage != "tune")
        choices = [
            (
                rank / PATHS_SEARCHED
                + HANDICAPS[plan.stage]
                + max(children[plan.name], self._changes[plan.name]),
                plan,
                entry.path,
            )
            for rank, entry in enumerate(snapshot.ranked[:PATHS_SEARCHED])
            if not _has_engine(snapshot, entry.path)
            for plan in map(snapshot.plans.__getitem__, entry.path.before("tune").names)
            if plan.stage not in self.options.skip and len(plan.source) < LONGEST_CELL
        ]
        return min(choices, key=lambda choice: choice[0])[1:] if choices else None


class Understudy:
    """Under `--planner llm`, the built-in planner waits in case the model gives no baseline."""

    allowance = 0.0

    def __init__(self, built_in: Planner) -> None:
        self._built_in, self._is_cued = built_in, False

    def propose(self, stage: str, snapshot: Snapshot, probe: Probe) -> Iterator[Proposal]:
        steps_in = self._is_cued and not snapshot.ranked
        self._is_cued = True
        if steps_in:
            probe.notify("The language model gave no baseline, so the built-in plans are used.")
        if steps_in or any(plan.author == "built-in" for plan in snapshot.plans.values()):
            yield from self._built_in.propose(stage, snapshot, probe)


def host_path(snapshot: Snapshot, stage: str, model: str | None = None) -> PlanPath | None:
    """The path that a new plan of this stage joins."""
    if stage != "tune":
        # Features are tried on the baseline's alone, so that any of them can be combined.
        tried = (entry.path.of("features") for entry in snapshot.ranked if YARDSTICK in entry.path)
        bare = snapshot.trunk.before("features").plus(*min(tried, key=len, default=()))
        steps = snapshot.trunk if stage == "model" else bare
        return steps.plus(YARDSTICK)
    paths = [e.path.before("tune") for e in snapshot.ranked if not _has_engine(snapshot, e.path)]
    return next((path for path in paths if model and model in path), next(iter(paths), None))


def swapped(path: PlanPath, old: str, new: str) -> PlanPath:
    return path.renamed(old, new) if old.startswith("features/") else path.plus(new)


def _coded(writer: Writer, ideas: list[Plan]) -> Iterator[Proposal]:
    for idea in ideas:
        model = idea.parent or idea.name.replace("tune/", "model/")
        if (host := host_path(writer.snapshot, idea.stage, model)) is None:
            continue
        path = host.plus(idea.name)
        try:
            yield writer.validate(idea if idea.is_coded else writer.code(idea, path), path)
        except BadReply as error:
            yield Proposal((refused(idea, str(error)),), path, failure=str(error))


def _has_engine(snapshot: Snapshot, path: PlanPath) -> bool:
    """An engine tunes itself, and is too slow to try changes on."""
    return any(runs_engine(snapshot.plans[name]) for name in path.of("model"))


def _own(snapshot: Snapshot) -> list[Plan]:
    return [plan for plan in snapshot.plans.values() if plan.author == "model"]
