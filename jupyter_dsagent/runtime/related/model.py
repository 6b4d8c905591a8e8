"""A model that looks its rows up in related tables."""

import copy
import warnings
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd

from ..errors import DSAgentError, PredictionNote, listed, suggest
from ..model import Model
from .clocks import DAY
from .database import Database
from .look_up import using
from .sources import gather


class RelatedModel(Model):
    """A `Model` that holds the related tables of its run. `with_tables` gives it others."""

    database: Database

    @classmethod
    def of(cls, model: Model, database: Database) -> Self:
        related = object.__new__(cls)
        related.__dict__.update(vars(model), database=database)
        return related

    def with_tables(self, tables: Any) -> Self:
        """Return this model with fresh tables: a mapping of names, a folder or a database."""
        old = self.database
        places = tables if isinstance(tables, list | tuple) else [tables]
        found = gather(*places, only=old.layout.columns)
        fresh = found.frames
        absent = [name for name in old.layout.columns if name not in fresh]
        strays = [
            str(n)
            for p in places
            if isinstance(p, Mapping)
            for n in p
            if n not in old.layout.columns
        ]
        if absent and (strays or len(absent) == len(old.layout.columns)):
            name = strays[0] if strays else None
            cause = (
                f"It has no table {name!r}. {suggest(name, absent)}" if strays else "None is there."
            )
            raise DSAgentError(f"The model looks rows up in {listed(old.layout.columns)}. {cause}")
        if earlier := {name: old.frames[name] for name in absent if name in old.frames}:
            message = f"These tables lack {listed(earlier)}, so the run's own are used for that."
            warnings.warn(message, PredictionNote, stacklevel=2)
        frames = {name: fresh[name] for name in old.layout.columns if name in fresh}
        return self._with(Database(old.layout, earlier | frames, found.files))

    def without_tables(self) -> Self:
        """Return this model with none of the tables' rows, as an export holds it."""
        return self._with(Database(self.database.layout, {}))

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "Model":
        with using(self.database):
            return super().fit(X, y, sample_weight)

    def _with(self, database: Database) -> Self:
        twin = copy.copy(self)
        twin.database = database
        return twin

    def _calibrated(self, X: Any) -> np.ndarray:
        with using(self.database):
            return super()._calibrated(X)

    def _blended(self, inputs: pd.DataFrame) -> np.ndarray:
        with using(self.database):
            predictions = super()._blended(inputs)
        self._warn_of_stale(inputs)
        return predictions

    def _warn_of_stale(self, inputs: pd.DataFrame) -> None:
        """Tables that end long before the rows make every customer look as if they had left."""
        layout, now = self.database.layout, self.database.times(inputs)
        if np.isnan(now).all():
            return
        for table, usual in layout.quiet.items():
            if (wait := np.nanmax(now) - self.database.end(table)) > usual:
                span = f"{wait / DAY:,.3g} days" if layout.counts_days else f"{wait:,g}"
                message = (
                    f"The last row of {table!r} is from {span} before the latest of these rows, so "
                    "what happened since is missing. Pass fresh `tables`."
                )
                warnings.warn(message, PredictionNote, stacklevel=2)

    def __sklearn_clone__(self) -> Self:
        return type(self).of(super().__sklearn_clone__(), self.database)
