"""How far each of a row's values moves its prediction, against typical values of that column."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from ...record.snapshot import Snapshot
from ...runtime.model import Model
from ...runtime.problem import Problem
from ..markup.labels import amount
from .columns import natural, typical_values
from .influence import BATCH_CELLS, background_of, blend_of, changed, predicted

# A column's place, the rows that it is changed in, the value's share, and those rows as changed.
Trial = tuple[int, np.ndarray, float, pd.DataFrame]


def explained_outputs(snapshot: Snapshot, predictions: np.ndarray) -> np.ndarray:
    """Choose each row's predicted class, its likeliest label, or the first of its quantities."""
    problem = snapshot.table.problem
    if problem.kind == "multiclass":
        return blend_of(snapshot).decision.choose(predictions, problem)[:, 0].astype(int)
    return predictions.argmax(axis=1) * problem.is_classification


def column_moves(
    snapshot: Snapshot,
    model: Model,
    X: pd.DataFrame,
    outputs: np.ndarray,
    columns: Sequence[str],
    values: int,
    wanted: np.ndarray | None = None,
) -> np.ndarray:
    """Return what each column adds to one output of each row, or 0 where it is not `wanted`."""
    problem = snapshot.table.problem
    moves = np.zeros((len(X), len(columns)))
    wanted = np.ones(moves.shape, dtype=bool) if wanted is None else wanted
    plain = natural(problem, predicted(model, X))[np.arange(len(X)), outputs]
    for batch in _batches(_trials(snapshot, X, columns, values, wanted)):
        frame = pd.concat([trial[-1] for trial in batch], ignore_index=True)
        ends = np.cumsum([len(rows) for _, rows, _, _ in batch])
        parts = np.split(natural(problem, predicted(model, frame)), ends)
        for (place, rows, share, _), part in zip(batch, parts, strict=False):
            moves[rows, place] += share * (plain[rows] - part[np.arange(len(rows)), outputs[rows]])
    return moves


def move_shown(problem: Problem, move: float) -> str:
    if not problem.is_classification:
        return f"{'+' if move > 0 else ''}{amount(move)}"
    return f"{100 * move:{'+.1g' if 1e-6 < abs(move) < 5e-4 else '+z.1f'}} points"


def _trials(
    snapshot: Snapshot, X: pd.DataFrame, columns: Sequence[str], values: int, wanted: np.ndarray
) -> Iterator[Trial]:
    background = background_of(snapshot)
    for place, name in enumerate(columns):
        shares = typical_values(background[name], snapshot.profile[name], values)
        for value, share in zip(background[name].take(shares.index), shares, strict=True):
            # Predicting is the slow part, and a value that is there already moves nothing.
            rows = np.flatnonzero(wanted[:, place] & ~X[name].isin([value]).to_numpy())
            if len(rows):
                yield place, rows, share, changed(X.take(rows), name, value)


def _batches(trials: Iterator[Trial]) -> Iterator[list[Trial]]:
    batch, cells = [], 0
    for trial in trials:
        batch.append(trial)
        if (cells := cells + trial[-1].size) >= BATCH_CELLS:
            yield batch
            batch, cells = [], 0
    if batch:
        yield batch
