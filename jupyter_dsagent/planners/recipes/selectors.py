"""Name many columns by a rule, so that a cell for a wide table stays short."""

import re
from collections.abc import Iterator

import pandas as pd
from pandas.api.types import is_datetime64_any_dtype, is_numeric_dtype

LONGEST_LIST = 20
MOST_STEMS = 5


def selector(names: list[str], frame: pd.DataFrame | None) -> str:
    """Return source for a list of exactly these columns of `X`: a rule if the list is long."""
    if len(names) <= LONGEST_LIST or frame is None:
        return repr(names)
    wanted = set(names)
    options = [repr(names)]
    for rule, chosen in _rules(wanted, frame):
        extra = [name for name in chosen if name not in wanted]
        if len(chosen) - len(extra) == len(wanted):
            options.append(f"list({rule}.columns.drop({extra!r}))" if extra else f"list({rule})")
    return min(options, key=len)


def _rules(wanted: set[str], frame: pd.DataFrame) -> Iterator[tuple[str, list[str]]]:
    """Yield source for a sub-frame, and its columns.

    Feature plans stack, so each rule must leave out whatever an earlier plan has appended.
    """
    stems = sorted({r"\d+".join(map(re.escape, re.split(r"\d+", name))) for name in wanted})
    if len(stems) <= MOST_STEMS:
        pattern = f"^({'|'.join(stems)})$"
        quoted = f"r{pattern!r}".replace("\\\\", "\\")
        plain = pattern.isprintable() and not set(pattern) & set("'\"") and "\\\\" not in pattern
        yield (
            f"X.filter(regex={quoted if plain else repr(pattern)})",
            [name for name in frame.columns if re.search(pattern, name)],
        )
    first, *_, last = (name for name in frame.columns if name in wanted)
    span, dtypes = f"X.loc[:, {first!r}:{last!r}]", frame.dtypes.loc[first:last]
    numbers = dtypes.map(is_numeric_dtype).astype(bool)
    dates = dtypes.map(is_datetime64_any_dtype).astype(bool)
    yield span, list(dtypes.index)
    yield f"{span}.select_dtypes('number')", list(dtypes.index[numbers])
    yield (
        f"{span}.select_dtypes(exclude=['number', 'datetime'])",
        list(dtypes.index[~numbers & ~dates]),
    )
