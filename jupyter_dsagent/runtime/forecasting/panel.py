"""A table of series as matrices, and the rules by which any later table is read the same way."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import pandas as pd
from pandas.api.types import is_datetime64_any_dtype

from ..coercion import to_text
from ..errors import DSAgentError, counted, listed
from ..labels import clean_numbers
from ..schema import Schema, as_frame
from .grid import Grid, distinct_rows
from .wide import stacked, with_index

MOST_CELLS = 200_000_000


@dataclass(frozen=True, eq=False)
class Panel:
    """A row for each series and a column for each step. NaN stands for an absent value."""

    keys: pd.DataFrame  # the series columns, as the table writes them
    traits: pd.DataFrame  # those and the describing columns, as plans receive them
    first: int  # the grid's position of the first column
    end: int  # the steps up to the last known target; known columns may go on
    values: Mapping[str, np.ndarray]  # the target first; text is numbered
    counts: Mapping[str, int] = field(default_factory=dict)  # of what reading had to settle

    @property
    def y(self) -> np.ndarray:
        return next(iter(self.values.values()))[:, : self.end]

    @property
    def starts(self) -> np.ndarray:
        """Each series' first step with a target, or the panel's end if it has none."""
        seen = ~np.isnan(self.y)
        return np.where(seen.any(axis=1), seen.argmax(axis=1), self.end)

    @property
    def ends(self) -> np.ndarray:
        """The step after each series' last target, or 0 if it has none."""
        seen = ~np.isnan(self.y)
        return np.where(seen.any(axis=1), self.end - seen[:, ::-1].argmax(axis=1), 0)

    def name(self, series: int) -> str:
        return series_name(self.keys.iloc[series])


@dataclass(frozen=True)
class Layout:
    """What each column of a table of series is."""

    target: str
    grid: Grid
    horizon: int
    seasons: tuple[int, ...]
    schema: Schema  # of the series, known, describing and past columns
    series: tuple[str, ...] = ()
    known: tuple[str, ...] = ()
    static: tuple[str, ...] = ()
    past: tuple[str, ...] = ()
    levels: tuple[tuple[str, tuple[str, ...]], ...] = ()  # of each text column
    absent: Literal["gap", "zero"] = "gap"
    duplicates: Literal["mean", "sum"] = "mean"
    wide: Literal["series", "times"] | None = None
    ignore: tuple[str, ...] = ()
    lookback: int = 64
    examples: int = 50_000  # the most rows that a model learns from

    def flat(self, data: object) -> pd.DataFrame:
        """Return a table with whatever its index holds of the task's columns among its own."""
        wanted = (*self.grid.columns, *self.series, *self.known)
        frame = with_index(as_frame(data), wanted, self.grid.columns[-1])
        if self.wide:  # where any other name is that of a series or a time
            return frame
        names = {self.target, *self.grid.columns, *self.schema.columns, *self.ignore}
        found = self.schema.matched(names, frame)
        return frame.rename(columns={written: name for name, written in found.items()})

    def long(self, data: object) -> pd.DataFrame:
        """Return a table like the training table with a row for each series and time."""
        frame = self.flat(data)
        if self.wide is None or self.target in frame:
            return frame
        kept = (*self.known, *self.ignore)
        return stacked(frame, self.wide, self.target, self.grid.columns[0], self.series, kept)

    def read(self, frame: pd.DataFrame) -> Panel:
        """Arrange a long table."""
        require(frame, [self.target, *self.grid.columns, *self.schema.columns], "The history")
        steps = self.grid.positions(frame)
        y = clean_numbers(frame[self.target]).to_numpy(dtype=float, na_value=np.nan)
        counts = {"timeless": int(np.isnan(steps).sum())}
        if counts["timeless"]:
            timed = ~np.isnan(steps)
            frame, y, steps = frame[timed], y[timed], steps[timed]
        if np.isnan(y).all():
            raise DSAgentError(f"No row has both a time and a value for {self.target!r}. Add some.")
        first, width = int(steps.min()), int(np.ptp(steps)) + 1
        end = int(steps.max(where=~np.isnan(y), initial=first)) - first + 1
        cells, keys = self.identify(frame)
        shape = len(keys), width
        self._check_size(shape, first)
        traits = self.traits(frame, cells, keys)
        cells *= width
        cells += (steps - first).astype(np.int64)
        del steps
        given = np.zeros(shape, dtype=bool)
        given.flat[cells] = True
        counts["repeated"] = len(cells) - int(given.sum())
        combine = "last" if not counts["repeated"] else self.duplicates
        values = {self.target: _matrix(y, cells, shape, combine)}
        for name in (*self.known, *self.past):
            how = "mean" if counts["repeated"] and name not in dict(self.levels) else "last"
            values[name] = _matrix(self.numbers(frame, name), cells, shape, how)
        panel = Panel(keys, traits, first, end, values, counts)
        return self._with_zeros(panel, given) if self.absent == "zero" else panel

    def identify(self, frame: pd.DataFrame) -> tuple[np.ndarray, pd.DataFrame]:
        """Number each row's series, in the order of their names, and return those names."""
        if not self.series:
            return np.zeros(len(frame), dtype=np.int64), pd.DataFrame(index=range(1))
        codes, keys = distinct_rows(frame[list(self.series)])
        plain = self.schema.select(self.series).conform(keys)
        merged = plain.groupby(list(self.series), dropna=False).ngroup().to_numpy()
        firsts = np.unique(merged, return_index=True)[1]
        return merged[codes], keys.iloc[firsts].reset_index(drop=True)

    def labels(self, keys: pd.DataFrame) -> pd.Index:
        """Return a text for each series, equal wherever two tables mean the same one."""
        plain = self.schema.select(self.series).conform(keys) if self.series else keys
        parts = [to_text(column).fillna("").tolist() for _, column in plain.items()]
        return pd.Index(["\0".join(row) for row in zip(*parts, strict=True)] or [""])

    def traits(self, frame: pd.DataFrame, series: np.ndarray, keys: pd.DataFrame) -> pd.DataFrame:
        # The first value, since a later one could tell a backtest something of its future.
        described = frame[list(self.static)].groupby(series).first() if self.static else keys[[]]
        both = pd.concat([keys, described], axis=1)
        traits = pd.DataFrame({n: self.numbers(both, n) for n in both}, index=keys.index)
        return traits.assign(**{name: self.shown(traits[name], name) for name in traits})

    def numbers(self, frame: pd.DataFrame, name: str) -> np.ndarray:
        """Return a column as floats: text by its level, and dates in days since 1970."""
        column = self.schema.select([name]).conform(frame[[name]])[name]
        if (levels := dict(self.levels).get(name)) is not None:
            codes = pd.Index(levels).get_indexer(to_text(column))
            return np.where(codes < 0, np.nan, codes)
        if is_datetime64_any_dtype(column):
            column = (column - pd.Timestamp(0)) / pd.Timedelta(days=1)
        return column.to_numpy(dtype=float, na_value=np.nan)

    def shown(self, numbers: np.ndarray, name: str) -> np.ndarray | pd.Categorical:
        """Turn a column's floats back into categories, if it is text."""
        if (levels := dict(self.levels).get(name)) is None:
            return numbers
        return pd.Categorical.from_codes(np.nan_to_num(numbers, nan=-1).astype(int), levels)

    def _with_zeros(self, panel: Panel, given: np.ndarray) -> Panel:
        """Give each series a 0 wherever it has no row, from its first row on."""
        absent = np.maximum.accumulate(given, axis=1) & ~given
        absent[:, panel.end :] = False
        panel.values[self.target][absent] = 0
        for name in self.known:
            # A gap here would tell a plan that nothing was sold.
            table = pd.DataFrame(panel.values[name])
            is_shared = (table.max() == table.min())[table.count() > 0].all()
            filled = table.fillna(table.max()) if is_shared else table
            panel.values[name][absent] = filled.ffill(axis=1).to_numpy()[absent]
        return replace(panel, counts={**panel.counts, "zeros": int(absent.sum())})

    def _check_size(self, shape: tuple[int, int], first: int) -> None:
        if shape[0] * shape[1] * (1 + len(self.known) + len(self.past)) > MOST_CELLS:
            raise DSAgentError(
                f"{shape[0]:,} series over the {self.grid.steps(shape[1])} from "
                f"{self.grid.label(first)} to {self.grid.label(first + shape[1] - 1)}, with "
                f"{counted(len(self.known) + len(self.past), 'other column')}, pass the limit of "
                f"{MOST_CELLS:,} values. Look for a wrong date, ignore columns, or give a coarser "
                "spacing."
            )


def series_name(key: pd.Series) -> str:
    return ", ".join("(missing)" if pd.isna(part) else str(part) for part in key) or "the series"


def require(frame: pd.DataFrame, columns: list[str], what: str) -> None:
    if missing := [name for name in columns if name not in frame]:
        raise DSAgentError(f"{what} lacks {listed(missing)}. It needs {listed(columns)}.")


def _matrix(values: np.ndarray, cells: np.ndarray, shape: tuple[int, int], how: str) -> np.ndarray:
    matrix = np.full(shape, np.nan)
    if how == "last":
        matrix.flat[cells] = values
        return matrix
    present = ~np.isnan(values)
    totals = np.bincount(cells[present], values[present], matrix.size).reshape(shape)
    rows = np.bincount(cells[present], minlength=matrix.size).reshape(shape)
    return np.divide(totals, rows if how == "mean" else 1, out=matrix, where=rows > 0)
