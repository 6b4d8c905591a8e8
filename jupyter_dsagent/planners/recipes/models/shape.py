"""What the model recipes know of a table: its size, its signal, and the time that it is given."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ....plans.literals import ROUNDS, keyword_literals
from ....record.snapshot import Snapshot
from ....runtime.decision import expected_class
from ....runtime.fitting import model_inputs, target_rows
from ....runtime.problem import Kind
from ...base import YARDSTICK

FEW_LEVELS = 10  # above this, a category is also encoded by its mean target
MOST_FLAGS = 30  # one-hot columns for one category
MOST_ENCODED_CLASSES = 10  # target encoding adds a column for each class
MOST_CELLS = 40_000_000  # of an encoded matrix, so that each worker stays well inside memory
USUAL_DISTANCE = 15.0


@dataclass(frozen=True)
class Shape:
    """The defaults are a guess at what the yardstick measures, for the time before it has."""

    kind: Kind
    metric: Any
    rows: int  # that one fit trains on
    fits: int  # folds times targets
    numbers: int
    levels: tuple[int, ...]  # of each category
    core_seconds: float
    refit_rows: int = 0  # where the final model is fitted again on all rows
    classes: int = 0
    weighted: bool = False
    skew: float = 0.0  # of an untransformed target that is never negative
    distance: float = USUAL_DISTANCE  # the yardstick's rounds times its learning rate
    unexplained: float = 0.5  # the share of the target's variance that the yardstick leaves
    ordinal: bool = False  # the models are regressors on the number of the class
    power: float = 0.0
    quantile: float | None = None
    increasing: tuple[str, ...] = ()
    decreasing: tuple[str, ...] = ()
    mean: float = 1.0  # of what a model with a deviance learns
    dispersion: float = 1.0  # its variance over the mean to the power, in a row of usual weight

    @property
    def is_constrained(self) -> bool:
        return bool(self.increasing or self.decreasing)

    @property
    def is_aimed(self) -> bool:
        """Whether the task asks for something that the usual portfolio cannot give."""
        return bool(self.ordinal or self.power or self.quantile or self.is_constrained)

    @property
    def is_regression(self) -> bool:
        return self.kind == "regression"

    @property
    def most_rows(self) -> int:
        return max(self.rows, self.refit_rows)

    @property
    def outputs(self) -> int:
        """The trees that a booster grows in each round."""
        return self.classes if self.kind == "multiclass" else 1

    @property
    def encoded(self) -> int:
        """The categories that get a target encoding."""
        many = sum(count > FEW_LEVELS for count in self.levels)
        return many if self.classes <= MOST_ENCODED_CLASSES else 0

    @property
    def columns(self) -> int:
        return self.numbers + len(self.levels)

    def width(self, flags: int = 1) -> int:
        """Return the encoded columns, where a category takes up to so many."""
        categories = sum(min(count, flags) for count in self.levels)
        return self.numbers + categories + self.encoded * self.outputs

    def holds(self, width: int) -> bool:
        """Say whether a matrix this wide is neither empty nor too large."""
        return 0 < self.most_rows * width <= MOST_CELLS

    @property
    def encoding_seconds(self) -> float:
        """What one fit spends on turning its frame into a matrix."""
        return 0.02 + (len(self.levels) + self.encoded) * (1e-3 + 6e-7 * self.rows)

    @property
    def template_values(self) -> dict[str, Any]:
        return {
            "role": "Regressor" if self.is_regression else "Classifier",
            "regression": self.is_regression,
            "target_type": {"regression": "continuous", "multiclass": "multiclass"}.get(
                self.kind, "binary"
            ),
            "encoded": self.encoded,
            "few_levels": FEW_LEVELS,
            "weighted": self.weighted,
            "power": self.power,
            "quantile": self.quantile,
            "constrained": self.is_constrained,
            "increasing": list(self.increasing),
            "decreasing": list(self.decreasing),
            "quantiles": min(100, self.rows // 2 + 1),
            "ranks": min(200, self.rows // 2 + 1),
        }


def shape_of(frame: pd.DataFrame, snapshot: Snapshot) -> Shape:
    """Describe the task, given a sample of the frame that the model will receive."""
    table, problem = snapshot.table, snapshot.table.problem
    ordinal = table.metric.has_cuts
    frame = model_inputs(frame, problem)
    categories = frame.select_dtypes(exclude=["number", "datetime"])
    return Shape(
        kind="regression" if ordinal else problem.kind,
        metric=table.task.metric,
        rows=table.split.train_rows,
        fits=len(table.split.folds) * table.truth.shape[1],
        numbers=frame.select_dtypes("number").shape[1],
        levels=tuple(categories.nunique(dropna=False).tolist()),
        core_seconds=snapshot.options.budget * snapshot.cores,
        refit_rows=len(table.X) if table.split.refits else 0,
        classes=0 if ordinal else max(map(len, problem.classes), default=0),
        weighted=table.weights is not None or problem.exposure is not None,
        skew=_skew(snapshot),
        ordinal=ordinal,
        power=problem.power,
        quantile=problem.quantile,
        increasing=problem.increasing,
        decreasing=problem.decreasing,
        **_from_yardstick(snapshot),
        **_of_rates(snapshot),
    )


def _of_rates(snapshot: Snapshot) -> dict[str, Any]:
    table = snapshot.table
    if not (power := table.problem.power):
        return {}
    rates = target_rows(table.X, table.truth, table.weights, table.problem, 0)
    mean = np.average(rates.y, weights=rates.weights)
    spread = np.average((rates.y - mean) ** 2, weights=rates.weights) / mean**power
    return {"mean": float(mean), "dispersion": float(spread)}


def _skew(snapshot: Snapshot) -> float:
    table = snapshot.table
    if table.problem.is_classification or table.problem.transform or table.truth.min() < 0:
        return 0.0
    return float(pd.DataFrame(table.truth).skew().fillna(0).min())


def _from_yardstick(snapshot: Snapshot) -> dict[str, Any]:
    entry = snapshot.entry(snapshot.trunk.plus(YARDSTICK))
    if entry is None or entry.result is None or entry.result.predictions is None:
        return {}
    truth, predictions = snapshot.table.scored_truth, entry.result.predictions
    if snapshot.table.metric.has_cuts:
        predictions = expected_class(predictions)[:, None]
    elif snapshot.table.problem.quantile:
        predictions = predictions + (truth - predictions).mean(axis=0)
    elif snapshot.table.problem.kind == "multiclass":
        truth = truth == np.arange(predictions.shape[1])
    error = ((truth - predictions) ** 2).mean(axis=0).sum()
    found = {"unexplained": float(np.clip(error / (truth.var(axis=0).sum() or 1), 0.01, 0.95))}
    written = keyword_literals(snapshot.plans[YARDSTICK])
    if written.get(ROUNDS) and written.get("learning_rate"):
        found["distance"] = written[ROUNDS] * written["learning_rate"]
    return found
