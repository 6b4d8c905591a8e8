"""Read the times of different tables onto one scale, so that "before" has one meaning."""

import datetime as dt
from dataclasses import dataclass

import numpy as np
import pandas as pd

from .. import coercion
from ..errors import DSAgentError
from ..parsing.dates import ZONE, DateForm, date_form, date_readings
from ..parsing.gaps import is_gap
from ..times import as_time

# Moments are float64 microseconds, which is exact until the year 2255. NaN is a missing one.
DAY = 86_400e6
VALUES_READ = 20_000
# A few timestamps among dates do not make the dates mean midnight.
MOSTLY = 0.9
# Among timestamps, midnights are dates if they are this many times as common as any other time.
MIDNIGHT_EXCESS = 3


@dataclass(frozen=True)
class Clock:
    """How one column tells the time. Training decides this, and later tables are read alike."""

    name: str
    is_number: bool = False
    zone: dt.tzinfo | None = None  # the column's own, if it has one
    day_first: bool | None = None  # of dates that are not written year first
    whole_days: bool = False
    some_days: bool = False  # dates stand among its timestamps

    @classmethod
    def of(cls, name: str, column: pd.Series) -> "Clock":
        values = spread(coercion.plain_values(column))
        if values.empty:
            raise DSAgentError(f"{name} is empty, so it tells no time. Name another column.")
        form = written_dates(values) if coercion.type_of(values) == "text" else None
        if form is None and coercion.type_of(values) != "datetime":
            if as_time(values.rename(name)).dtype.kind != "M":
                return cls(name, is_number=True)
        elif form and form.rival:
            raise DSAgentError(
                f"The dates in {name}, such as {form.example!r}, can be read day first or month "
                "first. Convert the column with pd.to_datetime(..., dayfirst=...)."
            )
        day_first = form.day_first if form else None
        dates = _dates(values, name, day_first).dropna()
        wall = dates.dt.tz_localize(None)
        times = wall - wall.dt.normalize()
        is_midnight = times == pd.Timedelta(0)
        usual = max(times[~is_midnight].value_counts(), default=1)
        some_days = bool(is_midnight.sum() >= MIDNIGHT_EXCESS * usual)
        return cls(name, False, dates.dt.tz, day_first, is_midnight.mean() > MOSTLY, some_days)

    def moments(self, column: pd.Series, zone: dt.tzinfo | None, known: bool = False) -> np.ndarray:
        """Return a column on the shared scale. Times that name no zone are taken to be in `zone`.

        With `known`, return when each row was surely known. For a date, that is its day's end.
        """
        values = coercion.plain_values(column).reset_index(drop=True)
        if self.is_number:
            if coercion.type_of(values) == "datetime":
                raise DSAgentError(f"{self.name} held numbers in training, and holds dates here.")
            return coercion.to_numbers(values, self.name).to_numpy()
        if values.isna().all():
            return np.full(len(values), np.nan)
        zone = self.zone or zone
        dates = _dates(values, self.name, self.day_first).dt.as_unit("us")
        if dates.dt.tz is not None and zone is None:
            raise DSAgentError(
                f"{self.name} names a time zone here, and no table did in training. Convert it to "
                "the clock of the other tables: `.dt.tz_convert(ZONE).dt.tz_localize(None)`."
            )
        if not known:
            return _instants(dates, zone, late=False)
        wall = dates if dates.dt.tz is None else dates.dt.tz_convert(zone).dt.tz_localize(None)
        days = wall.dt.normalize()
        is_day = ((wall == days) | wall.isna()).to_numpy()
        # A later table may have lost the times of day that training had.
        if self.whole_days or is_day.all():
            return _day_ends(days, zone)
        instants = _instants(dates, zone, late=True)
        return np.where(is_day, _day_ends(days, zone), instants) if self.some_days else instants


def spread(values: pd.Series, count: int = VALUES_READ) -> pd.Series:
    """Return values from all over a column, without its gaps."""
    some = values.iloc[:: len(values) // count + 1].dropna()
    return some if len(some) else values.dropna().iloc[:count]


def _day_ends(days: pd.Series, zone: dt.tzinfo | None) -> np.ndarray:
    return _instants(days + pd.Timedelta(days=1), zone, late=False) - 1


def _instants(dates: pd.Series, zone: dt.tzinfo | None, late: bool) -> np.ndarray:
    """An hour that the clocks repeat is read on the side that shows a main row less."""
    if dates.dt.tz is None and zone is not None:
        first = np.full(len(dates), not late)
        dates = dates.dt.tz_localize(zone, ambiguous=first, nonexistent="shift_forward")
    plain = dates if dates.dt.tz is None else dates.dt.tz_convert(None)
    return np.where(plain.isna(), np.nan, plain.to_numpy("datetime64[us]").view(np.int64))


def _dates(values: pd.Series, name: str, day_first: bool | None) -> pd.Series:
    if values.dtype.kind == "M":
        return values
    codes, distinct = pd.factorize(values)
    some = pd.Series(distinct)
    if day_first is not None and coercion.type_of(some) == "text":
        # Training has settled the order, which a few new dates may leave open.
        texts = coercion.to_text(some).str.strip()
        read = date_readings(texts, day_first)[0].dt.strftime("%Y-%m-%d %H:%M:%S.%f")
        some = (read + np.where(texts.str.extract(ZONE)[0].isna(), "", "Z")).fillna(texts)
    return coercion.parse_dates(some, name).reindex(codes).set_axis(values.index)


def written_dates(values: pd.Series) -> DateForm | None:
    """Return how text reads as dates, if it does."""
    texts = coercion.to_text(values).dropna().str.strip()
    return date_form(texts[~texts.map(is_gap).astype(bool)].value_counts().to_dict())
