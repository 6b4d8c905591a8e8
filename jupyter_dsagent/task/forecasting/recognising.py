"""Find the time and the series columns of a table that does not name them."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np
import pandas as pd
from pandas.api.types import is_datetime64_any_dtype, is_float_dtype, is_hashable, is_numeric_dtype

from ...runtime.errors import DSAgentError, listed
from ...runtime.forecasting.grid import distinct_rows
from ...runtime.forecasting.wide import index_columns, with_index
from ...runtime.labels import clean_numbers
from ..checks.signal import name_words
from ..findings import Finding, flag
from ..task import Task
from .layout import RARE_REPEATS
from .spacing import grid_of, seasons_of

# Finest first.
TIME_WORDS = (
    "timestamp",
    "datetime",
    "date",
    "ds",
    "time",
    "period",
    "step",
    "t",
    "hour",
    "day",
    "week",
    "month",
    "yearmonth",
    "quarter",
    "year",
)
DATE_TEXT = r"\s*(?:\d{4}[-/. ]?[WQwq]?\d|\d\d?[-/. ]\w+[-/. ]\d\d|[A-Za-z]{3,9}[- ]\d\d)"
MOST_SERIES_COLUMNS = 4
MOST_CANDIDATES = 20
FEWEST_STEPS = 20
MANY_ROWS, MOST_ROWS = 50_000, 2_000_000  # of a table that is looked at unasked
# Series are evident when they fill this much of their grid, and a value resembles the one before.
FILLED, CARRIED_OVER = 0.7, 0.3


def time_columns(frame: pd.DataFrame, taken: Collection[str] = ()) -> Iterator[tuple[str, ...]]:
    """Yield what could be the time, likeliest first."""
    free = [name for name in frame if name not in taken]
    dates = [name for name in free if _holds_dates(frame[name])]
    yield from ((name,) for name in sorted(dates, key=lambda name: -frame[name].nunique()))
    named = {
        word: name
        for word in TIME_WORDS
        for name in reversed(free)
        if is_numeric_dtype(frame[name])
        and word in (words := name_words(name))
        and set(words) <= {*TIME_WORDS, "number", "num", "no", "nr", "index", "idx", "id"}
    }
    for part, most in (("week", 53), ("month", 12)):
        if {"year", part} <= named.keys() and frame[named[part]].max() <= most:
            yield named["year"], named[part]
    yield from ((name,) for name in dict.fromkeys(named.values()))


def series_columns(
    frame: pd.DataFrame, time: Sequence[str], taken: Collection[str]
) -> tuple[str, ...] | None:
    """Return the fewest columns that tell the rows of one time apart, or None if none do."""
    codes, rows = distinct_rows(frame[list(time)])[0], len(frame)
    candidates: dict[str, tuple[np.ndarray, int]] = {}
    for name in (name for name in frame if name not in {*time, *taken}):
        if codes.max() + 1 >= (1 - RARE_REPEATS) * rows or len(candidates) == MOST_CANDIDATES:
            break
        column = frame[name]
        if _could_name(column):
            own, values = pd.factorize(column, use_na_sentinel=False)
            if 1 < len(values) <= rows / 3:
                candidates[name] = own, len(values)
    chosen: list[str] = []
    while codes.max() + 1 < (1 - RARE_REPEATS) * rows:
        if not candidates or len(chosen) == MOST_SERIES_COLUMNS:
            return None
        joined = {n: pd.factorize(codes * size + own)[0] for n, (own, size) in candidates.items()}
        # Each value of a series column comes at most times, and that of a measurement at few.
        gains = {n: (each.max() + 1) ** 2 / candidates[n][1] for n, each in joined.items()}
        chosen.append(max(gains, key=gains.__getitem__))
        codes = joined[chosen[-1]]
        del candidates[chosen[-1]]
    if chosen and 3 * len(distinct_rows(frame[chosen])[1]) > rows:
        return None
    return tuple(name for name in frame if name in chosen)


def evident_series(
    frame: pd.DataFrame, target: str, time: Sequence[str] = ()
) -> tuple[tuple[str, ...], tuple[str, ...], int] | None:
    """Return the time, the series columns and a likely horizon, if the table is plainly series."""
    time = tuple(time) or next(time_columns(frame, [target]), ())
    if not time:
        return None
    codes = distinct_rows(frame[list(time)])[0]
    # The rows of some of the times show what tells series apart, and far sooner than all.
    some = frame[codes < FEWEST_STEPS] if len(frame) > MANY_ROWS else frame
    if codes.max() + 1 < FEWEST_STEPS or (series := series_columns(some, time, [target])) is None:
        return None
    try:
        grid = grid_of(frame, time)
        y = clean_numbers(frame[target]).to_numpy(dtype=float, na_value=np.nan)
    except DSAgentError:
        return None
    codes = distinct_rows(frame[list(series)])[0] if series else np.zeros_like(codes)
    rows = pd.DataFrame({"series": codes, "step": grid.positions(frame), "y": y}).dropna()
    groups = rows.sort_values("step").groupby("series")
    spans = groups["step"].max() - groups["step"].min() + 1
    if rows.empty or spans.mean() < FEWEST_STEPS or len(rows) < FILLED * spans.sum():
        return None
    seasons = seasons_of(grid, spans.median(), 1)
    if not any(rows["y"].corr(groups["y"].shift(lag)) > CARRIED_OVER for lag in (1, *seasons)):
        return None
    season = next((steps for steps in seasons if steps <= 24), 8)
    return time, series, min(season, int(spans.median() // 4))


def unasked_forecast(frame: pd.DataFrame, task: Task) -> Iterator[Finding]:
    """Tell of a table of series that is about to be treated as unrelated rows."""
    if task.kind != "regression" or len(task.target) != 1 or len(frame) > MOST_ROWS:
        return
    if found := evident_series(unindexed(frame), task.target[0], task.time):
        time, series, horizon = found
        flags = [flag("time", *time), *[flag("series", *series)] * bool(series)]
        line = " ".join(each.strip("`") for each in (*flags, flag("horizon", horizon)))
        what = f"a series in {listed(time)}" + (f" for each {listed(series)}" if series else "")
        yield Finding(
            "forecast",
            time[0],
            f"The rows are {what}, and no horizon was given, so this score is not that of a "
            f"forecast and may flatter. To forecast, add `{line}`.",
        )


def unindexed(frame: pd.DataFrame, named: Collection[object] = ()) -> pd.DataFrame:
    """Return the frame with its index as columns, unless that only numbers the rows."""
    levels, index = index_columns(frame), frame.index
    if index.nlevels == 1 and is_numeric_dtype(index) and index.is_unique:
        times = next(time_columns(pd.DataFrame(levels)), ())
        return with_index(frame, [*times, *map(str, named)])
    return with_index(frame, levels)


def _could_name(column: pd.Series) -> bool:
    """Fractions measure and do not name, and lists cannot be compared."""
    if is_float_dtype(column):
        return not (column.head(1000).dropna() % 1).any()
    return column.dtype != object or bool(column.map(is_hashable).all())


def _holds_dates(column: pd.Series) -> bool:
    if is_datetime64_any_dtype(column) or isinstance(column.dtype, pd.PeriodDtype):
        return True
    if is_numeric_dtype(column):
        return False
    texts = column.head(200).dropna().astype(str)
    if texts.empty or texts.str.match(DATE_TEXT).mean() < 0.9:
        return False
    try:
        return grid_of(column.to_frame(), [str(column.name)], "D").form != "number"
    except DSAgentError:
        return False
