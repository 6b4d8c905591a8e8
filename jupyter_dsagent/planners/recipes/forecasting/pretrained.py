"""Chronos, where the `pretrained` extra is installed."""

import importlib.util
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ....settings import Options
from ....task.forecasting.backtests import origins_of
from ....task.forecasting.findings import INTERMITTENT, zero_share
from ....task.forecasting.layout import Series
from ....task.sizing import USUAL_CORE_SECONDS, power_of
from ....task.task import Task
from ..downloads import Weights
from .cells import Draft
from .shape import Shape

FAMILY = "chronos"
FILES = ("config.json", "model.safetensors")
PATCH = 16  # steps to a token
IMPORT_SECONDS = 6.5  # of each worker
# For each context, the share of the search's processor time that it is worth.
SHARES = {2_048: 0.15, 1_024: 0.2, 512: 0.34, 256: 0.34, 128: 0.34}
USUAL_CONTEXT = 512
# Backtests give up series to make room for Chronos-2, down to so many windows.
FEWEST_WINDOWS = 300
# Of one core, for one forecast of all series, unless `models` asks for Chronos by name.
MOST_FORECAST_SECONDS = 60


@dataclass(frozen=True)
class Pretrained:
    name: str
    repository: str
    megabytes: int
    token_seconds: float  # of one core
    reads_known: bool

    @property
    def weights(self) -> Weights:
        return Weights(self.repository, FILES, self.megabytes)

    def seconds(self, series: Series, steps: np.ndarray, known: int = 0) -> float:
        """Return what it takes to forecast a window, from pasts of these lengths on average."""
        horizon, tokens = series.layout.horizon, np.ceil(steps / PATCH).mean() + 1
        if self.reads_known:
            tokens = (1 + known) * (tokens + math.ceil(horizon / PATCH))
        else:
            # Bolt gives 64 steps at a time, and goes on from each of nine quantiles.
            tokens *= 1 + 9 * ((horizon - 1) // 64)
        return float(tokens * self.token_seconds)

    def suits(self, series: Series, context: int, known: int = 0) -> bool:
        """Whether it is worth trying, if the search has the time."""
        if FAMILY in series.task.models:
            return True
        # On intermittent demand Chronos-2 did no better than Bolt, in five times as long.
        if self is CHRONOS_2 and zero_share(series.panel.y) > INTERMITTENT:
            return False
        each = self.seconds(series, np.array([min(context, series.panel.end)]), known)
        return each * len(series.panel.keys) < MOST_FORECAST_SECONDS


CHRONOS_2 = Pretrained("model/chronos_2", "amazon/chronos-2", 478, 3.3e-3, True)
BOLT = Pretrained("model/chronos_bolt", "amazon/chronos-bolt-small", 191, 7.5e-4, False)


def is_wanted(task: Task, options: Options) -> bool:
    is_allowed = FAMILY in (task.models or [FAMILY]) and "model" not in options.skip
    return is_allowed and options.planner != "llm" and bool(importlib.util.find_spec("chronos"))


def with_room(series: Series, options: Options) -> Task:
    """Backtest fewer series if Chronos-2 then fits the budget: it gains more than they tell."""
    task, origins = series.task, np.array(origins_of(series))
    # It reads each known column as one more series, which takes too many of the others away.
    if not is_wanted(task, options) or task.known or not CHRONOS_2.suits(series, USUAL_CONTEXT):
        return task
    core_seconds = min(power_of(options) * USUAL_CORE_SECONDS, options.budget * int(task.folds))
    each = CHRONOS_2.seconds(series, origins.clip(max=USUAL_CONTEXT))
    sample = int(0.99 * SHARES[USUAL_CONTEXT] * core_seconds / each / len(origins))
    is_fewer = FEWEST_WINDOWS / len(origins) <= sample < (task.sample or len(series.panel.keys))
    return replace(task, sample=sample) if is_fewer else task


def pretrained(
    shape: Shape, budget: float, cores: int, seconds_left: float = math.inf
) -> Iterator[tuple[Pretrained, Draft]]:
    """Yield each model that can read enough of the past in its time, the stronger first."""
    series, workers = shape.table.series, min(cores, len(shape.table.split.folds))
    # The mean of the deciles stands for the mean.
    levels = [0.5] if shape.wants_median else [tenth / 10 for tenth in range(1, 10)]
    fewest = min(
        3 * max((s for s in shape.layout.seasons if s <= 168), default=1), series.panel.end
    )
    loading, part = IMPORT_SECONDS * workers, 1.0
    for model in (CHRONOS_2, BOLT):
        known = shape.numbers_known if model.reads_known else []
        for context in (each for each in SHARES if each >= fewest):
            each = model.seconds(series, shape.origins.clip(max=context), len(known))
            seconds = each * len(shape.origins)
            most = min(part * SHARES[context] * budget * workers, seconds_left * workers - loading)
            if seconds <= most and model.suits(series, context, len(known)):
                values = {"context": context, "known": known, "levels": levels} | vars(model)
                yield model, Draft(model.name, values, seconds + loading, FAMILY)
                loading, part = 0, 0.5  # a second model adds little to the first
                break
