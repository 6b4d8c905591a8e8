"""Compute every candidate on a sample, and let a rough model say which few are worth a cell."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ....runtime.fitting import model_inputs
from ....runtime.related.clocks import DAY
from ....runtime.related.database import Database
from ....runtime.related.links import shortest_names
from ....runtime.related.window import Tables
from ....task.table import Table
from ..features.scouting import components, rough_fits
from .candidates import Reach, candidates
from .summaries import Feature, Windows

MOST_ROWS = 15_000
MOST_CANDIDATES = 700
MOST_OWN_COLUMNS = 50
MOST_CELLS = 2_000_000  # that the rough model sees for each output
# A summary that only grows with time, such as a count of all hours so far, is out of range later.
DRIFTING = 0.95
# One whose variance lies between eras by this share stands for the era, and will not hold later.
OF_ERA = 0.25
FEWEST_ERAS, MOST_ERAS, YEAR = 3, 6, 365 * DAY
FEWEST_TIMES = 50
MOST_ROWS_ACROSS = 2_000_000  # since predicting a single row goes through all of them
ALIKE = 0.985
PARAMETERS = {
    "num_leaves": 8,
    "min_data_in_leaf": 40,
    "feature_fraction": 0.3,
    "max_bin": 31,
    "num_threads": 1,
    "force_col_wise": True,
    "verbosity": -1,
}
ROUNDS, RATE, MOST_STEPS = 40, 0.12, 4


@dataclass(frozen=True, eq=False)
class Candidate:
    reach: Reach
    feature: Feature
    values: pd.Series


@dataclass(frozen=True, eq=False)
class Scouted:
    positions: np.ndarray  # of the sampled rows, in the table
    reaches: list[Reach]
    found: list[Candidate]
    ranks: np.ndarray  # a column for each candidate, and then the main table's own

    @classmethod
    def of(cls, table: Table) -> "Scouted":
        count = min(len(table.X), MOST_ROWS)
        positions = np.sort(np.random.default_rng(0).choice(len(table.X), count, replace=False))
        X = table.X.take(positions).reset_index(drop=True)
        database: Database = table.context
        now = database.times(X)
        reaches: list[Reach] = []
        found: list[Candidate] = []
        for reach in _reaches(database, X):
            reaches.append(reach)
            found += _computed(reach)
            if len(found) >= MOST_CANDIDATES:
                break
        own = model_inputs(X, table.problem).iloc[:, :MOST_OWN_COLUMNS]
        y = components(outcomes(table)[positions])[:, 0]
        ranks = _ranks([*(each.values for each in found), *(own[name] for name in own)], y)
        when = _ranks([pd.Series(now)], y)
        steady = np.abs(_unit(ranks).T @ _unit(when))[:, 0] < DRIFTING
        if database.layout.counts_days:
            of_era, in_gaps = _between_years(ranks, now)
            is_level = [bool(each.reach.across) for each in found] + [True] * own.shape[1]
            steady &= ~in_gaps & (~of_era | is_level)
        steady[len(found) :] = True
        found = [each for each, keep in zip(found, steady, strict=False) if keep]
        return cls(positions, reaches, found, ranks[:, steady])

    def best(self, target: np.ndarray, taken: Sequence[Candidate] = ()) -> dict[Candidate, float]:
        """Return the candidates that explain a target, with their shares of the gain, best first.

        The target is NaN where it is unknown. Of candidates that are nearly alike, one is given.
        """
        rows = np.flatnonzero(~np.isnan(target).any(axis=1))
        rows = rows[:: len(rows) * self.ranks.shape[1] // MOST_CELLS + 1]
        if not self.found or len(rows) < 10:
            return {}
        parameters = PARAMETERS | {"min_data_in_leaf": int(np.clip(len(rows) // 30, 2, 40))}
        if self.ranks.shape[1] < 10:
            parameters["feature_fraction"] = 0.7
        inputs, outputs = self.ranks[rows], components(target[rows])
        # Smaller steps leave less of the choice to chance, and a small table can afford them.
        steps = int(np.clip(2 * MOST_CELLS // (inputs.size * outputs.shape[1]), 1, MOST_STEPS))
        parameters["learning_rate"] = RATE / steps
        fits = rough_fits(inputs, outputs, parameters, ROUNDS * steps)
        gains = sum(gain for gain, _ in fits)
        shares = np.asarray(gains)[: len(self.found)] / (np.sum(gains) or 1)
        units, chosen = _unit(inputs), [self.found.index(each) for each in taken]
        for place in np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]:
            if not (np.abs(units[:, place] @ units[:, chosen]) > ALIKE).any():
                chosen.append(int(place))
        return {self.found[place]: float(shares[place]) for place in chosen[len(taken) :]}


def outcomes(table: Table) -> np.ndarray:
    """Return the truth in the layout of predictions."""
    if table.problem.kind == "multiclass":
        return (table.truth == np.arange(table.problem.width)).astype(float)
    return table.truth


def _reaches(database: Database, X: pd.DataFrame) -> Iterator[Reach]:
    layout, tables = database.layout, Tables(database, X)
    every = layout.routes
    for route in every:
        names = shortest_names(route, every)
        yield Reach(database, route, names, tables[names])
    # At a few dates, what all rows share would only tell those apart.
    if pd.Series(database.times(X)).nunique() < FEWEST_TIMES:
        return
    ends = {route[-1].table: route for route in reversed(every)}
    for table, route in ends.items():
        if table in layout.stamps and len(database.frames[table]) <= MOST_ROWS_ACROSS:
            for across in [*(pair for pair in layout.shared if pair[0] == table), (table,)]:
                yield Reach(database, route, (table,), tables.across(*across), across)


def _between_years(ranks: np.ndarray, now: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Mark the columns whose values, and those whose gaps, mostly tell which era a row is from.

    An era is a year or more, so that seasons do not count.
    """
    times = pd.Series(now)
    count = min((times.quantile(0.99) - times.quantile(0.01)) // YEAR, MOST_ERAS)
    if not count >= FEWEST_ERAS:
        return (np.zeros(ranks.shape[1], dtype=bool),) * 2
    frame, eras = pd.DataFrame(ranks), np.ceil(times.rank(pct=True) * count)
    within = (frame - frame.groupby(eras).transform("mean")).var()
    gaps = frame.isna().groupby(eras).mean()
    return (within < (1 - OF_ERA) * frame.var()).to_numpy(), (
        gaps.max() - gaps.min() > 0.5
    ).to_numpy()


def _computed(reach: Reach) -> Iterator[Candidate]:
    windows, names = Windows({(): reach.window}), set()
    for feature in candidates(reach):
        values = feature.of(windows).replace([np.inf, -np.inf], np.nan)
        if values.name not in names and values.nunique(dropna=False) > 1:
            names.add(values.name)
            yield Candidate(reach, feature, values)


def _ranks(columns: Sequence[pd.Series], y: np.ndarray) -> np.ndarray:
    ranks = np.empty((len(y), len(columns)), dtype=np.float32, order="F")
    for place, column in enumerate(columns):
        is_ordered = column.dtype.kind in "iufbM"
        ranks[:, place] = (column if is_ordered else _level_means(column, y)).rank(pct=True)
    return ranks


def _level_means(column: pd.Series, y: np.ndarray) -> pd.Series:
    """Give each row its level's mean among the other fifths of the rows."""
    codes = pd.factorize(column, use_na_sentinel=False)[0]
    cells = 5 * codes + 5 * np.arange(len(codes)) // len(codes)
    sums = np.bincount(codes, y)[codes] - np.bincount(cells, y)[cells]
    return pd.Series(sums / (np.bincount(codes)[codes] - np.bincount(cells)[cells] + 10))


def _unit(ranks: np.ndarray) -> np.ndarray:
    centred = np.nan_to_num(ranks - 0.5)
    centred -= centred.mean(axis=0)
    return centred / (np.linalg.norm(centred, axis=0) + 1e-9)
