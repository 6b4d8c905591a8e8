"""The model plans of a forecast that need no pretrained weights."""

from collections.abc import Iterator

import numpy as np

from ....plans.libraries import load_error
from ....runtime.forecasting.windows import MOST_PAST_VALUES
from ....task.forecasting.metrics import is_scaled
from ...base import YARDSTICK
from .cells import Draft
from .shape import Shape

NAIVE = "model/seasonal_naive"
FEWEST_FOR_NETWORK = 3_000
# Seconds of one core: for each example, for each value of its past, and for each backtest.
PREPARING, TREE_ROUND, EPOCH = 6e-6, 1.6e-7, 4e-6
PAST_VALUE, BACKTEST = 1e-7, 0.05
FAMILIES = ("lightgbm", "network", "theta", "ets", "croston", "median", "seasonal_drift", "chronos")
BATCHES = [128, 128, 256, 256, 256, 512, 512, 1024, 2048, 4096]


def seasonal_naive(shape: Shape) -> Draft:
    return Draft(NAIVE, {"season": shape.season})


def yardstick(shape: Shape) -> Draft:
    why = "it is quick, so feature plans are compared on it."
    return _trees(YARDSTICK, shape, shape.is_spiky, 60, 0.15, 31, why)


def statistical(shape: Shape) -> Iterator[Draft]:
    """Yield the models that follow each series on its own. All are quick."""
    layout, steps = shape.layout, shape.table.panel.end
    season = max((each for each in layout.seasons if steps >= 4 * each), default=1)
    count = min(layout.lookback // season, 52)
    smooth = {"season": season, "steps": season * (layout.lookback // season)}
    smooth["is_logged"] = shape.is_positive
    if shape.is_intermittent:
        yield Draft("model/croston", {}, family="croston")
    else:
        yield Draft("model/theta", smooth, family="theta")
    if layout.seasons and not shape.is_intermittent:
        first = shape.season
        values = {"season": first, "count": min(-(-layout.lookback // first) - 1, 4)}
        values |= {"half_life": max(min(first, 52) // 6, 2), "is_logged": shape.is_positive}
        yield Draft("model/seasonal_drift", values, family="seasonal_drift")
    if shape.wants_median:
        values = {"season": season, "count": count, "half_life": max(count // 4, 2)}
        if shape.is_intermittent and count < 12:
            values = {"season": 1, "count": min(layout.lookback, 52), "half_life": 12}
        yield Draft("model/median", values, family="median")
    gammas = [0.02, 0.15, 0.35] if season > 1 else [0]
    yield Draft("model/ets", smooth | {"damping": 0.97, "gammas": gammas}, family="ets")


def learned(shape: Shape) -> Iterator[Draft]:
    """Yield the models that learn from all series together, the likeliest to help first."""
    why = "all series together teach what one alone is too short for."
    yield _trees("model/lightgbm", shape, shape.is_spiky, 300, 0.06, 63, why)
    if shape.examples >= FEWEST_FOR_NETWORK:
        values = {"unused": shape.unused, "batches": BATCHES, "wants_median": shape.wants_median}
        seconds = _seconds(shape, EPOCH * len(BATCHES))
        yield Draft("model/network", values, seconds, "network", learns=True)
    if shape.is_positive and shape.wants_median:
        name = "model/lightgbm_plain" if shape.is_spiky else "model/lightgbm_log"
        why = "on another scale, the same trees make other mistakes."
        yield _trees(name, shape, not shape.is_spiky, 200, 0.08, 63, why)


def _trees(
    name: str, shape: Shape, is_logged: bool, rounds: int, rate: float, leaves: int, why: str
) -> Draft:
    change = "by what share each step will differ" if is_logged else "how far each step will be"
    weights = ', X["scale"]' + " ** 2" * (not shape.wants_median)
    if stands_in := load_error("lightgbm") is not None:
        name = name.replace("lightgbm", "boosted")
    values = {
        "stands_in": stands_in,
        "what": f"A line and then boosted trees learn {change} from its series' level.",
        "why": why,
        "suits": "series with spikes or growth." if is_logged else "most tables of series.",
        "is_logged": is_logged,
        "unused": shape.unused,
        "objective": "l1" if shape.wants_median else "l2",
        "weights": "" if is_scaled(shape.table.metric) else weights,
        "rounds": rounds,
        "rate": rate,
        "leaves": int(np.clip(shape.values // 60, 4, leaves)),
        "leaf": int(np.clip(shape.examples // 50, 5, 50)),
    }
    return Draft(name, values, _seconds(shape, TREE_ROUND * rounds), "lightgbm", "trees", True)


def _seconds(shape: Shape, per_example: float) -> float:
    past = min(min(shape.values, shape.examples / 2) * shape.layout.lookback, MOST_PAST_VALUES)
    per_fit = 0.2 + shape.examples * (PREPARING + per_example) + past * PAST_VALUE
    return len(shape.table.split.folds) * per_fit + BACKTEST * shape.table.cells["origin"].nunique()
