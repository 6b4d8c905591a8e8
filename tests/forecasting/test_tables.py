"""Series as people keep them: what is understood, and what the next steps are called."""

import numpy as np
import pandas as pd
import pytest

from jupyter_dsagent import DSAgentError
from jupyter_dsagent.intake.understanding import understand
from jupyter_dsagent.runtime.forecasting.requests import given_steps, next_steps
from jupyter_dsagent.settings import Options
from jupyter_dsagent.tables.competition import load_data
from jupyter_dsagent.task.cell import task_from_cell, task_to_cell
from jupyter_dsagent.task.forecasting.recognising import evident_series
from jupyter_dsagent.task.table import prepare


def read(frame, target=(), words="", **options):
    target = (target,) if isinstance(target, str) else target
    understood = understand(load_data(frame), target, words, Options(**options))
    task = task_from_cell(task_to_cell(understood.task))
    assert task == understood.task
    return prepare(frame, task), {each.kind: each.message for each in understood.findings}


def one_series(times):
    return pd.DataFrame({"t": times, "y": np.random.default_rng(0).normal(50, 5, len(times))})


def dates(start, freq, count=64, **more):
    return pd.date_range(start, periods=count, freq=freq, **more)


def numbered_weeks(first, last):
    """Every year has the same weeks, though 2020 has 53 by ISO, and 2021 has 52."""
    return pd.Index([100 * year + n for year in (2020, 2021, 2022) for n in range(first, last + 1)])


WEEKS = dates("2020-01-06", "7D", 120).isocalendar()


@pytest.mark.parametrize(
    ("times", "spacing", "seasons"),
    [
        (dates("2020-01-01", "D"), "D", (7,)),
        (dates("2020-01-01", "B"), "B", (5,)),
        (dates("2020-01-02", "W-THU", 80), "W", (52,)),
        (dates("2020-01-02", "28D"), "4W", (13,)),
        (dates("2015-01-31", "ME"), "M", (12,)),
        (dates("2015-01-01", "MS") + pd.Timedelta(days=14), "M", (12,)),
        (dates("2020-01-01", "SMS"), "SM", (24,)),
        (dates("2020-01-15", "SME"), "SM", (24,)),
        (dates("2005-03-31", "QE"), "Q", (4,)),
        (dates("1950-01-01", "YS"), "Y", ()),
        (dates("2020-01-01 00:07", "15min", 300), "15min", (96,)),
        (dates("2021-03-25 20:00", "h", 56, tz="Europe/Paris"), "h", (24,)),
        (dates("2021-01-25", "D", tz="Europe/Paris"), "D", (7,)),
        (dates("2021-03-20", "6h").tz_localize("Europe/Paris"), "6h", (4, 28)),
        (dates("2021-01-25 12:00", "D", tz="Europe/Paris"), "D", (7,)),
        (pd.period_range("2015-01", periods=64, freq="M"), "M", (12,)),
        (pd.Index(range(1950, 2014)), 1, ()),
        (pd.Index(range(0, 320, 5)), 5, ()),
        (dates("2015-01-01", "MS").strftime("%Y%m").astype(int), "M", (12,)),
        (dates("2020-01-01", "D").strftime("%Y%m%d").astype(int), "D", (7,)),
        (pd.Index(100 * WEEKS.year + WEEKS.week).astype(int), "W", (52,)),
        (numbered_weeks(1, 52)[:112], "W", (52,)),
        (numbered_weeks(1, 53)[:112], "W", (53,)),
        (numbered_weeks(0, 52)[:112], "W", (53,)),
    ],
)
def test_the_next_steps_go_on_as_the_table_writes_its_times(times, spacing, seasons):
    table, _ = read(one_series(times[:-4]).iloc[::-1], "y", time="t", horizon=4)
    assert (table.task.spacing, table.task.seasons) == (spacing, seasons)
    assert not np.isnan(table.panel.y).any()
    assert next_steps(table.layout, table.panel).rows["t"].tolist() == times[-4:].tolist()


@pytest.mark.parametrize(
    ("times", "spelled"),
    [
        (dates("2015-01-01", "MS"), lambda times: times.strftime("%Y-%m")),
        (dates("2019-12-30", "D"), lambda times: times.strftime("%d/%m/%Y")),
        (dates("2020-01-06", "7D"), lambda times: times.strftime("%G-W%V")),
        (dates("2005-01-01", "QS"), lambda times: [f"{t.year} Q{t.quarter}" for t in times]),
        (dates("2021-02-10", "D", tz="Europe/Paris"), lambda times: times.astype(str)),
    ],
)
def test_later_times_in_text_are_read_as_the_first_were(times, spelled):
    table, _ = read(one_series(spelled(times[:-4])), "y", horizon=4)
    future = pd.DataFrame({"t": spelled(times[[-1, -3]])})
    assert given_steps(table.layout, table.panel, future).ahead.tolist() == [4, 2]


def test_later_dates_that_read_both_ways_are_refused():
    table, _ = read(one_series(dates("2020-01-01", "D", 360)), "y", horizon=120)
    with pytest.raises(DSAgentError, match="day or the month first"):
        given_steps(table.layout, table.panel, pd.DataFrame({"t": ["02/03/2021"]}))


@pytest.mark.parametrize("parts", [12, 24])
def test_fractions_of_a_year_stay_on_their_steps(parts):
    times = 1949 + (np.arange(148) + 0.5) / parts
    table, _ = read(one_series(times[:-4]), "y", horizon=4)
    rows = next_steps(table.layout, table.panel).rows
    assert rows["t"].to_numpy() == pytest.approx(times[-4:], abs=1e-8, rel=0)
    assert given_steps(table.layout, table.panel, rows).ahead.tolist() == [1, 2, 3, 4]


def test_months_in_words_are_counted_in_numbered_weeks():
    frame = one_series(range(150)).rename(columns={"t": "week"})
    assert read(frame, words="Forecast y for the next 3 months")[0].task.horizon == 13


def test_a_weekend_lies_between_business_days():
    table, _ = read(one_series(dates("2020-01-01", "B")), "y", horizon=5)
    future = pd.DataFrame({"t": dates("2020-04-03", "D", 4)})
    assert table.layout.grid.lie_between(future).tolist() == [False, True, True, False]


def test_a_week_that_the_table_s_years_do_not_have_is_refused():
    table, _ = read(one_series(numbered_weeks(1, 52)[:102]), "y", time="t", horizon=4)
    with pytest.raises(DSAgentError, match="numbered 1 to 52, and these rows have a week 53"):
        given_steps(table.layout, table.panel, pd.DataFrame({"t": [202153]}))


@pytest.mark.parametrize(
    ("indexed", "time", "series"),
    [
        (lambda frame: frame.set_index(["store", "week"]), "week", "store"),
        (lambda frame: frame.set_index(["store", "week"])["units"], "week", "store"),
        (lambda frame: frame.set_index("store"), "week", "store"),
        (lambda frame: frame.set_index("week").to_period("W"), "week", "store"),
        (lambda frame: frame.set_index("week", drop=False).rename_axis("week"), "week", "store"),
        (lambda frame: frame.rename_axis("row"), "week", "store"),
        (lambda f: f.set_index(["store", "week"]).rename_axis([None, None]), "time", "series"),
    ],
)
def test_an_index_is_read_as_columns(make_sales, indexed, time, series):
    frame = make_sales()
    table, _ = read(indexed(frame), words="Forecast the next 8 weeks of units")
    assert (table.task.time, table.task.series) == ((time,), (series,))
    again = table.layout.read(table.layout.long(indexed(frame)))
    for panel in (table.panel, again):
        assert np.array_equal(panel.y, frame.pivot(index="store", columns="week", values="units"))


def test_a_lone_series_needs_only_a_horizon():
    table, _ = read(pd.Series(range(40), dates("2020-01-01", "MS", 40)), horizon=3)
    assert next_steps(table.layout, table.panel).rows["time"][0] == pd.Timestamp("2023-05-01")
    years = pd.Series(range(40), pd.RangeIndex(1980, 2020, name="year"), name="y")
    assert read(years, horizon=3)[0].task.time == ("year",)


def test_a_column_of_lists_gets_its_remedy():
    frame = one_series(dates("2020-01-01", "D"))
    with pytest.raises(DSAgentError, match="--ignore tags"):
        read(frame.assign(tags=[["a"]] * len(frame)), "y", horizon=4)


def test_a_year_and_its_week_are_one_time():
    frame = one_series(WEEKS.index).assign(year=WEEKS.year.array, week=WEEKS.week.array)
    table, _ = read(frame.drop(columns="t")[:103], "y", horizon=3)
    rows = next_steps(table.layout, table.panel).rows
    assert rows.to_numpy().tolist() == [[2021, 52], [2022, 1], [2022, 2]]


@pytest.mark.parametrize(
    ("words", "horizon", "series", "known", "metric"),
    [
        ("Forecast the next 8 weeks of units for each store", 8, ("store",), (), "mase"),
        ("Forecast units 8 weeks ahead, if possible.", 8, None, (), "mase"),
        ("Predict units per store for the next three months.", 13, ("store",), (), "mase"),
        (
            "Forecast units 4 weeks ahead. The price is known in advance.",
            4,
            None,
            ("price",),
            "mase",
        ),
        ("Forecast next week's units by region. Use WAPE.", 1, ("region",), (), "wape"),
    ],
)
def test_words_make_a_forecast(make_sales, words, horizon, series, known, metric):
    table, findings = read(make_sales(), words=words)
    task = table.task
    assert (task.target, task.time, task.horizon) == (("units",), ("week",), horizon)
    assert (task.series, task.known, task.metric) == (series or ("store",), known, metric)
    assert "instruction" not in findings


@pytest.mark.parametrize(
    "rider", ["ignoring visits", "and do not use visits", "weighted by visits"]
)
def test_what_follows_the_series_is_no_series_and_is_not_lost(make_sales, rider):
    table, findings = read(
        make_sales(), words=f"Forecast units 8 weeks ahead for each store, {rider}."
    )
    assert table.task.series == ("store",) and "visits" in findings["instruction"]


def test_columns_get_their_uses(make_sales):
    table, findings = read(make_sales(), "units", horizon=8, known="price")
    layout = table.layout
    assert (layout.static, layout.known, layout.past) == (("region",), ("price",), ("visits",))
    assert "--known visits" in findings["known"]


def test_rows_beyond_the_last_target_give_the_known_columns(sales):
    planned = sales[1].assign(units=np.nan, visits=np.nan)
    table, _ = read(pd.concat([sales[0], planned]), "units", horizon=8)
    assert table.task.known == ("price",)
    assert len(next_steps(table.layout, table.panel).rows) == len(planned)


@pytest.mark.parametrize("words", ["", "Predict whether units will rise in the next 8 weeks."])
def test_series_without_a_horizon_stay_rows_and_get_the_line_to_type(make_sales, words):
    table, findings = read(make_sales(), "units", words)
    assert table.task.horizon is None
    assert "`--time week --series store --horizon 8`" in findings["forecast"]


def test_series_in_the_index_are_not_shuffled_in_silence(make_sales):
    frame = make_sales().set_index(["store", "week"])
    assert "add `--time week --series store" in read(frame, "units")[1]["forecast"]


def test_unrelated_rows_with_a_date_are_not_taken_for_series():
    _, findings = read(one_series(dates("2020-01-01", "D", 200)).assign(x=range(200)), "y")
    assert "forecast" not in findings


@pytest.mark.parametrize("time", [(), ("wait",), ("flag",), ("kind",), ("t", "x")])
def test_odd_columns_do_not_upset_the_look_for_series(time):
    frame = one_series(dates("2020-01-01", "D", 40).repeat(2))
    frame = frame.assign(
        lists=[[n] for n in range(80)],
        wait=pd.to_timedelta(range(80), "h"),
        flag=np.arange(80) > 40,
        kind=pd.Categorical([f"k{n // 2}" for n in range(80)]),
        x=pd.array([1, 2, None, 4] * 20, "Int64"),
    )
    assert evident_series(frame, "y", time) is None


def test_absent_steps_are_gaps_unless_only_sales_were_recorded():
    frame = one_series(dates("2020-01-01", "D", 200))
    table, findings = read(frame.drop(range(50, 70)), "y", horizon=7)
    assert np.isnan(table.panel.y).sum() == 20 and "unknown" in findings["absent"]
    frame["y"] = np.random.default_rng(0).poisson(0.8, 200) + np.isin(np.arange(200), [0, 199])
    table, findings = read(frame[frame["y"] > 0], "y", horizon=7)
    assert table.panel.y[0].tolist() == frame["y"].tolist() and "count as 0" in findings["absent"]


def test_a_known_column_does_not_betray_an_absent_row(make_sales):
    table, _ = read(make_sales()[:600], "units", horizon=4, known="price", absent="zero")
    is_zero = table.panel.y == 0
    assert is_zero.any() and not np.isnan(table.panel.values["price"][is_zero]).any()


def test_copies_are_averaged_and_transactions_added_up():
    frame = one_series(dates("2020-01-01", "D", 100))
    table, findings = read(pd.concat([frame, frame[:1]]), "y", horizon=7)
    assert np.allclose(table.panel.y[0], frame["y"]) and "averaged" in findings["duplicates"]
    seconds = np.random.default_rng(0).integers(0, 100 * 86_400, 2_000)
    orders = one_series(pd.Timestamp("2020-01-01") + pd.to_timedelta(seconds, "s"))
    with pytest.raises(DSAgentError, match="--spacing D"):
        read(orders, "y", horizon=7)
    table, findings = read(orders, words="Forecast y for the next 7 days")
    assert np.allclose(table.panel.y[0], orders.groupby(orders["t"].dt.date)["y"].sum())
    assert "added up" in findings["duplicates"]


@pytest.mark.parametrize("wide", ["series", "times"])
def test_a_wide_table_is_read_as_the_long_one(make_sales, wide):
    long = make_sales()[["store", "week", "units"]]
    frame = long.pivot(index="week", columns="store", values="units")
    if wide == "series":
        table, _ = read(frame, tuple(frame), horizon=8)
    else:
        table, _ = read(frame.set_axis(frame.index.astype(str)).T, "units", horizon=8)
    assert table.task.wide == wide
    assert np.array_equal(table.panel.y, read(long, "units", horizon=8)[0].panel.y)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"horizon": 200}, "too few to test a forecast of 200"),
        ({"horizon": 4, "holdout": 0.2}, "`holdout` does not apply"),
        ({"horizon": 4, "known": "units"}, "is given as 'target', 'known'"),
        ({"horizon": 4, "time": "region"}, "fewer than three times"),
        ({"horizon": 4, "time": "store"}, "not times"),
        ({"horizon": 4, "spacing": "fortnight"}, "spacing 'fortnight' is not known"),
        ({"horizon": 4, "models": "svm"}, "no model 'svm'"),
        ({"series": "store"}, "--horizon N"),
    ],
)
def test_a_mistake_gets_its_remedy(make_sales, options, message):
    with pytest.raises(DSAgentError, match=message):
        read(make_sales(), "units", **options)


def test_a_wrong_date_is_refused_before_memory_is_taken(make_sales):
    frame = one_series(dates("2020-01-01", "s", 500))
    frame.loc[0, "t"] = pd.Timestamp("1970-01-01")
    with pytest.raises(DSAgentError, match="Look for a wrong date"):
        read(frame, "y", horizon=5)
