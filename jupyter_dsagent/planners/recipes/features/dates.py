"""Calendar parts of dates, the time between them, and numbers that wrap around."""

import re
from collections.abc import Iterator
from itertools import combinations

import pandas as pd

from jupyter_dsagent.planners.recipes.features.evidence import Evidence, evidence, levels
from jupyter_dsagent.planners.recipes.naming import new_name, new_suffix
from jupyter_dsagent.planners.recipes.recipe import Context, Values, recipe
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


@recipe("features/dates")
def dates(context: Context) -> Values | None:
    names = context.profile.names("date", storage="datetime")[:MOST_DATES]
    new: dict[str, Code] = {}
    for name in names:
        new |= dict(_calendar(name, evidence(context)))
    for first, second in combinations(names, 2):
        new[f"days_{first}_to_{second}"] = code(
            "(X[{}] - X[{}]) / pd.Timedelta(days=1)", second, first
        )
    years = _years(context)
    for name in years[1:]:
        new[f"years_{name}_to_{years[0]}"] = code("X[{}] - X[{}]", years[0], name)
    if not new:
        return None
    return {
        "new": {new_name(name, context.profile): source for name, source in new.items()},
        "dates": names,
        "years": years if years[1:] else [],
    }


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
    return {"periods": periods} if periods else None


def _calendar(name: str, seen: Evidence) -> Iterator[tuple[str, Code]]:
    """Yield the parts that recur. One that the table passes only once stands in for the date."""
    moments = seen.frame[name].dropna()
    days = (moments.max() - moments.min()) / pd.Timedelta(days=1) if len(moments) else 0
    if moments.dt.hour.nunique() > 1 and days > 2:
        yield f"{name}_hour", code("X[{0}].dt.hour + X[{0}].dt.minute / 60", name)
    if moments.dt.day.nunique() > 3 and moments.dt.day_of_week.nunique() > 1 and days > 14:
        yield f"{name}_weekday", code("X[{}].dt.day_of_week", name)
    if days > 90 and seen.holds(seen.test(levels(seen.frame[name].dt.day), seen.errors)):
        yield f"{name}_day", code("X[{}].dt.day", name)
    if days > 400 and name in seen.clocks:
        yield f"{name}_year", code("X[{}].dt.year", name)
    if moments.dt.month.nunique() > 1 and days > 400:
        yield f"{name}_month", code("X[{}].dt.month", name)
        for wave in ("sin", "cos") if days > 700 else ():
            pattern = f"np.{wave}(2 * np.pi * X[{{}}].dt.day_of_year / 365.25)"
            yield f"{name}_season_{wave}", code(pattern, name)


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
