import datetime as dt
import json
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from jupyter_dsagent.runtime.coercion import DATETIME, TEXT
from jupyter_dsagent.runtime.errors import DSAgentError
from jupyter_dsagent.runtime.schema import Schema, as_frame

NAN = np.nan
DAYS = ["2024-03-01", None, "2024-03-03"]
NAIVE = pd.Series(pd.to_datetime(DAYS)).astype(DATETIME)
ZONED = NAIVE.dt.tz_localize("Asia/Tokyo")


def arrow(values, kind=None):
    return pd.Series(pd.arrays.ArrowExtensionArray(pa.array(values, kind)))


def objects(*values):
    return pd.Series(values, dtype=object)


def text(*values):
    return pd.Series(values, dtype=TEXT)


def floats(*values):
    return pd.Series(values, dtype=float)


DTYPES = {
    "int8": (pd.Series([1, 2, 3], dtype="int8"), pd.Series([1, 2, 3])),
    "uint64": (pd.Series([1, 2, 2**63], dtype="uint64"), floats(1, 2, 2.0**63)),
    "inf": (pd.Series([1.5, np.inf, -np.inf], dtype="float32"), floats(1.5, NAN, NAN)),
    "Int64": (pd.Series([1, None, 3], dtype="Int64"), floats(1, NAN, 3)),
    "Float64": (pd.Series([1.5, None, 3], dtype="Float64"), floats(1.5, NAN, 3)),
    "bool": (pd.Series([True, False, True]), floats(1, 0, 1)),
    "boolean": (pd.Series([True, None, False], dtype="boolean"), floats(1, NAN, 0)),
    "object bool": (objects(True, NAN, False), floats(1, NAN, 0)),
    "object numbers": (objects(1, 2.5, None), floats(1, 2.5, NAN)),
    "object ints": (objects(1, 2, 3), pd.Series([1, 2, 3])),
    "decimal": (objects(Decimal("1.5"), None, 2), floats(1.5, NAN, 2)),
    "string": (pd.Series(["a", pd.NA, "b"], dtype="string"), text("a", NAN, "b")),
    "object text": (objects("a", None, pd.NA), text("a", NAN, NAN)),
    "mixed": (objects("a", 7.0, None), text("a", "7", NAN)),
    "lists": (objects([1, 2], None, {"a": 1}), text("[1, 2]", NAN, "{'a': 1}")),
    "bytes": (objects(b"caf\xc3\xa9", None, b"b"), text("café", NAN, "b")),
    "times": (objects(dt.time(8), None, dt.time(9, 30)), text("08:00:00", NAN, "09:30:00")),
    "category": (pd.Series(["b", None, "a"], dtype="category"), text("b", NAN, "a")),
    "category of ints": (pd.Series([5, None, 7], dtype="category"), floats(5, NAN, 7)),
    "category of bools": (pd.Series([True, None, False], dtype="category"), floats(1, NAN, 0)),
    "cut": (pd.cut(floats(1, NAN, 3), [0, 2, 4]), text("(0, 2]", NAN, "(2, 4]")),
    "sparse": (pd.Series(pd.arrays.SparseArray([0, NAN, 2.0])), floats(0, NAN, 2)),
    "datetime": (NAIVE.astype("datetime64[s]"), NAIVE),
    "zoned": (ZONED, NAIVE),
    "zoned objects": (ZONED.astype(object), NAIVE),
    "dates": (objects(dt.date(2024, 3, 1), None, dt.date(2024, 3, 3)), NAIVE),
    "period": (NAIVE.dt.to_period("D"), NAIVE),
    "timedelta": (pd.Series(pd.to_timedelta(["1min", None, "2h"])), floats(60, NAN, 7200)),
    "arrow int": (arrow([1, None, 3]), floats(1, NAN, 3)),
    "arrow bool": (arrow([True, None, False]), floats(1, NAN, 0)),
    "arrow text": (arrow(["a", None, "b"]), text("a", NAN, "b")),
    "arrow dictionary": (
        arrow(pa.array(["a", None, "a"]).dictionary_encode()),
        text("a", NAN, "a"),
    ),
    "arrow decimal": (arrow([Decimal("1.5"), None, Decimal(2)]), floats(1.5, NAN, 2)),
    "arrow date": (arrow([dt.date(2024, 3, 1), None, dt.date(2024, 3, 3)]), NAIVE),
    "arrow zoned": (arrow(ZONED), NAIVE),
    "arrow list": (arrow([[1], None, [2, 3]]), text("[1]", NAN, "[2, 3]")),
    "empty": (objects(None, None, None), floats(NAN, NAN, NAN)),
}


def conformed(trained, arriving):
    return Schema.of({"x": trained}).conform({"x": arriving})["x"]


@pytest.mark.parametrize(("given", "expected"), DTYPES.values(), ids=DTYPES)
def test_every_dtype_becomes_plain_alone_or_in_a_batch(given, expected):
    frame = pd.DataFrame({"x": given.set_axis([9, 9, 4])})
    schema = pickle.loads(pickle.dumps(Schema.of(frame)))
    plain = schema.conform(frame)
    pd.testing.assert_frame_equal(plain, expected.to_frame("x"))
    pd.testing.assert_frame_equal(schema.conform(plain), plain)
    rows = pd.concat([schema.conform(frame.iloc[[i]]) for i in range(3)], ignore_index=True)
    pd.testing.assert_frame_equal(rows, plain)
    assert schema.conform(frame.iloc[:0]).empty
    for gap in (NAN, None, pd.NaT):
        assert schema.conform({"x": [gap]})["x"].isna().all()


@pytest.mark.parametrize(
    ("trained", "arriving", "expected"),
    [
        (["7", "x"], [7.0, NAN, 7.5], text("7", NAN, "7.5")),
        (["007", "123"], [7, 45], text("007", "045")),
        (["1.50", "x"], [1.5, 2], text("1.50", "2")),
        (["TRUE", "maybe"], [True], text("TRUE")),
        ([1.5], [" 2", "?", "N/A"], floats(2, NAN, NAN)),
        ([1, 2], [3.0, 4.0], pd.Series([3, 4])),
        ([True], ["False", "TRUE", None], floats(0, 1, NAN)),
        ([None], ["late"], floats(NAN)),
        (NAIVE, DAYS, NAIVE),
        (NAIVE, ["1 Mar 2024", None, "3 Mar 2024"], NAIVE),
        (ZONED, ZONED.dt.tz_convert("UTC"), NAIVE),
        (ZONED, ["2024-02-29T15:00:00Z", None, "2024-03-02T17:00:00+02:00"], NAIVE),
    ],
)
def test_a_column_that_arrives_as_another_type_matches_training(trained, arriving, expected):
    pd.testing.assert_series_equal(conformed(trained, arriving), expected, check_names=False)


def test_unreadable_values_are_never_dropped_silently():
    with pytest.warns(UserWarning, match="'x'.*'1O'"):
        assert conformed([1.5], ["1", "2", "1O"]).isna().tolist() == [False, False, True]
    with pytest.raises(DSAgentError, match=r"'x' held numbers.*'red'"):
        conformed([1.5], ["red", "blue"])
    with pytest.raises(DSAgentError, match="day or the month"):
        conformed(NAIVE, ["03/04/2024"])
    assert conformed(NAIVE, ["03/04/2024", "13/04/2024"]).dt.month.tolist() == [4, 4]


COLUMNS = {"a": [1, 2], "b": ["x", "y"]}


@pytest.mark.parametrize(
    "data",
    [
        pl.DataFrame(COLUMNS),
        pl.LazyFrame(COLUMNS),
        pa.table(COLUMNS),
        [{"a": 1, "b": "x"}, {"a": 2, "b": "y"}],
        np.array([[1, "x"], [2, "y"]], dtype=object),
        pd.DataFrame({"extra": 0, "b ": ["x", "y"], "a": [1, 2]}, index=["p", "q"]),
    ],
    ids=lambda data: type(data).__name__,
)
def test_any_container_conforms(data):
    pd.testing.assert_frame_equal(Schema.of(COLUMNS).conform(data), pd.DataFrame(COLUMNS))


def test_one_row_may_be_a_dict_or_a_series():
    frame = pd.DataFrame(COLUMNS)
    for row in ({"a": 1, "b": "x"}, frame.iloc[0]):
        pd.testing.assert_frame_equal(Schema.of(frame).conform(row), frame.iloc[:1])


def test_names_become_strings_and_the_users_frame_stays_as_it_was():
    frame = pd.DataFrame([[1.0, 2.0]], columns=pd.MultiIndex.from_tuples([("a", 1), ("b", "")]))
    before = frame.copy()
    plain = Schema.of(frame).conform(frame)
    plain.iloc[0, 0] = 99.0
    assert list(plain) == ["a_1", "b"]
    pd.testing.assert_frame_equal(frame, before)


def test_the_description_is_json():
    described = json.loads(json.dumps(Schema.of({"when": ZONED, "n": [1, 2, 3]}).describe()))
    assert described == {"when": "datetime (Asia/Tokyo)", "n": "integer"}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"a": [1]}, "needs the column 'b'"),
        ({"a": [1], "b.": ["x"]}, "Rename 'b.'"),
        (np.zeros((2, 3)), "3 unnamed columns, but the model expects 2"),
        (pd.DataFrame([[1, 2]], columns=[1, "1"]), "More than one column is named '1'"),
        ({"a": [1], "b": [1, 2]}, "not a table"),
        (42, "got int"),
    ],
)
def test_mistakes_are_named(data, message):
    with pytest.raises(DSAgentError, match=message):
        Schema.of(COLUMNS).conform(data)


def test_as_frame_keeps_the_index():
    assert as_frame(pd.DataFrame({0: [1]}, index=["k"])).loc["k", "0"] == 1


def test_a_word_that_pandas_took_for_a_gap_in_training_is_a_gap_in_a_file():
    schema = Schema.of(pd.DataFrame({"roof": ["Tile", None], "pool": ["None", None]}))
    new = schema.conform(pd.DataFrame({"roof": ["None"], "pool": ["None"]}))
    assert pd.isna(new["roof"][0]) and new["pool"][0] == "None"


def test_short_month_names_are_read_though_may_comes_first():
    schema = Schema.of(pd.DataFrame({"day": NAIVE}))
    new = schema.conform(pd.DataFrame({"day": ["28 May 2023", "20 Oct 2023", "2 Jan 2024"]}))
    assert new["day"].dt.month.tolist() == [5, 10, 1]
