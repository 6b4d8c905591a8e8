"""Tables that measure each subject under several conditions: what its other results were."""

import pandas as pd

from jupyter_dsagent.planners.recipes.features.evidence import Evidence, evidence, levels
from jupyter_dsagent.planners.recipes.naming import new_stem
from jupyter_dsagent.planners.recipes.recipe import Context, Values, recipe

MOST_CONDITIONS = 50
FEWEST_SUBJECTS = 30
MOST_CELLS = 20_000_000
CANDIDATES = 5


@recipe("features/siblings", cost=1.1)
def siblings(context: Context) -> Values | None:
    seen = evidence(context)
    if seen.blocks is not None or context.problem.kind == "multiclass":
        return None
    distinct = {n: c.distinct for n, c in seen.profile.items() if c.role in ("number", "category")}
    conditions = [n for n in seen.importance.index if 3 <= distinct[n] <= MOST_CONDITIONS]
    # Every column that describes the subject groups the rows; the finest tells all subjects apart.
    subjects = sorted(
        (name for name in distinct if FEWEST_SUBJECTS <= distinct[name] <= seen.profile.rows / 2),
        key=lambda name: (seen.profile[name].storage == "number", -distinct[name]),
    )
    for subject in subjects[:CANDIDATES]:
        for condition in conditions[: 2 * CANDIDATES]:
            fits = context.rows * distinct[condition] <= MOST_CELLS
            if fits and _is_grid(context.frame, subject, condition) and _tells(seen, subject):
                prefix = new_stem(f"other_{condition}", context.profile)
                return {"subject": subject, "condition": condition, "prefix": prefix}
    return None


def _is_grid(frame: pd.DataFrame, subject: str, condition: str) -> bool:
    """Say whether the rows fill much of a table of subjects by conditions, each cell once."""
    first, second = levels(frame[subject]), levels(frame[condition])
    filled = len(pd.unique(first * (second.max() + 1) + second))
    return filled >= max(0.97 * len(frame), 0.3 * (first.max() + 1) * (second.max() + 1))


def _tells(seen: Evidence, subject: str) -> bool:
    return seen.holds(seen.test(levels(seen.frame[subject]), seen.target))
