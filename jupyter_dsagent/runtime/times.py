"""The order in time of a table's rows."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from pandas.api.types import is_datetime64_any_dtype, is_numeric_dtype, is_timedelta64_dtype

from .coercion import plain_values, to_text
from .errors import DSAgentError
from .parsing import gaps
from .parsing.characters import narrow
from .parsing.dates import date_readings


def time_ranks(frame: pd.DataFrame, columns: Sequence[str]) -> np.ndarray:
    """Number the distinct times from 0, earliest first. A row with no time gets -1."""
    ranks = np.zeros(len(frame), dtype=np.int64)
    missing = np.zeros(len(frame), dtype=bool)
    for column in columns:
        codes, moments = pd.factorize(as_time(frame[column]), sort=True)
        missing |= codes < 0
        ranks = pd.factorize(ranks * (len(moments) + 1) + codes + 1, sort=True)[0]
    ranks[~missing] = pd.factorize(ranks[~missing], sort=True)[0]
    ranks[missing] = -1
    return ranks


def as_time(values: pd.Series) -> pd.Series:
    """Return a column as numbers or dates, so that sorting it gives the order in time."""
    if is_numeric_dtype(values) or is_datetime64_any_dtype(values) or is_timedelta64_dtype(values):
        return values
    codes, uniques = pd.factorize(to_text(plain_values(values)))
    texts = pd.Series([narrow(text).strip() for text in uniques], dtype=object)
    texts = texts[~texts.str.casefold().isin(gaps.AMONG_NUMBERS)]
    numbers = pd.to_numeric(texts, errors="coerce")
    moments = numbers if numbers.notna().all() else _dates(texts, values.name)
    return moments.reindex(codes).set_axis(values.index)


def _dates(texts: pd.Series, column: object) -> pd.Series:
    """Parse distinct dates, refusing those whose order depends on how they are read."""
    complete = [dates.dt.tz_localize("UTC") for dates in date_readings(texts)]
    if (unread := texts[complete[0].isna()]).size:
        raise DSAgentError(
            f"The time column {column!r} holds {unread.iloc[0]!r}, which is not a number or a date "
            "spelled like the others. Convert the column to numbers or with pd.to_datetime first."
        )
    if all(dates.rank().equals(complete[0].rank()) for dates in complete):
        return complete[0]
    raise DSAgentError(
        f"The dates in {column!r}, such as {texts.iloc[0]!r}, can be read day first or month "
        "first, in different orders. Convert the column with pd.to_datetime(..., dayfirst=...)."
    )
