"""The evenly spaced times of a forecast, numbered by whole steps."""

import datetime as dt
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..errors import DSAgentError
from .times import CODES, Form, Parts, moments

Spacing = str | int | float

SPACING = re.compile(r"([1-9]\d*)?(s|min|h|D|B|W|SM|M|Q|Y)")
DAY = 86_400
SECONDS = {"s": 1, "min": 60, "h": 3_600, "D": DAY, "W": 7 * DAY}
MONTHS = {"M": 1, "Q": 3, "Y": 12}
NOUNS = {"s": "second", "min": "minute", "h": "hour", "D": "day", "B": "business day"}
NOUNS |= {"W": "week", "SM": "half-month", "M": "month", "Q": "quarter", "Y": "year"}
EPOCH = np.datetime64("1970-01-01")
MONTH_END = 31
ROUNDING = 1e-6  # of a step, by which a time such as 1949.083333333 may fall short of it


def parse_spacing(spacing: str) -> tuple[int, str]:
    if not (match := SPACING.fullmatch(spacing)):
        raise DSAgentError(
            f"The spacing {spacing!r} is not known. Give one of {', '.join(NOUNS)}, with a count "
            "in front if need be, as in '15min' or '2W'."
        )
    return int(match[1] or 1), match[2]


@dataclass(frozen=True)
class Grid:
    """Times one `spacing` apart. A time between two of them belongs to the earlier.

    phase: where the grid lies, in its own unit: seconds, business days, `parts` or numbers.
    days: the day of the month of monthly times, or the two of half-months. 31 is the last.
    zone: steps shorter than a day are counted in elapsed time, and longer ones by its clock.
    by_clock: short steps follow the clock too, as do readings at 6:00 and 18:00 all year.
    """

    columns: tuple[str, ...]
    spacing: Spacing
    form: Form = "date"
    phase: float = 0
    days: tuple[int, ...] = (1,)
    zone: dt.tzinfo | None = None
    period: str | None = None  # the frequency of a Period column
    day_first: bool | None = None  # of dates written as text
    by_clock: bool = False
    time_of_day: int = 0  # in seconds, where all of the table's days have the same
    weeks: range | None = None  # the numbers of each year's weeks, where they are not ISO's

    @property
    def unit(self) -> str | None:
        return parse_spacing(self.spacing)[1] if isinstance(self.spacing, str) else None

    @property
    def stride(self) -> float:
        """One step, in the grid's own unit."""
        if not isinstance(self.spacing, str):
            return self.spacing
        count, unit = parse_spacing(self.spacing)
        return count * (MONTHS if self.parts else SECONDS).get(unit, 1)

    @property
    def parts(self) -> Parts | None:
        """How months or years are cut, where steps follow the calendar and differ in length."""
        if self.unit == "W":
            return Parts.of_weeks(self.weeks) if self.weeks else None
        return Parts("M", self.days) if self.unit in (*MONTHS, "SM") else None

    @property
    def is_within_day(self) -> bool:
        return self.unit in SECONDS and not self.parts and self.stride < DAY

    @property
    def is_elapsed(self) -> bool:
        return self.is_within_day and not self.by_clock

    @property
    def seconds(self) -> float | None:
        """The usual length of a step, where times are dates."""
        if self.unit is None:
            return None
        if parts := self.parts:
            return self.stride * 365.25 * DAY / len(parts.days) / (12 if parts.period == "M" else 1)
        return self.stride * (1.4 * DAY if self.unit == "B" else 1)

    def steps(self, count: int) -> str:
        """Write "8 weeks" or "4 steps of 15 minutes"."""
        size, unit = parse_spacing(self.spacing) if isinstance(self.spacing, str) else (1, "")
        noun, plural = NOUNS.get(unit, "step"), "s" * (count != 1)
        return f"{count:,} " + (noun + plural if size == 1 else f"step{plural} of {size} {noun}s")

    def moments(self, times: pd.DataFrame) -> pd.Series:
        return moments(times, self.form, self.day_first, self.weeks)

    def local(self, frame: pd.DataFrame) -> pd.Series:
        """Return each row's number, or its date by the local clock, as `times` does for steps."""
        codes, distinct = distinct_rows(frame[list(self.columns)])
        times = self.moments(distinct)
        if self.unit and times.dt.tz:
            times = times.dt.tz_convert(self.zone or times.dt.tz).dt.tz_localize(None)
        return times.take(codes).set_axis(frame.index)

    def positions(self, frame: pd.DataFrame) -> np.ndarray:
        """Return each row's step, as a float that is NaN where the row has no time."""
        codes, distinct = distinct_rows(frame[list(self.columns)])
        counts = self.counts(self.moments(distinct))
        return np.floor((counts - self.phase) / self.stride + ROUNDING)[codes]

    def lie_between(self, frame: pd.DataFrame) -> np.ndarray:
        """Mark the rows whose time is no step's own. Any day may stand for its month or year."""
        codes, distinct = distinct_rows(frame[list(self.columns)])
        times = self.moments(distinct)
        steps = (self.counts(times) - self.phase) / self.stride
        between = (np.abs(steps - steps.round()) > ROUNDING) & (self.unit not in MONTHS)
        if self.unit == "B":
            between |= (self._plain(times).dt.day_of_week >= 5).to_numpy()
        return between[codes]

    def counts(self, times: pd.Series) -> np.ndarray:
        """Return dates or numbers in the grid's own unit."""
        if self.unit is None:
            return times.to_numpy(dtype=float, na_value=np.nan)
        dates = self._plain(times).to_numpy()
        known = ~np.isnat(dates)
        counts = np.full(len(dates), np.nan)
        if self.unit == "B":
            days = dates[known].astype("datetime64[D]")
            counts[known] = np.busday_count(EPOCH, np.busday_offset(days, 0, roll="backward"))
        elif self.parts and self.unit not in MONTHS:
            counts[known] = self.parts.counts(dates[known])
        else:
            resolution = "M" if self.unit in MONTHS else "s" if self.is_within_day else "D"
            whole = dates[known].astype(f"datetime64[{resolution}]").astype(np.int64)
            counts[known] = whole * DAY if resolution == "D" else whole
        return counts

    def times(self, positions: np.ndarray) -> pd.Index:
        """Return the numbers, or the dates by the local clock, of these steps."""
        times = self._zoned(positions)
        return times.tz_localize(None) if self.unit else times

    def written(self, positions: np.ndarray) -> dict[str, Any]:
        """Return the time columns for these steps, as the table writes them."""
        times = self._zoned(positions, self.time_of_day)
        if self.form == "period":
            times = times.to_period(self.period)
        elif self.form == "year-day":
            times = times.strftime("%Y%m%d").astype(np.int64)
        elif self.form in CODES:
            year, part = (np.asarray(each, dtype=np.int64) for each in self._year_and_part(times))
            if len(self.columns) == 2:
                return dict(zip(self.columns, (year, part), strict=True))
            times = 100 * year + part
        return {self.columns[0]: times}

    def label(self, position: int) -> str:
        times = self.times(np.array([position]))
        if self.weeks:
            return "week {1[0]} of {0[0]}".format(*self._year_and_part(times))
        return str(times[0]).removesuffix("" if self.is_within_day else " 00:00:00")

    def _year_and_part(self, times: pd.Index) -> tuple[Any, Any]:
        if self.weeks:
            counts = Parts.of_weeks(self.weeks).counts(times.to_numpy())
            return times.year, counts % len(self.weeks) + self.weeks[0]
        weeks = times.isocalendar()
        return (weeks.year, weeks.week) if self.form == "year-week" else (times.year, times.month)

    def _plain(self, times: pd.Series) -> pd.Series:
        if self.zone is None:
            return times.dt.tz_localize(None)
        if times.dt.tz is None:
            if not self.is_elapsed:
                return times
            times = times.dt.tz_localize(self.zone, ambiguous="NaT", nonexistent="NaT")
        return times.dt.tz_convert("UTC" if self.is_elapsed else self.zone).dt.tz_localize(None)

    def _zoned(self, positions: np.ndarray, seconds: int = 0) -> pd.Index:
        counts = np.asarray(positions) * self.stride + self.phase
        if self.unit is None:
            is_whole = self.stride % 1 == 0 and self.phase % 1 == 0
            return pd.Index(counts.astype(np.int64) if is_whole else counts.round(9))
        counts = counts.astype(np.int64)
        if self.unit == "B":
            dates = np.busday_offset(EPOCH, counts)
        elif self.parts:
            dates = self.parts.dates(counts)
        else:
            dates = counts.astype("datetime64[s]")
        times = pd.DatetimeIndex(dates.astype("datetime64[us]") + np.timedelta64(seconds, "s"))
        if self.zone is None:
            return times
        if self.is_elapsed:
            return times.tz_localize("UTC").tz_convert(self.zone)
        return times.tz_localize(self.zone, ambiguous=True, nonexistent="shift_forward")


def distinct_rows(times: pd.DataFrame) -> tuple[np.ndarray, pd.DataFrame]:
    """Number the rows by their values, and return the first row of each number."""
    codes = pd.factorize(times.iloc[:, 0], use_na_sentinel=False)[0]
    for _, column in times.iloc[:, 1:].items():
        own, values = pd.factorize(column, use_na_sentinel=False)
        codes = pd.factorize(codes * len(values) + own)[0]
    firsts = pd.Series(codes).drop_duplicates().index
    return codes, times.iloc[firsts].reset_index(drop=True)
