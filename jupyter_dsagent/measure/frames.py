"""Compare two outputs of a plan, allowing for rounding."""

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype


def first_difference(first: pd.DataFrame, second: pd.DataFrame) -> str | None:
    if first.equals(second):
        return None
    if unshared := first.columns.symmetric_difference(second.columns).tolist():
        return unshared[0]
    return next(
        (name for name in first.columns if not same_values(first[name], second[name])), None
    )


def same_values(first: pd.Series, second: pd.Series) -> bool:
    if is_numeric_dtype(first) and is_numeric_dtype(second):
        one, other = (column.to_numpy(dtype=float, na_value=np.nan) for column in (first, second))
        # Matrix products in single precision round differently from batch to batch.
        return np.allclose(one, other, rtol=1e-3, atol=1e-5, equal_nan=True)
    gaps = first.isna().to_numpy()
    if not np.array_equal(gaps, second.isna()):
        return False
    return list(map(str, first[~gaps])) == list(map(str, second[~gaps]))
