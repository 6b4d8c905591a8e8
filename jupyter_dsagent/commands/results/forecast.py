"""The command that writes a forecast."""

from pathlib import Path
from typing import Annotated

from ..context import Context
from .deploy import ROWS_SHOWN, Reading, showing


def forecast(
    context: Context,
    future: Annotated[
        str | None, "The series, times and known columns. Default: the next steps.", "FUTURE"
    ] = None,
    *,
    history: Annotated[str | None, "A newer history to start from.", "DATA"] = None,
    quantile: Annotated[tuple[float, ...], "Default: 0.1, 0.5 and 0.9.", "Q"] = (),
    out: Annotated[Path, "The CSV file to write.", "FILE"] = Path("forecast.csv"),
    reading: Reading,
) -> None:
    """Write a forecast with its quantiles to a CSV file. Nothing is searched or fitted anew."""
    from ...outputs.forecasting.forecasts import Forecasts
    from ...outputs.markup.labels import amount
    from ...outputs.spared import spared_by
    from ...runtime.forecasting.model import QUANTILES
    from ...runtime.writing import write_csv

    snapshot, file = context.run.fit(), out.expanduser()
    data = [word and context.data(word) for word in (future, history)]
    with showing(context) as panel:
        table = Forecasts(snapshot, data[0], data[1], quantile or QUANTILES, reading).frame()
        count = write_csv([table], file, spared_by(snapshot, *data))
        panel.line(f"Wrote {count:,} forecasts to {file}.", "lead")
        head = table.head(ROWS_SHOWN)
        figures = list(head.columns[-1 - len(set(quantile or QUANTILES)) :])
        head = head.astype(str).fillna("").assign(**head[figures].map(amount, digits=4))
        panel.table(list(head.columns), head.to_numpy().tolist(), figures)
    context.answer(file=file, rows=count)
