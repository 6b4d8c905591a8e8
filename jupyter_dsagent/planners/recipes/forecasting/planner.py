"""Offer the built-in plans of a forecast, stage by stage."""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import Future

from ....plans.plan import PlanPath
from ....record.snapshot import Snapshot
from ....task.forecasting.table import ForecastTable
from ...base import YARDSTICK, Probe, Proposal
from ..downloads import download, has_arrived
from . import features, models
from .cells import Draft
from .pretrained import is_wanted, pretrained
from .shape import Shape

BASE, LAGS = "preprocess/base", "features/lags"
# How much of the time left may go to a pretrained model, which comes after the first trees.
SPARED = 0.8
NO_CHRONOS = (
    "Chronos was left out, since it is too slow for these series. To try it, give a larger "
    "--budget, or a smaller `sample` in the task, and name `chronos` among the --models."
)
# A feature plan stays on a model's path unless it cost the yardstick more than this share.
HARMLESS = 0.01


def essential_proposals(
    table: ForecastTable, stage: str, take: Callable[[], Snapshot]
) -> list[Proposal]:
    """Whatever the budget, a forecast has seasonal naive, trees and two statistical models."""
    snapshot = take()
    shape, start = Shape(table), snapshot.trunk.before("features")
    options = snapshot.options
    is_open = options.alternatives is None and options.planner != "llm"
    if stage == "preprocess":
        base = Draft(BASE, features.base(shape))
        lags = Draft(LAGS, features.lags(shape))
        drafts = [[base, lags, models.yardstick(shape)], [base, models.seasonal_naive(shape)]]
        start = PlanPath(())
    elif stage == "model" and stage not in options.skip and is_open:
        drafts = [[each] for each in models.statistical(shape) if _is_allowed(each, snapshot)][:2]
    else:
        drafts = []
    fresh = [each for each in drafts if not all(_is_tried(d.name, snapshot) for d in each)]
    return [_proposal(start, each, shape, snapshot) for each in fresh]


def stage_proposals(stage: str, snapshot: Snapshot, probe: Probe) -> Iterator[Proposal]:
    shape = _shape(snapshot)
    if snapshot.options.planner == "llm":
        return
    if stage in ("preprocess", "features"):
        _downloads(shape, snapshot, probe)
    if stage == "features":
        yield from _feature_proposals(shape, snapshot)
    if stage in ("model", "improve"):
        yield from _model_proposals(shape, snapshot, probe)
    if stage in ("tune", "improve"):
        yield from _tune_proposals(shape, snapshot)


def _feature_proposals(shape: Shape, snapshot: Snapshot) -> Iterator[Proposal]:
    start = snapshot.trunk.before("features").plus(LAGS)
    entry, seconds = snapshot.entry(start.plus(YARDSTICK)), models.yardstick(shape).seconds
    if entry is None or entry.score is None:
        start = snapshot.trunk
    for name, values in features.optional(shape):
        if not _is_tried(name, snapshot):
            plans = () if name in snapshot.plans else (Draft(name, values).plan(shape),)
            yield Proposal(plans, start.plus(name, YARDSTICK), seconds)


def _model_proposals(shape: Shape, snapshot: Snapshot, probe: Probe) -> Iterator[Proposal]:
    first, *others = models.learned(shape)
    downloads = _downloads(shape, snapshot, probe, is_due=True)
    larger = [draft for draft, _ in downloads.values()]
    is_untried = not any(name.startswith("model/chronos") for name in snapshot.plans)
    if not larger and is_untried and is_wanted(snapshot.task, snapshot.options):
        probe.notify(NO_CHRONOS)
    for draft in (*models.statistical(shape), first, *larger[:1], *others, *larger[1:]):
        if _is_tried(draft.name, snapshot) or not _is_allowed(draft, snapshot):
            continue
        if draft.name not in downloads or has_arrived(draft.name, downloads[draft.name][1], probe):
            start = _useful_steps(snapshot) if draft.learns else snapshot.trunk.before("features")
            yield _proposal(start, [draft], shape, snapshot)


def _tune_proposals(shape: Shape, snapshot: Snapshot) -> Iterator[Proposal]:
    for entry in snapshot.ranked:
        (model,) = entry.path.of("model")
        name = model.replace("model/", "tune/")
        is_ours = model.startswith("model/lightgbm") and snapshot.plans[model].author == "built-in"
        if is_ours and entry.result and name not in snapshot.plans:
            plan = Draft(name, {"model": model}, template="tune").plan(shape, model)
            yield Proposal((plan,), entry.path.plus(name), entry.result.seconds)
            return


def _useful_steps(snapshot: Snapshot) -> PlanPath:
    """The trunk, and the feature plans that did no harm: a few backtests miss small gains."""
    losses = {each.path: each.loss or 0.0 for each in snapshot.ranked if YARDSTICK in each.path}
    harmless = {
        name
        for path, loss in losses.items()
        for name in path.of("features")
        if loss < (1 + HARMLESS) * losses.get(path.without(name), 0.0)
    }
    names = [name for name in snapshot.plans if name in harmless or name in snapshot.trunk]
    return snapshot.trunk.before("features").plus(*names)


def _downloads(
    shape: Shape, snapshot: Snapshot, probe: Probe, is_due: bool = False
) -> dict[str, tuple[Draft, Future[None]]]:
    if not is_wanted(snapshot.task, snapshot.options):
        return {}
    left = SPARED * probe.seconds_left() if is_due else math.inf
    affordable = pretrained(shape, snapshot.options.budget, snapshot.cores, left)
    return {
        draft.name: (draft, download(model.weights, probe.notify)) for model, draft in affordable
    }


def _proposal(start: PlanPath, drafts: list[Draft], shape: Shape, snapshot: Snapshot) -> Proposal:
    plans = tuple(draft.plan(shape) for draft in drafts if draft.name not in snapshot.plans)
    return Proposal(plans, start.plus(*(draft.name for draft in drafts)), drafts[-1].seconds)


def _is_tried(name: str, snapshot: Snapshot) -> bool:
    return any(name in entry.path for entry in snapshot.entries)


def _is_allowed(draft: Draft, snapshot: Snapshot) -> bool:
    return not snapshot.task.models or draft.family in snapshot.task.models


def _shape(snapshot: Snapshot) -> Shape:
    assert isinstance(snapshot.table, ForecastTable)
    return Shape(snapshot.table)
