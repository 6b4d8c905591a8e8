from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from jupyter_dsagent import DSAgentError
from jupyter_dsagent.task.table import prepare
from jupyter_dsagent.task.task import Task

TASK = Task(("y",), "binary", "roc_auc")


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "x": rng.normal(size=240),
            "shop": rng.integers(30, size=240),
            "day": rng.permutation(np.repeat(pd.date_range("2024-01-01", periods=40), 6)),
            "w": rng.random(240),
            "y": rng.permutation(["yes"] * 60 + ["no"] * 180),
        },
        index=rng.integers(50, size=240),
    )


def test_stratified_folds_score_each_row_once(frame):
    table = prepare(frame, TASK)
    scored = np.concatenate([valid for _, valid in table.split.folds])
    assert sorted(scored) == list(range(240))
    for train, valid in table.split.folds:
        assert not set(train) & set(valid)
        assert table.truth[valid].sum() == 12


def test_groups_stay_whole_and_reach_no_model(frame):
    table = prepare(frame, replace(TASK, group="shop", holdout=0.2))
    for train, valid in table.split.folds:
        assert not set(table.X.shop[train]) & set(table.X.shop[valid])
    assert not set(table.frame.shop) & set(table.holdout.shop)
    assert table.problem.ids == ("shop",)


def test_equal_rows_stay_together(frame):
    table = prepare(pd.concat([frame, frame]), replace(TASK, group_duplicates=True))
    for train, valid in table.split.folds:
        assert not set(table.X.x[train]) & set(table.X.x[valid])


@pytest.mark.parametrize("spelling", [None, "%d/%m/%Y", "%b %d, %Y", "two columns", "mixed"])
def test_time_folds_look_forward_past_the_gap(frame, spelling):
    timed, time = frame.assign(when=frame.day), ("when",)
    if spelling == "two columns":
        timed, time = frame.assign(m=frame.day.dt.month, d=frame.day.dt.day), ("m", "d")
    elif spelling == "mixed":
        texts = frame.day.dt.strftime("%Y-%m-%d")
        timed["when"] = np.where(frame.x > 0, texts, frame.day.dt.strftime("%d %b %Y"))
    elif spelling:
        timed["when"] = frame.day.dt.strftime(spelling)
    table = prepare(timed, replace(TASK, time=time, gap=2, folds=3, holdout=0.1))
    for train, valid in table.split.folds:
        assert table.X.day[valid].min() - table.X.day[train].max() == pd.Timedelta(days=3)
    assert table.holdout.day.min() > table.frame.day.max()
    assert table.split.refits


def test_rows_with_no_time_are_in_no_fold(frame):
    frame["day"] = ["?", None, *frame.day.astype(str)[2:]]
    table = prepare(frame, replace(TASK, time=("day",)))
    assert min(part.min() for fold in table.split.folds for part in fold) == 2


def test_own_holdout_column(frame):
    table = prepare(frame.assign(part=["train"] * 200 + ["test"] * 40), replace(TASK, folds="part"))
    ((train, valid),) = table.split.folds
    assert (len(train), valid.tolist()) == (200, list(range(200, 240)))
    assert "part" not in table.X


def test_holdout_is_stratified_and_unseen(frame):
    table = prepare(frame, replace(TASK, holdout=0.25))
    assert table.holdout.y.value_counts().to_dict() == {"no": 45, "yes": 15}
    assert not set(table.holdout.x) & set(table.X.x)


def test_a_sample_keeps_rare_classes_and_refits(frame):
    frame["y"] = ["a"] * 120 + ["b"] * 115 + ["c"] * 5
    table = prepare(frame, Task(("y",), "multiclass", "log_loss", sample=40))
    for train, _ in table.split.folds:
        assert len(train) == 40
        assert (table.truth[train] == 2).sum() == 4
    assert table.split.refits
    assert table.scheme.refits


def test_a_class_of_one_row_is_learned_and_not_scored(frame):
    frame["y"] = ["a"] * 120 + ["b"] * 119 + ["c"]
    table = prepare(frame, Task(("y",), "multiclass", "log_loss"))
    assert all(239 in train for train, _ in table.split.folds)
    assert 239 not in table.split.rows


@pytest.mark.parametrize(
    "extra", [{}, {"group": "shop"}, {"repeats": 2}, {"group_duplicates": True}]
)
def test_a_model_draws_the_same_folds_from_the_same_rows(frame, extra):
    table = prepare(frame, replace(TASK, **extra))
    again = table.scheme.split(frame.drop(columns="y").reset_index(drop=True), table.truth)
    for (_, first), (_, second) in zip(table.split.folds, again, strict=True):
        assert first.tolist() == second.tolist()


def test_the_key_follows_what_a_fit_depends_on(frame):
    key = prepare(frame, TASK).key
    assert prepare(frame.reset_index(drop=True), replace(TASK, metric="f1")).key == key
    changes = [{"seed": 1}, {"folds": 4}, {"ignore": ("w",)}, {"ids": ("w",)}, {"weight": "w"}]
    changes += [{"positive": "no"}, {"sample": 50}, {"holdout": 0.1}]
    keys = {prepare(frame, replace(TASK, **change)).key for change in changes}
    keys.add(prepare(frame.assign(x=frame.x * 2), TASK).key)
    keys.add(prepare(frame.rename(columns={"x": "z"}), TASK).key)
    assert len(keys | {key}) == len(changes) + 3


def test_typed_targets_are_cleaned_without_touching_the_frame(frame):
    frame["y"] = ["Yes", "Yes", " yes", "No", "?", None] * 40
    before = frame.copy()
    table = prepare(frame, TASK)
    assert (table.problem.classes, table.problem.positive) == ((("No", "Yes"),), ("Yes",))
    assert (len(table.X), table.truth.sum()) == (160, 120)
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize(
    ("typed", "numbers"),
    [
        (["$1,200.50", "$3", "($4)"], [1200.5, 3, -4]),
        (["1.200,5 €", "3,25 €", "7 €"], [1200.5, 3.25, 7]),
        (["12%", "7.5%", "-1%"], [12, 7.5, -1]),
    ],
)
def test_typed_amounts_are_numbers(frame, typed, numbers):
    table = prepare(frame.assign(y=typed * 80), Task(("y",), "regression", "rmse"))
    assert table.truth[:3, 0].tolist() == numbers


@pytest.mark.parametrize(
    ("columns", "settings", "message"),
    [
        ({}, {"target": ("Y",)}, "no column 'Y'.*Did you mean 'y'"),
        ({}, {"ignore": ("shopp",)}, "given as ignore.*'shop'"),
        ({}, {"group": "y"}, "is the target"),
        ({}, {"ignore": ("x", "shop", "day", "w")}, "No column is left"),
        ({}, {"positive": "maybe"}, "does not occur"),
        ({}, {"metric": "rmse"}, "cannot score a binary task"),
        ({}, {"holdout": 20}, "between 0 and 1"),
        ({}, {"gap": 1}, "--time"),
        ({}, {"folds": "shop", "time": ("day",)}, "one or the other"),
        ({"w": -1.0}, {"weight": "w"}, "empty or negative in 240"),
        ({"y": "yes"}, {}, "'yes' in every row"),
        ({"y": None}, {}, "Only 0 of 240 rows"),
        ({"y": ["yes"] + ["no"] * 239}, {}, "one row only"),
        ({"y": ["a", "b", "c"] * 80}, {}, "--kind multiclass"),
        ({"shop": 1}, {"group": "shop"}, "too few"),
        ({"day": ["03/04/2024", "04/03/2024"] * 120}, {"time": ("day",)}, "day first or month"),
        ({"y": np.arange(240) - 5.0}, {"kind": "regression", "metric": "rmsle"}, "negative in 5"),
        ({"y": ["5 kg", "3 lb"] * 120}, {"kind": "regression", "metric": "mae"}, "mixes the units"),
        ({"w": range(240), "y": [1] * 9 + [0] * 231}, {"time": ("w",)}, "every scored row"),
    ],
)
def test_mistakes_name_their_cause(frame, columns, settings, message):
    with pytest.raises(DSAgentError, match=message):
        prepare(frame.assign(**columns), replace(TASK, **settings))


def test_too_many_classes_names_the_limit():
    frame = pd.DataFrame({"x": range(2002), "y": list(range(1001)) * 2})
    with pytest.raises(DSAgentError, match="limit is 1,000"):
        prepare(frame, Task(("y",), "multiclass", "log_loss"))
