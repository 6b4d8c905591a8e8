import json

import numpy as np
import pandas as pd
import pytest

from jupyter_dsagent import DSAgentError
from jupyter_dsagent.task.cell import task_from_cell, task_to_cell
from tests.related.shop import LINKS, said, shop, understood, view


@pytest.fixture
def data():
    return shop()


def test_links_stamps_and_the_time_are_found_and_written_in_the_cell(data):
    task = understood(data[0], tables=data[1]).task
    assert (list(task.links), dict(task.stamps)) == (LINKS, {"orders": "placed_at"})
    assert (task.time, task.ids) == (("date",), ("customer",))
    assert task_from_cell(task_to_cell(task)) == task


def test_events_are_linked_to_the_main_rows_where_no_table_lists_their_owners(data):
    task = understood(data[0], tables={"orders": data[1]["orders"]}).task
    assert task.links == ("orders.customer -> main.customer",)


@pytest.mark.parametrize("name", ["f1-results", "retail-churn", "credit-fraud", "nyc-flights"])
def test_the_real_sets_are_linked_unaided(shared, name):
    about = json.loads((shared / "related" / "suite.json").read_text())[name]
    tables = {f.stem: pd.read_parquet(f) for f in (shared / "related" / name).glob("*.parquet")}
    main = tables.pop(about["main"])
    task = understood(main, about["target"], tables=tables, time=about["time"]).task
    for link in about["links"]:
        text = "{table}.{key_in_table} -> {parent}.{key_in_parent}".format(**link)
        assert text.replace(f"{about['main']}.", "main.") in task.links
    assert dict(task.stamps) == {k["table"]: k["time"] for k in about["links"] if k["time"]}
    assert not task.hidden


def test_faults_of_keys_are_reported(data):
    main, tables = data
    customers = tables["customers"].assign(id=lambda frame: frame["id"].map("{:06}".format))
    tables["customers"] = pd.concat([customers.iloc[1:], customers.tail(2)])
    tables["notes"] = pd.DataFrame({"text": ["a", "b"]})
    text = said(understood(main, tables=tables))
    assert "differ in type and leading zeros" in text
    assert "'main.customer' names no row of 'customers' in 4 rows" in text
    assert "'customers.id' repeats for 2 keys" in text
    assert "No chain of links leads from the main table to 'notes'" in text


def test_columns_that_were_written_later_are_hidden_unless_kept(data):
    main, tables = data
    orders, ids = tables["orders"].groupby("customer"), tables["customers"]["id"]
    tables["customers"] = tables["customers"].assign(
        last_order_date=ids.map(orders["placed_at"].max()),
        spent=ids.map(orders["amount"].sum()),
        visits=ids.map(orders.size()),
        joined=pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(len(ids)), "D"),
    )
    tables["orders"]["shipped_at"] = tables["orders"]["placed_at"] + pd.Timedelta("2 days")
    found = understood(main, tables=tables, keep="customers.visits", ignore="customers.plan")
    late = {"customers.last_order_date", "customers.spent", "orders.shipped_at"}
    assert set(found.task.hidden) == late | {"customers.plan"}
    assert {f.column for f in found.findings if f.kind == "leak"} == late | {"customers.visits"}
    assert "'customers' has dates in" in said(found)


def test_dates_without_a_stamp_get_a_finding(data):
    found = understood(data[0], tables=data[1], stamps={"orders": None}, time="date")
    assert "'orders' has dates in 'placed_at' but no stamp" in said(found)
    found = understood(data[0].drop(columns="date"), tables=data[1])
    assert "and --time for the main table" in said(found)


def test_an_ignored_key_is_still_looked_up(data):
    task = understood(data[0], tables=data[1], ignore=["customer"]).task
    assert (task.ignore, task.ids) == ((), ("customer",))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"links": ["orders.customer"]}, "is not a link"),
        ({"links": ["order.customer -> customers.id"]}, "Did you mean 'orders'"),
        ({"links": ["orders.custmer -> customers.id"]}, "Did you mean 'customer'"),
        ({"stamps": {"orders": "placed"}}, "Did you mean 'placed_at'"),
        ({"stamps": {"main": "date"}}, "the task's `time`"),
        ({"ignore": "orders.amont"}, "Did you mean 'amount'"),
        ({"tables": {"other": pd.DataFrame({"a": [1.5]})}}, "Say how they are linked"),
        ({"tables": pd.DataFrame({"a": [1]})}, "need names"),
        ({"tables": None, "links": LINKS}, "need related tables"),
        ({"table": "snapshots"}, "one table already"),
        ({"horizon": 2}, "forecast"),
    ],
)
def test_mistakes_name_their_remedy(data, options, message):
    with pytest.raises(DSAgentError, match=message):
        understood(data[0], **{"tables": data[1], **options})


def test_a_link_within_a_table_is_proposed_and_leads_to_the_other_row():
    staff = pd.DataFrame({"id": range(1, 61), "manager_id": [2, 3, 1] * 20, "parents": [1, 2] * 30})
    staff["age"] = staff["id"] + 20
    rows = pd.DataFrame({"staff_id": staff["id"], "y": [0, 1] * 30})
    links = understood(rows, "y", tables={"staff": staff}).task.links
    assert links == ("main.staff_id -> staff.id", "staff.manager_id -> staff.id")
    tables = view(rows, {"staff": staff}, links, time=None)
    assert tables["staff"]["age"].equals(staff["age"].astype(float))
    assert tables["staff by manager_id"]["age"].tolist() == [22, 23, 21] * 20
