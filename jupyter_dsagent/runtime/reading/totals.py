"""Rows that sum or average other rows, wherever they stand.

A word is not enough, since "Total Recall" is a film. The figures must add up, or the row must be
built like a total: a label, figures, and nothing else.
"""

import re
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.types import infer_dtype

from ..coercion import TEXT
from ..errors import counted, listed
from ..parsing.numbers import amount, decimal_mark
from .sums import proven_sums

_SUM = (
    r"(?:grand |sub[- ]?|sous[- ]|zwischen|gesamt|teil)?(?:totals?|totale|totaal|totalt|sum|summe"
    r"|suma|soma|gesamt|insgesamt|ergebnis|razem|итого|всего)"
)
_WORD = rf"(?:{_SUM}|average|mean)"
TOTAL = re.compile(rf"(?i){_SUM}:?")
_ENDS = rf"(?:^|[\s(:-]){_WORD}[\s:)*]*$|[合小総总]計$|[合小总]计$"
_STARTS = rf"^[\s*(-]*{_WORD}(?:[\s:(-]|$)"
_STATISTIC = r"^(?:median|min|max|minimum|maximum|count|avg|std|std?\W*dev|standard deviation)\W*$"
ROWS_GLANCED = 50_000  # in a longer table, only a label makes a row a suspect
CELLS_GLANCED = 2_000_000
SUSPECTS_TRIED = 200
LONGEST_LABEL = 60


class Totals(NamedTuple):
    rows: np.ndarray  # positions
    doubtful: np.ndarray  # labelled as totals, with figures that do not add up


def find_totals(frame: pd.DataFrame, levels: Collection[str] = ()) -> Totals:
    """`levels` are known to be values, whatever they sound like."""
    frame = frame.reset_index(drop=True)
    texts = frame.loc[:, [dtype in (TEXT, object) for dtype in frame.dtypes]]
    sums, others = _sums(frame, texts, levels), _statistics(texts, levels)
    rows = np.union1d(sums.rows, others.rows)
    return Totals(rows, np.setdiff1d(np.union1d(sums.doubtful, others.doubtful), rows))


def _statistics(texts: pd.DataFrame, levels: Collection[str]) -> Totals:
    """Find rows such as "Min" and "Max". One alone may be a name, and proves nothing."""
    labels = _labels(texts, levels, _STATISTIC)
    labelled, are_several = labels.notna().to_numpy(), labels.nunique() > 1
    hollow = _is_hollow(texts, labelled)
    found = labelled & hollow & are_several & ~labels.duplicated(keep=False).to_numpy()
    doubtful = labelled & (hollow | are_several) & (5 * labelled.sum() < len(texts))
    return Totals(np.flatnonzero(found), np.flatnonzero(doubtful))


def _sums(frame: pd.DataFrame, texts: pd.DataFrame, levels: Collection[str]) -> Totals:
    labels = _labels(texts, levels, f"{_ENDS}|{_STARTS}")
    if labels.count() > SUSPECTS_TRIED:
        labels = _shortlisted(frame, labels, levels)
    labelled = labels.notna().to_numpy()
    bare = (_lacks_text(texts) | _stands_out(frame, texts)) & ~labelled
    if not (labelled | bare).any():
        return Totals(np.array([], int), np.array([], int))
    figures = _figures(frame, texts if labelled.any() else texts.iloc[:, :0], labelled)
    found = proven_sums(figures.to_numpy(float, na_value=np.nan), labelled, bare)
    ends = labels.str.contains(_ENDS, case=False, na=False).to_numpy(bool)
    hollow = _is_hollow(texts.drop(columns=figures.columns, errors="ignore"), labelled)
    # Formulas that were never computed leave nothing but the label.
    hollow |= (frame.count(axis=1).to_numpy() == 1) & (frame.shape[1] > 1)
    found |= ends & hollow & ~labels.duplicated(keep=False).to_numpy()
    # Rows with one label go or stay together: a level such as "Total loss" can add up by chance.
    found = np.where(labelled, pd.Series(found).groupby(labels).transform("mean") > 0.5, found)
    exact = labels.str.fullmatch(TOTAL.pattern, na=False).to_numpy(bool)
    doubtful = (exact | (ends & found.any())) & ~found & (5 * labelled.sum() < len(frame))
    return Totals(np.flatnonzero(found), np.flatnonzero(doubtful))


def totals_noticed(frame: pd.DataFrame) -> tuple[str, ...]:
    """Point out the totals in a table whose rows are not ours to drop."""
    if not len(rows := find_totals(frame.iloc[:ROWS_GLANCED]).rows):
        return ()
    return (
        f"Kept {counted(len(rows), 'row')} that seem to be totals of other rows, at the positions "
        f"{listed(rows.tolist())} (from 0). Drop them, or models learn from them as from any row.",
    )


def _labels(texts: pd.DataFrame, levels: Collection[str], pattern: str) -> pd.Series:
    """Return each row's first text that reads like the label of a total."""
    labels = pd.Series(None, texts.index, dtype=object)
    columns = [
        c.astype(TEXT) for _, c in texts.items() if infer_dtype(c) in ("string", "mixed-integer")
    ]
    if not columns:
        return labels
    values = pd.concat([column.drop_duplicates() for column in columns])
    short = pa.array(values[values.str.len() < LONGEST_LABEL], pa.large_string())
    sounds = pc.match_substring_regex(short, pattern, ignore_case=True)
    found = set(short.filter(sounds).to_pylist()).difference(levels)
    for column in columns if found else ():
        labels = labels.where(labels.notna(), column.where(column.isin(found)).astype(object))
    return labels


def _shortlisted(frame: pd.DataFrame, labels: pd.Series, levels: Collection[str]) -> pd.Series:
    """Try the first of many suspects, and clear all rows with the labels that prove innocent."""
    end = labels.dropna().index[SUSPECTS_TRIED]
    proven = labels.iloc[find_totals(frame.iloc[:end], levels).rows].dropna()
    innocent = labels.isin(labels.iloc[:end]) & ~labels.isin(proven)
    return labels.mask(
        innocent | (proven.empty & ~labels.str.contains(_ENDS, case=False, na=False))
    )


def _lacks_text(texts: pd.DataFrame) -> np.ndarray:
    """Mark the few rows with no text where nearly all have some, as a total with no label."""
    if not 0 < len(texts) <= ROWS_GLANCED:
        return np.zeros(len(texts), bool)
    gaps = texts.isna().to_numpy()
    lacking = gaps[:, gaps.mean(axis=0) <= 1 / 3].any(axis=1)
    return lacking & (lacking.mean() <= 1 / 3)


def _stands_out(frame: pd.DataFrame, texts: pd.DataFrame) -> np.ndarray:
    """Mark the few rows whose every figure is large, as a total under any name: "All shops"."""
    suspects = np.zeros(len(frame), bool)
    if texts.empty or len(frame) > ROWS_GLANCED or frame.size > CELLS_GLANCED:
        return suspects
    sizes = frame.select_dtypes("number", exclude="timedelta").astype(float).abs()
    ratios = (sizes / sizes.median()).min(axis=1).astype(float)
    suspects[ratios[ratios > 2].nlargest(SUSPECTS_TRIED).index] = True
    return suspects


def _is_hollow(texts: pd.DataFrame, labelled: np.ndarray) -> np.ndarray:
    """Mark rows that hold little but their label, where the others are never empty."""
    filled = texts.notna().to_numpy()
    always = filled[~labelled].all(axis=0)
    return (filled.sum(axis=1) <= 1) & ~filled[:, always].all(axis=1) & ~labelled.all()


def _figures(frame: pd.DataFrame, texts: pd.DataFrame, labelled: np.ndarray) -> pd.DataFrame:
    """Return the columns of numbers, also those with a currency sign or a label among them."""
    figures = dict(frame.select_dtypes("number", exclude="timedelta").items())
    for name, column in texts.items():
        first = [amount(str(text)) for text in column[~labelled].dropna().head(20)]
        if first and all(first):
            parsed = {text: amount(str(text)) for text in column.dropna().unique()}
            amounts = {text: parts for text, parts in parsed.items() if parts}
            mark = decimal_mark(amounts.values(), ".", None)
            figures[name] = column.map(
                {text: parts.number(mark) for text, parts in amounts.items()}
            )
    return pd.DataFrame(figures, frame.index)
