import json
import pickle
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from jupyter_dsagent import DSAgentError
from jupyter_dsagent.cli import main
from jupyter_dsagent.run.checking import reference_of

AMOUNTS = """def step(X):
    return X.assign(fee=X["fee"].str.lstrip("$").astype(float))"""


def loans(rows, seed, lift=0.0):
    rng = np.random.default_rng(seed)
    age, income = rng.normal(45, 12, rows).round(), rng.lognormal(10, 0.8, rows)
    risk = (45 - age) / 12 - 2.6 + lift + rng.logistic(size=rows)
    return pd.DataFrame(
        {
            "loan_id": [f"L{seed}-{row}" for row in range(rows)],
            "age": age,
            "income": np.where(rng.random(rows) < 0.1, np.nan, income / 1e4),
            "arrears": np.where(rng.random(rows) < 0.9, 0, rng.gamma(2, 1, rows)),
            "fee": [f"${value:.2f}" for value in rng.uniform(1, 9, rows)],
            "region": rng.choice(["north", "south", "east"], rows, p=[0.6, 0.3, 0.1]),
            "street": [f"street {n}" for n in rng.zipf(1.5, rows)],
            "branch": [f"branch {n}" for n in rng.integers(150, size=rows)],
            "opened": pd.Timestamp("2020") + pd.to_timedelta(rng.integers(0, 99, rows), "D"),
            "late": np.where(risk > 0, "yes", "no"),
        }
    )


def found(check):
    return {(finding.kind, finding.column) for finding in check.findings}


@pytest.fixture(scope="module")
def run(linear_run, tmp_path_factory):
    run = linear_run(loans(2000, 0), "late", workdir=tmp_path_factory.mktemp("work"))
    run.plan("preprocess/base", AMOUNTS)
    run.fit()
    return run


def test_unchanged_rows_pass_at_every_size(run):
    reference, model = reference_of(run.fit()), run.model
    sizes = [5, 30, 200, 1000] * 10
    checks = [reference.check(model, loans(rows, seed)) for seed, rows in enumerate(sizes, 1)]
    assert np.mean([check.ok for check in checks]) >= 0.95


def test_the_score_is_the_metric_s_and_needs_a_target(run):
    new = loans(400, 1)
    check = run.check(new)
    assert check.ok and check.findings == []
    assert check.score == pytest.approx(
        roc_auc_score(new["late"], run.model.predict_proba(new)[:, 1])
    )
    assert run.check(new.assign(late=new["late"].str.upper())).score == check.score
    assert run.check(new.assign(late=new["late"].mask(new.index >= 150))).scored_rows == 150
    unlabelled = run.check(new.drop(columns="late"))
    assert (unlabelled.ok, unlabelled.score) == (True, None)


CHANGES = {
    "shift": ("age", lambda rows: rows["age"] + 6, "drift", "higher"),
    "unit": ("income", lambda rows: rows["income"] * 1000, "drift", "unit"),
    "unit among zeros": ("arrears", lambda rows: rows["arrears"] * 100, "drift", "unit"),
    "unit in a few": ("age", lambda r: r["age"].mask(r.index < 30, 540), "drift", "outside"),
    "amounts as text": ("fee", lambda rows: rows["fee"].str.replace(".", ""), "drift", "higher"),
    "gaps": ("age", lambda rows: rows["age"].mask(rows.index < 40), "drift", "empty"),
    "mix": ("region", lambda rows: rows["region"].replace("south", "east"), "drift", "of the rows"),
    "rare level": ("branch", lambda r: r["branch"].mask(r.index < 60, "branch 7"), "drift", "h 7"),
    "level": ("region", lambda r: r["region"].mask(r.index < 25, "west"), "unseen", "'west'"),
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_changed_column_fails_and_is_the_only_one_named(run, name):
    column, change, kind, words = CHANGES[name]
    rows = loans(500, 1).drop(columns="late")
    check = run.check(rows.assign(**{column: change}))
    assert not check.ok and {c for _, c in found(check)} - {None} == {column}
    assert words in next(f.message for f in check.findings if f.kind == kind)


def test_new_ids_and_later_dates_are_no_drift(run):
    rows = loans(500, 1)
    assert run.check(rows.assign(opened=rows["opened"] + pd.Timedelta(days=400))).ok


def test_a_changed_base_rate_fails_though_the_ranking_holds(run):
    check = run.check(loans(500, 1, lift=1.2))
    assert found(check) == {("base_rate", "late"), ("calibration", "late")}


def test_a_lost_signal_fails_though_the_base_rate_holds(run):
    rows = loans(800, 1)
    kinds = found(run.check(rows.assign(late=rows["late"].to_numpy()[::-1])))
    assert ("score", None) in kinds and ("base_rate", "late") not in kinds


def test_rows_that_the_model_trained_on_are_not_scored_with_the_rest(run):
    new = loans(300, 1)
    check = run.check(pd.concat([loans(2000, 0), new]))
    assert (check.scored_rows, check.score) == (300, pytest.approx(run.check(new).score))
    assert "flatters" in run.check(loans(2000, 0)).notes[-1]


@pytest.mark.parametrize("target", ["value", "tier", ["churn", "big"]])
def test_other_kinds_of_target(linear_run, customers, target):
    run, new = linear_run(customers(600), target), customers(400, seed=1)
    assert run.check(new).ok
    changed = new.assign(value=new["value"] + 15, tier=new["tier"].replace("top", "low"), big=1)
    check = run.check(changed)
    assert {"base_rate", "calibration"} <= {kind for kind, _ in found(check)}
    assert check._repr_html_().count("<img") == 2


def test_rows_of_one_group_count_as_one(linear_run, customers):
    def visits(seed):
        return customers(60, seed).loc[np.repeat(range(60), 12)].reset_index(drop=True)

    run = linear_run(visits(0), "value", group="customer_id")
    assert all(run.check(visits(seed)).ok for seed in range(1, 6))


def test_unusable_rows_are_refused(run):
    with pytest.raises(DSAgentError, match="'age'"):
        run.check(loans(50, 1).drop(columns="age"))
    with pytest.raises(DSAgentError, match="no rows"):
        run.check(loans(50, 1)[:0])


def test_the_command_and_the_export_agree_and_change_nothing(run, tmp_path, capfd):
    work, export = run.state.folder.path, run.export(tmp_path / "export")
    rows = loans(400, 1)
    rows.to_csv(tmp_path / "0.csv", index=False)
    rows.assign(age=rows["age"] * 12).to_csv(tmp_path / "1.csv", index=False)
    before = {file: file.read_bytes() for file in work.rglob("*") if file.is_file()}
    for status in (0, 1):
        file, page = str(tmp_path / f"{status}.csv"), tmp_path / "check.html"
        assert main(["check", str(work), file, "--json", "--out", str(page)]) == status
        ours = json.loads(capfd.readouterr().out)
        assert ours["ok"] == (not status) and "<img" in page.read_text()
    blocked = "import runpy, sys; sys.modules['jupyter_dsagent'] = None; "
    script = f"{blocked}sys.argv[0] = 'check.py'; runpy.run_path('check.py', run_name='__main__')"
    command = [sys.executable, "-c", script, file, "--json"]
    done = subprocess.run(command, cwd=export, capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    theirs = json.loads(done.stdout)
    assert (theirs["findings"], theirs["score"]) == (ours["findings"], ours["score"])
    assert before == {file: file.read_bytes() for file in work.rglob("*") if file.is_file()}
    assert b"L0-17" not in (export / "reference.pkl").read_bytes()


def test_an_export_that_is_trained_again_checks_against_its_new_rows(run, tmp_path):
    export = run.export(tmp_path)
    for name, seed in (("train.csv", 1), ("new.csv", 2)):
        loans(500, seed).eval("age = age * 12").to_csv(tmp_path / name, index=False)
    subprocess.run([sys.executable, "train.py", "train.csv"], cwd=export, check=True)
    subprocess.run([sys.executable, "check.py", "new.csv"], cwd=export, check=True)


def test_a_metric_of_the_user_s_own_stays_out_of_the_export(linear_run, customers, tmp_path):
    lock, new = threading.Lock(), customers(100, seed=1)

    def error(actual, predicted):
        with lock:
            return np.abs(actual - predicted).mean()

    run = linear_run(customers(), "value", metric=error)
    assert run.check(new).score == pytest.approx(error(new["value"], run.model.predict(new)))
    reference = pickle.loads((run.export(tmp_path) / "reference.pkl").read_bytes())
    check = reference.check(run.model, new.assign(value=new["value"] + 20))
    assert (check.ok, check.score) == (False, None) and "not checked" in check.notes[0]
