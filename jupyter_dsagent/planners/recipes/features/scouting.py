"""A rough model, fitted in a tenth of a second, that tells searches where to look."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype
from sklearn.ensemble import RandomForestRegressor

from ....plans.libraries import load_error

MOST_COMPONENTS = 3
MOST_COLUMNS = 100
MOST_ROWS = 2_500
HUGE = 1e30
PARAMETERS = {
    "learning_rate": 0.15,
    "num_leaves": 16,
    "min_data_in_leaf": 10,
    "feature_fraction": 0.7,
    "max_bin": 63,
    "num_threads": 1,
    "force_col_wise": True,
    "verbosity": -1,
}


def components(values: np.ndarray) -> np.ndarray:
    """Return the main uncorrelated directions of the columns, centred and with tamed tails."""
    centred = values - values.mean(axis=0)
    variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
    scale = np.sqrt(variances[-1]) or 1.0
    main = max(1, min(MOST_COMPONENTS, int((variances > 1e-3 * variances[-1]).sum())))
    tamed = np.clip(centred @ axes[:, -main:] / scale, -4, 4)
    return tamed - tamed.mean(axis=0)


def scout(frame: pd.DataFrame, target: np.ndarray) -> tuple[pd.Series, np.ndarray]:
    """Return the columns' shares of the gain, largest first, and errors on rows not fitted."""
    if frame.empty or len(frame) < 4:
        return pd.Series(dtype=float), target
    frame = frame[_most_correlated(frame, target)]
    inputs = np.column_stack(
        [
            column.to_numpy(dtype=float) if is_numeric_dtype(column) else _by_frequency(column)
            for _, column in frame.items()
        ]
    )
    gains, errors = np.zeros(frame.shape[1]), target.copy()
    halves = np.array_split(np.random.default_rng(0).permutation(len(frame)), 2)
    for fitted, scored in (halves, halves[::-1]):
        rows = fitted[:MOST_ROWS]
        fits = rough_fits(inputs[rows], target[rows], PARAMETERS, 30)
        for output, (gain, predict) in enumerate(fits):
            gains += gain
            errors[scored, output] -= predict(inputs[scored])
    shares = pd.Series(gains / (gains.sum() or 1), frame.columns)
    return shares.sort_values(ascending=False, kind="stable"), errors


def rough_fits(
    inputs: np.ndarray, targets: np.ndarray, parameters: dict[str, Any], rounds: int
) -> Iterator[tuple[np.ndarray, Callable[[np.ndarray], Any]]]:
    """Yield, for each column of `targets`, the inputs' gains and a function that predicts it."""
    if load_error("lightgbm"):
        yield from (_forest(inputs, target, parameters) for target in targets.T)
        return
    import lightgbm

    data = lightgbm.Dataset(inputs, params=parameters)
    for target in targets.T:
        booster = lightgbm.train(parameters, data.set_label(target.copy()), rounds)
        yield booster.feature_importance("gain"), partial(booster.predict, num_threads=1)


def _forest(
    inputs: np.ndarray, target: np.ndarray, parameters: dict[str, Any]
) -> tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]:
    """scikit-learn's boosted trees report no gains. A forest does, but refuses huge values."""
    leaf = parameters["min_data_in_leaf"]
    forest = RandomForestRegressor(20, min_samples_leaf=leaf, max_features=0.3, random_state=0)
    forest.fit(inputs.clip(-HUGE, HUGE), target)
    return forest.feature_importances_, lambda rows: forest.predict(rows.clip(-HUGE, HUGE))


def _by_frequency(column: pd.Series) -> np.ndarray:
    codes = pd.factorize(column, use_na_sentinel=False)[0]
    return np.argsort(np.argsort(-np.bincount(codes), kind="stable"))[codes].clip(max=30)


def _most_correlated(frame: pd.DataFrame, target: np.ndarray) -> pd.Index:
    numbers = frame.head(MOST_ROWS).select_dtypes("number")
    others = frame.columns.difference(numbers.columns, sort=False)[:MOST_COLUMNS]
    if numbers.shape[1] <= MOST_COLUMNS:
        return numbers.columns.append(others)
    centred = np.nan_to_num((numbers - numbers.mean()).to_numpy(dtype=float))
    strength = np.linalg.norm(target[:MOST_ROWS].T @ centred, axis=0)
    strength /= np.linalg.norm(centred, axis=0) + 1e-12
    return numbers.columns[np.argsort(-strength, kind="stable")[:MOST_COLUMNS]].append(others)
