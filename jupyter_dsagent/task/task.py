"""What is predicted, how it is scored, and on which folds."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal

from ..runtime.problem import Kind
from ..runtime.scheme import Scheme
from .kinds import FORECAST, RELATED, ROWS

FORECAST_SETTINGS = (
    *("horizon", "series", "known", "spacing", "seasons", "absent", "duplicates"),
    *("wide", "lookback", "backtests", "examples"),
)


@dataclass(frozen=True)
class Task:
    """The contents of the task cell. With the data, it fixes every score."""

    target: tuple[str, ...]
    kind: Kind | Literal["ordinal"]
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
    group_duplicates: bool = False  # rows with equal inputs stay in one fold
    time: tuple[str, ...] = ()
    gap: int = 0
    holdout: float = 0.0
    sample: int | None = None  # training rows per fold while measuring; the final fit takes all
    seed: int = 0
    order: tuple[Any, ...] = ()  # an ordinal target's classes, from lowest to highest
    exposure: str | None = None
    power: float | None = None  # of the Tweedie deviance
    quantile: float | None = None
    increasing: tuple[str, ...] = ()
    decreasing: tuple[str, ...] = ()
    protected: tuple[str, ...] = ()  # columns that no plan receives, and reports are split by
    latency: float | None = None  # milliseconds for one row
    links: tuple[str, ...] = ()  # "table.column -> parent.key"
    stamps: tuple[tuple[str, str], ...] = ()  # each table's column of when a row became known
    hidden: tuple[str, ...] = ()  # "table.column", which no plan may read
    # A forecast. What is None is worked out from the table.
    horizon: int | None = None
    series: tuple[str, ...] = ()
    known: tuple[str, ...] = ()  # columns whose future values are given
    spacing: str | int | float | None = None
    seasons: tuple[int, ...] | None = None
    absent: Literal["gap", "zero"] | None = None
    duplicates: Literal["mean", "sum"] | None = None
    wide: Literal["series", "times"] | None = None  # what the table has a column for each of
    lookback: int | None = None
    backtests: int | None = None
    examples: int | None = None

    @property
    def task_kind(self) -> str:
        if self.horizon is not None:
            return FORECAST
        return RELATED if self.links else ROWS

    @property
    def fold_column(self) -> str | None:
        return self.folds if isinstance(self.folds, str) else None

    def scheme(self, columns: Iterable[str]) -> Scheme:
        return Scheme(
            folds=1 if isinstance(self.folds, str) else self.folds,
            repeats=self.repeats,
            seed=self.seed,
            stratified=self.kind != "regression",
            group=self.group,
            alike=tuple(self.model_inputs(columns)) if self.group_duplicates else (),
            time=self.time,
            gap=self.gap,
            fold_column=self.fold_column,
        )

    def inputs(self, columns: Iterable[str]) -> list[str]:
        """Return those of a table's columns that plans receive."""
        left_out = {*self.target, *self.ignore, *self.protected, self.weight, self.fold_column}
        return [name for name in columns if name not in left_out]

    def model_inputs(self, columns: Iterable[str]) -> list[str]:
        """Return those of a table's columns that may reach a model."""
        hidden = {*self.ids, self.group, self.exposure}
        return [name for name in self.inputs(columns) if name not in hidden]


def default_transform(metric: object) -> Literal["log"] | None:
    """An error on the log scale is best learned on that scale."""
    return "log" if metric == "rmsle" else None
