"""A fitted ColumnTransformer as lookups and arithmetic.

scikit-learn checks its input in every part, which takes a hundred times as long as encoding a row.
A part or a column of a kind that is not known here goes through the library as it is.
"""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    OneHotEncoder,
    OrdinalEncoder,
    QuantileTransformer,
    RobustScaler,
    StandardScaler,
    TargetEncoder,
)

from .inputs import Inputs, as_texts

ROWS_COMPARED = 8
# A larger table of levels and their encodings would weigh on memory.
MOST_ENTRIES = 5_000_000
UNSEEN = "\x00unseen"

Arithmetic = Callable[[np.ndarray], np.ndarray]
Start = Callable[[Inputs], np.ndarray | None]


def quick_encoder(encoder: ColumnTransformer, inputs: Inputs) -> Callable[[Inputs], Any]:
    """Return a function that gives what `transform` does. It must first do so on these rows."""

    def plainly(rows: Inputs) -> Any:
        return encoder.transform(rows.frame())

    sample = inputs.sample(ROWS_COMPARED)
    expected = plainly(sample)
    used = [
        (part, _names(encoder, own)) for _, part, own in encoder.transformers_ if part != "drop"
    ]
    if any(names is None for _, names in used) or type(expected) is not np.ndarray:
        return plainly
    parts = [_Part(part, names) for part, names in used if names]
    needed = frozenset(name for part in parts for name in part.names)

    def quickly(rows: Inputs) -> Any:
        return (
            np.hstack([part(rows) for part in parts])
            if parts and rows.has(needed)
            else plainly(rows)
        )

    found = quickly(sample)
    is_same = (
        (found.shape, found.dtype) == (expected.shape, expected.dtype)
        and found.dtype.kind in "if"
        and np.allclose(found, expected, rtol=1e-12, atol=1e-12, equal_nan=True)
    )
    return quickly if is_same else plainly


def steps_of(step: Any) -> list[Any]:
    """Return the parts of a pipeline and of those within it, or else the step alone."""
    if type(step) is not Pipeline:
        return [] if step is None or isinstance(step, str) else [step]
    return [inner for _, part in step.steps for inner in steps_of(part)]


def _names(encoder: ColumnTransformer, columns: Any) -> tuple[str, ...] | None:
    """Return a part's columns, if they are a list of names or of positions."""
    kinds = set(map(type, columns)) if type(columns) is list else {None}
    if kinds == {int}:
        return tuple(encoder.feature_names_in_[columns])
    return tuple(columns) if kinds <= {str} else None


class _Part:
    """One transformer of a ColumnTransformer, with its columns."""

    def __init__(self, transformer: Any, names: tuple[str, ...]) -> None:
        self.transformer, self.names = transformer, names
        steps = steps_of(transformer)
        self.start = _start(steps[0], names) if steps else None
        if any(hasattr(step, "feature_names_in_") for step in steps[1:]):
            self.start = None  # frames pass between them
        self.rest = [(step, _arithmetic(step)) for step in steps[1:]]

    def __call__(self, inputs: Inputs) -> np.ndarray:
        values: Any = self.start(inputs) if self.start else None
        if values is None:
            values = self.transformer.transform(inputs.frame()[list(self.names)])
        else:
            for step, quick in self.rest:
                is_plain = type(values) is np.ndarray and values.dtype == float
                values = quick(values) if quick and is_plain else step.transform(values)
        return values.toarray() if issparse(values) else np.asarray(values)


def _start(step: Any, names: tuple[str, ...]) -> Start | None:
    """Return what stands for a part's first step, which reads the frame."""
    if type(step) is FunctionTransformer:
        return None if step.func or step.validate else lambda inputs: inputs.numbers(names)
    if type(step) in (OneHotEncoder, OrdinalEncoder, TargetEncoder):
        return _lookups(step, names)
    if (arithmetic := _arithmetic(step)) is None:
        return None

    def start(inputs: Inputs) -> np.ndarray | None:
        values = inputs.numbers(names)
        if values is None or (values.dtype.kind == "f" and values.dtype != float):
            return None
        return arithmetic(values.astype(float, copy=False))

    return start


def _lookups(encoder: Any, names: tuple[str, ...]) -> Start | None:
    """Have the encoder itself encode every level, a gap and an unseen level, and keep that."""
    known = [as_texts(own.tolist()) if own.dtype == object else None for own in encoder.categories_]
    is_lenient = getattr(encoder, "handle_unknown", "") not in ("error", "warn")
    drops = getattr(encoder, "drop", None) is not None
    if None in known or not is_lenient or drops or getattr(encoder, "sparse_output", False):
        return None
    levels = [list(dict.fromkeys([UNSEEN, None, *(each or ())])) for each in known]
    if max(map(len, levels)) * len(encoder.get_feature_names_out()) > MOST_ENTRIES:
        return None
    columns = (pd.Series(each, dtype=object) for each in levels)
    every = pd.DataFrame(dict(zip(names, columns, strict=True)), dtype=object)
    with warnings.catch_warnings(action="ignore"):
        encoded = np.asarray(encoder.transform(every.where(every.notna(), np.nan)))
    blocks = np.split(encoded, np.cumsum(_widths(encoder))[:-1], axis=1)
    tables = [block[: len(each)].copy() for block, each in zip(blocks, levels, strict=True)]
    places = [{level: place for place, level in enumerate(each)} for each in levels]

    def start(inputs: Inputs) -> np.ndarray | None:
        found = []
        for name, table, place_of in zip(names, tables, places, strict=True):
            if (read := inputs.levels(name)) is None:
                return None
            found.append(table[np.array([place_of.get(text, 0) for text in read[0]])[read[1]]])
        return np.hstack(found)

    return start


def _widths(encoder: Any) -> list[int]:
    """Return how many columns the encoder makes of each of its own."""
    count = len(encoder.categories_)
    if type(encoder) is not OneHotEncoder:
        return [len(encoder.get_feature_names_out()) // count] * count
    pooled = getattr(encoder, "infrequent_categories_", [None] * count)
    return [
        len(levels) - (0 if rare is None else len(rare) - 1)
        for levels, rare in zip(encoder.categories_, pooled, strict=True)
    ]


def _arithmetic(step: Any) -> Arithmetic | None:
    """Return what a step does to an array of floats, which it may overwrite."""
    kind = type(step)
    if kind is StandardScaler:
        return partial(_scaled, step.mean_ if step.with_mean else None, step.scale_)
    if kind is RobustScaler:
        return partial(_scaled, step.center_, step.scale_)
    if kind is QuantileTransformer and step.output_distribution == "uniform":
        return partial(_ranked, step.quantiles_.T.copy(), step.references_)
    if kind is SimpleImputer and step.strategy in ("mean", "median"):
        fills_all = step.missing_values is np.nan or step.missing_values != step.missing_values
        if fills_all is True and not np.isnan(step.statistics_).any():
            flagged = step.indicator_.features_ if step.add_indicator else []
            return partial(_filled, step.statistics_, flagged)
    if kind is FunctionTransformer and step.func and not step.validate and not step.kw_args:
        return step.func
    return None


def _scaled(centre: np.ndarray | None, scale: np.ndarray | None, values: np.ndarray) -> np.ndarray:
    values = values if centre is None else values - centre
    return values if scale is None else values / scale


def _filled(fills: np.ndarray, flagged: Any, values: np.ndarray) -> np.ndarray:
    gaps = np.isnan(values)
    return np.hstack([np.where(gaps, fills, values), gaps[:, flagged]])


def _ranked(quantiles: np.ndarray, ranks: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Interpolate from both ends, so that a tied value gets the middle of its ranks."""
    downwards, found = -ranks[::-1], np.empty(values.shape[::-1])
    for place, (column, own) in enumerate(zip(values.T, quantiles, strict=True)):
        found[place] = np.interp(column, own, ranks) - np.interp(-column, -own[::-1], downwards)
    found = np.where(values == quantiles[:, -1], 1, 0.5 * found.T)
    return np.where(np.isnan(values), np.nan, np.where(values == quantiles[:, 0], 0, found))
