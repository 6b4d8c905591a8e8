"""`explore`: the target, the columns that go with it, the findings and the table itself."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ...record.snapshot import Snapshot
from ...runtime.schema import Column
from ...runtime.writing import Spared
from ...tables.profile import Profile
from ...task.findings import Finding
from ...task.kinds import by_kind
from ...task.metrics.difference import sampled_rows
from ...task.table import Table
from ..markup.labels import amounts, labels, shown
from ..markup.page import Page
from ..spared import spared_by
from .columns import natural, output_names
from .drawing import bars_chart, chart, curves_chart, number_ticks, tick_labels
from .relations import related_columns, relation

MOST_CLASSES = 15
MOST_TARGETS = 6
LISTED, PLOTTED = 10, 6
LEAST_SHARE = 0.005
GLANCE_CELLS = 1_000_000
GLANCE_COLUMNS = 60


def explore_run(snapshot: Snapshot) -> Page:
    return explore(snapshot.table, snapshot.profile, snapshot.findings, spared_by(snapshot))


@by_kind
def explore(
    table: Table, profile: Profile, findings: Sequence[Finding], spared: Spared | None = None
) -> Page:
    page = Page(spared=spared or Spared())
    add_target(page, table)
    related = related_columns(table, profile)
    _add_related(page, table, profile, related[related >= LEAST_SHARE])
    add_links(page, table)
    add_findings(page, findings)
    add_glance(page, table.frame, [*table.problem.targets, *related.index])
    return page


@by_kind
def add_links(page: Page, table: Table) -> None:
    """Add how other tables are linked to the main one."""


def add_target(page: Page, table: Table) -> None:
    problem = table.problem
    values, names = (
        natural(problem, table.truth[sampled_rows(len(table.X), 200_000)]),
        output_names(problem),
    )
    page.heading("The target")
    if table.task.weight:
        page.line(f"Here each row counts once, whatever its {shown(table.task.weight)}.", "quiet")
    if not problem.is_classification:
        header = ["target", "least", "median", "mean", "greatest"]
        figures = (np.min, np.median, np.mean, np.max)
        rows = [
            [name, *amounts(*(figure(column) for figure in figures))]
            for name, column in zip(names, problem.decode(table.truth).T, strict=True)
        ]
        drawings = [
            partial(_histogram, *pair) for pair in zip(tick_labels(names), values.T, strict=True)
        ]
        page.table(header, rows, header[1:])
        page.chart(chart("The target's distribution", drawings[:MOST_TARGETS], height=2))
        return
    if problem.kind == "multilabel":
        counts = pd.Series(table.truth.sum(axis=0), names)
    else:
        counts = pd.Series(table.truth[:, 0]).value_counts()
        counts.index = pd.Index(labels(problem.decode(counts.index.to_numpy()[:, None])[:, 0]))
    common = counts.nlargest(MOST_CLASSES)
    shares = [f"{count / len(table.X):.1%} have {name}" for name, count in common.items()]
    rest = f", and {len(counts) - len(common):,} rarer" if len(counts) > len(common) else ""
    title = "Labels" if problem.kind == "multilabel" else shown(problem.targets[0])
    page.line(f"{title}: of {len(table.X):,} rows, {', '.join(shares)}{rest}.")
    page.chart(bars_chart("The target's distribution", title, common, "rows"))


def add_findings(page: Page, findings: Sequence[Finding]) -> None:
    page.heading("Findings")
    for finding in findings:
        page.line(finding.message, "warning")
    if not findings:
        page.line("The checks for leaks, ids and duplicates found nothing.")


def add_glance(page: Page, frame: pd.DataFrame, first: Sequence[str] = ()) -> None:
    """Add skrub's report, of a large table's sample. A wide table shows `first` before others."""
    from skrub import TableReport, config_context

    kept = set(list(dict.fromkeys([*first, *frame.columns]))[:GLANCE_COLUMNS])
    columns = [name for name in frame.columns if name in kept]
    part = frame[columns].take(sampled_rows(len(frame), GLANCE_CELLS // len(columns)))
    # skrub fails on some Arrow-backed columns and on collections.
    for name in [name for name in columns if part[name].dtype != np.bool_]:
        part[name] = Column.of(name, part[name]).conform(part[name]).array
    page.heading("The table").line(f"{len(frame):,} rows and {frame.shape[1]:,} columns.")
    if part.shape != frame.shape:
        page.line(f"Shown: {len(part):,} rows and {len(columns):,} columns.", "quiet")
    with config_context(float_precision=_digits(part)):
        page.embed(TableReport(part, verbose=0).html_snippet())


def _digits(frame: pd.DataFrame) -> int:
    """Return how many digits the numbers need. With skrub's three, 3320.75 is 3.32e+03."""
    numbers = frame.select_dtypes("number")
    some = pd.concat(
        [numbers.head(), numbers.tail(), numbers.agg(["min", "max"])] if numbers.size else [numbers]
    )
    texts = (shown(value) for value in some.to_numpy(dtype=float).ravel() if np.isfinite(value))
    return max([3, *(len(text.replace(".", "").lstrip("-0")) for text in texts)])


def _add_related(page: Page, table: Table, profile: Profile, related: pd.Series) -> None:
    page.heading("The columns most related to it")
    if related.empty:
        page.line("No column on its own says much about the target.")
        return
    page.line("Each column on its own. A relation need not be a cause.", "quiet")
    rows = [
        [shown(name), profile[name].role, f"{profile[name].missing:.0%}", f"{share:.1%}"]
        for name, share in related[:LISTED].items()
    ]
    header = ["column", "holds", "missing", "variation explained"]
    page.table(header, rows, header[2:])
    curves = [relation(table, profile, name) for name in related.index[:PLOTTED]]
    page.chart(curves_chart("The target's mean along each column", curves, table))


def _histogram(name: str, values: np.ndarray, axes: Axes) -> None:
    axes.hist(values, 40)
    axes.set(title=name, ylabel="rows")
    number_ticks(axes.xaxis)
