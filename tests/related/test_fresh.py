"""Fresh tables that are not as the training's were."""

import pickle
import sys
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from jupyter_dsagent import DSAgentError, solve
from jupyter_dsagent.run.appending import appended
from jupyter_dsagent.runtime.errors import PredictionNote
from jupyter_dsagent.runtime.related.database import Database
from jupyter_dsagent.tables.competition import load_data
from jupyter_dsagent.task.related.linking import database_for
from jupyter_dsagent.task.task import Task
from tests.related.shop import LINKS, shop, view, write_sqlite

SNAPSHOTS, TABLES = shop()
ORDERS = TABLES["orders"].sort_values("placed_at", kind="stable", ignore_index=True)
ORDERS["clerk"] = np.resize(["Quincy", "Wanda"], len(ORDERS))
TABLES = TABLES | {"orders": ORDERS}
CUT = SNAPSHOTS["date"].max() - pd.Timedelta("30 days")
OLD, NEW = (ORDERS[(ORDERS["placed_at"] < CUT) == is_old] for is_old in (True, False))
OPTIONS = {"time": "date", "links": LINKS, "budget": 0, "progress": "off"}
PLAN = """def look_up(tables):
    orders = tables["orders"]
    return [orders.where("channel", "webshop").count(), orders.distinct("clerk")]
"""


@pytest.fixture(scope="module")
def run():
    run = solve(SNAPSHOTS, "churned", tables=TABLES, **OPTIONS)
    run.plan("features/orders", PLAN)
    return run


def test_a_respelled_category_is_read_as_in_training_also_by_an_export(run):
    fresh = TABLES | {"orders": ORDERS.assign(channel=ORDERS["channel"].str.upper() + " ")}
    wanted, exported = run.model.predict_proba(SNAPSHOTS), pickle.dumps(run.model.without_tables())
    for model in (run.model, pickle.loads(exported)):
        np.testing.assert_array_equal(model.with_tables(fresh).predict_proba(SNAPSHOTS), wanted)
    assert b"Quincy" not in exported
    assert fresh["orders"]["channel"].str.isupper().all()


def test_a_renamed_level_is_named_where_a_plan_reads_it(run):
    with pytest.warns(PredictionNote, match="'orders.channel'.*'online'.*not seen in training"):
        run.model.with_tables(TABLES | {"orders": ORDERS.replace("webshop", "online")})
    with warnings.catch_warnings(action="error"):
        run.model.with_tables(TABLES | {"orders": ORDERS.replace("Quincy", "Xavier")})


def test_a_hidden_column_does_not_stand_in_for_one_spaced_otherwise():
    orders = ORDERS.assign(**{"net sum": 1.0, "net  sum": 0.0})
    source = replace(load_data(SNAPSHOTS), tables=TABLES | {"orders": orders})
    task = Task(("churned",), "binary", "roc_auc", links=tuple(LINKS), hidden=("orders.net  sum",))
    fresh = Database(database_for(source, task).layout, {"orders": orders.drop(columns="net sum")})
    with pytest.raises(DSAgentError, match="needs the column 'net sum'"):
        fresh.raw("orders", "net sum")


def test_a_table_without_its_history_is_named(run):
    with pytest.warns(PredictionNote, match="'orders' lacks the earlier rows"):
        run.predict(SNAPSHOTS.tail(5), tables=TABLES | {"orders": NEW})


def test_a_stray_later_date_does_not_hide_that_a_table_is_stale(run):
    stray = ORDERS.tail(1).assign(placed_at=pd.Timestamp("2099"))
    fresh = TABLES | {"orders": pd.concat([OLD, stray])}
    with pytest.warns(PredictionNote, match="what happened since is missing"):
        run.predict(SNAPSHOTS.tail(5), tables=fresh)


def test_check_compares_the_related_columns_that_plans_read(run):
    later = SNAPSHOTS.tail(150).drop(columns="churned").assign(date=ORDERS["placed_at"].max())
    is_new = ORDERS["placed_at"] > SNAPSHOTS["date"].max()
    moved = ORDERS.assign(channel=ORDERS["channel"].mask(is_new, "counter"), amount=0.0)
    for orders, wanted in ((ORDERS, set()), (moved, {"orders.channel"})):
        findings = run.check(later, tables=TABLES | {"orders": orders}).findings
        assert {each.column for each in findings if "." in str(each.column)} == wanted


def test_mlflow_finds_the_tables_through_a_variable(run, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    from mlflow.pyfunc import load_model

    folder, rows = str(run.export(tmp_path / "out")), SNAPSHOTS.drop(columns="churned").tail(9)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.delitem(sys.modules, "mlflow_model", raising=False)
    with pytest.raises(ValueError, match="Set DSAGENT_TABLES"):
        load_model(folder).predict(rows)
    monkeypatch.setenv("DSAGENT_TABLES", str(write_sqlite(tmp_path / "shop.db", **TABLES)))
    found = load_model(folder).predict(rows)["churned_probability"]
    del sys.modules["mlflow_model"]
    np.testing.assert_array_equal(found, run.model.predict_proba(rows)[:, 1])


@pytest.mark.filterwarnings("ignore:The fresh 'orders' lacks")
def test_appending_recent_rows_gives_the_model_of_the_whole_tables():
    is_old = SNAPSHOTS["date"] < CUT
    run = solve(SNAPSHOTS[is_old], "churned", tables=TABLES | {"orders": OLD}, **OPTIONS)
    score = run.check(SNAPSHOTS[~is_old], tables=TABLES).score
    recent = TABLES | {"orders": NEW.assign(channel=NEW["channel"].str.title())}
    with pytest.warns(UserWarning, match=f"lacks {len(OLD):,} earlier rows"):
        assert run.refit(SNAPSHOTS[~is_old], append=True, tables=recent).score == score
    pd.testing.assert_frame_equal(run.model.database.frames["orders"], ORDERS, check_dtype=False)
    assert run.refit(SNAPSHOTS[~is_old], append=True, tables=recent).is_repeat


def joined(old, fresh, needed=frozenset()):
    before = view(SNAPSHOTS, TABLES | old, LINKS, {"orders": "placed_at"}, "date")._database
    with warnings.catch_warnings(action="ignore"):
        return appended(before, Database(before.layout, before.frames | fresh), needed)


OVERLAPPING = ORDERS.iloc[len(OLD) - 100 :]


@pytest.mark.parametrize(
    ("old", "fresh", "wanted"),
    [
        (OLD, OVERLAPPING, ORDERS),
        (OLD, OVERLAPPING.astype(str), ORDERS),
        (OLD, OVERLAPPING.assign(order_id=range(len(OVERLAPPING))), ORDERS),
        (OLD.drop(columns="order_id"), OVERLAPPING.drop(columns="order_id"), ORDERS),
        (OLD.drop(index=5), ORDERS.loc[[5, *NEW.index]], ORDERS),
        (OLD, ORDERS.drop(index=5), ORDERS.drop(index=5)),
    ],
    ids=["overlap", "as text", "numbered anew", "no id", "late arrival", "deleted from the whole"],
)
def test_appending_keeps_each_event_once(old, fresh, wanted):
    found = joined({"orders": old}, {"orders": fresh})["orders"]
    assert sorted(found["placed_at"]) == sorted(wanted["placed_at"])
    assert found["amount"].sum() == pytest.approx(wanted["amount"].sum())


def test_appending_updates_a_parent_and_needs_the_columns_that_plans_read():
    changed = TABLES["customers"].head(2).assign(plan="gold")
    customers = joined({}, {"customers": changed})["customers"]
    assert (len(customers), (customers["plan"] == "gold").sum()) == (150, 2)
    with pytest.raises(DSAgentError, match="needs the column 'amount'"):
        joined({"orders": OLD}, {"orders": NEW.drop(columns="amount")}, {("orders", "amount")})
