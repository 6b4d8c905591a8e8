"""Read the time columns of a table of series, however they are written."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from pandas.api.types import is_datetime64_any_dtype, is_numeric_dtype

from ..coercion import parse_dates, plain_values, to_numbers, type_of
from ..errors import DSAgentError
from ..parsing.dates import date_readings

# How the table writes a time: as a date, 17, 20240301, 202403, 202409 (an ISO week) or a Period.
Form = Literal["date", "number", "year-day", "year-month", "year-week", "period"]
# For a time written as digits: what completes it, and how the whole is read.
CODES = {"year-day": ("", "%Y%m%d"), "year-month": ("01", "%Y%m%d"), "year-week": ("1", "%G%V%u")}
WEEK_TEXT = r"^\s*(\d{4})[-_ /]?[Ww](\d\d?)\s*$"
QUARTER_TEXT = r"^\s*(\d{4})[-_ /]?[Qq]([1-4])\s*$"
MIDNIGHT = r"[T ]00:00(?::00)? ?(?:Z|[+-]\d\d:?\d\d)$"
ZONED = r":\d\d(?:\.\d+)? ?(?:Z|[+-]\d\d:?\d\d)$"


@dataclass(frozen=True)
class Parts:
    """Each month or year, cut into the same number of steps."""

    period: Literal["M", "Y"]
    days: tuple[int, ...]  # on which each begins, counted from 1; a short month's last at most

    @classmethod
    def of_weeks(cls, weeks: range) -> "Parts":
        """Spread numbered weeks over the year, since the table does not say when each begins."""
        return cls("Y", tuple(1 + 365 * n // len(weeks) for n in range(len(weeks))))

    def counts(self, dates: np.ndarray) -> np.ndarray:
        periods = dates.astype(f"datetime64[{self.period}]").astype(np.int64)
        every = periods[:, None] * len(self.days) + np.arange(len(self.days))
        return every[:, 0] + (self.dates(every) <= dates[:, None]).sum(axis=1) - 1

    def dates(self, counts: np.ndarray) -> np.ndarray:
        periods, parts = np.divmod(counts, len(self.days))
        first, following = (
            (periods + n).astype(f"datetime64[{self.period}]").astype("M8[D]") for n in (0, 1)
        )
        return np.minimum(first + np.array(self.days)[parts], following) - 1


def moments(
    times: pd.DataFrame, form: Form, day_first: bool | None = None, weeks: range | None = None
) -> pd.Series:
    """Return the time columns as one column of dates or numbers. Two are a year and its part.

    `weeks` are the numbers that each year has, where they are not ISO weeks.
    """
    name, values = str(times.columns[-1]), times.iloc[:, -1].reset_index(drop=True)
    if isinstance(values.dtype, pd.PeriodDtype):
        return values.dt.to_timestamp()
    if is_datetime64_any_dtype(values) and form != "number":
        return values
    values = plain_values(values)
    if form == "number":
        return to_numbers(values, name)
    if form in CODES:
        codes = codes_of(times)
        if weeks:
            return _numbered_weeks(codes, weeks)
        suffix, layout = CODES[form]
        texts = codes.astype("Int64").astype("string") + suffix
        return pd.to_datetime(texts, format=layout, errors="coerce")
    if is_numeric_dtype(values):
        raise DSAgentError(f"{name!r} holds numbers here, and dates in the training table.")
    return _dates(values, name, day_first)


def _dates(values: pd.Series, name: str, day_first: bool | None) -> pd.Series:
    if (quarters := values.astype("string").str.extract(QUARTER_TEXT)).notna().any(axis=None):
        months = (3 * quarters[1].astype("Int64") - 2).astype("string")
        return pd.to_datetime(quarters[0] + "-" + months, format="%Y-%m")
    if type_of(values) != "text":
        return parse_dates(values, name)
    # The zone of a midnight only moves it to another day.
    texts = values.astype(object).where(values.notna(), "").astype(str).str.strip()
    if texts[texts != ""].str.contains(MIDNIGHT).all():
        texts = texts.str.replace(MIDNIGHT, "", regex=True)
    if texts.str.contains(ZONED).any():
        return parse_dates(values, name)
    dates, *rivals = date_readings(texts.astype(object).mask(texts == ""), day_first)
    if rivals:
        raise DSAgentError(
            f"{texts[dates.notna() & (dates != rivals[0])].iloc[0]!r} in {name!r} could have the "
            "day or the month first. Write the dates as YYYY-MM-DD."
        )
    return dates


def codes_of(times: pd.DataFrame) -> pd.Series:
    """Return times that are written as digits, or as a year and its part, as one number."""
    *years, (name, values) = (
        (str(name), plain_values(each.reset_index(drop=True))) for name, each in times.items()
    )
    if not is_numeric_dtype(values):
        weeks = values.astype("string").str.extract(WEEK_TEXT).astype(float)
        if weeks[0].notna().any():
            return 100 * weeks[0] + weeks[1]
    return to_numbers(values, name) + sum(100 * to_numbers(each, n) for n, each in years)


def _numbered_weeks(codes: pd.Series, weeks: range) -> pd.Series:
    years, numbers = np.divmod(codes.dropna().astype(np.int64), 100)
    if len(strays := numbers[~numbers.isin(weeks)]):
        raise DSAgentError(
            f"The training table's weeks are numbered {weeks[0]} to {weeks[-1]}, and these rows "
            f"have a week {strays.iloc[0]}. Give the times as dates, and search again."
        )
    counts = (years - 1970) * len(weeks) + numbers - weeks[0]
    dates = Parts.of_weeks(weeks).dates(counts.to_numpy()).astype("datetime64[us]")
    return pd.Series(dates, counts.index).reindex(codes.index)
