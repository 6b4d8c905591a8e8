"""Find the country whose public holidays a table's series keep."""

import warnings

import holidays
import numpy as np
import pandas as pd

from ....runtime.forecasting.grid import DAY
from .shape import Shape

COUNTRIES = (
    "US",
    "GB",
    "DE",
    "FR",
    "ES",
    "IT",
    "NL",
    "PL",
    "SE",
    "CA",
    "AU",
    "BR",
    "MX",
    "IN",
    "JP",
)
MOST_YEARS = 6
# Steps that hold a holiday must be more unusual than the others by this many standard errors.
EVIDENT = 3.0


def telling_country(shape: Shape) -> str | None:
    """Return the country on whose holidays the series stray furthest from their usual values."""
    grid, panel = shape.layout.grid, shape.table.panel
    assert grid.seconds is not None
    steps = min(panel.end, int(MOST_YEARS * 365 * DAY / grid.seconds))
    week = max(round(7 * DAY / grid.seconds), 1)
    y = pd.DataFrame(shape.y[:100, -steps:].T)
    strays = (y - (y.shift(week) + y.shift(-week)) / 2).abs()
    days = grid.times(panel.first + np.arange(panel.end - steps, panel.end)).normalize()
    by_day = (strays / strays.mean()).mean(axis=1).groupby(days).mean().dropna()
    if len(by_day) < 2 or not by_day.std() > 0:
        return None
    oddness = (by_day - by_day.mean()) / by_day.std()
    # A week may be named after its first day or its last.
    reach = pd.Timedelta(days=3 if week == 1 else 0)
    evidence = {}
    for country in COUNTRIES:
        # A calendar that lacks some of these years says so, and only has less evidence for it.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            dates = pd.to_datetime(list(holidays.country_holidays(country, years=set(days.year))))
        nearest = oddness.index.get_indexer(dates, "nearest", tolerance=reach)
        held = oddness.iloc[np.unique(nearest[nearest >= 0])]
        evidence[country] = held.sum() / np.sqrt(max(len(held), 1))
    best = max(evidence, key=evidence.__getitem__)
    return best if evidence[best] > EVIDENT else None
