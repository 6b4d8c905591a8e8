"""What the backtests say of a forecast's ensemble: its expected score and its quantiles."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit
from sklearn.linear_model import TweedieRegressor

from ..plans.ensemble_cell import EnsembleSpec
from ..record.blend import Blend, Estimate
from ..record.result import Result
from ..runtime.errors import DSAgentError
from ..runtime.forecasting.bands import LEVELS, SIGNS, Bands, Unrest
from ..task.forecasting.table import ForecastTable
from ..task.kinds import as_for_rows
from ..task.metrics.difference import ONE_SIDED_LEVEL, jackknife, random_blocks
from . import blending, decisions
from .estimate import NO_TRIES, Tries, within_range

GROWTH = (0.05, 0.8)  # the power of the step ahead
# The usual powers count as much as the errors of so many windows.
USUAL_WINDOWS = 100
# A series' own errors count for half once it has been through this many backtests.
DOUBTED_WINDOWS = 3
LARGEST_ERRORS = 0.02
HALVINGS = 6  # of a backtest's weight, from the last back to the first
# The next errors are a little larger than those that the paths and their weights were chosen on.
HINDSIGHT = 1.03
# A few calm backtests in a row do not show how much stretches differ: by this share at least.
LEAST_SPREAD = 0.1
# A share of the mean error. A stretch that was easier still says nothing of the hard ones.
EASIEST_STRETCH = 0.25


def check_settings(spec: EnsembleSpec, table: ForecastTable) -> None:
    remedies = {"rows": "Set `examples` in the task", "interval": "Give `forecast` its quantiles"}
    for name, remedy in remedies.items():
        if getattr(spec, name) is not None:
            raise DSAgentError(f"`{name}` does not apply to a forecast. {remedy} instead.")
    as_for_rows(decisions.check_settings)(spec, table)


def blend(
    table: ForecastTable,
    spec: EnsembleSpec,
    results: Sequence[Result],
    pool: Sequence[Result],
    tries: Tries = NO_TRIES,
) -> Blend:
    """Weigh the paths as for rows, and compare them with seasonal naive instead of a constant."""
    plain = as_for_rows(blending.blend)(table, spec, results, pool, tries)
    return replace(
        plain,
        constant=table.metric.score(table.truth, table.naive, table.weights),
        estimate=_estimate(table, plain),
        coverage=calibrated(table, plain.predictions)[1],
    )


def scores_by(table: ForecastTable, predictions: np.ndarray, groups: pd.Series) -> pd.Series:
    """Score the cells of each group, such as an origin or a series."""
    assert table.weights is not None
    scores = {
        value: table.metric.score(table.truth[rows], predictions[rows], table.weights[rows])
        for value, rows in groups.groupby(groups, observed=True).indices.items()
    }
    return pd.Series(scores, dtype=float)


def calibrated(table: ForecastTable, predictions: np.ndarray) -> tuple[Bands, float | None]:
    """Return the bands of these forecasts, and what 10% to 90% covers of a backtest left out."""
    cells, forecasts = table.cells, table.natural(predictions)
    unrest = unrest_of(table, forecasts)
    errors = (cells["actual"].to_numpy() - forecasts) / unrest.changes
    powers = _powers(errors, unrest.signs, cells.groupby(["series", "origin"]).ngroups)
    errors /= np.exp(unrest.signs @ powers)
    factors, without_own = _factors(cells, errors)
    errors /= without_own
    origins = cells["origin"].to_numpy()
    offsets = _offsets(errors, origins, is_median=table.metric.loss == "absolute")
    labels = table.layout.labels(table.panel.keys)[factors.index]
    bands = Bands(offsets, tuple(powers.tolist()), dict(zip(labels, factors, strict=True)))
    return bands, _coverage(errors, origins)


def unrest_of(table: ForecastTable, forecasts: np.ndarray) -> Unrest:
    return Unrest.of(table.layout, table.panel, table.cells.assign(forecast=forecasts))


def _estimate(table: ForecastTable, plain: Blend) -> Estimate:
    """The next forecast is one more stretch, so its score varies as those of the backtests do."""
    metric, value = table.metric, plain.estimate.value
    scores = scores_by(table, plain.predictions, table.cells["origin"]).dropna()
    scores = scores[np.isfinite(scores)]

    def resampled(rows: np.ndarray, counts: np.ndarray) -> np.ndarray:
        assert table.weights is not None
        return metric.scores(
            table.truth[rows], plain.predictions[rows], counts, table.weights[rows]
        )

    series = pd.factorize(table.cells["series"])[0]
    blocks = series % 40 if series.max() >= 10 else random_blocks(len(series))
    margin = np.nan_to_num(jackknife(resampled, blocks)[1])
    # Stretches that overlap score more alike than separate ones would.
    separate = min(1 + np.ptp(table.cells["origin"]) / table.layout.horizon, max(len(scores), 1))
    margin, luck = float(margin), value - plain.score
    if metric.higher_is_better or value <= 0 or not (len(scores) and scores.min() >= 0):
        margin = math.hypot(max(margin, _next_of(scores.to_numpy(), separate)), luck)
        return within_range(Estimate(value, value - margin, value + margin), metric)
    low, high = error_ratios(scores.to_numpy(), separate, margin / value, luck / value)
    return Estimate(value, value * low, value * high)


def error_ratios(
    errors: np.ndarray, separate: float, least: float = 0, luck: float = 0
) -> tuple[float, float]:
    """Return a 90% interval for the next stretch's error, as multiples of these stretches' mean.

    A hard stretch multiplies the error, so the interval is one of logarithms. `least` and `luck`
    are shares of the mean: the margin that the series alone give, and what choosing flattered.
    """
    ratios = errors / errors.mean() if errors.any() else errors + 1
    logs = np.log(np.maximum(ratios, EASIEST_STRETCH))
    calm = ndtri(ONE_SIDED_LEVEL) * LEAST_SPREAD * math.sqrt(1 + 1 / separate)
    margin = math.hypot(max(_next_of(logs, separate), least, calm), luck)
    return math.exp(min(logs.mean() - margin, -calm)), math.exp(max(logs.mean() + margin, calm))


def _next_of(values: np.ndarray, separate: float) -> float:
    """Return how far from their mean nine in ten further values would lie."""
    if len(values) < 2:
        return 0.0
    spread = values.std() * math.sqrt((separate + 1) / max(separate - 1, 0.4))
    return spread * stdtrit(max(separate - 1, 3), ONE_SIDED_LEVEL)


def _powers(errors: np.ndarray, signs: np.ndarray, windows: int) -> np.ndarray:
    """Start from the usual powers, since a few calm backtests do not show what unrest does."""
    powers = np.array(list(SIGNS.values()))
    sizes = _capped(errors / np.exp(signs @ powers))
    if sizes.any():
        line = TweedieRegressor(power=1.9, alpha=USUAL_WINDOWS / windows)
        powers += line.fit(signs - signs.mean(axis=0), sizes / sizes.mean()).coef_
    return np.array([np.clip(powers[0], *GROWTH), *powers[1:].clip(0, 1)])


def _factors(cells: pd.DataFrame, errors: np.ndarray) -> tuple[pd.Series, np.ndarray]:
    """Return how much each series errs beside the rest, and the same without each cell's window."""
    sizes = pd.Series(_capped(errors))
    sizes = sizes / sizes.mean() if sizes.any() else sizes + 1
    windows = sizes.groupby([cells["series"], cells["origin"]])
    means = windows.mean().groupby("series")
    totals, counts = means.sum() + DOUBTED_WINDOWS, means.size() + DOUBTED_WINDOWS
    others = cells["series"].map(totals) - windows.transform("mean")
    return totals / counts, (others / (cells["series"].map(counts) - 1)).to_numpy()


def _capped(errors: np.ndarray) -> np.ndarray:
    sizes = np.abs(errors)
    return np.minimum(sizes, np.quantile(sizes, 1 - LARGEST_ERRORS))


def _quantiles(errors: np.ndarray, origins: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Later backtests count more, as the next stretch is most like them."""
    distinct, turn = np.unique(origins, return_inverse=True)
    order = np.argsort(errors)
    weights = 2.0 ** (HALVINGS * turn[order] / len(distinct))
    shares = weights.cumsum() / (weights.sum() + weights.mean())
    return HINDSIGHT * np.interp(levels, shares, errors[order])


def _offsets(errors: np.ndarray, origins: np.ndarray, is_median: bool) -> np.ndarray:
    offsets = _quantiles(errors, origins, LEVELS)
    if not is_median:
        return offsets
    return np.sign(LEVELS - 0.5) * np.maximum(np.sign(LEVELS - 0.5) * offsets, 0)


def _coverage(errors: np.ndarray, origins: np.ndarray) -> float | None:
    if origins.min() == origins.max():
        return None
    inside = 0
    for origin in np.unique(origins):
        rest = origins != origin
        low, high = _quantiles(errors[rest], origins[rest], np.array([0.1, 0.9]))
        inside += int(np.sum(~rest & (low <= errors) & (errors <= high)))
    return inside / len(errors)
