"""`revise` and `ask`, from Python and in a real kernel."""

import json

import pandas as pd
import pytest
from sklearn.linear_model import Ridge

from jupyter_dsagent import DSAgentError, solve
from jupyter_dsagent.assistant.ask import Asker, Conversation
from jupyter_dsagent.llm.ledger import Ledger
from jupyter_dsagent.record.folder import WorkFolder
from tests.llm.server import by_title, fenced
from tests.llm.test_client import client
from tests.llm.test_planning import QUICK, RATIO, loans
from tests.notebook.kernel import SETUP, started_kernel

SUM = '"""The sum."""\ndef step(X):\n    return X.assign(total=X["debt"] + X["income"])\n'
MEANS = '# Means\nmeans = df.groupby("region")["bought"].mean()\nprint(means.round(2))'


@pytest.fixture
def run(server, monkeypatch):
    monkeypatch.setenv("DSAGENT_LLM", "")
    made = solve(loans(), "late", ignore="creed", **QUICK | {"llm": None})
    monkeypatch.setenv("DSAGENT_LLM", "scripted")
    return made


def test_a_revision_stands_beside_the_old_plan_with_the_difference(server, run):
    server.script(fenced(f'"""The ratio."""\n{RATIO}'))
    run.plan("features/sum", SUM)
    revision = run.revise("features/sum", "Divide instead.")
    assert run.plans["features/sum"].source == SUM
    assert (revision.plan.name, revision.plan.parent) == ("features/sum_2", "features/sum")
    assert str(revision.entry.path) == "preprocess/base > features/sum_2 > model/base"
    assert revision.difference.value == pytest.approx(revision.entry.score - revision.before.score)
    assert revision.difference.value > 0
    assert '+    return X.assign(ratio=X["debt"] / X["income"])' in revision.diff
    assert run.revise("features/sum", "Divide instead.").replayed
    assert len(server.requests) == 1


def test_a_failing_cell_is_mended_and_its_private_literals_stay_home(server, run):
    broken = 'def step(X):\n    return X.assign(a=X["holdr"] == "Zebulonaa")'
    run.plan("features/mine", broken)
    server.script(fenced('def step(X):\n    return X.assign(a=X["holder"] == PRIVATE_1)'))
    revision = run.revise("features/mine")
    assert "KeyError: 'holdr'" in server.prompts[0]
    assert "Zebulon" not in server.prompts[0]
    assert 'X["holder"] == "Zebulonaa"' in revision.plan.source
    assert revision.entry.status == "current"


def test_a_plan_draws_on_the_knowledge_folder_and_says_so(server, tmp_path):
    helper = 'def burden(debt, income):\n    """Debt over income."""\n    return debt / income\n'
    (tmp_path / "finance.py").write_text(helper)
    server.script(fenced('def step(X):\n    return X.assign(b=burden(X["debt"], X["income"]))'))
    run = solve(loans(), "late", knowledge=tmp_path, **QUICK | {"llm": None})
    revision = run.revise("features", "Add the burden of debt.", llm="scripted")
    assert "def burden" in server.prompts[0]
    assert revision.entry.status == "current"
    assert "finance.py: burden" in revision.plan.source


def test_mistakes_are_named(server, run, monkeypatch):
    with pytest.raises(DSAgentError, match="Did you mean 'features'"):
        run.revise("feature", "Anything.")
    with pytest.raises(DSAgentError, match="Say what to change"):
        run.revise("model/base")
    monkeypatch.delenv("DSAGENT_LLM")
    with pytest.raises(DSAgentError, match="needs a language model"):
        run.ask("Why?")


def test_questions_get_the_record_and_the_earlier_turns(server, run):
    server.script("The only one.", "Because.")
    assert run.ask("Which path is best?").text == "The only one."
    run.ask("Why?")
    assert f"Rank 1, {run.leaderboard['score'][0]:.4f}" in server.prompts[0]
    assert "User: Which path is best?\nYou: The only one." in server.prompts[1]
    assert not [
        word for word in ("creed", "Jedi", "Zebulon") if word in json.dumps(server.requests)
    ]


def test_code_that_changes_the_users_table_is_sent_back(server, run):
    server.script(fenced("df['x'] = 1"), fenced("print(df.shape)"))
    assert run.ask("How big is it?").cells == ("print(df.shape)\n",)
    assert "it changes the user's df" in server.prompts[1]


def test_with_no_run_an_analysis_may_use_helpers_models_and_imports(server, tmp_path):
    (tmp_path / "finance.py").write_text("def burden(debt, income):\n    return debt / income\n")
    table = loans()
    names = {"df": table, "y": table["late"], "ridge": Ridge(), "pd": pd, "password": "hunter2"}
    code = 'print(pd.Series(burden(df["debt"], df["income"])).corr(y), ridge.alpha)'
    server.script(fenced("print(password)"), fenced(code))
    answer = Conversation(
        "Does burden matter?", Asker(names, []), client(knowledge=tmp_path)
    ).answer()
    assert answer.cells == (f"# From the knowledge folder: 'finance.py: burden'\n{code}\n",)
    assert "def burden" in server.prompts[0] and "`y`, a Series" in server.prompts[0]
    assert "`password` is not defined" in server.prompts[1]


def test_a_question_is_answered_anew_once_any_table_has_changed(server, tmp_path):
    turns, asker = [], client(Ledger(folder=WorkFolder(tmp_path, warn=pytest.fail)))
    server.script("Five.", "Six.")

    def ask(rows):
        tables = {"df": loans(), "new": loans(rows)}
        return Conversation("How many rows are new?", Asker(tables, turns), asker).answer()

    assert [(a.text, a.replayed) for a in map(ask, (5, 5, 6))] == [
        ("Five.", False),
        ("Five.", True),
        ("Six.", False),
    ]


@pytest.mark.slow
def test_in_a_kernel(server, tmp_path):
    server.answer = by_title(
        {
            "Answer: Plot": f"Two steps.\n{fenced(MEANS)}\n{fenced('means.plot.bar()')}",
            "Answer step 1": fenced('df["regoin"].mode()'),
            "Answer step 2": fenced('print(df.head(3))\nprint("regions:", df["region"].nunique())'),
            "Answer step 3": "There are <b>three</b>.",
            "Revise": fenced('def step(X):\n    return X.assign(odd=X["code"] % 2)'),
        }
    )
    cells = (
        "%%dsagent --llm m\nPlot the share who bought by region.",
        "%%dsagent ask --llm m --run\nHow many regions are there?",
        "%%dsagent df --target bought --budget 0 --folds 2",
        "%%dsagent revise features --llm m\nAdd the parity of the code.",
    )
    with started_kernel(tmp_path) as kernel:
        kernel.run(SETUP)
        drafted, ran, _, revised = map(kernel.run, cells)
        assert MEANS in "\n".join(drafted.inserted)
        assert not kernel.value("'means' in globals()")
        assert "KeyError: 'regoin'" in server.prompts[2]
        assert "regions: 3" in server.prompts[3]
        assert "<withheld: what line 1" in server.prompts[3] and "withheld in part" in ran.text
        assert "&lt;b&gt;three" in ran.html
        assert "features/parity_code: roc_auc" in revised.text
        assert "%%dsagent plan features/parity_code" in revised.inserted[0]
        assert server.prompts[-1] in kernel.run("%dsagent status --prompts").text

        calls = len(server.requests)
        kernel.restart()
        kernel.run(SETUP)
        assert not [reply.inserted for reply in map(kernel.run, cells) if reply.inserted]
        assert len(server.requests) == calls
