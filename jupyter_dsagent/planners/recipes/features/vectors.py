"""Columns of number arrays, such as embeddings, as a column for each number."""

from jupyter_dsagent.planners.recipes.naming import new_stem
from jupyter_dsagent.planners.recipes.recipe import Context, Values, recipe
from jupyter_dsagent.tables.nested import NUMBER, nested_columns


def _cost(context: Context) -> float:
    return 1 + sum(_lengths(context).values()) / (len(context.profile) + 20)


@recipe("features/vectors", cost=_cost)
def vectors(context: Context) -> Values | None:
    lengths = _lengths(context)
    if not lengths:
        return None
    return {
        "names": list(lengths),
        "arrays": {name: (new_stem(name, context.profile), n) for name, n in lengths.items()},
        "number": NUMBER,
    }


def _lengths(context: Context) -> dict[str, int]:
    found = nested_columns(context.frame, context.profile)
    return {name: n for name, n in found.items() if n and name not in context.problem.ids}
