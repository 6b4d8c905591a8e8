"""Every built-in cell of a forecast, on awkward series, and the bands around their forecasts."""

import ast
import importlib.util
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from jupyter_dsagent.ensemble.forecasting import calibrated, error_ratios
from jupyter_dsagent.ensemble.rows import Scored
from jupyter_dsagent.ensemble.weights import cross_products, greedy_weights, mix
from jupyter_dsagent.intake.understanding import understand
from jupyter_dsagent.planners.recipes.downloads import download
from jupyter_dsagent.planners.recipes.forecasting import features, models
from jupyter_dsagent.planners.recipes.forecasting.cells import Draft
from jupyter_dsagent.planners.recipes.forecasting.pretrained import (
    BOLT,
    pretrained,
    with_room,
)
from jupyter_dsagent.planners.recipes.forecasting.shape import Shape
from jupyter_dsagent.runtime.cells import Cell
from jupyter_dsagent.runtime.forecasting.fitting import fit_path
from jupyter_dsagent.runtime.forecasting.model import Forecaster
from jupyter_dsagent.settings import Options
from jupyter_dsagent.tables.competition import load_data
from jupyter_dsagent.task.table import prepare


def table_of(y, freq, horizon, columns=None, **options):
    times = pd.date_range("2019-01-01", periods=y.shape[1], freq=freq)
    frame = pd.DataFrame({"id": np.arange(len(y)).repeat(len(times)), "t": np.tile(times, len(y))})
    frame = frame.assign(y=y.ravel(), **(columns or {})).dropna(subset="y")
    options = Options(horizon=horizon, series="id", time="t", **options)
    task = understand(load_data(frame), ("y",), "", options).task
    return prepare(frame, replace(task, examples=3_000))


def awkward(y):
    """Add series that start late, end early, have gaps, have few values, or stand still."""
    odd = np.tile(y[0], (6, 1)).astype(float)
    odd[0, :-20] = odd[1, -15:] = odd[2, 5::3] = odd[3, :-1] = odd[4, :-3] = np.nan
    odd[5] = odd[5, 0]
    return np.vstack([y, odd])


def daily():
    rng, days = np.random.default_rng(0), pd.date_range("2019-01-01", periods=800)
    price = rng.choice([1.0, 1.2], (10, 800))
    closed = days.strftime("%m-%d").isin(["01-01", "05-01", "05-08", "07-14", "11-11", "12-25"])
    y = 100 * (1 + 0.3 * (days.day_of_week > 4) - 0.8 * closed) / price[:4] + rng.normal(
        0, 2, (4, 800)
    )
    columns = {
        "price": price.ravel(),
        "visits": rng.random(8_000),
        "sky": rng.choice(["a", "b"], 8_000),
    }
    return table_of(awkward(y), "D", 7, columns, known=["price", "sky"])


def signed():
    y = np.random.default_rng(0).normal(0, 1, (8, 60)).cumsum(axis=1) + 5 * np.sin(
        np.arange(60) * np.pi / 6
    )
    return table_of(awkward(y), "MS", 6, metric="rmse")


def intermittent():
    return table_of(awkward(np.random.default_rng(0).poisson(0.3, (30, 48))), "MS", 6, absent="gap")


def yearly():
    return table_of(np.random.default_rng(0).normal(3, 1, (1, 14)).cumsum(axis=1), "YS", 2)


def cell_of(draft, shape):
    source = draft.plan(shape).source
    body = [n for n in ast.parse(source).body[1:] if not isinstance(n, ast.Import | ast.ImportFrom)]
    lines = source.splitlines()[body[0].lineno - 1 :]
    assert len([line for line in lines if line.strip()]) <= 30, source
    return Cell(draft.name, source)


def forecasts_of(cells, table):
    layout, panel = table.layout, table.panel
    path = fit_path(cells, layout, panel, panel.end, table.problem)
    return path.forecast(layout, panel, np.arange(len(panel.keys)), panel.ends)


@pytest.mark.parametrize("make", [daily, signed, intermittent, yearly])
def test_every_cell_is_short_and_forecasts_every_series(make):
    table = make()
    shape, y = Shape(table), table.panel.y
    base = cell_of(Draft("preprocess/base", features.base(shape)), shape)
    drafts = [("features/lags", features.lags(shape)), *features.optional(shape)]
    steps = [cell_of(Draft(*draft), shape) for draft in drafts]
    every = [models.seasonal_naive(shape), *models.statistical(shape), *models.learned(shape)]
    room = np.nanmax(y) - np.nanmin(y)
    for draft in every:
        found = forecasts_of([base, *steps * draft.learns, cell_of(draft, shape)], table)
        assert np.nanmin(y) - room <= found.min() and found.max() <= np.nanmax(y) + room, draft.name
        assert found.min() >= 0 or np.nanmin(y) < 0
    if make is daily:
        assert len(steps) == 8 and 'COUNTRY = "FR"' in steps[-2].source


def test_an_ignored_column_does_not_stand_in_for_a_known_one():
    y, price = np.random.default_rng(0).random((2, 2, 40))
    columns = {"price": price.ravel(), "Price": -price.ravel()}
    layout = table_of(y, "D", 2, columns, known=["price"], ignore=["Price"]).layout
    assert "price" not in layout.flat({"Price": [1.0]})
    assert "price" in layout.flat({"Price": [1.0], "PRICE": [2.0]})


def test_a_column_named_like_one_of_ours_is_kept_apart():
    y = np.random.default_rng(0).normal(50, 1, (3, 60))
    table = table_of(y, "D", 3, {"ahead": np.arange(180.0), "level": "high"}, known="ahead")
    assert table.X["ahead"].max() == 3 and {"ahead_", "level_"} <= set(table.X)


@pytest.mark.parametrize("metric", ["mase", "rmsse", "wape", "mae", "rmse"])
def test_a_metric_agrees_with_its_definition(metric):
    y = np.random.default_rng(0).gamma(3, [[1], [10], [100]], (3, 70))
    table, windows = table_of(y, "D", 5, metric=metric), []
    for origin in table.scheme.origins:
        errors = y[:, origin : origin + 5] - y[:, origin - 7 : origin - 2]
        changes = y[:, 7:origin] - y[:, : origin - 7]
        windows += zip(errors, changes, y[:, origin : origin + 5], strict=True)
    expected = {
        "mase": np.mean([np.abs(e).mean() / np.abs(c).mean() for e, c, _ in windows]),
        "rmsse": np.mean([np.mean(e**2) / np.mean(c**2) for e, c, _ in windows]) ** 0.5,
        "wape": sum(np.abs(e).sum() for e, *_ in windows) / sum(a.sum() for *_, a in windows),
        "mae": np.mean([np.abs(e) for e, *_ in windows]),
        "rmse": np.mean([e**2 for e, *_ in windows]) ** 0.5,
    }
    assert table.metric.score(table.truth, table.naive, table.weights) == pytest.approx(
        expected[metric]
    )


def test_poor_paths_do_not_hold_the_blend_below_the_best_one():
    table, rng = intermittent(), np.random.default_rng(0)
    rows = Scored.of(table)
    # Demand is mostly 0, so that is the median, and the paths that say more are worse.
    paths = [size * rng.uniform(0.5, 1.5, rows.truth.shape) for size in (0, 0.4, 0.6, 1)]
    weights = greedy_weights(cross_products(rows, paths))
    best, blend = (
        table.metric.score(rows.truth, each, rows.weights)
        for each in (paths[0], mix(weights, paths))
    )
    assert blend < 1.02 * best


def test_bands_cover_later_values_and_widen():
    rng = np.random.default_rng(0)
    y = 1_000 + (rng.normal(0, 1, (300, 90)) * rng.uniform(0.2, 5, (300, 1))).cumsum(axis=1)
    table = table_of(y[:, :80], "YS", 10)
    shape, (bands, coverage) = Shape(table), calibrated(table, table.naive)
    path = [cell_of(models.seasonal_naive(shape), shape)]
    model = Forecaster([path], [1], table.problem, table.layout, bands).fit(table.frame)
    low, high = model.forecast(quantiles=(0.1, 0.9)).iloc[:, -2:].to_numpy().T.reshape(2, 300, 10)
    inside = (low <= y[:, 80:]) & (y[:, 80:] <= high)
    assert 0.76 < coverage < 0.84 and (np.abs(inside.mean(axis=0) - 0.8) < 0.08).all()
    assert (np.diff(high - low, axis=1) > 0).all()


def test_bands_widen_when_a_calm_pattern_breaks():
    rng, hours = np.random.default_rng(0), np.arange(24 * 84)
    usual = 500 + 400 * np.sin(hours * np.pi / 12) * np.where(hours // 24 % 7 > 4, 0.4, 1)
    y = usual + rng.normal(0, 10, (4, len(hours)))
    table = table_of(y[:, :-24], "h", 24, seasons=(24, 168))
    week_ago = y[table.cells["series"], table.cells["origin"] + table.cells["ahead"] - 169]
    bands, _ = calibrated(table, (week_ago / table.cells["unit"]).to_numpy()[:, None])
    path = [cell_of(Draft(models.NAIVE, {"season": 168}), Shape(table))]
    model = Forecaster([path], [1], table.problem, table.layout, bands).fit(table.frame)
    is_last_day = table.frame["t"] > table.frame["t"].max() - pd.Timedelta(days=1)
    broken = table.frame.assign(y=table.frame["y"] + 100 * is_last_day)
    calm, restless = (
        np.diff(model.forecast(history=each, quantiles=(0.1, 0.9)).iloc[:, -2:]).mean()
        for each in (table.frame, broken)
    )
    assert 30 < calm < 45 and restless > 1.5 * calm


@pytest.mark.parametrize(("backtests", "spread"), [(4, 0.15), (4, 0.5), (24, 0.6)])
def test_the_interval_holds_the_next_error_and_misses_at_both_ends_alike(backtests, spread):
    draws = np.random.default_rng(0).lognormal(0, spread, (1_500, backtests + 1))
    earlier, coming = draws[:, :-1], draws[:, -1] / draws[:, :-1].mean(axis=1)
    low, high = np.transpose([error_ratios(errors, backtests) for errors in earlier])
    assert 0.02 < np.mean(coming < low) < 0.08 and 0.02 < np.mean(coming > high) < 0.07


@pytest.mark.parametrize("errors", [[1, 1, 1, 1], [0, 0, 0, 0], [0, 1e-9, 1, 1], [1]])
def test_calm_or_flawless_backtests_still_give_a_usable_interval(errors):
    low, high = error_ratios(np.array(errors, dtype=float), len(errors))
    assert 0 < low < 0.85 and 1.15 < high < 30


def test_chronos_reads_as_much_of_the_past_as_its_time_allows():
    def contexts(*times):
        return {m.name: draft.values["context"] for m, draft in pretrained(shape, *times)}

    shape = Shape(table_of(np.random.default_rng(0).gamma(9, 1, (4, 4_000)), "h", 24))
    assert contexts(60, 2) == {"model/chronos_2": 1_024, "model/chronos_bolt": 1_024}
    assert contexts(60, 2, 10) == {"model/chronos_bolt": 1_024}
    assert contexts(600, 2) == {"model/chronos_2": 2_048, "model/chronos_bolt": 2_048}
    assert contexts(2, 2) == {}
    assert [model for model, _ in pretrained(Shape(intermittent()), 60, 2)] == [BOLT]
    for _, draft in pretrained(Shape(daily()), 600, 1):
        cell_of(draft, shape)


def test_backtests_make_room_for_chronos_only_where_it_is_wanted(monkeypatch):
    y, options = np.random.default_rng(0).gamma(9, 1, (200, 900)), Options(jobs=2)
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    series = table_of(y, "h", 48, jobs=2).series
    assert with_room(series, options).sample is None
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: True)
    assert with_room(series, replace(options, skip=("model",))).sample is None
    table = prepare(series.frame, with_room(series, options))
    assert 75 <= table.task.sample < 200
    assert next(pretrained(Shape(table), 60, 2))[0].name == "model/chronos_2"


@pytest.mark.optin
def test_chronos_forecasts_every_series(capfd):
    table = daily()
    shape = Shape(table)
    drafts = [draft for _, draft in pretrained(shape, 600, 1)]
    assert len(drafts) == 2
    for draft in drafts:
        found = forecasts_of([cell_of(draft, shape)], table)
        assert 60 < found[:4].min() < found[:4].max() < 150
    assert "Loading weights" not in capfd.readouterr().err


@pytest.mark.optin
def test_a_download_is_announced_with_its_size_and_made_once(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    said = []
    for _ in range(2):
        download(BOLT.weights, said.append).result()
    (weights,) = tmp_path.rglob("model.safetensors")
    assert len(said) == 1 and f"({weights.stat().st_size / 1e6:.0f} MB)" in said[0]
