"""What the user should know about a table of series."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ...runtime.errors import counted, listed
from ...runtime.forecasting.doubts import doubts
from ...runtime.forecasting.grid import distinct_rows
from ...runtime.parsing.characters import folded
from ...tables.competition import Source
from ...tables.profile import sentinel
from ..findings import Finding, flag, percent
from ..task import Task
from .backtests import origins_of
from .layout import Series, read_series
from .spacing import written_form

SHORT = 8
NAMES_SHOWN = 3
GIVES_AWAY = 0.98
INTERMITTENT = 0.3
SERIES_READ = 1_000  # by the findings that look at every value


def findings_for(frame: pd.DataFrame, task: Task, source: Source) -> tuple[Finding, ...]:
    return tuple(series_findings(read_series(frame, task)))


def series_findings(series: Series) -> Iterator[Finding]:
    yield from _of_rows(series)
    yield from _of_steps(series)
    yield from _of_series(series)
    yield from _of_names(series)
    yield from _of_columns(series)
    horizon, origins = series.layout.horizon, origins_of(series)
    if origins[-1] - origins[0] < horizon:
        yield Finding(
            "small",
            None,
            "The history is so short beside the horizon that all backtests cover much the same "
            "stretch. The expected score may not hold for another; a shorter horizon is tested "
            "better.",
        )


def zero_share(y: np.ndarray) -> float:
    return float(np.count_nonzero(y == 0) / np.count_nonzero(~np.isnan(y)))


def _of_rows(series: Series) -> Iterator[Finding]:
    task, counts = series.task, series.panel.counts
    if counts["timeless"]:
        yield Finding(
            "dropped",
            task.time[0],
            f"{listed(task.time)} gives no time for {counted(counts['timeless'], 'row')}. They are "
            "left out.",
        )
    if counts["repeated"]:
        done, other = ("added up", "mean") if task.duplicates == "sum" else ("averaged", "sum")
        yield Finding(
            "duplicates",
            None,
            f"An earlier row's series and time come again in {counted(counts['repeated'], 'row')}. "
            f"Their {task.target[0]!r} is {done}; for the {other}, use {flag('duplicates', other)}"
            ", or name the column that tells them apart with `--series`.",
        )
    distinct = distinct_rows(series.frame[list(task.time)])[1]
    if (form := written_form(distinct.iloc[:, 0])) and form.rival:
        yield Finding(
            "dates",
            task.time[0],
            f"The dates in {task.time[0]!r}, such as {form.example!r}, can be read day first or "
            f"month first. They are read as `{form.formats[0]}`; if that is wrong, convert them "
            "with pd.to_datetime.",
        )
    for doubt in doubts(series.layout, series.panel, series.frame):
        yield Finding("time", task.time[0], doubt)


def _of_steps(series: Series) -> Iterator[Finding]:
    panel, target = series.panel, series.layout.target
    spans = int((panel.ends - panel.starts).clip(0).sum())
    if zeros := panel.counts.get("zeros"):
        yield Finding(
            "absent",
            target,
            f"{zeros:,} of the series' steps ({percent(zeros / spans)}) have no row. They count as "
            f"0. If they are unknown instead, use {flag('absent', 'gap')}.",
        )
    if gaps := spans - np.count_nonzero(~np.isnan(panel.y)):
        remedy = f" If no row means 0, use {flag('absent', 'zero')}." * (
            series.task.absent == "gap"
        )
        yield Finding(
            "absent",
            target,
            f"{gaps:,} of the series' steps ({percent(gaps / spans)}) have no value. They count as "
            f"unknown, and are not scored.{remedy}",
        )
    some = panel.y[:SERIES_READ]
    if (mark := sentinel(np.sort(some[~np.isnan(some)]))) is not None:
        yield Finding(
            "absent",
            target,
            f"{target!r} is {mark:g} in {counted(int((panel.y == mark).sum()), 'step')}, which "
            "looks like a mark for an unknown value. It is forecast as a real one, so empty it.",
        )
    if (share := zero_share(panel.y)) > INTERMITTENT and series.task.metric in (
        "mase",
        "mae",
        "wape",
    ):
        yield Finding(
            "intermittent",
            target,
            f"{percent(share)} of the values are 0. {series.task.metric} rewards the median, which "
            f"is then often 0 too. For forecasts that add up to the demand, use "
            f"{flag('metric', 'rmsse')}.",
        )


def _of_series(series: Series) -> Iterator[Finding]:
    panel, grid = series.panel, series.layout.grid
    lengths, last = (~np.isnan(panel.y)).sum(axis=1), grid.label(panel.first + panel.end - 1)
    oddities = (
        (lengths == 0, "no value at all", "Each gets the median of like series."),
        (
            (lengths > 0) & (lengths < SHORT),
            f"fewer than {SHORT} values",
            "Each is forecast from those, but the backtests say little of how well.",
        ),
        (
            (lengths > 0) & (panel.ends < panel.end),
            f"no value for the last step, {last}",
            "By default each is forecast from its own last value.",
        ),
    )
    for marked, what, remedy in oddities:
        if count := int(marked.sum()):
            names = listed(map(panel.name, np.flatnonzero(marked)[:NAMES_SHOWN]))
            has = "has" if count == 1 else "have"
            yield Finding(
                "series", None, f"{count:,} series {has} {what}, such as {names}. {remedy}"
            )


def _of_names(series: Series) -> Iterator[Finding]:
    layout, panel = series.layout, series.panel
    for name in layout.series:
        if count := int(series.frame[name].isna().sum()):
            yield Finding(
                "names",
                name,
                f"{name!r} is empty, or a word for that such as NA, in {counted(count, 'row')}. "
                "They are forecast together, under an empty name. Fill it in, or drop those rows.",
            )
    plain = pd.Series([tuple(map(folded, key.split("\0"))) for key in layout.labels(panel.keys)])
    if len(repeats := plain[plain.duplicated()]):
        names = listed(panel.name(n) for n, key in enumerate(plain) if key == repeats.iloc[0])
        yield Finding(
            "names",
            None,
            f"The names of {len(repeats):,} series differ from another's only in case or padding, "
            f"as in {names}. Each is forecast on its own. If they are one, give them one spelling.",
        )


def _of_columns(series: Series) -> Iterator[Finding]:
    layout, panel = series.layout, series.panel
    if series.unread:
        yield Finding(
            "dropped",
            series.unread[0],
            f"The text in {listed(series.unread)} is different in most rows. No plan receives it.",
        )
    if layout.past:
        yield Finding(
            "known",
            None,
            f"Plans see only the past of {listed(layout.past)}. Name any whose future values you "
            f"will have, as in {flag('known', layout.past[0])}.",
        )
    changes = pd.Series(np.diff(panel.y[:SERIES_READ]).ravel())
    for name in layout.known:
        own = pd.Series(np.diff(panel.values[name][:SERIES_READ, : panel.end]).ravel())
        if own.std() > 0 and changes.std() > 0 and abs(own.corr(changes)) > GIVES_AWAY:
            yield Finding(
                "leak",
                name,
                f"{name!r} moves in step with {layout.target!r}, so it may be known only "
                "afterwards. The scores then flatter; if so, take it out of `known`.",
            )
