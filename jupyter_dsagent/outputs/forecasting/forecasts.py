"""A run's forecasts, from tables or files, as a frame or a file."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from ...record.snapshot import FittedRun
from ...runtime.errors import DSAgentError, listed
from ...runtime.forecasting.model import QUANTILES, Forecaster
from ...runtime.reading.table import read_table
from ...runtime.writing import write_csv
from ...settings import READING
from ..spared import spared_by


@dataclass(frozen=True, eq=False)
class Forecasts:
    snapshot: FittedRun
    future: Any = None
    history: Any = None
    quantiles: Sequence[float] = QUANTILES
    reading: Mapping[str, Any] = field(default_factory=dict)
    sample = None  # a forecast is never shaped like a competition's submission

    def frame(self) -> pd.DataFrame:
        if self.snapshot.task.horizon is None:
            raise DSAgentError(
                "This run predicts rows, so use `predict`. For a forecast, search again with "
                "`--time COL --horizon N`."
            )
        if "horizon" in self.reading:
            raise DSAgentError(
                f"The horizon is the task's, {self.snapshot.task.horizon:,} steps. For fewer, give "
                "`future` the rows wanted. For more, search again."
            )
        has_file = any(isinstance(each, str | os.PathLike) for each in (self.future, self.history))
        if unknown := set(self.reading) - set(READING if has_file else ()):
            raise DSAgentError(f"{listed(unknown)} does not apply to these rows. Leave it out.")
        model = self.snapshot.model()
        assert isinstance(model, Forecaster)
        return model.forecast(self._read(self.future), self._read(self.history), self.quantiles)

    def write(self, out: Path) -> int:
        return write_csv([self.frame()], out, spared_by(self.snapshot, self.future, self.history))

    def _read(self, data: Any) -> Any:
        if not isinstance(data, str | os.PathLike):
            return data
        path = Path(data).expanduser()
        reading = {**self.snapshot.source.reading.get(path.suffix, {}), **self.reading}
        return read_table(path, schema=self.snapshot.table.schema, **reading)


def predictions_for(
    snapshot: FittedRun, data: Any, reasons: bool, reading: Mapping[str, Any], against: Any = None
) -> Forecasts:
    """To predict rows is to forecast them."""
    if reasons or against is not None:
        raise DSAgentError("A forecast gives no reasons by row. `explain` shows its plans' worth.")
    return Forecasts(snapshot, data, reading=reading)
