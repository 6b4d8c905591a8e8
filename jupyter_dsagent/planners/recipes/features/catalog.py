"""The built-in feature recipes, in the order in which they are tried and stacked."""

from jupyter_dsagent.planners.recipes.features import arithmetic, dates, groups, neighbours
from jupyter_dsagent.planners.recipes.features.meaning import meaning
from jupyter_dsagent.planners.recipes.features.parts import parts
from jupyter_dsagent.planners.recipes.features.rows import rows
from jupyter_dsagent.planners.recipes.features.selection import select
from jupyter_dsagent.planners.recipes.features.siblings import siblings
from jupyter_dsagent.planners.recipes.features.text import text
from jupyter_dsagent.planners.recipes.features.vectors import vectors
from jupyter_dsagent.planners.recipes.recipe import Recipe

RECIPES: list[Recipe] = [
    vectors,
    parts,
    text,
    meaning,
    dates.dates,
    dates.timeline,
    neighbours.coordinates,
    groups.target_means,
    groups.history,
    neighbours.series,
    siblings,
    arithmetic.ratios,
    groups.counts,
    rows,
    neighbours.neighbours,
    groups.group_means,
    groups.pairs,
    dates.cycles,
    arithmetic.all_combinations,
    select,  # last, because the others may read what it drops
]
