import json
import os
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from jupyter_dsagent import DSAgentError, solve
from tests.bytecode import lend_bytecode
from tests.conftest import SITE

CITY = """\
def step(X):
    known = X[["city"]].merge(cities, how="left")
    return X.assign(north=squash(known["latitude"].to_numpy()), half=house_rules.half(X["age"]))
"""
LANDMARKS = """
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

encode = make_column_transformer((SimpleImputer(), ["age"]))
step = make_pipeline(encode, Nystroem(n_components=10), LogisticRegression())
"""
NEIGHBOURS = """\
from sklearn.compose import make_column_transformer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

step = make_pipeline(make_column_transformer(("passthrough", ["age"])), KNeighborsClassifier())
"""


@pytest.fixture(scope="module")
def notebook(tmp_path_factory):
    """A kernel's names: a helper function, a lookup frame and a module beside the notebook."""
    folder = tmp_path_factory.mktemp("notebook")
    (folder / "house_rules.py").write_text("def half(x):\n    return x / 2\n")
    names = {"__name__": "__main__"}
    names["cities"] = pd.DataFrame({"city": ["Oslo", "Lima", "007"], "latitude": [60, -12, 0]})
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        exec("import house_rules, numpy\ndef squash(x): return numpy.tanh(x / 50)", names)
        yield names


@pytest.fixture(scope="module")
def run(linear_run, customers, notebook):
    run = linear_run(customers(), "churn", notebook)
    run.plan("features/city", CITY)
    run.ensemble("preprocess/base > features/city > model/linear")
    return run


@pytest.fixture(scope="module")
def without_us(tmp_path_factory):
    """Run a script where importing this package fails."""
    folder = tmp_path_factory.mktemp("site")
    usual = (SITE / "sitecustomize.py").read_text()
    absent = "import sys; sys.modules['jupyter_dsagent'] = None"
    (folder / "sitecustomize.py").write_text(usual + absent)

    def call(script, *arguments, python=sys.executable):
        environment = os.environ | {"PYTHONPATH": str(folder)}
        command = [python, script, *arguments]
        return subprocess.run(command, env=environment, cwd=folder, capture_output=True, text=True)

    return call


def assert_same_predictions(run, folder, rows, call, **details):
    rows.to_csv(folder / "in.csv", index=False)
    done = call(folder / "predict.py", folder / "in.csv", folder / "out.csv", **details)
    assert done.returncode == 0, done.stderr
    written = pd.read_csv(folder / "out.csv", dtype={"customer_id": str})
    pd.testing.assert_frame_equal(written, run.predict(rows), check_dtype=False, rtol=1e-9)


def test_an_export_predicts_with_the_notebooks_helpers(run, customers, tmp_path, without_us):
    run.export(tmp_path)
    assert_same_predictions(run, tmp_path, customers(30, seed=1), without_us)
    assert (tmp_path / "plans" / "features" / "city.py").read_text() == CITY
    assert json.loads((tmp_path / "schema.json").read_text())["columns"]["city"] == "text"
    pins = (tmp_path / "requirements.txt").read_text().split()
    assert f"pandas=={pd.__version__}" in pins
    assert not [pin for pin in pins if "dsagent" in pin or "==" not in pin]
    card = (tmp_path / "README.md").read_text()
    assert "cities: a table of 3 rows" in card
    assert "No training rows" in card
    assert customers()["age"][7].tobytes() not in (tmp_path / "model.pkl").read_bytes()


def test_the_script_does_not_overwrite_the_training_file(run, customers, tmp_path, without_us):
    run.export(tmp_path)
    customers().to_csv(tmp_path / "train.csv", index=False)
    customers(5, seed=1).to_csv(tmp_path / "new.csv", index=False)
    before = (tmp_path / "train.csv").read_bytes()
    done = without_us(tmp_path / "predict.py", tmp_path / "new.csv", tmp_path / "train.csv")
    assert done.returncode == 2 and "overwrite the input" in done.stderr
    assert (tmp_path / "train.csv").read_bytes() == before


@pytest.mark.slow
def test_training_reproduces_the_model_and_follows_an_edit(run, customers, tmp_path, without_us):
    run.export(tmp_path)
    customers().to_csv(tmp_path / "train.csv", index=False)
    assert without_us(tmp_path / "train.py", tmp_path / "train.csv").returncode == 0
    assert_same_predictions(run, tmp_path, customers(30, seed=1), without_us)
    plan = "from sklearn.dummy import DummyClassifier\nstep = DummyClassifier()"
    (tmp_path / "plans" / "model" / "linear.py").write_text(plan)
    assert without_us(tmp_path / "train.py", tmp_path / "train.csv").returncode == 0
    edited, previous = (
        pickle.loads((tmp_path / name).read_bytes()).predict(customers())
        for name in ("model.pkl", "previous-model.pkl")
    )
    assert (len(set(edited)), len(set(previous))) == (1, 2)
    customers().drop(columns="age").to_csv(tmp_path / "bad.csv", index=False)
    failed = without_us(tmp_path / "predict.py", tmp_path / "bad.csv", tmp_path / "out.csv")
    assert (failed.returncode, failed.stderr.count("\n")) == (2, 1)
    assert "'age'" in failed.stderr


@pytest.mark.parametrize("source", [NEIGHBOURS, LANDMARKS], ids=["all rows", "some rows"])
def test_a_model_that_needs_its_rows_says_so(source, linear_run, customers, tmp_path):
    run = linear_run(customers(), "churn")
    run.plan("model/near", source)
    run.ensemble("preprocess/base > model/near")
    with pytest.warns(UserWarning, match="training rows.*model/near"):
        run.export(tmp_path)
    assert "contains training rows" in (tmp_path / "README.md").read_text()


def test_a_single_export_is_one_fit_on_all_rows(run, customers, tmp_path):
    before = run.model
    single = pickle.loads((run.export(tmp_path, single=True) / "model.pkl").read_bytes())
    assert [len(fits) for member in single.members_ for fits in member] == [1]
    rows = customers()
    exported = single.predict_proba(rows)
    assert np.allclose(exported, single.fit(rows, rows["churn"]).predict_proba(rows))
    assert run.model.members_ is before.members_


def test_only_an_earlier_export_is_overwritten(run, churn_run, tmp_path):
    (tmp_path / "train.py").write_text("mine")
    with pytest.raises(DSAgentError, match=r"'train.py' would be overwritten"):
        run.export(tmp_path)
    assert [file.name for file in tmp_path.iterdir()] == ["train.py"]
    run.export(tmp_path / "twice")
    churn_run.export(tmp_path / "twice")
    assert not (tmp_path / "twice" / "plans" / "features").exists()


def test_names_stay_text_in_the_scripts_and_the_card(linear_run, customers, tmp_path):
    target, identifier = "<b>[y](z)\n# |", '\'"""\\ id'
    rows = customers().rename(columns={"churn": target, "customer_id": identifier})
    linear_run(rows, target).export(tmp_path)
    assert f"IDS = {[identifier]!r}" in (tmp_path / "predict.py").read_text()
    title = (tmp_path / "README.md").read_text().partition("\n")[0]
    assert title == r"# Model card: \<b>\[y\](z) \# \|"


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("uv"), reason="needs uv to build an environment")
def test_exports_predict_the_same_in_a_bare_environment(run, customers, tmp_path, without_us):
    runs = [run]
    for target in (["value"], ["churn", "big"]):
        rows = customers()[["customer_id", "age", "spend", "city", *target]]
        runs.append(solve(rows, target, budget=0, folds=2))
    folders = [each.export(tmp_path / str(number)) for number, each in enumerate(runs)]
    bare = tmp_path / "bare"
    python = bare / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    subprocess.run(["uv", "venv", "-q", "--python", sys.executable, bare], check=True)
    for each, folder in zip(runs, folders, strict=True):
        install = ["uv", "pip", "install", "-q", "--python", python, "-r", "requirements.txt"]
        subprocess.run(install, cwd=folder, check=True)
        lend_bytecode(bare)
        assert_same_predictions(each, folder, customers(30, seed=1), without_us, python=python)
        assert "rows" in without_us(folder / "check.py", folder / "in.csv", python=python).stdout
        assert without_us(folder / "serve.py", "--help", python=python).returncode == 0


def test_a_single_export_chooses_among_the_approved_paths(linear_run, customers, tmp_path):
    run = linear_run(customers(), "churn")
    run.define("model/mine", "from sklearn.dummy import DummyClassifier\nstep = DummyClassifier()")
    run.ensemble("preprocess/base > model/mine")
    run.export(tmp_path, single=True)
    assert [file.name for file in (tmp_path / "plans" / "model").iterdir()] == ["mine.py"]
    assert len(set(pickle.loads((tmp_path / "model.pkl").read_bytes()).predict(customers()))) == 1


def test_a_library_installed_after_an_export_is_pinned(
    linear_run, customers, tmp_path, monkeypatch
):
    (site := tmp_path / "site").mkdir()
    monkeypatch.syspath_prepend(site)
    run = linear_run(customers(), "churn")
    run.export(tmp_path / "earlier")
    (record := site / "latecomer-1.5.dist-info").mkdir()
    (record / "METADATA").write_text("Name: latecomer\nVersion: 1.5\n")
    (record / "top_level.txt").write_text("latecomer\n")
    plan = "def step(X):\n    if X.empty:\n        import latecomer\n    return X"
    run.plan("features/late", plan)
    run.ensemble("preprocess/base > features/late > model/linear")
    assert "latecomer==1.5" in (run.export(tmp_path / "later") / "requirements.txt").read_text()
