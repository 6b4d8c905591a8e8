"""The row positions of a run's folds. Only results that share a Split are compared."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ..runtime.errors import DSAgentError
from ..runtime.scheme import Fold, Scheme, strata
from ..runtime.times import time_ranks

SAMPLED_VALIDATION_ROWS = 50_000
ROWS_KEPT_PER_CLASS = 10
FEWEST_SIDE_ROWS = 5


@dataclass(frozen=True)
class Split:
    """Folds as (train, valid) row positions. Two Splits are equal when their keys are.

    rows: the sorted positions that get an out-of-fold prediction.
    sample: the most rows that a fold trains on, if this is a sample of a larger Split.
    """

    folds: tuple[Fold, ...] = field(compare=False, repr=False)
    rows: np.ndarray = field(compare=False, repr=False)
    key: str
    refits: bool
    sample: int | None = field(default=None, compare=False)
    classes: np.ndarray | None = field(default=None, compare=False, repr=False)

    @classmethod
    def of(cls, scheme: Scheme, frame: pd.DataFrame, truth: np.ndarray) -> "Split":
        split = cls.from_folds(scheme.split(frame, truth), refits=scheme.refits)
        return replace(split, classes=strata(truth)) if scheme.stratified else split

    @classmethod
    def from_folds(cls, folds: Iterable[Fold], refits: bool) -> "Split":
        folds = tuple(folds)
        digest = hashlib.sha256()
        for positions in (part for fold in folds for part in fold):
            digest.update(np.append(positions, -1).astype("<i8").data)
        rows = np.flatnonzero(np.bincount(np.concatenate([valid for _, valid in folds])))
        return cls(folds, rows, digest.hexdigest()[:16], refits)

    @property
    def train_rows(self) -> int:
        """The size of the largest training set."""
        return max(len(train) for train, _ in self.folds)

    def sampled(self, n_train_rows: int) -> "Split":
        """Return these folds with at most so many training rows each.

        A smaller sample lies inside a larger one, all samples score the same rows, and rare
        classes stay in. A size that leaves nothing out returns this Split.
        """
        if n_train_rows >= self.train_rows:
            return self
        n_valid_rows = SAMPLED_VALIDATION_ROWS // len(self.folds)
        folds = [
            (self._draw(train, n_train_rows), self._draw(valid, n_valid_rows))
            for train, valid in self.folds
        ]
        return replace(self.from_folds(folds, True), sample=n_train_rows, classes=self.classes)

    def _draw(self, positions: np.ndarray, count: int) -> np.ndarray:
        if len(positions) <= count:
            return positions
        return np.sort(positions[np.argpartition(self._turns[positions], count)[:count]])

    @cached_property
    def _turns(self) -> np.ndarray:
        """When each row joins a growing sample: classes in proportion, a few of each first."""
        size = 1 + max(part.max() for fold in self.folds for part in fold)
        rng = np.random.default_rng(0)
        if self.classes is None:
            return rng.random(size)
        classes = self.classes[:size]
        places = _places(classes, rng)
        shares = places / np.bincount(classes)[classes]
        return np.where(places < ROWS_KEPT_PER_CLASS, places - ROWS_KEPT_PER_CLASS, shares)


def held_out(scheme: Scheme, frame: pd.DataFrame, truth: np.ndarray, share: float) -> np.ndarray:
    """Mark a share of the rows as the scheme would: the latest, whole groups, or by class."""
    rng = np.random.default_rng([scheme.seed, 1])
    if scheme.time:
        ranks = time_ranks(frame, scheme.time)
        held = ranks > np.quantile(ranks, max(1 - share, 0), method="lower")
    elif (groups := scheme.groups(frame)) is not None:
        codes, names = pd.factorize(groups, use_na_sentinel=False)
        held = rng.permutation(len(names))[codes] < round(share * len(names))
    else:
        classes = strata(truth) if scheme.stratified else np.zeros(len(frame), dtype=np.int64)
        sizes = np.bincount(classes)[classes]
        # Two rows of each class stay, to learn from and to score.
        held = np.floor(_places(classes, rng)) < np.minimum(np.round(share * sizes), sizes - 2)
    if not 0 < share < 1 or min(held.sum(), (~held).sum()) < FEWEST_SIDE_ROWS:
        raise DSAgentError(
            f"A holdout of {share:g} leaves too few of the {len(frame):,} rows on one side. "
            "Give a share between 0 and 1, such as 0.2."
        )
    return held


def _places(classes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Give each row a random place in its class, from 0, plus a fraction that breaks ties."""
    shuffled = rng.permutation(len(classes))
    places = rng.random(len(classes))
    places[shuffled] += pd.Series(shuffled).groupby(classes[shuffled]).cumcount().to_numpy()
    return places
