"""`explain`: what the model relies on, how well it fits, and where it goes wrong."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...record.snapshot import Snapshot
from ...runtime.errors import DSAgentError
from ...task.findings import percent
from ...task.table import named_columns
from ..deploy.reasons import column_moves, move_shown
from ..markup.page import Chart, Page
from ..spared import spared_by
from ..standings.blend_summary import amount
from . import diagnostics, influence, mistakes, search
from .columns import (
    Curve,
    has_shape,
    inputs_at,
    natural,
    output_names,
    output_shown,
    shown,
)
from .drawing import bars, chart, curves_chart
from .influence import blend_of
from .mistakes import Judged, Segment

EFFECTS = 6
SEGMENTS = 5
SEGMENT_COLUMNS = 20
WORST_ROWS = 8
COLUMNS_PER_ROW = 4
ROW_COLUMNS, ROW_MOVES, ROW_TYPICAL_VALUES = 30, 8, 10


@dataclass(frozen=True, eq=False)
class Analysis:
    """The figures that `explain` and the report share."""

    snapshot: Snapshot
    judged: Judged
    importance: pd.DataFrame
    effects: list[Curve]
    segments: list[Segment]

    @classmethod
    def of(cls, snapshot: Snapshot) -> "Analysis":
        judged, importance = Judged.of(snapshot), influence.importance(snapshot)
        clear = importance.index[importance["importance"] > importance["error"]]
        background = influence.background_of(snapshot)
        varied = [name for name in clear if has_shape(background[name], snapshot.profile[name])]
        columns = influence.influential_columns(snapshot)[:SEGMENT_COLUMNS]
        segments = mistakes.worst_segments(snapshot, judged, columns)[:SEGMENTS]
        return cls(
            snapshot, judged, importance, influence.effects(snapshot, varied[:EFFECTS]), segments
        )

    @property
    def importance_chart(self) -> Chart:
        found, metric = self.importance, self.snapshot.table.metric
        label = f"how much worse {metric.name} gets, ± one standard error"
        drawing = bars("When a column is shuffled", found["importance"], label, found["error"])
        return chart("Permutation importance", [drawing], height=0.9 + 0.2 * len(found))


def explain(snapshot: Snapshot, by: Any = None, row: Any = None) -> Page:
    """Explain the model; or only its scores by one column, or one row's prediction."""
    page = Page(spared=spared_by(snapshot))
    if by is not None:
        _add_scores_by(page, snapshot, by)
    if row is not None:
        _add_row(page, snapshot, row)
    if by is None and row is None:
        analysis = Analysis.of(snapshot)
        add_influence(page, analysis)
        add_fit(page, analysis)
        _add_worst_rows(page, analysis)
        add_search(page, snapshot)
    return page


def add_influence(page: Page, analysis: Analysis) -> None:
    snapshot, found = analysis.snapshot, analysis.importance
    page.heading("What the model relies on")
    if found.empty:
        page.line("No column changes its predictions.")
        return
    page.line(
        "Each column is shuffled in rows that the model was not trained on. Columns that carry "
        "the same information cover for each other, so each looks less important than it is.",
        "quiet",
    )
    if snapshot.table.X.shape[1] > influence.SCREENED_COLUMNS:
        count = influence.SCREENED_COLUMNS
        page.line(f"Only the {count} columns most related to the target were tried.", "quiet")
    header = ["column", f"loss of {snapshot.table.metric.name}", "standard error"]
    rows = [[shown(name), *map(amount, values)] for name, values in found.iterrows()]
    page.chart(analysis.importance_chart, Page().table(header, rows, header[1:]).text)
    if analysis.effects:
        page.line("The mean prediction when one column changes and all else stays.", "quiet")
        page.chart(curves_chart("The strongest effects", analysis.effects, snapshot.table.problem))


def add_fit(page: Page, analysis: Analysis) -> None:
    snapshot, judged = analysis.snapshot, analysis.judged
    problem, miss = snapshot.table.problem, _miss_name(snapshot)
    page.heading("How well it fits, out of fold")
    usual = output_shown(problem, judged.mean(judged.misses))
    metric, blend = snapshot.table.metric, blend_of(snapshot)
    cut = (
        f" at the threshold {blend.decision.thresholds[0]:g}"
        if len(blend.decision.thresholds) == 1
        else ""
    )
    page.line(f"{metric.name} {metric.format(blend.score)}; {miss} {usual}{cut}.")
    page.chart(diagnostics.fit_chart(snapshot, judged))
    page.heading("Where it is worst")
    rows = [
        [
            shown(each.column),
            each.level,
            percent(each.share),
            output_shown(problem, each.miss),
            usual,
        ]
        for each in analysis.segments
    ]
    if rows:
        header = ["column", "value", "of rows", miss, "in all rows"]
        page.table(header, rows, header[2:])
    else:
        page.line("No group of rows has clearly more mistakes than the rest.")


def add_search(page: Page, snapshot: Snapshot) -> None:
    metric = snapshot.table.metric
    page.heading("What the search contributed")
    scores = [[name, metric.format(score)] for name, score in search.stage_scores(snapshot).items()]
    page.table(["up to", f"best {metric.name}"], scores, [f"best {metric.name}"])
    rows = [
        [
            each.plan,
            str(each.difference),
            "noise"
            if each.difference.is_noise
            else "better"
            if metric.sign * each.difference.value > 0
            else "worse",
            each.instead_of or "without it",
            str(each.path),
        ]
        for each in search.contributions(snapshot)
    ]
    if rows:
        change = f"change in {metric.name}"
        page.table(["plan", change, "verdict", "against", "on the path"], rows, [change])
    if len(points := search.scores_in_time(snapshot)) > 1:
        page.chart(diagnostics.progress_chart(snapshot, points))


def _add_worst_rows(page: Page, analysis: Analysis) -> None:
    table, judged = analysis.snapshot.table, analysis.judged
    problem, places = table.problem, mistakes.worst_rows(judged, WORST_ROWS)
    positions, columns = judged.positions[places], list(analysis.importance.index[:COLUMNS_PER_ROW])
    actual, said = problem.decode(judged.rows.truth[places]), problem.decode(judged.chosen[places])
    values = table.X[columns].take(positions).to_numpy(dtype=object)
    rows = []
    for index, label in enumerate(table.frame.index[positions]):
        truth, answer = (", ".join(map(shown, each[index])) for each in (actual, said))
        if problem.kind in ("binary", "multiclass"):
            chances = problem.probabilities(judged.predictions[places[[index]]])[0]
            answer += f" ({chances[problem.classes[0].index(said[index, 0])]:.0%})"
        rows.append([str(label), truth, answer, *map(shown, values[index])])
    page.line(
        "The rows that it got most wrong; a wrong label in the data often shows here.", "quiet"
    )
    page.table(["row", "actual", "predicted", *map(shown, columns)], rows)
    page.line(f"Look closer with `--row {rows[0][0]}`, or `--by COLUMN`.", "quiet")


def _add_scores_by(page: Page, snapshot: Snapshot, by: Any) -> None:
    table, problem = snapshot.table, snapshot.table.problem
    [column] = named_columns([by], table.frame.columns, "by")
    found = mistakes.scores_by(snapshot, Judged.of(snapshot), column)
    figures = {"miss": _miss_name(snapshot)}
    if problem.width == 1:
        figures |= {"actual": "mean actual", "predicted": "mean predicted"}
    rows = [
        [str(level), f"{each['rows']:,.0f}", table.metric.format(each["score"])]
        + [output_shown(problem, each[name]) for name in figures]
        for level, each in found.iterrows()
    ]
    header = [shown(column), "rows", table.metric.name, *figures.values()]
    page.heading(f"Out-of-fold scores by {shown(column)}").table(header, rows, header[1:])


def _add_row(page: Page, snapshot: Snapshot, label: Any) -> None:
    table, problem = snapshot.table, snapshot.table.problem
    position = _position(table.frame.index, label)
    folds = [i for i, (_, valid) in enumerate(table.split.folds) if position in valid]
    model = snapshot.fold_model(folds[0]) if folds else snapshot.model()
    X = inputs_at(table, np.array([position]))
    columns = influence.influential_columns(snapshot)[:ROW_COLUMNS]
    [predicted], [output], [moves] = column_moves(snapshot, model, X, columns, ROW_TYPICAL_VALUES)
    name, value = output_names(problem)[output], output_shown(problem, predicted)
    actual = ", ".join(map(shown, problem.decode(table.truth[[position]])[0]))
    usual = output_shown(problem, natural(problem, table.truth)[:, output].mean())
    page.heading(f"Why row {label} got its prediction")
    page.line(
        f"{'The chance of' if problem.is_classification else 'The prediction of'} {name} is "
        f"{value}, against {usual} for the average row. The truth is {actual}."
    )
    rows = [
        [shown(columns[i]), shown(X[columns[i]].iloc[0]), move_shown(problem, moves[i])]
        for i in np.argsort(-np.abs(moves), kind="stable")[:ROW_MOVES]
    ]
    page.table(["column", "value", "effect"], rows, ["effect"])
    page.line(
        "Each effect is against typical values of that column alone, so they need not add up. "
        f"The model asked was {'not ' if folds else ''}trained on this row.",
        "quiet",
    )


def _position(index: pd.Index, label: Any) -> int:
    places = np.flatnonzero(index.to_flat_index().astype(str) == str(label))
    if len(places) > 1:
        raise DSAgentError(
            f"{len(places):,} rows have the label {label!r}. Give the table a unique index, as "
            "`reset_index(drop=True)` does, and run it again."
        )
    if not len(places):
        raise DSAgentError(
            f"No row that the run learned from has the label {label!r}. Give a label of the "
            f"table's index, such as {index[0]}. For new rows, use `predict` with reasons."
        )
    return int(places[0])


def _miss_name(snapshot: Snapshot) -> str:
    return "wrong answers" if snapshot.table.problem.is_classification else "mean error"
