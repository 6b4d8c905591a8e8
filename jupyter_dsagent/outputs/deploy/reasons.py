"""Why a row got its answer: the values that speak for that answer, strongest first."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from ...record.snapshot import FittedRun, Snapshot
from ...runtime.errors import DSAgentError, PredictionNote, counted, suggest
from ...runtime.problem import Problem
from ...runtime.related.links import MAIN
from ..explaining.columns import output_names
from ..explaining.influence import (
    blend_of,
    influential_columns,
    is_fitted_once,
    light_model,
    predicted,
)
from ..explaining.moves import column_moves, explained_outputs, move_shown
from ..markup.labels import brief, shown

REASONS = 3
COLUMNS = 24
CONFIRMED = REASONS + 1
TYPICAL_VALUES = 3
LEAST_SHARE = 0.01  # of the row's largest move
DIRECTIONS = {"high": 1, "low": -1}


def row_reasons(snapshot: FittedRun, frame: pd.DataFrame, against: Any = None) -> pd.DataFrame:
    """Return each row's reasons as text, and then each one's column, value and effect.

    `against` is the outcome that is bad for a row. With it, all reasons lead towards that one.
    """
    X, problem = snapshot.table.schema.conform(frame), snapshot.table.problem
    towards = None if against is None else _towards(problem, against)
    texts, names, values = np.full((3, len(X), REASONS), None, dtype=object)
    texts[:], effects = "", np.full(texts.shape, np.nan)
    if len(X) and (columns := influential_columns(snapshot)[:COLUMNS]):
        outputs, moves, strengths = _moves(snapshot, X, columns, towards)
        cells = snapshot.table.schema.rows(frame)[columns].to_numpy(dtype=object)
        outcomes = output_names(problem)
        subjects = {name: _subject(snapshot, name) for name in columns}
        strongest = np.argsort(-strengths, axis=1, kind="stable")[:, :REASONS]
        for (row, rank), index in np.ndenumerate(strongest):
            if strengths[row, index] > 0:
                name, value, move = columns[index], cells[row, index], moves[row, index]
                names[row, rank], values[row, rank], effects[row, rank] = name, value, move
                effect = move_shown(problem, move)
                effect += f" for {outcomes[outputs[row]]}" if problem.width > 1 else ""
                texts[row, rank] = f"{subjects[name]} {brief(value)} ({effect})"
    found = {f"reason_{rank + 1}": texts[:, rank] for rank in range(REASONS)}
    for rank in range(REASONS):
        parts = {"column": names, "value": values, "effect": effects}
        found |= {f"reason_{rank + 1}_{name}": part[:, rank] for name, part in parts.items()}
    return pd.DataFrame(found, frame.index)


def _subject(snapshot: Snapshot, column: str) -> str:
    """Begin a reason. A key counts through the rows that it leads to, and not by its value."""
    links = snapshot.table.context.layout.links if snapshot.task.links else ()
    tables = [link.parent for link in links if (link.table, link.column) == (MAIN, column)]
    tables += [link.table for link in links if (link.parent, link.key) == (MAIN, column)]
    if tables:
        return f"what {', '.join(map(shown, tables))} holds for {shown(column)}"
    return f"{shown(column)} is"


def _moves(
    snapshot: FittedRun, X: pd.DataFrame, columns: list[str], towards: tuple[int, int] | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each row's output, each column's move of it, and how good a reason that makes."""
    model, light = snapshot.model(), light_model(snapshot)
    predictions = predicted(model, X)
    outputs = explained_outputs(snapshot, predictions)
    signs = _answers(snapshot, predictions, outputs)
    is_owed = signs != 0  # where there is an answer to account for
    if towards is not None:
        is_owed &= (outputs == towards[0]) & (signs == towards[1])
        outputs, signs = (np.full(len(X), each) for each in towards)
    moves = column_moves(snapshot, light, X, outputs, columns, TYPICAL_VALUES)
    if not is_fitted_once(snapshot):
        # One fold's models propose, and the model that gave the answer has the last word.
        ranks = np.argsort(np.argsort(-_strengths(moves, signs), axis=1, kind="stable"), axis=1)
        wanted = ranks < CONFIRMED
        moves = column_moves(snapshot, model, X, outputs, columns, TYPICAL_VALUES, wanted)
    strengths = _strengths(moves, signs)
    strengths[strengths < LEAST_SHARE * np.abs(moves).max(axis=1, keepdims=True)] = 0
    if towards and (without := int((is_owed & ~strengths.any(axis=1)).sum())):
        message = (
            f"No reason was found for {counted(without, 'row')} with that outcome: no single value "
            "of theirs is worse than the typical ones."
        )
        warnings.warn(message, PredictionNote, stacklevel=2)
    return outputs, moves, strengths


def _answers(snapshot: Snapshot, predictions: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """Return 1 where the answer is yes to the row's output, -1 for no, and 0 for a quantity."""
    problem = snapshot.table.problem
    if problem.kind not in ("binary", "multilabel"):
        return np.full(len(outputs), int(problem.is_classification))
    chosen = blend_of(snapshot).decision.choose(predictions, problem)
    return 2 * chosen[np.arange(len(outputs)), outputs].astype(int) - 1


def _strengths(moves: np.ndarray, signs: np.ndarray) -> np.ndarray:
    return np.where(signs[:, None] == 0, np.abs(moves), signs[:, None] * moves)


def _towards(problem: Problem, against: Any) -> tuple[int, int]:
    """Return the output that an outcome belongs to, and the way in which that moves towards it."""
    if problem.kind == "multilabel":
        choices = {target: (place, 1) for place, target in enumerate(problem.targets)}
    elif problem.kind == "binary":
        choices = {shown(c): (0, 1 if c == problem.positive[0] else -1) for c in problem.classes[0]}
    elif problem.is_classification:
        choices = {shown(label): (place, 1) for place, label in enumerate(problem.classes[0])}
    else:
        choices = {word: (0, sign) for word, sign in DIRECTIONS.items()}
    if shown(against) not in choices:
        raise DSAgentError(
            f"`against` names the outcome that is bad for a row, and {against!r} is none of this "
            f"model's. {suggest(against, choices)}"
        )
    return choices[shown(against)]
