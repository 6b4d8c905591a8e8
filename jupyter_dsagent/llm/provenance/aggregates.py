"""The operations that sum rows up, and whether one use of them had enough rows to hide each."""

import re
from collections.abc import Iterator, Mapping, Sequence
from enum import IntEnum
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.typing import DataFrameGroupBy, Resampler, SeriesGroupBy

from ..columns import COMMON


class Origin(IntEnum):
    """From the least telling to the most."""

    SUMMARY = 0
    EXTREME = 1  # a minimum, a maximum or a quantile, which is one row's own value
    FEW = 2  # a summary of too few rows
    ROWS = 3


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


SIZES = _names("len type isinstance hasattr nunique")
COUNTS = _names("size count value_counts unique crosstab confusion_matrix histogram mode")
EXTREMES = _names("min max quantile percentile describe nanmin nanmax nanpercentile")
STATISTICS = _names(
    """mean median std var sum sem skew kurt kurtosis any all corr corrwith cov autocorr average
    nanmean nanmedian nanstd nanvar nansum corrcoef count_nonzero polyfit iqr score
    pearsonr spearmanr kendalltau pointbiserialr linregress f_oneway kruskal mannwhitneyu wilcoxon
    ranksums levene bartlett shapiro ks_2samp ttest_ind ttest_rel ttest_1samp normaltest
    classification_report cross_val_score mutual_info_classif mutual_info_regression
    f_classif f_regression variance_inflation_factor"""
)
METRIC = re.compile(r"\w+_(score|error|loss|corrcoef)")
TAKES_FUNCTIONS = _names("agg aggregate apply pivot_table")
FITTED_SUMMARIES = _names("summary summary2 conf_int anova_lm")
ATTRIBUTES = _names(
    """shape size ndim empty columns dtype dtypes ngroups statistic pvalue coef_ intercept_
    feature_importances_ importances_mean importances_std explained_variance_ratio_ params pvalues
    bse rsquared rsquared_adj prsquared aic bic nobs"""
)
MOST_IN_COMMON = 0.8  # the share of counted rows that must lie in groups of a safe size
GROUPED = (DataFrameGroupBy, SeriesGroupBy, Resampler)
TABLES = (pd.DataFrame, pd.Series, pd.Index, np.ndarray, pd.api.extensions.ExtensionArray)


def may_sum_up(name: str) -> bool:
    known = SIZES | COUNTS | EXTREMES | STATISTICS | TAKES_FUNCTIONS | FITTED_SUMMARIES
    return name in known or bool(METRIC.fullmatch(name) or re.fullmatch(r"is_\w+_dtype", name))


def of_attribute(owner: object, name: str) -> Origin:
    """A row has its columns as attributes, and one may be called `size` or `params`."""
    is_row = type(owner).__name__ == "Pandas"  # from itertuples
    is_column = isinstance(owner, TABLES + GROUPED) and not hasattr(type(owner), name)
    return Origin.ROWS if is_row or is_column else Origin.SUMMARY


def of_keys(iterable: object, is_unpacked: bool) -> Origin:
    """What a loop's first variable tells: a frame's column names, or the groups' labels."""
    if isinstance(iterable, GROUPED) and is_unpacked:
        return _of_counts(_group_sizes(iterable))
    return Origin.SUMMARY if isinstance(iterable, pd.DataFrame) else Origin.ROWS


def of_call(
    name: str, owner: Any, arguments: Sequence[Any], keywords: Mapping[str, Any], result: Any
) -> Origin:
    """Judge one call, as if all its inputs were rows. `owner` is None for a plain function."""
    if not may_sum_up(name):
        return Origin.ROWS
    if name in ("crosstab", "pivot_table"):
        return _of_pivot(name, [*([] if owner is None else [owner]), *arguments], keywords, result)
    if isinstance(owner, GROUPED):
        return _of_groups(_functions(name, arguments, keywords), _group_sizes(owner), result)
    if name in FITTED_SUMMARIES:
        fitted = owner if owner is not None else next(iter(arguments), None)
        return Origin.SUMMARY if getattr(fitted, "nobs", 0) >= COMMON else Origin.ROWS
    inputs = [owner] if isinstance(owner, TABLES) else [*arguments, *keywords.values()]
    tables = [each for each in inputs if isinstance(each, TABLES) and np.ndim(each)]
    tables = tables or [each for each in inputs[:1] if isinstance(each, list)]
    if tables and _is_row_by_row(result, tables[0]):
        return Origin.ROWS
    if name in SIZES or name.endswith("_dtype"):
        return Origin.SUMMARY
    if not tables or name == "apply":
        return Origin.ROWS
    return _of_table(_functions(name, arguments, keywords), tables, result)


def _of_table(names: set[str], tables: list[Any], result: Any) -> Origin:
    if names & {"value_counts", "unique", "mode"}:
        counts = pd.DataFrame(tables[0]).value_counts()
        is_counted = names == {"value_counts"} and result.dtype.kind == "i"
        return _of_counts(result if is_counted else counts)
    if names <= {"size", "count"} | SIZES:
        return Origin.SUMMARY
    if min(map(len, tables)) < COMMON:
        return Origin.FEW
    return _of_statistics(names, result, set())


def _of_groups(names: set[str], sizes: pd.Series, result: Any) -> Origin:
    if names == {"value_counts"}:
        if isinstance(result, pd.Series) and result.dtype.kind == "i":
            return _of_counts(result)
        is_coarse = len(result) * COMMON <= sizes.sum() and sizes.min() >= COMMON
        return Origin.SUMMARY if is_coarse else Origin.FEW
    if names <= {"size", "count", "nunique"}:
        return _of_counts(sizes)
    if sizes.min() < COMMON:
        return Origin.FEW
    return _of_statistics(names, result, set(_texts(sizes.index.to_frame())))


def _of_pivot(name: str, arguments: list[Any], keywords: Mapping[str, Any], result: Any) -> Origin:
    order: tuple[str, ...]
    if name == "pivot_table":
        order = ("data", "values", "index", "columns", "aggfunc")
        given = {"aggfunc": "mean", **dict(zip(order, arguments, strict=False)), **keywords}
    else:
        order = ("index", "columns", "values", "rownames", "colnames", "aggfunc")
        given = {"aggfunc": "size", **dict(zip(order, arguments, strict=False)), **keywords}
    keys = [key for axis in ("index", "columns") for key in _listed(given.get(axis))]
    data = given["data"] if "data" in given else pd.Series(keys[0])
    sizes = _group_sizes(data.groupby(keys, observed=True))
    return _of_groups(set(_function_names(given["aggfunc"])), sizes, result)


def _of_statistics(names: set[str], result: Any, labels: set[str]) -> Origin:
    allowed = STATISTICS | EXTREMES | SIZES | COUNTS - {"unique", "mode"} | {"<lambda>"}
    if not all(name in allowed or METRIC.fullmatch(name) for name in names):
        return Origin.ROWS
    # The sum of a column of text is all of its values, and its maximum is one of them.
    if names & {"sum", "nansum", "min", "max"} and not set(_texts(result)) <= labels:
        return Origin.ROWS
    return Origin.EXTREME if names & (EXTREMES | {"histogram"}) else Origin.SUMMARY


def _of_counts(counts: pd.Series) -> Origin:
    """Counts by a rare key list its values, and by several keys whole rows."""
    in_common = counts[counts >= COMMON].sum()
    return Origin.SUMMARY if in_common >= MOST_IN_COMMON * counts.sum() else Origin.FEW


def _group_sizes(groups: Any) -> pd.Series:
    sizes = groups.size()
    if isinstance(sizes, pd.DataFrame):  # as_index=False
        sizes = sizes.set_index(list(sizes.columns[:-1])).iloc[:, 0]
    return sizes[sizes > 0]


def _functions(name: str, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> set[str]:
    if name not in TAKES_FUNCTIONS:
        return {name}
    named = [value[-1] for value in keywords.values() if isinstance(value, tuple)]
    plain = [value for value in keywords.values() if not isinstance(value, tuple | bool)]
    return set(_function_names([*arguments[:1], *named, *plain]))


def _function_names(functions: Any) -> Iterator[str]:
    if isinstance(functions, Mapping | list | tuple):
        for each in functions.values() if isinstance(functions, Mapping) else functions:
            yield from _function_names(each)
    elif isinstance(functions, str) or functions is None:
        yield functions or "size"
    else:
        name, home = getattr(functions, "__name__", ""), getattr(functions, "__module__", "") or ""
        is_library = home.partition(".")[0] in ("builtins", "numpy", "pandas", "scipy")
        # `flow` judges a lambda by its text.
        yield name if is_library or name == "<lambda>" else "a function of the cell's own"


def _is_row_by_row(result: Any, table: Any) -> bool:
    """As with `axis=1`."""
    if not isinstance(result, TABLES) or not np.ndim(result):
        return False
    if isinstance(result, pd.Series | pd.DataFrame) and isinstance(table, pd.Series | pd.DataFrame):
        return result.index.equals(table.index)
    return len(result) == len(table)


def _texts(value: Any) -> Iterator[str]:
    cells = np.asarray(value, dtype=object).ravel()
    return (str(cell) for cell in cells if isinstance(cell, str | bytes | list | tuple))


def _listed(keys: Any) -> list[Any]:
    return [] if keys is None else keys if isinstance(keys, list) else [keys]
