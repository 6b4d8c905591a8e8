"""How long a fitted path takes to answer one row."""

import time
from collections.abc import Callable

import pandas as pd

from ..runtime.averaging import averaged
from ..runtime.fitting import FittedPath
from ..runtime.unread import unread_in

MOST_TRIES = 7
ENOUGH_SECONDS = 0.03


def row_seconds(fitted: FittedPath, X: pd.DataFrame) -> float:
    row = X.head(1)

    def answer() -> None:
        if fitted.steps and fitted.steps[0].unread:
            unread_in(row, fitted.converted(row))  # as `Model` looks for what it cannot convert
        averaged([[[fitted]]], [1], row)

    answer()  # the first row also prepares the model's route
    return least_seconds(answer)


def least_seconds(action: Callable[[], object]) -> float:
    """Return the quickest of a few tries, since other work on the machine only adds time."""
    times: list[float] = []
    while len(times) < MOST_TRIES and sum(times) < ENOUGH_SECONDS:
        started = time.perf_counter()
        action()
        times.append(time.perf_counter() - started)
    return min(times)
