"""Make fresh tables read as the training's did, in which a category may be spelled another way."""

import re
import warnings
from collections.abc import Iterable, Mapping

import pandas as pd

from .. import coercion
from ..errors import PredictionNote
from ..spelling.changes import sentence
from ..spelling.levels import Levels
from .layout import Layout

# These give the same however a level is spelled.
BLIND_CALLS = re.compile(r"\.(?:distinct|text)\([^()]*\)")


def named_columns(layout: Layout, sources: Iterable[str]) -> set[tuple[str, str]]:
    """Return the columns whose values these plans may depend on, to go by their text."""
    text = BLIND_CALLS.sub("", "\n".join(source for source in sources if "look_up" in source))
    return {
        (table, name)
        for table, names in layout.columns.items()
        for name in names
        if re.search(rf"""["'.]{re.escape(name)}(?![\w.])""", text)
    }


def respelled(
    layout: Layout, frames: Mapping[str, pd.DataFrame], read: set[tuple[str, str]]
) -> dict[str, pd.DataFrame]:
    """Spell each category as training did. Of the columns that are `read`, name new levels."""
    result = {table: frame.copy(deep=False) for table, frame in frames.items()}
    for (table, name), levels in layout.levels.items():
        if table in result and (found := layout.find(table, name, result[table])) is not None:
            with warnings.catch_warnings():
                if (table, name) not in read:
                    warnings.simplefilter("ignore", PredictionNote)
                result[table][found] = _respelled(result[table][found], levels, f"{table}.{name}")
    return result


def _respelled(column: pd.Series, levels: Levels, name: str) -> pd.Series:
    codes, distinct = pd.factorize(column)
    if not len(distinct):
        return column
    old = coercion.to_text(coercion.plain_values(pd.Series(distinct))).str.strip()
    changes = levels.changes(old.dropna().tolist())
    unseen = levels.unseen(text for text in old.dropna() if text not in changes.to)
    if not changes.to and not (unseen and levels.complete):
        return column
    text = changes.apply(old.reindex(codes).set_axis(column.index), name)
    if unseen and levels.complete:
        remark = "were not seen in training. If a level was renamed, give it its old name."
        warnings.warn(sentence(name, text, unseen, remark), PredictionNote, stacklevel=4)
    return text
