"""What the user is shown of a language model's work, and what is asked again."""

import json

import pytest

from jupyter_dsagent import solve
from jupyter_dsagent.llm.ledger import Call, Ledger
from tests.llm.server import by_title, error, fenced
from tests.llm.test_planning import QUICK, RATIO, ideas, loans, only
from tests.notebook.kernel import PARITY, SETUP, started_kernel

FIRST = "%%dsagent df --target bought --budget 0 --folds 2 --repeats 1 --jobs 1"


def test_the_privacy_notice_is_no_warning_and_an_error_is(server, caplog, capsys):
    server.script(error(401, "Incorrect API key"))
    solve(loans(), "late", "Predict who is late.", **QUICK)
    assert "--share stats" in capsys.readouterr().out
    assert "refused the API key" in caplog.text and "--share" not in caplog.text


def test_a_search_keeps_why_the_model_was_never_called(server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "localhost:8000")
    run = solve(loans(), "late", **QUICK)
    assert "must start with http://" in Ledger(run.snapshot().notes).setback()
    assert Ledger().setback() is None


def test_a_failed_revision_is_asked_again_and_a_good_one_is_not(server, tmp_path):
    run = solve(loans(), "late", workdir=tmp_path, **QUICK | {"llm": None})
    server.script(fenced("import os"))
    assert run.revise("features", "Add the ratio.", llm="m").entry.status == "failed"
    server.script(fenced(RATIO))
    again = [run.revise("features", "Add the ratio.", llm="m") for _ in range(2)]
    assert [(each.entry.status, each.replayed) for each in again] == [
        ("current", False),
        ("current", True),
    ]


def test_a_search_of_the_first_release_replays_though_the_prompts_have_changed(
    server, tmp_path, monkeypatch
):
    server.answer = by_title({"Plan the features": ideas("ratio"), "Code": fenced(RATIO)})
    options = QUICK | only("features") | {"workdir": tmp_path, "jobs": 1}
    with monkeypatch.context() as release:
        release.setattr("jupyter_dsagent.llm.client.digest", lambda *parts: str(hash(str(parts))))
        release.setattr("jupyter_dsagent.llm.client.Call", lambda *fields, key: Call(*fields))
        solve(loans(), "late", "Predict who is late.", **options)
    calls = len(server.requests)
    for _ in range(2):
        assert "features/ratio" in solve(loans(), "late", "Predict who is late.", **options).plans
    assert len(server.requests) == calls
    solve(loans(200), "late", "Predict who is late.", **options)
    assert server.titles[calls:] == ["Plan the features stage", "Code features/ratio"]


@pytest.mark.slow
def test_in_a_kernel(server, tmp_path):
    (tmp_path / "kb").mkdir()
    helper = tmp_path / "kb" / "codes.py"
    helper.write_text("def part(code):\n    return code % 2\n")
    first = f"{FIRST} --llm m --knowledge kb\nPredict who bought."
    messages = []
    with started_kernel(tmp_path) as kernel:
        kernel.run(SETUP)
        server.script(error(401, "Incorrect API key"))
        kernel.run(first, on_message=messages.append)
        assert not [m for m in messages if m["content"].get("name") == "stderr"]
        replayed = kernel.run(first).text
        assert "refused the API key" in replayed and "add --fresh" in replayed

        server.script(fenced('print(part(df["code"]).mean())'), "Half.")
        kernel.run("%%dsagent ask --run\nHow many are odd?", on_message=messages.append)
        assert "Waiting for m" in json.dumps([m["content"] for m in messages])
        kernel.run(PARITY.replace('X["code"] % 2', 'part(X["code"])'))
        server.script(fenced("def step(X):\n    return X.assign(odd=0.0)"))
        revised = kernel.run("%%dsagent revise features/parity\nSet it to zero.").text
        assert "It is worse than features/parity" in revised and "To use it" not in revised
        assert "features/parity_2 is inserted below" in revised

        helper.write_text("def part(code):\n    return code % 3\n")
        kernel.run(first)
        statuses = kernel.value("dict(zip(run.leaderboard['path'], run.leaderboard['status']))")
        assert statuses["preprocess/base > features/parity > model/base"] == "edited"
        prompts = kernel.run("%dsagent status --prompts").html
        assert prompts.count("<details>") == len(server.requests)
