"""Tables with a column for each series or for each time, or with those in the index."""

from collections.abc import Collection, Iterable, Sequence

import pandas as pd

from ..errors import DSAgentError
from ..frames import column_name

# The names of columns that the table holds without a name.
TIME, SERIES, VALUE = "time", "series", "value"
LABEL_FORMATS = (
    "ISO8601",
    "%b %Y",
    "%B %Y",
    "%b-%y",
    "%b-%Y",
    "%m/%Y",
    "%m/%d/%Y",
    "%m/%d/%y",
    "%d/%m/%Y",
    "%d.%m.%Y",
    "%Y_%m",
    "%YM%m",
)


def index_columns(frame: pd.DataFrame, time: str = TIME) -> dict[str, pd.Index]:
    """Return the levels of the index that no column is named like. Unnamed dates are `time`."""
    levels = [frame.index.get_level_values(n) for n in range(frame.index.nlevels)]
    found: dict[str, pd.Index] = {}
    for level in levels:
        if level.name is not None:
            found[column_name(level.name)] = level
        elif isinstance(level, pd.DatetimeIndex | pd.PeriodIndex):
            found[time] = level
        elif len(levels) > 1:
            found[SERIES + "_" * sum(name.startswith(SERIES) for name in found)] = level
    return {name: level for name, level in found.items() if name not in frame}


def with_index(frame: pd.DataFrame, wanted: Collection[str], time: str = TIME) -> pd.DataFrame:
    """Return the frame with these levels of its index as columns."""
    levels = {n: level for n, level in index_columns(frame, time).items() if n in wanted}
    if not levels:
        return frame
    return pd.concat([pd.DataFrame(levels), frame.reset_index(drop=True)], axis=1)


def time_labels(columns: Iterable[str]) -> pd.Series:
    """Return the time that each column is named after, for those that are."""
    names = pd.Series(list(columns), index=list(columns), dtype="string").str.strip()
    years = names[names.str.fullmatch(r"(?:19|20)\d\d(?:0[1-9]|1[0-2])?")].astype(int)
    dates = (pd.to_datetime(names, format=f, errors="coerce").dropna() for f in LABEL_FORMATS)
    return max((years, *dates), key=len)


def stacked(
    frame: pd.DataFrame,
    wide: str,
    target: str,
    time: str,
    series: Sequence[str],
    others: Iterable[str],
) -> pd.DataFrame:
    """Return a row for each series and time. `others` are columns that are no series."""
    if wide == "times":
        labels, name = time_labels(frame.columns), time
    else:
        columns = [column for column in frame if column not in {time, *others}]
        labels, name = pd.Series(columns, index=columns), series[0]
    kept = [column for column in frame if column not in labels.index]
    if labels.empty or {name, target} & set(frame):
        raise DSAgentError(
            f"`wide` asks to stack a column for each of the {wide} into new columns {name!r} and "
            f"{target!r}, and this table is not of that shape. Remove `wide`, or change the names."
        )
    long = frame.melt(kept, list(labels.index), name, target)
    return long.assign(**{name: long[name].map(labels)})
