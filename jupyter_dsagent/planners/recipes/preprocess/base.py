"""The baseline: read each column as what it means."""

from jupyter_dsagent.planners.recipes.preprocess.conversions import conversions
from jupyter_dsagent.planners.recipes.recipe import Context, Values, recipe


@recipe("preprocess/base")
def base(context: Context) -> Values:
    return conversions(context)
