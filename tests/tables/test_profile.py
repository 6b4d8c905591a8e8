"""The role that a profile gives each kind of column."""

import numpy as np
import pandas as pd
import pytest

from jupyter_dsagent.runtime.schema import Schema
from jupyter_dsagent.tables.profile import MOST_ROWS, profile_table

ROWS = np.arange(200)


def profile_of(values):
    frame = pd.DataFrame({"x": values})
    return profile_table(Schema.of(frame).conform(frame))["x"]


@pytest.mark.parametrize(
    ("values", "role"),
    [
        (ROWS, "identifier"),
        (2**62 + ROWS, "identifier"),
        ([f"u-{n:x}z" for n in ROWS], "identifier"),
        (ROWS**2, "number"),
        ([f"{n} CC" for n in ROWS], "number"),
        (["red", "green"] * 100, "category"),
        ([f"came back {n} times for more" for n in ROWS], "text"),
        (pd.date_range("2020-01-01", periods=200).strftime("%d.%m.%Y"), "date"),
        ([7] * 200, "constant"),
        ([None] * 200, "constant"),
    ],
)
def test_role_follows_meaning(values, role):
    assert profile_of(values).role == role


def test_dates_held_as_text_are_ordered_as_dates():
    days = pd.date_range("2020-01-01", periods=200).strftime("%d-%m-%Y")
    assert profile_of(days).order == 1
    assert profile_of(sorted(days)).order == 0


def test_a_value_that_the_sample_misses_still_counts():
    values = np.zeros(20 * MOST_ROWS)
    values[1] = 1
    assert profile_of(values).role == "number"
