"""Columns whose cells hold arrays, lists or dicts, which reach plans as their text."""

import re

import pandas as pd

from .profile import Profile

# The digits of "np.float32(0.5)" that follow a letter are no number.
NUMBER = r"(?<![\w.])(?:-?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|nan|None|null)"
BRACKETED = re.compile(r"\s*(?:\[.*\]|\(.*\)|\{.*\})\s*", re.DOTALL)
BETWEEN_NUMBERS = re.compile(rf"{NUMBER}|np\.\w+|[][(){{}},;\s]")
# With fewer distinct values, a column serves as a category.
FEWEST_VALUES = 20
VALUES_READ = 50


def nested_columns(frame: pd.DataFrame, profile: Profile) -> dict[str, int]:
    """Return such columns, each with the length of its arrays of numbers, or 0 for all else."""
    found = {}
    for name in profile.names("category", "text", "identifier", storage="string"):
        column = profile[name]
        if column.distinct < FEWEST_VALUES or not BRACKETED.fullmatch(column.top[0][0]):
            continue
        values = frame[name].dropna()
        spread = values.iloc[:: len(values) // VALUES_READ + 1]
        texts = [t for t in spread if isinstance(t, str) and t.strip() not in column.placeholders]
        if texts and all(map(BRACKETED.fullmatch, texts)):
            found[name] = _length(texts)
    return found


def _length(texts: list[str]) -> int:
    if any(BETWEEN_NUMBERS.sub("", text) for text in texts):
        return 0
    lengths = {len(re.findall(NUMBER, text)) for text in texts} - {0}
    return lengths.pop() if len(lengths) == 1 else 0
