"""How the target goes with each column on its own, with no model."""

import numpy as np
import pandas as pd

from ...tables.profile import Profile
from ...task.metrics.difference import sampled_rows
from ...task.table import Table
from ..markup.labels import MISSING
from .columns import Curve, inputs_at, is_code, levels, natural, quantities

MOST_CELLS = 2_000_000
FEWEST_ROWS, MOST_ROWS = 2000, 20_000
LEVELS = 10
MOST_LEVELS = 40
FEWEST_PER_LEVEL = 10


def related_columns(table: Table, profile: Profile) -> pd.Series:
    """Return the share of the target's variation that each column explains, largest first."""
    rows = _sample(table)
    X, target = inputs_at(table, rows), pd.DataFrame(natural(table.problem, table.truth[rows]))
    if not table.problem.is_classification:
        target = target.rank()
    return variation_explained(X, profile, target, MOST_LEVELS)


def variation_explained(
    X: pd.DataFrame, profile: Profile, target: pd.DataFrame, most_levels: int
) -> pd.Series:
    shares = {}
    for name, values in X.items():
        is_named = profile[name].role == "category" or is_code(values)
        codes = levels(values, profile[name], most_levels if is_named else LEVELS).codes
        within = ((target - target.groupby(codes).transform("mean")) ** 2).to_numpy().sum()
        # Dividing by the degrees of freedom keeps many levels from explaining by luck.
        unexplained = within / max(len(X) - len(np.unique(codes)), 1)
        shares[name] = max(0.0, 1 - unexplained / total) if (total := target.var().sum()) else 0.0
    return pd.Series(shares, dtype=float).sort_values(ascending=False, kind="stable")


def relation(table: Table, profile: Profile, column: str) -> Curve:
    """Return the target's mean along one column."""
    rows = _sample(table)
    values = table.X[column].take(rows).reset_index(drop=True)
    groups = levels(values, profile[column], LEVELS)
    target = pd.DataFrame(natural(table.problem, table.truth[rows])).groupby(groups, observed=True)
    fewest = max(FEWEST_PER_LEVEL, len(rows) // 200)
    means = target.mean()[target.size() >= min(fewest, target.size().max())]
    numbers = quantities(values, profile[column])
    # A line would hide the gaps, and they can be what matters.
    if numbers is None or len(means) < 3 or MISSING in means.index:
        means = means.sort_values(0, ascending=False) if numbers is None else means
        return Curve(column, means.index.to_numpy(dtype=object), means.to_numpy())
    centres = numbers.groupby(groups, observed=True).median()
    return Curve(column, centres.loc[means.index].to_numpy(), means.to_numpy())


def _sample(table: Table) -> np.ndarray:
    most = int(np.clip(MOST_CELLS // table.X.shape[1], FEWEST_ROWS, MOST_ROWS))
    return sampled_rows(len(table.X), most)
