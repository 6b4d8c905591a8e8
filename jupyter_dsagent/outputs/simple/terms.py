"""Read the terms of an additive model from its answers, in the user's own columns and units.

Whatever a cell does inside, a column's term is how the output moves when only that column changes.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_datetime64_any_dtype, is_numeric_dtype

from ...runtime.fitting import FittedModel, model_inputs

GRID = 300
MOST_LEVELS = 30
MOST_RANGES = 64
HALVINGS = 30
CHECKED_ROWS = 50
TOLERANCE = 1e-7  # of the spread of the outputs
OTHER = "any other"
MISSING = "missing"
PER_UNIT = "per unit"
YEAR = pd.Timedelta(days=365.2425)  # as `preprocess/base` counts dates

Output = Callable[[pd.DataFrame], np.ndarray]


@dataclass(frozen=True)
class Term:
    """What a column adds. A range runs from above `low` to `high`; a slope is 0 at `low`."""

    column: str | None  # None for what every row starts from
    value: str
    effect: np.ndarray  # one for each output
    low: float = np.nan
    high: float = np.nan


def output_of(model: FittedModel) -> Output:
    """Return the model on the scale on which its terms add up."""

    def output(X: pd.DataFrame) -> np.ndarray:
        if model.seen is None and model.problem.order:
            return model.estimator.predict(model_inputs(X, model.problem))[:, None]
        values = model.predict(X)
        if model.seen is None:
            return np.log(values) if model.problem.power else values
        if model.problem.kind != "multiclass":
            return np.log(values) - np.log1p(-values)
        logs = np.log(np.maximum(values, np.finfo(float).tiny))
        return logs - logs.mean(axis=1, keepdims=True)

    return output


def terms_of(output: Output, X: pd.DataFrame) -> list[Term] | None:
    """Return the terms relative to a typical row of `X`, or None if they do not add up."""
    probe = _Probe(output, X)
    if not probe.is_additive():
        return None
    curves = {name: probe.curve(name) for name in probe.names if is_numeric_dtype(X[name])}
    stepped = {
        name: curve
        for name, curve in curves.items()
        if len(curve[0]) > 2 and probe.slope(*curve) is None
    }
    edges = probe.edges(stepped)
    terms = [Term(None, "start", probe.start)]
    for name in probe.names:
        found = probe.numbers(name, *curves[name], edges) if name in curves else probe.levels(name)
        own = [*found, Term(name, MISSING, probe.effects({name: [np.nan]})[0])]
        terms += own if any(probe.matters(term.effect) for term in own) else []
    return terms


def in_dates(term: Term, years: pd.Series) -> str:
    """Write the value of a term on a count of years, as the dates that those stand for."""
    days = (years.dropna() - 1970) * YEAR / pd.Timedelta(days=1)
    unit, form = (
        ("D", "%Y-%m-%d") if np.allclose(days, days.round(), 0) else ("s", "%Y-%m-%d %H:%M:%S")
    )

    def date(value: float) -> str:
        return f"{(pd.Timestamp(0) + (value - 1970) * YEAR).round('ms').floor(unit):{form}}"

    if np.isnan(term.low):
        return term.value
    if np.isnan(term.high):
        return f"per year after {date(term.low)}"
    if term.low == term.high:
        return date(term.low)
    ends = (("after", term.low), ("up to", term.high))
    return ", ".join(f"{word} {date(end)}" for word, end in ends if np.isfinite(end))


class _Probe:
    def __init__(self, output: Output, X: pd.DataFrame) -> None:
        self.output, self.X = output, X
        self.names = [n for n in X if X[n].count() and not is_datetime64_any_dtype(X[n])]
        self.typical = X.head(1).copy()
        for name in self.names:
            values = X[name].dropna()
            is_number = is_numeric_dtype(values)
            usual = values.quantile(interpolation="lower") if is_number else values.mode().iloc[0]
            self.typical[name] = float(usual) if is_number else usual
        self.start = output(self.typical)[0]
        self.sample = X.sample(min(len(X), CHECKED_ROWS), random_state=0).reset_index(drop=True)
        self.moves = output(self.sample) - self.start
        self.least = TOLERANCE * (np.abs(self.moves).max() or 1)

    def effects(self, changes: Mapping[str, Any]) -> np.ndarray:
        """Return how far each value of each of these columns moves the typical row."""
        ends = np.cumsum([len(values) for values in changes.values()])
        rows = self.typical.take(np.zeros(ends[-1], dtype=int)).reset_index(drop=True)
        for (name, values), end in zip(changes.items(), ends, strict=True):
            rows.loc[end - len(values) : end - 1, name] = list(values)
        return self.output(rows) - self.start

    def matters(self, effect: np.ndarray) -> Any:
        return np.abs(effect).max(axis=-1) > self.least

    def is_additive(self) -> bool:
        each = self.effects({name: self.sample[name] for name in self.names})
        sums = each.reshape(len(self.names), *self.moves.shape).sum(axis=0)
        return bool(np.abs(sums - self.moves).max() < 100 * self.least)

    def curve(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        known = self.X[name].dropna().to_numpy(dtype=float)
        values = np.unique(known)
        if len(values) > GRID:
            even = values[np.linspace(0, len(values) - 1, GRID).astype(int)]
            values = np.union1d(even, np.quantile(known, np.linspace(0, 1, GRID), method="lower"))
        return values, self.effects({name: values})

    def slope(self, values: np.ndarray, effects: np.ndarray) -> np.ndarray | None:
        """Return the slope of a curve that is a straight line."""
        slope = (effects[-1] - effects[0]) / (values[-1] - values[0])
        line = effects[0] + np.outer(values - values[0], slope)
        return None if self.matters(effects - line).any() else slope

    def edges(self, curves: Mapping[str, tuple[np.ndarray, np.ndarray]]) -> dict[str, np.ndarray]:
        """Find where each step lies between two values, for all columns at once."""
        steps = {n: np.flatnonzero(self.matters(np.diff(c[1], axis=0))) for n, c in curves.items()}
        steps = {name: places for name, places in steps.items() if len(places)}
        if not steps:
            return {}
        low, high, before = (
            np.concatenate([curves[name][part][at + shift] for name, at in steps.items()])
            for part, shift in ((0, 0), (0, 1), (1, 0))
        )
        ends = np.cumsum([len(places) for places in steps.values()])[:-1]

        def is_past(values: np.ndarray) -> np.ndarray:
            found = self.effects(dict(zip(steps, np.split(values, ends), strict=True)))
            return self.matters(found - before)

        for _ in range(HALVINGS):
            past = is_past(middle := (low + high) / 2)
            low, high = np.where(past, low, middle), np.where(past, middle, high)
        cuts = np.array(list(map(_shortest, low, high)))
        # A row can hold the very number at which a range ends, so its side matters.
        cuts = np.where(is_past(cuts), np.nextafter(cuts, -np.inf), cuts)
        return dict(zip(steps, np.split(cuts, ends), strict=True))

    def numbers(
        self, name: str, values: np.ndarray, effects: np.ndarray, edges: Mapping[str, np.ndarray]
    ) -> Iterator[Term]:
        if len(values) <= 2:
            for value, effect in zip(values, effects, strict=True):
                yield Term(name, f"{value:.10g}", effect, value, value)
        elif (slope := self.slope(values, effects)) is not None:
            usual = float(self.typical[name].iloc[0])
            if self.matters(effects).any():
                yield Term(name, f"{PER_UNIT} above {usual:.10g}", slope, usual)
        elif len(edges.get(name, ())) > MOST_RANGES:  # a smooth curve, which an edit can make
            for at in np.linspace(0, len(values) - 1, MOST_LEVELS).astype(int):
                yield Term(name, f"at {values[at]:.6g}", effects[at], values[at], values[at])
        elif name in edges:
            cuts = [-np.inf, *edges[name], np.inf]
            firsts = np.searchsorted(values, cuts[:-1], "right")
            for low, high, first in zip(cuts[:-1], cuts[1:], firsts, strict=True):
                yield Term(name, _range(low, high), effects[first], low, high)

    def levels(self, name: str) -> Iterator[Term]:
        common = self.X[name].value_counts().index[:MOST_LEVELS].tolist()
        unseen = "?" * (1 + max(len(str(level)) for level in common))
        *effects, other = self.effects({name: [*common, unseen]})
        for level, effect in zip(common, effects, strict=True):
            if self.matters(effect - other):
                yield Term(name, str(level), effect)
        yield Term(name, OTHER, other)


def _shortest(low: float, high: float) -> float:
    """Return the number with the fewest digits in a narrow interval, or at its very ends."""
    slack, middle = (high - low) / 100, float(low + high) / 2
    spellings = (round(middle, digits) + 0.0 for digits in range(-15, 25))
    return next((cut for cut in spellings if low - slack <= cut <= high + slack), middle)


def _range(low: float, high: float) -> str:
    ends = []
    for cut, words in ((low, ("over", "from")), (high, ("up to", "under"))):
        if np.isfinite(cut):
            shown = min(float(cut), float(np.nextafter(cut, np.inf)), key=lambda x: len(repr(x)))
            ends.append(f"{words[bool(shown != cut)]} {shown + 0.0:.15g}")
    return ", ".join(ends)
