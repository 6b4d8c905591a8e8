import json
from dataclasses import replace
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets

from jupyter_dsagent.intake.understanding import understand
from jupyter_dsagent.settings import Options
from jupyter_dsagent.tables.competition import load_data
from jupyter_dsagent.task.checks.drift import drift_findings
from jupyter_dsagent.task.checks.review import findings_for
from jupyter_dsagent.task.checks.stricter import stricter_task
from jupyter_dsagent.task.table import prepare

N = 600


def honest(kind="binary", seed=0, rows=N):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"a": rng.normal(size=rows), "b": rng.normal(size=rows)})
    frame["colour"] = rng.choice(["red", "green", "blue"], rows)
    signal = 2 * frame.a + frame.b + rng.normal(size=rows)
    targets = {
        "binary": (signal > 0.5).astype(int),
        "multiclass": pd.qcut(signal, 3, labels=["low", "mid", "high"]).astype(str),
        "regression": np.exp(signal / 4) * 100,
    }
    return frame.assign(y=targets[kind])


def look(frame, target="y", **options):
    return understand(load_data(frame), (target,), "", Options(**options))


def columns_of(understood, kind):
    return [finding.column for finding in understood.findings if finding.kind == kind]


def noise(seed=1):
    return np.random.default_rng(seed).random(N)


@pytest.mark.parametrize(
    ("kind", "leak"),
    [
        ("binary", lambda y: 1 - y),
        ("binary", lambda y: y.map({0: "active", 1: "closed"})),
        ("binary", lambda y: y + noise() / 10),
        ("binary", lambda y: y * noise() * 50),
        ("binary", lambda y: np.where(y, "2024-05-17", None)),
        ("binary", lambda y: np.where(y, noise().round(3).astype(str), "?")),
        ("multiclass", lambda y: y.str.upper()),
        ("multiclass", lambda y: np.where(y == "mid", noise(), np.nan)),
        ("regression", np.log),
        ("regression", lambda y: y * 1.2 + noise()),
        ("regression", lambda y: y.map("${:,.2f}".format).where(noise() > 0.2)),
    ],
)
def test_a_certain_leak_is_left_out(kind, leak):
    frame = honest(kind)
    understood = look(frame.assign(z=leak(frame.y)))
    assert columns_of(understood, "leak") == ["z"]
    assert understood.task.ignore == ("z",)


@pytest.mark.parametrize(
    ("kind", "leak"),
    [
        ("binary", lambda y: np.where(noise() < 0.02, 1 - y, y)),
        ("binary", lambda y: np.where((y == 1) & (noise() < 0.3), noise(2), np.nan)),
        ("regression", lambda y: pd.qcut(y, 3, labels=["S", "M", "L"])),
    ],
)
def test_a_suspect_is_only_flagged(kind, leak):
    frame = honest(kind)
    understood = look(frame.assign(z=leak(frame.y)))
    assert "--ignore z" in next(f.message for f in understood.findings if f.kind == "leak")
    assert understood.task.ignore == ()


@pytest.mark.parametrize(
    ("other", "formula"),
    [
        (lambda y, p: y - p, "'p' + 'q'"),
        (lambda y, p: y + p, "'q' − 'p'"),
        (lambda y, p: y / p, "'p' × 'q'"),
        (lambda y, p: (y - p).where(noise(2) > 0.1), "'p' + 'q'"),
    ],
)
def test_parts_of_the_target_are_left_out_together(other, formula):
    frame = honest("regression").assign(p=1 + 200 * noise())
    understood = look(frame.assign(q=other(frame.y, frame.p)))
    assert understood.task.ignore == ("p", "q")
    assert formula in understood.findings[0].message


def test_a_kept_leak_stays_in_with_a_warning():
    frame = honest().assign(z=lambda frame: frame.y)
    left_out = look(frame).task
    assert look(frame, keep=["z"]).task.ignore == ()
    assert "left out" in findings_for(frame, left_out)[0].message
    assert "stays in" in findings_for(frame, replace(left_out, ignore=()))[0].message


@pytest.mark.parametrize(
    "target",
    [
        lambda frame: (frame.a > 0).astype(int),
        lambda frame: 3 * frame.a + noise() / 10,
        lambda frame: 2 * frame.a - 0.7 * frame.b,
    ],
)
def test_an_easy_cause_is_not_left_out(target):
    assert look(honest().assign(y=target)).task.ignore == ()


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "diabetes"])
def test_honestly_easy_tables_raise_no_alarm(name):
    understood = look(getattr(datasets, f"load_{name}")(as_frame=True).frame, "target")
    assert not columns_of(understood, "leak")


def test_well_separated_classes_keep_their_columns():
    iris = datasets.load_iris(as_frame=True).frame
    assert look(iris[iris.target < 2], "target").task.ignore == ()


@pytest.mark.parametrize(("rows", "share"), [(30, 0.5), (100, 0.1), (400, 0.02)])
def test_wide_noise_raises_no_alarm(rows, share):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(rows, 150))).mask(rng.random((rows, 150)) < 0.3)
    assert not columns_of(look(frame.assign(y=np.arange(rows) < share * rows)), "leak")


def test_the_demo_table_has_two_suspects():
    path = files("jupyter_dsagent.commands") / "demo_data" / "titanic3.csv"
    assert columns_of(look(str(path), "survived"), "leak") == ["boat", "body"]


@pytest.mark.slow
def test_only_known_leaks_are_found_in_the_shared_tables(shared):
    for entry in json.loads((shared / "data" / "suite.json").read_text()):
        source = load_data(shared / "data" / entry["file"])
        understood = understand(source, entry["target"], "", Options(metric=entry["metric"]))
        assert columns_of(understood, "leak") == entry["leaks"], entry["name"]
        varied = {name for name in understood.task.ignore if source.frame[name].nunique() > 1}
        assert varied <= set(entry["leaks"]), entry["name"]
        assert understood.task.kind == entry["kind"], entry["name"]


def test_the_holdout_is_not_examined():
    frame = honest().assign(t=range(N))
    frame.loc[N - 100 :, "a"] = np.nan
    frame.loc[N - 100 :, "y"] = 1
    assert columns_of(look(frame, time="t"), "leak") == ["a"]
    assert not columns_of(look(frame, time="t", holdout=0.2), "leak")


def test_ids_constants_and_rows_without_a_target():
    frame = honest().assign(key=[f"K{i}" for i in range(N)], one=1, none=None)
    frame["y"] = frame.y.mask(frame.index < 7)
    understood = look(frame)
    assert (understood.task.ids, understood.task.ignore) == (("key",), ("one", "none"))
    assert [f.kind for f in understood.findings] == ["dropped", "id", "constant", "constant"]
    assert understood.findings[0].message.startswith("7 of 600 rows")


def test_imbalance_rare_classes_and_respelled_labels():
    labels = ["ok"] * 590 + ["OK "] * 2 + ["late"] * 7 + ["lost"]
    findings = {
        f.kind: f.message for f in look(honest().assign(y=labels), metric="accuracy").findings
    }
    assert "balanced_accuracy" in findings["imbalance"]
    assert "'lost'" in findings["rare"]
    assert "'OK '" in findings["labels"]


def test_dates_that_read_two_ways():
    dates = [f"{1 + i % 12:02}/{1 + i % 7:02}/2024" for i in range(N)]
    assert columns_of(look(honest().assign(signed=dates)), "dates") == ["signed"]


def entities():
    rng = np.random.default_rng(0)
    patient = rng.integers(60, size=N)
    return honest().assign(patient_id=patient, y=rng.integers(2, size=60)[patient])


@pytest.mark.parametrize(
    ("frame", "kind", "setting", "value"),
    [
        (honest().assign(day=pd.date_range("2020", periods=N).astype(str)), "time", "time", "day"),
        (honest().assign(year=np.arange(N) // 50 + 2000), "time", "time", "year"),
        (entities(), "group", "group", "patient_id"),
        (entities().rename(columns={"patient_id": "k"}), "group", "group", "k"),
        (pd.concat([honest(), honest().head(100)]), "duplicates", "group_duplicates", True),
    ],
)
def test_dependent_rows_call_for_stricter_folds(frame, kind, setting, value):
    understood = look(frame, holdout=0.1)
    assert kind in [finding.kind for finding in understood.findings]
    assert understood.task.ignore == ()
    table = prepare(frame, understood.task)
    stricter = prepare(table.frame, stricter_task(table))
    assert getattr(stricter.task, setting) in (value, (value,))
    assert len(stricter.X) == len(table.X)
    assert stricter_task(stricter) is None


def test_independent_rows_call_for_nothing():
    rng = np.random.default_rng(0)
    born = pd.Timestamp("1980") + pd.to_timedelta(rng.integers(9000, size=N), unit="D")
    few_values = honest().assign(a=lambda f: f.a > 0, b=lambda f: f.b.round())
    for frame in (honest().assign(born=born, store_id=rng.integers(40, size=N)), few_values):
        understood = look(frame)
        assert understood.findings == ()
        assert stricter_task(prepare(frame, understood.task)) is None


def test_conflicting_duplicates():
    frame = pd.concat([honest(), honest().head(30).assign(y=lambda frame: 1 - frame.y)])
    (message,) = [f.message for f in look(frame).findings if f.kind == "conflict"]
    assert message.startswith("4.8% of the rows")


def test_drift_names_what_moved():
    train, new = (honest(seed=seed).drop(columns="y") for seed in (0, 1))
    assert drift_findings(train, new) == []
    new = new.assign(a=new.a + 2, b=new.b.mask(noise() < 0.6), colour="pink")
    messages = {finding.column: finding.message for finding in drift_findings(train, new)}
    assert "is higher" in messages["a"]
    assert "is empty in" in messages["b"]
    assert "not seen before in 100%" in messages["colour"]
