"""Catch a plan that goes round the cut-off, and so could see what came after a row's time."""

import ast
import io
import itertools
import re
from collections.abc import Iterator
from dataclasses import fields
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd

from ...runtime.cells import Cell, PlanError
from ...runtime.related.clocks import spread
from ...runtime.related.database import Database
from ...runtime.related.joint import parts_of
from ...runtime.related.keys import key_codes
from ...runtime.related.links import MAIN
from ...runtime.related.look_up import LookUp
from ...runtime.related.window import Window
from ..frames import first_difference

ROWS_CHECKED = 100
# A table of fewer keys than this cannot be told from a list of settings.
FEWEST_KEYS = 20
KEYS_COMPARED = 2_000
# Past this, an array as long as a table is one of its columns.
TELLING_LENGTH = 1_000
READERS = re.compile(r"read_\w+|scan_\w+|open|load|loadtxt|genfromtxt|connect|create_engine|sql")
PRIVATE = {field.name for field in fields(Window) if field.name[0] == "_"} | {"_anchors"}
LOOK_UP = (
    "Read related tables in `def look_up(tables):`, which shows each row only what was known "
    'before its time: `return [tables["orders"].within("30 days").count()]`.'
)


def check_cut_off(cell: Cell, database: Database, X: pd.DataFrame) -> None:
    stamped = [table for table in database.layout.stamps if table != MAIN]
    ways = itertools.chain(_in_source(cell), _in_notebook(cell, database, stamped))
    if stamped and (way := next(ways, None)):
        raise PlanError(f"{cell.name} {way}, so it could see the future. {LOOK_UP}")
    if cell.stage in ("preprocess", "features") and (look_up := LookUp.of(cell, cell.run())):
        _refuse_other_rows(look_up, X[database.layout.anchors], database)


def _in_source(cell: Cell) -> Iterator[str]:
    for node in ast.walk(ast.parse(cell.source)):
        if isinstance(node, ast.Attribute) and node.attr in PRIVATE and "look_up" in cell.source:
            if getattr(node.value, "id", None) != "self":
                yield f"reaches behind a window with `{node.attr}`"
        elif isinstance(node, ast.Call):
            called = getattr(node.func, "attr", None) or getattr(node.func, "id", "")
            if READERS.fullmatch(called):
                yield f"reads data of its own with `{called}`, which the run should get as a table"


def _in_notebook(cell: Cell, database: Database, stamped: list[str]) -> Iterator[str]:
    for name, value in cell.names.items():
        contents = _Contents(value)
        if reader := next(filter(READERS.fullmatch, contents.called), None):
            yield f"reads data of its own with `{reader}`, in the notebook's `{name}`"
        for held, table in itertools.product(contents.held, stamped):
            if _has_rows_of(held, database, table):
                yield f"reads rows of {table!r} from the notebook's variable `{name}`"
        for held in contents.held:
            if key := _keyed_by(held, database):
                yield (
                    f"looks {key} up in the notebook's variable `{name}`, which has no stamp "
                    "(if it holds nothing later, give it to the run as a table)"
                )


class _Contents(cloudpickle.Pickler):
    """Pickling reaches all that a plan can, also through the globals of helpers."""

    def __init__(self, value: object) -> None:
        super().__init__(io.BytesIO())
        self.held: list[Any] = []
        self.called: list[str] = []
        self.dump(value)

    def persistent_id(self, value: Any) -> int | None:
        if hasattr(value, "co_names") and not isinstance(value, type | pd.DataFrame | pd.Series):
            self.called += value.co_names
        if isinstance(value, pd.DataFrame | pd.Series | pd.Index | np.ndarray):
            self.held.append(value.to_series() if isinstance(value, pd.Index) else value)
            return 0  # there is nothing more to find inside
        if type(value).__name__ in ("DataFrame", "Table") and hasattr(value, "to_pandas"):
            self.held.append(value.to_pandas())
            return 0
        if isinstance(value, dict | set | frozenset | list) and len(value) >= FEWEST_KEYS:
            keys = [key for key in value if isinstance(key, str | int | float | np.number)]
            self.held.append(pd.Series(keys))
        return None


def _has_rows_of(held: Any, database: Database, table: str) -> bool:
    frame = database.frames[table]
    if isinstance(held, pd.DataFrame):
        links = {
            part
            for link in database.layout.links
            if link.table == table
            for part in parts_of(link.column)
        }
        names = {*map(str, held.columns), *map(str, held.index.names)}
        if database.layout.stamps[table] in names and not links.isdisjoint(names):
            return True
    return np.ndim(held) > 0 and len(held) == len(frame) > TELLING_LENGTH


def _keyed_by(held: Any, database: Database) -> str | None:
    """Return the key of a stamped table by which a summary of it would be looked up."""
    layout = database.layout
    if isinstance(held, np.ndarray):
        held = pd.DataFrame(held[:, :20]) if held.ndim == 2 else pd.Series(held.ravel())
    frame = pd.DataFrame(held)
    columns = [column for _, column in frame.items() if column.dtype.kind not in "bMm"]
    if not isinstance(frame.index, pd.RangeIndex) or frame.index.name is not None:
        columns += [frame.index.get_level_values(i).to_series() for i in range(frame.index.nlevels)]
    for link in layout.links:
        ends = ((link.table, link.column), (link.parent, link.key))
        for table, name in ((table, part) for table, key in ends for part in parts_of(key)):
            if table == MAIN or table not in layout.stamps:
                continue
            keys = key_codes(spread(database.raw(table, name), KEYS_COMPARED))[1]
            for column in columns:
                is_named = column.name in (*parts_of(link.column), *parts_of(link.key))
                own = key_codes(column.map(str) if column.dtype == object else column)[1]
                if (is_named or len(keys) >= FEWEST_KEYS) and keys.isin(own).mean() > 0.5:
                    return f"{table}.{name}"
    return None


def _refuse_other_rows(look_up: LookUp, anchors: pd.DataFrame, database: Database) -> None:
    """A later main row of the same customer sees more. None of that may reach an earlier one."""
    some = anchors.iloc[:: len(anchors) // ROWS_CHECKED + 1]
    now, count = database.times(some), len(some)
    later = now + (np.nanmax(np.abs(now)) if np.isfinite(now).any() else 0) + 1
    alone = look_up.columns(some)
    among = look_up.columns(pd.concat([some, some]), np.concatenate([later, now]))
    differences = (
        first_difference(alone, among.iloc[count:].reset_index(drop=True)),
        first_difference(alone.head(1), look_up.columns(some.head(1))),
    )
    if changed := next(filter(None, differences), None):
        raise PlanError(
            f"`look_up` in {look_up.name} gives a row another {changed!r} when the rows around it "
            "change, so later rows could show it the future. Summarise each row's own window, and "
            "learn anything across rows in the `fit` of a `step`."
        )
