"""The notebook's variables as a conversation sees them: what is told, and what code may do."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from ..llm.columns import describe, example_rows
from ..llm.privacy import Privacy
from ..llm.prompt import Elastic
from ..plans.changes import changed_variables
from ..plans.fingerprint import fingerprint
from ..plans.guard import CHART_IMPORTS, bound_names, violations

TABLES_SHOWN = 5


class Variables:
    def __init__(self, namespace: Mapping[str, Any], share: str, ignored: Collection[str]) -> None:
        self.share, self.ignored = share, ignored
        self.all = {name: value for name, value in namespace.items() if name[:1] != "_"}
        frames = {n: v for n, v in self.all.items() if isinstance(v, pd.DataFrame)}
        self.frames = dict(sorted(frames.items(), key=lambda item: -item[1].size))
        self.others = {n: text for n, v in self.all.items() if (text := _described(v))}
        self.users = {name for name, value in self.all.items() if not _is_imported(value)}

    @cached_property
    def hashes(self) -> dict[str, str]:
        """Of the data. An estimator has no hash that lasts; what it makes a step print has."""
        data = {n: self.all[n] for n in (*self.frames, *self.others)}
        return {
            name: fingerprint(value.to_frame() if isinstance(value, pd.Series) else value)
            for name, value in data.items()
            if not isinstance(value, BaseEstimator)
        }

    def privacy(self, summaries: Collection[str]) -> Privacy:
        """A filter for the values of all rows. The figures in `summaries` are no row's."""
        tables = [value for name, value in self.all.items() if name not in summaries]
        frames = [value for value in tables if isinstance(value, pd.DataFrame)]
        frames += [value.to_frame() for value in tables if isinstance(value, pd.Series)]
        return Privacy(frames, self.share, self.ignored)

    def objection(
        self,
        cells: Sequence[str],
        own: Sequence[str],
        imports: Collection[str],
        helpers: Collection[str],
    ) -> str | None:
        """Why these cells may not run, one after another, after the conversation's `own`."""
        imports = {*CHART_IMPORTS, *imports}
        imported = {
            name
            for name, value in self.all.items()
            if isinstance(value, ModuleType) and not violations(f"import {value.__name__}", imports)
        }
        given = {*self.frames, *self.others, *helpers, *imported, "display"}
        for cell in cells:
            made = {name for earlier in own for name in bound_names(earlier)}
            if found := violations(cell, imports, given | made):
                return "; ".join(found[:5])
            if changed := changed_variables(cell, self.users - made, own):
                return f"it changes the user's {', '.join(changed)}; use new names"
            own = [*own, cell]
        return None

    def tables(self, tokens: int) -> str:
        """The largest table gets half of the room, the next half of what is left, and so on."""
        parts = self._table_parts
        return "\n".join(
            part(tokens >> min(number, len(parts) - 1)) for number, part in enumerate(parts, 1)
        )

    @cached_property
    def _table_parts(self) -> list[Elastic]:
        return [self._table(*item) for item in list(self.frames.items())[:TABLES_SHOWN]]

    def _table(self, name: str, frame: pd.DataFrame) -> Elastic:
        frame = frame.loc[:, ~frame.columns.duplicated() & ~frame.columns.isin(self.ignored)]
        columns, rows = describe(frame, self.share), example_rows(frame, self.share)

        def parts(tokens: int) -> Iterator[str]:
            yield f"`{name}`, a DataFrame of {len(frame):,} rows:"
            yield (examples := rows(tokens // 3))
            yield columns(tokens * 2 // 3 if examples else tokens)

        return lambda tokens: "\n".join(filter(None, parts(tokens)))


def _described(value: object) -> str | None:
    """Name what analysis may use besides tables. A string could be a secret, so none is offered."""
    if isinstance(value, pd.Series):
        return f"a Series of {len(value):,} values"
    if isinstance(value, np.ndarray):
        return f"an array of shape {value.shape}"
    if isinstance(value, BaseEstimator):
        return "a scikit-learn estimator. Its scores on its own training rows flatter it"
    return None


def _is_imported(value: object) -> bool:
    """Whether a cell could import this again with no loss to the user."""
    is_library_code = callable(value) and getattr(value, "__module__", "__main__") != "__main__"
    return isinstance(value, ModuleType) or (is_library_code and hasattr(value, "__name__"))
