"""Charts of series with their forecasts, and of errors."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import MaxNLocator

from ...task.forecasting.table import ForecastTable
from ..explaining.drawing import COLOURS, GREY, chart, number_ticks
from ..markup.labels import labels
from ..markup.page import Chart

HORIZONS_SHOWN = 6
MOST_STEPS_SHOWN = 400


def series_chart(
    caption: str, table: ForecastTable, chosen: Sequence[int], forecasts: pd.DataFrame | None
) -> Chart:
    """`forecasts` has the columns series, origin, step, forecast, low and high."""
    # A bare number does not say what it counts.
    noun = ", ".join(table.layout.series)
    names = [table.panel.name(series) for series in chosen]
    titles = labels(
        f"{noun} {name}" if name.replace(", ", "").isdecimal() else name for name in names
    )
    drawings = [
        partial(_series, table, series, title, forecasts)
        for series, title in zip(chosen, titles, strict=True)
    ]
    return chart(caption, drawings, across=2, height=2.0)


def errors_chart(metric: str, by_step: pd.DataFrame, by_series: pd.DataFrame) -> Chart:
    """Each frame has a column for the forecast, and one for seasonal naive."""

    def steps(axes: Axes) -> None:
        for (name, scores), colour in zip(by_step.items(), (COLOURS[0], GREY), strict=True):
            axes.plot(scores, marker="o", markersize=2.5, color=colour, label=name)
        axes.set(title="By step ahead", xlabel="steps ahead", ylabel=metric, ylim=(0, None))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        number_ticks(axes.yaxis)

    def series(axes: Axes) -> None:
        own, naive = by_series.to_numpy().T
        axes.plot(naive, own, "o", markersize=2.5, alpha=0.6, rasterized=len(own) > 1_000)
        axes.axline((0, 0), slope=1, color=GREY, linewidth=0.8)
        axes.set(title="By series", xlabel=f"{metric} of seasonal naive", ylabel="of the forecast")
        number_ticks(axes.xaxis)
        number_ticks(axes.yaxis)

    return chart("Errors in the backtests", [steps, series][: 1 + (len(by_series) > 1)], across=2)


def _series(
    table: ForecastTable, series: int, title: str, forecasts: pd.DataFrame | None, axes: Axes
) -> None:
    layout, panel = table.layout, table.panel
    end = int(panel.ends[series])
    usual = max(HORIZONS_SHOWN * layout.horizon, 2 * (*layout.seasons, 1)[0])
    start = max(end - max(min(usual, MOST_STEPS_SHOWN), 2 * layout.horizon), 0)
    start = int(panel.starts[series]) if forecasts is None else start
    steps = np.arange(max(start, end - 5 * MOST_STEPS_SHOWN), end)
    times = layout.grid.times(steps + panel.first)
    axes.plot(times, panel.y[series, steps], color="#333", linewidth=0.9, label="history")
    own = [] if forecasts is None else forecasts[forecasts["series"] == series].groupby("origin")
    for turn, (_, rows) in enumerate(own):
        times, mark = layout.grid.times(rows["step"].to_numpy() + panel.first), "_" * bool(turn)
        band: dict[str, Any] = {
            "alpha": 0.25,
            "linewidth": 2 * (len(rows) == 1),
            "label": f"{mark}10% to 90%",
        }
        axes.fill_between(times, rows["low"], rows["high"], color=COLOURS[0], **band)
        line: dict[str, Any] = {"marker": "o", "markersize": 1.5, "label": f"{mark}forecast"}
        axes.plot(times, rows["forecast"], color=COLOURS[0], linewidth=1.2, **line)
    axes.set_title(title)
    number_ticks(axes.yaxis)
    if layout.grid.unit:
        locator = AutoDateLocator(minticks=2, maxticks=6)
        axes.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))
    else:
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        axes.ticklabel_format(axis="x", useOffset=False)
