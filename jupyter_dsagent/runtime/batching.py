"""Predict the requests that wait together, and give each the answer that it would get alone.

How values are read depends on the rows around them, so each request is read by itself. Only the
models' work is shared.
"""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from .errors import DSAgentError, LostValues, PredictionNote
from .model import Model

MOST_ROWS_JOINED = 500  # of one request; a larger one gains little from company


@dataclass(eq=False)
class Job:
    """One request. It ends with a table or with an error."""

    rows: Callable[[], pd.DataFrame]
    frame: pd.DataFrame = field(default_factory=pd.DataFrame)
    table: pd.DataFrame | None = None
    error: Exception | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def is_done(self) -> bool:
        return self.table is not None or self.error is not None


def predict_all(model: Model, jobs: list[Job], may_join: bool) -> None:
    """`may_join` says that the model treats a row the same in any batch."""
    alike: dict[tuple[object, ...], dict[Job, pd.DataFrame]] = {}
    for job in jobs:
        with _reporting_to(job):
            job.frame = job.rows()
            if not len(job.frame):
                job.table = pd.DataFrame()
            elif may_join and len(jobs) > 1 and len(job.frame) <= MOST_ROWS_JOINED:
                inputs = model._inputs(job.frame)
                # One request's gap must not turn another's whole numbers into floats.
                alike.setdefault(tuple(inputs.dtypes), {})[job] = inputs
            else:
                job.table = model.predict_table(job.frame)
    for group in alike.values():
        together = _together(model, list(group.values()))
        for (job, inputs), predictions in zip(group.items(), together, strict=True):
            with _reporting_to(job):
                job.table = model._table(
                    model._scored(inputs) if predictions is None else predictions
                )


def _together(model: Model, inputs: list[pd.DataFrame]) -> list[np.ndarray | None]:
    """Return None for each if there is an error or a note, which belongs to only some of them."""
    whole = Job(pd.DataFrame)
    if len(inputs) > 1:
        with _reporting_to(whole):
            predictions = model._scored(pd.concat(inputs, ignore_index=True))
        if whole.error is None and not whole.notes:
            return list(np.split(predictions, np.cumsum([len(each) for each in inputs])[:-1]))
    return [None] * len(inputs)


@contextmanager
def _reporting_to(job: Job) -> Iterator[None]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", PredictionNote)
        try:
            yield
        except Exception as error:  # noqa: BLE001 - raised again in its own request
            job.error = error
    # By name, since an export's model holds copies of these classes of its own.
    ours = [each for each in caught if each.category.__name__ == PredictionNote.__name__]
    lost = [each.message for each in caught if each.category.__name__ == LostValues.__name__]
    if lost and job.error is None:  # a program does not read warnings
        job.error = DSAgentError(f"{lost[0]} Send null where a value is unknown.")
    job.notes += [str(each.message) for each in ours]
