"""Turn whatever a user names as data into a frame: a table, a file or a competition folder."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from ..runtime.errors import DSAgentError, listed
from ..runtime.reading.files import is_table_file
from ..runtime.reading.limits import check_columns
from ..runtime.reading.table import read_with_notes
from ..runtime.reading.text import read_text
from ..runtime.reading.totals import totals_noticed
from ..runtime.schema import Schema, as_frame, column_name
from ..settings import READING, Options

ROLE_WORDS = {
    "sample": {"submission", "submissions"},
    "test": {"test", "testing"},
    "train": {"train", "training"},
}
DESCRIPTION = re.compile(r"(?i).*(description|readme|overview|evaluation).*\.(txt|md|rst)")


@dataclass(frozen=True)
class Competition:
    """The files of a competition folder, and what they say about the task."""

    train: Path
    test: Path | None = None
    sample: Path | None = None
    description: str = ""
    targets: tuple[str, ...] = ()
    id: str | None = None
    test_rows: pd.DataFrame | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True, eq=False)
class Source:
    """The training table, with where it came from and what reading it skipped."""

    frame: pd.DataFrame
    label: str = "the table"
    notes: tuple[str, ...] = ()
    description: str = ""
    competition: Competition | None = None
    path: Path | None = None  # the file or folder that the user named
    files: tuple[Path, ...] = ()  # any others that were read for it, now or before a refit
    tables: dict[str, pd.DataFrame] | None = None  # related ones, by name
    name: str | None = None  # the main table's own, among those
    declared: tuple[str, ...] = ()  # the links that a database declares
    address: str | None = None  # a database's URL, without its password
    # What the user said about reading its files, by their suffix. Later files are read so too.
    reading: dict[str, dict[str, Any]] = field(default_factory=dict)

    def read_with(self, options: Options) -> "Source":
        given = {name: value for name in READING if (value := getattr(options, name)) is not None}
        return replace(self, reading={Path(self.label).suffix: given} if given else {})

    @property
    def read(self) -> tuple[Path, ...]:
        """Every file that it came from."""
        found = self.competition
        files = (
            self.path,
            *self.files,
            *((found.train, found.test, found.sample) if found else ()),
        )
        return tuple(dict.fromkeys(file for file in files if file is not None))


def load_data(data: Any, target: Iterable[object] = (), **reading: Any) -> Source:
    """Load a frame, a file or a folder. `reading` takes the keywords of `read_table`.

    Of a workbook's sheets, one that holds the `target` is preferred.
    """
    wanted = [column_name(label) for label in target]
    reading = {name: value for name, value in reading.items() if value is not None}
    if not isinstance(data, str | os.PathLike):
        if reading:
            raise DSAgentError(
                f"{listed(reading)} applies to a file, but the data is already a table. "
                "Leave it out, or name the file instead."
            )
        frame = as_frame(data)
        check_columns("The table", frame.shape[1])
        return Source(frame, notes=totals_noticed(frame))
    path = Path(data).expanduser()
    if path.is_dir():
        return _load_folder(path.resolve(), wanted, reading)
    frame, notes = read_with_notes(path, None, wanted, **reading)
    return Source(frame, path.name, notes, path=path.resolve())


def _load_folder(folder: Path, wanted: list[str], reading: dict[str, Any]) -> Source:
    files = sorted(path for path in folder.iterdir() if path.is_file())
    tables = [path for path in files if is_table_file(path)]
    train, test, sample = _assign_roles(folder, tables)
    frame, notes = read_with_notes(train, None, wanted, **reading)
    notes += _unused(tables, [path for path in (train, test, sample) if path])
    texts = tuple(path for path in files if DESCRIPTION.fullmatch(path.name))
    description = "\n\n".join(read_text(path).strip() for path in texts)
    test_rows = read_with_notes(test, Schema.of(frame), **reading)[0] if test else None
    targets, identifier = _targets_and_id(
        frame,
        [] if test_rows is None else list(test_rows.columns),
        list(read_with_notes(sample)[0].columns) if sample else [],
    )
    competition = Competition(train, test, sample, description, targets, identifier, test_rows)
    label = f"{folder.name}/{train.name}"
    return Source(frame, label, notes, description, competition, folder, texts)


def _unused(tables: list[Path], used: list[Path]) -> tuple[str, ...]:
    names = [path.name for path in used]
    # train.csv.zip beside train.csv is the same table.
    others = [path.name for path in tables if path not in used and path.stem not in names]
    if not others:
        return ()
    return (
        f"Read {listed(names)} from the folder, and not {listed(others)}. To learn from those, "
        "name one of them, or join them to the training table.",
    )


def _assign_roles(folder: Path, tables: list[Path]) -> tuple[Path, Path | None, Path | None]:
    found = {role: [path for path in tables if _role(path) == role] for role in ROLE_WORDS}
    trains = _plainest(found["train"]) or [path for path in tables if _role(path) is None]
    if not trains:
        raise DSAgentError(
            f"The folder {folder} holds no training table. Name a folder with a file such as "
            "train.csv, or the file itself."
        )
    if len(trains) > 1:
        raise DSAgentError(
            f"Any of {listed(path.name for path in trains)} in {folder} could be the training "
            "table. Name the file itself."
        )
    # A folder that has been worked in also holds the user's own submissions.
    samples = [path for path in found["sample"] if "sample" in path.name.lower()] or found["sample"]
    tests = _plainest(found["test"])
    return trains[0], tests[0] if len(tests) == 1 else None, samples[0] if samples else None


def _words(path: Path) -> list[str]:
    return [word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+", path.name.partition(".")[0])]


def _role(path: Path) -> str | None:
    return next((role for role, words in ROLE_WORDS.items() if words & set(_words(path))), None)


def _plainest(paths: list[Path]) -> list[Path]:
    """Prefer train.csv to train_extra.csv, and to the train.csv.zip that it came from."""
    exact = [path for path in paths if len(_words(path)) == 1] or paths
    names = {path.name for path in exact}
    return [path for path in exact if path.stem not in names]


def _targets_and_id(
    train: pd.DataFrame, test: list[str], sample: list[str]
) -> tuple[tuple[str, ...], str | None]:
    withheld = [name for name in train.columns if name not in test] if test else []
    identifier = sample[0] if len(sample) > 1 and sample[0] not in withheld else None
    asked = [name for name in sample if name != identifier]
    if targets := [name for name in asked if name in train.columns]:
        return tuple(targets), identifier
    # The submission has a column per class, or a generic name such as "prediction".
    by_class = [name for name in withheld if set(map(str, train[name].unique())) == set(asked)]
    candidates = by_class or withheld
    return tuple(candidates) if len(candidates) == 1 else (), identifier
