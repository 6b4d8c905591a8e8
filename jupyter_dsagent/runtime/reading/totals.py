"""Rows that sum or average other rows, wherever they stand.

A word is not enough, since "Total Recall" is a film. The figures must add up, or the row must be
built like a total: a label, figures, and nothing else.
"""

import re
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from ..coercion import TEXT
from ..errors import counted, listed
from ..parsing.numbers import amount, decimal_mark

_SUM = (
    r"(?:grand |sub[- ]?|sous[- ]|zwischen|gesamt|teil)?(?:totals?|totale|totaal|totalt|sum|summe"
    r"|suma|soma|gesamt|insgesamt|ergebnis|razem|итого|всего)"
)
_WORD = rf"(?:{_SUM}|average|mean)"
TOTAL = re.compile(rf"(?i){_SUM}:?")
_ENDS = rf"(?:^|[\s(:-]){_WORD}[\s:)*]*$|[合小総总]計$|[合小总]计$"
_STARTS = rf"^\W*{_WORD}(?:[\s:(-]|$)"
ROWS_GLANCED = 50_000  # in a longer table, only a label makes a row a suspect
BLOCKS_TRIED = 50
LONGEST_LABEL = 60


class Totals(NamedTuple):
    rows: np.ndarray  # positions
    doubtful: np.ndarray  # labelled as totals, with figures that do not add up


def find_totals(frame: pd.DataFrame, levels: Collection[str] = ()) -> Totals:
    """`levels` are known to be values, whatever they sound like."""
    frame = frame.reset_index(drop=True)
    texts = frame.loc[:, [dtype in (TEXT, object) for dtype in frame.dtypes]]
    labels = _labels(texts, levels)
    labelled = labels.notna().to_numpy()
    bare = _lacks_text(texts) & ~labelled
    if not (labelled | bare).any():
        return Totals(np.array([], int), np.array([], int))
    figures = _figures(frame, texts if labelled.any() else texts.iloc[:, :0], labelled)
    found = np.zeros(len(frame), bool)
    if figures.shape[1]:
        values = figures.to_numpy(float, na_value=np.nan)
        # Suspects are first left out of the sums, and then only those that proved to be totals.
        for left_out in (labelled, found, found):
            for way in (slice(None), slice(None, None, -1)):
                found[way] |= _add_up(values[way], labelled[way], bare[way], left_out[way])
        ends = labels.str.contains(_ENDS, case=False, na=False).to_numpy(bool)
        found |= ends & _is_hollow(texts.drop(columns=figures.columns, errors="ignore"), labelled)
    # A level such as "Total loss" adds up now and then, by chance.
    share = pd.Series(found).groupby(labels).transform("mean").fillna(1).to_numpy()
    found &= share > 0.5
    exact = labels.str.fullmatch(TOTAL.pattern, na=False).to_numpy(bool)
    is_rare = 5 * labelled.sum() < len(frame)
    return Totals(np.flatnonzero(found), np.flatnonzero(exact & ~found & is_rare))


def totals_noticed(frame: pd.DataFrame) -> tuple[str, ...]:
    """Point out the totals in a table whose rows are not ours to drop."""
    if not len(rows := find_totals(frame.iloc[:ROWS_GLANCED]).rows):
        return ()
    return (
        f"Kept {counted(len(rows), 'row')} that seem to be totals of other rows, at the positions "
        f"{listed(rows.tolist())} (from 0). Drop them, or models learn from them as from any row.",
    )


def _labels(texts: pd.DataFrame, levels: Collection[str]) -> pd.Series:
    """Return each row's first text that reads like the label of a total."""
    labels = pd.Series(None, texts.index, dtype=object)
    columns = [
        c.astype(TEXT) for _, c in texts.items() if infer_dtype(c) in ("string", "mixed-integer")
    ]
    if not columns:
        return labels
    values = pd.concat([column.drop_duplicates() for column in columns])
    values = values[values.str.len() < LONGEST_LABEL]
    found = set(values[values.str.contains(f"{_ENDS}|{_STARTS}", case=False)]).difference(levels)
    for column in columns if found else ():
        labels = labels.where(labels.notna(), column.where(column.isin(found)).astype(object))
    return labels


def _lacks_text(texts: pd.DataFrame) -> np.ndarray:
    """Mark the few rows with no text where nearly all have some, as a total with no label."""
    if not 0 < len(texts) <= ROWS_GLANCED:
        return np.zeros(len(texts), bool)
    gaps = texts.isna().to_numpy()
    lacking = gaps[:, gaps.mean(axis=0) <= 1 / 3].any(axis=1)
    return lacking & (lacking.mean() <= 1 / 3)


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


def _add_up(
    values: np.ndarray, labelled: np.ndarray, bare: np.ndarray, left_out: np.ndarray
) -> np.ndarray:
    """Mark the suspects that sum the rows above them, from the top or from an earlier total."""
    present = np.isfinite(values) & ~left_out[:, None]
    zero = np.zeros((1, values.shape[1]))
    sums = np.vstack([zero, np.where(present, values, 0).cumsum(axis=0)])
    counts = np.vstack([zero, present.cumsum(axis=0)])
    # Most rows with a gap are turned away at once: a sum is no smaller than its last two terms.
    smaller = values < np.fmax(np.roll(values, 1, axis=0), np.roll(values, 2, axis=0))
    bare = bare & ~(smaller & ~(values < 0).any(axis=0)).any(axis=1)
    found, starts = np.zeros(len(values), bool), [0]
    for row in np.flatnonzero(labelled | bare):
        since = [0, *starts[-BLOCKS_TRIED:]]
        block = sums[row] - sums[since], counts[row] - counts[since]
        found[row] = _is_sum(values[row], *block, labelled[row])
        if found[row] or labelled[row]:
            starts.append(row + 1)
    return found


def _is_sum(row: np.ndarray, sums: np.ndarray, counts: np.ndarray, is_labelled: bool) -> bool:
    """Compare a row with each block above it. The more digits agree, the less else has to."""
    filled = np.isfinite(row) & (row != 0)
    row, sums, counts = row[filled], sums[:, filled], counts[:, filled]
    if not (np.abs(sums - row) <= 0.01 * np.abs(row)).any() and not is_labelled:
        return False
    written = [np.format_float_positional(float(f"{value:.10g}"), trim="-") for value in row]
    steps = np.array([10.0 ** -len(text.partition(".")[2]) for text in written])
    digits = np.array([len(text.replace(".", "").strip("-0")) for text in written])
    # A sheet adds unrounded figures, and shows rounded ones.
    slack = np.minimum(steps * np.sqrt(counts) * (is_labelled + 1e-6), 1e-3 * np.abs(row))
    agree = np.abs(sums - row) <= np.maximum(slack, 1e-9 * np.abs(row))
    if is_labelled:
        agree |= (np.abs(sums / np.maximum(counts, 1) - row) <= steps / 2) & (digits > 2)
    agree &= counts > 1
    most, sure = agree.sum(axis=1), (agree * digits).sum(axis=1)
    if is_labelled:
        return bool(((most > 0) & (2 * most >= len(row)) | (sure >= 4)).any())
    return bool(((most == len(row)) & (sure >= 5)).any())
