"""Ratios, products, sums and differences of two numbers, which trees only approximate."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, islice

import numpy as np

from jupyter_dsagent.planners.recipes.features.evidence import (
    Evidence,
    bins,
    evidence,
    threshold,
    without_means,
)
from jupyter_dsagent.planners.recipes.naming import new_name
from jupyter_dsagent.planners.recipes.recipe import Context, Values, as_many_as_fit, recipe
from jupyter_dsagent.planners.recipes.rendering import Code, code

MOST_NUMBERS = 12
MOST_FEATURES = 8
SHORTLIST = 20
MOST_COMBINED = 6
MOST_COLUMNS_RANKED = 300
MOST_ROWS_COMBINED = 200_000


@dataclass(frozen=True, eq=False)
class Formula:
    name: str
    source: Code
    bins: np.ndarray
    pair: tuple[str, str]


@recipe("features/ratios", cost=1.1)
def ratios(context: Context) -> Values | None:
    seen = evidence(context)
    candidates = _candidates(seen)
    chosen: dict[tuple[str, str], Formula] = {}
    # A strong model hides its need for a feature behind many splits, where a rough one shows it.
    for errors in (seen.errors, seen.rough_errors):
        passed = seen.screen([(formula, seen.test(formula.bins, errors)) for formula in candidates])
        for formula in chosen.values():
            errors = without_means(errors, formula.bins)
        for formula in islice(passed, SHORTLIST):
            is_new = formula.pair not in chosen and len(chosen) < MOST_FEATURES
            if is_new and seen.test(formula.bins, errors)(slice(None)) > threshold(len(candidates)):
                chosen[formula.pair] = formula
                errors = without_means(errors, formula.bins)
    formulas = {new_name(f.name, context.profile): f.source for f in chosen.values()}
    return as_many_as_fit(
        list(formulas.items()), lambda kept: {"formulas": dict(kept), "tried": len(candidates)}
    )


def _combinations_cost(context: Context) -> float:
    """Up to 60 more columns slow a narrow table most."""
    return min(1.3 + 25 / max(len(context.profile), 1), 4)


@recipe("features/combinations", cost=_combinations_cost, template="combinations.jinja")
def all_combinations(context: Context) -> Values | None:
    seen = evidence(context)
    names = [name for name in seen.numbers(levels=5) if name not in seen.clocks]
    related = [
        name
        for name in names[:MOST_NUMBERS]
        if seen.holds(seen.test(bins(seen.frame[name].to_numpy(dtype=float)), seen.target))
    ]
    is_large = context.rows > MOST_ROWS_COMBINED or len(context.profile) > MOST_COLUMNS_RANKED
    # Its cell takes every number, and nothing may be made from a constrained one.
    if len(related) < 3 or is_large or context.problem.signs:
        return None
    counters = [name for name in (*seen.clocks, *seen.ids) if name in context.profile]
    return {
        "related": related,
        "count": min(len(related), MOST_COMBINED),
        "left_out": [name for name in counters if context.profile[name].storage == "number"],
    }


def _candidates(seen: Evidence) -> list[Formula]:
    numbers = [name for name in seen.numbers() if name not in seen.clocks][:MOST_NUMBERS]
    return [formula for a, b in combinations(numbers, 2) for formula in _formulas(seen, a, b)]


def _formulas(seen: Evidence, a: str, b: str) -> Iterator[Formula]:
    if seen.profile[b].zeros > seen.profile[a].zeros:
        a, b = b, a
    first, second = (seen.frame[name].to_numpy(dtype=float) for name in (a, b))
    spreads = seen.frame[a].std(), seen.frame[b].std()
    if not min(spreads) > 0:
        return

    def formula(word: str, source: str, values: np.ndarray, *extra: float) -> Formula:
        name = f"{a.strip()}_{word}_{b.strip()}"
        return Formula(name, code(source, a, b, *extra), bins(values), (a, b))

    with np.errstate(all="ignore"):
        ratio, product = first / second, first * second
    yield formula("per", "X[{}] / X[{}]", ratio)
    may_overflow = seen.profile[a].whole and (np.abs(product) > 1e15).any()
    yield formula(
        "times", "X[{}].astype(float) * X[{}]" if may_overflow else "X[{}] * X[{}]", product
    )
    scale = float(f"{spreads[0] / spreads[1]:.2g}")
    if 1 / 3 < scale < 3:  # likely the same unit
        yield formula("minus", "X[{}] - X[{}]", first - second)
        yield formula("plus", "X[{}] + X[{}]", first + second)
    else:
        yield formula("minus", "X[{}] - X[{}] * {}", first - second * scale, scale)
        yield formula("plus", "X[{}] + X[{}] * {}", first + second * scale, scale)
