"""`explain --row`: find a row by its id, and say why it got its prediction."""

from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from ...record.snapshot import FittedRun, Snapshot
from ...runtime.errors import DSAgentError
from ...runtime.schema import Schema
from ...tables.profile import profile_table
from ..markup.labels import brief, shown
from ..markup.page import Page
from .columns import inputs_at, natural, output_names, outputs_shown
from .influence import influential_columns, predicted
from .moves import column_moves, explained_outputs, move_shown

COLUMNS, MOVES, TYPICAL_VALUES = 30, 8, 10
INDEX = "index"
ID_TYPES = ("integer", "floating", "string")


def row_names(snapshot: Snapshot) -> pd.Series:
    """Return what the user calls each of their rows: its id, or else its label in the index."""
    frame = snapshot.source.frame
    is_counter = frame.index.name is None and frame.index.dtype.kind in "iu"
    column = _id_column(snapshot) if is_counter else None
    return _index_labels(frame) if column is None else frame[column]


def names_at(snapshot: Snapshot, positions: np.ndarray) -> pd.Series:
    """Return the names of some of the rows that the run learned from."""
    name, frame = row_names(snapshot).name, snapshot.table.frame
    return (_index_labels(frame) if name is None else frame[name]).take(positions)


def add_row(page: Page, snapshot: FittedRun, label: Any) -> None:
    table, problem = snapshot.table, snapshot.table.problem
    position = _position(snapshot, label)
    folds = [i for i, (_, valid) in enumerate(table.split.folds) if position in valid]
    model = snapshot.fold_model(folds[0]) if folds else snapshot.model()
    X, columns = inputs_at(table, np.array([position])), influential_columns(snapshot)[:COLUMNS]
    [output] = outputs = explained_outputs(snapshot, predictions := predicted(model, X))
    [moves] = column_moves(snapshot, model, X, outputs, columns, TYPICAL_VALUES)
    actual = ", ".join(map(shown, problem.decode(table.truth[[position]])[0]))
    mean = np.average(natural(problem, table.truth)[:, output], weights=table.weights)
    value, usual = outputs_shown(problem, natural(problem, predictions)[0, output], mean)
    title = f"row {shown(table.frame.index[position])}"
    named = names_at(snapshot, np.array([position]))
    if named.name is not None:
        title = f"{shown(named.name)} {shown(named.iloc[0])} ({title})"
    page.heading(f"Why {title} got its prediction")
    page.line(
        f"{'The chance of' if problem.is_classification else 'The prediction of'} "
        f"{output_names(problem)[output]} is {value}, against {usual} for the average row. "
        f"The truth is {actual}."
    )
    rows = [
        [shown(columns[i]), brief(X[columns[i]].iloc[0]), move_shown(problem, moves[i])]
        for i in np.argsort(-np.abs(moves), kind="stable")[:MOVES]
    ]
    page.table(["column", "value", "effect"], rows, ["effect"], of_rows=True)
    page.line(
        "Each effect is against typical values of that column alone, so they need not add up. "
        f"The model asked was {'not ' if folds else ''}trained on this row.",
        "quiet",
    )


def _id_column(snapshot: Snapshot) -> str | None:
    """Choose the first column that tells all rows apart, even if the task leaves it out."""
    frame, task, competition = snapshot.source.frame, snapshot.task, snapshot.source.competition
    if competition and competition.id in frame:
        return competition.id
    ignored = frame.filter(task.ignore)
    plain = ignored[[name for name, values in ignored.items() if infer_dtype(values) in ID_TYPES]]
    ids = {*task.ids, *snapshot.profile.names("identifier")}
    if not plain.empty:
        ids.update(profile_table(Schema.of(plain).conform(plain)).names("identifier"))
    return next((name for name in frame if name in ids and frame[name].dropna().is_unique), None)


def _index_labels(frame: pd.DataFrame) -> pd.Series:
    return frame.index.to_flat_index().to_series().rename(None)


def _position(snapshot: Snapshot, label: Any) -> int:
    """Find a row by its id, else by its label. `COLUMN=VALUE` and `index=LABEL` leave no doubt."""
    everything, learned = snapshot.source.frame, snapshot.table.frame
    text, (column, _, value) = shown(label), shown(label).partition("=")
    ways = [(row_names(snapshot).name, text), (None, text), (_id_column(snapshot), text)]
    if value and (column in everything or column == INDEX):
        ways.append((column if column in everything else None, value))
    for name, wanted in ways:
        what = "the label" if name is None else shown(name)
        if len(places := _places(learned, name, wanted)) == 1:
            return int(places[0])
        if len(places):
            raise DSAgentError(
                f"{len(places):,} rows have {what} {wanted!r}. Name the row by a column that "
                "tells rows apart, as in `--row COLUMN=VALUE`, or give the table a unique index."
            )
        if len(_places(everything, name, wanted)):
            raise DSAgentError(
                f"The row with {what} {wanted!r} is held out or has no target, so the run did not "
                "learn from it. Use `predict` with reasons."
            )
    first = names_at(snapshot, np.array([0]))
    sort = "a label of the table's index" if first.name is None else f"its {shown(first.name)}"
    raise DSAgentError(
        f"No row that the run learned from is called {label!r}. Give {sort}, such as "
        f"{shown(first.iloc[0])}. For new rows, use `predict` with reasons."
    )


def _places(frame: pd.DataFrame, column: Any, wanted: str) -> np.ndarray:
    values = _index_labels(frame) if column is None else frame[column]
    texts = values.astype(str) if values.dtype.kind in "iu" else values.map(shown)
    if wanted.isdecimal() and not (texts == wanted).any():  # 105 for the id 00105
        return np.flatnonzero(texts.astype(str).str.lstrip("0") == wanted.lstrip("0"))
    return np.flatnonzero(texts == wanted)
