"""What a model makes of each of the user's columns, found by changing them and predicting again.

The work is a fixed number of predictions, so that the same run always gives the same answer.
"""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from ...plans.ensemble_cell import Costs
from ...record.blend import Blend
from ...record.snapshot import FittedRun, Snapshot
from ...runtime.model import Model
from ...task.metrics.difference import BLOCKS, paired_difference, sampled_rows
from ..standings.costs import mean_error, row_costs
from .columns import Curve, inputs_at, natural, quantities, typical_values
from .relations import related_columns

SCREENED_COLUMNS = 150
SCREEN_PREDICTIONS = 4000
IMPORTANT_COLUMNS = 10
IMPORTANCE_ROWS = 1000
MOST_FOLDS = 5
EFFECT_ROWS = 60
EFFECT_POINTS = 10
BACKGROUND_ROWS = 5000
BATCH_CELLS = 2_000_000

_screened: WeakKeyDictionary[Blend, list[str]] = WeakKeyDictionary()

# A column, and the value or values to put in it.
Change = tuple[str, object]


def blend_of(snapshot: Snapshot) -> Blend:
    assert snapshot.blend is not None, "Outputs are made from the snapshot of an ensemble."
    return snapshot.blend


def overruling_costs(snapshot: Snapshot) -> Costs | None:
    """Return the costs, if the metric scores answers that were chosen for them and not for it."""
    return blend_of(snapshot).spec.cost if snapshot.table.metric.reads == "labels" else None


def is_fitted_once(snapshot: FittedRun) -> bool:
    return bool(snapshot.table.split.refits or blend_of(snapshot).spec.fit)


def light_model(snapshot: FittedRun) -> Model:
    """Return the ensemble with one fit of each path, which predicts several times faster."""
    return snapshot.model() if is_fitted_once(snapshot) else snapshot.fold_model(0)


def influential_columns(snapshot: FittedRun) -> list[str]:
    """Return the columns that move the predictions when they are shuffled, strongest first."""
    blend, table = blend_of(snapshot), snapshot.table
    if blend not in _screened:
        columns = list(table.X)
        if len(columns) > SCREENED_COLUMNS:
            columns = list(related_columns(table, snapshot.profile).index[:SCREENED_COLUMNS])
        X = inputs_at(
            table, sampled_rows(len(table.X), SCREEN_PREDICTIONS // max(len(columns), 20))
        )
        plain, *shuffled = with_changes(
            light_model(snapshot), X, _shuffles(snapshot, columns, X, 0)
        )
        moves = pd.Series([np.abs(each - plain).mean() for each in shuffled], columns)
        moves = moves[moves > 1e-6 * plain.std()].sort_values(ascending=False, kind="stable")
        _screened[blend] = list(moves.index)
    return _screened[blend]


def importance(snapshot: FittedRun) -> pd.DataFrame:
    """Return how much worse the metric or the cost gets when a column is shuffled, out of fold."""
    table, columns = snapshot.table, influential_columns(snapshot)[:IMPORTANT_COLUMNS]
    taken, outputs = [], []
    for fold, rows in _held_out_rows(snapshot):
        X = inputs_at(table, rows)
        changes = _shuffles(snapshot, columns, X, fold)
        outputs.append(with_changes(snapshot.fold_model(fold), X, changes))
        taken.append(rows)
    rows, (plain, *shuffled) = np.concatenate(taken), np.concatenate(outputs, axis=1)
    weights = None if table.weights is None else table.weights[rows]
    # A row that is drawn several times is still one row's evidence.
    blocks = pd.factorize(rows)[0] % BLOCKS
    blend, truth = blend_of(snapshot), table.truth[rows]
    decision = blend.decision.uncalibrated

    def loss(new: np.ndarray) -> tuple[float, float]:
        if costs := overruling_costs(snapshot):
            after, before = (
                row_costs(costs, truth, decision.choose(each, table.problem))
                for each in (new, plain)
            )
            shares = np.ones(len(rows)) if weights is None else weights
            mean = float(np.average(after - before, weights=shares))
            return mean, mean_error(after - before, shares, blocks)[0]
        gap = paired_difference(
            table.metric, truth, plain, new, weights, blocks=blocks, decisions=(decision, decision)
        )
        return table.metric.sign * gap.value, gap.error

    index = pd.Index(columns, name="column")
    found = pd.DataFrame(list(map(loss, shuffled)), index, ["importance", "error"])
    return found.sort_values("importance", ascending=False, kind="stable")


def effects(snapshot: FittedRun, columns: Sequence[str]) -> list[Curve]:
    """Return the mean prediction when a column is set to each of its typical values."""
    table = snapshot.table
    background = background_of(snapshot)
    grids = {}
    for name in columns:
        places = typical_values(background[name], snapshot.profile[name], EFFECT_POINTS).index
        grids[name] = background[name].take(places).drop_duplicates()
    X = inputs_at(table, sampled_rows(len(table.X), EFFECT_ROWS))
    changes: list[Change] = [(name, value) for name, grid in grids.items() for value in grid]
    outputs = with_changes(light_model(snapshot), X, changes)[1:]
    means = iter(natural(table.problem, output).mean(axis=0) for output in outputs)
    curves = []
    for name, grid in grids.items():
        y = np.array([next(means) for _ in grid])
        x = quantities(grid, snapshot.profile[name])
        if x is None or x.count() < 3:
            order = np.argsort(-y[:, 0])
            curves.append(Curve(name, grid.to_numpy(dtype=object)[order], y[order]))
        else:
            order = np.argsort(x.to_numpy())[: x.count()]
            curves.append(Curve(name, x.to_numpy()[order], y[order]))
    return curves


def background_of(snapshot: Snapshot) -> pd.DataFrame:
    return inputs_at(snapshot.table, sampled_rows(len(snapshot.table.X), BACKGROUND_ROWS))


def with_changes(model: Model, X: pd.DataFrame, changes: Sequence[Change]) -> np.ndarray:
    """Predict X as it is and then under each change, in the shape (1 + changes, rows, outputs)."""
    step = max(1, BATCH_CELLS // X.size)
    outputs = []
    for start in range(0, max(len(changes), 1), step):
        copies = [X] if start == 0 else []
        copies += [changed(X, *change) for change in changes[start : start + step]]
        outputs.append(predicted(model, pd.concat(copies, ignore_index=True)))
    return np.concatenate(outputs).reshape(1 + len(changes), len(X), -1)


def predicted(model: Model, X: pd.DataFrame) -> np.ndarray:
    """Return calibrated predictions, with no remarks on rows that were made up."""
    # Many changes put back the value that was there, and predicting is the slow part.
    hashes = pd.util.hash_pandas_object(X, index=False)
    _, first, inverse = np.unique(hashes, return_index=True, return_inverse=True)
    return model._blended(model.schema_.conform(X.take(first)))[inverse]


def changed(X: pd.DataFrame, column: str, values: object) -> pd.DataFrame:
    copy = X.copy(deep=False)
    is_whole = X[column].dtype.kind == "i"  # which the new values need not be
    copy[column] = pd.Series(values, X.index, None if is_whole else X[column].dtype)
    return copy


def _shuffles(
    snapshot: Snapshot, columns: Sequence[str], X: pd.DataFrame, seed: int
) -> list[Change]:
    table, rng = snapshot.table, np.random.default_rng(seed + 1)
    return [
        (name, table.X[name].take(rng.integers(len(table.X), size=len(X))).to_numpy())
        for name in columns
    ]


def _held_out_rows(snapshot: Snapshot) -> list[tuple[int, np.ndarray]]:
    """Return some folds, each with rows that it did not train on. Few rows are repeated."""
    split = snapshot.table.split
    count = min(len(split.folds), MOST_FOLDS, -(-IMPORTANCE_ROWS // len(split.folds[0][1])))
    folds = [len(split.folds) - 1] if split.refits else list(range(count))
    each, rng = IMPORTANCE_ROWS // len(folds), np.random.default_rng(0)
    return [(fold, _drawn(snapshot, rng.permutation(split.folds[fold][1]), each)) for fold in folds]


def _drawn(snapshot: Snapshot, shuffled: np.ndarray, count: int) -> np.ndarray:
    """Take `count` rows, or up to four times as many where that few would hold hardly a case."""
    if snapshot.table.problem.kind == "binary":
        share = snapshot.table.truth[shuffled].mean()
        count *= 4 if min(share, 1 - share) < 0.02 else 1
    return np.resize(shuffled, count)
