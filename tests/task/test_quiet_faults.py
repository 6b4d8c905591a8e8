"""Labels, columns and rows that would give a wrong score without a word."""

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets

from jupyter_dsagent.intake.understanding import understand
from jupyter_dsagent.run.new_rows import read_new
from jupyter_dsagent.settings import Options
from jupyter_dsagent.tables.competition import load_data
from jupyter_dsagent.task.table import prepare
from jupyter_dsagent.task.task import Task

N = 480


def inputs(width=2, rows=N, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(rows, width))).add_prefix("x")


def look(data, **options):
    return understand(load_data(data), ("y",), "", Options(**options))


def said(data, kind, **options):
    return " ".join(f.message for f in look(data, **options).findings if f.kind == kind)


def labelled(labels):
    return inputs().assign(y=pd.Series([labels[i % len(labels)] for i in range(N)], dtype=object))


@pytest.mark.parametrize(
    ("labels", "pair"),
    [
        (["yes", "Y", "no", "N"], ("yes", "Y")),
        (["yes", "no", "1", "0"], ("no", "0")),
        (["T", "F", "Y", "N"], ("T", "Y")),
        (["Male", "Female", "M", "F"], ("Female", "F")),
        (["positive", "negative", "pos", "neg"], ("negative", "neg")),
        (["New York", "NY", "Boston"], ("New York", "NY")),
        (["<=50K", ">50K", "<=50K.", ">50K."], (">50K", ">50K.")),
        (["non-smoker", "non smoker", "smoker"], ("non-smoker", "non smoker")),
        (["café", "cafe", "bar"], ("café", "cafe")),
        (["colour", "color", "size"], ("colour", "color")),
        (["cat", "cats", "dog"], ("cat", "cats")),
        (["positive", "negative", "neg"], ("negative", "neg")),
        (["Ja", "Nein", "J"], ("Ja", "J")),
        (["churn", "churned", "stayed"], ("churn", "churned")),
        (["approved", "aproved", "denied"], ("approved", "aproved")),
        (["high", "low"] * 10 + ["hihg"], ("high", "hihg")),
        (["250.1", "250.10", "401.9"], ("250.1", "250.10")),
        (["01", "1", "2"], ("01", "1")),
        (["US", "USA", "UK"], ("US", "USA")),
        (["United States", "U.S.A.", "France"], ("United States", "U.S.A.")),
        (["Type 1", "Type I", "Type 2"], ("Type 1", "Type I")),
        (["Stage IV", "stage_4", "Stage II"], ("Stage IV", "stage_4")),
        (["1st class", "First Class", "2nd class"], ("1st class", "First Class")),
        (["grade 01", "Grade one", "grade 02"], ("grade 01", "Grade one")),
        (["not spam", "non-spam", "spam"], ("not spam", "non-spam")),
        (["unpaid", "not paid", "paid"], ("unpaid", "not paid")),
    ],
)
def test_labels_that_look_like_one_are_named(labels, pair):
    assert "{!r} and {!r}".format(*pair) in said(labelled(labels), "labels")


@pytest.mark.parametrize(
    "labels",
    [
        ["A+", "A-", "A", "AB+", "B+"],
        ["AAA", "AA", "A", "BBB"],
        ["I", "II", "III", "IV"],
        ["male", "female", "other"],
        ["typical angina", "atypical angina", "none"],
        ["house", "horse", "car", "carpet", "tree"],
        ["Class_1", "Class_2", "Class_10"],
        ["GroupingA", "GroupingB", "GroupingC"],
        ["1-2", "12", "1.2", "-1", "1"],
        ["low", "very low", "high", "very high"],
        ["increase", "decrease", "same"],
        ["Class X", "Class Y", "Class 10"],
        ["AB", "ABC", "VI", "VII"],
        ["from A to B", "from B to A", "not A", "< 5", "> 5", "5+", "-5"],
        list("ABCDEFGHIJKLMNOPQRSTUVWXYZabc01"),
    ],
)
def test_different_labels_are_left_alone(labels):
    assert said(labelled(labels), "labels") == ""


def test_merged_labels_are_named_even_if_they_print_alike():
    assert "count as one: 1 and '1'; 0 and '0'." in said(labelled([1, "1", 0, "0"]), "labels")


def test_codes_that_are_one_number_are_named():
    frame = labelled(["250.1", "250.10", *(f"{code}.9" for code in range(20))])
    assert "'250.1' and '250.10'. If they are codes" in said(frame, "labels")


@pytest.mark.parametrize(
    ("cell", "words"),
    [
        (np.asarray, "arrays of 8 numbers"),
        (lambda row: str(row.tolist()).replace(" ", ""), "arrays of 8 numbers"),
        (lambda row: list(row[row > 0]), "lists or other collections"),
        (lambda row: {"size": row[0]}, "lists or other collections"),
    ],
)
def test_a_column_of_collections_is_named_and_is_no_id(cell, words):
    frame = labelled([0, 1]).assign(e=list(map(cell, inputs(8, seed=1).to_numpy())))
    understood = look(frame)
    [finding] = understood.findings
    assert (finding.column, understood.task.ids) == ("e", ())
    assert words in finding.message


@pytest.mark.parametrize("noise", [0.0, 30.0])
def test_a_counter_given_as_time_reaches_the_models(noise):
    frame = inputs().assign(day=np.arange(N))
    understood = look(frame.assign(y=frame.day / 2 + noise * frame.x0), time="day")
    assert "day" in understood.task.model_inputs(frame)
    assert not {finding.kind for finding in understood.findings} & {"id", "leak"}


def subjects(count=60, size=8, width=6, spread=0.05, seed=0):
    rng = np.random.default_rng(seed)
    subject = rng.permutation(np.arange(count * size) % count)
    centres = inputs(width, count, seed + 1).take(subject).reset_index(drop=True)
    frame = centres + spread * rng.normal(size=centres.shape)
    return frame.assign(y=(centres.x0 + rng.normal(size=count)[subject] > 0) * 1), subject


@pytest.mark.parametrize(
    "shape",
    [
        {},
        {"width": 3, "spread": 0.01},
        {"width": 20, "spread": 0.3},
        {"count": 300, "size": 2, "spread": 0.02},
        {"count": 25, "size": 60, "spread": 0.1},
    ],
)
def test_subjects_without_an_id_are_noticed(shape):
    frame, subject = subjects(**shape)
    assert f"sets of about {shape.get('size', 8)} " in said(frame, "group")
    assert said(frame.assign(subject=subject), "group", group="subject") == ""


@pytest.mark.parametrize("changing", [2, 4])
def test_subjects_are_noticed_beside_columns_that_change_at_each_visit(changing):
    frame, _ = subjects()
    assert "sets of about 8 " in said(frame.join(inputs(changing, seed=9).add_prefix("v")), "group")


def test_close_rows_that_flatter_nothing_are_not_reported():
    frame, _ = subjects()
    blobs, blob = datasets.make_blobs(N, 5, centers=16, random_state=0)
    for honest in (
        frame.assign(y=np.random.default_rng(0).integers(2, size=N)),
        inputs().assign(y=lambda f: np.sin(5 * f.x0) * np.cos(5 * f.x1)),
        pd.DataFrame(blobs).assign(y=[f"class {n}" for n in blob]),
    ):
        assert said(honest, "group") == ""


@pytest.mark.parametrize("count", [12, 60])
def test_the_group_and_what_describes_it_are_no_leaks(count):
    frame, subject = subjects(count, N // count, spread=0)
    frame = frame.assign(subject=[f"S{n}" for n in subject], visit=inputs(seed=5).x0)
    assert said(frame, "leak", group="subject") == ""
    assert look(frame.assign(outcome=1 - frame.y), group="subject").task.ignore == ("outcome",)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_codes_in_a_file_stay_classes_of_their_own(tmp_path):
    frame, file = labelled(["250.1", "250.10", "401.9"]), tmp_path / "codes.csv"
    frame.to_csv(file, index=False)
    assert "'250.1' and '250.10'" in said(file, "labels")
    source = load_data(file, ["y"])
    table = prepare(source.frame, Task(("y",), "multiclass", "log_loss"))
    assert table.problem.classes == (("250.1", "250.10", "401.9"),)
    frame[frame.y != "250.1"].to_csv(file, index=False)
    assert set(read_new(source, table, file, {}).frame.y) == {"250.10", "401.9"}
