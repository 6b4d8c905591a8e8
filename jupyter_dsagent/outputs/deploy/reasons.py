"""Why a row got its prediction: how far it lies from what typical values would have given."""

import numpy as np
import pandas as pd

from ...record.snapshot import Snapshot
from ...runtime.model import Model
from ...runtime.problem import Problem
from ..explaining.columns import natural, output_names, shown, typical_values
from ..explaining.influence import (
    background_of,
    blend_of,
    influential_columns,
    light_model,
    with_changes,
)
from ..standings.blend_summary import amount

REASONS = 3
COLUMNS = 8
TYPICAL_VALUES = 3


def row_reasons(snapshot: Snapshot, frame: pd.DataFrame) -> pd.DataFrame:
    """Return the three values that move each row's prediction most, as text."""
    X, problem = snapshot.table.schema.conform(frame), snapshot.table.problem
    columns = influential_columns(snapshot)[:COLUMNS]
    reasons = np.full((len(X), REASONS), "", dtype=object)
    if len(X) and columns:
        _, outputs, moves = column_moves(
            snapshot, light_model(snapshot), X, columns, TYPICAL_VALUES
        )
        names = output_names(problem)
        values = X[columns].to_numpy(dtype=object)
        strongest = np.argsort(-np.abs(moves), axis=1, kind="stable")[:, :REASONS]
        for (row, rank), index in np.ndenumerate(strongest):
            if move := moves[row, index]:
                value = f"{columns[index]} is {shown(values[row, index])}"
                towards = f" for {names[outputs[row]]}" if problem.width > 1 else ""
                reasons[row, rank] = f"{value} ({move_shown(problem, move)}{towards})"
    return pd.DataFrame(reasons, frame.index, [f"reason_{rank + 1}" for rank in range(REASONS)])


def column_moves(
    snapshot: Snapshot, model: Model, X: pd.DataFrame, columns: list[str], values: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each row's prediction, the output that it is for, and what each column adds to it.

    Of several outputs, a row is explained by its predicted class, its likeliest label, or the
    first of its quantities.
    """
    problem, background = snapshot.table.problem, background_of(snapshot)
    typical = [typical_values(background[name], snapshot.profile[name], values) for name in columns]
    changes = [
        (name, background[name].iloc[place])
        for name, shares in zip(columns, typical, strict=True)
        for place in shares.index
    ]
    predictions = np.array([natural(problem, each) for each in with_changes(model, X, changes)])
    if problem.kind == "multiclass":
        outputs = blend_of(snapshot).decision.choose(predictions[0], problem)[:, 0].astype(int)
    else:
        outputs = predictions[0].argmax(axis=1) * problem.is_classification
    chosen = predictions[:, np.arange(len(X)), outputs]
    parts = np.split(chosen[0] - chosen[1:], np.cumsum([len(shares) for shares in typical]))
    moves = [shares.to_numpy() @ part for shares, part in zip(typical, parts, strict=False)]
    return chosen[0], outputs, np.reshape(moves, (len(columns), len(X))).T


def move_shown(problem: Problem, move: float) -> str:
    if problem.is_classification:
        return f"{100 * move:+.1f} points"
    return f"{'+' if move > 0 else ''}{amount(move)}"
