"""Notice text that a preprocess plan should convert to numbers or dates, and turns into gaps."""

import warnings
from collections.abc import Iterable

import pandas as pd

from .coercion import TEXT
from .errors import LostValues, PredictionNote
from .parsing import gaps

VALUES_KEPT = 50

# Each converted column, with the commonest of its training values that became gaps.
Unread = tuple[tuple[str, tuple[str, ...]], ...]


def unread_in(X: pd.DataFrame, converted: pd.DataFrame) -> Unread:
    texts = X.columns[X.dtypes == TEXT].intersection(converted.columns)
    return tuple(
        (name, tuple(_lost(X[name], converted[name]).value_counts().index[:VALUES_KEPT]))
        for name in texts
        if converted[name].dtype.kind in "fM"
    )


def warn_of_unread(
    plan: str, X: pd.DataFrame, converted: pd.DataFrame, folds: Iterable[Unread]
) -> None:
    """Warn of what is lost in new rows. A word that training lost too is one that models know."""
    known: dict[str, set[str]] = {}
    for name, values in (pair for fold in folds for pair in fold):
        known.setdefault(name, set()).update(values)
    for name in converted.columns.intersection(list(known)):
        lost = _lost(X[name], converted[name])
        if len(lost := lost[~lost.isin(known[name])]):
            warnings.warn(
                f"In {name!r}, {plan} cannot convert {len(lost):,} of {len(X):,} values, such as "
                f"{lost.iloc[0][:60]!r}, so they are treated as missing. Write them as the "
                "training rows do, or extend that plan.",
                # Where training had such words too, they are part of what the column holds.
                PredictionNote if known[name] else LostValues,
                stacklevel=4,
            )


def _lost(text: pd.Series, converted: pd.Series) -> pd.Series:
    words = text[converted.isna().to_numpy()].dropna().astype(TEXT).str.strip()
    return words[~words.str.lower().isin(gaps.AMONG_NUMBERS)]
