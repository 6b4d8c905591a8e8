"""Examples for cells, which get committed and shared: never a value that few rows hold."""

import datetime
import itertools
import re

import pandas as pd

COMMON = 10  # rows that must hold a value before it is nobody's own
SOME_DAY = datetime.datetime(2001, 2, 3, 4, 5, 6, tzinfo=datetime.UTC)


def example_of(values: pd.Series) -> str:
    """Return a value that many rows share, or else a made-up one in the shape of the first."""
    counts = values.value_counts(sort=False)
    common = counts.index[counts >= COMMON]
    return str(common[0]) if len(common) else made_up(str(values.dropna().iloc[0]))


def common_or_made_up(word: str, values: pd.Series) -> str:
    is_common = (values.astype(str).str.strip().str.lower() == word.lower()).sum() >= COMMON
    return word if is_common else made_up(word)


def other_digits(number: str) -> str:
    """Keep a number's marks and unit: "$83,412.55" becomes "$12,345.67"."""
    digits = itertools.cycle("1234567890")
    return re.sub(r"\d", lambda _: next(digits), number)


def made_up(value: str) -> str:
    """Keep only the shape: "Lind, Dr. Åsa 47" becomes "Xxxx, Xx. Xxx 99"."""
    letters = re.sub(r"[^\W\d_]", lambda letter: "X" if letter[0].isupper() else "x", value)
    return re.sub(r"\d", "9", letters)
