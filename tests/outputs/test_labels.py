"""Shortening is for display only, and never makes two things look alike."""

import numpy as np
import pandas as pd
import pytest

from jupyter_dsagent.outputs.explaining.columns import levels
from jupyter_dsagent.outputs.explaining.drawing import bars_chart, chart, number_ticks
from jupyter_dsagent.outputs.markup.labels import amounts, labels, shown
from jupyter_dsagent.outputs.markup.page import Page

OFFICES = [f"Northern Regional Sales Office - {town}" for town in ("Hull", "Leeds", "York")]
QUESTION = "How satisfied were you, all in all, with {} during your last stay at one of our hotels?"
ALIKE = [
    OFFICES,
    [QUESTION.format(part) for part in ("the food", "the room", "the room service")],
    ["x" * 90 + middle + "x" * 90 for middle in ("a", "b", "a" + "y" * 90 + "b", "a" + "y" * 91)],
    [51.5071, 51.5072, 51.507200000013, 1.7e9, 1.7e9 + 0.123456, 1e-12, 1.000001e-12],
    list(pd.to_datetime(["2024-01-01 10:00:01", "2024-01-01 10:00:02"])),
    ["a b", "a\nb", "a  b", 1, "1"],
]


@pytest.mark.parametrize("values", ALIKE)
def test_values_that_differ_look_different_and_stay_apart(values):
    assert len({" ".join(label.split()) for label in labels(values, 24)}) == len(values)
    groups = levels(pd.Series(values * 3), None, 10)
    assert groups.value_counts().tolist() == [3] * len(values)


def test_a_doubled_space_in_a_name_shows_wherever_spaces_collapse():
    assert [shown("net sales"), shown("net  sales")] == ["net sales", "net ␣sales"]
    page = Page().line("It's 'net  sales' that is left out.  Keep 'net sales'.")
    assert page.markdown("")[0] == "It's 'net ␣sales' that is left out. Keep 'net sales'."


def test_the_part_that_differs_is_kept():
    food, room, _ = labels(ALIKE[1], 40)
    assert "food" in food and "room" in room and len(food) <= 40


def test_a_level_called_like_our_own_labels_is_a_group_of_its_own():
    values = pd.Series(["(other)"] * 3 + ["(missing)"] * 2 + ["a", None])
    assert levels(values, None, 2).value_counts().tolist() == [3, 2, 1, 1]


def test_numbers_are_shown_as_they_were_written():
    values = (3320.75, 202401.0, 9999.7, 0.000125, np.float32(51.507), 1 / 3, 1234567.8912345)
    assert " ".join(map(shown, values)) == "3320.75 202401 9999.7 0.000125 51.507 0.33333 1234568"
    assert amounts(51.507, 51.512, 51.512) == ["51.507", "51.512", "51.512"]
    assert amounts(0.9991, 0.9998, 13331.2) == ["0.999", "1", "13,331"]


def test_charts_tell_names_and_ticks_apart(chart_texts):
    def draw(axes):
        axes.plot([1.7e9, 1.7e9 + 10], [202401, 202412])
        number_ticks(axes.xaxis)
        number_ticks(axes.yaxis)

    one_of_three = bars_chart("", "", pd.Series([1], ALIKE[1][:1]), "", among=ALIKE[1])
    names, ticks = chart_texts(Page().chart(one_of_three).chart(chart("", [draw])).html)
    assert "food" in names
    assert "1700000010" in ticks and "202410" in ticks
