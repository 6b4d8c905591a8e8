"""The user's columns and targets in the form in which they are shown."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...runtime.labels import clean_labels
from ...runtime.problem import Problem
from ...tables.profile import ColumnProfile
from ...task.checks.signal import name_words
from ...task.table import Table
from ..markup.labels import MISSING, amounts, labels, shown

COMMON_VALUES, COMMON_SHARE = 10, 0.3
OTHER = "(other)"
CODE_ENDINGS = {"id", "code", "key", "zip", "zipcode", "postcode", "sku"}
CODED_THINGS = {"store", "shop", "branch", "site", "region", "district", "department", "dept"}
NUMBER_WORDS = {"no", "nr", "nbr", "num", "number"}
AMOUNT_WORDS = {
    *("age", "years", "months", "weeks", "days", "hours", "minutes", "tenure", "duration"),
    *("n", "count", "amount", "total", "price", "income", "score", "size", "height", "weight"),
}


@dataclass(frozen=True)
class Curve:
    """How the target, or a prediction of it, varies along one column."""

    column: str
    x: np.ndarray  # numbers, dates or labels
    y: np.ndarray  # a row per x, and a column per output

    @property
    def is_ordered(self) -> bool:
        return self.x.dtype.kind in "fiM"


def is_code(values: pd.Series, likely: bool = False) -> bool:
    """Whether a column's numbers are names. With `likely`, unless it is called like an amount."""
    words = name_words(str(values.name))
    if values.dtype.kind not in "fi" or not words:
        return False
    is_named = words[-1] in CODE_ENDINGS or (len(words) == 1 and words[0] in CODED_THINGS)
    is_named |= len(words) == 2 and words[0] in CODED_THINGS and words[1] in NUMBER_WORDS
    if not is_named and (not likely or AMOUNT_WORDS.intersection(words)):
        return False
    return bool((values.dropna() % 1 == 0).all())


def quantities(values: pd.Series, profile: ColumnProfile | None) -> pd.Series | None:
    """Return a column as numbers or dates, or None where it has no order."""
    if values.dtype.kind == "M":
        return values
    if is_code(values):
        return None
    if values.dtype.kind in "fi":
        unknown = profile.sentinel if profile else None
        return values.where(np.isfinite(values) & (values != unknown))
    if profile is not None and profile.dates is not None:
        return profile.dates.parse(values.str.strip())
    return profile.numbers.parse(values) if profile and profile.numbers else None


def levels(
    values: pd.Series, profile: ColumnProfile | None, most: int, ranges: int | None = None
) -> pd.Categorical:
    """Group rows by `ranges` of a quantity, or by the `most` common values of anything else."""
    numbers = quantities(values, profile)
    if numbers is None:
        codes, common = _common(_one_spelling(values, profile), most)
        names = [repr(name) if name in (OTHER, MISSING) else name for name in labels(common)]
        names.append(OTHER)
    else:
        count = ranges or most
        few = numbers.nunique() <= count
        ranks = numbers.rank(method="dense" if few else "min") - 1
        parts = ranks if few else ranks * count // numbers.count()
        codes = pd.factorize(parts, sort=True)[0]
        ends = numbers[codes >= 0].groupby(codes[codes >= 0]).agg(["min", "max"])
        texts = labels(ends.to_numpy().ravel())
        names = [" to ".join(dict.fromkeys(texts[i : i + 2])) for i in range(0, len(texts), 2)]
    codes = np.where(codes < 0, len(names), codes)
    return pd.Categorical.from_codes(codes, pd.Index([*names, MISSING])).remove_unused_categories()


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
        return labels(problem.classes[0])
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


def outputs_shown(problem: Problem, *values: float) -> list[str]:
    """Write chances or quantities that are read together."""
    if not problem.is_classification:
        return amounts(*values)
    return [f"{100 * value:{'.2g' if 1e-6 < value < 0.005 else '.1f'}}%" for value in values]


def inputs_at(table: Table, rows: np.ndarray) -> pd.DataFrame:
    return table.X.take(rows).reset_index(drop=True)


def _one_spelling(values: pd.Series, profile: ColumnProfile | None) -> pd.Series:
    """Count "Yes" and "YES " as one level, as the preprocess cell does."""
    return clean_labels(values) if profile and profile.role == "category" else values


def _common(values: pd.Series, most: int) -> tuple[np.ndarray, pd.Index]:
    """Number the commonest values; the others come next, and gaps are -1."""
    common = values.value_counts().index[:most]
    common = common.sort_values() if values.dtype.kind in "fi" else common
    codes = common.get_indexer(values)
    return np.where((codes < 0) & values.notna(), len(common), codes), common
