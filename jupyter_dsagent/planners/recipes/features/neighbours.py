"""The mean target of nearby rows: on a map, along one number within a group, or overall."""

import re
from collections.abc import Iterator

import numpy as np
from scipy.spatial import KDTree

from jupyter_dsagent.planners.recipes.features.evidence import Evidence, Rows, Test, evidence
from jupyter_dsagent.planners.recipes.features.keys import Key, single_keys
from jupyter_dsagent.planners.recipes.features.parts import string_parts
from jupyter_dsagent.planners.recipes.naming import new_stem
from jupyter_dsagent.planners.recipes.recipe import Context, Values, as_many_as_fit, recipe
from jupyter_dsagent.planners.recipes.rendering import Code, code

MOST_CLASSES = 10
MOST_DIMENSIONS = 8
MOST_SEARCHED = 60_000
FEWEST_ROWS = 100
ROWS_ASKED = 4_000
LATITUDE = re.compile(r"(?i:latitude|(?<![a-z])lat(?![a-z]))|Lat(?![a-z])")
LONGITUDE = re.compile(r"(?i:longitude|(?<![a-z])(long?|lng)(?![a-z]))|(Long?|Lng)(?![a-z])")


@recipe("features/coordinates", cost=1.4, template="coordinates.jinja")
def coordinates(context: Context) -> Values | None:
    places = list(_places(context))[:2]
    if not places or not _can_average(context):
        return None
    latitude = context.profile[places[0][0]].median
    stem = new_stem("place", context.profile)
    return {
        **_nearest(context, stem),
        "stem": stem,
        "places": places,
        "columns": [name for place in places for name in place],
        "stretch": round(float(np.cos(np.radians(latitude))), 2) if abs(latitude) < 85 else 1.0,
    }


@recipe("features/neighbours", cost=1.8)
def neighbours(context: Context) -> Values | None:
    seen = evidence(context)
    names = [name for name in seen.numbers(levels=2) if name not in seen.clocks][:MOST_DIMENSIONS]
    if len(names) < 2 or seen.blocks is not None or not _can_average(context):
        return None
    points = seen.frame[names].rank(na_option="bottom") * seen.importance[names] ** 0.25
    if context.rows > MOST_SEARCHED or not seen.holds(_nearest_errors(seen, points.to_numpy())):
        return None
    nearest = _nearest(context, new_stem("similar", context.profile))
    return as_many_as_fit(names, lambda kept: {**nearest, "columns": kept})


@recipe("features/series", cost=1.3, template="series.jinja")
def series(context: Context) -> Values | None:
    seen = evidence(context)
    if seen.blocks is not None or context.problem.kind == "multiclass":
        return None
    keys = [key for key in single_keys(seen) if key.levels > 4 and not key.is_number][:10]
    axes = list(_axes(seen))
    tests = [
        ((key, name, source), _adjacent_errors(seen, key, values))
        for key in keys
        for name, source, values in axes
    ]
    for key, name, source in seen.screen(tests):
        prefix = new_stem(f"{key.name}_adjacent", context.profile)
        return {"key": key, "axis": name, "source": source, "prefix": prefix}
    return None


def _can_average(context: Context) -> bool:
    classes = context.problem.width if context.problem.kind == "multiclass" else 1
    return context.profile.rows >= FEWEST_ROWS and classes <= MOST_CLASSES


def _nearest(context: Context, stem: str) -> Values:
    return {
        "multiclass": context.problem.kind == "multiclass",
        "in_blocks": bool(evidence(context).clocks),
        "sizes": (3, 15),
        "prefix": f"{stem}_target",
    }


def _places(context: Context) -> Iterator[tuple[str, str]]:
    """Yield each latitude with the longitude that is named like it."""
    numbers = [
        name
        for name in context.profile.names("number", storage="number")
        if context.profile[name].distinct > 10
    ]
    longitudes = {LONGITUDE.sub("", name): name for name in numbers if LONGITUDE.search(name)}
    for name in numbers:
        if LATITUDE.search(name) and LATITUDE.sub("", name) in longitudes:
            yield name, longitudes[LATITUDE.sub("", name)]


def _axes(seen: Evidence) -> Iterator[tuple[str, Code, np.ndarray]]:
    numbers = seen.numbers(levels=6)
    evenly_filled = [n for n in numbers if seen.profile[n].top[0][1] < 0.25]
    years = [n for n in evenly_filled if 1900 < seen.profile[n].median < 2100]
    for name in dict.fromkeys([*years[:2], *evenly_filled[:5]]):
        yield name, code("X[{}].astype(float)", name), seen.frame[name].to_numpy(dtype=float)
    for part in string_parts(seen):
        if part.is_number and part.column not in seen.ids and part.values.nunique() > 20:
            yield part.name, part.source, part.numbers


def _adjacent_errors(seen: Evidence, key: Key, axis: np.ndarray) -> Test:
    """Return a test of whether the errors of rows that follow each other in a group agree."""
    shuffle = np.random.default_rng(0).permutation(len(axis))
    orders = np.lexsort((shuffle, axis, key.codes)), np.lexsort((shuffle, key.codes))

    def likeness(order: np.ndarray, rows: Rows) -> float:
        kept = order[(_mask(rows, len(axis)) & np.isfinite(axis))[order]]
        same_group = np.diff(key.codes[kept]) == 0
        return _likeness(seen.errors, kept[:-1][same_group], kept[1:][same_group])

    # They must agree better than any two rows of the group, which its mean would cover.
    return lambda rows: likeness(orders[0], rows) - max(likeness(orders[1], rows), 0)


def _nearest_errors(seen: Evidence, points: np.ndarray) -> Test:
    """Return a test of whether each row's error agrees with its nearest neighbour's."""
    asked = np.arange(len(points))[:: 1 + len(points) // ROWS_ASKED]
    found = KDTree(points).query(points[asked], k=2, eps=0.5)[1]
    nearest = np.where(found[:, 0] == asked, found[:, 1], found[:, 0])
    pairs = np.unique(np.sort([asked, nearest], axis=0), axis=1)

    def test(rows: Rows) -> float:
        return _likeness(seen.errors, *pairs[:, _mask(rows, len(points))[pairs].all(axis=0)])

    return test


def _likeness(errors: np.ndarray, first: np.ndarray, second: np.ndarray) -> float:
    products = (errors[first] * errors[second]).sum(axis=1)
    return float(products.sum() / (np.linalg.norm(products) or 1))


def _mask(rows: Rows, size: int) -> np.ndarray:
    mask = np.zeros(size, dtype=bool)
    mask[rows] = True
    return mask
