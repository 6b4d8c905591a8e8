import json

import pytest

from tests.clocks import solve_unhurried
from tests.llm.server import by_title, fenced, serving
from tests.related.shop import shop

PACE = """\
def look_up(tables):
    orders = tables["orders"]
    return [(orders.within("200 days").count() / (orders.count() + 1)).rename("pace")]
"""
LEAKY = """\
def look_up(tables):
    raise ValueError(tables["customers"]["name"].dropna().iloc[0])
"""


@pytest.fixture(scope="module")
def written():
    snapshots, tables = shop()
    tables["customers"]["creed"] = "Jedi"
    ideas = [{"name": name, "what": f"The {name}."} for name in ("pace", "leaky")]
    replies = {
        "Plan the features stage": json.dumps({"plans": ideas}),
        "Code features/pace": fenced(PACE),
        "Code features/leaky": fenced(LEAKY),
        "Repair features/leaky": fenced(LEAKY),
    }
    with serving(by_title(replies)) as server:
        options = {"models": "lightgbm", "skip": ["preprocess", "model", "tune"], "folds": 1}
        options |= {"llm": "scripted", "alternatives": 2, "jobs": 1, "progress": "off"}
        run = solve_unhurried(
            snapshots, "churned", tables=tables, ignore="customers.creed", **options
        )
    return run, server


def test_a_language_model_is_told_the_tables_and_its_look_up_is_measured(written):
    run, server = written
    prompt = server.prompts[server.titles.index("Code features/pace")]
    assert "tables['orders']: many rows, dated by placed_at" in prompt
    board = run.leaderboard
    assert set(board[board["path"].str.contains("features/pace")]["status"]) == {"current"}


def test_no_value_or_hidden_column_of_a_related_table_is_sent(written):
    server = written[1]
    assert "Repair features/leaky" in server.titles
    sent = json.dumps(server.requests)
    assert not [word for word in ("Zebulon", "creed", "Jedi") if word in sent]
