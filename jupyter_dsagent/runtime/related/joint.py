"""Keys of several columns, which links and look-ups treat as one column."""

from collections.abc import Iterable
from typing import Self

import numpy as np
import pandas as pd

from .keys import key_codes

BETWEEN = "\x1f"


class Joint(str):
    """The name of such a key, as a link spells it: (store, item)."""

    __slots__ = ("parts",)
    parts: tuple[str, ...]

    def __new__(cls, parts: Iterable[str]) -> Self:
        parts = tuple(parts)
        name = super().__new__(cls, f"({', '.join(parts)})")
        name.parts = parts
        return name

    def __reduce__(self) -> tuple[type[Self], tuple[tuple[str, ...]]]:
        return type(self), (self.parts,)


def key_name(parts: Iterable[str]) -> str:
    first, *rest = parts
    return Joint((first, *rest)) if rest else first


def parts_of(name: str) -> tuple[str, ...]:
    return getattr(name, "parts", (name,))


def key_column(frame: pd.DataFrame, name: str) -> pd.Series:
    parts = parts_of(name)
    return joined([frame[part] for part in parts]) if parts[1:] else frame[name]


def joined(columns: list[pd.Series]) -> pd.Series:
    """Spell each row's values as one key. A row that lacks one of them has none."""
    codes, keys = key_codes(columns[0])
    for more, others in map(key_codes, columns[1:]):
        is_whole, width = (codes >= 0) & (more >= 0), max(len(others), 1)
        numbers, pairs = pd.factorize((codes * width + more)[is_whole])
        keys = keys[pairs // width] + BETWEEN + others[pairs % width]
        codes = np.full(len(codes), -1)
        codes[is_whole] = numbers
    return pd.Series(pd.Categorical.from_codes(codes, keys), columns[0].index)
