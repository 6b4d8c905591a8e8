"""Alternatives to the baseline: fill gaps, pool rare levels, keep extreme rows out of training."""

import pandas as pd

from jupyter_dsagent.planners.recipes.naming import new_suffix
from jupyter_dsagent.planners.recipes.preprocess.conversions import conversions
from jupyter_dsagent.planners.recipes.recipe import Context, Values, only_if_short, recipe
from jupyter_dsagent.tables.profile import Role

FEWEST_GAPS = 0.05
FEWEST_POOLED = 0.02  # of the rows
RARE_BELOW = 10  # rows
MOST_OUTLIERS = 0.01  # of the rows
MOST_COLUMNS = 200


@recipe("preprocess/missing", template="missing.jinja")
def missing(context: Context) -> Values | None:
    columns = [context.profile[name] for name in _inputs(context, "number")]
    gappy = [column for column in columns if FEWEST_GAPS <= column.missing < 1]
    if not gappy:
        return None
    names = [column.name for column in gappy]
    values = {
        **conversions(context),
        "columns": names,
        "worst": max(gappy, key=lambda column: column.missing),
        "suffix": new_suffix("_missing", names, context.profile),
    }
    return only_if_short(values)


@recipe("preprocess/rare_levels", template="rare_levels.jinja")
def rare_levels(context: Context) -> Values | None:
    values = conversions(context)
    names = [
        name
        for name in _inputs(context, "category")[:MOST_COLUMNS]
        # Feature plans need long strings whole, to take their parts.
        if 2 < context.profile[name].distinct <= 200
        and name not in values["used"].get("yes_no", [])
        if context.profile[name].storage == "string"
        and _rare_share(context.frame[name]) >= FEWEST_POOLED
    ]
    return only_if_short({**values, "columns": names, "fewest": RARE_BELOW}) if names else None


@recipe("preprocess/outliers", template="outliers.jinja")
def outliers(context: Context) -> Values | None:
    names = [
        name
        for name in _inputs(context, "number")
        if context.profile[name].storage == "number" and context.profile[name].distinct > 20
        if context.profile[name].zeros < 0.5 and context.profile[name].sentinel is None
    ]
    extreme = _extreme(context.frame[names[:MOST_COLUMNS]])
    columns = extreme.columns[extreme.any()].tolist()
    rows = extreme.any(axis=1).to_numpy()
    # The largest amounts are what a deviance or a quantile is about.
    problem = context.problem
    is_regression = not (problem.is_classification or problem.power or problem.quantile)
    in_target = _extreme(pd.DataFrame(context.truth)).any(axis=1).to_numpy() & is_regression
    share = (rows | in_target).mean()
    if not 0 < share <= MOST_OUTLIERS:
        return None
    found = {"columns": columns, "target": in_target.any(), "share": share}
    return only_if_short(conversions(context) | found)


def _inputs(context: Context, role: Role) -> list[str]:
    return [name for name in context.profile.names(role) if name not in context.problem.ids]


def _rare_share(values: pd.Series) -> float:
    counts = values.value_counts()
    rare = counts[counts < RARE_BELOW]
    return rare.sum() / len(values) if 1 < len(rare) < len(counts) else 0.0


def _extreme(values: pd.DataFrame) -> pd.DataFrame:
    low, high = values.quantile(0.01), values.quantile(0.99)
    return (values < 2 * low - high) | (values > 2 * high - low)
