"""The tables that a run has been fitted on, in order: its first cell's, and each refit's.

A notebook's first cell goes back to its own table, and the later ones stay on record. So Run All
passes through the same models again, and a refit in a new kernel builds on the last one.
"""

from dataclasses import asdict, dataclass
from typing import Any

import joblib
import pandas as pd

from ..plans.fingerprint import digest
from ..record.plain import from_plain, to_plain
from ..runtime.errors import counted
from ..tables.competition import Source
from .evaluator import Evaluator
from .stored_inputs import drop, format_1_source, get, put


@dataclass(frozen=True)
class Version:
    key: str  # a hash of the rows
    parts: list[list[Any]]  # the label of each table that went into it, and how many rows it added
    is_refit: bool

    @classmethod
    def whole(cls, source: Source, is_refit: bool) -> "Version":
        return cls(source_key(source), [[source.label, len(source.frame)]], is_refit)

    def __str__(self) -> str:
        return ", ".join(f"{counted(rows, 'row')} of {label}" for label, rows in self.parts)


def versions_of(evaluator: Evaluator) -> list[Version]:
    """A run without a work folder has no record until its first refit."""
    versions = [Version(**values) for values in evaluator.state.versions]
    return versions or [Version.whole(evaluator.source, False)]


def origin_of(versions: list[Version]) -> int:
    """Return the place of the table that the first cell last gave."""
    return max(place for place, version in enumerate(versions) if not version.is_refit)


def start_from_source(evaluator: Evaluator) -> bool:
    """Record the table that a run was just opened on. Return whether it had another before."""
    state, source = evaluator.state, evaluator.source
    if state.folder is None:
        return False
    own = Version.whole(source, False)
    versions = versions_of(evaluator) if state.versions else _of_format_1(evaluator, own)
    origin = origin_of(versions)
    refits = ", ".join(dict.fromkeys(version.parts[-1][0] for version in versions[origin + 1 :]))
    if has_changed := versions[origin].key != own.key:
        versions, origin = [*versions, own], len(versions)
    if refits and has_changed:
        evaluator.outbox.notify(
            f"The run was refitted on {refits}, and starts again from this changed table without "
            "those rows. If it lacks them, append them again with refit."
        )
    elif refits:
        evaluator.outbox.notify(
            f"The run was later refitted on {refits}. Those rows are kept, and join the model "
            "again when a refit cell runs."
        )
    move_to(evaluator, versions, origin)
    return has_changed


def move_to(evaluator: Evaluator, versions: list[Version], place: int) -> None:
    """Record that the evaluator's source is this version, and free the rows of old ones."""
    before = {values["key"] for values in evaluator.state.versions}
    keep_source(evaluator, versions[place].key, evaluator.source)
    evaluator.state.set(versions=[asdict(version) for version in versions], version=place)
    # All others follow from the first cell's table and the refit cells.
    needed = (versions[place], versions[origin_of(versions)], *versions[-2:])
    for key in before - {version.key for version in needed}:
        drop(evaluator, key)


def keep_source(evaluator: Evaluator, key: str, source: Source) -> None:
    put(evaluator, key, to_plain(source, Source))


def kept_source(evaluator: Evaluator, version: Version) -> Source | None:
    return from_plain(get(evaluator, version.key), Source)


def source_key(source: Source) -> str:
    frames = {"": source.frame, **(source.tables or {})}
    return digest(
        [
            (name, str(label), _hash(column))
            for name in frames
            for label, column in frames[name].items()
        ]
    )


def _hash(column: pd.Series) -> str:
    try:
        return joblib.hash(pd.util.hash_pandas_object(column, index=False).to_numpy())
    except TypeError:  # it holds lists or arrays
        return joblib.hash(column.tolist())


def _of_format_1(evaluator: Evaluator, own: Version) -> list[Version]:
    """Format 1 kept only the last table. One under another label came from a refit."""
    last = format_1_source(evaluator.state)
    if last is None or (key := source_key(last)) == own.key:
        return [own]
    keep_source(evaluator, key, last)
    if last.label == evaluator.source.label:
        return [Version.whole(last, False)]
    [[label, rows]], whole = own.parts, Version.whole(last, True)
    if not last.label.startswith(f"{label} and "):
        return [own, whole]
    appended = [last.label.removeprefix(f"{label} and "), len(last.frame) - rows]
    return [own, Version(key, [*own.parts, appended], True)]
