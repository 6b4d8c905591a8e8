"""A small shop whose customers slow down before they leave."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd

from jupyter_dsagent.intake.understanding import understand
from jupyter_dsagent.runtime.related.window import Tables
from jupyter_dsagent.settings import Options
from jupyter_dsagent.tables.related.source import open_source
from jupyter_dsagent.task.related.linking import database_for
from jupyter_dsagent.task.task import Task

LINKS = ["main.customer -> customers.id", "orders.customer -> customers.id"]
START = pd.Timestamp("2023-01-01")


def shop(size=150):
    rng = np.random.default_rng(0)
    customers = pd.DataFrame(
        {
            "id": np.arange(1001, 1001 + size),
            "name": [f"Zebulon{i}x" for i in range(size)],
            "plan": rng.choice(["basic", "plus"], size),
        }
    )
    owners = np.repeat(customers["id"].to_numpy(), rng.geometric(0.07, size))
    orders = pd.DataFrame(
        {
            "order_id": np.arange(len(owners)),
            "customer": owners,
            "placed_at": START + pd.to_timedelta(rng.integers(0, 540 * 24, len(owners)), "h"),
            "amount": rng.gamma(2, 30, len(owners)).round(2),
            "channel": rng.choice(["webshop", "counter"], len(owners)),
        }
    )
    parts = []
    for date in pd.date_range("2023-07-01", periods=4, freq="QS"):
        later = orders["placed_at"].between(date, date + pd.Timedelta("60 days"), inclusive="left")
        churned = ~customers["id"].isin(orders.loc[later, "customer"])
        parts.append(pd.DataFrame({"customer": customers["id"], "date": date, "churned": churned}))
    snapshots = pd.concat(parts, ignore_index=True).astype({"churned": int})
    return snapshots, {"customers": customers, "orders": orders}


def write_sqlite(file, **tables):
    with closing(sqlite3.connect(file)) as connection:
        for name, frame in tables.items():
            frame.to_sql(name, connection, index=False)
    return file


def understood(data, target="churned", **options):
    options = Options.of(**options)
    return understand(open_source(data, options, [target]), [target], "", options)


def said(understanding):
    return "\n".join(map(str, understanding.findings))


def view(main, tables, links, stamps=None, time="time"):
    """What a plan's `look_up` gets for these main rows."""
    source = open_source(main, Options.of(tables=tables))
    stamps, time = tuple((stamps or {}).items()), (time,) if time else ()
    task = Task(("y",), "binary", "roc_auc", time=time, links=tuple(links), stamps=stamps)
    return Tables(database_for(source, task), main)
