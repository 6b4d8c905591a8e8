"""`explain`: what the model relies on, how well it fits, and where it goes wrong."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...record.snapshot import FittedRun, Snapshot
from ...task.findings import flag, percent
from ...task.kinds import by_kind
from ...task.table import named_columns
from ..markup.labels import amount, labels, shown
from ..markup.page import Chart, Page
from ..spared import spared_by
from ..standings.compare import verdict
from . import diagnostics, fairness, influence, mistakes, search
from .columns import Curve, has_shape
from .drawing import bars_chart, curves_chart
from .influence import blend_of
from .mistakes import Judged, Segment
from .one_row import add_row, names_at

EFFECTS = 6
SEGMENTS = 5
SEGMENT_COLUMNS = 20
WORST_ROWS = 8
COLUMNS_PER_ROW = 4


@dataclass(frozen=True, eq=False)
class Analysis:
    """The figures that `explain` and the report share."""

    snapshot: FittedRun
    judged: Judged
    importance: pd.DataFrame
    effects: list[Curve]
    segments: list[Segment]

    @classmethod
    def of(cls, snapshot: FittedRun) -> "Analysis":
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
    def loss_name(self) -> str:
        """What importance is measured in."""
        in_costs = influence.overruling_costs(self.snapshot)
        return self.judged.miss_name if in_costs else self.snapshot.table.metric.name

    @property
    def importance_chart(self) -> Chart:
        found, columns = self.importance, self.snapshot.table.X.columns
        label = f"how much worse {self.loss_name} gets, ± one standard error"
        titles = ("Permutation importance", "When a column is shuffled")
        return bars_chart(*titles, found["importance"], label, found["error"], columns)


@by_kind
def explain(snapshot: FittedRun, by: Any = None, row: Any = None) -> Page:
    """Explain the model; or only its scores by one column, or one row's prediction."""
    page = Page(spared=spared_by(snapshot))
    if by is not None:
        [column] = named_columns([by], snapshot.table.frame.columns, "by")
        fairness.add_by_group(page, snapshot, Judged.of(snapshot), column)
    if row is not None:
        add_row(page, snapshot, row)
    if by is None and row is None:
        analysis = Analysis.of(snapshot)
        add_influence(page, analysis)
        add_fit(page, analysis)
        _add_worst_rows(page, analysis)
        fairness.add_fairness(page, snapshot, analysis.judged)
        add_search(page, snapshot)
    return page


def add_influence(page: Page, analysis: Analysis) -> None:
    _add_columns(page, analysis)
    add_tables(page, analysis.snapshot)


@by_kind
def add_tables(page: Page, snapshot: Snapshot) -> None:
    """Add what the model takes from other tables than the main one."""


def _add_columns(page: Page, analysis: Analysis) -> None:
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
    header = ["column", f"worsening of {analysis.loss_name}", "standard error"]
    rows = [[shown(name), *map(amount, values)] for name, values in found.iterrows()]
    page.chart(analysis.importance_chart, Page().table(header, rows, header[1:]).text)
    if analysis.effects:
        page.line("The mean prediction when one column changes and all else stays.", "quiet")
        page.chart(curves_chart("The strongest effects", analysis.effects, snapshot.table))


def add_fit(page: Page, analysis: Analysis) -> None:
    snapshot, judged = analysis.snapshot, analysis.judged
    miss = judged.miss_name
    page.heading("How well it fits, out of fold")
    usual = judged.miss_shown(judged.mean(judged.misses))
    metric, blend = snapshot.table.metric, blend_of(snapshot)
    cut = (
        f" at the threshold {blend.decision.thresholds[0]:g}"
        if len(blend.decision.thresholds) == 1
        else ""
    )
    page.line(f"{metric.name} {metric.format(blend.score)}; {miss} {usual}{cut}.")
    page.chart(diagnostics.fit_chart(snapshot, judged))
    if caveats := " ".join(judged.caveats(snapshot)):
        page.line(f"{caveats} A chart that counts rows counts each once.", "quiet")
    fairness.add_calibration(page, snapshot, judged)
    page.heading("Where it is worst")
    rows = [
        [
            shown(each.column),
            each.level,
            percent(each.share),
            judged.miss_shown(each.miss),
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
    if influence.overruling_costs(snapshot):
        page.line(
            "The ensemble is scored at the threshold for the costs, and paths at 0.5.", "quiet"
        )
    rows = [
        [
            each.plan,
            str(each.difference),
            verdict(each.difference, metric),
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
    snapshot, table, judged = analysis.snapshot, analysis.snapshot.table, analysis.judged
    problem, places = table.problem, mistakes.worst_rows(judged, WORST_ROWS)
    positions, columns = judged.positions[places], list(analysis.importance.index[:COLUMNS_PER_ROW])
    actual, said = problem.decode(judged.rows.truth[places]), problem.decode(judged.chosen[places])
    values = table.X[columns].take(positions).to_numpy(dtype=object)
    names, rows = names_at(snapshot, positions), []
    values = np.transpose([labels(column) for column in values.T]).reshape(len(places), -1)
    for index, label in enumerate(map(shown, names)):
        truth, answer = (", ".join(map(shown, each[index])) for each in (actual, said))
        if problem.kind in ("binary", "multiclass"):
            chances = problem.probabilities(judged.predictions[places[[index]]])[0]
            answer += f" ({chances[problem.sorted_classes.index(said[index, 0])]:.0%})"
        rows.append([label, truth, answer, *values[index]])
    page.line(
        "The rows that it got most wrong; a wrong label in the data often shows here.", "quiet"
    )
    page.table(
        [shown(names.name or "row"), "actual", "predicted", *map(shown, columns)],
        rows,
        of_rows=True,
    )
    page.line(
        f"Look closer with {flag('row', rows[0][0])}, or `--by COLUMN`.", "quiet"
    ).about_rows()
