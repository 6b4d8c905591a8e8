"""Let the members of an ensemble share the work of encoding rows, which is most of their time."""

import hashlib
from collections.abc import Callable
from typing import Any

import cloudpickle
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

MOST_ROWS = 20_000  # of more, the matrices that are kept would weigh on memory
KEPT_AS = "_fingerprint"


class Encodings:
    """The matrices made of one frame, each by the first model that needed it."""

    def __init__(self) -> None:
        self._made: dict[bytes, Any] = {}

    def past_encoder(
        self, estimator: Any, rows: int, inputs: Callable[[], pd.DataFrame]
    ) -> tuple[Any, Any]:
        """Return what is left of an estimator to run, and what to give it."""
        is_split = type(estimator) is Pipeline and len(estimator) > 1
        if not is_split or type(estimator[0]) is not ColumnTransformer or rows > MOST_ROWS:
            return estimator, inputs()
        if (key := _fingerprint(estimator[0])) not in self._made:
            self._made[key] = estimator[0].transform(inputs())
        return estimator[1:], self._made[key].copy()


def _fingerprint(encoder: ColumnTransformer) -> bytes:
    """Hash what an encoder has learned. Its parameters hold functions of the cell, which differ."""
    if not hasattr(encoder, KEPT_AS):
        learned = vars(encoder) | {"transformers": None}
        setattr(encoder, KEPT_AS, hashlib.sha256(cloudpickle.dumps(learned)).digest())
    return getattr(encoder, KEPT_AS)
