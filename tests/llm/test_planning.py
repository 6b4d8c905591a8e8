"""Whole runs against a scripted server."""

import json
import logging
import os
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from jupyter_dsagent import DSAgentError, solve
from jupyter_dsagent.llm.prompt import estimate_tokens
from tests.llm.server import by_title, completion, error, fenced, serving

RATIO = 'def step(X):\n    return X.assign(ratio=X["debt"] / X["income"])'
CENTRED = 'def step(X):\n    return X.assign(high=X["debt"] - X["debt"].mean())'
PARSING = 'def step(X):\n    return X.assign(n=X["holder"].astype(float))'
NUMBERS = 'make_column_transformer(("passthrough", make_column_selector(dtype_include="number")))'
TREE = f"""from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
step = make_pipeline({NUMBERS}, DecisionTreeClassifier(max_depth=4))"""
# With no budget the built-in planner gives only its baseline, so these runs are short.
QUICK = {"budget": 0, "llm": "scripted", "folds": 2, "repeats": 1, "progress": "off"}


def loans(rows=240):
    rng = np.random.default_rng(0)
    income, ratio = rng.lognormal(3, 1.5, rows), rng.uniform(0.5, 1.5, rows)
    return pd.DataFrame(
        {
            "income": income,
            "debt": income * ratio,
            "holder": [f"Zebulon{chr(97 + i % 26)}{chr(97 + i // 26 % 4)}" for i in range(rows)],
            "creed": rng.choice(["Jedi", "Sith"], rows),
            "late": (ratio + rng.normal(0, 0.1, rows) > 1).astype(int),
        }
    )


def ideas(*names):
    plans = [{"name": n, "what": f"The {n}", "why": "It helps", "suits": "loans"} for n in names]
    return json.dumps({"plans": plans})


def readings(*triples):
    keys = ("setting", "value", "quote")
    return json.dumps({"settings": [dict(zip(keys, each, strict=True)) for each in triples]})


def notices(run):
    events = run.snapshot().events
    return [event.text for event in events if type(event).__name__ == "Notice"]


def only(*stages):
    return {"skip": [s for s in ("preprocess", "features", "model", "tune") if s not in stages]}


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    folder = tmp_path_factory.mktemp("llm")
    marker = folder / "written-by-a-plan"
    replies = {
        "Plan the preprocess": "I am a teapot.",
        "Plan the features": ideas("ratio", "mended", "hostile"),
        "Code features/ratio": fenced(RATIO),
        "Code features/mended": fenced(PARSING),
        "Repair features/mended": [fenced(CENTRED), fenced(RATIO.replace("/", "-"))],
        "Code features/hostile": fenced(f"open({str(marker)!r}, 'w')\n{RATIO}"),
        "Repair features/hostile": fenced(f"open({str(marker)!r}, 'w')\n{RATIO}"),
        "Plan the model": fenced(f'"""A shallow tree."""\n{TREE}'),
        "Rank the paths": '{"ranking": [2, 99, 1]}',
    }
    options = QUICK | {"ignore": ["creed"], "workdir": folder / "work", "select": "llm"}
    with serving(by_title(replies)) as server:
        run = solve(loans(), "late", **options)
        calls = len(server.requests)
        solve(loans(), "late", **options)
    return SimpleNamespace(run=run, server=server, marker=marker, folder=folder, calls=calls)


def test_a_written_feature_is_measured_and_wins(full):
    plan = full.run.plans["features/ratio"]
    assert (plan.author, plan.reason) == ("model", "The ratio.\n\nWhy: It helps. Suits: loans.")
    assert "features/ratio" in full.run.leaderboard["path"][0]
    assert full.run.model.predict(loans(5)).shape == (5,)


def test_the_planner_may_reply_with_a_cell_even_after_nonsense(full):
    board = full.run.leaderboard
    assert board[board["path"].str.contains("model/shallow_tree")]["score"].notna().all()
    assert "model/shallow_tree" in full.run.plans
    assert sum("held no plan" in text for text in notices(full.run)) == 1


def test_the_planner_sees_the_stages_input_the_baseline_and_the_results(full):
    prompt = full.server.prompts[full.server.titles.index("Plan the model stage")]
    assert "'ratio': number" in prompt
    assert full.run.plans["model/base"].source.strip().splitlines()[-1] in prompt
    assert "features/ratio: The ratio. -> 0.9" in prompt
    assert "features/hostile: The hostile. -> failed" in prompt


def test_errors_and_breaches_of_the_contract_are_sent_back(full):
    first, second = (p for p in full.server.prompts if p.startswith("# Repair features/mended"))
    assert "could not convert string to float" in first
    assert "rows around it" in second
    board = full.run.leaderboard
    assert set(board[board["path"].str.contains("features/mended")]["status"]) == {"current"}


def test_barred_code_fails_after_three_repairs_and_can_never_run(full):
    assert full.server.titles.count("Repair features/hostile") == 3
    [row] = full.run.leaderboard.query("path.str.contains('hostile')").to_dict("records")
    assert row["status"] == "failed"
    assert "`open`" in row["failure"]
    with pytest.raises(DSAgentError, match="was not run"):
        full.run.ensemble(row["path"])
    assert not full.marker.exists()


def test_nothing_private_is_sent_and_the_key_is_not_stored(full):
    sent = json.dumps(full.server.requests)
    assert not [word for word in ("Zebulon", "creed", "Jedi") if word in sent]
    assert sum("--share stats" in text for text in notices(full.run)) == 1
    stored = b"".join(f.read_bytes() for f in full.folder.rglob("*") if f.is_file())
    assert b"Repair features/mended" in stored
    assert b"sk-test" not in stored


def test_the_same_run_again_calls_no_model(full):
    assert len(full.server.requests) == full.calls


def test_the_models_own_ranking_stands_beside_the_measured_one(full):
    assert sorted(full.run.leaderboard["llm_rank"].dropna()) == [1, 2]
    assert "0." not in full.server.prompts[full.server.titles.index("Rank the paths")]


def test_words_become_settings_but_flags_win_and_inventions_are_dropped(server):
    reply = readings(
        ("target", "late", "who falls behind"),
        ("ignore", "creed", "Religion is off limits"),
        ("models", "linear", "use only interpretable models"),
        ("metric", "f1", "balance of both errors"),
        ("ignore", "debt", "words that nobody wrote"),
        ("group", "no_such_column", "Who falls behind"),
    )
    trees = fenced(TREE)
    server.answer = by_title({"Understand": reply, "Plan the model": trees, "Repair": trees})
    words = "Who falls behind? Religion is off limits. Use only interpretable models. "
    words += "I care for the balance of both errors."
    run = solve(loans(), None, words, metric="roc_auc", **QUICK | only("model"))
    task = run.task
    assert (task.target, task.ignore, task.metric) == (("late",), ("creed",), "roc_auc")
    assert task.models == ("linear",)
    assert any("no column 'no_such_column'" in text for text in notices(run))
    assert not [f for f in run.findings if "interpretable" in f.message]
    assert "does not allow DecisionTreeClassifier" in run.leaderboard["failure"].dropna().item()
    assert "Jedi" not in json.dumps(server.requests)


@pytest.mark.parametrize(
    ("response", "seconds", "message"),
    [
        (error(401, "Incorrect API key"), 600, "refused the API key"),
        (completion("", delay=600), 3, "timed out"),
    ],
)
def test_a_failing_server_costs_one_message(server, caplog, response, seconds, message):
    server.script(response)
    with caplog.at_level(logging.WARNING):
        run = solve(loans(), "late", "Predict late.", **QUICK | {"llm_budget": seconds})
    assert run.leaderboard["score"].notna().any()
    assert caplog.text.count(message) == 1
    assert os.environ["OPENAI_API_KEY"] not in caplog.text


def test_pause_proposes_in_words_and_codes_the_survivors(server):
    replies = {"Plan the features": ideas("ratio", "unwanted"), "Code": fenced(RATIO)}
    server.answer = by_title(replies)
    run = solve(loans(), "late", pause=True, **QUICK | only("features")).next()
    assert not run.plans["features/ratio"].is_coded
    run.delete("features/unwanted")
    run.define("features/ratio", '"""Debt over income, in my words."""\n')
    run.next()
    assert server.titles == ["Plan the features stage", "Code features/ratio"]
    assert "in my words" in server.prompts[-1]
    assert run.plans["features/ratio"].source.startswith('"""Debt over income, in my words."""\n')
    assert "features/ratio" in run.leaderboard["path"][0]


def test_pause_lets_no_bare_code_past_the_guard(server):
    server.script(fenced(f"import os\n{RATIO}"))
    run = solve(loans(), "late", pause=True, **QUICK | only("features")).next()
    assert "\n# import os\n" in run.plans["features/written"].source


def test_a_plan_that_fails_only_on_the_whole_table_is_repaired(server):
    fragile = RATIO.replace("    return", "    assert len(X) < 500, 'too many rows'\n    return")
    server.answer = by_title({"Plan the features": fenced(fragile), "Repair": fenced(RATIO)})
    run = solve(loans(1200), "late", **QUICK | only("features"))
    assert "too many rows" in server.prompts[-1]
    assert "features/written_2" in run.leaderboard["path"][0]


def test_review_runs_nothing_until_the_user_does(server):
    server.answer = by_title({"Plan the features": fenced(f"raise KeyError('it ran')\n{RATIO}")})
    run = solve(loans(), "late", review=True, **QUICK | only("features"))
    assert server.titles == ["Plan the features stage"]
    assert not run.leaderboard["path"].str.contains("features/").any()
    board = run.plan("features/written", run.plans["features/written"].source)
    assert "it ran" in board["failure"].item()


def test_more_changes_one_plan_and_records_its_parent(server):
    server.script(fenced(RATIO))
    run = solve(loans(), "late", **QUICK | {"alternatives": 0} | only("preprocess")).improve(0)
    assert run.plans["preprocess/base_2"].parent == "preprocess/base"
    assert run.leaderboard["parent"][0] == "preprocess/base"
    assert "Its predictions vary most with" in server.prompts[0]


def test_the_papers_mode_has_only_written_plans(server):
    space = 'def space(trial):\n    return {"max_depth": trial.suggest_int("max_depth", 2, 3)}'
    replies = {"Code model/base": fenced(TREE), "Code preprocess/base": fenced(RATIO)}
    server.answer = by_title(replies | {"Plan the tune": fenced(space)})
    run = solve(loans(), "late", planner="llm", **QUICK | {"llm_budget": 60})
    assert {plan.author for plan in run.plans.values()} == {"model"}
    assert "best = [" in run.plans["tune/written"].source


def test_the_papers_mode_falls_back_when_the_model_gives_no_baseline(server):
    server.script("No.")
    run = solve(loans(), "late", planner="llm", **QUICK | only())
    assert run.plans["model/base"].author == "built-in"
    assert any("built-in plans are used" in text for text in notices(run))


@pytest.mark.slow
def test_prompts_for_500_columns_fit_ollamas_context(server):
    rng = np.random.default_rng(0)
    names = ["".join(rng.choice(list("abcdefghijklmnop"), 14)) for _ in range(497)]
    wide = loans(60).join(pd.DataFrame(rng.normal(size=(60, 497)), columns=names))
    replies = {
        "Plan the features": ideas("ratio"),
        "Code": fenced(PARSING),
        "Repair": fenced(RATIO),
    }
    server.answer = by_title(replies)
    run = solve(wide, "late", "Predict late. " * 900, **QUICK | {"llm": "ollama/small"})
    assert run.leaderboard["path"].str.contains("features/ratio").any()
    for request in server.requests:
        size = sum(estimate_tokens(message["content"]) for message in request["messages"])
        assert size <= 3000
        assert size + request["max_tokens"] <= 4000


@pytest.mark.slow
def test_ten_tokens_a_second_still_lands_a_plan(server):
    padded = f"# {'word ' * 150}\n{RATIO}"
    script = by_title({"Plan the features": ideas("ratio"), "Code": fenced(padded)})

    def slowly(request):
        reply = script(request)
        return completion(reply, usage=None, delay=estimate_tokens(reply) / 10)

    server.answer = slowly
    run = solve(loans(), "late", **QUICK)
    assert "features/ratio" in run.leaderboard["path"][0]
