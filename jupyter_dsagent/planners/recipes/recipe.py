"""A recipe decides from the table whether a plan applies, and fills in the template of its cell."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import numpy as np
import pandas as pd

from jupyter_dsagent.planners.recipes.rendering import code_lines, render

if TYPE_CHECKING:
    from jupyter_dsagent.planners.base import Probe
    from jupyter_dsagent.record.snapshot import Snapshot
    from jupyter_dsagent.runtime.problem import Problem
    from jupyter_dsagent.tables.profile import Profile
    from jupyter_dsagent.task.task import Task

T = TypeVar("T")

MOST_LINES = 30  # that a reviewer reads at a glance
SHORTER = "_shorter"  # among a template's values, a function that gives those of a shorter cell


@dataclass(frozen=True, eq=False)
class Context:
    """All that a recipe may look at. The rows of `frame`, `truth` and `predictions` match."""

    frame: pd.DataFrame  # what the stage receives, in the table's order; a sample if it is large
    profile: Profile
    truth: np.ndarray
    problem: Problem
    task: Task
    predictions: np.ndarray | None = None  # the best path's, out of fold; NaN where it has none
    snapshot: Snapshot | None = None
    probe: Probe | None = None

    @property
    def rows(self) -> int:
        """The number of rows in the whole table."""
        return len(self.snapshot.table.X if self.snapshot else self.frame)


Values: TypeAlias = Mapping[str, Any]
Decide: TypeAlias = Callable[[Context], Values | None]
Cost: TypeAlias = float | Callable[[Context], float]


@dataclass(frozen=True)
class Recipe:
    """The name of a plan, its template, and a function that gives the template's values or None."""

    name: str
    template: Path
    decide: Decide
    relative_cost: Cost = 1.0

    def cost(self, context: Context) -> float:
        """Return the expected time to fit a path with this plan, where `model/base` takes 1."""
        return self.relative_cost(context) if callable(self.relative_cost) else self.relative_cost

    def write(self, context: Context) -> str | None:
        """Return the cell for this table, or None where the recipe does not apply."""
        values = self.decide(context)
        while values is not None:
            source = render(self.template, values, context.frame)
            if SHORTER not in values or code_lines(source) <= MOST_LINES:
                return source
            values = values[SHORTER]()
        return None


def as_many_as_fit(items: Sequence[T], values_of: Callable[[Sequence[T]], Values]) -> Values | None:
    """Return the values for these items, of which the last go if the cell would be too long."""
    if not items:
        return None
    shorter = {SHORTER: partial(as_many_as_fit, items[:-1], values_of)} if len(items) > 1 else {}
    return {**values_of(items), **shorter}


def only_if_short(values: Values) -> Values:
    """Return the values of a cell that is not worth offering if it would be too long."""
    return {**values, SHORTER: lambda: None}


@contextmanager
def failing_alone(name: str, probe: Probe) -> Iterator[None]:
    """Let the later recipes have their turn if this one raises."""
    try:
        yield
    except Exception as error:
        if probe.seconds_left() <= 0:
            raise
        probe.notify(f"The recipe for {name} was skipped. It raised {error!r:.300}.")


def recipe(name: str, cost: Cost = 1.0, template: str | None = None) -> Callable[[Decide], Recipe]:
    """Make a function a recipe. Its template lies beside its file, by default under its name."""

    def build(decide: Decide) -> Recipe:
        file = Path(inspect.getfile(decide))
        beside = file.with_name(template) if template else file.with_suffix(".jinja")
        return Recipe(name, beside, decide, cost)

    return build
