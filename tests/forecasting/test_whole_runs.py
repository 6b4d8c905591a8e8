"""A forecast through the product's own doors."""

import json
import os
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from jupyter_dsagent import DSAgentError, load, solve
from jupyter_dsagent.cli import main
from jupyter_dsagent.runtime.errors import PredictionNote
from tests.llm.server import by_title, fenced, serving

WANTED = ["store", "week", "price"]
OUTPUTS = ["units", "units_q0.1", "units_q0.5", "units_q0.9"]
NAIVE = "preprocess/base > model/seasonal_naive"
# Everything that the plan is handed, also through the memory behind its arrays.
PRYING = """
import numpy as np

def step(X, past):
    arrays = [each if each.base is None else each.base for each in past.values()]
    numbers = X.select_dtypes("number").to_numpy(float)
    seen = sum(np.nansum(each) for each in [*arrays, numbers])
    return np.roll(past["units"], -1, axis=1)[X["window"], -2] + seen % 7
"""


def test_the_forecast_has_the_rows_wanted_and_is_near_the_truth(run, sales):
    future = sales[1]
    found = run.forecast(future[WANTED])
    assert list(found) == ["store", "week", *OUTPUTS]
    assert found[["store", "week"]].equals(future[["store", "week"]].reset_index(drop=True))
    assert np.mean(np.abs(found["units"] / future["units"].to_numpy() - 1)) < 0.15
    assert (np.diff(found[OUTPUTS[1:]], axis=1) > 0).all()
    assert np.array_equal(run.model.predict(future[WANTED]), found["units"])


def test_a_row_is_forecast_alike_when_steps_and_series_are_skipped(run, sales):
    future = sales[1][WANTED].reset_index(drop=True)
    some = future.index[::7]
    assert np.allclose(
        run.forecast(future.loc[some])[OUTPUTS], run.forecast(future).loc[some, OUTPUTS]
    )


def test_seasonal_naive_is_ranked_with_the_figure_that_the_ensemble_quotes(run):
    scores = run.leaderboard.set_index("path")["score"]
    assert scores[NAIVE] == pytest.approx(run.fit().blend.constant)
    assert run.estimate.low < run.estimate.value < scores[NAIVE]


def test_a_later_history_moves_the_forecast_on(run, sales):
    later = pd.concat(sales)
    future = sales[1][WANTED].assign(week=sales[1]["week"] + pd.Timedelta(weeks=8))
    with pytest.raises(DSAgentError, match="beyond the horizon of 8 weeks"):
        run.forecast(future)
    usual = run.forecast(future, later)["units"]
    doubled = run.forecast(future, later.assign(units=2 * later["units"]))["units"]
    assert doubled.to_numpy() == pytest.approx(2 * usual.to_numpy(), rel=0.05)
    with pytest.raises(DSAgentError, match="already in the history"):
        run.forecast(sales[1][WANTED], later)


def test_what_cannot_be_forecast_is_named(run, sales):
    future = sales[1][WANTED]
    with pytest.raises(DSAgentError, match="future values of 'price'"):
        run.forecast()
    with pytest.raises(DSAgentError, match="lacks 'price'"):
        run.forecast(future.drop(columns="price"))
    with pytest.raises(DSAgentError, match="Quantiles lie between"):
        run.forecast(future, quantiles=(10, 90))
    with pytest.warns(PredictionNote, match="no history for 'new'"):
        found = run.forecast(future.replace({"store": {"S0": "new"}}))
    assert found[OUTPUTS].notna().all(axis=None) and len(found) == len(future)


def test_a_new_series_follows_the_season_of_those_most_like_it(run, sales):
    future = sales[1].query("store == 'S0'").sort_values("week").assign(store="new")
    with pytest.warns(PredictionNote, match="no history for 'new'"):
        found = run.forecast(future.assign(region="north"))
    north = sales[0].query("region == 'north'").pivot(index="week", columns="store", values="units")
    earlier = [north.reindex(future["week"] - pd.Timedelta(weeks=n)) for n in (52, 104)]
    assert np.allclose(found["units"], np.median(np.hstack(earlier), axis=1))


def test_a_check_scores_the_steps_since_and_names_what_is_wrong(run, sales):
    future = sales[1].drop(columns="visits")
    usual, doubled = run.check(future), run.check(future.assign(units=3 * future["units"]))
    assert usual.ok and usual.scored_rows == len(future) and "mase is" in usual.page().text
    assert [each.kind for each in doubled.findings] == ["score"] and doubled.score > usual.score
    renamed = run.check(future[WANTED].replace({"store": {"S0": "new"}}))
    assert renamed.score is None and "'new'" in renamed.findings[0].message
    with pytest.raises(DSAgentError, match="from the 8 weeks after"):
        run.check(sales[0])


def test_a_known_column_in_another_unit_is_named(run, sales):
    cents = sales[1][WANTED].assign(price=100 * sales[1]["price"])
    with pytest.warns(PredictionNote, match="'price' holds numbers such as"):
        run.forecast(cents)
    assert [each.column for each in run.check(cents).findings] == ["price"]


def test_next_weeks_file_may_spell_its_columns_otherwise(run, sales):
    future = sales[1][WANTED]
    shouted = future.rename(columns=lambda name: f"{name.upper()} ")
    assert run.forecast(shouted, sales[0].rename(columns=str.title)).equals(run.forecast(future))


def test_a_series_without_a_name_is_written_too(run, sales, tmp_path, capsys):
    sales[1][WANTED].replace({"store": {"S0": None}}).to_csv(tmp_path / "in.csv", index=False)
    files = [tmp_path / "in.csv", "--out", tmp_path / "out.csv"]
    assert main(["forecast", *map(str, [run.state.folder.path, *files])]) == 0
    assert "no history for '(missing)'" in "".join(capsys.readouterr())
    assert pd.read_csv(tmp_path / "out.csv")["units"].count() == len(sales[1])


def test_a_series_that_stopped_long_ago_is_named(run, sales):
    history = sales[0].query("store != 'S2' or week < '2022-10-01'")
    with pytest.warns(PredictionNote, match="'S2' ends over 8 weeks before"):
        run.forecast(sales[1][WANTED], history)


def test_a_forecast_replaces_an_earlier_one_and_no_table_of_series(run, sales, tmp_path):
    for _ in range(2):
        run.predict(sales[1][WANTED], tmp_path / "forecast.csv")
    sales[0][["store", "week", "units"]].to_csv(history := tmp_path / "history.csv", index=False)
    with pytest.raises(DSAgentError, match="overwrite the input"):
        run.predict(sales[1][WANTED], history)


def test_a_week_that_would_replace_the_history_asks_for_append(run, sales):
    with pytest.raises(DSAgentError, match="Without --append"):
        run.refit(sales[1][sales[1]["week"] == sales[1]["week"].min()])


def test_no_row_or_value_is_passed_over_in_silence(run, sales):
    history, future = sales[0], sales[1][WANTED]
    with pytest.raises(DSAgentError, match="more than one 'price'"):
        run.forecast(pd.concat([future, future[:1].assign(price=9.0)]))
    with pytest.warns(PredictionNote, match="between two steps"):
        run.forecast(future.assign(week=future["week"] + pd.Timedelta(days=3)))
    with pytest.warns(PredictionNote, match="leaves out 8 rows"):
        run.forecast(history=pd.concat([history, future[future["store"] != "S0"]]))
    with pytest.warns(PredictionNote, match="spans only 3 weeks"):
        run.forecast(future, history.nlargest(18, "week"))


def test_simple_models_of_rows_are_refused(run):
    with pytest.raises(DSAgentError, match="does not apply to a forecast"):
        run.simple()


def test_no_backtest_moves_when_all_after_its_origin_changes(sales):
    task = {"time": "week", "series": "store", "horizon": 8, "known": ["price"], "metric": "mae"}
    history, backtests = sales[0], []
    origin = history["week"].max() - pd.Timedelta(weeks=20)
    is_later = history["week"] > origin
    changed = history.assign(**{n: history[n] + 977 * is_later for n in ("units", "visits")})
    first = None
    for frame in (history, changed):
        run = solve(frame, "units", **task, budget=0, skip="model", progress="off")
        first = first or run
        for name, plan in first.plans.items():
            run.define(name, plan.source)
        run.plan("model/prying", PRYING)
        run.ensemble("\n".join(map(str, first.leaderboard["path"])))
        table = run.snapshot().table
        made = table.layout.grid.times(table.cells["origin"].to_numpy() + table.panel.first - 1)
        backtests.append({str(r.path): r.predictions for r in run.snapshot().results})
    is_earlier = made <= origin
    assert (table.X["week"][is_earlier] > origin).any() and len(backtests[0]) == 3
    for path, before in backtests[0].items():
        assert np.array_equal(before[is_earlier], backtests[1][path][is_earlier]), path
    assert all(
        not np.array_equal(backtests[0][p], backtests[1][p]) for p in backtests[0] if p != NAIVE
    )


@pytest.mark.parametrize("disguise", ["frame", "file"])
def test_a_plan_that_fetches_the_future_is_refused(run, sales, tmp_path, disguise):
    answers = sales[0].rename(columns={"units": "z"})
    answers.to_parquet(file := tmp_path / "answers.parquet")
    source = f"pd.read_parquet({str(file)!r})" if disguise == "file" else "sales"
    other = load(run.options.workdir)
    other._evaluator.namespace = {"sales": sales[0]}
    cell = (
        f"def step(X, past):\n    return X.merge({source}, 'left', ['store', 'week']).iloc[:, -1]"
    )
    other.define("model/cheat", cell)
    failure = other.measure("model/cheat").entry.result.failure
    assert "A plan reads the target from `past`" in failure
    other.delete("model/cheat")


def test_a_stored_run_forecasts_alike_from_python_and_the_terminal(run, sales, tmp_path, capsys):
    future, folder = sales[1][WANTED], run.options.workdir
    expected = run.forecast(future)
    assert load(folder).forecast(future).equals(expected)
    assert pickle.loads(pickle.dumps(run.model)).forecast(future).equals(expected)
    future.to_csv(tmp_path / "future.csv", index=False)
    sales[0].to_csv(tmp_path / "history.csv", index=False)
    files = [tmp_path / "future.csv", "--history", tmp_path / "history.csv"]
    flags = ["--quantile", "0.9", "--out", tmp_path / "out.csv", "--json"]
    assert not main(["forecast", *map(str, [folder, *files, *flags])])
    assert json.loads(capsys.readouterr().out)["rows"] == len(future)
    written = pd.read_csv(tmp_path / "out.csv")
    assert np.allclose(written.iloc[:, 2:], expected[["units", "units_q0.9"]])


def test_an_export_forecasts_and_trains_without_the_package(run, sales, tmp_path):
    with pytest.warns(UserWarning, match="history of every series"):
        folder = run.export(tmp_path / "export")
    assert "whole history" in (folder / "README.md").read_text("utf-8")
    sales[1][WANTED].to_csv(folder / "future.csv", index=False)
    sales[0].to_csv(folder / "history.csv", index=False)
    script = """
import runpy, sys
sys.modules["jupyter_dsagent"] = None
sys.path.insert(0, ".")
for line in ("predict.py future.csv a.csv", "train.py history.csv", "predict.py future.csv b.csv"):
    sys.argv = line.split()
    runpy.run_path(sys.argv[0], run_name="__main__")
"""
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=folder, capture_output=True, env=os.environ
    )
    assert done.returncode == 0, done.stderr.decode()
    for name in ("a.csv", "b.csv"):
        assert np.allclose(pd.read_csv(folder / name)[OUTPUTS], run.forecast(sales[1])[OUTPUTS])


def test_the_report_opens_with_the_gain_and_draws_the_series(run, tmp_path):
    text = run.report(tmp_path / "report.md").read_text("utf-8")
    summary = text.partition("## Summary")[2].strip().splitlines()[0]
    assert "less than seasonal naive" in summary
    assert all(f"![{name}]" in text for name in ("The largest series", "The worst series"))
    assert "S3" in run.explain(row="S3").markdown("charts")[1].popitem()[1].decode()
    assert "north" in run.explain(by="region").text
    with pytest.raises(DSAgentError, match="no series 'S33'"):
        run.explain(row="S33")


def test_an_edited_lag_and_a_new_feature_are_measured_on_trees(run):
    source = run.plans["features/lags"].source
    run.define("features/lags", source.replace("LAGS = [1, 2, 3", "LAGS = [1, 2, 3, 4, 26"))
    verdict = run.measure("features/lags")
    assert verdict.is_edit and verdict.difference.value != 0
    run.define("features/cheap", "def step(X):\n    return X.assign(cheap=1 / X['price'])")
    assert "model/base" in run.measure("features/cheap").entry.path


def test_refit_scores_the_last_forecast_and_moves_on(run, sales):
    future = sales[1]
    history = sales[0].pivot(index="week", columns="store", values="units")
    errors = (run.model.predict(future) - future["units"]).abs().groupby(future["store"]).mean()
    done = run.refit(future, append=True)
    assert done.score == pytest.approx((errors / history.diff(52).abs().mean()).mean())
    later = future[WANTED].assign(week=future["week"] + pd.Timedelta(weeks=8))
    assert run.forecast(later)["units"].gt(0).all()


def test_a_language_model_is_told_of_the_past_and_its_plan_joins_the_lags(sales):
    cheaper = "def step(X, past):\n    return X.assign(y_paid=X['level'] * 2.5 / X['price'])"
    idea = {"name": "paid", "what": "Sales at this price", "why": "It helps", "suits": "shops"}
    replies = {
        "Plan the features": json.dumps({"plans": [idea]}),
        "Code features/paid": fenced(cheaper),
    }
    options = {"budget": 0, "folds": 1, "skip": ["preprocess", "model", "tune"]}
    with serving(by_title(replies)) as server:
        run = solve(sales[0], "units", horizon=8, known="price", llm="scripted", **options)
    assert "def step(X, past)" in server.prompts[server.titles.index("Code features/paid")]
    path = "preprocess/base > features/lags > features/paid > model/base"
    assert run.leaderboard.set_index("path")["status"][path] == "current"
