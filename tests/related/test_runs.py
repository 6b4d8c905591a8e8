import json
import os
import pickle
import re
import subprocess
import sys
import urllib.request

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone

from jupyter_dsagent import DSAgentError, load, solve
from jupyter_dsagent.api import start
from jupyter_dsagent.runtime.errors import PredictionNote
from jupyter_dsagent.settings import Options
from tests.clocks import solve_unhurried
from tests.related.shop import LINKS, shop, write_sqlite

SNAPSHOTS, TABLES = shop()
ROWS = SNAPSHOTS.drop(columns="churned")
OPTIONS = {"time": "date", "tables": TABLES, "links": LINKS, "stamps": {"orders": "placed_at"}}
OPTIONS |= {"budget": 0, "jobs": 1, "progress": "off"}
RECENT = 'def look_up(tables):\n    return [tables["orders"].within("{}").count()]\n'
DSAGENT = "from jupyter_dsagent.cli import main; main()"
HELPER = "def busy(keys):\n    return keys.map(orders.groupby('customer').size())"


def chances(run, rows=ROWS, **settings):
    return run.predict(rows, **settings)["churned_probability"].to_numpy()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("work")


@pytest.fixture(scope="module")
def run(folder):
    return solve(SNAPSHOTS, "churned", workdir=folder, **OPTIONS)


def test_the_baseline_learns_from_the_events_in_a_short_cell(run):
    assert 0.65 < run.estimate.value < 0.93
    assert len(run.plans["features/orders"].source.splitlines()) <= 30
    assert "import" not in run.plans["features/orders"].source


@pytest.mark.filterwarnings("ignore::jupyter_dsagent.runtime.errors.PredictionNote")
@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.sampled_from(sorted(set(ROWS["date"]))), st.floats(0, 1))
def test_no_row_at_or_after_the_time_changes_a_prediction(run, seed, date, share):
    rng, orders, rows = np.random.default_rng(seed), TABLES["orders"], ROWS[ROWS["date"] <= date]
    is_later = orders["placed_at"] >= date
    later = orders[is_later].sample(frac=2 * share, replace=True, random_state=seed)
    later = later.assign(
        customer=rng.permutation(later["customer"].tolist()),
        amount=rng.normal(size=len(later)) * 1e12,
        channel="new",
        placed_at=date + pd.to_timedelta(rng.integers(0, 3, len(later)), "D"),
    )
    changed = TABLES | {"orders": pd.concat([later, orders[~is_later]])}
    np.testing.assert_array_equal(chances(run, rows, tables=changed), chances(run, rows))


def test_earlier_rows_do_change_it_and_a_row_alone_is_predicted_alike(run):
    fewer = TABLES | {"orders": TABLES["orders"].iloc[::2]}
    assert np.mean(chances(run, tables=fewer) != chances(run)) > 0.5
    assert chances(run, ROWS.tail(1)) == chances(run)[-1]
    assert run.model.predict(ROWS.head(0)).shape == (0,)


@pytest.mark.filterwarnings("ignore::jupyter_dsagent.runtime.errors.PredictionNote")
def test_an_empty_table_is_like_one_of_later_rows_and_check_takes_tables(run):
    first = ROWS.assign(date=TABLES["orders"]["placed_at"].min())
    empty = TABLES | {"orders": TABLES["orders"].head(0)}
    np.testing.assert_array_equal(chances(run, first, tables=empty), chances(run, first))
    assert run.check(SNAPSHOTS, tables=empty).score < run.check(SNAPSHOTS).score - 0.1


def test_fresh_tables_are_checked(run):
    with pytest.raises(DSAgentError, match="Did you mean 'orders'"):
        run.predict(ROWS, tables={"order": TABLES["orders"]})
    with pytest.raises(DSAgentError, match="needs the column 'placed_at'"):
        run.predict(ROWS, tables=TABLES | {"orders": TABLES["orders"].drop(columns="placed_at")})
    with pytest.warns(PredictionNote, match="lack 'customers'"):
        run.predict(ROWS, tables={"orders": TABLES["orders"]})
    with pytest.warns(PredictionNote, match="what happened since is missing"):
        run.model.predict(ROWS.assign(date=pd.Timestamp("2025-01-01")))
    respelled = TABLES["orders"].assign(customer=TABLES["orders"]["customer"].map("C{}".format))
    with pytest.warns(PredictionNote, match="'orders.customer -> customers.id' finds 0 of"):
        run.predict(ROWS, tables=TABLES | {"orders": respelled})
    with pytest.warns(PredictionNote, match="finds 0 of 1 keys"):
        run.model.predict(ROWS.head(1).assign(customer=7))


def test_the_model_survives_pickling_cloning_and_loading(run, folder):
    wanted = run.model.predict_proba(ROWS)
    refitted = clone(run.model).fit(ROWS, SNAPSHOTS["churned"])
    for model in (pickle.loads(pickle.dumps(run.model)), load(folder).model, refitted):
        np.testing.assert_allclose(model.predict_proba(ROWS), wanted)


def test_an_export_holds_no_rows_and_predicts_without_this_package(run, tmp_path):
    out = run.export(tmp_path / "export")
    assert b"Zebulon" not in b"".join(f.read_bytes() for f in out.rglob("*") if f.is_file())
    with pytest.raises(ValueError, match="which it was not given"):
        pickle.loads((out / "model.pkl").read_bytes()).predict(ROWS)
    SNAPSHOTS.to_csv(tmp_path / "rows.csv", index=False)
    write_sqlite(tmp_path / "shop.db", **TABLES)
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['jupyter_dsagent'] = None")
    for script in (["train.py", "../rows.csv"], ["predict.py", "../rows.csv", "../out.csv"]):
        command = [sys.executable, *script, "--tables", "../shop.db"]
        subprocess.run(command, cwd=out, env=os.environ | {"PYTHONPATH": str(tmp_path)}, check=True)
    np.testing.assert_allclose(
        pd.read_csv(tmp_path / "out.csv")["churned_probability"], chances(run)
    )
    assert b"Zebulon" not in (out / "model.pkl").read_bytes()


def served(command, rows):
    with subprocess.Popen([sys.executable, *command, "--port", "0"], stdout=subprocess.PIPE) as up:
        try:
            url = re.search(r"http://127\.0\.0\.1:\d+", up.stdout.readline().decode())[0]
            body = rows.to_json(orient="records", date_format="iso").encode()
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with opener.open(f"{url}/predict", body, timeout=120) as answer:
                return [row["churned_probability"] for row in json.load(answer)]
        finally:
            up.terminate()


def test_both_servers_and_the_exported_check_use_fresh_tables(run, folder, tmp_path):
    fresh, rows = TABLES | {"orders": TABLES["orders"].iloc[::2]}, ROWS.tail(20)
    out = run.export(tmp_path / "out")
    tables = ["--tables", write_sqlite(tmp_path / "fresh.db", **fresh)]
    for command in ([out / "serve.py"], ["-c", DSAGENT, "serve", folder]):
        answers = served([*command, *tables], rows)
        np.testing.assert_allclose(answers, chances(run, rows, tables=fresh))
    SNAPSHOTS.to_csv(tmp_path / "rows.csv", index=False)
    command = [sys.executable, out / "check.py", tmp_path / "rows.csv", "--json", *tables]
    score = json.loads(subprocess.run(command, stdout=subprocess.PIPE).stdout)["score"]
    assert score == pytest.approx(run.check(SNAPSHOTS, tables=fresh).score)


def test_explore_and_explain_speak_of_tables_and_windows(run):
    assert "customer -> customers.id" in run.explore().text
    text = run.explain().text
    assert "Summarise each row's earlier orders" in text
    assert "orders last " in text


def test_refit_takes_fresh_tables_and_a_database(tmp_path):
    cut = SNAPSHOTS["date"].max()
    old = TABLES | {"orders": TABLES["orders"][TABLES["orders"]["placed_at"] < cut]}
    early = write_sqlite(tmp_path / "old.db", snapshots=SNAPSHOTS[SNAPSHOTS["date"] < cut], **old)
    options = {"query": "select * from snapshots where customer > 1010", "progress": "off"}
    run = solve(early, "churned", budget=0, workdir=tmp_path / "work", **options)
    done = run.refit(write_sqlite(tmp_path / "new.db", snapshots=SNAPSHOTS, **TABLES))
    assert (done.scored_rows, done.score > 0.65) == (140, True)
    assert len(run.predict(tmp_path / "new.db")) == 4 * 140
    assert len(load(tmp_path / "work").model.database.frames["orders"]) == len(TABLES["orders"])


@pytest.fixture(scope="module")
def edited():
    orders = TABLES["orders"]
    names = {"__name__": "__main__", "orders": orders, "tables": TABLES, "limits": {"low": 3}}
    names["totals"] = orders.groupby("customer")["amount"].sum().to_dict()
    exec(HELPER, names)
    return start(SNAPSHOTS, ("churned",), "", Options.of(**OPTIONS), namespace=names)[0].next()


def test_an_edited_window_is_measured(edited):
    scores = [
        edited.plan("features/orders", RECENT.format(s))["score"].max()
        for s in ("1 hour", "300 days")
    ]
    assert scores[0] < 0.55 and scores[1] > 0.7
    assert list(edited.input("model/base"))[-1] == "orders_last_300_days_count"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ('X.assign(n=X["customer"].map(orders["customer"].value_counts()))', "rows of 'orders'"),
        ('X.assign(n=X["customer"].map(tables["orders"]["customer"].value_counts()))', "rows of"),
        ('X.assign(n=busy(X["customer"]))', "variable `busy`"),
        ('X.assign(n=X["customer"].map(totals))', "looks orders.customer up"),
        ('X.assign(n=len(pd.read_csv("orders.csv")))', "reads data of its own"),
        (
            '[pd.Series(tables["orders"]._database.frames["orders"].size, name="n")]',
            "behind a window",
        ),
        ('[tables["orders"].count().rank()]', "when the rows around it change"),
        ('[tables["orders"].rows("amount")]', "several rows for one main row"),
        ('[tables["orders"].within(30).count()]', 'a span such as "30 days"'),
        ('[tables["orders"].sum("amont")]', "Did you mean 'amount'"),
    ],
)
def test_a_plan_that_goes_round_the_cut_off_fails(edited, source, message):
    head = "def step(X):" if source.startswith("X") else "def look_up(tables):"
    [row] = edited.plan("features/mine", f"{head}\n    return {source}\n").to_dict("records")
    edited.delete("features/mine")
    assert row["status"] == "failed"
    assert message in row["failure"]


def test_a_plan_cannot_move_the_time_or_spoil_a_key(edited):
    edited.plan("features/orders", RECENT.format("300 days"))
    before = edited.input("model/base").iloc[:, -1]
    shift = 'X.assign(date=X["date"] + pd.Timedelta("90 days"), customer=limits["low"])'
    assert (
        edited.plan("preprocess/base", f"def step(X):\n    return {shift}\n")["score"].max() > 0.7
    )
    pd.testing.assert_series_equal(edited.input("model/base").iloc[:, -1], before)


def test_a_search_measures_a_plan_for_each_table_and_a_table_of_mere_keys_works():
    rng = np.random.default_rng(0)
    words = [f"{a} {b}" for a in ("fake", "fine", "plain") for b in range(30)]
    items = pd.DataFrame({"basket_id": np.arange(600) // 2, "item": rng.choice(words, 600)})
    items["price"] = rng.gamma(2, 9, 600)
    shops = pd.DataFrame({"basket_id": np.arange(300), "size": rng.normal(size=300)})
    risk = (
        (items["item"].str.startswith("fake") * 30 + items["price"])
        .groupby(items["basket_id"])
        .sum()
    )
    baskets = pd.DataFrame({"id": np.arange(300), "loss": risk + 20 * shops["size"]})
    tables = {"items": items, "shops": shops}
    options = {"models": "lightgbm", "skip": ["tune", "model"], "folds": 2, "jobs": 1}
    run = solve_unhurried(baskets, "loss", tables=tables, progress="off", **options)
    assert "failed" not in set(run.leaderboard["status"])
    best = run.leaderboard["path"][0]
    assert all(f"features/{name} " in best for name in ("items", "shops", "items_words"))
    assert (
        max(len(p.source.splitlines()) for p in run.plans.values() if "look_up" in p.source) <= 30
    )
