"""New data for an old run: score its model on the unseen rows, then fit the same cells again."""

import os
import pickle
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..ensemble.blending import score_holdout
from ..record.blend import Estimate
from ..runtime.coercion import type_of
from ..runtime.errors import DSAgentError, listed
from ..runtime.labels import clean_targets
from ..runtime.model import Model
from ..runtime.reading.table import read_table
from ..runtime.schema import as_frame
from ..settings import Options
from ..tables.competition import Source
from ..task.kinds import by_kind
from ..task.table import Table, table_of
from .ensemble import fit_ensemble
from .evaluator import Evaluator
from .related import with_fresh
from .stored_inputs import keep_inputs

# With more repeats than this, equal values do not show that two rows are the same record.
MOST_REPEATS = 0.01


@dataclass(frozen=True)
class Refit:
    """How the previous model did on rows that it had not seen."""

    previous: Model
    expected: Estimate  # what the previous model was expected to score
    score: float | None  # None where the unseen rows leave the metric undefined
    scored_rows: int
    known_rows: int  # of the new rows, those that the run already had
    saved_as: Path | None  # the previous model's pickle, where there is a work folder
    luck: float  # how far from the expected score 90% of so many unseen rows would fall


@dataclass(frozen=True, eq=False)
class Arrival:
    """New rows, set beside those that a run has."""

    new: pd.DataFrame
    both: pd.DataFrame
    score: float  # of the previous model, on the rows that it had not seen
    scored: int
    known: int
    growth: float  # how much more that score may stray than the estimate's interval allows


def refit(evaluator: Evaluator, data: Any, append: bool, **reading: Any) -> Refit:
    """Move a run to new rows. If they cannot be fitted, it stays as it was."""
    before = evaluator.source, evaluator.table, evaluator.options
    snapshot, data, reading = with_fresh(fit_ensemble(evaluator), data, reading)
    assert snapshot.blend is not None
    previous, table, source = snapshot.model(), snapshot.table, snapshot.source
    label, path = "new rows", None
    if isinstance(data, str | os.PathLike):
        path = Path(data).expanduser().resolve()
        label, data = path.name, read_table(path, schema=table.schema, **reading)
    rows = arrival(table, source.frame, as_frame(data), previous)
    moved = replace(source, frame=rows.new, label=label, path=path, notes=())
    if append:
        moved = replace(moved, frame=rows.both, label=f"{source.label} and {label}", path=None)
    # The rows no longer lie beside their related tables.
    options = replace(evaluator.options, table=None, query=None, tables=tuple(source.tables or ()))
    moved = replace(moved, address=None)
    try:
        _move(evaluator, moved, table_of(moved, table.task), options)
        fit_ensemble(evaluator).model()
    except BaseException:
        _move(evaluator, *before)
        raise
    saved = _save(evaluator, previous, table.key)
    defined = rows.score if np.isfinite(rows.score) else None
    expected = snapshot.blend.estimate
    worst = expected.low if table.metric.higher_is_better else expected.high
    luck = rows.growth * abs(expected.value - worst)
    return Refit(previous, expected, defined, rows.scored, rows.known, saved, luck)


@by_kind
def arrival(table: Table, old: pd.DataFrame, new: pd.DataFrame, previous: Model) -> Arrival:
    old, new = _alike(table, old, new)
    unseen = new[~_is_known(table, old, new)]
    scorable = _scorable(table, unseen)
    score = score_holdout(replace(table, holdout=scorable), previous) if len(scorable) else np.nan
    # The unseen rows are a sample too, and often a smaller one than the estimate's.
    growth = (1 + len(table.split.rows) / max(len(scorable), 1)) ** 0.5
    both = pd.concat([old, unseen], ignore_index=True)
    return Arrival(new, both, score, len(scorable), len(new) - len(unseen), growth)


def _move(evaluator: Evaluator, source: Source, table: Table, options: Options) -> None:
    evaluator.source, evaluator.options = source, options
    evaluator.use(table)
    keep_inputs(evaluator)


def _alike(table: Table, old: pd.DataFrame, new: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Give the new rows the old table's columns, and both the types that the plans expect."""
    if missing := [name for name in table.task.target if name not in new]:
        raise DSAgentError(
            f"The new rows lack the target {listed(missing)}, and refitting needs it. "
            "For rows without a target, use predict."
        )
    inputs = table.schema.conform(new)
    new = new.reset_index(drop=True).reindex(columns=old.columns)
    odd = [name for name in inputs if type_of(new[name]) != type_of(old[name])]
    if not odd:
        return old, new
    plain = table.schema.select(odd).conform(old).set_axis(old.index)
    return old.assign(**plain), new.assign(**inputs[odd])


def _is_known(table: Table, old: pd.DataFrame, new: pd.DataFrame) -> np.ndarray:
    before, after = _identities(table, old), _identities(table, new)
    known = after.isin(before)
    repeats = np.mean(before.get_level_values(1) > 0)
    # Among repeats, only their order shows that one table holds the other.
    short, long = sorted((before.get_level_values(0), after.get_level_values(0)), key=len)
    is_whole = short.equals(long[: len(short)]) or short.equals(long[len(long) - len(short) :])
    is_whole |= len(old) == len(new) and bool(known.all())
    return known if is_whole or repeats <= MOST_REPEATS else np.zeros(len(new), dtype=bool)


def _identities(table: Table, frame: pd.DataFrame) -> pd.MultiIndex:
    """Return each row's hash, and how often that came before."""
    frame, problem = frame.reset_index(drop=True), table.problem
    labels = _scorable(table, frame)[list(problem.targets)]
    truth = pd.DataFrame(problem.encode(labels), labels.index).reindex(frame.index)
    rows = pd.concat([table.schema.conform(frame), truth], axis=1, ignore_index=True)
    # As floats, since a gap turns integers into them, and a CSV file can change the last digit.
    mantissas, exponents = np.frexp(rows.select_dtypes("number").astype(float))
    parts = [mantissas.round(12), exponents, rows.select_dtypes(exclude="number")]
    hashes = pd.util.hash_pandas_object(pd.concat(parts, axis=1), index=False)
    return pd.MultiIndex.from_arrays([hashes, hashes.groupby(hashes).cumcount()])


def _scorable(table: Table, rows: pd.DataFrame) -> pd.DataFrame:
    """Keep the rows with a target that the previous model could have predicted."""
    problem = table.problem
    labels = clean_targets(rows[list(problem.targets)], problem.is_classification)
    usable = labels.notna().all(axis=1)
    for name, classes in zip(problem.targets, problem.classes, strict=False):
        usable &= labels[name].isin(classes)
    return rows.assign(**labels)[usable]


def _save(evaluator: Evaluator, model: Model, key: str) -> Path | None:
    if evaluator.state.folder is None:
        return None
    file = evaluator.state.folder.path / f"previous-model-{key[:8]}.pkl"
    try:
        file.write_bytes(pickle.dumps(model))
    except OSError as error:
        evaluator.outbox.notify(f"The previous model is kept only in memory: {error}.")
        return None
    return file
