"""Counts or amounts per unit of a column. Plans learn the rate, and a prediction is a total."""

import numpy as np
import pandas as pd

from .errors import DSAgentError, counted
from .problem import Problem


def exposures(X: pd.DataFrame, problem: Problem, training: bool = False) -> np.ndarray:
    """Return each row's units. A row with none has a total of 0, and no rate to learn from."""
    if not pd.api.types.is_numeric_dtype(column := X[problem.exposure]):
        raise DSAgentError(f"The exposure {problem.exposure!r} is not a number. Convert it first.")
    units = column.to_numpy(dtype=float)
    usable = np.isfinite(units) & (units > 0 if training else units >= 0)
    if not usable.all():
        raise DSAgentError(
            f"The exposure {problem.exposure!r} is {'empty, 0' if training else 'empty'} or "
            f"negative in {counted(int((~usable).sum()), 'row')}. Correct or drop those rows."
        )
    return units


def per_unit(X: pd.DataFrame, problem: Problem) -> pd.DataFrame:
    """Show plans one unit in every row, so that nothing but the total depends on the exposure."""
    return X if problem.exposure is None else X.assign(**{problem.exposure: 1.0})


def totals(rates: np.ndarray, X: pd.DataFrame, problem: Problem) -> np.ndarray:
    return rates if problem.exposure is None else rates * exposures(X, problem)[:, None]


def rate_weights(units: np.ndarray, problem: Problem) -> np.ndarray:
    """Return the weights under which a rate's loss equals the total's, as with an offset."""
    return units if problem.quantile else units ** (2 - problem.power)
