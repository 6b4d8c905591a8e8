"""A model that looks its rows up in related tables."""

import copy
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ..errors import DSAgentError, PredictionNote, listed, suggest
from ..model import Model
from ..schema import as_frame
from .clocks import DAY
from .database import Database
from .fresh import named_columns, respelled
from .links import MAIN
from .look_up import using

# Keys are taken to be lost where under half as many match, and at least this many should have.
FEWEST_EXPECTED = 10


class RelatedModel(Model):
    """A `Model` that holds the related tables of its run. `with_tables` gives it others."""

    database: Database

    @classmethod
    def of(cls, model: Model, database: Database) -> Self:
        related = object.__new__(cls)
        related.__dict__.update(vars(model), database=database)
        return related

    def with_tables(self, tables: Mapping[str, Any]) -> Self:
        """Return this model with fresh tables, by name. Any that are left out stay as they are."""
        old, needed = self.database, self.database.layout.columns
        fresh = {name: as_frame(tables[name]) for name in needed if name in tables}
        absent = [name for name in needed if name not in fresh]
        strays = [name for name in tables if name not in needed]
        if absent and (strays or not fresh):
            hint = f"It has no table {strays[0]!r}. {suggest(strays[0], absent)}" if strays else ""
            raise DSAgentError(
                f"The model looks rows up in {listed(needed)}. {hint or 'Give it those.'}"
            )
        if earlier := {name: old.frames[name] for name in absent if name in old.frames}:
            message = f"These tables lack {listed(earlier)}, so the run's own are used for that."
            warnings.warn(message, PredictionNote, stacklevel=2)
        database = Database(old.layout, earlier | respelled(old.layout, fresh, self.columns_read))
        return self._with(database)

    @property
    def columns_read(self) -> set[tuple[str, str]]:
        """The related tables' columns that the plans name."""
        sources = (cell.source for path in self.paths for cell in path)
        return named_columns(self.database.layout, sources)

    def without_tables(self) -> Self:
        """Return this model with none of the tables' rows, as an export holds it."""
        layout, read = self.database.layout, self.columns_read
        levels = {column: each for column, each in layout.levels.items() if column in read}
        return self._with(Database(replace(layout, levels=levels), {}))

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "Model":
        layout = self.database.layout
        time = layout.stamps.get(MAIN)
        if isinstance(X, pd.DataFrame) and isinstance(X.dtypes.get(time), pd.DatetimeTZDtype):
            # Steps get wall times, which the layout reads in its own zone.
            X = X.assign(**{str(time): X[time].dt.tz_convert(layout.zone or X[time].dt.tz)})
        with using(self.database):
            super().fit(X, y, sample_weight)
        self._warn_of_short_history()
        return self

    def _with(self, database: Database) -> Self:
        twin = copy.copy(self)
        twin.database = database
        return twin

    def _blended(self, inputs: pd.DataFrame) -> np.ndarray:
        with using(self.database):
            predictions = super()._blended(inputs)
        self._warn_of_stale(inputs)
        self._warn_of_short_history()
        self._warn_of_unmatched(inputs)
        return predictions

    def _warn_of_stale(self, inputs: pd.DataFrame) -> None:
        """Tables that end long before the rows make every customer look as if they had left."""
        layout, now = self.database.layout, self.database.times(inputs)
        if np.isnan(now).all():
            return
        latest = np.nanmax(now)
        for table, usual in layout.quiet.items():
            if (wait := latest - self.database.last_before(table, latest)) > usual:
                span = f"{wait / DAY:,.3g} days" if layout.counts_days else f"{wait:,g}"
                message = (
                    f"The last row of {table!r} is from {span} before the latest of these rows, so "
                    "what happened since is missing. Pass fresh `tables`."
                )
                warnings.warn(message, PredictionNote, stacklevel=2)

    def _warn_of_short_history(self) -> None:
        """With only its recent rows, a table makes every customer look new."""
        database = self.database
        for table, early in database.layout.early.items():
            has_rows = not np.isnan(database.last_before(table, np.inf))
            if has_rows and np.isnan(database.last_before(table, early)):
                message = (
                    f"{table!r} lacks the earlier rows that training had, so summaries that reach "
                    "back that far are wrong. Pass the table whole, with its history."
                )
                warnings.warn(message, PredictionNote, stacklevel=2)

    def _warn_of_unmatched(self, inputs: pd.DataFrame) -> None:
        """Keys that are new to the tables, or spelled another way, look like having no rows."""
        for link, usual in self.database.layout.matched.items():
            found, count = self.database.matched(link, inputs)
            if found < usual * count / 2 and (usual == 1 or usual * count >= FEWEST_EXPECTED):
                message = (
                    f"The link {str(link)!r} finds {found:,} of {count:,} keys, against "
                    f"{usual:.0%} in training. Pass fresh `tables`, with keys spelled alike."
                )
                warnings.warn(message, PredictionNote, stacklevel=2)

    def __sklearn_clone__(self) -> Self:
        return type(self).of(super().__sklearn_clone__(), self.database)
