import json

import numpy as np
import pandas as pd
import pytest

from jupyter_dsagent import DSAgentError, read_table
from jupyter_dsagent.cli import main
from jupyter_dsagent.outputs.deploy import predict
from jupyter_dsagent.runtime.errors import PredictionNote
from jupyter_dsagent.runtime.model import Model


def test_each_row_comes_back_in_place_with_its_id(churn_run, customers):
    rows = customers(30, seed=1).set_axis([5, 5, 2] * 10)
    rows.iloc[3, 1:] = np.nan
    table = churn_run.predict(rows, reasons=True)
    assert list(table.columns[:4]) == ["customer_id", "churn", "churn_probability", "reason_1"]
    assert table["customer_id"].equals(rows["customer_id"])
    assert table["churn"].tolist() == churn_run.model.predict(rows).tolist()
    assert np.allclose(table["churn_probability"], churn_run.model.predict_proba(rows)[:, 1])
    assert churn_run.predict(rows.head(0)).shape == (0, 3)


@pytest.mark.parametrize(
    ("target", "added"),
    [
        ("value", ["value_low", "value_high"]),
        ("tier", [f"tier_probability_{label}" for label in ("low", "mid", "top")]),
        (["churn", "big"], ["big", "churn_probability", "big_probability"]),
    ],
)
def test_other_kinds_of_task_get_their_own_columns(linear_run, customers, target, added):
    table = linear_run(customers(), target).predict(customers(5))
    assert list(table.columns[2:]) == added


def test_a_file_streams_in_chunks(churn_run, customers, tmp_path, monkeypatch):
    rows = customers(95, seed=1)
    rows.to_csv(tmp_path / "new.csv", index=False, sep=";")
    sizes, predict_table = [], Model.predict_table
    monkeypatch.setattr(predict, "CHUNK_ROWS", 40)
    monkeypatch.setattr(
        Model, "predict_table", lambda self, X: sizes.append(len(X)) or predict_table(self, X)
    )
    out = churn_run.predict(tmp_path / "new.csv", tmp_path / "deep" / "out.csv")
    assert sizes == [40, 40, 15]
    written = pd.read_csv(out, dtype={"customer_id": str})
    pd.testing.assert_frame_equal(written, churn_run.predict(rows), check_dtype=False)


@pytest.mark.filterwarnings("error")
def test_later_rows_keep_their_time_which_is_no_drift(linear_run, customers):
    rows = customers(300).assign(day=pd.date_range("2024", periods=300))
    table = linear_run(rows[:240], "churn", time="day").predict(rows[240:])
    assert table["day"].equals(rows["day"][240:])


def test_drift_is_named(churn_run, customers):
    rows = customers(200, seed=1)
    with pytest.warns(PredictionNote, match="'age' is higher"):
        churn_run.predict(rows.assign(age=rows["age"] + 3))


def test_text_does_not_become_a_formula(churn_run, customers, tmp_path):
    ids = ["=1+1", "@SUM(A1)", "-2+3+cmd|' /C calc'!A0", "-7", "+ve"]
    with pytest.warns(PredictionNote, match="apostrophe"):
        out = churn_run.predict(customers(5).assign(customer_id=ids), tmp_path / "out.csv")
    assert pd.read_csv(out)["customer_id"].tolist() == [*("'" + x for x in ids[:3]), *ids[3:]]


def test_a_mistake_leaves_every_file_as_it_was(churn_run, customers, tmp_path):
    new, out = tmp_path / "new.csv", tmp_path / "out.csv"
    customers(5).drop(columns="age").to_csv(new, index=False)
    out.write_text("last week's")
    mistakes = {
        "'age', which these rows lack": (new, out),
        "overwrite the input": (new, new),
        "CSV": (new, tmp_path / "out.xlsx"),
        "Cannot write": (new, out / "below.csv"),
        "no test file": (None, out),
    }
    for words, arguments in mistakes.items():
        with pytest.raises(DSAgentError, match=words):
            churn_run.predict(*arguments)
    assert (sorted(tmp_path.iterdir()), out.read_text()) == ([new, out], "last week's")


def test_the_command_predicts_from_a_work_folder(linear_run, customers, tmp_path, capsys):
    run = linear_run(customers(), "churn", workdir=tmp_path / "work")
    customers(9, seed=1).to_csv(tmp_path / "new.csv", index=False)
    paths = [str(tmp_path / name) for name in ("work", "new.csv", "out.csv")]
    assert main(["predict", *paths[:2], "--out", paths[2]]) == 0
    assert "Wrote 9 predictions" in capsys.readouterr().out
    expected = run.model.predict_proba(customers(9, seed=1))[:, 1]
    assert np.allclose(pd.read_csv(paths[2])["churn_probability"], expected)


@pytest.fixture
def competition(customers, tmp_path):
    def make(target, sample_columns, id_name="customer_id"):
        columns = ["customer_id", "age", "spend"]
        customers()[[*columns, target]].to_csv(tmp_path / "train.csv", index=False)
        test = customers(40, seed=1)[columns]
        test.to_csv(tmp_path / "test.csv", index=False)
        sample = pd.DataFrame({id_name: test["customer_id"][::-1], **sample_columns})
        sample.to_csv(tmp_path / "sample_submission.csv", index=False)
        return tmp_path, test[::-1]

    return make


@pytest.mark.parametrize(
    ("example", "metric", "expected"),
    [
        ("no", None, lambda model, X: model.predict(X)),
        (0.5, None, lambda model, X: model.predict_proba(X)[:, 1]),
        (0, "roc_auc", lambda model, X: model.predict_proba(X)[:, 1]),
        ([0, 1] * 20, "roc_auc", lambda model, X: (model.predict(X) == "yes").astype(int)),
        (False, None, lambda model, X: model.predict(X) == "yes"),
    ],
)
def test_a_submission_follows_the_sample(linear_run, competition, example, metric, expected):
    folder, rows = competition("churn", {"Answer": example}, id_name="Id")
    run = linear_run(folder, metric=metric)
    submission = run.predict()
    assert list(submission.columns) == ["Id", "Answer"]
    assert submission["Id"].tolist() == rows["customer_id"].tolist()
    wanted = pd.Series(expected(run.model, rows), name="Answer")
    pd.testing.assert_series_equal(submission["Answer"], wanted)


def test_a_submission_can_have_a_column_per_class(linear_run, competition):
    folder, rows = competition("tier", dict.fromkeys(["tier_top", "tier_low", "tier_mid"], 0.3))
    run = linear_run(folder)
    assert np.allclose(run.predict().iloc[:, 1:], run.model.predict_proba(rows)[:, [2, 0, 1]])
    with pytest.raises(DSAgentError, match="overwrite the input"):
        run.predict(out=folder / "sample_submission.csv")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_each_real_competition_gives_a_valid_submission(shared, linear_run, tmp_path):
    suite = json.loads((shared / "data" / "suite.json").read_text())
    kinds = {entry["file"].partition("/")[0]: entry["kind"] for entry in suite}
    samples = sorted((shared / "data").glob("*/*submission.csv"))
    assert samples
    for file in samples:
        run = linear_run(file.parent, folds=2)
        sample = read_table(file).filter(regex="^(?!Unnamed)")
        submission = read_table(run.predict(out=tmp_path / "submission.csv"))
        assert list(submission.columns) == list(sample.columns)
        assert submission.iloc[:, 0].equals(sample.iloc[:, 0])
        assert submission.dtypes.equals(sample.dtypes)
        assert submission.notna().all(axis=None)
        assert submission.iloc[:, 1:].nunique().max() > 1
        if kinds[file.parent.name] in ("binary", "multiclass"):
            assert set(submission.iloc[:, 1]) <= set(run.model.classes_)
