"""Choose the preprocess and feature plans that later stages build on."""

from collections.abc import Iterator
from dataclasses import dataclass

from ..measure.race import lead, mean_loss
from ..planners.base import SELECTION, YARDSTICK, Proposal
from ..plans.plan import PlanPath
from ..record.result import Result
from ..run.evaluator import Evaluator

# Standard errors by which a plan must beat the path without it.
MARGINS = {"preprocess": 1.0, "features": 0.5}
SLOW = 1.5  # what a plan adds to the yardstick's time, as a multiple of it


@dataclass(frozen=True)
class Step:
    """A plan, measured on the yardstick model with it and without it."""

    name: str
    new: Result
    old: Result


def yardstick(evaluator: Evaluator, steps: PlanPath) -> Result | None:
    """Return the current result of the yardstick model after these plans."""
    path = steps.plus(YARDSTICK)
    if path not in evaluator.state.paths or (entry := evaluator.entry(path)).status != "current":
        return None
    return entry.result


def given(evaluator: Evaluator) -> tuple[str, ...]:
    """Return the baseline's feature plans, which a table of text or of mere keys starts with."""
    paths = (path for path in evaluator.state.paths if yardstick(evaluator, path.steps))
    return next((path.of("features") for path in paths), ())


def steps_tried(evaluator: Evaluator, stage: str) -> list[Step]:
    """Return each plan of a stage that has a paired measurement, the greatest gain first."""
    steps: dict[str, Step] = {}
    results = {path.steps: yardstick(evaluator, path.steps) for path in evaluator.state.paths}
    current = {path: result for path, result in results.items() if result is not None}
    first = given(evaluator)
    for path, new in current.items():
        if stage == "features" and path.of("preprocess") != evaluator.state.trunk.of("preprocess"):
            continue
        name = (path.without(*first) if stage == "preprocess" else path).labels[-1]
        before = path.without(name) if stage == "features" else next(iter(current))
        if name in path.of(stage) and before != path and before in current:
            steps.setdefault(name, Step(name, new, current[before]))

    def gain(step: Step) -> float:
        return mean_loss(evaluator.table, step.old) - mean_loss(evaluator.table, step.new)

    return sorted(steps.values(), key=gain, reverse=True)


def winners(evaluator: Evaluator, stage: str) -> list[Step]:
    steps = steps_tried(evaluator, stage)
    return [step for step in steps if lead(evaluator.table, step.new, step.old) > MARGINS[stage]]


def combinations(evaluator: Evaluator, seconds: float) -> Iterator[Proposal]:
    """Propose the winning feature plans together: all of them, and then only the best.

    Where a lesser winner is slow, all the others go first. Together they take at most `seconds` of
    one worker's time, or what the cheapest needs.
    """
    steps = winners(evaluator, "features")
    if len(steps) < 2:
        return
    base = min(step.old.seconds for step in steps)
    added = {step.name: max(step.new.seconds - base, 0) for step in steps}
    names = list(added)
    quick = [
        name for name in names if name == names[0] or added[name] <= max(SLOW * base, seconds / 3)
    ]
    choices = (quick, names, names[: (len(names) + 1) // 2], names[:-1])
    order = sorted(evaluator.state.plans, key=lambda name: name == SELECTION)
    start = evaluator.state.trunk.before("features").plus(*given(evaluator))
    unions = (tuple(sorted(each, key=order.index)) for each in choices if len(each) > 1)
    costs = {union: base + sum(added[name] for name in union) for union in unions}
    seconds = max(seconds, min(costs.values()))
    for union, cost in costs.items():
        if cost <= seconds:
            seconds -= cost
            yield Proposal((), start.plus(*union, YARDSTICK), cost)


def choose_trunk(evaluator: Evaluator, stage: str) -> None:
    """Keep the path of winners with the lowest loss, or else the stage's baseline."""
    first = given(evaluator)
    kept = {*first, *(step.name for step in winners(evaluator, stage))}
    start = evaluator.state.trunk.before(stage)
    results = [yardstick(evaluator, path.steps) for path in evaluator.state.paths]
    options = [
        result
        for result in results
        if result is not None and result.path.before(stage) == start
        if stage == "features" or result.path.of("features") == first
    ]
    eligible = [result for result in options if kept.issuperset(result.path.of(stage))]
    if chosen := sorted(eligible, key=lambda result: mean_loss(evaluator.table, result)) or options:
        evaluator.state.put_trunk(chosen[0].path.steps)
    elif ranked := evaluator.ranked():
        evaluator.state.put_trunk(ranked[0].path.steps)
