"""Read keys so that they match however each table happens to store them."""

import re

import numpy as np
import pandas as pd

from .. import coercion

# Also at the start of each part of a key of several columns.
PADDING = re.compile(r"(^|\x1f)0+([0-9]+)(?=$|\x1f)")


def key_codes(column: pd.Series, unpadded: bool = False) -> tuple[np.ndarray, pd.Index]:
    """Number a column's keys, with -1 for none. 7, 7.0, "7" and " 7" are one key."""
    is_coded = isinstance(column.dtype, pd.CategoricalDtype)
    codes, distinct = pd.factorize(column if is_coded else coercion.plain_values(column))
    values = coercion.plain_values(pd.Series(distinct))
    if values.dtype.kind == "f" and ((values % 1 == 0) & (values.abs() < 2**63)).all():
        values = values.astype(np.int64)
    if values.dtype.kind in "iu":
        return codes, pd.Index(values.astype(str), dtype=object)
    if values.empty:
        return codes, pd.Index([], dtype=object)
    texts = coercion.to_text(values).str.strip()
    if unpadded and texts.str.contains(r"(?:^|\x1f)0[0-9]", na=False).any():
        texts = texts.str.replace(PADDING, r"\1\2", regex=True)
    merged, keys = pd.factorize(texts.mask(texts == ""))
    return np.append(merged, -1)[codes], pd.Index(keys, dtype=object)
