"""The user's columns and targets in the form in which they are shown."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...runtime.labels import clean_labels
from ...runtime.problem import Problem
from ...tables.profile import ColumnProfile
from ...task.table import Table
from ..standings.blend_summary import amount

LONGEST_LABEL = 32
COMMON_VALUES, COMMON_SHARE = 10, 0.3
MISSING, OTHER = "(missing)", "(other)"


@dataclass(frozen=True)
class Curve:
    """How the target, or a prediction of it, varies along one column."""

    column: str
    x: np.ndarray  # numbers, dates or labels
    y: np.ndarray  # a row per x, and a column per output

    @property
    def is_ordered(self) -> bool:
        return self.x.dtype.kind in "fiM"


def shown(value: Any) -> str:
    """Write one value of the user's, on one short line."""
    if pd.isna(value) is True:
        return MISSING
    if isinstance(value, np.datetime64 | pd.Timestamp):
        return f"{pd.Timestamp(value):%Y-%m-%d %H:%M}".removesuffix(" 00:00")
    if isinstance(value, float | np.floating):
        return f"{value:.4g}" if abs(float(value)) < 10_000 else amount(float(value))
    text = "".join(char if char.isprintable() else " " for char in str(value))
    return text if len(text) <= LONGEST_LABEL else text[: LONGEST_LABEL - 1] + "…"


def quantities(values: pd.Series, profile: ColumnProfile | None) -> pd.Series | None:
    """Return a column as numbers or dates, or None where it has no order."""
    if values.dtype.kind == "M":
        return values
    if values.dtype.kind in "fi":
        unknown = profile.sentinel if profile else None
        return values.where(np.isfinite(values) & (values != unknown))
    if profile is not None and profile.dates is not None:
        return profile.dates.parse(values.str.strip())
    return profile.numbers.parse(values) if profile and profile.numbers else None


def levels(values: pd.Series, profile: ColumnProfile | None, most: int) -> pd.Categorical:
    """Group rows by ranges of a quantity, or by the commonest values of anything else."""
    numbers = quantities(values, profile)
    if numbers is None:
        codes, common = _common(_one_spelling(values, profile), most)
        names = [*map(shown, common), OTHER]
    else:
        few = numbers.nunique() <= most
        ranks = numbers.rank(method="dense" if few else "min") - 1
        parts = ranks if few else ranks * most // numbers.count()
        codes = pd.factorize(parts, sort=True)[0]
        ends = numbers[codes >= 0].groupby(codes[codes >= 0]).agg(["min", "max"])
        names = [" to ".join(dict.fromkeys(map(shown, pair))) for pair in ends.to_numpy()]
    labels = np.array([*names, MISSING], dtype=object)
    return pd.Categorical(labels[codes], list(dict.fromkeys(labels))).remove_unused_categories()


def has_shape(values: pd.Series, profile: ColumnProfile) -> bool:
    """Whether a few values can stand for a column. For names, ids and free text they cannot."""
    if quantities(values, profile) is not None:
        return True
    return values.value_counts(normalize=True).head(COMMON_VALUES).sum() >= COMMON_SHARE


def typical_values(values: pd.Series, profile: ColumnProfile, most: int) -> pd.Series:
    """Return the share of rows that each of a few real values stands for, indexed by position."""
    numbers = quantities(values, profile)
    if numbers is not None and numbers.nunique() > most:
        order = numbers.reset_index(drop=True).dropna().sort_values(kind="stable").index.to_numpy()
    elif has_shape(values, profile):
        codes = pd.factorize(_one_spelling(values, profile), use_na_sentinel=False)[0]
        _, first, counts = np.unique(codes, return_index=True, return_counts=True)
        common = pd.Series(counts, first).nlargest(most)
        return common / common.sum()
    else:
        order = np.arange(len(values))
    return pd.Series(1 / most, order[((np.arange(most) + 0.5) / most * len(order)).astype(int)])


def output_names(problem: Problem) -> list[str]:
    """Name the columns of a matrix of predictions."""
    if problem.kind == "multiclass":
        return [shown(label) for label in problem.classes[0]]
    if problem.kind == "regression":
        return [shown(target) for target in problem.targets]
    pairs = zip(problem.targets, problem.positive, strict=True)
    return [f"{shown(target)} = {shown(label)}" for target, label in pairs]


def natural(problem: Problem, values: np.ndarray) -> np.ndarray:
    """Put truth or predictions on the user's scale, with a column per output."""
    if problem.kind == "regression":
        return problem.decode(values)
    if values.shape[1] < problem.width:
        return (values == np.arange(problem.width)).astype(float)
    return values


def output_shown(problem: Problem, value: float) -> str:
    return f"{value:.1%}" if problem.is_classification else amount(value)


def inputs_at(table: Table, rows: np.ndarray) -> pd.DataFrame:
    return table.X.take(rows).reset_index(drop=True)


def _one_spelling(values: pd.Series, profile: ColumnProfile | None) -> pd.Series:
    """Count "Yes" and "YES " as one level, as the preprocess cell does."""
    return clean_labels(values) if profile and profile.role == "category" else values


def _common(values: pd.Series, most: int) -> tuple[np.ndarray, pd.Index]:
    """Number the commonest values; the others come next, and gaps are -1."""
    common = values.value_counts().index[:most]
    codes = common.get_indexer(values)
    return np.where((codes < 0) & values.notna(), len(common), codes), common
