"""What workers do for a forecast: fit a path before a fold's first origin, and backtest it."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd

from ..plans.compiling import CompiledPath
from ..runtime.cells import Cell, PlanError
from ..runtime.fitting import Rows, seeded_globally
from ..runtime.forecasting.fitting import ForecastPath, fit_path, fit_steps
from ..runtime.forecasting.panel import Layout, Panel
from ..runtime.forecasting.windows import batch_of
from ..task.forecasting.backtests import seasonal_naive
from .failures import blaming
from .jobs import FoldFit, FoldJob, SharedTable
from .outside_target import READS_FILE, notebook_holdings

DRY_RUN_EXAMPLES = 1_000
UNCANNY = 0.25  # of the error of seasonal naive
ONLY_THE_PAST = "A plan reads the target from `past`. For future values, add a `known` column."


def fit_fold(table: SharedTable, job: FoldJob) -> FoldFit:
    started = time.perf_counter()
    layout, panel, cells = table.context
    if job.fold is None:
        cells = cells[:0]
    elif isinstance(job.fold, int):
        cells = cells.take(table.folds[job.fold][1])
    else:
        cells, layout = cells.take(job.fold[1]), replace(layout, examples=DRY_RUN_EXAMPLES)
    outsiders = [cell.name for cell in job.path.cells if _reaches_out(cell, layout, len(cells))]
    cut = int(cells["origin"].min()) if len(cells) else panel.end
    fitted = fit_path(job.path.cells, layout, panel, cut, table.problem, blaming)
    with blaming(fitted.model.name):
        parts = tuple(map(cloudpickle.dumps, (*fitted.steps, fitted.model)))
    # The imports of a path that learns nothing are not paid again by its fit on all rows.
    fitted_at, predictions = time.perf_counter() if fitted.learns else started, None
    if len(cells):
        with seeded_globally(table.problem.seed):
            predictions = _backtest(fitted, layout, panel, cells)
        if outsiders and _is_uncanny(predictions, layout, panel, cells):
            raise PlanError(
                f"{outsiders[0]} brings in values from outside the table, and they give the future "
                f"away. {ONLY_THE_PAST}"
            )
    ended = time.perf_counter()
    return FoldFit(parts, predictions, ended - started, ended - fitted_at)


def call_on_input(
    table: SharedTable, job: tuple[CompiledPath, np.ndarray, Callable[[Rows], Any]]
) -> Any:
    """Hand a function what preprocess and feature plans make of some of the scored cells."""
    steps, positions, function = job
    layout, panel, cells = table.context
    cells = cells.take(positions)
    windows = cells.groupby(["series", "origin"])
    series, origins = windows.size().index.to_frame().to_numpy().T
    rows = windows.ngroup().to_numpy(), cells["ahead"].to_numpy()
    batch = batch_of(layout, panel, series, origins, layout.lookback, rows)
    _, batch = fit_steps(steps.cells, batch, cells["actual"].to_numpy(), table.problem, blaming)
    return function(Rows(batch.X.set_axis(positions), table.truth[positions, 0]))


def _backtest(path: ForecastPath, layout: Layout, panel: Panel, cells: pd.DataFrame) -> np.ndarray:
    """Take one origin at a time, earliest first, so that nothing remembered can come from later."""
    parts = []
    for origin, own in cells.groupby("origin"):
        series, window = np.unique(own["series"], return_inverse=True)
        forecasts = path.forecast(layout, panel, series, np.full(len(series), origin), blaming)
        parts.append(forecasts[window, own["ahead"] - 1] / own["unit"].to_numpy())
    return np.concatenate(parts)[:, None]


def _reaches_out(cell: Cell, layout: Layout, answers: int) -> bool:
    """Whether a plan reads something that could hold so many answers under another name."""
    holds_target, longest = notebook_holdings(cell, (layout.target,))
    if holds_target:
        raise PlanError(
            f"{cell.name} uses a variable of the notebook that holds {layout.target!r}, with the "
            f"values that it is to forecast. {ONLY_THE_PAST}"
        )
    return longest >= answers or READS_FILE.search(cell.source) is not None


def _is_uncanny(predictions: np.ndarray, layout: Layout, panel: Panel, cells: pd.DataFrame) -> bool:
    actual = cells["actual"] / cells["unit"]
    naive = seasonal_naive(layout, panel, cells) / cells["unit"]
    return (actual - predictions[:, 0]).abs().mean() < UNCANNY * (actual - naive).abs().mean()
