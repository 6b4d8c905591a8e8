import sqlite3
from contextlib import closing

import duckdb
import pandas as pd
import pytest
import sqlalchemy

from jupyter_dsagent import DSAgentError, load, read_tables, solve
from jupyter_dsagent.cli import main
from tests.related.conftest import PASSWORD
from tests.related.shop import LINKS, shop, understood, write_sqlite

HOSTILE = 'a"; DROP TABLE orders; -- 100% :x.y'


@pytest.fixture(scope="module")
def tables():
    snapshots, others = shop()
    return {"snapshots": snapshots, **others}


def write_duckdb(file, **tables):
    with closing(duckdb.connect(file)) as connection:
        for name, frame in tables.items():
            connection.register("frame", frame)
            connection.execute(f'CREATE TABLE "{name.replace(chr(34), chr(34) * 2)}" AS FROM frame')
    return file


def write_folder(folder, **tables):
    folder.mkdir()
    for name, frame in tables.items():
        frame.to_csv(folder / f"{name}.csv", index=False)
    return folder


def write_workbook(file, **tables):
    with pd.ExcelWriter(file.with_suffix(".xlsx")) as writer:
        for name, frame in tables.items():
            frame.to_excel(writer, sheet_name=name, index=False)
    return file.with_suffix(".xlsx")


def write_url(file, **tables):
    return f"sqlite:///{write_sqlite(file, **tables)}"


@pytest.mark.parametrize(
    "write", [write_sqlite, write_duckdb, write_folder, write_workbook, write_url]
)
@pytest.mark.parametrize("main", [{"table": "snapshots"}, {"query": "SELECT * FROM snapshots"}])
def test_every_source_gives_the_same_task_and_stays_as_it_was(tmp_path, tables, write, main):
    place = write(tmp_path / "shop", **tables)
    before = {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()}
    task = understood(place, **main).task
    assert (list(task.links), task.stamps, task.time) == (
        LINKS,
        (("orders", "placed_at"),),
        ("date",),
    )
    assert {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()} == before


def test_the_table_with_the_target_is_the_main_one(tmp_path, tables):
    file = write_sqlite(tmp_path / "shop.db", **tables)
    assert "of snapshots in shop.db" in understood(file).summary
    with pytest.raises(DSAgentError, match="Did you mean 'snapshots'"):
        understood(file, table="snapshot")
    task = understood(file, table="snapshots", tables=["orders"]).task
    assert task.links == ("orders.customer -> main.customer",)


def test_declared_keys_link_what_names_and_values_would_not(tmp_path, tables):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as connection:
        connection.executescript(
            "CREATE TABLE people (k INTEGER PRIMARY KEY, plan TEXT);"
            "CREATE TABLE cases (who INTEGER REFERENCES People, churned INTEGER);"
        )
        connection.executemany(
            "INSERT INTO people VALUES (?, ?)", [(i, "ab"[i % 2]) for i in range(50)]
        )
        connection.executemany(
            "INSERT INTO cases VALUES (?, ?)", [(i % 50, i % 3 // 2) for i in range(99)]
        )
        connection.commit()
    assert understood(tmp_path / "shop.db").task.links == ("main.who -> people.k",)


@pytest.mark.parametrize("write", [write_sqlite, write_duckdb])
def test_names_stay_names_and_a_query_only_reads(tmp_path, tables, write):
    file = write(tmp_path / "shop", **tables, **{HOSTILE: pd.DataFrame({HOSTILE: [1]})})
    for query in (
        "DROP TABLE orders",
        "SELECT 1; DROP TABLE orders",
        "WITH t AS (SELECT 1) DELETE FROM orders",
    ):
        with pytest.raises(DSAgentError, match=r"one SELECT|cannot be read"):
            understood(file, query=query)
    found = read_tables(file)
    assert found[HOSTILE].to_dict("list") == {HOSTILE: [1]}
    assert len(found["orders"]) == len(tables["orders"])


@pytest.fixture(scope="module")
def url(postgres, tables):
    engine = sqlalchemy.create_engine(postgres, poolclass=sqlalchemy.NullPool)
    with engine.begin() as connection:
        for name, frame in {**tables, 'odd "name"; 5% --': pd.DataFrame({"a": [1]})}.items():
            frame.to_sql(name, connection, index=False)
        connection.exec_driver_sql(
            "ALTER TABLE customers ADD PRIMARY KEY (id), ADD tags text[] DEFAULT '{a}';"
            "ALTER TABLE orders ADD FOREIGN KEY (customer) REFERENCES customers,"
            "ALTER placed_at TYPE timestamptz, ALTER amount TYPE numeric(8, 2);"
            "ALTER TABLE snapshots ALTER date TYPE date"
        )
    return postgres


def test_postgresql_is_only_read(url, tables):
    for query in (
        "WITH d AS (DELETE FROM orders RETURNING *) SELECT * FROM d",
        "SELECT 1; COMMIT; DELETE FROM orders",
    ):
        with pytest.raises(DSAgentError, match=r"read-only|one SELECT"):
            understood(url, query=query)
    assert read_tables(url)["orders"]["amount"].tolist() == tables["orders"]["amount"].tolist()
    task = understood(url, query="SELECT * FROM snapshots WHERE customer::text LIKE '1%'").task
    assert sorted(task.links) == LINKS


def test_no_password_is_written_anywhere(url, tables, tmp_path, capsys):
    out = tmp_path / "out"
    flags = ["--table", "snapshots", "--target", "churned", "--budget", "0"]
    assert not main(["run", url, *flags, "--out", str(out)])
    assert not main(["predict", str(out), url, "--out", str(out / "predictions.csv")])
    assert main(["run", url.replace(PASSWORD, PASSWORD + "x"), *flags])
    printed = capsys.readouterr()
    assert "authentication failed" in printed.err
    written = b"".join(file.read_bytes() for file in out.rglob("*") if file.is_file())
    assert b"analyst@" in (out / "notebook.ipynb").read_bytes()
    assert PASSWORD not in printed.out + printed.err and PASSWORD.encode() not in written
    predictions = pd.read_csv(out / "predictions.csv")["churned_probability"]
    assert predictions.tolist() == pytest.approx(
        load(out).model.predict_proba(tables["snapshots"])[:, 1]
    )


def test_a_url_that_cannot_be_read_is_not_quoted():
    with pytest.raises(DSAgentError, match="%40") as caught:
        solve("postgresql+psycopg://me:pass@word@/db", "y", table="t", budget=0)
    assert "word@" not in str(caught.value)
