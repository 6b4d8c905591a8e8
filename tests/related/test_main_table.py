import json

import pandas as pd
import pytest

from jupyter_dsagent import DSAgentError, solve
from jupyter_dsagent.cli import main
from jupyter_dsagent.intake.main_table import open_data
from jupyter_dsagent.intake.understanding import understand
from jupyter_dsagent.settings import Options
from jupyter_dsagent.task.table import table_of
from tests.related.shop import LINKS, shop, write_sqlite

TABLES = shop()[1]
ORDERS = TABLES["orders"]
SENTENCE = "No order in the next 90 days, as of each quarter."


def made(words="", data=TABLES, **flags):
    return open_data(data, (), words, Options.of(**flags))


@pytest.mark.parametrize(
    ("words", "flags", "target", "days", "label"),
    [
        (SENTENCE, {}, "no_orders", 90, lambda later: later.empty),
        (
            "Who will place an order within two weeks?",
            {},
            "any_orders",
            14,
            lambda later: len(later) > 0,
        ),
        ("How many orders in the next month", {}, "number_of_orders", 30, len),
        (
            "",
            {"outcome": "amount", "within": "60 days"},
            "total_amount",
            60,
            lambda later: later["amount"].sum(),
        ),
    ],
)
def test_each_label_is_that_of_its_window(words, flags, target, days, label):
    source, found, _, _ = made(words, **flags)
    assert found == (target,)
    window = pd.Timedelta(days=days)
    assert source.frame["as_of"].max() + window <= ORDERS["placed_at"].max().ceil("D")
    for _, row in source.frame.sample(40, random_state=0).iterrows():
        own = ORDERS[ORDERS["customer"] == row["customer"]]
        ahead = own["placed_at"] - row["as_of"]
        assert (ahead < pd.Timedelta(0)).any()
        assert row[target] == pytest.approx(label(own[ahead.between(window * 0, window, "left")]))


def test_validation_leaves_the_window_between_training_and_scoring():
    source, target, words, options = made("no order in the next 90 days, each month")
    table = table_of(source, understand(source, target, words, options).task)
    assert table.task.gap >= 2
    for train, valid in table.split.folds:
        dates = table.frame["as_of"]
        assert dates.iloc[valid].min() - dates.iloc[train].max() >= pd.Timedelta("90 days")


def test_a_sentence_and_a_database_are_enough(tmp_path):
    file = write_sqlite(tmp_path / "shop.db", **TABLES)
    run = solve(file, description=SENTENCE, budget=0, progress="off")
    assert (run.task.target, list(run.task.links)) == (("no_orders",), LINKS)
    assert 0.6 < run.estimate.value < 0.95
    assert "instruction" not in {finding.kind for finding in run.findings}


def test_the_written_cell_builds_the_same_table(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)  # the length of its path would decide where lines break
    file = write_sqlite(tmp_path / "shop.db", **TABLES)
    assert not main(["snapshots", file.name, SENTENCE, "--json"])
    cell, names = json.loads(capsys.readouterr().out)["source"], {}
    exec(cell, names)
    pd.testing.assert_frame_equal(names["snapshots"], made(SENTENCE, file)[0].frame)
    assert (names["upcoming"]["as_of"] > ORDERS["placed_at"].max()).all()
    assert len(cell.partition('"""\n')[2].splitlines()) <= 30


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"events": "order", "within": "9 days"}, "Did you mean 'orders'"),
        ({"events": "orders"}, "How far ahead"),
        ({"within": "2 years"}, "spans too little time"),
        ({"within": "9 days", "outcome": "amont"}, "Did you mean 'amount'"),
        ({"within": "9 days", "outcome": "channel"}, "holds no numbers"),
        ({"within": "9 days", "table": "orders"}, "Leave them out"),
    ],
)
def test_mistakes_name_their_remedy(flags, message):
    with pytest.raises(DSAgentError, match=message):
        made(**flags)


@pytest.mark.parametrize(
    "dates",
    [["2024-08-15"], ["2025-03-01", "2031-01-01", "1970-01-01"], ["2099-12-31"] * 200],
    ids=["soon", "scattered", "placeholder"],
)
def test_stray_dates_add_no_window_without_events(dates):
    strays = ORDERS.head(len(dates)).assign(placed_at=pd.to_datetime(dates))
    words = "No order in the next 60 days, each month."
    source = made(words, TABLES | {"orders": pd.concat([ORDERS, strays])})[0]
    plain = made(words)[0]
    assert set(source.frame["as_of"]) == set(plain.frame["as_of"])
    assert "is taken to end before 2024-06-24" in source.notes[0]
    assert "taken to end" not in plain.notes[0]
