"""Any table as a pandas frame, and its columns by name."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from .errors import DSAgentError, listed
from .parsing.characters import folded

DECIMAL = "decimal"  # the key of `DataFrame.attrs` under which a file's decimal comma travels


def column_name(label: object) -> str:
    """Return the name under which a column label of any type is known."""
    if not isinstance(label, tuple):
        return str(label)
    return "_".join(part for part in map(str, label) if part and not part.startswith("Unnamed: "))


def find_column(label: object, columns: Iterable[str]) -> str | None:
    """Return the column that a label names, allowing for other spaces and line breaks."""
    name, names = column_name(label), list(columns)
    if name in names:
        return name
    padded = [other for other in names if other.split() == name.split()]
    return padded[0] if len(padded) == 1 else None


def matched_columns(names: Iterable[str], columns: Iterable[str]) -> dict[str, str]:
    """Find known names among the columns of new rows, in any case and padding.

    A name that two columns could stand for, or two names for one column, matches nothing.
    """
    names, present = list(names), set(columns)
    found = {name: name for name in names if name in present}
    for key in (str.strip, _loosely):
        if len(found) == len(names):
            break
        wanted = _by_unique_key([name for name in names if name not in found], key)
        offered = _by_unique_key(present - set(found.values()), key)
        found |= {name: offered[k] for k, name in wanted.items() if k in offered}
    return found


def twins_among(names: Iterable[str]) -> tuple[str, ...]:
    """Return the names that `matched_columns` could take for another of them."""
    names = list(dict.fromkeys(names))
    unique = set(_by_unique_key(names, _loosely).values())
    return tuple(name for name in names if name not in unique)


def _loosely(name: str) -> str:
    return folded(name.replace("_", " "))


def _by_unique_key(names: Iterable[str], key: Callable[[str], str]) -> dict[str, str]:
    keys = {name: key(name) for name in names}
    counts = Counter(keys.values())
    return {k: name for name, k in keys.items() if counts[k] == 1}


def as_frame(data: Any) -> pd.DataFrame:
    """Return a pandas frame with unique string column names, leaving `data` as it is.

    Takes a pandas, Polars or Arrow table, an array, a dict of columns, or a list of rows.
    """
    frame = _to_pandas(data).copy(deep=False)
    names = [column_name(label) for label in frame.columns]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise DSAgentError(
            f"More than one column is named {listed(repeated)}. Rename or drop the repeats."
        )
    frame.columns = pd.Index(names)
    return frame


def _to_pandas(data: Any) -> pd.DataFrame:
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, pd.Series):
        return data.to_frame()
    if hasattr(data, "collect_schema") and hasattr(data, "collect"):
        data = data.collect()
    if hasattr(data, "to_pandas"):
        return _to_pandas(data.to_pandas())
    if hasattr(data, "toarray"):
        data = data.toarray()
    if isinstance(data, Mapping) and data and not any(map(types.is_list_like, data.values())):
        data = [data]
    if not isinstance(data, Mapping | list | tuple) and not hasattr(data, "__array__"):
        raise DSAgentError(
            f"Expected a table, but got {type(data).__name__}. "
            "Pass a pandas, Polars or Arrow table, an array, or a dict of columns."
        )
    try:
        return pd.DataFrame(data if isinstance(data, Mapping | list | tuple) else np.asarray(data))
    except (ValueError, TypeError) as error:
        raise DSAgentError(f"This {type(data).__name__} is not a table: {error}.") from error
