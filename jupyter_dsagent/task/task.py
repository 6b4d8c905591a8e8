"""What is predicted, how it is scored, and on which folds."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from ..runtime.problem import Kind


@dataclass(frozen=True)
class Task:
    """The contents of the task cell. With the data, it fixes every score."""

    target: tuple[str, ...]
    kind: Kind
    metric: str | Callable[..., float]
    positive: Any = None
    transform: Literal["log"] | None = None
    ignore: tuple[str, ...] = ()  # columns that no plan receives
    ids: tuple[str, ...] = ()  # columns that feature plans can read and models cannot
    weight: str | None = None
    models: tuple[str, ...] = ()  # the families of models allowed; empty allows all
    folds: int | str = 5  # a count, or the column of the user's own folds
    repeats: int = 1
    group: str | None = None
    time: tuple[str, ...] = ()
    gap: int = 0
    holdout: float = 0.0
    sample: int | None = None  # training rows per fold while measuring; the final fit takes all
    seed: int = 0
