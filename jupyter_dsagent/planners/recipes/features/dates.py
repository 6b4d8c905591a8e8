"""Calendar parts of dates, the time between them, and numbers that wrap around."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import pandas as pd

from jupyter_dsagent.planners.recipes.features.evidence import Evidence, evidence, levels
from jupyter_dsagent.planners.recipes.naming import new_name, new_suffix
from jupyter_dsagent.planners.recipes.recipe import Context, Values, as_many_as_fit, recipe
from jupyter_dsagent.planners.recipes.rendering import Code, code
from jupyter_dsagent.tables.profile import ColumnProfile

MOST_DATES = 4
YEAR_NAME = re.compile(r"(?i)year|yr")
# A pattern for the name, the period, and the least maximum that shows the column to cover it.
CYCLES = (
    (r"hour|hr", 24, 20),
    (r"month|mon|mo", 12, 11),
    (r"weekday|dow|wday|dayofweek|day", 7, 6),
    (r"week", 53, 50),
    (r"day|doy|yday|dayofyear", 366, 350),
    (r"\w*direction|dir|bearing|heading|aspect|angle", 360, 300),
)
# Source for each part of the calendar, with `{0}` for the column.
CALENDAR = {
    "hour": "{0}.dt.hour + {0}.dt.minute / 60",
    "weekday": "{0}.dt.day_of_week",
    "day": "{0}.dt.day",
    "year": "{0}.dt.year",
    "month": "{0}.dt.month",
    "season_sin": "np.sin(2 * np.pi * {0}.dt.day_of_year / 365.25)",
    "season_cos": "np.cos(2 * np.pi * {0}.dt.day_of_year / 365.25)",
}


@dataclass(frozen=True)
class Statement:
    """It makes one column of this name or, with a suffix, one for each of these columns."""

    names: list[str]
    source: Code
    suffix: str = ""


@recipe("features/dates")
def dates(context: Context) -> Values | None:
    names = context.profile.names("date", storage="datetime")[:MOST_DATES]
    by_part: dict[str, list[str]] = {}
    for name in names:
        for part in _calendar(name, evidence(context)):
            by_part.setdefault(part, []).append(name)
    # Parts of the same dates come together, and share a loop.
    in_order = sorted(by_part.items(), key=lambda item: (-len(item[1]), item[1]))
    statements = [_calendar_statement(part, own, context) for part, own in in_order]
    new: dict[str, Code] = {}
    for first, second in combinations(names, 2):
        new[f"days_{first}_to_{second}"] = code(
            "(X[{}] - X[{}]) / pd.Timedelta(days=1)", second, first
        )
    years = _years(context)
    for name in years[1:]:
        new[f"years_{name}_to_{years[0]}"] = code("X[{}] - X[{}]", years[0], name)
    statements += [Statement([new_name(n, context.profile)], source) for n, source in new.items()]
    facts = {"dates": names, "years": years if years[1:] else []}
    return as_many_as_fit(statements, lambda kept: {"statements": kept, **facts})


@recipe("features/timeline", template="timeline.jinja")
def timeline(context: Context) -> Values | None:
    """Offer the dates that the baseline held back, in a plan that is judged on its own."""
    numbers = [name for name in context.profile.names("number") if name not in context.problem.ids]
    if not context.task.time and any(context.profile[name].order for name in numbers):
        return None  # a year or a month already carries the drift
    names = [
        name
        for name in context.profile.names("date", storage="datetime")
        if f"{name}_in_years" not in context.profile and name not in context.problem.ids
    ]
    return (
        {"dates": names, "suffix": new_suffix("_in_days", names, context.profile)}
        if names
        else None
    )


@recipe("features/cycles", template="cycles.jinja")
def cycles(context: Context) -> Values | None:
    periods = {
        name: period
        for name in context.profile.names("number", storage="number")
        if (period := _period(context.profile[name])) and f"{name}_sin" not in context.profile
    }
    return as_many_as_fit(list(periods.items()), lambda kept: {"periods": dict(kept)})


def _calendar(name: str, seen: Evidence) -> Iterator[str]:
    """Yield the parts that recur. One that the table passes only once stands in for the date."""
    moments = seen.frame[name].dropna()
    days = (moments.max() - moments.min()) / pd.Timedelta(days=1) if len(moments) else 0
    if moments.dt.hour.nunique() > 1 and days > 2:
        yield "hour"
    if moments.dt.day.nunique() > 3 and moments.dt.day_of_week.nunique() > 1 and days > 14:
        yield "weekday"
    if days > 90 and seen.holds(seen.test(levels(seen.frame[name].dt.day), seen.errors)):
        yield "day"
    if days > 400 and name in seen.clocks:
        yield "year"
    if moments.dt.month.nunique() > 1 and days > 400:
        yield "month"
        yield from ("season_sin", "season_cos") if days > 700 else ()


def _calendar_statement(part: str, names: list[str], context: Context) -> Statement:
    suffix = new_suffix(f"_{part}", names, context.profile)
    if len(names) > 1:
        return Statement(names, Code(CALENDAR[part].format("X[name]")), suffix)
    return Statement([names[0] + suffix], Code(CALENDAR[part].format(code("X[{}]", names[0]))))


def _years(context: Context) -> list[str]:
    """Return the columns of calendar years, the latest first."""
    of_dates = tuple(context.profile.names("date"))
    columns = [
        column
        for column in context.profile.values()
        if column.whole and YEAR_NAME.search(column.name) and 1800 < column.median < 2100
    ]
    latest_first = sorted(columns, key=lambda column: -column.median)
    return [c.name for c in latest_first if c.name not in of_dates][: MOST_DATES + 1]


def _period(column: ColumnProfile) -> int | None:
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+", column.name)
    for pattern, period, least in CYCLES:
        named = any(re.fullmatch(pattern, word.lower()) for word in words)
        covers = 0 <= column.minimum <= max(1, period / 20) and least <= column.maximum <= period
        if named and covers and (column.whole or period in (24, 360)) and "per" not in words:
            return period
    return None
