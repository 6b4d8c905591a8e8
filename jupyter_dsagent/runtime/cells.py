"""Run a plan's text, and turn what it defines into scikit-learn objects."""

import linecache
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from .errors import DSAgentError, counted
from .estimators import set_parameter, unfitted_copy
from .per_text import PerText


class PlanError(DSAgentError):
    """A plan broke the contract of its stage."""


@dataclass(frozen=True)
class Cell:
    """A plan as a path uses it: its text, and the notebook's values that the text names."""

    name: str
    source: str = field(repr=False)
    names: Mapping[str, Any] = field(default_factory=dict, repr=False, compare=False)
    choice: int = 1  # which of a tune plan's parameter sets

    @property
    def stage(self) -> str:
        return self.name.partition("/")[0]

    @property
    def label(self) -> str:
        """The plan as a path names it."""
        return self.name if self.choice == 1 else f"{self.name}:{self.choice}"

    def __sklearn_clone__(self) -> "Cell":
        # It never changes, and `names` may hold what cannot be copied, such as a module.
        return self

    def run(self) -> dict[str, Any]:
        """Execute the text in a namespace of its own, and return that."""
        namespace = self._executed()
        # With the notebook's values, the text alone would not say what the function computes.
        if callable(namespace.get("per_text")) and not self.names:
            namespace["per_text"] = PerText(self.name, self.source, self._executed)
        return namespace

    def _executed(self) -> dict[str, Any]:
        filename = f"<{self.name}>"
        # Tracebacks then show the cell's lines.
        linecache.cache[filename] = (len(self.source), None, self.source.splitlines(True), filename)
        namespace = {"__name__": "__plan__", "np": np, "pd": pd, **self.names}
        exec(compile(self.source, filename, "exec"), namespace)
        return namespace


def build_transformer(cell: Cell, defined: Mapping[str, Any], seed: int) -> Any:
    """Return the unfitted step of a preprocess or feature plan."""
    if "look_up" in defined and "step" not in defined:
        return FunctionTransformer()
    step = _step(cell, defined)
    if hasattr(step, "transform"):
        return _returning_frames(unfitted_copy(step, seed))
    if callable(step):
        return FunctionTransformer(step)
    raise PlanError(
        f"In {cell.name}, `step` is a {type(step).__name__}. Make it a function from DataFrame "
        "to DataFrame, or a scikit-learn transformer."
    )


def build_estimator(cells: Sequence[Cell], seed: int) -> Any:
    """Return the unfitted step of a path's model plan, with its tune plan's parameters."""
    model = next(cell for cell in cells if cell.stage == "model")
    step = _step(model, model.run())
    if not hasattr(step, "fit"):
        raise PlanError(
            f"In {model.name}, `step` is a {type(step).__name__}. Make it a scikit-learn "
            "estimator or Pipeline, as in `step = LogisticRegression()`."
        )
    step = unfitted_copy(step, seed)
    if cells[-1].stage == "tune":
        for name, value in _chosen_parameters(cells[-1]).items():
            set_parameter(step, name, value)
    return step


def _step(cell: Cell, defined: Mapping[str, Any]) -> Any:
    if "step" not in defined:
        raise PlanError(f"{cell.name} does not define `step`. Add `def step(X):` or `step = ...`.")
    step = defined["step"]
    if isinstance(step, type):
        raise PlanError(f"In {cell.name}, `step` is a class. Write `step = {step.__name__}()`.")
    return step


def _chosen_parameters(cell: Cell) -> dict[str, Any]:
    best = cell.run().get("best", [])
    sets = [best] if isinstance(best, dict) else best
    if cell.choice > len(sets):
        raise PlanError(
            f"`best` in {cell.name} holds {counted(len(sets), 'parameter set')}, so there is no "
            f"{cell.name}:{cell.choice}. Name one that exists, or delete `best` to search again."
        )
    return sets[cell.choice - 1]


def _returning_frames(step: Any) -> Any:
    # Pipeline.set_output refuses parts that lack the method, though they may return frames anyway.
    if isinstance(step, Pipeline):
        for _, part in step.steps:
            _returning_frames(part)
    elif hasattr(step, "set_output"):
        step.set_output(transform="pandas")
    return step
