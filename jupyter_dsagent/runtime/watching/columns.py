"""What a column held in training, in a few figures, and how new values differ from it."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import stats

from ..errors import listed
from .evidence import Alarm, Share, Sign, strongest

PERCENTILES = np.arange(2, 100, 2)
ROWS_SUMMARISED = 100_000
BARS = 8
LEVELS_NAMED = 20
ROWS_TO_NAME_A_LEVEL = 5
# A value that this share of rows has, as 0 often does, would hide what happens to the rest.
USUAL = 0.3


@dataclass(frozen=True)
class Subject:
    """What is compared, and the least difference that matters there."""

    name: str
    kind: str = "drift"
    least_share: float = 0.2  # in Cohen's h
    least_shift: float = 0.1  # in the Kolmogorov-Smirnov distance

    def sign(self, chance: float, is_large: bool, text: str, kind: str | None = None) -> Sign:
        who = repr(self.name) if self.kind == "drift" else f"The base rate has moved: {self.name!r}"
        return Sign(chance, is_large, Alarm(kind or self.kind, self.name, f"{who} {text}."))

    def share_sign(self, old: Share, new: Share, text: str) -> Sign:
        words = f"{text} in {new} of the rows, against {old} in training"
        return self.sign(old.chance(new), old.distance(new) >= self.least_share, words)


@dataclass(frozen=True)
class Drift:
    """One column's shares of rows by range or level, in training and now."""

    column: str
    distance: float  # from 0 for the same distribution to 1 for no overlap
    labels: tuple[str, ...] = ()
    before: tuple[float, ...] = ()
    now: tuple[float, ...] = ()
    unseen: float = 0.0  # the share of values that training never had
    examples: tuple[str, ...] = ()  # the commonest of those


@dataclass(frozen=True, eq=False)
class Numbers:
    rows: float
    low: float
    median: float  # of the values but the usual one
    high: float
    usual: float
    at_usual: Share | None
    edges: np.ndarray  # percentiles of the other values
    at_most: np.ndarray  # the share of those up to each edge
    bars: np.ndarray  # the edges for a chart
    in_bars: np.ndarray

    @classmethod
    def of(cls, column: pd.Series, worth: float) -> Self:
        values = _rounded(column.iloc[:: len(column) // ROWS_SUMMARISED + 1])
        low, high = _rounded(pd.Series([column.min(), column.max()]))
        distinct, counts = np.unique(values, return_counts=True)
        usual = distinct[counts.argmax()]
        has_usual = counts.max() >= USUAL * len(values)
        rest = values[values != usual] if has_usual else values
        edges = np.unique(np.percentile(rest, PERCENTILES, method="lower")) if len(rest) else rest
        bars = np.unique(np.quantile(values, np.arange(1, BARS) / BARS, method="lower"))
        return cls(
            len(values) * worth,
            low,
            float(np.median(rest)) if len(rest) else usual,
            high,
            usual,
            Share.of(values == usual, worth) if has_usual else None,
            edges,
            _at_most(rest, edges),
            bars,
            _at_most(values, bars),
        )

    def compare(
        self, subject: Subject, column: pd.Series, worth: float
    ) -> tuple[Drift, list[Sign]]:
        values = _rounded(column)
        rest, old_rest, signs, distance = values, self.rows, [], 0.0
        if self.at_usual is not None:
            rest, old_rest = values[values != self.usual], self.rows * (1 - self.at_usual.value)
            at_usual = Share.of(values == self.usual, worth)
            signs.append(subject.share_sign(self.at_usual, at_usual, f"is {_number(self.usual)}"))
            distance = abs(at_usual.value - self.at_usual.value)
        if len(rest) and len(self.edges):
            excess = self.at_most - _at_most(rest, self.edges)
            shift = float(np.abs(excess).max())
            chance = stats.kstwobign.sf(shift / np.sqrt(1 / old_rest + 1 / (len(rest) * worth)))
            text = self._shifted(excess, rest)
            signs.append(subject.sign(chance, shift >= subject.least_shift, text))
            distance = max(distance, shift * min(old_rest / self.rows, len(rest) / len(values)))
        signs.append(self._outside(subject, values, worth))
        labels = (*(f"≤ {_number(edge)}" for edge in self.bars), f"> {_number(self.bars[-1])}")
        shares = (self.in_bars, _at_most(values, self.bars))
        before, now = (tuple(np.diff([0, *each, 1]).tolist()) for each in shares)
        return Drift(subject.name, distance, labels, before, now), signs

    def _shifted(self, excess: np.ndarray, rest: np.ndarray) -> str:
        up, down = excess.max(), -excess.min()
        way = "higher" if up > 2 * down else "lower" if down > 2 * up else "spread otherwise"
        old, median = self.median, float(np.median(rest))
        which = f" apart from {_number(self.usual)}" if self.at_usual else ""
        medians = f"its median{which} is {_number(median)}, against {_number(old)} in training"
        text = f"is {way}: {medians}"
        ratio = median / old if old else 0
        if self.low >= 0 and ratio > 0 and not 0.5 < ratio < 2:
            text += f". That is {_number(ratio, 2)} times as much: see whether its unit changed"
        return text

    def _outside(self, subject: Subject, values: np.ndarray, worth: float) -> Sign:
        # Each end of the range is passed about as often as one more training row would pass it.
        old = Share(min(2 / self.rows, 1), self.rows)
        new = Share.of((values < self.low) | (values > self.high), worth)
        is_large = new.value > old.value and old.distance(new) >= Subject.least_share
        text = f"is outside the training range of {_number(self.low)} to {_number(self.high)}"
        return subject.sign(old.chance(new), is_large, f"{text} in {new} of the rows")


@dataclass(frozen=True, eq=False)
class Levels:
    rows: float
    named: tuple[str, ...]  # the commonest levels
    shares: pd.Series = field(repr=False)  # of every level, by its hash
    novelty: float  # how often a new row should bring a new level, by Good and Turing

    @classmethod
    def of(cls, column: pd.Series, worth: float) -> Self:
        counts = column.value_counts()
        named = tuple(counts.index[counts >= ROWS_TO_NAME_A_LEVEL][:LEVELS_NAMED])
        shares = (counts / len(column)).set_axis(_hashes(counts.index))
        novelty = counts[counts <= 1 / worth].sum() / len(column)
        return cls(len(column) * worth, named, shares, novelty)

    def compare(
        self, subject: Subject, column: pd.Series, worth: float
    ) -> tuple[Drift, list[Sign]]:
        shares, rows = column.value_counts(normalize=True), len(column) * worth
        is_seen = np.isin(_hashes(shares.index), self.shares.index)
        old, new = Share(self.novelty, self.rows), Share(min(shares[~is_seen].sum(), 1.0), rows)
        examples = tuple(shares.index[~is_seen][:3])
        is_large = new.value > old.value and old.distance(new) >= subject.least_share
        text = f"holds values that training never had in {new} of the rows, such as "
        signs = [subject.sign(old.chance(new), is_large, text + listed(examples), "unseen")]
        levels = pd.Index([*self.named, *shares.index[is_seen][:LEVELS_NAMED]], object).unique()
        before = self.shares[_hashes(levels)].tolist()
        now = shares.reindex(levels, fill_value=0.0).tolist()
        mix = [
            subject.share_sign(Share(was, self.rows), Share(share, rows), f"is {level!r}")
            for level, was, share in zip(levels, before, now, strict=True)
        ]
        if mix:
            # Any level could have been among the commonest. Of two, the rarer says more.
            signs.append(strongest(mix[::-1], among=len(self.shares)))
        labels = (*self.named, "others")
        before, now = (_with_rest(each[: len(self.named)]) for each in (before, now))
        distance = float(np.abs(np.subtract(before, now)).sum() / 2)
        return Drift(
            subject.name, distance, labels, (*before,), (*now,), new.value, examples
        ), signs


@dataclass(frozen=True)
class Summary:
    """Dates are meant to move on, so only their gaps are watched. Free text goes by its length."""

    gaps: Share
    values: Numbers | Levels | None
    is_prose: bool = False

    @classmethod
    def of(cls, column: pd.Series, worth: float) -> Self:
        gaps, filled = Share.of(column.isna().to_numpy(), worth), column.dropna()
        if not len(filled) or column.dtype.kind == "M":
            return cls(gaps, None)
        if column.dtype.kind in "iuf":
            return cls(gaps, Numbers.of(filled, worth))
        if 2 * filled.nunique() > len(filled):
            return cls(gaps, Numbers.of(filled.str.len(), worth), is_prose=True)
        return cls(gaps, Levels.of(filled, worth))

    @classmethod
    def of_target(cls, column: pd.Series, worth: float) -> Self:
        kind = Numbers if column.dtype.kind == "f" else Levels
        return cls(Share(0.0, len(column) * worth), kind.of(column, worth))

    def compare(
        self, subject: Subject, column: pd.Series, worth: float
    ) -> tuple[Drift, list[Sign]]:
        gaps, filled = Share.of(column.isna().to_numpy(), worth), column.dropna()
        signs = [subject.share_sign(self.gaps, gaps, "is empty")]
        drift = Drift(subject.name, 0.0)
        if self.values is not None and len(filled):
            values = filled.str.len() if self.is_prose else filled
            drift, more = self.values.compare(subject, values, worth)
            if self.is_prose:
                more = [_of_length(sign) for sign in more]
                drift = replace(drift, labels=tuple(f"{each} letters" for each in drift.labels))
            signs += more
        distance = max(drift.distance, abs(gaps.value - self.gaps.value))
        return replace(drift, distance=distance), signs


def _with_rest(shares: list[float]) -> list[float]:
    return [*shares, max(1 - sum(shares), 0.0)]


def _of_length(sign: Sign) -> Sign:
    return replace(sign, alarm=replace(sign.alarm, message=f"The length of {sign.alarm.message}"))


def _rounded(column: pd.Series) -> np.ndarray:
    """Sort the values, without the last digits, which a file or a narrower type would change."""
    mantissas, exponents = np.frexp(column.to_numpy(dtype=float))
    return np.sort(np.ldexp(mantissas.astype(np.float32).astype(float), exponents))


def _at_most(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    return np.searchsorted(values, edges, "right") / max(len(values), 1)


def _hashes(levels: pd.Index) -> np.ndarray:
    return pd.util.hash_array(levels.to_numpy(dtype=object))


def _number(value: float, digits: int = 4) -> str:
    text = f"{value:.{digits}g}"
    return f"{value:,.0f}" if "e+" in text and abs(value) < 1e15 else text
