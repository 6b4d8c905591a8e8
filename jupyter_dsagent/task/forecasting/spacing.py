"""Find the grid that a table's times lie on, and its seasons."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pandas as pd
from pandas.api.types import is_datetime64_any_dtype

from ...runtime.coercion import plain_values, type_of
from ...runtime.errors import DSAgentError, listed
from ...runtime.forecasting.grid import DAY, MONTH_END, MONTHS, Grid, Spacing, distinct_rows
from ...runtime.forecasting.times import WEEK_TEXT, Form, Parts, codes_of, moments
from ...runtime.parsing.dates import DateForm, date_form
from ..checks.signal import name_words
from ..findings import flag

# Times are evenly spaced if this share of the intervals between them are whole steps.
REGULAR = 0.9
WEEK, YEAR = 7 * DAY, 365.25 * DAY
# The seasons of times that are only numbered, by a word in the column's name.
NUMBERED_SEASONS = {"hour": (24, 168), "day": (7,), "week": (52,), "month": (12,), "quarter": (4,)}
LONGEST_SEASON = 700


class Irregular(DSAgentError):
    """The times have no spacing of their own."""


def grid_of(frame: pd.DataFrame, columns: Sequence[str], spacing: Spacing | None = None) -> Grid:
    """Return the grid of the time columns: with this spacing, or else with their own."""
    distinct = distinct_rows(frame[list(columns)])[1].dropna()
    if len(distinct) < 3:
        raise DSAgentError(
            f"{listed(columns)} holds fewer than three times. Add rows, or name another column."
        )
    form = _form(distinct)
    written = written_form(distinct.iloc[:, 0])
    day_first = written.day_first if written else None
    weeks = _own_weeks(codes_of(distinct)) if form == "year-week" else None
    times = moments(distinct, form, day_first, weeks).dropna().drop_duplicates().sort_values()
    if len(times) < max(len(distinct) / 2 if form != "date" or not written else 0, 3):
        raise DSAgentError(
            f"{listed(columns)} holds {distinct.iloc[0, -1]!r} and the like, which are not times. "
            "Name another column, or convert it with pd.to_datetime."
        )
    zone = None if form == "number" else times.dt.tz
    if spacing is None and weeks:
        counts = Parts.of_weeks(weeks).counts(times.to_numpy())
        spacing = _spelled(int(np.gcd.reduce(np.diff(counts))), {"W": 1})
    elif spacing is None:
        spacing = _number_spacing(times) if form == "number" else _date_spacing(times, columns)
    elif isinstance(spacing, str) == (form == "number"):
        held, example = ("numbers", 1) if form == "number" else ("dates", "W")
        raise DSAgentError(
            f"{listed(columns)} holds {held}, which the spacing {spacing!r} does not suit. Give "
            f"one such as {example!r}."
        )
    period = distinct.iloc[:, 0].array.freqstr if form == "period" else None
    grid = Grid(tuple(columns), spacing, form, zone=zone, period=period, day_first=day_first)
    if form != "number":
        days = _halves(times) or (1, 16) if grid.unit == "SM" else grid.days
        grid = _with_clock(replace(grid, days=days, weeks=weeks), times)
    counts = grid.counts(times)
    phase, share = _commonest(counts % grid.stride)
    if grid.unit in MONTHS:
        is_end = (times.dt.days_in_month - times.dt.day <= 3).all() and times.dt.day.nunique() > 1
        day, days_share = _commonest(times.dt.day.to_numpy())
        day = MONTH_END if is_end or times.dt.is_month_end.all() else day * (days_share > 0.5) or 1
        return replace(grid, phase=phase if share > 0.5 else 0, days=(int(day),))
    if share <= 0.5 and grid.stride % 1:
        # Rounding keeps the remainders of fractions from being equal.
        phase = float(counts.min() % grid.stride)
    elif share <= 0.5:
        # Finer times are gathered into steps, the last of which should be whole.
        phase = (counts.max() + DAY) % grid.stride if grid.unit in ("D", "W") and not weeks else 0
    return replace(grid, phase=phase)


def written_form(times: pd.Series) -> DateForm | None:
    """Return how a column of distinct texts writes its dates."""
    if type_of(times) != "text":
        return None
    return date_form(dict.fromkeys(times.dropna().astype(str).str.strip(), 1))


def seasons_of(grid: Grid, length: float, horizon: int) -> tuple[int, ...]:
    """Return the cycles of the calendar, in steps, that series of this length have gone through."""
    if grid.seconds is None:
        words = {word.removesuffix("s") for word in name_words(grid.columns[-1])}
        cycles = next((steps for word, steps in NUMBERED_SEASONS.items() if word in words), ())
        usual = [cycle / grid.stride for cycle in cycles]
    else:
        # A year of days is 52 weeks, so that weekdays line up.
        year = 52 * WEEK if grid.seconds <= 4 * WEEK and not grid.parts else YEAR
        usual = [cycle / grid.seconds for cycle in (DAY, WEEK, year)]
        usual = usual[grid.unit == "B" :]
    whole = [round(steps) for steps in usual if steps > 1.5 and abs(steps - round(steps)) < 0.01]
    seasons = [steps for steps in whole if steps + min(horizon, steps / 4) < length]
    return tuple(steps for i, steps in enumerate(seasons) if not i or steps <= LONGEST_SEASON)


def _with_clock(grid: Grid, times: pd.Series) -> Grid:
    """Keep the time of day that long steps share, and see whether short ones follow the clock."""
    if grid.is_within_day:
        both = grid, replace(grid, by_clock=True)
        return max(both, key=lambda each: _commonest(each.counts(times) % each.stride)[1])
    local = times.dt.tz_localize(None)
    seconds, share = _commonest((local - local.dt.normalize()).dt.total_seconds().to_numpy())
    return replace(grid, time_of_day=int(seconds) if share >= REGULAR else 0)


def _form(times: pd.DataFrame) -> Form:
    values = times.iloc[:, -1]
    if times.shape[1] == 1 and isinstance(values.dtype, pd.PeriodDtype):
        return "period"
    if times.shape[1] == 1 and is_datetime64_any_dtype(values):
        return "date"
    numbers = times.apply(lambda column: pd.to_numeric(_texts(column), errors="coerce"))
    if times.shape[1] > 1:
        return _pair_form(numbers.astype(float))
    if _texts(values).str.match(WEEK_TEXT).all():
        return "year-week"
    if (codes := numbers.iloc[:, 0]).isna().mean() > 0.5:
        return "date"
    if (codes % 1 == 0).all() and (codes % 100 <= 53).all():
        if codes.between(1800_01_01, 2200_12_31).all() and (codes % 100 > 0).all():
            return "year-day"
        if codes.between(1800_00, 2200_53).all() and _are_weeks(codes % 100, values.name):
            return "year-week"
        if codes.between(1800_01, 2200_12).all() and (codes % 100 > 0).all():
            return "year-month"
    return "number"


def _pair_form(numbers: pd.DataFrame) -> Form:
    year, part = numbers.iloc[:, 0], numbers.iloc[:, -1]
    is_pair = numbers.shape[1] == 2 and year.between(1800, 2200).all() and part.between(0, 53).all()
    if not is_pair or not {"week", "wk", "month", "mo"} & set(name_words(str(part.name))):
        raise DSAgentError(
            "A forecast's time is one column, or a year and then its numbered month or week. Join "
            f"{listed(numbers.columns)} into one column, as with pd.to_datetime."
        )
    return "year-week" if _are_weeks(part, part.name) else "year-month"


def _are_weeks(parts: pd.Series, name: object) -> bool:
    return bool(parts.max() > 12 or "week" in str(name).casefold())


def _own_weeks(codes: pd.Series) -> range | None:
    """Return the numbers of a year's weeks, unless they are ISO weeks.

    Those start at 1, and reach 53 in just the years whose 28 December lies in such a week.
    """
    years, numbers = np.divmod(codes.dropna().astype(int), 100)
    lasts = years.map(lambda year: dt.date(year, 12, 28).isocalendar().week)
    are_ended = (lasts == 53) & (years < years.max())
    skips = (numbers[are_ended] == 52).any() and not (numbers == 53).any()
    if numbers.between(1, lasts).all() and not skips:
        return None
    return range(min(numbers.min(), 1), max(numbers.max(), 52) + 1)


def _halves(times: pd.Series) -> tuple[int, ...] | None:
    """Return the two days of the month that all times fall on, if they are half a month apart."""
    days = times.dt.day.mask(times.dt.is_month_end, MONTH_END)
    first, second = int(days.min()), int(days.max())
    return (first, second) if days.nunique() == 2 and 14 <= second - first <= 16 else None


def _texts(column: pd.Series) -> pd.Series:
    return plain_values(column).astype("string")


def _number_spacing(times: pd.Series) -> Spacing:
    gaps = np.diff(times.to_numpy(dtype=float))
    step = _commonest(gaps.round(9))[0]
    # A twelfth of a year, cut to nine places, would drift off the months.
    if abs((fraction := float(Fraction(step).limit_denominator(1_000))) - step) < 1e-9:
        step = fraction
    if np.mean(np.abs(gaps / step - np.round(gaps / step)) < 1e-6) < REGULAR:
        if (gaps % 1).any():
            raise _irregular([str(times.name)], 1)
        step = np.gcd.reduce(gaps.astype(np.int64))
    return int(step) if step % 1 == 0 else float(step)


def _date_spacing(times: pd.Series, columns: Sequence[str]) -> str:
    local = times.dt.tz_localize(None)
    gaps = times.diff().dt.total_seconds().to_numpy()[1:]
    step = _commonest(gaps)[0]
    if local.dt.normalize().duplicated().mean() > 1 - REGULAR:
        if step % 1 or np.mean(gaps % step == 0) < REGULAR:
            raise _irregular(columns, "D")
        return _spelled(int(step), {"h": 3_600, "min": 60, "s": 1})
    days = local.dt.normalize().drop_duplicates().diff().dt.days.to_numpy()[1:].astype(np.int64)
    months = np.diff(12 * local.dt.year + local.dt.month)
    if _halves(times) and np.mean(months == 0) > 0.25:
        return "SM"
    if np.mean(months > 0) >= REGULAR and np.median(days) >= 28 and (days % 7).any():
        return _spelled(int(np.gcd.reduce(months)), {"Y": 12, "Q": 3, "M": 1})
    step = int(_commonest(days)[0])
    if step > 1 and np.mean(days % step == 0) >= REGULAR:
        return _spelled(step, {"W": 7, "D": 1})
    return "B" if days.sum() >= 14 and (local.dt.day_of_week < 5).all() else "D"


def _spelled(size: int, units: dict[str, int]) -> str:
    unit = next(unit for unit, length in units.items() if size % length == 0)
    return unit if size == units[unit] else f"{size // units[unit]}{unit}"


def _commonest(values: np.ndarray) -> tuple[float, float]:
    distinct, counts = np.unique(values, return_counts=True)
    return float(distinct[counts.argmax()]), float(counts.max() / len(values))


def _irregular(columns: Sequence[str], example: object) -> Irregular:
    return Irregular(
        f"The times in {listed(columns)} are not evenly spaced. Say what one step is, as in "
        f"{flag('spacing', example)}, and the rows of each step are taken together."
    )
