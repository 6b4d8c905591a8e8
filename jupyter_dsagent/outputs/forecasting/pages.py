"""`explore`, `explain` and the report's own parts, for a forecast."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...ensemble.forecasting import calibrated, scores_by, unrest_of
from ...record.snapshot import FittedRun, Snapshot
from ...run.evaluator import Evaluator
from ...runtime.errors import DSAgentError, listed, suggest
from ...runtime.forecasting.fitting import floors
from ...runtime.forecasting.model import Forecaster
from ...runtime.forecasting.windows import before
from ...runtime.writing import Spared
from ...settings import as_tuple
from ...tables.profile import Profile
from ...task.findings import Finding
from ...task.forecasting.table import ForecastTable
from ...task.table import named_columns
from ..explaining.explain import add_search
from ..explaining.explore import add_findings, add_glance
from ..explaining.influence import blend_of
from ..markup.labels import amount, labels
from ..markup.page import Page
from ..report.document import add_answers
from ..report.opening import add_opening
from ..spared import spared_by
from ..standings.blend_summary import blend_panel
from .pictures import errors_chart, series_chart
from .wording import MEANINGS, beats_guessing, decision_lines, verdict

SERIES_DRAWN = 4
ROWS_LISTED = 10
MOST_GROUPS = 50


def explore(
    table: ForecastTable,
    profile: Profile,
    findings: Sequence[Finding],
    spared: Spared | None = None,
) -> Page:
    page = Page(spared=spared or Spared()).heading("The series")
    page.line(f"The table holds {table.extent}.")
    page.chart(series_chart("The largest series", table, _largest(table), None))
    add_findings(page, findings)
    add_glance(page, table.frame, [*table.task.target, *table.task.time, *table.task.series])
    return page


def explain(snapshot: FittedRun, by: Any = None, row: Any = None) -> Page:
    """Show the forecast and its errors; or only the scores by a column, or the series named."""
    page, table = Page(spared=spared_by(snapshot)), _table(snapshot)
    if by is not None:
        _add_groups(page, snapshot, by)
    if row is not None:
        _add_series(page, snapshot, "The series named", _named(table, row))
    if by is None and row is None:
        page.line(verdict(table, blend_of(snapshot)), "lead")
        _add_series(page, snapshot, "The largest series", _largest(table))
        _add_errors(page, snapshot)
        add_search(page, snapshot)
    return page


def add_account(page: Page, snapshot: FittedRun, evaluator: Evaluator) -> None:
    _add_summary(page, snapshot)
    if evaluator.options.llm and evaluator.options.llm_budget:
        add_opening(page, evaluator, _main_facts(snapshot))
    add_answers(page, snapshot)
    page.heading("Technical account", 2)
    _add_data(page, snapshot)
    _add_errors(page, snapshot)


def _main_facts(snapshot: Snapshot) -> list[str]:
    """Return the summary's sentences. None describes a single series."""
    table, blend = _table(snapshot), blend_of(snapshot)
    metric, layout, estimate = table.metric, table.layout, blend.estimate
    facts = [verdict(table, blend)]
    if not beats_guessing(table, blend):
        facts.append("The backtests do not show a clear gain, so the simple rule may do as well.")
    meaning = f" ({MEANINGS[metric.name]})" if metric.name in MEANINGS else ""
    return [
        *facts,
        f"It looks {layout.grid.steps(layout.horizon)} ahead, and learned from {table.extent}. "
        f"Its scores come from {table.scheme.describe()}: forecasts made from earlier dates, with "
        "only what was known then.",
        f"For the next forecast, expect a {metric.name}{meaning} of about "
        f"{metric.format(estimate.value)}, most likely between {metric.format(estimate.low)} and "
        f"{metric.format(estimate.high)}.",
    ]


def _add_summary(page: Page, snapshot: FittedRun) -> None:
    table, blend = _table(snapshot), blend_of(snapshot)
    first, *rest = _main_facts(snapshot)
    page.heading("Summary", 2).line(first, "lead")
    errors = np.abs(table.natural(blend.predictions) - table.cells["actual"])
    typical = (
        f"Half of its forecasts were within {amount(errors.median())} of the truth, and nine in "
        f"ten within {amount(errors.quantile(0.9))}."
    )
    for sentence in (*rest, typical, *decision_lines(table, blend)):
        page.line(sentence)
    _add_series(page, snapshot, "The largest series", _largest(table))


def _add_data(page: Page, snapshot: Snapshot) -> None:
    table, layout = _table(snapshot), _table(snapshot).layout
    page.heading("Data").line(f"From {snapshot.source.label}: {table.extent}.")
    uses = {
        "time": layout.grid.columns,
        "series": layout.series,
        "describe a series": layout.static,
        "known ahead": layout.known,
        "known for the past": layout.past,
        "left out": layout.ignore,
    }
    page.table(["use", "columns"], [[k, ", ".join(labels(v))] for k, v in uses.items() if v])
    add_findings(page, snapshot.findings)
    last = [layout.grid.label(table.panel.first + n - 1) for n in table.cells["origin"].unique()]
    page.heading("Backtests and score").line(
        f"Every path forecast the same {len(table.cells):,} values, knowing the history up to "
        f"times from {last[0]} to {last[-1]}. The expected score is corrected for having chosen "
        f"the best of the paths tried ({len(snapshot.ranked):,})."
    )
    blend_panel(table, blend_of(snapshot), page)


def _add_errors(page: Page, snapshot: FittedRun) -> None:
    table, metric = _table(snapshot), snapshot.table.metric
    by_step, by_series = (_scores(snapshot, table.cells[name]) for name in ("ahead", "series"))
    page.heading("Where it errs").chart(errors_chart(metric.name, by_step, by_series))
    if len(by_series) > 1:
        better = (metric.sign * (by_series.iloc[:, 0] - by_series.iloc[:, 1]) > 0).sum()
        page.line(f"It beats seasonal naive on {better:,} of the {len(by_series):,} series scored.")
        worst = by_series.sort_values("forecast", ascending=metric.higher_is_better)[:ROWS_LISTED]
        _add_scores(page, snapshot, "series", worst.rename(index=table.panel.name))
        _add_series(page, snapshot, "The worst series", list(worst.index[:SERIES_DRAWN]))


def _add_groups(page: Page, snapshot: Snapshot, by: Any) -> None:
    table = _table(snapshot)
    (name,) = named_columns([by], table.X.columns, "by")
    scores = _scores(snapshot, table.X[name])
    page.heading(f"Scores by {name}")
    _add_scores(page, snapshot, name, scores[:MOST_GROUPS])
    if len(scores) > MOST_GROUPS:
        page.line(f"And {len(scores) - MOST_GROUPS:,} more.", "quiet")


def _add_scores(page: Page, snapshot: Snapshot, title: str, scores: pd.DataFrame) -> None:
    metric = snapshot.table.metric
    header = [f"{metric.name} of {name}" for name in ("the forecast", "seasonal naive")]
    pairs = zip(labels(scores.index), scores.to_numpy(), strict=True)
    page.table([title, *header], [[n, *map(metric.format, each)] for n, each in pairs], header)


def _scores(snapshot: Snapshot, groups: pd.Series) -> pd.DataFrame:
    table = _table(snapshot)
    both = {"forecast": blend_of(snapshot).predictions, "seasonal naive": table.naive}
    scores = pd.DataFrame({name: scores_by(table, each, groups) for name, each in both.items()})
    return scores[np.isfinite(scores).all(axis=1)]


def _add_series(page: Page, snapshot: FittedRun, title: str, chosen: list[int]) -> None:
    """Draw the last backtest of each, and the forecast itself as far as known columns are given."""
    table, parts = _table(snapshot), [_last_backtest(snapshot, chosen)]
    note = "Blue beside the history is a backtest, and blue after it the forecast."
    if (coming := _next_steps(snapshot, chosen)) is not None:
        parts.append(coming)
    else:
        note = (
            "The blue stretch is each series' last backtest. To see the forecast too, add rows "
            f"with the future {listed(table.layout.known)} and an empty target to the table."
        )
    page.heading(title).chart(series_chart(title, table, chosen, pd.concat(parts)))
    page.line(note, "quiet")


def _last_backtest(snapshot: Snapshot, chosen: list[int]) -> pd.DataFrame:
    table, predictions = _table(snapshot), blend_of(snapshot).predictions
    cells, points = table.cells, table.natural(predictions)
    bands, names = calibrated(table, predictions)[0], table.layout.labels(table.panel.keys)
    unrest = unrest_of(table, points)
    low, high = bands.around(points, names[cells["series"]], unrest, (0.1, 0.9)).T
    rows = cells.assign(
        step=cells["origin"] + cells["ahead"] - 1, forecast=points, low=low, high=high
    )
    is_last = rows["origin"] == rows.groupby("series")["origin"].transform("max")
    rows = rows[is_last & rows["series"].isin(chosen)]
    if rows.empty:
        return rows
    floor = floors(table.panel, rows["series"].to_numpy(), rows["origin"].to_numpy())
    return rows.assign(low=np.maximum(rows["low"], floor))


def _next_steps(snapshot: FittedRun, chosen: list[int]) -> pd.DataFrame | None:
    table, model = _table(snapshot), snapshot.model()
    assert isinstance(model, Forecaster)
    layout, panel = table.layout, table.panel
    series = np.repeat(chosen, layout.horizon)
    origins = panel.ends[series]
    steps = origins + np.tile(np.arange(layout.horizon), len(chosen))
    future = panel.keys.take(series).reset_index(drop=True)
    future = future.assign(**layout.grid.written(steps + panel.first))
    for name in layout.known:
        future[name] = layout.shown(before(panel.values[name], series, steps + 1, 1)[:, 0], name)
    if not (given := future[list(layout.known)].notna().all(axis=1).to_numpy()).any():
        return None
    values = model.forecast(future[given], quantiles=(0.1, 0.9)).iloc[:, -3:]
    values = values.set_axis(["forecast", "low", "high"], axis=1)
    return values.assign(series=series[given], origin=origins[given], step=steps[given])


def _largest(table: ForecastTable) -> list[int]:
    sizes = np.nansum(np.abs(table.panel.y[:, -table.layout.lookback :]), axis=1)
    order = np.argsort(-sizes, kind="stable")
    return order[table.panel.ends[order] > 0][:SERIES_DRAWN].tolist()


def _named(table: ForecastTable, wanted: Any) -> list[int]:
    """A series of several columns is named by a tuple, or by its values with commas between."""
    names = {table.panel.name(n): n for n in np.flatnonzero(table.panel.ends > 0).tolist()}
    is_one = isinstance(wanted, tuple) and len(wanted) == len(table.layout.series) > 1
    chosen = []
    for each in [wanted] if is_one else as_tuple(wanted):
        name = ", ".join(map(str, each)) if isinstance(each, tuple) else str(each)
        if name not in names:
            raise DSAgentError(f"There is no series {name!r}. {suggest(name, names)}")
        chosen.append(names[name])
    return chosen


def _table(snapshot: Snapshot) -> ForecastTable:
    assert isinstance(snapshot.table, ForecastTable)
    return snapshot.table
