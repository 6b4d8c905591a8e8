"""A plan is one cell of source; a path is plans in the order in which they run."""

import ast
import inspect
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from ..runtime.errors import DSAgentError, suggest
from ..settings import STAGES

Author = Literal["built-in", "model", "you", "engine", "knowledge"]

NAME = re.compile(r"(?P<stage>[^/\s]+)/\w[\w-]*")
LABEL = re.compile(r"(?P<name>.*?)(?::(?P<choice>[1-9]\d*))?")
PATH_SHAPE = re.compile(r"preprocess( features)* model( tune)?")
NO_PATH = (
    "{text!r} is not a path. Write one preprocess plan, any feature plans once each, one model "
    "plan and optionally a tune plan, as in 'preprocess/base > features/dates > model/xgboost'."
)


@dataclass(frozen=True)
class Plan:
    """One cell. Its text is the only definition of what it does."""

    name: str  # "stage/name"
    source: str
    author: Author = "you"
    parent: str | None = None  # the plan that it revises, or the model that it tunes

    def __post_init__(self) -> None:
        check_name(self.name)

    @property
    def stage(self) -> str:
        return stage_of(self.name)

    @cached_property
    def tree(self) -> ast.Module | None:
        """The parsed source, or None while it has a syntax error."""
        try:
            return ast.parse(self.source)
        except (SyntaxError, ValueError):
            return None

    @property
    def reason(self) -> str:
        """The docstring: what the plan does, why, and when it suits."""
        return inspect.cleandoc((self.tree and ast.get_docstring(self.tree)) or "")

    @property
    def summary(self) -> str:
        return self.reason.partition("\n")[0]

    @cached_property
    def code(self) -> tuple[str, ...]:
        """The statements without the docstring, comments and layout, which change no result."""
        if self.tree is None:
            return (self.source,)
        has_docstring = ast.get_docstring(self.tree) is not None
        return tuple(map(ast.dump, self.tree.body[has_docstring:]))

    @property
    def is_baseline(self) -> bool:
        return self.name.endswith("/base")

    def is_twin_of(self, other: "Plan") -> bool:
        """Say whether two plans do the same, whatever they are called."""
        return self.stage == other.stage and self.is_coded and self.code == other.code

    @property
    def is_coded(self) -> bool:
        """False for a cell that holds only a docstring."""
        return bool(self.code)


@dataclass(frozen=True)
class PlanPath:
    """The names of the plans on a path. `tune/xgboost:2` is that plan's second parameter set."""

    labels: tuple[str, ...]

    def __post_init__(self) -> None:
        if len(set(self.labels)) < len(self.labels):
            raise DSAgentError(NO_PATH.format(text=str(self)))

    @classmethod
    def parse(cls, text: str) -> "PlanPath":
        """Read a whole path, as the ensemble cell spells it."""
        path = cls(tuple(part.strip().removesuffix(":1") for part in text.split(">")))
        for name in path.names:
            check_name(name)
        if not PATH_SHAPE.fullmatch(" ".join(map(stage_of, path.names))):
            raise DSAgentError(NO_PATH.format(text=text.strip()))
        return path

    def __str__(self) -> str:
        return " > ".join(self.labels)

    def __contains__(self, name: str) -> bool:
        return name in self.names

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(split_label(label)[0] for label in self.labels)

    @property
    def steps(self) -> "PlanPath":
        """The preprocess and feature plans alone."""
        return self.before("model")

    def of(self, stage: str) -> tuple[str, ...]:
        """Return the names of this path's plans of one stage."""
        return tuple(name for name in self.names if stage_of(name) == stage)

    def before(self, stage: str) -> "PlanPath":
        earlier = STAGES[: STAGES.index(stage)]
        return PlanPath(tuple(label for label in self.labels if stage_of(label) in earlier))

    def plus(self, *labels: str) -> "PlanPath":
        """Add feature plans after the others; any other plan takes its stage's place."""
        kept = list(self.labels)
        for label in labels:
            stage = stage_of(label)
            if label not in kept:
                replaced = {"features": (), "model": ("model", "tune")}.get(stage, (stage,))
                kept = [*(old for old in kept if stage_of(old) not in replaced), label]
        return PlanPath(tuple(sorted(kept, key=lambda label: STAGES.index(stage_of(label)))))

    def without(self, *names: str) -> "PlanPath":
        return PlanPath(tuple(old for old in self.labels if split_label(old)[0] not in names))

    def renamed(self, old: str, new: str) -> "PlanPath":
        """Put the plan `new` in the place of `old`, and nowhere else."""
        if old not in self or old == new:
            return self
        labels = (
            new + label.removeprefix(old) if split_label(label)[0] == old else label
            for label in self.without(new).labels
        )
        return PlanPath(tuple(labels))


def stage_of(name: str) -> str:
    return name.partition("/")[0]


def split_label(label: str) -> tuple[str, int]:
    """Split `tune/xgboost:2` into the plan's name and the number of its parameter set."""
    match = LABEL.fullmatch(label)
    if match is None or stage_of(label) != "tune":
        return label, 1
    return match["name"], int(match["choice"] or 1)


def check_name(name: str) -> None:
    match = NAME.fullmatch(name)
    if match is None:
        raise DSAgentError(
            f"{name!r} is not a plan's name. Write STAGE/NAME with letters, digits, '_' and '-', "
            "as in 'features/family'."
        )
    if match["stage"] not in STAGES:
        raise DSAgentError(
            f"There is no stage {match['stage']!r}. {suggest(match['stage'], STAGES)}"
        )
