import copy
import os
import shutil
import sqlite3
from contextlib import closing

import nbformat
import pandas as pd
import pytest
from nbformat.v4 import new_code_cell, new_notebook

from jupyter_dsagent import DSAgentError
from jupyter_dsagent.cli import main

PATH = "preprocess/base > features/orders > model/linear"
READ = """\
import sqlite3
from contextlib import closing

with closing(sqlite3.connect({file!r})) as database:
    orders = pd.read_sql("select * from orders", database)
"""
KEEPS = """\
class Keep:
    def fit(self, X, y):
        self.some = X.head(50)

    def transform(self, X):
        return X

step = Keep()
"""
USES = {
    "a table of 1,685 rows": "def step(X):\n    return X.assign(n=len(orders))",
    "a dict of 1,685 entries": (
        "totals = orders.total.to_dict()\ndef step(X):\n    return X.assign(n=len(totals))"
    ),
    "an array of 1,685 rows": (
        "def step(X, totals=orders.total.to_numpy()):\n    return X.assign(n=totals.mean())"
    ),
    r"kw_args\['o'\]: a table of 1,685 rows": (
        "from sklearn.preprocessing import FunctionTransformer\n"
        "step = FunctionTransformer(lambda X, o: X.assign(n=len(o)), kw_args={'o': orders})"
    ),
}


@pytest.fixture(scope="module")
def home(tmp_path_factory, customers):
    folder = tmp_path_factory.mktemp("home")
    (folder / "team").mkdir()
    (folder / "team" / "notes.md").write_text("# Notes\nMind the gaps.")
    customers().drop(columns=["value", "tier", "big"]).to_csv(folder / "train.csv", index=False)
    for name in ("rates", "fees", "taxes"):
        (folder / f"{name}.csv").write_text("rate\n2\n")
    return folder


@pytest.fixture(scope="module")
def run(linear_run, home):
    names = {"HOME": home, "TAXES": home / "taxes.csv"}
    run = linear_run(home / "train.csv", "churn", names, knowledge=home / "team")
    reads = f"rates = pd.read_csv({str(home / 'rates.csv')!r})\n"
    reads += "rates += pd.read_csv(f'{HOME}/fees.csv') + pd.read_csv(TAXES)\n"
    run.plan("features/rate", reads + "def step(X):\n    return X.assign(rate=rates.rate[0])")
    return run


def test_no_output_replaces_a_file_that_the_run_read(run, home, customers):
    for suffix in (".csv", ".html", ".ipynb"):
        os.link(home / "train.csv", home / f"alias{suffix}")
    shutil.copy(home / "train.csv", home / "moved.csv")
    raw = pd.read_csv(home / "train.csv").iloc[:, 1:].rename(columns=str.upper)
    raw.to_csv(home / "raw.csv", index=False)
    before = {file: file.read_bytes() for file in home.rglob("*.*")}
    for write in (
        lambda: run.predict(customers(5), out=home / "train.csv"),
        lambda: run.predict(customers(5), out=home / "alias.csv"),
        lambda: run.predict(customers(5), out=home / "moved.csv"),
        lambda: run.predict(customers(5), out=home / "rates.csv"),
        lambda: run.predict(customers(5), out=home / "fees.csv"),
        lambda: run.predict(customers(5), out=home / "taxes.csv"),
        lambda: run.predict(customers(5), out=home / "raw.csv"),
        lambda: run.compare(out=home / "train.csv"),
        lambda: run.explain(by="city").save(home / "team" / "notes.md"),
        lambda: run.report(home / "alias.html"),
        lambda: run.notebook(home / "alias.ipynb"),
    ):
        with pytest.raises(DSAgentError, match="would overwrite the input"):
            write()
    assert {file: file.read_bytes() for file in home.rglob("*.*")} == before


def test_a_notebook_leaves_another_pickle_of_its_name(churn_run, tmp_path):
    (tmp_path / "sales.pkl").write_bytes(b"mine")
    for _ in range(2):
        assert "sales-2.pkl" in churn_run.notebook(tmp_path / "sales.ipynb").read_text()
    assert len(list(tmp_path.glob("*.ipynb"))) == 1
    assert (tmp_path / "sales.pkl").read_bytes() == b"mine"


def test_a_notebook_with_the_users_cells_is_left_alone(churn_run, tmp_path):
    edited = nbformat.read(file := churn_run.notebook(tmp_path / "a.ipynb"), 4)
    started = copy.deepcopy(edited)
    edited.cells[-1].source += "\n# mine"
    started.cells[0].source += "\ntable = table.dropna()"
    for notebook in (edited, started, new_notebook(cells=[new_code_cell("mine = 1")])):
        nbformat.write(notebook, file)
        with pytest.warns(UserWarning, match="a.ipynb has cells of yours"):
            assert churn_run.notebook(file).name == "a-2.ipynb"
        assert nbformat.read(file, 4) == notebook


def test_the_first_training_file_stays_spared_after_a_refit(linear_run, customers, home, tmp_path):
    run = linear_run(home / "train.csv", "churn")
    run.refit(customers(seed=1), append=True)
    (tmp_path / "alias.md").symlink_to(home / "train.csv")
    with pytest.raises(DSAgentError, match="would overwrite the input"):
        run.explain(by="city").save(tmp_path / "alias.md")


def test_earlier_outputs_are_replaced(run, customers, tmp_path):
    (tmp_path / "out.csv").touch()
    for rows in (5, 7):
        assert len(pd.read_csv(run.predict(customers(rows), out=tmp_path / "out.csv"))) == rows


@pytest.mark.parametrize("name", ["plans/model/linear.py", "predict.py", "model.pkl"])
def test_an_edited_export_is_not_overwritten(run, tmp_path, name):
    file = run.export(tmp_path) / name
    file.write_bytes(edited := file.read_bytes() + b"# mine")
    with pytest.raises(DSAgentError, match=f"'{name}' changed after the last export"):
        run.export(tmp_path)
    assert file.read_bytes() == edited


def test_a_new_search_stops_before_it_would_lose_an_edit(run, home, tmp_path, capsys):
    (run.export(tmp_path) / "plans" / "model" / "linear.py").write_text("mine")
    assert main(["run", str(home / "train.csv"), "--target", "churn", "--out", str(tmp_path)])
    assert "dsagent plan DIR model/linear --file" in capsys.readouterr().err
    assert not (tmp_path / "journal.jsonl").exists()


def test_added_files_stay_and_line_endings_are_no_edit(run, tmp_path):
    plans = run.export(tmp_path) / "plans" / "model"
    (plans / "mine.py").write_text("step = 1")
    (plans / "linear.py").write_bytes((plans / "linear.py").read_bytes().replace(b"\n", b"\r\n"))
    run.export(tmp_path)
    assert (plans / "mine.py").read_text() == "step = 1"


def test_an_export_without_checksums_is_set_aside(run, tmp_path):
    (run.export(tmp_path) / "checksums.json").unlink()
    (tmp_path / "plans" / "model" / "linear.py").write_text("mine")
    with pytest.warns(UserWarning, match="earlier-export"):
        run.export(tmp_path)
    assert (tmp_path / "earlier-export" / "plans" / "model" / "linear.py").read_text() == "mine"


@pytest.mark.parametrize(("said", "use"), USES.items())
def test_the_card_names_data_that_a_plan_read(linear_run, customers, tmp_path, said, use):
    with closing(sqlite3.connect(file := str(tmp_path / "shop.db"))) as database:
        pd.DataFrame({"total": range(1685)}).to_sql("orders", database)
    run = linear_run(customers(), "churn")
    run.plan("features/orders", READ.format(file=file) + use)
    run.ensemble(PATH)
    with pytest.warns(UserWarning, match="features/orders.*1,685"):
        card = (run.export(tmp_path / "out") / "README.md").read_text()
    assert f"{said}, in features/orders" in card
    assert "No training rows" not in card


def test_the_card_counts_a_table_that_a_step_keeps_without_a_name(linear_run, customers, tmp_path):
    run = linear_run(customers(), "churn")
    run.plan("features/orders", KEEPS)
    run.ensemble(PATH)
    card = (run.export(tmp_path) / "README.md").read_text()
    assert "features/orders keeps 1 further table from when it was fitted, of up to 50 rows" in card
