"""What each stage and plan of the search contributed."""

from collections.abc import Iterator
from dataclasses import dataclass

from ...plans.plan import PlanPath, stage_of
from ...record.events import Measured
from ...record.snapshot import Snapshot
from ...settings import STAGES
from ...task.metrics.difference import Difference, paired_difference, row_blocks
from .influence import blend_of


@dataclass(frozen=True)
class Contribution:
    plan: str
    instead_of: str | None  # the baseline that it replaces
    path: PlanPath  # that it was measured on
    difference: Difference


def stage_scores(snapshot: Snapshot) -> dict[str, float]:
    """Return the best score among the paths that leave the baselines no later than each stage."""
    blend, sign = blend_of(snapshot), snapshot.table.metric.sign
    baselines = _baselines(snapshot).values()
    by_stage: dict[str, list[float]] = {stage: [] for stage in ("baseline", *STAGES)}
    for entry in snapshot.ranked:
        own = [stage_of(name) for name in entry.path.names if name not in baselines]
        if entry.score is not None:
            by_stage[own[-1] if own else "baseline"].append(entry.score)
    scores = {snapshot.table.guess.removeprefix("a "): blend.constant}
    reached: list[float] = []
    for stage, found in by_stage.items():
        if found:
            reached += found
            scores[stage] = sign * max(sign * score for score in reached)
    return scores | {"ensemble": blend.score}


def contributions(snapshot: Snapshot) -> Iterator[Contribution]:
    """Compare each of the ensemble's plans with the same path without it, where both were run."""
    table, baselines = snapshot.table, _baselines(snapshot)
    measured = {r.path: r.predictions for r in snapshot.results if r.predictions is not None}
    blocks = row_blocks(table, table.split.rows)
    truth, weights = table.scored_truth, table.scored_weights
    for name in plans_in_model(snapshot):
        baseline = baselines.get(stage_of(name))
        for path in measured:
            before = path.plus(baseline) if baseline else path.without(name)
            is_tuned_too = stage_of(name) == "model" and path.of("tune")
            if name in path and name != baseline and before in measured and not is_tuned_too:
                pair = measured[path], measured[before]
                difference = paired_difference(table.metric, truth, *pair, weights, blocks=blocks)
                yield Contribution(name, baseline, path, difference)
                break


def plans_in_model(snapshot: Snapshot) -> list[str]:
    names = dict.fromkeys(name for member in blend_of(snapshot).used for name in member.path.names)
    return sorted(names, key=lambda name: STAGES.index(stage_of(name)))


def scores_in_time(snapshot: Snapshot) -> list[tuple[float, float]]:
    """Return the second and score of each measurement that is still current."""
    current = {str(entry.path): entry.score for entry in snapshot.ranked}
    first: dict[str, tuple[float, float]] = {}
    for event in snapshot.events:
        if isinstance(event, Measured) and (score := current.get(event.path)) is not None:
            first.setdefault(event.path, (event.elapsed, score))
    return sorted(first.values())


def _baselines(snapshot: Snapshot) -> dict[str, str]:
    """Return the first plan of each stage that no path can do without."""
    first = {plan.stage: name for name, plan in reversed(list(snapshot.plans.items()))}
    return {stage: first[stage] for stage in ("preprocess", "model")}
