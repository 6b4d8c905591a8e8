import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jupyter_dsagent import DSAgentError
from jupyter_dsagent.runtime.related import ranges
from tests.related.shop import view

LINK, STAMP = ["events.key -> main.key"], {"events": "at"}


def events_at(stamps, times, **columns):
    main = pd.DataFrame({"key": 1, "time": times})
    events = pd.DataFrame({"key": 1, "at": stamps, **columns})
    return view(main, {"events": events}, LINK, STAMP)["events"]


def dates(*texts, zone=None):
    found = pd.Series(pd.to_datetime(list(texts), format="ISO8601"))
    return found.dt.tz_localize(zone) if zone else found


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(1, 700), st.integers(1, 30), st.integers(1, 400))
def test_each_summary_equals_that_of_the_rows_before_the_time(seed, size, span, last):
    rng = np.random.default_rng(seed)
    events = pd.DataFrame({"key": rng.integers(2, size=size), "at": rng.integers(40, size=size)})
    events["x"] = np.where(rng.random(size) < 0.2, np.nan, rng.normal(size=size))
    events.loc[0, "x"], events["tag"] = 1.0, rng.choice(list("abc"), size)
    main = pd.DataFrame({"key": rng.integers(3, size=6), "time": rng.integers(45, size=6)})
    window = view(main, {"events": events}, LINK, STAMP)["events"].within(span).last(last)
    found = [window.count(), window.share("tag", "a"), window.distinct("tag"), window.since_last()]
    found += [getattr(window, name)("x") for name in ("sum", "mean", "min", "max", "std", "latest")]
    found += [window.where("tag", "b").sum("x"), window.rows("x").groupby("row")["x"].median()]
    found = pd.concat(found, axis=1).reindex(main.index)
    for row, key, time in main.itertuples():
        seen = events[(events["key"] == key) & events["at"].between(time - span, time - 1)]
        seen = seen.sort_values("at", kind="stable").tail(last)
        x, tag = seen["x"], seen["tag"]
        wanted = [len(seen), tag.eq("a").mean(), tag.nunique(), time - seen["at"].max()]
        wanted += [x.sum(), x.mean(), x.min(), x.max(), x.std(ddof=0)]
        wanted += [x.iloc[-1] if len(x) else np.nan, x[tag == "b"].sum(), x.dropna().median()]
        np.testing.assert_allclose(found.loc[row].to_numpy(float), wanted, rtol=1e-5, atol=1e-6)


def test_long_stretches_are_reduced_without_their_rows():
    values = np.random.default_rng(0).normal(size=5_000)
    low, high = np.array([0, 1, 777, 4_000, 9]), np.array([5_000, 4_999, 3_001, 5_000, 9])
    for operation, empty in ((np.add, 0.0), (np.fmax, -np.inf)):
        wanted = [
            operation.reduce(values[a:b], initial=empty) for a, b in zip(low, high, strict=True)
        ]
        np.testing.assert_allclose(ranges.reduced(operation, empty, values, low, high), wanted)


def test_few_keys_with_long_histories_never_become_a_cross_join():
    hours = pd.date_range("2013-01-01", periods=8_700, freq="h")
    weather = pd.DataFrame(
        {"key": np.repeat(list("abc"), 8_700), "at": np.tile(hours, 3), "x": 1.0}
    )
    main = pd.DataFrame({"key": np.resize(list("abc"), 50_000), "time": np.resize(hours, 50_000)})
    window = view(main, {"events": weather}, LINK, STAMP)["events"]
    assert window.sum("x").tolist() == np.resize(np.arange(8_700), 50_000).tolist()
    with pytest.raises(DSAgentError, match="Narrow it"):
        window.rows()
    assert len(window.last(2).rows()) < 100_000


def test_a_trend_is_per_day():
    window = events_at(dates("2024-01-01 06:00", "2024-01-03 06:00"), dates("2024-02-01"), x=[1, 7])
    assert window.trend("x").tolist() == [3]


def test_a_date_is_known_only_when_its_day_is_over():
    times = dates("2024-03-05 00:00", "2024-03-05 23:59", "2024-03-06 00:00")
    window = events_at(["2024-03-05", "2024-02-28"], times)
    assert window.count().tolist() == [1, 1, 2]
    assert window.since_last()[2] == 1
    assert window.within("7 days").count()[2] == 2


def test_a_main_row_with_a_date_sees_nothing_of_that_day():
    stamps = dates("2024-03-04 23:59", "2024-03-05 00:00", "2024-03-05 08:00")
    assert events_at(stamps, dates("2024-03-05")).count().tolist() == [1]


@pytest.mark.parametrize(
    ("stamps", "times"),
    [
        (
            dates("2024-06-01 09:30", zone="America/New_York"),
            dates("2024-06-01 15:00", "2024-06-01 16:00", zone="Europe/Paris"),
        ),
        (["2024-06-01T09:30:00-04:00"], ["2024-06-01T13:30:00Z", "2024-06-01T13:31:00Z"]),
        (
            dates("2024-06-01 09:30"),
            dates("2024-06-01 09:00", "2024-06-01 10:00", zone="Asia/Tokyo"),
        ),
        (
            dates("2024-10-27 01:10", zone="UTC"),
            dates("2024-10-27 00:30", "2024-10-27 02:30", zone="UTC").dt.tz_convert("Europe/Paris"),
        ),
        (["25/03/2024 09:30"], ["2024-03-25 09:30", "2024-03-25 09:31"]),
    ],
    ids=["two zones", "offsets in text", "no zone", "the repeated hour", "day first"],
)
def test_times_are_compared_as_instants(stamps, times):
    assert events_at(stamps, times).count().tolist() == [0, 1]


def test_a_row_without_a_time_sees_nothing_and_one_without_a_stamp_is_never_seen():
    window = events_at(dates("2024-01-01 01:00", "NaT"), dates("2025-01-01", "NaT"))
    assert window.count().tolist() == window.within("900 days").count().tolist() == [1, 0]


@pytest.mark.parametrize(
    ("stamps", "message"), [([5], "holds numbers"), (["01/02/2024", "03/04/2024"], "day first")]
)
def test_stamps_that_cannot_be_compared_are_refused(stamps, message):
    with pytest.raises(DSAgentError, match=message):
        events_at(stamps, dates("2024-06-01"))


def test_a_row_two_links_down_is_known_no_sooner_than_the_row_between():
    tables = {
        "orders": pd.DataFrame({"id": [1, 2], "key": 7, "at": [10, 20]}),
        "lines": pd.DataFrame({"order": [1, 1, 2, 3], "item": list("abab"), "n": [1, 2, 4, 8]}),
        "items": pd.DataFrame({"item": list("ab"), "price": [10, 100]}),
    }
    links = ["orders.key -> main.key", "lines.order -> orders.id", "lines.item -> items.item"]
    main = pd.DataFrame({"key": 7, "time": [10, 20, 21]})
    lines = view(main, tables, links, {"orders": "at"})["lines"]
    assert lines.sum("n", times="items.price").tolist() == [0, 210, 250]


def test_a_stamped_parent_gives_its_version_at_the_time_and_a_repeated_one_no_more_rows():
    plans = pd.DataFrame({"id": [1, 1, 2], "tier": ["old", "new", "other"], "at": [1, 5, 9]})
    main, link = pd.DataFrame({"key": [1, 1, 2], "time": [5, 6, 6]}), ["main.key -> plans.id"]
    stamped = view(main, {"plans": plans}, link, {"plans": "at"})["plans"]["tier"]
    assert stamped.fillna("none").tolist() == ["old", "new", "none"]
    assert view(main, {"plans": plans}, link)["plans"]["tier"].tolist() == ["new", "new", "other"]


@pytest.mark.parametrize(
    ("own", "parent"),
    [
        ([7, 8], ["007", "009"]),
        ([7.0, np.nan], [7, 9]),
        ([" a", "b"], ["a ", "c"]),
        ([2**60 + 1, 2**60], [2**60 + 1, 5]),
    ],
)
def test_keys_match_across_types_and_padding(own, parent):
    tables = {"parents": pd.DataFrame({"id": parent, "x": [1, 2]})}
    found = view(pd.DataFrame({"key": own}), tables, ["main.key -> parents.id"], time=None)
    assert found["parents"]["x"].fillna(0).tolist() == [1, 0]


def test_two_links_to_one_table_are_told_apart():
    main = pd.DataFrame({"origin": ["a"], "dest": ["b"]})
    tables = {"airports": pd.DataFrame({"code": ["a", "b"], "alt": [1, 2]})}
    links = ["main.origin -> airports.code", "main.dest -> airports.code"]
    found = view(main, tables, links, time=None)
    assert found["airports by dest"]["alt"].tolist() == [2]
    with pytest.raises(DSAgentError, match=r"tables\['airports by origin'\]"):
        found["airports"]
