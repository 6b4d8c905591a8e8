"""Inputs that could give a wrong answer with nothing said."""

from dataclasses import replace

import pandas as pd
import pytest

from jupyter_dsagent.cli import main
from jupyter_dsagent.intake.main_table import open_data
from jupyter_dsagent.intake.understanding import understand
from jupyter_dsagent.runtime.related.database import Database
from jupyter_dsagent.runtime.related.window import Tables
from jupyter_dsagent.settings import Options
from jupyter_dsagent.tables.related.source import open_source
from jupyter_dsagent.task.related.linking import database_for
from jupyter_dsagent.task.table import table_of
from tests.related.shop import LINKS, said, shop, understood, view

SNAPSHOTS, TABLES = shop()
ORDERS = TABLES["orders"]
SOURCE = open_source(SNAPSHOTS, Options.of(tables=TABLES))


def test_lines_reached_through_their_product_are_cut_off_by_their_order():
    lines = pd.DataFrame({"order_id": ORDERS["order_id"], "product_id": ORDERS["customer"]})
    rows = SNAPSHOTS.rename(columns={"customer": "product_id"})
    products = TABLES["customers"][["id", "plan"]]
    tables = {"products": products, "lines": lines, "orders": ORDERS[["order_id", "placed_at"]]}
    task = understood(rows, tables=tables).task
    assert dict(task.stamps) == {"orders": "placed_at"}
    pairs = SNAPSHOTS.reset_index().merge(ORDERS).query("placed_at < date")
    wanted = pairs["index"].value_counts().reindex(rows.index, fill_value=0).tolist()
    earlier = tables["orders"][ORDERS["placed_at"] < rows["date"].max()]
    for given in (tables, tables | {"orders": earlier}):
        seen = view(rows, given, task.links, dict(task.stamps), "date")["lines"]
        assert seen.count().tolist() == wanted


def test_fresh_keys_may_gain_leading_zeros():
    database = view(SNAPSHOTS, TABLES, LINKS, {"orders": "placed_at"}, "date")._database
    padded = ORDERS.assign(customer=ORDERS["customer"].map("{:08}".format))
    fresh = Database(database.layout, TABLES | {"orders": padded})
    counts = [Tables(each, SNAPSHOTS)["orders"].count() for each in (database, fresh)]
    assert counts[0].any() and counts[0].equals(counts[1])


def test_a_column_that_is_protected_later_is_hidden_in_a_parent_too():
    task = understood(SNAPSHOTS, tables=TABLES).task
    assert "plan" in database_for(SOURCE, task).layout.columns["customers"]
    protected = replace(task, protected=("plan",))
    assert "plan" not in database_for(SOURCE, protected).layout.columns["customers"]


def test_earlier_targets_are_hidden_where_they_take_time_to_come():
    history = SNAPSHOTS.rename(columns={"date": "as_of"})
    task = understood(SNAPSHOTS, tables=TABLES | {"history": history}, gap=1, folds=2).task
    assert "history.churned" in task.hidden


def made(words, **flags):
    return open_data(TABLES, (), words, Options.of(**flags))


def test_the_holdout_lies_beyond_the_window_of_every_training_row():
    source, target, words, options = made("no order in the next 90 days, each month", holdout=0.2)
    table = table_of(source, understand(source, target, words, options).task)
    assert table.holdout["as_of"].min() - table.frame["as_of"].max() >= pd.Timedelta("90 days")


@pytest.mark.parametrize(
    ("words", "target", "left"),
    [
        ("Do not use xgboost. Who will order in the next 90 days?", "any_orders", "xgboost"),
        ("In the next 90 days, no order.", "no_orders", ""),
        ("No order in the next 90 days, and do not use xgboost.", "no_orders", "xgboost"),
    ],
)
def test_only_its_own_clause_states_the_outcome(words, target, left):
    source, found, rest, _ = made(words)
    assert found == (target,) and left in rest
    assert "Not acted on" not in source.notes[0]


@pytest.mark.parametrize("events", ["order over 99.50", "webshop order"])
def test_a_condition_on_the_events_is_listed_as_not_acted_on(events):
    assert "Not acted on" in made(f"No {events} in the next 90 days")[0].notes[0]


@pytest.mark.parametrize(
    "words",
    [
        "orders.buyer refers to customers.id. The stamp of orders is shipped.",
        "Predict churned. Join customers.id with orders.buyer. Orders are dated by shipped.",
        "Join orders to customers on buyer and id; use orders.shipped as the timestamp.",
    ],
)
def test_words_set_links_and_stamps(words):
    orders = ORDERS.rename(columns={"customer": "buyer"})
    orders["shipped"] = orders["placed_at"] + pd.Timedelta("2 days")
    source = open_source(SNAPSHOTS, Options.of(tables=TABLES | {"orders": orders}))
    found = understand(source, ["churned"], words, Options())
    assert {LINKS[0], "orders.buyer -> customers.id"} == set(found.task.links)
    assert dict(found.task.stamps) == {"orders": "shipped"}
    assert "Not acted on" not in said(found)


def test_other_words_about_links_and_stamps_name_their_flags():
    words = "Do not link orders.customer to customers.id. The stamp of orders is when it was paid."
    text = said(understand(SOURCE, ["churned"], words, Options()))
    assert "--links" in text and "--stamps" in text


@pytest.mark.parametrize("prefix", ["jdbc:", "orders="])
def test_a_url_with_a_prefix_is_refused_without_its_password(prefix, capsys):
    assert main(["explore", f"{prefix}sqlite:///absent.db?password=Hunter2", "--json"]) == 2
    output = "".join(capsys.readouterr())
    assert "nothing before it" in output and "Hunter2" not in output


def test_the_main_rows_can_be_given_again_with_the_time_that_their_targets_became_known():
    past = SNAPSHOTS.assign(known=SNAPSHOTS["date"] + pd.Timedelta("100 days"))
    options = Options.of(tables=TABLES | {"past": past}, stamps={"past": "known"})
    source = open_source(SNAPSHOTS, options)
    task = understand(source, ["churned"], "", options).task
    seen = Tables(database_for(source, task), SNAPSHOTS)["past"]["churned"]
    wanted = SNAPSHOTS.groupby("customer")["churned"].shift(2)  # the dates are a quarter apart
    pd.testing.assert_series_equal(seen, wanted, check_names=False)
