"""Kinds of table that have broken other AutoML tools, taken from the search to prediction."""

import datetime as dt
import decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from jupyter_dsagent import DSAgentError, solve

ROWS = 120
RANDOM = np.random.default_rng(0)
SIZE = RANDOM.normal(size=ROWS)
SEX = RANDOM.choice(["F", "M"], ROWS)
SIGNAL = SIZE + 2 * (SEX == "M") - 1 + RANDOM.normal(0, 0.6, ROWS)
GAPS = np.arange(ROWS) % 7 == 0
TARGET = "response, chd"
FILLED = """\
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

def convert(X):
    return pd.to_numeric(X["price"].str[1:], errors="coerce").to_frame()

step = make_pipeline(FunctionTransformer(convert), SimpleImputer())
"""


def baseline(frame, target, **options):
    return solve(frame, target, budget=0, folds=2, repeats=1, progress="off", **options)


@pytest.fixture(scope="module")
def table():
    return pd.DataFrame(
        {
            'a:b {"x"}': SIZE,
            "c[0] < 1": RANDOM.normal(size=ROWS),
            "sex": pd.Categorical(SEX),
            "object numbers": pd.Series(RANDOM.normal(size=ROWS), dtype=object),
            "Int64": pd.Series(RANDOM.integers(0, 9, ROWS), dtype="Int64").mask(GAPS),
            "Float64": pd.Series(RANDOM.normal(size=ROWS), dtype="Float64").mask(GAPS),
            "boolean": pd.Series(RANDOM.random(ROWS) > 0.5, dtype="boolean").mask(GAPS),
            "str": RANDOM.choice(["x", "y", "z"], ROWS),
            "string": pd.Series(RANDOM.choice(["A", "B"], ROWS), dtype="string").mask(GAPS),
            "all gaps": np.nan,
            "one value": [1.0] + [np.nan] * (ROWS - 1),
            "infinite": np.where(GAPS, np.inf, RANDOM.normal(size=ROWS)),
            "when": pd.Timestamp("2024") + pd.to_timedelta(RANDOM.integers(0, 300, ROWS), "D"),
            TARGET: SIGNAL > 0,
        }
    )


@pytest.fixture(scope="module")
def run(table):
    return baseline(table, TARGET)


@pytest.mark.parametrize(
    "column",
    [
        'a:b {"x"}',
        "c[0] < 1",
        "sex",
        "object numbers",
        "Int64",
        "Float64",
        "boolean",
        "str",
        "string",
        "infinite",
    ],
)
def test_a_column_reaches_the_model_under_its_own_name(run, column):
    values = run.input("model/base")[column]
    assert values.nunique() > 1
    assert pd.api.types.is_numeric_dtype(values) == (column not in ("sex", "str", "string"))


def test_a_boolean_target_keeps_its_name_and_type(run, table):
    predicted = run.model.predict(table)
    assert run.task.target == (TARGET,) and run.task.kind == "binary"
    assert predicted.dtype == bool and (predicted == table[TARGET]).mean() > 0.75


def test_a_row_scores_the_same_alone_and_under_other_category_codes(run, table):
    men = table[table["sex"] == "M"]
    recoded = men.assign(sex=men["sex"].astype(str).astype("category"))
    expected = run.model.predict_proba(table)[table["sex"] == "M"]
    np.testing.assert_allclose(run.model.predict_proba(recoded), expected)
    np.testing.assert_allclose(run.model.predict_proba(recoded[:1]), expected[:1])


def test_new_rows_may_be_reordered_widened_and_padded(run, table):
    changed = table.iloc[:, ::-1].assign(extra="x", sex=" " + table["sex"].astype(str))
    np.testing.assert_allclose(run.model.predict_proba(changed), run.model.predict_proba(table))


@pytest.mark.parametrize(
    "change", [{"sex": "new"}, {"sex": None, "when": pd.NaT}, {"infinite": -np.inf, "all gaps": 3}]
)
def test_new_categories_gaps_and_values(run, table, change):
    assert np.isfinite(run.model.predict_proba(table.assign(**change))).all()


def test_a_missing_column_is_named(run, table):
    with pytest.raises(DSAgentError, match="'sex'"):
        run.model.predict(table.drop(columns="sex"))


def test_a_tuning_in_which_every_trial_fails_shows_the_real_error(table):
    run = baseline(table, TARGET)
    run.plan("tune/base", "def space(trial):\n    raise RuntimeError('no such luck')\n")
    assert "no such luck" in " ".join(map(str, run.leaderboard.to_numpy().ravel()))
    assert len(run.model.predict(table)) == ROWS


def test_a_padded_header_is_found_and_a_repeated_one_is_named():
    frame = pd.DataFrame({"size": SIZE, "Diabetes ": SIGNAL > 0})
    assert baseline(frame, "Diabetes").task.target == ("Diabetes ",)
    with pytest.raises(DSAgentError, match="More than one column is named 'size'"):
        baseline(frame[["size", "size", "Diabetes "]], "Diabetes")


@pytest.mark.parametrize("labels", [[1, 2, 3, 4, 6], list("edcba")])
def test_every_class_has_its_column_even_with_one_row(labels):
    codes = np.digitize(SIGNAL, [-1.5, 0, 1.5])
    codes[0] = 4
    frame = pd.DataFrame({"size": SIZE, "sex": SEX, "y": np.array(labels)[codes]})
    run = baseline(frame, "y", metric="log_loss")
    chances = run.model.predict_proba(frame)
    assert run.model.classes_.tolist() == sorted(labels) and chances.shape == (ROWS, 5)
    assert (run.model.classes_[chances.argmax(axis=1)] == frame["y"]).mean() > 0.45


def test_a_target_of_objects_with_gaps_and_infinities():
    y = pd.Series(SIGNAL, dtype=object)
    y[:3] = [np.nan, np.inf, None]
    frame = pd.DataFrame({"size": SIZE, "sex": SEX, "y": y})
    run = baseline(frame, "y")
    assert run.task.kind == "regression"
    assert any("3 " in finding.message and "row" in finding.message for finding in run.findings)
    assert np.corrcoef(run.model.predict(frame), SIGNAL)[0, 1] > 0.7


@pytest.mark.parametrize("make", [pl.DataFrame, pa.table])
def test_polars_and_arrow(make):
    frame = make({"size": SIZE, "sex": SEX, "y": SIGNAL})
    assert np.corrcoef(baseline(frame, "y").model.predict(frame), SIGNAL)[0, 1] > 0.7


KINDS_OF_COLUMN = [
    lambda n: n.astype("uint8"),
    lambda n: (n / 3).astype("float16"),
    lambda n: n.astype("int64[pyarrow]"),
    lambda n: n.astype(str).astype(pd.ArrowDtype(pa.string())),
    lambda n: n.astype(pd.CategoricalDtype(ordered=True)),
    lambda n: n.astype(pd.SparseDtype(float, 0)),
    lambda n: pd.cut(n, 3),
    lambda n: pd.to_timedelta(n, "h"),
    lambda n: pd.to_datetime(n, unit="D", utc=True).dt.tz_convert("Asia/Tokyo"),
    lambda n: pd.to_datetime(n, unit="D").dt.to_period("D"),
    lambda n: n.map(lambda value: dt.date(2024, 1, 1 + value)),
    lambda n: n.map(lambda value: dt.time(value)),
    lambda n: n.map(decimal.Decimal),
    lambda n: n.map(lambda value: [value, "a", None, 2.5, b"b", True][value % 6]),
    lambda n: n.map(lambda value: [value]),
    lambda n: n.map(lambda value: {"k": value}),
    lambda n: n.map("${},000".format),
    lambda n: n * 1e300,
]
NAMES = [0, 1.5, "", " ", "a'b\"c", "x\ny", "{{ x }}", "名前", "class", ("a", "b"), None, "\\"]


@pytest.mark.parametrize(
    "seed", [0, 1, 2, *(pytest.param(n, marks=pytest.mark.slow) for n in range(3, 15))]
)
def test_generated_frames(seed):
    random = np.random.default_rng(seed)
    columns = {"signal": pd.Series(SIZE)}
    for name, kind in zip(random.permutation(len(NAMES))[:7], random.permutation(18), strict=False):
        column = KINDS_OF_COLUMN[kind](pd.Series(random.integers(0, 12, ROWS)))
        columns[NAMES[name]] = column.reindex(np.flatnonzero(random.random(ROWS) > seed % 2 / 5))
    frame = pd.DataFrame(columns | {"y": pd.Series(SIZE + random.normal(0, 0.5, ROWS))})
    frame.index = [random.integers(0, 5, ROWS), pd.date_range("2024", periods=ROWS)][seed % 2]
    before = frame.copy()
    run = baseline(frame, "y")
    model = run.model
    assert seed % 3 or "The table" in run.explore().text
    predicted, order = model.predict(frame), random.permutation(ROWS)[:5]
    pd.testing.assert_frame_equal(frame, before)
    assert np.corrcoef(predicted, SIZE)[0, 1] > 0.7
    np.testing.assert_allclose(model.predict(frame.iloc[order, ::-1]), predicted[order], rtol=1e-5)


@pytest.fixture(scope="module")
def typed():
    price = np.where(GAPS, "on request", [f"${50 + 9 * size:.2f}" for size in SIZE])
    day = (pd.Timestamp("2024") + pd.to_timedelta(RANDOM.permutation(ROWS), "D")).astype(str)
    member = np.where(SEX == "M", "yes", "no")
    frame = pd.DataFrame({"price": price, "day": day, "member": member, "y": SIGNAL})
    return frame, baseline(frame, "y")


@pytest.mark.parametrize(
    ("column", "value"), [("price", "free"), ("day", "31/01/2024"), ("member", "maybe")]
)
def test_a_value_that_cannot_be_converted_is_named(typed, column, value):
    frame, run = typed
    with pytest.warns(UserWarning, match=f"'{column}'.* 3 of 3 values, such as '{value}'"):
        assert np.isfinite(run.model.predict(frame[:3].assign(**{column: value}))).all()


@pytest.mark.filterwarnings("error")
def test_gaps_and_words_known_from_training_pass_quietly(typed):
    frame, run = typed
    run.model.predict(pd.concat([frame, frame.assign(price="N/A", day=None)]))


def test_a_plan_that_fills_gaps_does_not_hide_what_it_could_not_convert(typed):
    frame, _ = typed
    run = baseline(frame, "y")
    run.plan("preprocess/filled", FILLED)
    model = run.ensemble("preprocess/filled > model/base")
    with pytest.warns(UserWarning, match="'price', preprocess/filled .* 'free'"):
        model.predict(frame.assign(price="free"))


def test_a_table_of_text_alone_has_a_baseline_that_reads_it():
    words = RANDOM.choice([f"word{n}" for n in range(60)], (ROWS, 6))
    verdict = np.where(SIGNAL > 0, "lovely thing", "awful thing")
    reviews = [" ".join([*row, word]) for row, word in zip(words, verdict, strict=True)]
    run = baseline(pd.DataFrame({"review": reviews, "liked": SIGNAL > 0}), "liked")
    assert run.estimate.value > 0.9


@pytest.mark.parametrize("bands", [2, 3])
def test_a_target_of_intervals_keeps_its_type(bands):
    frame = pd.DataFrame({"size": SIZE, "sex": SEX, "y": pd.qcut(SIGNAL, bands)})
    assert (baseline(frame, "y").model.predict(frame) == frame["y"].to_numpy(object)).mean() > 0.6


def test_arrow_columns_are_explored_and_spellings_are_one_level():
    spelled = np.where(GAPS, np.char.upper(SEX), np.char.lower(SEX)).astype(object) + "x"
    days = pd.date_range("2024", periods=ROWS, tz="UTC")
    frame = pd.DataFrame({"sex": spelled, "day": days, "y": SIGNAL > 0})
    run = baseline(frame.convert_dtypes(dtype_backend="pyarrow"), "y")
    assert "120 rows and 3 columns" in run.explore().text
    scores = run.explain(by="sex").text.partition("selection rate")[0]
    assert scores.lower().count("\nmx ") == 1
