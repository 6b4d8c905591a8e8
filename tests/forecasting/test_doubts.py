"""Histories that are not what they seem, in the first table and in those that follow it."""

import numpy as np
import pandas as pd
import pytest

from jupyter_dsagent import DSAgentError
from jupyter_dsagent.intake.understanding import understand
from jupyter_dsagent.run.forecasting import arrival
from jupyter_dsagent.settings import Options
from jupyter_dsagent.tables.competition import load_data
from jupyter_dsagent.task.table import prepare


def read(frame, **options):
    understood = understand(load_data(frame), ("units",), "", Options(horizon=4, **options))
    return prepare(frame, understood.task), " ".join(f.message for f in understood.findings)


def orders(start, end, zone=None):
    times = pd.date_range(start, end, freq="47min", tz=zone)
    return pd.DataFrame({"at": times, "units": np.random.default_rng(0).gamma(2, 9, len(times))})


@pytest.fixture(scope="module")
def weeks(make_sales):
    frame = make_sales()[["store", "week", "units"]]
    return frame, frame["week"].rank(method="dense", ascending=False)


def test_a_sound_table_raises_no_doubt(weeks):
    assert not read(weeks[0])[1]


@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
@pytest.mark.parametrize(
    ("spacing", "early"), [("D", "2023-12-31 11:00"), ("M", "2023-12-05"), ("Q", "2023-11-30")]
)
def test_an_unfinished_last_step_is_named(spacing, early, zone):
    whole = orders("2020-01-01", "2023-12-31 23:59", zone)
    assert "incomplete" not in read(whole, spacing=spacing)[1]
    assert "incomplete" in read(whole[whole["at"] < early], spacing=spacing)[1]


def test_two_files_that_each_hold_a_part_of_a_step_add_up():
    whole = orders("2021-01-01", "2023-12-31 23:59")
    old, rest = whole[whole["at"] < "2023-12-05"], whole[whole["at"] >= "2023-12-05"]
    table = read(old, spacing="M")[0]
    for new in (rest, whole[whole["at"] >= "2023-12-02"], whole):
        found = arrival(table, old, new)
        assert found.both["units"].sum() == pytest.approx(whole["units"].sum())
        assert found.remark is None
    assert "incomplete" in arrival(table, old, rest[:99]).remark


def test_a_file_that_was_skipped_is_named():
    old = orders("2023-01-01", "2023-05-31 23:59")
    found = arrival(read(old, spacing="D")[0], old, orders("2023-06-08", "2023-06-10 23:59"))
    assert "7 days between 2023-05-31 and 2023-06-08, so it counts as 0" in found.remark


def test_a_stray_date_is_named_as_the_cause(weeks):
    frame = weeks[0].copy()
    frame.loc[0, "week"] = pd.Timestamp("2032-01-04")
    with pytest.raises(DSAgentError, match="between 2023-04-16 and 2032-01-04"):
        read(frame)


def test_files_that_overlap_are_not_added_up(weeks):
    frame, back = weeks
    table, _ = read(pd.concat([frame, frame[back < 8].eval("units = units + 2")]), series="store")
    assert table.panel.y[:, -1] == pytest.approx(read(frame)[0].panel.y[:, -1] + 1)


@pytest.mark.parametrize(
    ("column", "value", "words"),
    [
        ("units", 0, "Every 'units' of the last 3 weeks is 0"),
        ("units", -999, "-999 in 18 steps"),
        ("store", None, "'store' is empty"),
        ("store", "s1 ", "as in 'S1', 's1 '"),
    ],
)
def test_stand_ins_and_stray_names_are_named(weeks, column, value, words):
    frame, back = weeks
    changed = frame.assign(**{column: frame[column].mask(back < 4, value)})
    assert words in read(changed, series="store")[1]
