"""Summaries across columns that measure like things: total spending, services held, gaps."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from jupyter_dsagent.planners.recipes.naming import new_stem
from jupyter_dsagent.planners.recipes.recipe import Context, Values, as_many_as_fit, recipe
from jupyter_dsagent.runtime.parsing.numbers import ANSWERS
from jupyter_dsagent.tables.profile import ColumnProfile

MOST_FAMILIES = 5
FEWEST_COLUMNS = 3
FEWEST_FLAGS = 4


@dataclass(frozen=True)
class Family:
    """Columns that belong together, and how to summarise them."""

    name: str
    columns: list[str]
    summary: str  # "total", "flags", "spread", "level" or "gaps"
    level: str = ""


@recipe("features/rows")
def rows(context: Context) -> Values | None:
    columns = [c for c in context.profile.values() if c.name not in context.problem.ids]
    numbers = [
        c
        for c in columns
        if c.storage == "number" and c.role == "number" and "_in_years" not in c.name
    ]
    found = [*_amounts(numbers), *_named_alike(numbers), *_same_levels(columns), *_gaps(columns)]
    families: dict[frozenset[str], Family] = {}
    taken = list(context.profile)
    for family in found[:MOST_FAMILIES]:
        name = new_stem(family.name, taken)
        taken.append(f"{name}_{family.summary}")
        families.setdefault(frozenset(family.columns), replace(family, name=name))
    return as_many_as_fit(
        list(families.values()),
        lambda kept: {"families": kept, "phrases": [family.columns for family in kept]},
    )


def _amounts(numbers: list[ColumnProfile]) -> Iterator[Family]:
    """Yield runs of adjacent columns that are often zero and of one size, as counts or spending."""
    run: list[ColumnProfile] = []
    for column in [*numbers, None]:
        fits = column is not None and column.minimum == 0 and column.zeros > 0.3
        if run and not (column and fits and _is_alike(run[-1], column)):
            names, are_flags = [c.name for c in run], run[0].distinct == 2
            if len(run) >= (FEWEST_FLAGS if are_flags else 2):
                yield Family(_span(names), names, "flags" if are_flags else "total")
            run = []
        if column and fits:
            run.append(column)


def _span(names: list[str]) -> str:
    return f"{names[0]}_{'to' if len(names) > 2 else 'and'}_{names[-1]}"


def _is_alike(first: ColumnProfile, second: ColumnProfile) -> bool:
    sizes = sorted(max(-column.minimum, column.maximum) for column in (first, second))
    return sizes[1] <= 4 * sizes[0] and (first.distinct == 2) == (second.distinct == 2)


def _named_alike(numbers: list[ColumnProfile]) -> Iterator[Family]:
    """Yield columns of one size that share a word in their names, the largest sets first."""
    by_word = defaultdict(list)
    for column in numbers:
        words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", column.name)
        for word in dict.fromkeys([*words[:1], *words[-1:]]):
            by_word[word].append(column)
    for word, columns in sorted(by_word.items(), key=lambda item: -len(item[1])):
        middle = sorted(columns, key=lambda column: column.maximum)[len(columns) // 2]
        alike = [column for column in columns if _is_alike(column, middle)]
        if len(alike) >= max(FEWEST_COLUMNS, 0.7 * len(columns)):
            adds_up = all(column.minimum >= 0 for column in alike) and any(
                c.zeros > 0.1 for c in alike
            )
            yield Family(
                f"all_{word}", [column.name for column in alike], "total" if adds_up else "spread"
            )


def _same_levels(columns: list[ColumnProfile]) -> Iterator[Family]:
    by_levels = defaultdict(list)
    for column in columns:
        if column.role == "category" and column.storage == "string" and 2 <= column.distinct <= 5:
            by_levels[frozenset(value for value, _ in column.top)].append(column)
    for levels, alike in by_levels.items():
        if len(names := [column.name for column in alike]) >= FEWEST_COLUMNS:
            # A yes counts what a row has. Otherwise the commonest level counts what is usual.
            yes = (level for level in sorted(levels) if ANSWERS.get(level.lower()))
            yield Family(_span(names), names, "level", next(yes, alike[0].top[0][0]))


def _gaps(columns: list[ColumnProfile]) -> Iterator[Family]:
    names = [column.name for column in columns if 0.05 < column.missing < 1]
    if len(names) >= FEWEST_COLUMNS:
        yield Family("row", names, "gaps")
