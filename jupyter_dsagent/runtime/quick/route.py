"""The short way through one fitted estimator, on which members share their encoding."""

import hashlib
from collections.abc import Callable
from typing import Any

import cloudpickle
from sklearn.compose import ColumnTransformer

from .encoders import quick_encoder, steps_of
from .inputs import Inputs
from .trees import quickened

MOST_ROWS = 20_000  # of more, the matrices that are kept would weigh on memory


class Encodings:
    """The matrices made of one frame, each by the first model that needed it."""

    def __init__(self, inputs: Inputs) -> None:
        self.inputs = inputs
        self.made: dict[bytes, Any] = {}


class Route:
    """It applies to a pipeline that starts with a ColumnTransformer, as built-in cells do."""

    def __init__(self, estimator: Any) -> None:
        self._estimator, self._steps = estimator, steps_of(estimator)
        self.is_short = len(self._steps) > 1 and type(self._steps[0]) is ColumnTransformer
        self._encode: Callable[[Inputs], Any] | None = None
        if self.is_short:
            self._key, self._last = _fingerprint(self._steps[0]), quickened(self._steps[-1])

    def last_step(self, shared: Encodings) -> tuple[Any, Any]:
        """Return what is left of the estimator to run, and what to give it."""
        if not self.is_short:
            return self._estimator, shared.inputs.frame()
        if self._key in shared.made:
            values = shared.made[self._key].copy()
        else:
            self._encode = self._encode or quick_encoder(self._steps[0], shared.inputs)
            values = self._encode(shared.inputs)
            if len(shared.inputs) <= MOST_ROWS:
                shared.made[self._key] = values.copy()
        for step in self._steps[1:-1]:
            values = step.transform(values)
        return self._last, values


def _fingerprint(encoder: ColumnTransformer) -> bytes:
    """Hash what an encoder has learned. Its parameters hold functions of the cell, which differ."""
    return hashlib.sha256(cloudpickle.dumps(vars(encoder) | {"transformers": None})).digest()
