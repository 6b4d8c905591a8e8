"""A forecast's Table. Its rows are the cells that the backtests score."""

import hashlib
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from ...runtime.errors import DSAgentError
from ...runtime.forecasting.panel import Layout, Panel
from ...runtime.forecasting.windows import batch_of
from ...runtime.problem import Problem
from ...runtime.schema import Schema
from ..metrics.difference import FEWEST_BLOCKS, random_blocks
from ..split import Split
from ..table import Table
from ..table_key import table_key
from ..task import Task
from .backtests import Backtests, origins_of, scored_cells, seasonal_naive
from .layout import Series, read_series
from .metrics import forecast_metric


@dataclass(frozen=True, eq=False)
class ForecastTable(Table):
    """`frame` is the whole history. `X`, `truth` and `weights` have a row for each of `cells`."""

    series: Series
    cells: pd.DataFrame  # series, origin, ahead, actual, and the unit that `truth` is in
    naive: np.ndarray  # the seasonal naive forecast, laid out as a Result's predictions

    scored_on: ClassVar[str] = "the next forecast"
    guess: ClassVar[str] = "seasonal naive"
    # The first guess holds paths as poor as that, which one step does not shed.
    refines_weights: ClassVar[bool] = True

    @property
    def layout(self) -> Layout:
        return self.series.layout

    @property
    def panel(self) -> Panel:
        return self.series.panel

    @property
    def context(self) -> tuple[Layout, Panel, pd.DataFrame]:
        return self.layout, self.panel, self.cells

    @property
    def first_call(self) -> str:
        return "forecast(future)" if self.layout.known else "forecast()"

    @property
    def extent(self) -> str:
        count, grid = len(self.panel.keys), self.layout.grid
        return f"{count:,} series of up to {grid.steps(self.panel.end)}"

    def natural(self, predictions: np.ndarray) -> np.ndarray:
        """Return a Result's predictions in the target's own units."""
        return predictions[:, 0] * self.cells["unit"].to_numpy()


def prepare(frame: pd.DataFrame, task: Task) -> Table:
    series = read_series(frame, task)
    task, layout, panel = series.task, series.layout, series.panel
    problem = Problem(task.target, "regression", seed=task.seed)
    metric = forecast_metric(task.metric, problem)
    cells = scored_cells(series, origins_of(series), metric)
    origins = np.unique(cells["origin"])
    if int(task.folds) > (task.backtests or task.folds):  # type: ignore[operator]
        raise DSAgentError("Each of the `folds` fits serves some `backtests`. Ask for fewer folds.")
    # Whatever its fold, a model learns from as many examples, and not from these cells.
    every = np.arange(len(cells))
    groups = np.array_split(origins, min(int(task.folds), len(origins)))
    split = Split.from_folds([(every, every[cells["origin"].isin(g)]) for g in groups], refits=True)
    scheme = Backtests(
        folds=len(groups),
        seed=task.seed,
        time=task.time,
        origins=tuple(origins.tolist()),
        reach=layout.grid.steps(layout.horizon),
    )
    rows = cells["series"].to_numpy(), cells["origin"].to_numpy()
    X = batch_of(layout, panel, *rows, 0, (every, cells["ahead"].to_numpy())).X
    X = X.drop(columns="window")
    truth, naive = (
        np.asarray(values / cells["unit"])[:, None]
        for values in (cells["actual"], seasonal_naive(layout, panel, cells))
    )
    weights = cells["weight"].to_numpy() / cells["weight"].mean()
    key = table_key(X, truth, weights, Schema(()), problem, split, _history_key(layout, panel))
    parts = task, series.frame, X, truth, weights, problem, layout.schema, scheme, split, metric
    return ForecastTable(*parts, None, key, series=series, cells=cells, naive=naive)


def row_blocks(table: Table, rows: np.ndarray) -> np.ndarray:
    """The series of one backtest meet the same surprises, so each backtest is a block."""
    assert isinstance(table, ForecastTable)
    for column in ("origin", "series"):
        labels, blocks = np.unique(table.cells[column].to_numpy()[rows], return_inverse=True)
        if len(labels) >= FEWEST_BLOCKS:
            return blocks % 40
    return random_blocks(len(rows))


def _history_key(layout: Layout, panel: Panel) -> str:
    settings = layout.horizon, layout.seasons, layout.lookback, layout.examples, layout.known
    times = layout.grid.times(panel.first + np.arange(2)).astype(str).tolist()
    digest = hashlib.sha256(ascii((settings, times, [*panel.traits, *panel.values])).encode())
    if panel.traits.shape[1]:
        digest.update(pd.util.hash_pandas_object(panel.traits, index=False).to_numpy().data)
    for matrix in panel.values.values():
        digest.update(np.ascontiguousarray(matrix).data)
    return digest.hexdigest()[:32]
