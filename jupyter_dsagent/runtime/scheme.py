"""How rows are divided into training and validation folds."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from .coercion import to_text
from .errors import DSAgentError, suggest
from .schema import Schema
from .times import time_ranks

Fold = tuple[np.ndarray, np.ndarray]

HOLDOUT_PARTS = 5
HOLDOUT_ROWS = 200_000
# Forward folds divide the later half, so that even the first has enough history to learn from.
HISTORY_SHARE = 0.5
MOST_FOLDS = 100
NEVER_SCORED = -1
TRAINING_MARKS = {"train", "training", "false", "-1", "-1.0"}


@dataclass(frozen=True)
class Scheme:
    """A validation scheme.

    folds: 1 is a single holdout. group: rows that share this column's value stay together.
    alike: rows that are equal in all these columns stay together.
    time: each fold trains on earlier rows only; several columns sort as (year, month) do.
    gap: the distinct times left out between training and validation.
    fold_column: the user's own folds. Rows marked "train", False, -1 or not at all only train.
    sampled: the folds train on a sample, so their models are not the final ones.
    final_rows: the most rows that the final fit trains on.
    """

    folds: int = 5
    repeats: int = 1
    seed: int = 0
    stratified: bool = False
    group: str | None = None
    alike: tuple[str, ...] = ()
    time: tuple[str, ...] = ()
    gap: int = 0
    fold_column: str | None = None
    sampled: bool = False
    final_rows: int | None = None

    def __post_init__(self) -> None:
        for name in ("folds", "repeats"):
            count = getattr(self, name)
            if not isinstance(count, int | np.integer) or not 1 <= count <= MOST_FOLDS:
                raise DSAgentError(f"{name} is {count!r}. Give a whole number, 1 to {MOST_FOLDS}.")
        if self.gap and not self.time:
            raise DSAgentError("A gap separates rows in time. Name the time column with --time.")

    @property
    def refits(self) -> bool:
        """Whether the final model is fitted again on all rows, rather than the folds' mean."""
        return bool(self.time or self.fold_column or self.folds == 1 or self.sampled)

    def final_positions(self, rows: int) -> np.ndarray:
        """Return which of so many rows the final fit trains on."""
        if self.final_rows is None or self.final_rows >= rows:
            return np.arange(rows)
        return np.sort(np.random.default_rng(self.seed).choice(rows, self.final_rows, False))

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that `split` reads."""
        named = (self.group, *self.alike, *self.time, self.fold_column)
        return tuple(name for name in named if name is not None)

    def describe(self) -> str:
        if self.fold_column:
            return f"your own folds in {self.fold_column!r}"
        kind = "stratified " if self.stratified and not self.time else ""
        text = f"one {kind}holdout" if self.folds == 1 else f"{self.folds} {kind}folds"
        if self.time:
            text += f" forward in time by {', '.join(map(repr, self.time))}"
            text += f" with a gap of {self.gap}" if self.gap else ""
        if self.group:
            text += f"{',' if self.time else ''} grouped by {self.group!r}"
        if self.alike:
            text += " with equal rows together"
        return text + (f", {self.repeats} times" if self.repeats > 1 else "")

    def groups(self, frame: pd.DataFrame) -> pd.Series | None:
        """Return a value per row that rows which stay together share."""
        if self.alike:
            inputs = Schema.of(frame[list(self.alike)]).conform(frame)
            return pd.util.hash_pandas_object(inputs, index=False).rename("The table")
        if self.group is None:
            return None
        values = frame[self.group]
        if values.isna().all():
            raise DSAgentError(f"The group column {self.group!r} is empty. Name another.")
        return to_text(values).rename(self.group) if values.dtype == object else values

    def split(self, frame: pd.DataFrame, truth: np.ndarray) -> list[Fold]:
        """Return the sorted row positions (train, valid) of each fold, repeat after repeat."""
        for column in self.columns:
            if column not in frame.columns:
                raise DSAgentError(
                    f"Validation needs the column {column!r}. {suggest(column, frame.columns)}"
                )
        if self.fold_column:
            return _given_folds(frame[self.fold_column])
        rng = np.random.default_rng(self.seed)
        if self.time:
            return self._forward_folds(frame, rng)
        classes = strata(truth) if self.stratified else np.zeros(len(frame), dtype=np.int64)
        return [fold for _ in range(self.repeats) for fold in self._shuffled(frame, classes, rng)]

    def _shuffled(
        self, frame: pd.DataFrame, classes: np.ndarray, rng: np.random.Generator
    ) -> list[Fold]:
        parts = self.folds if self.folds > 1 else max(HOLDOUT_PARTS, len(frame) // HOLDOUT_ROWS)
        if (groups := self.groups(frame)) is not None:
            part = _deal_groups(groups, classes, parts, self.folds, rng)
        else:
            part = _deal_rows(classes, parts, rng)
        folds = [(np.flatnonzero(part != i), np.flatnonzero(part == i)) for i in range(self.folds)]
        if not all(len(train) and len(valid) for train, valid in folds):
            raise DSAgentError(
                f"{len(frame):,} rows are too few for {self.describe()}. Use fewer folds."
            )
        return folds

    def _forward_folds(self, frame: pd.DataFrame, rng: np.random.Generator) -> list[Fold]:
        ranks = time_ranks(frame, self.time)
        edges = self._time_edges(ranks)
        groups, part = self.groups(frame), None
        if groups is not None:
            # Later rows of groups never seen: each fold scores one half and trains on the other.
            part = _deal_groups(groups, np.zeros_like(ranks), 2, 2, rng)
        folds = []
        for i in range(self.folds):
            valid = (ranks >= edges[i]) & (ranks < edges[i + 1])
            train = (ranks >= 0) & (ranks < edges[i] - self.gap)
            if part is not None:
                valid, train = _separate(groups, valid, train, part == i % 2)
            if not train.any():
                raise DSAgentError(
                    f"With {self.describe()}, fold {i + 1} has no earlier rows to train on. "
                    "Use a smaller gap, or leave out --group."
                )
            folds.append((np.flatnonzero(train), np.flatnonzero(valid)))
        return folds

    def _time_edges(self, ranks: np.ndarray) -> np.ndarray:
        """Return the first time of each validation block, and the end. Equal times stay whole."""
        counts = np.bincount(ranks[ranks >= 0])
        if len(counts) <= self.folds:
            raise DSAgentError(
                f"{', '.join(map(repr, self.time))} holds {len(counts)} distinct times, and "
                f"{self.describe()} need {self.folds + 1}. Use fewer folds or a finer time column."
            )
        rows = counts.sum()
        holdout = min(rows / HOLDOUT_PARTS, HOLDOUT_ROWS)
        first = rows - holdout if self.folds == 1 else rows * HISTORY_SHARE
        starts = np.searchsorted(np.cumsum(counts), np.linspace(first, rows, self.folds + 1)) + 1
        # Every block keeps at least one time, however unevenly the rows are spread.
        steps = np.arange(self.folds + 1)
        return np.minimum(np.maximum.accumulate(starts - steps), len(counts) - self.folds) + steps


def strata(truth: np.ndarray) -> np.ndarray:
    """Number the classes from 0. Several labels are stratified by their combination."""
    codes = np.zeros(len(truth), dtype=np.int64)
    columns = np.asarray(truth).reshape(len(truth), -1).T
    for column in columns:
        values, classes = pd.factorize(column, sort=True, use_na_sentinel=False)
        codes = pd.factorize(codes * len(classes) + values, sort=True)[0]
    if len(columns) > 1:
        # A combination seen once is no class of its own: each of its labels occurs elsewhere.
        codes = np.where(np.bincount(codes)[codes] == 1, codes.max() + 1, codes)
    return codes


def _deal_rows(classes: np.ndarray, parts: int, rng: np.random.Generator) -> np.ndarray:
    """Deal the rows like cards, class by class, so that even a class of two rows is spread."""
    order = rng.permutation(len(classes))
    # Small integers sort in linear time.
    narrow = classes.astype(np.min_scalar_type(classes.max()))
    order = order[np.argsort(narrow[order], kind="stable")]
    # The only row of a class cannot be both learned and scored.
    order = order[np.bincount(classes)[classes[order]] > 1]
    part = np.full(len(classes), NEVER_SCORED)
    part[order] = np.arange(len(order)) % parts
    return part


def _deal_groups(
    groups: pd.Series, classes: np.ndarray, parts: int, folds: int, rng: np.random.Generator
) -> np.ndarray:
    codes = pd.factorize(groups)[0].copy()
    loose = codes < 0
    codes[loose] = codes.max() + 1 + np.arange(loose.sum())
    sizes = np.bincount(codes)
    if len(sizes) < max(folds, 2):
        raise DSAgentError(
            f"{groups.name!r} holds {len(sizes)} distinct values, too few to form {max(folds, 2)} "
            "folds of whole groups. Use fewer folds or another group column."
        )
    # Dealing to and fro, alike groups next to each other, evens out both sizes and classes.
    mean_class = np.bincount(codes, classes) / sizes
    order = np.lexsort((rng.random(len(sizes)), mean_class, -np.floor(np.log2(sizes))))
    parts = min(parts, len(sizes))
    rounds, seats = np.divmod(np.arange(len(sizes)), parts)
    part = np.empty(len(sizes), dtype=np.int64)
    part[order] = rng.permutation(parts)[np.where(rounds % 2, parts - 1 - seats, seats)]
    return part[codes]


def _separate(
    groups: pd.Series, valid: np.ndarray, train: np.ndarray, scored: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Leave no group on both sides: some groups give up their history, the others their score."""
    unseen = ~groups.isin(groups[train].dropna()).to_numpy()
    if (valid & (scored | unseen)).any():
        valid = valid & (scored | unseen)
    return valid, train & ~groups.isin(groups[valid].dropna()).to_numpy()


def _given_folds(marks: pd.Series) -> list[Fold]:
    codes, names = pd.factorize(marks)
    words = [str(name).strip().casefold() for name in names]
    scored = sorted(set(words) - TRAINING_MARKS)
    if len(scored) > MOST_FOLDS:
        raise DSAgentError(
            f"The fold column {marks.name!r} holds {len(scored):,} distinct values; the limit is "
            f"{MOST_FOLDS}. To keep rows with one value together, use --group."
        )
    masks = [np.isin(codes, np.flatnonzero(np.array(words) == word)) for word in scored]
    if not masks or masks[0].all():
        raise DSAgentError(
            f"The fold column {marks.name!r} does not divide the rows. Number the folds, or mark "
            'rows "train" and "valid".'
        )
    return [(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in masks]
