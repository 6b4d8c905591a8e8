"""The targets, and the numeric form in which plans and scores see them.

`truth` has one column per target: 1 for the positive class, the class index of a multiclass
target, or the (transformed) number. `predictions` is one matrix in that same space: a column per
target, or a column per class of a multiclass target. An ordinal task is a multiclass one whose
classes are numbered in their `order`.
"""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from .errors import DSAgentError, counted, listed

Kind = Literal["binary", "multiclass", "multilabel", "regression"]


@dataclass(frozen=True)
class Problem:
    """What fitting a path needs to know of the task."""

    targets: tuple[str, ...]
    kind: Kind
    classes: tuple[tuple[Any, ...], ...] = ()  # each target's labels, sorted or in `order`
    positive: tuple[Any, ...] = ()  # each target's positive label, where it has two
    transform: Literal["log"] | None = None
    ids: tuple[str, ...] = ()  # columns that feature plans can read and models cannot
    seed: int = 0
    order: tuple[Any, ...] = ()  # the classes of an ordinal target, from lowest to highest
    exposure: str | None = None  # plans learn the target per unit of this column
    power: float = 0.0  # of the deviance: 1 is Poisson, 2 gamma, and Tweedie lies between
    quantile: float | None = None  # predicted instead of the mean
    increasing: tuple[str, ...] = ()
    decreasing: tuple[str, ...] = ()
    anchors: tuple[str, ...] = ()  # the keys and the time by which related rows are looked up

    @property
    def is_classification(self) -> bool:
        return self.kind != "regression"

    @property
    def text_targets(self) -> list[str]:
        """Those that a file must give as written, or the class "250.10" would come as 250.1."""
        classes = zip(self.targets, self.classes, strict=False)
        return [name for name, labels in classes if all(isinstance(each, str) for each in labels)]

    @property
    def width(self) -> int:
        """The number of columns in a matrix of predictions."""
        return len(self.classes[0]) if self.kind == "multiclass" else len(self.targets)

    @property
    def signs(self) -> dict[str, int]:
        """The constrained columns: 1 where predictions may only rise, -1 where only fall."""
        return dict.fromkeys(self.increasing, 1) | dict.fromkeys(self.decreasing, -1)

    @property
    def sorted_classes(self) -> tuple[Any, ...]:
        """The labels of `predict_proba`'s columns, which scikit-learn's metrics take as sorted."""
        return sorted_labels(pd.Series(self.order)) if self.order else self.classes[0]

    def with_labels(self, y: pd.DataFrame) -> "Problem":
        """Return this problem with the classes that `y` holds."""
        if not self.is_classification:
            return self
        if self.order:
            return replace(self, classes=(self.order,))
        classes = tuple(sorted_labels(column) for _, column in y.items())
        if self.kind == "multiclass":
            return replace(self, classes=classes)
        for target, labels in zip(self.targets, classes, strict=True):
            if len(labels) != 2:
                raise DSAgentError(
                    f"Only binary classification is supported by this model, but {target!r} has "
                    f"{counted(len(labels), 'class')}: {listed(labels)}. Give it rows of two "
                    "classes."
                )
        known = self.positive or (None,) * len(classes)
        positive = tuple(
            label if label in labels else labels[1]
            for label, labels in zip(known, classes, strict=True)
        )
        return replace(self, classes=classes, positive=positive)

    def encode(self, y: pd.DataFrame) -> np.ndarray:
        """Turn the target columns, in order, into `truth`."""
        if not self.is_classification:
            values = y.to_numpy(dtype=float)
            return np.log1p(values) if self.transform == "log" else values
        return np.column_stack([self._codes(i, y.iloc[:, i]) for i in range(len(self.targets))])

    def decode(self, truth: np.ndarray) -> np.ndarray:
        """Turn `truth` back into the user's labels or numbers, a column per target."""
        if not self.is_classification:
            return np.expm1(truth) if self.transform == "log" else truth
        columns = [
            label_array(self._by_code(i))[truth[:, i].astype(int)] for i in range(len(self.targets))
        ]
        same_type = len({column.dtype for column in columns}) == 1
        return np.stack(columns, axis=1, dtype=None if same_type else object)

    def probabilities(self, predictions: np.ndarray) -> np.ndarray:
        """Lay predictions out as `predict_proba` does: a column per sorted class or label."""
        if self.order:
            return predictions[:, [self.order.index(label) for label in self.sorted_classes]]
        if self.kind != "binary":
            return predictions
        both = np.column_stack([1 - predictions[:, 0], predictions[:, 0]])
        return both if self.positive[0] == self.classes[0][1] else both[:, ::-1]

    def _by_code(self, index: int) -> tuple[Any, ...]:
        labels = self.classes[index]
        flipped = self.kind != "multiclass" and self.positive[index] == labels[0]
        return labels[::-1] if flipped else labels

    def _codes(self, index: int, column: pd.Series) -> np.ndarray:
        position = {label: code for code, label in enumerate(self._by_code(index))}
        codes, labels = pd.factorize(column, use_na_sentinel=False)
        if unknown := [label for label in labels.tolist() if label not in position]:
            raise DSAgentError(
                f"{self.targets[index]!r} holds {listed(unknown)}, but the model knows only "
                f"{listed(position)}. Drop or relabel those rows."
            )
        return np.array([position[label] for label in labels.tolist()], dtype=float)[codes]


def sorted_labels(column: pd.Series) -> tuple[Any, ...]:
    """Return a column's distinct values as sorted Python objects."""
    labels = column.dropna().drop_duplicates().tolist()
    return tuple(sorted(labels, key=lambda label: (isinstance(label, str), label)))


def label_array(labels: tuple[Any, ...]) -> np.ndarray:
    """Return labels as an array of their own type."""
    return pd.Series(labels).to_numpy()
