"""What the recipes of a forecast need to know of its table."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ....runtime.forecasting.panel import Layout
from ....runtime.forecasting.windows import input_name, time_name
from ....task.forecasting.findings import INTERMITTENT, zero_share
from ....task.forecasting.table import ForecastTable

SERIES_SAMPLED = 500
SPIKY = 1.5  # skewness
# Trees learn a column with more values than this by heart.
MOST_CATEGORIES = 200


@dataclass(frozen=True, eq=False)
class Shape:
    table: ForecastTable

    @property
    def layout(self) -> Layout:
        return self.table.layout

    @property
    def season(self) -> int:
        return (*self.layout.seasons, 1)[0]

    @cached_property
    def y(self) -> np.ndarray:
        y = self.table.panel.y
        return y[:: len(y) // SERIES_SAMPLED + 1]

    @cached_property
    def is_intermittent(self) -> bool:
        return zero_share(self.y) > INTERMITTENT

    @cached_property
    def is_positive(self) -> bool:
        """Whether values are sizes, large enough that they move by shares."""
        return bool(np.nanmin(self.y) >= 0 and np.nanquantile(self.y, 0.1) > 2)

    @cached_property
    def is_spiky(self) -> bool:
        """Whether a few values tower over the rest, so that shares are easier to learn."""
        if not (self.is_positive and self.wants_median):
            return False
        return bool(pd.DataFrame(self.y[:, -self.layout.lookback :]).skew(axis=1).median() > SPIKY)

    @property
    def wants_median(self) -> bool:
        return not self.table.metric.loss.startswith("squared")

    @property
    def cycles(self) -> list[tuple[int, int]]:
        """Each season, with how many of it the lookback holds: a few, and many."""
        layout, found = self.layout, []
        for season in layout.seasons:
            most = min(layout.lookback // season, -(-self.table.panel.end // season))
            found += [(season, count) for count in (min(most, 3), min(most, 10)) if count > 1]
        return list(dict.fromkeys(found))

    @property
    def numbers_known(self) -> list[str]:
        texts = dict(self.layout.levels)
        return [
            name for name in self.layout.known if name not in texts and input_name(name) == name
        ]

    @property
    def unused(self) -> list[str]:
        """The columns of X that a model is better without."""
        layout = self.layout
        many = [
            name
            for name, column in self.table.panel.traits.items()
            if column.nunique() > MOST_CATEGORIES
            and (name in layout.series or name in dict(layout.levels))
        ]
        return ["level", time_name(layout), *(input_name(str(name)) for name in many)]

    @cached_property
    def origins(self) -> np.ndarray:
        """The origin of each window that the backtests forecast."""
        return self.table.cells.drop_duplicates(["series", "origin"])["origin"].to_numpy()

    @cached_property
    def values(self) -> int:
        return int(np.count_nonzero(~np.isnan(self.table.panel.y)))

    @property
    def examples(self) -> int:
        """About how many rows a model learns from."""
        return min(self.layout.examples, self.values * self.layout.horizon)
