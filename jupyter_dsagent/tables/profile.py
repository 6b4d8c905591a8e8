"""Describe each column of a table: what it holds, and how its text would read."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from pandas.api.types import is_datetime64_any_dtype, is_numeric_dtype

from jupyter_dsagent.runtime.parsing.dates import DateForm, compact_form, date_form
from jupyter_dsagent.runtime.parsing.gaps import placeholders_among
from jupyter_dsagent.runtime.parsing.number_forms import NumberForm, number_form

Role: TypeAlias = Literal["number", "category", "text", "date", "identifier", "constant"]
Storage: TypeAlias = Literal["number", "string", "datetime"]

MOST_ROWS = 30_000
FEWEST_ROWS = 1_000
MOST_CELLS = 3_000_000
VALUES_READ = 1_000  # distinct strings whose shape is examined
FEWEST_ID_ROWS = 20
TOP_LEVELS = 10
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid|key|index|no|nr|row)($|[\W_])|^unnamed)|[a-z]I[Dd]$"
)


@dataclass(frozen=True)
class ColumnProfile:
    """One column. `role` is what it means and `storage` how it is held: "12 kg" is a number."""

    name: str
    role: Role
    storage: Storage
    missing: float
    distinct: int  # estimated for the whole table where rows were sampled
    order: int = 0  # 1 where the rows ascend by this column, -1 where they descend
    top: tuple[tuple[Any, float], ...] = ()  # commonest values, with their shares of the rows
    minimum: float = np.nan
    median: float = np.nan
    maximum: float = np.nan
    skew: float = 0.0
    zeros: float = 0.0
    whole: bool = False
    sentinel: float | None = None
    words: float = 0.0
    length: float = 0.0
    masks: tuple[tuple[str, float], ...] = ()  # commonest shapes, such as "A/9/A", with shares
    placeholders: tuple[str, ...] = ()
    padded: bool = False
    numbers: NumberForm | None = None
    dates: DateForm | None = None


class Profile(Mapping[str, ColumnProfile]):
    """The columns of a table, by name and in its order."""

    def __init__(self, columns: Mapping[str, ColumnProfile], rows: int) -> None:
        self._columns = dict(columns)
        self.rows = rows

    def __getitem__(self, name: str) -> ColumnProfile:
        return self._columns[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)

    def names(self, *roles: Role, storage: Storage | None = None) -> list[str]:
        """Return the columns that have one of the roles, if any is given, and the storage."""
        return [
            name
            for name, column in self.items()
            if (not roles or column.role in roles) and storage in (None, column.storage)
        ]


def profile_table(frame: pd.DataFrame) -> Profile:
    """Profile a frame from a fixed sample of its rows, so that size costs little."""
    rows = len(frame)
    size = int(np.clip(MOST_CELLS // max(frame.shape[1], 1), FEWEST_ROWS, MOST_ROWS))
    sample = frame
    if rows > size:
        sample = frame.take(np.sort(np.random.default_rng(0).choice(rows, size, replace=False)))
    columns = {name: _profile_column(values, rows) for name, values in sample.items()}
    for name, column in columns.items():
        # A sample misses rare values, and a column that looks constant would be left out.
        if column.role == "constant" and rows > size and _varies(frame[name]):
            role: Role = "number" if column.storage == "number" else "category"
            columns[name] = replace(column, role=role, distinct=2)
    return Profile(columns, rows)


def mask(value: str) -> str:
    """Return the shape of a string: "B/12/S" has the shape "A/9/A"."""
    return re.sub(r"[^\W\d_]+", "A", re.sub(r"\d+", "9", value))


def sentinel(values: np.ndarray) -> float | None:
    """Return an extreme value that stands for "unknown", such as -999, among sorted values."""
    if len(values) < 10 or values[0] == values[-1]:
        return None
    low, high = values[0], values[-1]
    above, below = values[values > low], values[values < high]
    is_low = re.fullmatch(r"-(9{2,}|9+\.9+|[12]0{2,})", f"{low:.12g}") and above[0] > low / 3
    repeated = values[1] == low or "999" in f"{low:.12g}"
    if is_low and repeated and above[0] != above[-1] and np.median(above) >= 0:
        return float(low)
    is_high = re.fullmatch(r"9{3,}(\.9+)?", f"{high:.12g}") and below[-1] < high / 4
    return float(high) if is_high and values[-2] == high and below[0] != below[-1] else None


def _varies(values: pd.Series) -> bool:
    first = values.iloc[0]
    return bool(values.notna().any() if pd.isna(first) else (values != first).any())


def _profile_column(values: pd.Series, rows: int) -> ColumnProfile:
    if is_datetime64_any_dtype(values):
        column = _profile_dates(values, rows)
    elif is_numeric_dtype(values):
        column = _profile_numbers(values, rows)
    else:
        column = _profile_strings(values, rows)
    constant = column.distinct + (column.missing > 0) <= 1
    return replace(column, role="constant") if constant else column


def _distinct(counts: np.ndarray, sampled: int, rows: int) -> int:
    """Add the levels that a sample missed, by Chao's estimate for sampling without replacement."""
    once, twice = int((counts == 1).sum()), int((counts == 2).sum())
    if sampled == rows or not once:
        return len(counts)
    share = sampled / rows
    return len(counts) + round(once**2 / (2 * twice + once * share / (1 - share)))


def _order(values: np.ndarray) -> int:
    if len(values) < 3 or values[0] == values[-1]:
        return 0
    return int((values[1:] >= values[:-1]).all()) - int((values[1:] <= values[:-1]).all())


def _is_unique(column: ColumnProfile, rows: int) -> bool:
    return rows >= FEWEST_ID_ROWS and column.missing < 0.01 and column.distinct >= 0.99 * rows


def _profile_dates(values: pd.Series, rows: int) -> ColumnProfile:
    present = values.dropna()
    return ColumnProfile(
        values.name,
        "date",
        "datetime",
        missing=1 - len(present) / max(len(values), 1),
        distinct=_distinct(present.value_counts().to_numpy(), len(values), rows),
        order=_order(present.astype("int64").to_numpy()),
    )


def _profile_numbers(values: pd.Series, rows: int) -> ColumnProfile:
    present = values.to_numpy(dtype=float, na_value=np.nan)
    present = present[np.isfinite(present)]
    if not len(present):
        return ColumnProfile(values.name, "constant", "number", missing=1.0, distinct=0)
    ordered = np.sort(present)
    levels, counts = np.unique(ordered, return_counts=True)
    exact = np.unique(values, return_counts=True)[1] if values.dtype == np.int64 else counts
    commonest = np.argsort(-counts, kind="stable")[:TOP_LEVELS]
    column = ColumnProfile(
        values.name,
        "number",
        "number",
        missing=1 - len(present) / len(values),
        distinct=_distinct(exact, len(values), rows),  # floats would merge long ids
        order=_order(present),
        top=tuple(
            zip(levels[commonest].tolist(), (counts[commonest] / len(values)).tolist(), strict=True)
        ),
        minimum=float(ordered[0]),
        median=float(ordered[len(ordered) // 2]),
        maximum=float(ordered[-1]),
        skew=_skew(ordered),
        zeros=float((ordered == 0).sum() / len(values)),
        whole=bool((levels == np.round(levels)).all()),
        sentinel=sentinel(ordered),
    )
    if compact := compact_form(present):
        return replace(column, role="date", dates=compact)
    return replace(column, role="identifier") if _numbers_rows(column, rows) else column


def _skew(ordered: np.ndarray) -> float:
    scaled = ordered / (max(-ordered[0], ordered[-1]) or 1)
    centred = scaled - scaled.mean()
    squares = centred * centred
    variance = squares.mean()
    return float((squares * centred).mean() / variance**1.5) if variance > 1e-24 else 0.0


def _numbers_rows(column: ColumnProfile, rows: int) -> bool:
    """Tell an id from a measurement that happens never to repeat."""
    if not column.whole or not _is_unique(column, rows):
        return False
    span = column.maximum - column.minimum + 1
    years = column.minimum > 1500 and column.maximum < 2200
    counts_rows = span <= (5 if column.order else 2) * rows and not years
    return counts_rows or bool(_ID_NAME.search(str(column.name)))


def _profile_strings(values: pd.Series, rows: int) -> ColumnProfile:
    present = values.dropna().astype(str).tolist()
    raw = Counter(present)
    counts: Counter[str] = Counter()
    for value, n in raw.items():
        counts[value.strip()] += n
    placeholders = placeholders_among(counts)
    for value in placeholders:
        del counts[value]
    column = ColumnProfile(
        values.name,
        "category",
        "string",
        missing=1 - counts.total() / max(len(values), 1),
        distinct=_distinct(np.array(list(counts.values())), len(values), rows),
        top=tuple((value, n / len(values)) for value, n in counts.most_common(TOP_LEVELS)),
        placeholders=placeholders,
        padded=any(value != value.strip() for value in raw),
    )
    return _read_strings(column, present, counts, rows) if counts else column


def _read_strings(
    column: ColumnProfile, present: list[str], counts: Counter[str], rows: int
) -> ColumnProfile:
    spread = list(counts)[:: max(1, len(counts) // VALUES_READ)]
    few = {value: counts[value] for value in spread}
    total = sum(few.values())
    masks: Counter[str] = Counter()
    for value, n in few.items():
        masks[mask(value[:40])] += n
    column = replace(
        column,
        words=sum(len(value.split()) * n for value, n in few.items()) / total,
        length=sum(len(value) * n for value, n in few.items()) / total,
        masks=tuple((shape, n / total) for shape, n in masks.most_common(5)),
    )
    if column.length < 40 and any("9" in shape for shape, _ in column.masks):
        if dates := date_form(counts):
            parsed = dates.parse(pd.Series(present, dtype=object).str.strip()).dropna()
            return replace(column, role="date", dates=dates, order=_order(parsed.to_numpy()))
        # The few values turn most columns away cheaply; all of them settle the units.
        if (len(few) == len(counts) or _mostly_numbers(masks)) and (numbers := number_form(counts)):
            return replace(column, role="number", numbers=numbers)
    column = replace(column, order=_order(np.array(present, dtype=object)))
    if column.words < 2 and _is_unique(column, rows):
        return replace(column, role="identifier")
    varied = column.distinct > min(0.3 * rows * (1 - column.missing), 1000)
    return (
        replace(column, role="text")
        if column.words >= 3 and varied and rows >= FEWEST_ID_ROWS
        else column
    )


def _mostly_numbers(masks: Counter[str]) -> bool:
    coded = sum(n for shape, n in masks.items() if re.match(r"A[-_/]?9|9[-_/][9A]", shape))
    return coded < masks.total() / 2
