"""A check of new rows as a page: the verdict, then what moved, with charts."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ...record.snapshot import Snapshot
from ...runtime.problem import Problem
from ...runtime.watching.columns import Drift
from ...runtime.watching.outcomes import Calibration, shown
from ...runtime.watching.reference import Check
from ...runtime.writing import Spared
from ..markup.page import Page
from ..spared import spared_by

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from ..explaining.drawing import Drawing

COLUMNS_LISTED = 20
CHARTS = 6
LEVELS_DRAWN = 9


@dataclass(frozen=True, repr=False)
class ShownCheck(Check):
    """Shows as a page in a notebook."""

    _problem: Problem
    _spared: Spared

    @classmethod
    def of(cls, check: Check, snapshot: Snapshot, data: Any) -> "ShownCheck":
        values = [getattr(check, field.name) for field in fields(Check)]
        return cls(*values, snapshot.table.problem, spared_by(snapshot, data))  # type: ignore[call-arg]

    def page(self, charts: bool = True) -> Page:
        page = Page(spared=self._spared).line(self.verdict, "lead")
        for finding in self.findings:
            page.line(finding.message, "warning")
        for note in self.notes:
            page.line(note)
        if self.predictions:  # a forecast has only its score
            _add_predictions(page, self, self._problem, charts)
            _add_columns(page, self, charts)
        return page

    def save(self, file: str | Path) -> Path:
        """Write the page to an .html or .md file."""
        return self.page().save(Path(file).expanduser())

    def _repr_html_(self) -> str:
        return self.page().html


def _add_predictions(page: Page, check: Check, problem: Problem, charts: bool) -> None:
    page.heading("Predictions and outcomes")
    header = ["mean of", "predicted before", "observed before", "predicted now", "observed now"]
    rows = [
        [
            each.output,
            *(
                shown(problem, value)
                for band in (each.before, each.now)
                for value in (band.predicted, band.observed)
            ),
        ]
        for each in check.predictions[:COLUMNS_LISTED]
    ]
    page.table(header, rows, numbers=header[1:])
    if charts:
        from ..explaining.drawing import chart

        outputs = check.predictions[: CHARTS // 2]
        drawings = [_shares(_of_predictions(each, problem)) for each in outputs]
        drawings += [_reliability(each, problem) for each in outputs if check.scored_rows]
        drawings += [_shares(drift) for drift in check.targets[:1]]
        page.chart(chart("Predictions and outcomes, in training and now", drawings))


def _add_columns(page: Page, check: Check, charts: bool) -> None:
    alarmed = {finding.column for finding in check.findings}
    columns = sorted(check.columns, key=lambda drift: drift.column not in alarmed)
    page.heading("Columns")
    header = ["column", "distance", "unseen values", "verdict"]
    rows = [
        [
            drift.column,
            f"{drift.distance:.2f}",
            f"{drift.unseen:.1%}" if drift.unseen else "",
            "changed" if drift.column in alarmed else "ok",
        ]
        for drift in columns[:COLUMNS_LISTED]
    ]
    page.table(header, rows, numbers=header[1:3])
    rest = len(columns) - len(rows)
    more = f" {rest:,} more columns are not listed." * bool(rest)
    page.line(f"A distance runs from 0, for the same values, to 1, for no overlap.{more}", "quiet")
    drawn = [drift for drift in columns if drift.labels][:CHARTS]
    if charts and drawn:
        from ..explaining.drawing import chart

        page.chart(chart("The columns that moved most", [_shares(drift) for drift in drawn]))


def _of_predictions(each: Calibration, problem: Problem) -> Drift:
    labels = tuple(f"near {shown(problem, band.predicted)}" for band in each.bands_before)
    before, now = (tuple(b.share for b in bands) for bands in (each.bands_before, each.bands_now))
    return Drift(f"predicted {each.output}", 0.0, labels, before, now)


def _shares(drift: Drift) -> "Drawing":
    from ..explaining.drawing import GREY, number_ticks, tick_labels

    before, now = np.array(drift.before), np.array(drift.now)
    moved = np.argsort(-np.abs(now - before), kind="stable")
    kept = np.sort(moved[(before + now)[moved] > 1e-9][:LEVELS_DRAWN])

    def draw(axes: "Axes") -> None:
        places = np.arange(len(kept))
        axes.barh(places - 0.2, before[kept], 0.4, color=GREY, label="training")
        axes.barh(places + 0.2, now[kept], 0.4, label="now")
        axes.set(title=tick_labels([drift.column])[0], xlabel="share of rows")
        axes.set_yticks(places, tick_labels(drift.labels[place] for place in kept))
        axes.invert_yaxis()
        number_ticks(axes.xaxis, percent=True)

    return draw


def _reliability(each: Calibration, problem: Problem) -> "Drawing":
    from ..explaining.drawing import COLOURS, GREY, number_ticks, tick_labels

    def draw(axes: "Axes") -> None:
        for bands, colour in ((each.bands_before, GREY), (each.bands_now, COLOURS[0])):
            points = [(b.predicted, b.observed) for b in bands if b.observed is not None]
            axes.plot(*zip(*points, strict=True), marker="o", markersize=3, color=colour)
        axes.axline((each.before.predicted,) * 2, slope=1, color=GREY, linestyle=":", linewidth=1)
        axes.set(title=tick_labels([each.output])[0], xlabel="predicted", ylabel="observed")
        for axis in (axes.xaxis, axes.yaxis):
            number_ticks(axis, problem.is_classification)

    return draw
