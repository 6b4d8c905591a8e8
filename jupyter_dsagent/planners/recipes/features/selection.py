"""Drop the columns that tell a model no more than noise does."""

import numpy as np

from jupyter_dsagent.planners.base import SELECTION
from jupyter_dsagent.planners.recipes.features.evidence import Evidence, bins, evidence, levels
from jupyter_dsagent.planners.recipes.recipe import Context, Values, recipe

FEWEST_COLUMNS = 6
FEWEST_ROWS = 100
MOST_TESTED = 100
FEW_LEVELS = 30
MOST_CELLS = 1_500_000
WIDE = 1_000  # columns, past which trees on a doubled table cost more than the models that follow
KEPT_OF_WIDE = 150
MOST_WIDE_CELLS = 20_000_000


def is_wide(context: Context) -> bool:
    return context.frame.shape[1] > WIDE


@recipe(SELECTION, cost=1.2)
def select(context: Context) -> Values | None:
    seen = evidence(context)
    names = [
        name
        for name in context.profile.names("number", "category")
        if name not in seen.ids
        and (
            context.profile[name].storage == "number"
            or context.profile[name].distinct <= FEW_LEVELS
        )
    ]
    if len(names) < FEWEST_COLUMNS or context.rows < FEWEST_ROWS:
        return None
    shares = seen.importance.reindex(names, fill_value=0)
    rarely_used = shares.index[shares < 1 / len(names)][:MOST_TESTED]
    weak = [
        name for name in rarely_used if not seen.holds(seen.test(_codes(seen, name), seen.target))
    ]
    if len(weak) < min(len(names), MOST_TESTED) / 5:
        return None
    wide, problem = is_wide(context), context.problem
    return {
        "columns": names,
        "weak": weak,
        "rows": max(2_000, min(20_000, (MOST_WIDE_CELLS if wide else MOST_CELLS) // len(names))),
        "multiclass": problem.kind == "multiclass" and (wide or problem.width <= 10),
        "kept": KEPT_OF_WIDE if wide else None,
    }


def _codes(seen: Evidence, name: str) -> np.ndarray:
    values = seen.frame[name]
    return (
        bins(values.to_numpy(dtype=float))
        if seen.profile[name].distinct > FEW_LEVELS
        else levels(values)
    )
