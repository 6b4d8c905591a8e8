"""What happens to blended predictions: calibration, the choice of a label, and intervals."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit, softmax

from .errors import DSAgentError
from .problem import Problem

SMALLEST_CHANCE = 1e-7
SMALLEST_MEAN = 1e-12  # a deviance is infinite at a prediction of 0


def expected_class(chances: np.ndarray) -> np.ndarray:
    """Return each row's mean over ordered classes, which are numbered from 0."""
    return chances @ np.arange(chances.shape[1], dtype=float)


def chances_around(means: np.ndarray, classes: int) -> np.ndarray:
    """Share each row between the two nearest classes, so that it has this expected class."""
    return np.maximum(1 - np.abs(means.clip(0, classes - 1)[:, None] - np.arange(classes)), 0)


@dataclass(frozen=True)
class Ladder:
    """An ordered logit, which gives each class a chance from a row's expected class."""

    slope: float
    rungs: tuple[float, ...]  # ascending, one between each two classes

    def above(self, means: np.ndarray) -> np.ndarray:
        """Return the chance of at least each class, from 1 for the lowest to 0 past the highest."""
        return expit(self.slope * means[:, None] - [-np.inf, *self.rungs, np.inf])

    def chances(self, means: np.ndarray) -> np.ndarray:
        return -np.diff(self.above(means), axis=1)


@dataclass(frozen=True)
class Band:
    """How far the truth lay below and above predictions of several sizes."""

    centres: tuple[float, ...]
    below: tuple[float, ...]  # added to the prediction, so usually negative
    above: tuple[float, ...]
    floor: float = -np.inf

    def around(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        low = values + np.interp(values, self.centres, self.below)
        high = values + np.interp(values, self.centres, self.above)
        return np.maximum(low, self.floor), np.maximum(high, self.floor)


@dataclass(frozen=True)
class Decision:
    """Settings fitted on out-of-fold predictions. The defaults change nothing."""

    temperatures: tuple[float, ...] = ()  # per target; above 1 softens the chances
    thresholds: tuple[float, ...] = ()  # per two-class target: a greater chance means yes
    class_weights: tuple[float, ...] = ()  # multiply a multiclass target's chances in `choose`
    bands: tuple[Band, ...] = ()  # per regression target
    shifts: tuple[float, ...] = ()  # per target, added so that a quantile covers its share
    ladder: Ladder | None = None
    cuts: tuple[float, ...] = ()  # the expected classes at which an ordinal label steps up

    @property
    def uncalibrated(self) -> "Decision":
        """The rest of the decision, for predictions that have been calibrated already."""
        return replace(self, temperatures=(), shifts=(), ladder=None)

    def calibrate(self, predictions: np.ndarray) -> np.ndarray:
        if self.shifts:
            return predictions + np.array(self.shifts)
        if self.ladder:
            return self.ladder.chances(expected_class(predictions))
        if not self.temperatures:
            return predictions
        chances = np.clip(predictions, SMALLEST_CHANCE, 1 - SMALLEST_CHANCE)
        if len(self.temperatures) == predictions.shape[1]:
            return expit(logit(chances) / np.array(self.temperatures))
        return softmax(np.log(chances) / self.temperatures[0], axis=1)

    def choose(self, predictions: np.ndarray, problem: Problem) -> np.ndarray:
        """Turn calibrated predictions into one answer per row and target, laid out as `truth`."""
        if problem.kind == "regression":
            return predictions
        if self.cuts:
            return np.searchsorted(self.cuts, expected_class(predictions))[:, None].astype(float)
        if problem.kind == "multiclass":
            weighted = predictions * np.array(self.class_weights or 1.0)
            return weighted.argmax(axis=1)[:, None].astype(float)
        return (predictions > np.array(self.thresholds or 0.5)).astype(float)

    def bounds(self, predictions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the low and high ends of each prediction's interval."""
        if not self.bands:
            raise DSAgentError(
                "This model has no prediction intervals. Use one that an ensemble cell made for "
                "a regression task."
            )
        ends = [band.around(column) for band, column in zip(self.bands, predictions.T, strict=True)]
        low, high = zip(*ends, strict=True)
        return np.column_stack(low), np.column_stack(high)
