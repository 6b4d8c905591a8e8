"""The fitted ensemble of a forecast."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from ..cells import Cell, PlanError
from ..errors import DSAgentError, PredictionNote, counted, listed
from ..model import Model
from ..problem import Problem
from .bands import LEVELS, Bands, Unrest
from .doubts import doubts
from .fitting import fit_path, floors
from .newcomers import like_others
from .panel import Layout, Panel, series_name
from .requests import NEW, Request, given_steps, next_steps, other_units

QUANTILES = (0.1, 0.5, 0.9)


class Forecaster(Model):
    """A weighted mean of paths, with the history that its forecasts start from.

    Parameters
    ----------
    paths : sequence of sequences of Cell
        The plans of each member, from left to right.
    weights : sequence of float
        One weight per path.
    problem : Problem
        The target and the seed.
    layout : Layout
        The horizon, and how a table of series is read.
    bands : Bands
        The errors of the backtests, which give the quantiles.
    """

    def __init__(
        self,
        paths: Sequence[Sequence[Cell]],
        weights: Sequence[float],
        problem: Problem,
        layout: Layout,
        bands: Bands,
    ) -> None:
        super().__init__(paths, weights, problem)
        self.layout = layout
        self.bands = bands

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> "Forecaster":
        """Fit every path afresh on a history, which holds the target unless `y` gives it."""
        if sample_weight is not None:
            raise DSAgentError("A forecast takes no sample weights. Leave them out.")
        frame = self.layout.long(X)
        if y is not None:
            frame = frame.assign(**{self.layout.target: np.ravel(y)})
        panel = self._read(frame)
        fitted = [
            fit_path(p, self.layout, panel, panel.end, self.problem, _blame) for p in self.paths
        ]
        return self.starting_from(panel, fitted)

    def starting_from(self, panel: Panel, fitted: Sequence[Any]) -> "Forecaster":
        """Take a history and a fitted path for each member."""
        self.panel_ = panel
        self._adopt([[[path]] for path in fitted], self.layout.schema, self.problem)
        return self

    def forecast(
        self, future: Any = None, history: Any = None, quantiles: Sequence[float] = QUANTILES
    ) -> pd.DataFrame:
        """Return the series and time columns, the forecast and its quantiles, for each row wanted.

        `future` holds the series, time and known columns; by default it is the next `horizon`
        steps of each series. `history` replaces the table that the forecast starts from.
        """
        check_is_fitted(self)
        layout, levels = self.layout, _levels(quantiles)
        panel = self.panel_ if history is None else self._read(layout.long(history))
        if panel.end < min(layout.lookback, self.panel_.end) / 2:
            _note_short(layout, panel)
        if future is None:
            request = next_steps(layout, panel)
            _note_early_ends(layout, panel)
            _note_unplanned(layout, request)
        else:
            rows = self._with_series(layout.flat(future), panel)
            request = given_steps(layout, panel, rows)
            _note_long_gone(layout, request)
            _note_unknown(layout, rows)
            _note_between(layout, rows)
            for _, text in other_units(layout, rows):
                _note(f"In `future`, {text}")
        values = np.empty((len(request.rows), 1 + len(levels)))
        old = request.series != NEW
        if old.any():
            values[old] = self._of_known_series(request, old, levels)
        if not old.all():
            new = (request.rows if future is None else rows)[~old]
            _note_new(layout, new)
            values[~old] = like_others(layout, panel, new, request.ahead[~old], [0.5, *levels])
        names = [layout.target, *(f"{layout.target}_q{level:g}" for level in levels)]
        return request.rows.assign(**dict(zip(names, values.T, strict=True)))

    def predict(self, X: Any) -> np.ndarray:
        """Return the forecast for rows that hold the series, time and known columns."""
        return self.forecast(X, quantiles=())[self.layout.target].to_numpy()

    def predict_interval(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's 10% and 90% quantiles."""
        low, high = self.forecast(X, quantiles=(0.1, 0.9)).iloc[:, -2:].to_numpy().T
        return low, high

    def predict_table(self, X: Any) -> pd.DataFrame:
        """Return the forecast and its quantiles, without the series and time columns."""
        return self.forecast(X).iloc[:, -1 - len(QUANTILES) :]

    def _read(self, frame: pd.DataFrame) -> Panel:
        panel = self.layout.read(frame)
        if timeless := panel.counts["timeless"]:
            _note(f"The history has no time in {counted(timeless, 'row')}, which are left out.")
        if repeated := panel.counts["repeated"]:
            how = self.layout.duplicates
            _note(f"The history repeats a time in {counted(repeated, 'row')}. The {how} is used.")
        for doubt in doubts(self.layout, panel, frame):
            _note(doubt)
        return panel

    def _with_series(self, future: pd.DataFrame, panel: Panel) -> pd.DataFrame:
        """Where each series had a column of its own, a time alone asks for them all."""
        if self.layout.wide == "series" and self.layout.series[0] not in future:
            return panel.keys.merge(future, how="cross")
        return future

    def _of_known_series(self, request: Request, rows: np.ndarray, levels: list[float]) -> Any:
        layout, panel, ahead = self.layout, request.panel, request.ahead[rows]
        series, window = np.unique(request.series[rows], return_inverse=True)
        windows = series, request.origins[series]
        paths: list[Any] = [member[0][0] for member in self.members_]
        each = [path.forecast(layout, panel, *windows, _blame) for path in paths]
        points = np.average(each, axis=0, weights=self.weights)[window, ahead - 1]
        cells = {"series": series[window], "origin": windows[1][window], "ahead": ahead}
        unrest = Unrest.of(layout, panel, pd.DataFrame(cells | {"forecast": points}))
        labels = layout.labels(panel.keys)[series][window]
        values = np.column_stack([points, self.bands.around(points, labels, unrest, levels)])
        return np.maximum(values, floors(panel, *windows)[window, None])


def _levels(quantiles: Any) -> list[float]:
    levels = (
        [quantiles]
        if isinstance(quantiles, Real)
        else list(quantiles if quantiles is not None else ())
    )
    if not all(
        isinstance(each, Real) and LEVELS[0] <= float(each) <= LEVELS[-1] for each in levels
    ):
        raise DSAgentError(
            f"Quantiles lie between {LEVELS[0]:g} and {LEVELS[-1]:g}, as in (0.1, 0.5, 0.9), and "
            f"{quantiles!r} do not."
        )
    return list(dict.fromkeys(map(float, levels)))


def _note_early_ends(layout: Layout, panel: Panel) -> None:
    ends = panel.ends
    if len(early := np.flatnonzero((ends > 0) & (ends < panel.end))):
        last = layout.grid.label(panel.first + panel.end - 1)
        names = map(panel.name, early.tolist())
        left_out = ", where the table gives the known columns" if layout.known else ""
        _note(
            f"The history of {listed(names)} ends before {last}. Each is forecast "
            f"from its own last value{left_out}."
        )


def _note_long_gone(layout: Layout, request: Request) -> None:
    panel, series = request.panel, np.unique(request.series[request.series != NEW])
    if len(gone := series[request.origins[series] - panel.ends[series] > layout.horizon]):
        _note(
            f"The history of {listed(map(panel.name, gone.tolist()))} ends over "
            f"{layout.grid.steps(layout.horizon)} before the steps wanted. Each is forecast from "
            "its old values as if it had gone on, and may err by more than its quantiles say."
        )


def _note_new(layout: Layout, rows: pd.DataFrame) -> None:
    names = rows[list(layout.series)].drop_duplicates().astype(object).apply(series_name, axis=1)
    _note(
        f"There is no history for {listed(names)}. Each gets the median and the quantiles of the "
        "latest values of the series most like it."
    )


def _note_short(layout: Layout, panel: Panel) -> None:
    _note(
        f"The history spans only {layout.grid.steps(panel.end)}, and the plans look back over "
        f"{layout.lookback:,}. It replaces the training table, so include the earlier rows too."
    )


def _note_unplanned(layout: Layout, request: Request) -> None:
    if count := len(request.origins) * layout.horizon - len(request.rows):
        _note(
            f"The forecast leaves out {counted(count, 'row')}, for which the table gives no "
            f"{listed(layout.known)}. To have them, give `future`."
        )


def _note_between(layout: Layout, future: pd.DataFrame) -> None:
    grid = layout.grid
    if len(rows := future[grid.lie_between(future)]):
        time, step = rows[grid.columns[-1]].iloc[0], int(grid.positions(rows[:1])[0])
        _note(
            f"In {counted(len(rows), 'row')} of `future`, the time lies between two steps. Each "
            f"gets the whole forecast of the earlier: {time} that of {grid.label(step)}."
        )


def _note_unknown(layout: Layout, future: pd.DataFrame) -> None:
    for name in layout.known:
        if count := int(np.isnan(layout.numbers(future, name)).sum()):
            _note(
                f"In {counted(count, 'row')} of `future`, {name!r} is empty or has a value that "
                "training never saw. It counts as unknown there."
            )


def _note(text: str) -> None:
    warnings.warn(text, PredictionNote, stacklevel=4)


@contextmanager
def _blame(plan: str) -> Iterator[None]:
    try:
        yield
    except DSAgentError:
        raise
    except Exception as error:
        raise PlanError(
            f"{plan} failed on these series with {type(error).__name__}: {error}. Mend the rows, "
            "or make the plan allow for them."
        ) from error
