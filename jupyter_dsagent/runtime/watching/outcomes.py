"""What a model did out of fold, and whether it does the same on new rows."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..decision import Decision
from ..problem import Problem
from .evidence import Alarm, Mean, Sign, beyond, strongest

BANDS = 5
# In standard deviations of the target.
LEAST_SHIFT = 0.1
# Of the model's lead over a constant guess.
LEAST_LOSS = 0.05
ERRORS_IN_INTERVAL = 1.645
RESAMPLES = 100
ROWS_RESAMPLED = 10_000


@dataclass(frozen=True)
class Band:
    """Rows with similar predictions, on the target's own scale."""

    share: float
    predicted: float
    observed: float | None = None  # where the rows have a target


@dataclass(frozen=True)
class Calibration:
    output: str
    before: Band  # all rows, out of fold
    now: Band
    bands_before: tuple[Band, ...]
    bands_now: tuple[Band, ...]


@dataclass(frozen=True, eq=False)
class Rows:
    """One column of predictions, with what happened. NaN stands for a target that has not come."""

    predicted: np.ndarray
    happened: np.ndarray
    weights: np.ndarray
    worth: float

    def mean(self, values: np.ndarray, among: np.ndarray | bool = True) -> Mean:
        taken = among & np.isfinite(values)
        return Mean.of(values[taken], self.weights[taken], self.worth)


@dataclass(frozen=True, eq=False)
class Output:
    """One column of a model's predictions, out of fold: overall, and then in each band."""

    name: str
    target: str
    problem: Problem
    spread: float  # of the target
    mean: Mean
    edges: np.ndarray
    errors: tuple[Mean, ...]
    bands: tuple[Band, ...]

    @classmethod
    def of(cls, problem: Problem, index: int, rows: Rows) -> Self:
        target = problem.targets[0 if problem.kind == "multiclass" else index]
        labels = problem.classes[0] if problem.kind == "multiclass" else problem.positive
        name = f"{target!r} = {labels[index]!r}" if labels else repr(target)
        edges = np.unique(np.quantile(rows.predicted, np.arange(1, BANDS) / BANDS))
        errors, bands = _by_band(problem, rows, edges)
        spread = rows.mean(rows.happened).variance ** 0.5
        return cls(name, target, problem, spread, rows.mean(rows.predicted), edges, errors, bands)

    def compare(self, rows: Rows) -> tuple[Calibration, Sign, Sign]:
        """Return the figures, then the tests of the predictions and of their calibration.

        A model that averages its folds is smoother than they were, so only the mean is tested.
        """
        errors, bands = _by_band(self.problem, rows, self.edges)
        mean = rows.mean(rows.predicted)
        shift = mean.value - self.mean.value
        now, before = (self.shown(_natural(self.problem, m.value)) for m in (mean, self.mean))
        text = f"The mean prediction of {self.name} is {now}, against {before} in training."
        moved = Sign(
            self.mean.chance(mean, shift),
            abs(shift) >= LEAST_SHIFT * self.spread,
            Alarm("predictions", None, text),
        )
        tests = [
            self._calibrated(*each, is_whole=not place)
            for place, each in enumerate(zip(self.errors, errors, bands, strict=True))
        ]
        whole, in_bands = tests[0], strongest(tests)
        if whole.is_large and whole.chance < 0.01:
            in_bands = Sign(in_bands.chance, True, whole.alarm)
        figures = Calibration(self.name, self.bands[0], bands[0], self.bands[1:], bands[1:])
        return figures, moved, in_bands

    def shown(self, value: float | None) -> str:
        return shown(self.problem, value)

    def _calibrated(self, old: Mean, new: Mean, band: Band, is_whole: bool) -> Sign:
        # An error that the folds had too is no news, and a smaller one is no fault.
        excess = max(new.value - max(old.value, 0), min(old.value, 0) - new.value, 0)
        where = "" if is_whole else f" for {band.share:.0%} of the rows"
        text = (
            f"The model predicts {self.shown(band.predicted)} for {self.name}{where}, and "
            f"{self.shown(band.observed)} is observed."
        )
        alarm = Alarm("calibration", self.target, text)
        return Sign(old.chance(new, excess), bool(excess >= LEAST_SHIFT * self.spread), alarm)


@dataclass(frozen=True)
class Expected:
    """The score to expect, from so many rows. `metric` is the task's."""

    metric: Any
    value: float
    low: float
    high: float
    constant: float
    rows: int

    @property
    def margin(self) -> float:
        """The distance to the worse end of the 90% interval."""
        return abs(self.value - (self.low if self.metric.higher_is_better else self.high))

    def luck(self, rows: int) -> float:
        """How far from the expected score nine in ten samples of so many rows would fall."""
        return self.margin * (1 + self.rows / max(rows, 1)) ** 0.5

    def compare(
        self, truth: np.ndarray, predictions: np.ndarray, weights: Any, decision: Decision
    ) -> tuple[float | None, list[Sign]]:
        metric, count = self.metric, len(truth)
        score = metric.score(truth, predictions, weights, decision)
        if not math.isfinite(score):
            return None, []
        error = self.luck(count) / ERRORS_IN_INTERVAL
        if count <= ROWS_RESAMPLED:
            # One wild row can move a score further than the training rows let on.
            draws = np.random.default_rng(0).multinomial(count, [1 / count] * count, RESAMPLES)
            scores = metric.scores(truth, predictions, draws.astype(float), weights, decision)
            error = max(error, float(np.std([score, *scores[np.isfinite(scores)]])))
        loss = metric.sign * (self.value - score)
        text = (
            f"The model's {metric.name} is {metric.format(score)}, worse than the expected "
            f"{metric.format(self.value)}."
        )
        is_large = loss > LEAST_LOSS * abs(self.value - self.constant)
        chance = beyond(loss, error, count) / 2
        return score, [Sign(chance, is_large, Alarm("score", None, text))]


def happened(problem: Problem, truth: np.ndarray) -> np.ndarray:
    """Lay the truth out as predictions are."""
    if problem.kind != "multiclass":
        return truth
    return np.where(np.isnan(truth), np.nan, truth == np.arange(problem.width))


def shown(problem: Problem, value: float | None) -> str:
    if value is None or math.isnan(value):
        return "unknown"
    if problem.is_classification:
        return f"{value:.1%}" if value >= 0.01 else f"{value:.2%}"
    return f"{value:,.0f}" if abs(value) >= 1e4 else f"{value:.4g}"


def _by_band(
    problem: Problem, rows: Rows, edges: np.ndarray
) -> tuple[tuple[Mean, ...], tuple[Band, ...]]:
    """Where any target has come, the predictions are of those rows, so that the two compare."""
    places, is_known = np.searchsorted(edges, rows.predicted), np.isfinite(rows.happened)
    errors, bands = [], []
    for among in (places >= 0, *(places == place for place in range(len(edges) + 1))):
        errors.append(rows.mean(rows.happened - rows.predicted, among))
        predicted = rows.mean(rows.predicted, among & is_known if is_known.any() else among)
        observed = rows.mean(rows.happened, among)
        seen = _natural(problem, observed.value) if observed.rows else None
        bands.append(Band(float(among.mean()), _natural(problem, predicted.value), seen))
    return tuple(errors), tuple(bands)


def _natural(problem: Problem, value: float) -> float:
    return math.expm1(value) if problem.transform == "log" else value
