"""Keys of several columns."""

import pickle
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from jupyter_dsagent import DSAgentError, solve
from tests.related.shop import said, understood, view

RNG = np.random.default_rng(0)
LISTINGS = pd.DataFrame([(s, i) for s in "NESW" for i in range(1, 13)], columns=["store", "item"])
LISTINGS["price"] = RNG.uniform(1, 9, len(LISTINGS))
PACE = RNG.gamma(2, size=len(LISTINGS))
SALES = LISTINGS[["store", "item"]].sample(3_000, replace=True, weights=PACE, random_state=0)
SALES["sold_at"] = pd.Timestamp("2024") + pd.to_timedelta(RNG.uniform(0, 200, len(SALES)), "D")
ROWS = pd.concat(
    [
        LISTINGS[["store", "item"]].assign(time=date, y=RNG.normal(5 * PACE + LISTINGS["price"]))
        for date in pd.date_range("2024-03", periods=5, freq="MS")
    ],
    ignore_index=True,
)
OF_SALES = "sales.(store, item) -> main.(store, item)"
OF_LISTINGS = [f"{table}.(store, item) -> listings.(store, item)" for table in ("main", "sales")]


@pytest.mark.parametrize("links", [[OF_SALES], OF_LISTINGS])
def test_a_row_sees_the_earlier_rows_of_its_own_pair_however_it_is_spelled(links):
    padded = SALES.assign(item=SALES["item"].map("{:03}".format), store=SALES["store"] + " ")
    tables = {"sales": padded, "listings": LISTINGS}
    pairs = ROWS.reset_index().merge(SALES).query("sold_at < time")
    wanted = pairs["index"].value_counts().reindex(ROWS.index, fill_value=0)
    assert view(ROWS, tables, links, {"sales": "sold_at"})["sales"].count().tolist() == [*wanted]


def test_parts_do_not_run_together_and_a_gap_names_nothing():
    parent = pd.DataFrame({"a": [1, 11, 1], "b": [11, 1, None], "size": [5, 6, 7]})
    tables = view(
        parent[["a", "b"]].assign(y=0), {"p": parent}, ["main.(a, b) -> p.(a, b)"], time=None
    )
    np.testing.assert_array_equal(tables["p"]["size"], [5, 6, np.nan])


def test_the_history_of_a_pair_is_proposed():
    assert OF_SALES in understood(ROWS, "y", tables={"sales": SALES}).task.links


def test_a_declared_key_is_followed(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database:
        database.executescript(
            "create table listings (s, i, price, primary key (s, i));"
            "create table rows (store, item, time, y,"
            " foreign key (store, item) references listings)"
        )
        listings = LISTINGS.set_axis(["s", "i", "price"], axis=1)
        listings.to_sql("listings", database, index=False, if_exists="append")
        ROWS.to_sql("rows", database, index=False, if_exists="append")
    found = understood(tmp_path / "shop.db", "y")
    assert found.task.links == ("main.(store, item) -> listings.(s, i)",)
    assert "names no row" not in said(found)


def test_a_run_finds_both_tables_and_its_model_can_be_pickled():
    tables = {"sales": SALES, "listings": LISTINGS}
    run = solve(ROWS, "y", time="time", tables=tables, budget=0, progress="off")
    assert set(OF_LISTINGS) <= set(run.task.links)
    assert run.estimate.value < 0.6 * ROWS["y"].std()
    model = pickle.loads(pickle.dumps(run.model)).with_tables(tables)
    np.testing.assert_array_equal(model.predict(ROWS), run.model.predict(ROWS))


@pytest.mark.parametrize(
    ("link", "message"),
    [
        ("sales.(store, item) -> main.store", "as many columns"),
        ("sales.(store, iten) -> main.(store, item)", "Did you mean 'item'"),
    ],
)
def test_mistakes_name_their_remedy(link, message):
    with pytest.raises(DSAgentError, match=message):
        understood(ROWS, "y", tables={"sales": SALES}, links=[link])
