"""Tests of whether two samples differ. A difference counts if it is both large and beyond luck."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import stats

# The most that unchanged rows raise an alarm about their inputs, and again about their outcomes.
FALSE_ALARMS = 0.015


@dataclass(frozen=True)
class Alarm:
    """kind: "drift", "unseen", "predictions", "base_rate", "calibration" or "score"."""

    kind: str
    column: str | None
    message: str

    def __str__(self) -> str:
        return self.message


@dataclass(frozen=True)
class Sign:
    """One test's outcome, with the alarm that it would raise."""

    chance: float  # of such a difference by luck alone
    is_large: bool
    alarm: Alarm


def alarms(signs: Sequence[Sign]) -> list[Alarm]:
    """Share the false alarms out over the tests, and keep each column's first of each kind."""
    found: dict[tuple[str, str | None], Alarm] = {}
    for sign in signs:
        if sign.is_large and sign.chance * len(signs) < FALSE_ALARMS:
            found.setdefault((sign.alarm.kind, sign.alarm.column), sign.alarm)
    return list(found.values())


def strongest(signs: Sequence[Sign], among: int = 0) -> Sign:
    """Let several tests of one question count as one, and `among` those that were passed over."""
    best = min(signs, key=lambda sign: (not sign.is_large, sign.chance))
    return Sign(best.chance * max(len(signs), among), best.is_large, best.alarm)


def independence(groups: pd.Series | None) -> float:
    """Return what one row is worth as evidence, where the rows of a group may be all alike."""
    if groups is None or groups.isna().all():
        return 1.0
    sizes = groups.value_counts().to_numpy(dtype=float)
    return float(len(groups) / (sizes @ sizes + groups.isna().sum()))


@dataclass(frozen=True)
class Share:
    value: float
    rows: float  # as many as it is worth in independent ones

    @classmethod
    def of(cls, flags: np.ndarray, worth: float) -> Self:
        return cls(float(flags.mean()) if len(flags) else 0.0, len(flags) * worth)

    def distance(self, other: "Share") -> float:
        """Cohen's h, for which 0% to 1% is as far as 50% to 60%."""
        return 2 * abs(math.asin(self.value**0.5) - math.asin(other.value**0.5))

    def chance(self, other: "Share") -> float:
        """Fisher's exact test, which holds for the smallest counts."""
        own, others = round(self.rows), round(other.rows)
        if not (own and others):
            return 1.0
        hits, other_hits = round(self.value * own), round(other.value * others)
        draws = own + others, hits + other_hits, own
        return 2 * min(stats.hypergeom.cdf(hits, *draws), stats.hypergeom.sf(hits - 1, *draws))

    def __str__(self) -> str:
        return f"{self.value:.1%}" if self.value >= 0.001 or not self.value else "under 0.1%"


@dataclass(frozen=True)
class Mean:
    value: float
    variance: float  # of one row
    rows: float

    @classmethod
    def of(cls, values: np.ndarray, weights: np.ndarray, worth: float) -> Self:
        if not weights.any():
            return cls(math.nan, 0.0, 0.0)
        value = np.average(values, weights=weights)
        variance = np.average((values - value) ** 2, weights=weights)
        rows = worth * weights.sum() ** 2 / (weights @ weights)
        return cls(float(value), float(variance), float(rows))

    def chance(self, new: "Mean", difference: float) -> float:
        """Few new rows may hide their spread, so they are given at least that of the old."""
        if not (self.rows and new.rows):
            return 1.0
        variance = self.variance / self.rows + max(self.variance, new.variance) / new.rows
        return beyond(abs(difference), variance**0.5, min(self.rows, new.rows))


def beyond(difference: float, error: float, rows: float) -> float:
    """Return the chance of a difference this large, either way, given its standard error."""
    if not error:
        return float(difference <= 0)
    return float(2 * stats.t.sf(difference / error, max(rows - 1, 1)))
