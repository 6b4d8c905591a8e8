import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from jupyter_dsagent import DSAgentError, load
from jupyter_dsagent.cli import main


def test_refit_scores_the_old_model_then_fits_the_same_cells(linear_run, customers, tmp_path):
    first = linear_run(customers(), "churn", workdir=tmp_path / "work")
    new = customers(150, seed=1)
    new.to_csv(tmp_path / "new.csv", index=False)
    run = load(tmp_path / "work")
    done = run.refit(tmp_path / "new.csv")
    before = first.model.predict_proba(new)
    assert done.score == pytest.approx(roc_auc_score(new["churn"], before[:, 1]))
    assert (done.scored_rows, done.expected) == (150, first.estimate)
    assert np.allclose(pickle.loads(done.saved_as.read_bytes()).predict_proba(new), before)
    fresh = linear_run(new, "churn").model.predict_proba(new)
    assert np.allclose(run.model.predict_proba(new), fresh)
    assert np.allclose(load(tmp_path / "work").model.predict_proba(new), fresh)


def test_few_new_rows_are_allowed_more_luck(linear_run, customers):
    done = linear_run(customers(), "churn").refit(customers(30, seed=1), append=True)
    assert done.luck == pytest.approx(3 * (done.expected.value - done.expected.low))


def test_rows_that_the_run_has_are_neither_scored_nor_added(linear_run, customers, tmp_path):
    run = linear_run(customers(), "churn")
    pd.concat([customers()[100:], customers(60, seed=1)]).to_csv(tmp_path / "new.csv", index=False)
    done = run.refit(tmp_path / "new.csv", append=True)
    assert (done.known_rows, done.scored_rows, len(run.input("preprocess/base"))) == (140, 60, 300)
    again = run.refit(tmp_path / "new.csv", append=True)
    assert (again.score, len(run.input("preprocess/base"))) == (None, 300)


def test_rows_that_cannot_be_fitted_change_nothing(linear_run, customers):
    run = linear_run(customers(), "churn")
    run.plan("features/young", "def step(X):\n    assert not X.age.max() > 9\n    return X")
    before = run.ensemble("preprocess/base > features/young > model/linear")
    new = customers(60, seed=1)
    mistakes = {f"'{name}'": new.drop(columns=name) for name in ("churn", "age")}
    mistakes["young failed on these rows"] = new.assign(age=new["age"] + 90)
    # This passes scoring, and fails only when fitted.
    mistakes["Mend the plan"] = new.assign(spend=np.nan, age=np.nan)
    for words, rows in mistakes.items():
        with pytest.raises(DSAgentError, match=words):
            run.refit(rows)
        assert (run.model.predict_proba(new) == before.predict_proba(new)).all()


def test_the_commands_refit_and_compare(linear_run, customers, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runs = [linear_run(customers(), "churn", workdir=name) for name in ("=a", "b", "c")]
    assert runs[0].compare(runs[1])["estimate"].tolist() == [runs[0].estimate.value] * 2
    new = customers(200, seed=1)
    new.assign(age=-new["age"]).to_csv("new.csv", index=False)
    assert main(["refit", "c", "new.csv"]) == 0
    assert "worse than the expected" in capsys.readouterr().out
    with pytest.warns(UserWarning, match="apostrophe"):
        assert main(["compare", "=a", "b", "c", "--out", "runs.csv"]) == 0
    table = pd.read_csv("runs.csv")[["run", "rows", "folds"]]
    assert table.to_numpy().tolist() == [["'=a", 240, 1], ["b", 240, 1], ["c", 200, 2]]
