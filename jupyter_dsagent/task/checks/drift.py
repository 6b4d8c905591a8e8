"""Columns whose values in new rows differ from those that the model learned from."""

import numpy as np
import pandas as pd

from ...runtime.errors import counted
from ...tables.profile import ColumnProfile, profile_table
from ..findings import Finding, percent
from .signal import as_numbers, shuffled_rows

MOST_ROWS = 10_000
MOST_CELLS = 2_000_000
FEWEST_ROWS = 20
MOST_REPORTED = 5
# A difference in share of this much, beyond what sampling explains, counts as drift.
SHIFT = 0.2


def drift_findings(train: pd.DataFrame, new: pd.DataFrame) -> list[Finding]:
    """Compare two frames that conform to one schema, and describe the largest shifts."""
    if len(new) < FEWEST_ROWS:
        return []
    profile = profile_table(train)
    most = int(np.clip(MOST_CELLS // train.shape[1], 500, MOST_ROWS))
    before, after = (rows.take(shuffled_rows(len(rows), most)) for rows in (train, new))
    noise = 2 * np.sqrt(1 / len(before) + 1 / len(after))
    shifts = []
    for name in profile.names("number", "category", "date"):
        both = as_numbers(pd.concat([before[name], after[name]]), profile[name])
        old, now = both[: len(before)], both[len(before) :]
        candidates = [_gaps(old, now), *_values(profile[name], old, now)]
        size, text = max(candidates)
        if size >= SHIFT + noise:
            shifts.append((size, name, text))
    shifts.sort(reverse=True)
    remedy = "Scores measured on the training rows may not hold there."
    findings = [
        Finding("drift", name, f"In the new rows, {name!r} {text}. {remedy}")
        for _, name, text in shifts[:MOST_REPORTED]
    ]
    if (hidden := len(shifts) - MOST_REPORTED) > 0:
        findings.append(
            Finding("drift", None, f"There is less drift in {counted(hidden, 'more column')}.")
        )
    return findings


def _gaps(old: np.ndarray, now: np.ndarray) -> tuple[float, str]:
    before, after = np.isnan(old).mean(), np.isnan(now).mean()
    return abs(after - before), f"is empty in {percent(after)}, against {percent(before)} before"


def _values(column: ColumnProfile, old: np.ndarray, now: np.ndarray) -> list[tuple[float, str]]:
    filled = min(np.mean(~np.isnan(old)), np.mean(~np.isnan(now)))
    old, now = np.sort(old[~np.isnan(old)]), np.sort(now[~np.isnan(now)])
    if min(len(old), len(now)) < FEWEST_ROWS:
        return []
    shifts = _levels(old, now) if column.role == "category" else _order(column, old, now)
    # Sparse columns have few rows to judge by, and matter to few.
    return [(size * np.sqrt(filled), text) for size, text in shifts]


def _order(column: ColumnProfile, old: np.ndarray, now: np.ndarray) -> list[tuple[float, str]]:
    """The Kolmogorov-Smirnov distance, with its direction."""
    points = np.concatenate([old, now])
    excess = np.searchsorted(old, points, "right") / len(old)
    excess -= np.searchsorted(now, points, "right") / len(now)
    size, is_higher = float(np.abs(excess).max()), excess.max() > -excess.min()
    if column.role != "date":
        medians = f"its median is {np.median(now):.4g}, against {np.median(old):.4g} before"
        return [(size, f"is {'higher' if is_higher else 'lower'}: {medians}")]
    beyond = np.mean(now > old[-1] if is_higher else now < old[0])
    way = "later" if is_higher else "earlier"
    text = f"is {way} than any training date in {percent(beyond)}" if beyond else f"is {way}"
    return [(size, text)]


def _levels(old: np.ndarray, now: np.ndarray) -> list[tuple[float, str]]:
    size = int(max(old[-1], now[-1])) + 1
    before, after = (np.bincount(codes.astype(int), minlength=size) for codes in (old, now))
    # By Good and Turing, new rows bring unseen levels as often as old rows are one of a kind.
    unseen, expected = after[before == 0].sum() / len(now), (before == 1).sum() / len(old)
    common = before + after >= 100
    moved = np.abs(before / len(old) - after / len(now))[common].sum() / 2
    return [
        (unseen - expected, f"holds a value not seen before in {percent(unseen)}"),
        (moved * (unseen < SHIFT), f"has another mix of values: {percent(moved)} have moved"),
    ]
