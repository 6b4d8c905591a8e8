"""What a row's group says about it: its size, its typical numbers and its mean target."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np

from jupyter_dsagent.planners.recipes.features.evidence import (
    Evidence,
    Test,
    bins,
    evidence,
    without_means,
)
from jupyter_dsagent.planners.recipes.features.keys import Key, pair_keys, single_keys
from jupyter_dsagent.planners.recipes.naming import new_suffix
from jupyter_dsagent.planners.recipes.recipe import Context, Values, as_many_as_fit, recipe
from jupyter_dsagent.planners.recipes.rendering import Code, code

MANY_LEVELS = 30
MOST_KEYS = 8
MOST_MEANS = 6
MOST_CLASS_COLUMNS = 40


@recipe("features/counts", template="counts.jinja")
def counts(context: Context) -> Values | None:
    seen = evidence(context)
    if context.task.time:
        return None
    sizes = {key: bins(_sizes(key)) for key in _fine_keys(seen)}
    return _key_values(context, _by_column(seen, sizes)[:MOST_KEYS], "_count")


@recipe("features/target_means", cost=1.3, template="target_means.jinja")
def target_means(context: Context) -> Values | None:
    if _moment(context):
        return None
    return _target_values(context, _telling_keys(evidence(context)), is_pairs=False)


@recipe("features/pairs", cost=1.3, template="target_means.jinja")
def pairs(context: Context) -> Values | None:
    if _moment(context):
        return None
    return _target_values(context, _telling_pairs(evidence(context)), is_pairs=True)


@recipe("features/history", cost=1.3, template="history.jinja")
def history(context: Context) -> Values | None:
    """Under a time split, this stands in for the other recipes here."""
    seen, moment = evidence(context), _moment(context)
    if moment is None:
        return None
    keys = _telling_keys(seen)[:3] + _telling_pairs(seen)[:3]
    task = context.task
    return _key_values(context, keys, "_earlier", moment=moment, time=task.time, gap=task.gap)


@recipe("features/group_means", cost=1.1, template="group_means.jinja")
def group_means(context: Context) -> Values | None:
    seen = evidence(context)
    if context.task.time:
        return None
    keys = [key for key in single_keys(seen) if key.levels > 4 and not key.is_number]
    tests = []
    for key in sorted(keys, key=lambda key: -key.levels)[:MOST_KEYS]:
        for name in seen.numbers(levels=2)[:MOST_KEYS]:
            values = seen.frame[name].to_numpy(dtype=float)
            means = _others_mean(values, key.codes)
            tests += [
                ((key, name), seen.test(bins(v), seen.errors)) for v in (means, values - means)
            ]

    def values_of(chosen: Sequence[tuple[Key, str]]) -> Values:
        keys, infix = list(dict.fromkeys(key for key, _ in chosen)), "_by_"
        while any(f"{name}{infix}{key.name}" in context.profile for key, name in chosen):
            infix += "_"
        return {
            "keys": keys,
            "numbers": {key.name: [name for own, name in chosen if own is key] for key in keys},
            "infix": infix,
            "phrases": [f"{name} by {key.name}" for key, name in chosen],
        }

    return as_many_as_fit(list(dict.fromkeys(islice(seen.screen(tests), MOST_MEANS))), values_of)


def _fine_keys(seen: Evidence) -> list[Key]:
    return [key for key in single_keys(seen) if key.levels >= MANY_LEVELS and not key.is_number]


def _by_column(seen: Evidence, codes: dict[Key, np.ndarray]) -> list[Key]:
    """Return the keys whose codes explain the target, beyond those of the same column."""
    chosen = []
    for column in dict.fromkeys(key.column for key in codes):
        own = {key: values for key, values in codes.items() if key.column == column}
        chosen += seen.telling(own, seen.target_given(column), len(codes))
    return chosen


def _telling_keys(seen: Evidence) -> list[Key]:
    """Return the keys that explain the model's errors, then those that explain the target."""
    keys = [key for key in single_keys(seen) if key.levels > 4]
    missed = seen.screen((key, seen.test(key.codes, seen.errors)) for key in keys)
    fine = {key: key.codes for key in _fine_keys(seen)}
    return list(dict.fromkeys([*missed, *_by_column(seen, fine)]))


def _telling_pairs(seen: Evidence) -> list[Key]:
    def test(pair: Key, errors: np.ndarray) -> Test:
        for member in pair.members:
            errors = without_means(errors, member.codes)
        return seen.test(pair.codes, errors)

    keys = pair_keys(seen)
    found = [
        key
        for errors in (seen.errors, seen.rough_errors)
        for key in seen.screen((key, test(key, errors)) for key in keys)
    ]
    return list(dict.fromkeys(found))


def _moment(context: Context) -> Code | None:
    """Return source for each row's time as a number, where a history of the target can be kept."""
    names = context.task.time
    if not names or context.problem.kind == "multiclass" or not set(names) <= set(context.profile):
        return None
    source = ""
    for column in (context.profile[name] for name in names):
        if column.storage == "datetime":
            number = code("(X[{}] - pd.Timestamp(0)).dt.total_seconds()", column.name)
        elif column.storage == "number":
            number = code("X[{}].astype(float)", column.name)
        else:
            return None
        # Later columns are finer units, such as the month in a year or the hour in a day.
        source = f"({source}) * 1000 + {number}" if source else number
    return Code(source)


def _sizes(key: Key) -> np.ndarray:
    return np.bincount(key.codes)[key.codes].astype(float)


def _others_mean(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    known, filled = np.isfinite(values), np.nan_to_num(values)
    others = np.bincount(codes, known)[codes] - known
    return (np.bincount(codes, filled)[codes] - filled) / np.where(others, others, np.nan)


def _key_values(context: Context, keys: list[Key], suffix: str, **more: Any) -> Values | None:
    def values_of(chosen: Sequence[Key]) -> Values:
        names = [key.name for key in chosen]
        ending = new_suffix(suffix, names, context.profile)
        return {"keys": chosen, "names": names, "suffix": ending, **more}

    return as_many_as_fit(keys, values_of)


def _target_values(context: Context, keys: list[Key], is_pairs: bool) -> Values | None:
    multiclass = context.problem.kind == "multiclass"
    most = min(MOST_KEYS, MOST_CLASS_COLUMNS // (context.problem.width if multiclass else 1))
    more = {"multiclass": multiclass, "in_blocks": bool(evidence(context).clocks)}
    return _key_values(context, keys[:most], "_target", is_pairs=is_pairs, **more)
