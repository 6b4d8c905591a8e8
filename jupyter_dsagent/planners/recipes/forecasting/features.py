"""The preprocess and feature plans of a forecast. Each gives its template's values, or None."""

from collections.abc import Iterator
from typing import Any

from ....runtime.forecasting.grid import DAY
from ....runtime.forecasting.windows import time_name
from ..rendering import Code
from .countries import telling_country
from .shape import Shape

Values = dict[str, Any] | None
MOST_OTHERS = 12
YEAR = 365 * DAY


def base(shape: Shape) -> dict[str, Any]:
    recent = shape.season * -(-8 // shape.season)
    return {"recent": recent, "season": shape.season}


def lags(shape: Shape) -> dict[str, Any]:
    layout, season = shape.layout, shape.season
    reach = min(layout.lookback, shape.table.panel.end)
    unit = season if season > 3 else 8
    stretches = {3, unit // 2, unit, 2 * unit, 4 * unit, *layout.seasons}
    return {
        "lags": sorted({1, 2, 3, *(steps + 1 for steps in layout.seasons[:1] if steps < reach)}),
        "stretches": sorted(steps for steps in stretches if steps <= max(reach, 3)),
        "seasons": list(layout.seasons),
        "is_intermittent": shape.is_intermittent,
    }


def seasons(shape: Shape) -> Values:
    return {"cycles": shape.cycles, "is_positive": shape.is_positive} if shape.cycles else None


def trend(shape: Shape) -> Values:
    season = shape.season if 2 * shape.season < shape.table.panel.end else 1
    unit = season if season > 3 else 8
    stretches = sorted({max(unit // 4, 2), unit, 3 * unit, 10 * unit})
    values = {"season": season, "stretches": stretches, "behind": (base(shape)["recent"] - 1) / 2}
    return None if shape.is_intermittent else values


def calendar(shape: Shape) -> Values:
    grid = shape.layout.grid
    if grid.seconds is None:
        return None
    days, parts = shape.table.panel.end * grid.seconds / DAY, {}
    if grid.seconds < DAY:
        parts["hour_of_day"] = "time.hour + time.minute / 60"
    if grid.seconds < 7 * DAY and days >= 14:
        parts["day_of_week"] = "time.day_of_week"
    if DAY <= grid.seconds < 14 * DAY and days >= 120:
        parts["day_of_month"] = "time.day"
    if grid.seconds < 300 * DAY and days >= 540:
        parts["day_of_year"] = "time.day_of_year"
    example = "a " + next(iter(parts), "").replace("_of_", " of the ")
    sources = {name: Code(source) for name, source in parts.items()}
    return (
        {"parts": sources, "time": time_name(shape.layout), "example": example} if parts else None
    )


def holidays(shape: Shape) -> Values:
    grid = shape.layout.grid
    if (
        grid.seconds is None
        or grid.seconds > 7 * DAY
        or shape.table.panel.end * grid.seconds < YEAR
    ):
        return None
    country = telling_country(shape)
    return {"country": country, "time": time_name(shape.layout)} if country else None


def known(shape: Shape) -> Values:
    spans = [1, max(shape.season if shape.season <= 24 else 0, 8)]
    values = {"known": shape.numbers_known, "spans": spans, "season": shape.season}
    return values if shape.numbers_known else None


def response(shape: Shape) -> Values:
    values = {"memory": max(shape.layout.lookback // 4, 12), "is_logged": shape.is_positive}
    return values | {"known": shape.numbers_known} if shape.numbers_known else None


def others(shape: Shape) -> Values:
    texts = dict(shape.layout.levels)
    names = [name for name in shape.layout.past if name not in texts][:MOST_OTHERS]
    return {"others": names, "recent": max(shape.season, 8)} if names else None


def optional(shape: Shape) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield the feature plans that apply besides the lags, the likeliest to help first."""
    for recipe in (seasons, response, calendar, trend, known, holidays, others):
        if (values := recipe(shape)) is not None:
            yield f"features/{recipe.__name__}", values
