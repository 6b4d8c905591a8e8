"""New rows for an old run: read as its own were, and told apart from those that it has."""

import os
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..runtime.coercion import to_text, type_of
from ..runtime.errors import DSAgentError, listed
from ..runtime.frames import matched_columns
from ..runtime.reading.table import ReadingNote, read_with_notes
from ..runtime.watching.reference import known_labels
from ..runtime.writing import with_text_ids
from ..settings import READING
from ..tables.competition import Source
from ..task.table import Table

# With more repeats than this, equal values do not show that two rows are the same record.
MOST_REPEATS = 0.01
NONE = -1


@dataclass(frozen=True)
class Overlap:
    """How new rows stand to old ones."""

    known: np.ndarray  # marks the new rows that the old table has, perhaps with other values
    changed: np.ndarray  # of those, the ones that only an id gives away
    replaced: np.ndarray  # marks the old rows of which those are later forms
    id: str | None = None

    @property
    def is_all_old(self) -> bool:
        return bool(self.known.all() and not self.changed.any())


def read_new(source: Source, table: Table, data: Any, reading: Mapping[str, Any]) -> Source:
    """Read a table or a file, with the options that the run's own file of that type was given."""
    is_file = isinstance(data, str | os.PathLike)
    if unknown := set(reading) - set(READING if is_file else ()):
        raise DSAgentError(f"{listed(unknown)} does not apply to these rows. Leave it out.")
    if not is_file:
        return Source(table.schema.rows(data), "the new data")
    path = Path(data).expanduser().resolve()
    typed = {name: value for name, value in reading.items() if value is not None}
    options = source.reading.get(path.suffix, {}) | typed
    schema = with_text_ids(table.schema, table.problem.text_targets)
    frame, notes = read_with_notes(path, schema, table.task.target, **options)
    if notes:
        warnings.warn(f"{path.name}: {' '.join(notes)}", ReadingNote, stacklevel=4)
    return Source(frame, path.name, path=path, reading={path.suffix: options} if options else {})


def alike(table: Table, old: pd.DataFrame, new: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Give the new rows the old table's columns and spellings, and both the same types."""
    inputs, labels = table.schema.conform(new), known_labels(table.schema, table.problem, new)
    names = {found: name for name, found in matched_columns(old.columns, new.columns).items()}
    new = new[list(names)].rename(columns=names).reset_index(drop=True).reindex(columns=old.columns)
    odd = [name for name in inputs if type_of(new[name]) != type_of(old[name])]
    texts = [column.name for column in table.schema.fields if column.type == "text"]
    new = _with(new, inputs[list(dict.fromkeys([*odd, *texts]))])
    if odd:
        old = _with(old, table.schema.select(odd).conform(old))
    if labels is not None:
        new = _with(new, labels)
        if any(type_of(new[name]) != type_of(old[name]) for name in labels):
            old = _with(old, known_labels(table.schema, table.problem, old))
    new.attrs = dict(old.attrs)
    return old, new


def overlap(table: Table, old: pd.DataFrame, new: pd.DataFrame) -> Overlap:
    """Find the new rows that equal an old one or have its id. Both frames come from `alike`."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # all was said when they were first read
        before, after = _hashes(table, old), _hashes(table, new)
    equal = _equal_rows(before, after)
    id_column, places = _same_records(table, old, new, before, after)
    changed, replaced = (places != NONE) & ~equal, np.zeros(len(old), dtype=bool)
    replaced[places[changed]] = True
    return Overlap(equal | changed, changed, replaced, id_column)


def _with(frame: pd.DataFrame, columns: pd.DataFrame | None) -> pd.DataFrame:
    frame = frame.copy(deep=False)
    for name, values in () if columns is None else columns.items():
        frame[name] = values.set_axis(frame.index)
    return frame


def _hashes(table: Table, frame: pd.DataFrame) -> pd.DataFrame:
    """Hash each input, and then each target."""
    inputs, labels = table.schema.conform(frame), known_labels(table.schema, table.problem, frame)
    assert labels is not None  # `alike` adds an empty one where there is none
    if table.problem.is_classification:
        labels = labels.apply(to_text)
    return pd.DataFrame({name: _hashed(each) for name, each in (*inputs.items(), *labels.items())})


def _hashed(column: pd.Series) -> np.ndarray:
    if column.dtype.kind not in "iuf":
        return pd.util.hash_pandas_object(column, index=False).to_numpy()
    # As floats, since a gap turns integers into them, and a CSV file can change the last digit.
    mantissas, exponents = np.frexp(column.to_numpy(dtype=float))
    parts = pd.DataFrame({"mantissa": mantissas.round(12), "exponent": exponents})
    return pd.util.hash_pandas_object(parts, index=False).to_numpy()


def _equal_rows(old: pd.DataFrame, new: pd.DataFrame) -> np.ndarray:
    before, after = _identities(old), _identities(new)
    known = after.isin(before)
    repeats = np.mean(before.get_level_values(1) > 0)
    # Among repeats, only their order shows that one table holds the other.
    short, long = sorted((before.get_level_values(0), after.get_level_values(0)), key=len)
    is_whole = short.equals(long[: len(short)]) or short.equals(long[len(long) - len(short) :])
    is_whole |= len(old) == len(new) and bool(known.all())
    return known if is_whole or repeats <= MOST_REPEATS else np.zeros(len(new), dtype=bool)


def _identities(hashes: pd.DataFrame) -> pd.MultiIndex:
    """Return each row's hash, and how often that came before."""
    rows = pd.util.hash_pandas_object(hashes, index=False)
    return pd.MultiIndex.from_arrays([rows, rows.groupby(rows).cumcount()])


def _same_records(
    table: Table, old: pd.DataFrame, new: pd.DataFrame, before: pd.DataFrame, after: pd.DataFrame
) -> tuple[str | None, np.ndarray]:
    """Return an id column, and for each new row the position of the old one with its id and time.

    A row number that starts again in each file is no id: its rows agree only by chance.
    """
    task = table.task
    for name in (name for name in (*task.ids, *task.ignore) if name in old):
        if old[name].hasnans or new[name].hasnans or name in task.time:
            continue
        keys = [
            pd.MultiIndex.from_arrays([to_text(frame[name]), *(hashes[t] for t in task.time)])
            for frame, hashes in ((old, before), (new, after))
        ]
        if not (keys[0].is_unique and keys[1].is_unique):
            continue
        places = keys[0].get_indexer(keys[1])
        others = before.columns.drop([name, *task.time], errors="ignore")
        if (shared := places != NONE).any():
            given, kept = after[others].to_numpy()[shared], before[others].to_numpy()
            strangers = np.random.default_rng(0).integers(len(kept), size=len(given))
            by_chance = (given == kept[strangers]).mean()
            if (given == kept[places[shared]]).mean() >= by_chance + 0.4 * (1 - by_chance):
                return name, places
    return None, np.full(len(new), NONE)
