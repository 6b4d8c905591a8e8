"""The ways to group rows: by a column, by a part of a string, or by two of those together."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations

import numpy as np
import pandas as pd

from jupyter_dsagent.planners.recipes.features.evidence import Evidence, levels
from jupyter_dsagent.planners.recipes.features.parts import string_parts
from jupyter_dsagent.planners.recipes.rendering import Code, code

MOST_COLUMNS = 40
MOST_PAIRED = 8
FEWEST_SHARING = 0.15  # of the rows, in a level with another row


@dataclass(frozen=True, eq=False)
class Key:
    """A grouping: source for its values in a cell, and its level on each row of the evidence."""

    name: str
    source: Code
    codes: np.ndarray
    column: str = ""  # that it is read from
    is_number: bool = False
    members: tuple["Key", ...] = ()  # of a pair

    @property
    def levels(self) -> int:
        return int(self.codes.max()) + 1

    @property
    def is_whole(self) -> bool:
        """Whether it is a column as it stands."""
        return self.name == self.column

    def refines(self, other: "Key") -> bool:
        """Say whether nearly every level of this key lies within one level of the other."""
        return len(pd.unique(self.codes * other.levels + other.codes)) <= 1.02 * self.levels


@lru_cache(maxsize=1)
def single_keys(seen: Evidence) -> list[Key]:
    """Return the groupings by one column, most important first, and then by one part."""
    repeated_ids = [name for name in seen.ids if name in seen.profile]
    names = [*seen.importance.index[:MOST_COLUMNS], *repeated_ids]
    keys = [
        Key(name, code("X[{}]", name), levels(seen.frame[name]), name, column.storage == "number")
        for name in names
        if (column := seen.profile[name]).role != "date"
    ]
    keys += [
        Key(part.name, part.text, levels(part.values), part.column) for part in string_parts(seen)
    ]
    return distinct(key for key in keys if _is_usable(key, seen))


def pair_keys(seen: Evidence) -> list[Key]:
    """Return the groupings by two of the most important columns that have few values."""
    coarse = [key for key in single_keys(seen) if key.levels <= len(key.codes) / 10]
    discrete = [key for key in coarse if not key.is_number or key.levels <= 30]
    pairs = [_pair(a, b) for a, b in combinations(discrete[:MOST_PAIRED], 2)]
    return [
        pair
        for pair in pairs
        if pair.levels > 1.2 * max(member.levels for member in pair.members)
        and _is_usable(pair, seen)
    ]


def distinct(keys: Iterable[Key]) -> list[Key]:
    """Leave out each key that groups the rows as an earlier one does."""
    kept: list[Key] = []
    for key in keys:
        alike = (old for old in kept if abs(old.levels - key.levels) <= 0.02 * key.levels)
        if not any(key.refines(old) for old in alike):
            kept.append(key)
    return kept


def _pair(first: Key, second: Key) -> Key:
    codes = levels(first.codes * second.levels + second.codes)
    # In the cell, `pair` gives the values under this key's name, which it makes of the sides'.
    source = code("pair(X[{}], X[{}])", first.name, second.name)
    return Key(f"{first.name}_and_{second.name}", source, codes, members=(first, second))


def _is_usable(key: Key, seen: Evidence) -> bool:
    sizes = np.bincount(key.codes)
    others = np.delete(sizes, sizes.argmax())  # the commonest level may be the gaps
    shared = others[others > 1].sum() >= max(FEWEST_SHARING * others.sum(), 10)
    if seen.task.group and seen.blocks is not None:
        shared = shared and not key.refines(Key("", key.source, seen.blocks))
    return shared and not any(_stands_in(key, seen, name) for name in _times(seen))


def _times(seen: Evidence) -> list[str]:
    return [*seen.clocks[:1], *seen.profile.names("date", storage="datetime")[:3]]


def _stands_in(key: Key, seen: Evidence, name: str) -> bool:
    """Say whether a key's levels are stretches of time, which new rows will not share."""
    moments = seen.frame[name].rank(na_option="bottom").to_numpy()
    means = np.bincount(key.codes, moments) / np.bincount(key.codes)
    within = ((moments - means[key.codes]) ** 2).sum() / (len(moments) - key.levels)
    if within >= 0.3 * moments.var():
        return False
    return name in seen.clocks or Key(name, key.source, levels(moments)).refines(key)
