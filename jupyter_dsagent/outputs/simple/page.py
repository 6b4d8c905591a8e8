"""The simple models side by side with the ensemble, and then each one's terms."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ...record.snapshot import Snapshot
from ...run.simple import SimpleModel
from ...runtime.errors import listed
from ...runtime.problem import Problem
from ..explaining.drawing import Drawing, chart, number_ticks
from ..markup.page import Page
from ..spared import spared_by
from .terms import Term, in_dates, output_of, terms_of

SCORECARD, CURVES = "model/scorecard", "model/curves"
POINTS = 20 / math.log(2)  # for one unit of log odds
MOST_CURVES = 12
TERM_COLUMNS = ["model", "output", "column", "value", "low", "high", "effect"]
PRICE_COLUMNS = ["model", "score", "ensemble", "lost", "low", "high", "columns"]


@dataclass(repr=False)
class SimplePage(Page):
    """`prices` has a row for each model, and `terms` a row for each term of each."""

    prices: pd.DataFrame = field(default_factory=pd.DataFrame)
    terms: pd.DataFrame = field(default_factory=pd.DataFrame)


def simple_page(snapshot: Snapshot, models: Sequence[SimpleModel]) -> SimplePage:
    metric, problem = snapshot.table.metric, snapshot.table.problem
    rows = [row for model in models for row in _term_rows(model, problem)]
    terms = pd.DataFrame(rows, columns=TERM_COLUMNS)
    used = terms.groupby("model")["column"].nunique()
    prices = pd.DataFrame(
        [(_name(m), *asdict(m.price).values(), used.get(_name(m))) for m in models if m.price],
        columns=PRICE_COLUMNS,
    )
    page = SimplePage(spared=spared_by(snapshot), prices=prices, terms=terms)
    page.line(f"Simple models, and the {metric.name} that each loses to the ensemble", "lead")
    header, shown = (
        ["model", metric.name, "ensemble", "lost", "90% interval", "columns"],
        metric.format,
    )
    lines = [
        [name, *map(shown, (score, rival, lost)), f"{shown(low)} to {shown(high)}", _count(columns)]
        for name, score, rival, lost, low, high, columns in prices.itertuples(index=False)
    ]
    page.table(header, lines, numbers=header[1:])
    page.line(
        "Scores are out of fold, on the same rows. The terms are of one fit on all rows.", "quiet"
    )
    for model in models:
        page.heading(_name(model))
        _add_model(page, model, terms[terms["model"] == _name(model)], snapshot)
    return page


def _term_rows(model: SimpleModel, problem: Problem) -> Iterator[tuple[Any, ...]]:
    for target, (fitted, X) in zip(problem.targets, model.fits, strict=False):
        is_per_class = problem.kind == "multiclass" and fitted.seen is not None
        outputs = problem.classes[0] if is_per_class else [target]
        for term in terms_of(output_of(fitted), X) or ():
            effects = (term.effect * POINTS).round(6) if _name(model) == SCORECARD else term.effect
            column, value = _as_written(term, X, model.rows)
            for output, effect in zip(outputs, effects, strict=True):
                yield _name(model), output, column, value, term.low, term.high, effect


def _as_written(term: Term, X: pd.DataFrame, rows: pd.DataFrame | None) -> tuple[str | None, str]:
    """Name a column and its value as the table does: "yes" where the model reads 1."""
    if rows is None or term.column is None:
        return term.column, term.value
    if dates := _dates(X, rows).get(term.column):
        return dates, in_dates(term, X[term.column])
    if term.low != term.high or term.column not in rows:
        return term.column, term.value
    written = rows.loc[X[term.column] == term.low, term.column].mode()
    return term.column, written[0] if len(written) and isinstance(written[0], str) else term.value


def _dates(X: pd.DataFrame, rows: pd.DataFrame | None) -> dict[str, str]:
    """Return the table's column of dates for each count of years that was made from one."""
    own = set(() if rows is None else rows)
    made = {f"{name}_in_years": name for name in own}
    return {years: name for years, name in made.items() if years in X and years not in own}


def _add_model(page: Page, model: SimpleModel, terms: pd.DataFrame, snapshot: Snapshot) -> None:
    if model.failure is not None:
        page.line(model.failure, "warning")
        return
    page.line(snapshot.plans[_name(model)].summary)
    if terms.empty:
        page.line("As its cell now stands, it is no sum of terms, so none are shown.", "warning")
        return
    page.line(_how_to_add(_name(model), snapshot.table.problem, model.fits[0][0].seen is None))
    X = model.fits[0][1]
    dates = _dates(X, model.rows)
    X = X.drop(columns=list(dates.values()), errors="ignore").rename(columns=dates)
    if _name(model) == CURVES and (drawings := _curves(terms, X)):
        page.chart(chart("The term of each number, strongest first", drawings))
    wide = [part["effect"].tolist() for _, part in terms.groupby("output", sort=False)]
    unit = "points" if _name(model) == SCORECARD else "term"
    outputs = terms["output"].unique()
    if len(snapshot.task.target) > 1:
        header = ["target", "column", "value", unit]
        labels, wide = terms[["output", "column", "value"]], [terms["effect"].tolist()]
    else:
        header = ["column", "value", *([unit] if len(outputs) == 1 else map(str, outputs))]
        labels = terms.loc[terms["output"] == outputs[0], ["column", "value"]]
    rows = [
        [*map(str, label), *(f"{effect:+z.5g}" for effect in effects)]
        for label, *effects in zip(labels.fillna("").to_numpy(), *wide, strict=True)
    ]
    page.table(header, rows, numbers=header[labels.shape[1] :])
    page.line(
        f"To make it the model, write `{model.path}` and `fit: once` as the ensemble cell's lines.",
        "quiet",
    )


def _how_to_add(name: str, problem: Problem, is_regressor: bool) -> str:
    add = "Add the start and the row's term for each column."
    if name == SCORECARD:
        return f"{add} The chance of {problem.positive[0]!r} is 1 / (1 + 2 ^ (-sum / 20))."
    if problem.order and is_regressor:
        return f"{add} The sum is the expected class, counted from 0, before the cut points."
    if problem.kind == "multiclass":
        return f"{add} Each class's chance is in proportion to exp(sum)."
    if problem.is_classification:
        return f"{add} The sum is the log odds of {listed(dict.fromkeys(problem.positive))}."
    result = "exp(sum)" if problem.power else "exp(sum) - 1" if problem.transform else "the sum"
    per_unit = f", for each unit of {problem.exposure!r}" if problem.exposure else ""
    shift = ", before the ensemble's shift" if problem.quantile and not problem.exposure else ""
    return f"{add} The prediction is {result}{per_unit}{shift}."


def _curves(terms: pd.DataFrame, X: pd.DataFrame) -> list[Drawing]:
    ranges = terms[(terms["low"] < terms["high"]) & (terms["output"] == terms["output"].iloc[-1])]
    effects = ranges.groupby("column")["effect"]
    strongest = (effects.max() - effects.min()).nlargest(MOST_CURVES).index
    room = 0.05 * (ranges["effect"].max() - ranges["effect"].min())
    limits = ranges["effect"].min() - room, ranges["effect"].max() + room

    def drawing(name: str) -> Drawing:
        own = ranges[ranges["column"] == name]
        edges = np.clip([-np.inf, *own["high"]], X[name].min(), X[name].max())

        def draw(axes: Axes) -> None:
            axes.stairs(own["effect"], edges, baseline=None, linewidth=1.5)
            axes.set(title=name, ylim=limits, ylabel=str(own["output"].iloc[0]))
            number_ticks(axes.xaxis)
            number_ticks(axes.yaxis)

        return draw

    return [drawing(name) for name in strongest]


def _name(model: SimpleModel) -> str:
    return model.path.names[-1]


def _count(columns: float | None) -> str:
    return "" if columns is None or pd.isna(columns) else f"{columns:.0f}"
