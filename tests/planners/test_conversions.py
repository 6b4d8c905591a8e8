"""Values as people type them, read by the baseline preprocess cell."""

import numpy as np
import pandas as pd
import pytest

from jupyter_dsagent.planners.recipes.preprocess.base import base
from jupyter_dsagent.planners.recipes.recipe import Context
from jupyter_dsagent.runtime.cells import Cell
from jupyter_dsagent.runtime.problem import Problem
from jupyter_dsagent.runtime.schema import Schema
from jupyter_dsagent.tables.profile import profile_table
from jupyter_dsagent.task.task import Task

GAP = np.nan


def reader(values):
    """Return the cell written for a column of these values, and a function that applies it."""
    frame = pd.DataFrame({"x": list(values) * 10})
    schema = Schema.of(frame)
    X = schema.conform(frame)
    problem, task = Problem(("y",), "regression"), Task(("y",), "regression", "rmse")
    source = base.write(Context(X, profile_table(X), np.zeros((len(X), 1)), problem, task))
    step = Cell(base.name, source).run()["step"]
    return source, lambda new: step(schema.conform(pd.DataFrame({"x": list(new)})))["x"]


def dates(*values):
    return [pd.Timestamp(value) for value in values]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        (["$4.99", "$1,200.50", "-$3", "0"], [4.99, 1200.5, -3, 0]),
        (["(1,200)", "300", "−5", "1,000"], [-1200, 300, -5, 1000]),
        (["Rs. 500", "Rs. 1,20,000", "Rs.75"], [500, 120000, 75]),
        (["10,000+", "500+", "1,000,000+"], [1e4, 500, 1e6]),
        (["1197 CC", "998 CC", "N/A", "72 CC"], [1197, 998, GAP, 72]),
        (["12%", "0.5%", "-3 %"], [12, 0.5, -3]),
        (["19M", "8.5k", "120"], [19e6, 8500, 120]),
        (["1.5 kg", "250 g", "2kg"], [1500, 250, 2000]),
        (["2h 50m", "19h", "5m"], [170, 1140, 5]),
        (["5'11\"", "6'0\"", "4'9\""], [71, 72, 57]),
        (["1.200,50 €", "3,5 €", "7 €"], [1200.5, 3.5, 7]),
        (["1:02:03", "59:30", "2:00:00"], [3723, 3570, 7200]),
        (["6:30 PM", "12:05 am", "12:00:10PM"], [66600, 300, 43210]),
        (["29.85", " ", "?", "1e3", "7"], [29.85, GAP, GAP, 1000, 7]),
        (["Yes", "no", "YES ", "N", "?"], [1, 0, 1, 0, GAP]),
        ([12.5, -999, 40, 33], [12.5, GAP, 40, 33]),
        (["12 kg", "-999", "40 kg", "33 kg"], [12, GAP, 40, 33]),
        (["London", "london ", "?", "Paris"], ["london", "london", GAP, "paris"]),
        (["25/12/2023", "03/04/2024"], dates("2023-12-25", "2024-04-03")),
        (["5 Jan 2021", "March 7, 2020"], dates("2021-01-05", "2020-03-07")),
        (["2024-03-04T02:00+02:00", "2024-03-05T00:00Z"], dates("2024-03-04", "2024-03-05")),
        ([20240304, 20231225], dates("2024-03-04", "2023-12-25")),
    ],
)
def test_values_read_as_meant_together_alone_and_beside_gaps(typed, meant):
    _, read = reader(typed)
    expected = pd.Series(meant).tolist()
    np.testing.assert_equal(read(typed).tolist(), expected)
    np.testing.assert_equal(read(typed[:1]).tolist(), expected[:1])
    np.testing.assert_equal(read([None, *typed]).tolist()[1:], expected)
    assert read([None, None]).isna().all()
    form = profile_table(pd.DataFrame({"x": typed * 10}))["x"].numbers
    if form and "-999" not in typed:
        np.testing.assert_equal(form.parse(pd.Series(typed)).tolist(), expected)


@pytest.mark.parametrize(
    "codes",
    [
        ["00501", "10001", "02134"],
        ["12A", "12B", "7C"],
        ["1.2.10", "1.3.11", "2.1.10"],
        ["NA", "US", "DE"],
        ["1Story", "2Story", "1.5Fin", "2.5Unf", "1.5Unf", "SLvl"],
        ["1234567890123456789", "1234567890123456790", "2234567890123456789"],
    ],
)
def test_codes_stay_codes(codes):
    assert reader(codes)[1](codes).tolist() == codes


def test_a_word_among_a_few_counts_is_a_level_like_them():
    stops = ["non-stop", "1 stop", "2 stops", "3 stops", "4 stops"]
    assert reader(stops)[1](stops).tolist() == stops


def test_a_word_among_amounts_gets_a_column_of_its_own():
    source, _ = reader(["on request", "$4.99", "$12.50", "$7", "$30", None])
    read = Cell(base.name, source).run()["step"](pd.DataFrame({"x": ["on request", "$7", None]}))
    assert read["x"][1] == 7 and read["x_word"].tolist() == ["on request", "a number", ""]


def test_an_ambiguous_date_names_the_other_reading():
    source, _ = reader(["03/04/2024", "05/06/2024", "07/02/2023"])
    reason = " ".join(source.split())
    assert "could have the day or the month first" in reason
    assert "write %d/%m/%Y" in reason


def test_real_dates_are_read_where_training_had_text():
    _, read = reader(["25/12/2023", "03/04/2024"])
    assert read(dates("2024-05-06")).tolist() == dates("2024-05-06")


def test_numbers_that_a_reader_has_converted_keep_their_decimal_mark():
    source, read = reader(["1.200,50", "3,5", "7,25", "19,99", "on request"])
    assert '"on request" in x' in " ".join(source.split())
    assert read([1200.5, 3.5, 1.234]).tolist() == [1200.5, 3.5, 1.234]
