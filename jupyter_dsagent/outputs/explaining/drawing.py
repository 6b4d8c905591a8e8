"""Charts as SVG, drawn without pyplot so that the user's own figures and style stay as they are."""

import io
import math
import textwrap
import warnings
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import rcsetup, style
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from ...runtime.problem import Problem
from ...task.table import Table
from ..markup.labels import labels
from ..markup.page import Chart
from .columns import Curve, output_names

COLOURS = ("#2a6fb0", "#e08a00", "#3a9a5c", "#c8453b", "#8561b5", "#5fb3c4", "#8c6d46", "#d77fb4")
GREY = "#8a8f98"
PAGE_INCHES = 8.4
LINE, NARROW_LINE = 32, 20  # characters of a label, on each of its lines
STYLE: dict[Any, Any] = {
    "axes.prop_cycle": rcsetup.cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.titlelocation": "left",
    "axes.titlesize": 9.5,
    "axes.titleweight": "bold",
    "axes.formatter.useoffset": False,
    "font.size": 8.5,
    "font.sans-serif": ["Arial", "Liberation Sans", "Helvetica", "DejaVu Sans"],
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "dsagent",
    "text.parse_math": False,
}

Drawing = Callable[[Axes], None]


def chart(
    caption: str,
    drawings: Sequence[Drawing],
    *,
    across: int = 3,
    height: float = 2.4,
    rows: Sequence[str] = (),
) -> Chart:
    """Set drawings side by side. A legend with the same entries for all is shown once.

    `rows` labels the lines that all of them share, from the top.
    """
    down, across = math.ceil(len(drawings) / across), min(across, len(drawings))
    width = PAGE_INCHES if across > 1 else 0.65 * PAGE_INCHES
    with style.context(["default", STYLE]), warnings.catch_warnings():
        # The browser draws the text, in fonts that have the glyphs.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure((width, height * down), layout="constrained")
        for index, draw in enumerate(drawings):
            draw(figure.add_subplot(down, across, index + 1))
        for axes in figure.axes if rows else ():
            axes.set(ylim=(len(rows) - 0.5, -0.5))
            axes.set_yticks(range(len(rows)), rows if axes is figure.axes[0] else [""] * len(rows))
        handles, names = figure.axes[0].get_legend_handles_labels()
        if len(names) > 1:
            columns = min(len(names), 4 if max(map(len, names)) < LINE else 3)
            figure.legend(handles, names, loc="outside lower center", ncols=columns)
        buffer = io.BytesIO()
        figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
    return Chart(caption, buffer.getvalue())


def tick_labels(values: Iterable[Any], among: Iterable[Any] = (), line: int = LINE) -> list[str]:
    """Fit labels into two or three lines. They differ from each other and from `among`."""
    values = list(values)
    texts = labels([*values, *among], 2 * line + 6)[: len(values)]
    return [textwrap.fill(text, line) for text in texts]


def bars_chart(
    caption: str,
    title: str,
    values: pd.Series,
    label: str,
    errors: pd.Series | None = None,
    among: Iterable[str] = (),
) -> Chart:
    names = tick_labels(values.index, among)

    def draw(axes: Axes) -> None:
        places = np.arange(len(values))
        axes.barh(places, values, 0.65, xerr=errors, error_kw={"elinewidth": 1, "ecolor": "#333"})
        axes.set(title=tick_labels([title], line=42)[0], xlabel=label)
        number_ticks(axes.xaxis)

    return chart(caption, [draw], height=height_for(names), rows=names)


def height_for(names: Sequence[str]) -> float:
    """Return the inches that a chart needs for a row of each name."""
    lines = [name.count("\n") + 1 for name in names]
    # Rows are evenly spaced, and a tall label can use the room of a short neighbour.
    tallest = max(map(sum, pairwise([1, *lines]))) / 2
    return 0.9 + (0.07 + 0.13 * tallest) * len(names)


def curves_chart(caption: str, curves: Sequence[Curve], table: Table) -> Chart:
    """Draw curves on one scale, so that a strong effect looks stronger than a weak one."""
    problem = table.problem
    moves = np.sum([np.ptp(curve.y, axis=0) for curve in curves], axis=0)
    # Several quantities would not share an axis.
    outputs = np.sort(np.argsort(-moves)[: len(COLOURS)]) if problem.is_classification else [0]
    values = np.concatenate([curve.y[:, outputs] for curve in curves])
    room = 0.08 * (np.ptp(values) or 1)
    limits = (values.min() - room, values.max() + room)
    titles = tick_labels((curve.column for curve in curves), table.X.columns, 26)
    drawings = [
        _curve(curve, title, list(outputs), limits, problem)
        for curve, title in zip(curves, titles, strict=True)
    ]
    named = [tick_labels(curve.x, line=NARROW_LINE) for curve in curves if not curve.is_ordered]
    has_long = any("\n" in name for names in named for name in names)
    height = max([2.4, *map(height_for, named)]) if has_long else 2.4
    return chart(caption, drawings, across=2 if has_long else 3, height=height)


def number_ticks(axis: Any, percent: bool = False, most: int = 5) -> None:
    axis.set_major_locator(MaxNLocator(most, steps=[1, 2, 5, 10]))

    def tick(value: float, _: int) -> str:
        if percent:
            return f"{100 * value:.6g}%"
        reach, span = np.abs(ends := axis.get_view_interval()).max(), np.ptp(ends)
        for size, suffix in ((1e9, "bn"), (1e6, "M"), (1e3, "k")):
            if value and reach >= max(size, 1e4) and span >= size / 2:
                return f"{value / size:.6g}{suffix}"
        return f"{round(value, 3 - math.floor(math.log10(span))):z.15g}"

    axis.set_major_formatter(FuncFormatter(tick))


def _curve(
    curve: Curve, title: str, outputs: list[int], limits: tuple[float, float], problem: Problem
) -> Drawing:
    names = tick_labels(output_names(problem))
    label = names[outputs[0]] if len(outputs) == 1 else "share of rows"

    def draw(axes: Axes) -> None:
        axes.set_title(title)
        places = np.arange(len(curve.x))
        for output in outputs:
            # A leading space keeps matplotlib from hiding a name that starts with "_".
            y, name = curve.y[:, output], f" {names[output]}"
            if curve.is_ordered:
                axes.plot(curve.x, y, marker="o", markersize=3, label=name)
            else:
                axes.plot(y, places, "o", markersize=5, label=name)
        if curve.is_ordered:
            axes.set(ylim=limits, ylabel=label)
            if curve.x.dtype.kind == "M":
                locator = AutoDateLocator(minticks=2, maxticks=6)
                axes.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))
            else:
                number_ticks(axes.xaxis)
        else:
            axes.set(xlim=limits, xlabel=label, ylim=(len(places) - 0.5, -0.5))
            axes.set_yticks(places, tick_labels(curve.x, line=NARROW_LINE))
        axes.grid(axis="y", color="#eceef1")
        number_ticks(axes.yaxis if curve.is_ordered else axes.xaxis, problem.is_classification)

    return draw
