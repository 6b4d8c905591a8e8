"""Fit one path of a forecast. Backtests, `Forecaster.fit` and exports all come through here."""

import inspect
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..cells import Cell, PlanError, build_estimator
from ..fitting import TRANSFORMING_STAGES, Rows, checked_output, fit_step, seeded_globally
from ..problem import Problem
from .panel import Layout, Panel
from .windows import LONGEST_PAST, MOST_PAST_VALUES, Batch, batch_of, examples

# Frames the work of the plan with this name, to say where an error arose.
Blame = Callable[[str], AbstractContextManager[Any]]


class WindowFunction:
    """A cell's `step(X, past)`. It is stored as its cell, without what it has loaded since."""

    def __init__(self, cell: Cell, step: Callable[..., Any] | None = None) -> None:
        self.cell, self._step = cell, step

    def __call__(self, batch: Batch) -> Any:
        self._step = self._step or self.cell.run()["step"]
        with _ignoring_gaps():
            return self._step(batch.X.copy(), dict(batch.past))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.cell,)


@dataclass(frozen=True)
class WindowStep:
    """A preprocess or feature plan: a function of `X` and `past`, or a fitted step for `X`."""

    name: str
    transformer: Any

    def apply(self, batch: Batch) -> Batch:
        if hasattr(self.transformer, "transform"):
            return Batch(self.transformer.transform(batch.X), batch.past)
        output = self.transformer(batch)
        X, past = output if isinstance(output, tuple) and len(output) == 2 else (output, batch.past)
        if not isinstance(past, dict):
            raise PlanError(f"`step` in {self.name} should return `X`, or `X, past`.")
        return Batch(checked_output(self.name, X, batch.X), past)


@dataclass(frozen=True)
class WindowModel:
    """A model plan: a function of `X` and `past`, or a regressor fitted to earlier forecasts."""

    name: str
    estimator: Any

    @property
    def learns(self) -> bool:
        return hasattr(self.estimator, "fit")

    def predict(self, batch: Batch) -> np.ndarray:
        output = self.estimator.predict(_inputs(batch.X)) if self.learns else self.estimator(batch)
        values = np.asarray(output, dtype=float)
        if values.shape not in ((len(batch.X),), (len(batch.X), 1)):
            raise PlanError(
                f"{self.name} gave the shape {values.shape} for {len(batch.X):,} rows. Return a "
                'number for each row of X, as in `forecasts[X["window"], X["ahead"] - 1]`.'
            )
        if not np.isfinite(values).all():
            raise PlanError(
                f"{self.name} forecast NaN or infinity. `past` is NaN before a series starts, so "
                "allow for short series."
            )
        return values.ravel()


@dataclass(frozen=True)
class ForecastPath:
    steps: tuple[WindowStep, ...]
    model: WindowModel

    @property
    def learns(self) -> bool:
        return self.model.learns or any(hasattr(s.transformer, "transform") for s in self.steps)

    def forecast(
        self,
        layout: Layout,
        panel: Panel,
        series: np.ndarray,
        origins: np.ndarray,
        blame: Blame = nullcontext,
    ) -> np.ndarray:
        """Return a row of `horizon` steps for each series. What was never negative stays so."""
        lookback = layout.lookback
        if not self.learns:
            lookback = max(lookback, min(int(origins.max()), LONGEST_PAST))
        size = max(MOST_PAST_VALUES // max(lookback * len(panel.values), 10 * layout.horizon), 1)
        parts = []
        for start in range(0, len(series), size):
            chunk = series[start : start + size], origins[start : start + size]
            batch = batch_of(layout, panel, *chunk, lookback)
            for step in self.steps:
                with blame(step.name):
                    batch = step.apply(batch)
            with blame(self.model.name):
                values = self.model.predict(batch).reshape(-1, layout.horizon)
            parts.append(np.maximum(values, floors(panel, *chunk)[:, None]))
        return np.vstack(parts)


def floors(panel: Panel, series: np.ndarray, origins: np.ndarray) -> np.ndarray:
    """Return 0 for each window whose past is never negative, and no floor for the others."""
    is_negative = panel.y[series] < 0
    has_been = is_negative.any(axis=1) & (is_negative.argmax(axis=1) < origins)
    return np.where(has_been, -np.inf, 0.0)


def fit_path(
    cells: Sequence[Cell],
    layout: Layout,
    panel: Panel,
    cut: int,
    problem: Problem,
    blame: Blame = nullcontext,
) -> ForecastPath:
    """Fit a path's cells on what was known before the step `cut`."""
    functions = {}
    for cell in (cell for cell in cells if cell.stage != "tune"):
        with blame(cell.name):
            functions[cell.name] = window_function(cell)
    model = next(cell for cell in cells if cell.stage == "model")
    early = [cell for cell in cells if cell.stage in TRANSFORMING_STAGES]
    if functions[model.name] and cells[-1].stage == "tune":
        raise PlanError(f"{model.name} is a function, which has nothing to tune. Edit its cell.")
    if all(functions.values()):
        steps = [WindowStep(cell.name, functions[cell.name]) for cell in early]
        return ForecastPath(tuple(steps), WindowModel(model.name, functions[model.name]))
    batch, y = examples(layout, panel, cut, layout.examples, problem.seed)
    if len(y) < 2:
        raise PlanError(f"{model.name} needs more history to learn from. Use a shorter horizon.")
    steps, batch = fit_steps(early, batch, y, problem, blame)
    if not (estimator := functions[model.name]):
        with blame(model.name), seeded_globally(problem.seed), _ignoring_gaps():
            estimator = build_estimator(cells, problem.seed)
            estimator.fit(_inputs(batch.X), y)
    return ForecastPath(tuple(steps), WindowModel(model.name, estimator))


def fit_steps(
    cells: Sequence[Cell], batch: Batch, y: np.ndarray, problem: Problem, blame: Blame
) -> tuple[list[WindowStep], Batch]:
    steps = []
    for cell in cells:
        with blame(cell.name), seeded_globally(problem.seed):
            if function := window_function(cell):
                steps.append(WindowStep(cell.name, function))
                batch = steps[-1].apply(batch)
            else:
                fitted, rows = fit_step(cell, Rows(batch.X, y), problem)
                steps.append(WindowStep(cell.name, fitted))
                batch = Batch(rows.X, batch.past)
    return steps, batch


def window_function(cell: Cell) -> WindowFunction | None:
    """Return a plan's `step`, if that is a function of `X` and `past`."""
    defined = cell.run()
    if "train_rows" in defined:
        raise PlanError(
            f"{cell.name} defines `train_rows`, which a forecast does not use. To pass over "
            "values, set them to NaN in `past`, and return `X, past`."
        )
    step = defined.get("step")
    is_function = inspect.isfunction(step) and len(inspect.signature(step).parameters) > 1
    return WindowFunction(cell, step) if is_function else None


def _inputs(X: pd.DataFrame) -> pd.DataFrame:
    """A window's number means nothing to a model, and a ratio that divided by zero is missing."""
    X = X.drop(columns="window", errors="ignore")
    infinite = [
        name for name, column in X.select_dtypes("floating").items() if np.isinf(column).any()
    ]
    return X.assign(**{name: X[name].replace([np.inf, -np.inf], np.nan) for name in infinite})


@contextmanager
def _ignoring_gaps() -> Iterator[None]:
    """The mean of a stretch before a series starts is NaN, which needs no warning."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        yield
