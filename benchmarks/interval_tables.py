"""Made-up tables whose rows depend on each other, each with the rows that a model meets later."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

COLUMNS = 5
NEW_SUBJECTS = 1000
DAYS, ROWS_A_DAY = 300, 4


@dataclass(frozen=True)
class Case:
    train: pd.DataFrame
    test: pd.DataFrame
    metric: str
    options: dict = field(default_factory=dict)


def groups(rng, metric="roc_auc", signal=1.0):
    """60 subjects of about 8 rows, each with a level of its own. New subjects are scored."""

    def subjects(count):
        subject = np.repeat(np.arange(count), rng.integers(4, 13, count))
        X = _inputs(rng, count)[subject] + 0.5 * _inputs(rng, len(subject))
        level = 1.5 * rng.normal(size=count)[subject] + 0.5 * rng.normal(size=len(subject))
        return _frame(X, signal * _signal(X) + level, metric).assign(subject=subject)

    return Case(subjects(60), subjects(NEW_SUBJECTS), metric, {"group": "subject"})


def over_time(rng, metric="rmse", wander=0.0, trend=0.0, growth=0.0):
    """Days in order, whose level and first effect may wander. The next third as many are scored."""
    days = DAYS + DAYS // 3
    day = np.repeat(np.arange(days), ROWS_A_DAY)
    X = _inputs(rng, len(day))
    level, slope = (wander * rng.normal(size=(2, days)).cumsum(axis=1) / np.sqrt(DAYS))[:, day]
    y = _signal(X) + level + slope * X[:, 0] + trend * day / DAYS + rng.normal(size=len(day))
    frame = _frame(X, y * np.exp(growth * day / DAYS), metric).assign(day=day)
    return Case(frame[day < DAYS], frame[day >= DAYS], metric, {"time": "day"})


def independent(rng, metric="roc_auc"):
    """Few rows, so that choosing parameters on the folds can flatter."""

    def rows(count):
        X = _inputs(rng, count)
        return _frame(X, _signal(X) + 2 * rng.normal(size=count), metric)

    return Case(rows(300), rows(10_000), metric)


CASES = {
    "groups": groups,
    "groups, rmse": lambda rng: groups(rng, "rmse"),
    "groups, noise": lambda rng: groups(rng, signal=0.0),
    "time": lambda rng: over_time(rng, "roc_auc"),
    "time, wandering": lambda rng: over_time(rng, wander=1.5),
    "time, wandering, auc": lambda rng: over_time(rng, "roc_auc", wander=1.5),
    "trend": lambda rng: over_time(rng, trend=8.0),
    "trend, growing": lambda rng: over_time(rng, trend=3.0, growth=1.0),
    "tuned": independent,
}


def _inputs(rng, rows):
    return rng.normal(size=(rows, COLUMNS))


def _signal(X):
    return X[:, 0] + np.sin(2 * X[:, 1]) + X[:, 2] * X[:, 3] / 2


def _frame(X, y, metric):
    return pd.DataFrame(X).add_prefix("x").assign(y=(y > 0) * 1 if metric == "roc_auc" else y)
