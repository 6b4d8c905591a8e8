"""A forecast's model, the paths that can host a new plan, and new rows to check or learn from."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np
import pandas as pd

from ..ensemble.forecasting import calibrated
from ..planners.base import YARDSTICK
from ..plans.compiling import CompiledPath
from ..plans.libraries import load_fitted
from ..plans.plan import stage_of
from ..record.blend import Blend
from ..record.result import Entry
from ..record.snapshot import FittedRun, Snapshot
from ..record.store import Fits
from ..runtime.errors import DSAgentError, PredictionNote, counted, listed
from ..runtime.forecasting.doubts import doubts, has_finer_times
from ..runtime.forecasting.fitting import ForecastPath
from ..runtime.forecasting.model import Forecaster
from ..runtime.forecasting.panel import Layout, require, series_name
from ..runtime.forecasting.requests import other_units
from ..runtime.watching.evidence import Alarm
from ..runtime.watching.reference import Check
from ..task.forecasting.metrics import units
from ..task.forecasting.table import ForecastTable
from .arrival import Arrival, Judgement
from .checking import expected_of
from .new_rows import read_new

# Times the margin of the 90% interval, so that luck alone seldom raises an alarm.
ALARMING = 1.5


def build_model(
    table: ForecastTable, paths: Sequence[CompiledPath], fits: Sequence[Fits], ensemble: Blend
) -> Forecaster:
    loaded = [[load_fitted(part) for part in each[0][0]] for each in fits]
    weights = [member.weight for member in ensemble.used]
    bands, _ = calibrated(table, ensemble.predictions)
    model = Forecaster([path.cells for path in paths], weights, table.problem, table.layout, bands)
    return model.starting_from(table.panel, [ForecastPath(tuple(p[:-1]), p[-1]) for p in loaded])


def able_hosts(table: ForecastTable, name: str, entries: Sequence[Entry]) -> Sequence[Entry]:
    """A model that reads only `past` would make any feature plan look worthless."""
    learners = [entry for entry in entries if entry.path.of("features") or YARDSTICK in entry.path]
    return entries if stage_of(name) == "preprocess" else learners or entries


def arrival(table: ForecastTable, old: pd.DataFrame, new: pd.DataFrame) -> Arrival:
    """New rows replace the old ones of their series and time."""
    layout = table.layout
    old, new = layout.flat(old), layout.flat(new)
    long = layout.long(new)
    require(long, [layout.target, *layout.grid.columns, *layout.schema.columns], "The new table")
    is_known = _steps(layout, long).isin(_steps(layout, table.frame.dropna(subset=layout.target)))
    if layout.wide == "times":
        keys = list(layout.series)
        kept = old.drop(columns=[name for name in new if name in old and name not in keys])
        both = kept.merge(new, "outer", keys) if keys else pd.concat([kept, new], axis=1)
    else:
        by = replace(layout, series=()) if layout.wide else layout
        replaced = _steps(by, old).isin(_steps(by, new))
        if has_finer_times(layout.grid, old):
            # Two files can each hold a part of one step.
            before, now = layout.grid.local(old), layout.grid.local(new)
            replaced &= before.between(now.min(), now.max()).to_numpy()
        both = pd.concat([old[~replaced], new], ignore_index=True)
    panel = layout.read(whole := layout.long(both))
    is_old = bool(is_known.all()) and np.array_equal(panel.y, table.panel.y, equal_nan=True)
    cautions = [*doubts(layout, panel, whole), *(text for _, text in other_units(layout, long))]
    return Arrival(new, both, long, int(is_known.sum()), is_old, " ".join(cautions) or None)


def judged(snapshot: FittedRun, unseen: pd.DataFrame) -> Judgement:
    """Score the previous forecast on the new rows that it reaches."""
    table, model = cast(ForecastTable, snapshot.table), cast(Forecaster, snapshot.model())
    score, scored = _score(table, unseen, model) if len(unseen) else (np.nan, 0)
    return Judgement(score if np.isfinite(score) else None, scored, _luck(snapshot, scored))


def check(snapshot: FittedRun, data: Any, reading: Mapping[str, Any]) -> Check:
    """Score the forecast on the steps that have come since, and name series that it never saw."""
    table, model = cast(ForecastTable, snapshot.table), cast(Forecaster, snapshot.model())
    layout, metric, expected = table.layout, table.metric, expected_of(snapshot)
    rows = layout.long(read_new(snapshot.source, table, data, reading).frame)
    require(rows, [*layout.series, *layout.grid.columns, *layout.known], "The new table")
    if not len(rows):
        raise DSAgentError("There are no rows to check. Give a table with at least one.")
    has_target = layout.target in rows and rows[layout.target].notna().any()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", PredictionNote)
        if has_target:
            score, scored = _score(table, rows, model)
        else:
            score, scored = np.nan, 0
            model.predict(rows)
    luck = _luck(snapshot, scored)
    findings, notes = _unseen_series(table, rows), []
    findings += [Alarm("drift", name, text) for name, text in other_units(layout, rows)]
    if not has_target:
        notes.append("These rows have no target, so the score is not checked.")
    elif np.isfinite(score):
        now, usual = metric.format(score), metric.format(expected.value)
        notes.append(
            f"On {counted(scored, 'step')} that the forecast reaches, {metric.name} is {now}. "
            f"Expected: {usual} ± {metric.format(luck)}."
        )
        if metric.sign * (expected.value - score) > ALARMING * luck:
            text = f"The forecast's {metric.name} is {now}, worse than the expected {usual}."
            findings.append(Alarm("score", None, text))
    else:
        last = layout.grid.label(table.panel.first + table.panel.end - 1)
        raise DSAgentError(
            f"No row can be scored. Give rows of the run's series, from the "
            f"{layout.grid.steps(layout.horizon)} after {last}."
        )
    notes += [str(each.message) for each in caught if issubclass(each.category, PredictionNote)]
    figures = float(score) if scored else None, len(rows), scored, metric.name, expected.value, luck
    return Check(findings, *figures, [], [], [], notes)


def _luck(snapshot: FittedRun, scored: int) -> float:
    """The interval is for a whole forecast, and a part of one strays further."""
    cells = cast(ForecastTable, snapshot.table).cells
    whole = len(cells) / cells["origin"].nunique()
    return expected_of(snapshot).margin * max(whole / max(scored, 1), 1) ** 0.5


def _unseen_series(table: ForecastTable, rows: pd.DataFrame) -> list[Alarm]:
    layout, panel = table.layout, table.panel
    keys = layout.identify(rows)[1]
    new = keys[~layout.labels(keys).isin(layout.labels(panel.keys)[panel.ends > 0])]
    if not len(new):
        return []
    names = listed(new.astype(object).apply(series_name, axis=1))
    return [
        Alarm("unseen", layout.series[0], f"The run has no history for {names}. Refit with it.")
    ]


def reference_of(snapshot: Snapshot) -> None:
    """A series is meant to move on, so its next steps are no sample of its past."""


def _steps(layout: Layout, frame: pd.DataFrame) -> pd.MultiIndex:
    codes, keys = layout.identify(frame)
    return pd.MultiIndex.from_arrays([layout.labels(keys)[codes], layout.grid.positions(frame)])


def _score(table: ForecastTable, rows: pd.DataFrame, model: Forecaster) -> tuple[float, int]:
    layout, old = table.layout, table.panel
    try:
        new = layout.read(rows.assign(**dict.fromkeys({*layout.static, *layout.past}, np.nan)))
    except DSAgentError as error:
        raise DSAgentError(f"The new rows cannot be used. {error}") from None
    places = layout.labels(old.keys).get_indexer(layout.labels(new.keys))
    series, step = np.nonzero(~np.isnan(new.y))
    ahead = step + new.first - old.first - old.end
    unit = units(table.metric, old.y, (*layout.seasons, 1)[0])
    sizes = np.ones(len(series)) if unit is None else unit[places[series]]
    is_old = (places >= 0) & (old.ends[places] > 0)
    scored = (ahead >= 0) & (ahead < layout.horizon) & is_old[series] & (sizes > 0)
    if not scored.any():
        return np.nan, 0
    series, step, sizes = series[scored], step[scored], sizes[scored]
    future = new.keys.take(series).reset_index(drop=True)
    future = future.assign(**layout.grid.written(step + new.first))
    for name in layout.known:
        future[name] = layout.shown(new.values[name][series, step], name)
    truth, forecasts = (
        (each / sizes)[:, None] for each in (new.y[series, step], model.predict(future))
    )
    weights = None if unit is None else 1 / np.bincount(series)[series]
    return table.metric.score(truth, forecasts, weights), len(series)
