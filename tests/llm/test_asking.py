"""What `ask` sends, what it leaves alone, and when it replays. A new `Notebook` is a restart."""

import io
import json
from contextlib import redirect_stdout

import pandas as pd
import pytest

from jupyter_dsagent import load, solve
from jupyter_dsagent.assistant.ask import Asker, Conversation
from jupyter_dsagent.commands.context import Executed
from jupyter_dsagent.llm.failures import Refused
from jupyter_dsagent.llm.ledger import Ledger
from jupyter_dsagent.plans.fingerprint import digest, fingerprint
from jupyter_dsagent.record.folder import WorkFolder
from tests.llm.server import fenced
from tests.llm.test_client import client
from tests.llm.test_planning import QUICK, loans

MEANS = 'means = df.groupby("late")["income"].mean()\nprint(means)'


class Notebook:
    def __init__(self, folder, cell="first", **variables):
        self.variables, self.turns, self.cell, self.screen = (
            {"df": loans()} | variables,
            [],
            cell,
            "",
        )
        self.ledger = Ledger(folder=WorkFolder(folder, warn=pytest.fail))

    def ask(self, question="Why?", run=True, **options):
        asker = Asker(self.variables, self.turns, self.show if run else None, self.cell)
        return Conversation(question, asker, client(self.ledger, **options)).answer()

    def show(self, source, step):
        with redirect_stdout(io.StringIO()) as printed:
            try:
                print(value if (value := step()) is not None else "")
            except (KeyError, ValueError) as error:
                return Executed("", f"{type(error).__name__}: {error}\nline 1: {source}")
        self.screen += printed.getvalue()
        return Executed(printed.getvalue())


def report(server, call=-1):
    return server.prompts[call].partition("## Steps run so far")[2]


@pytest.mark.parametrize(
    "step",
    [
        'print(df.loc[df["income"].idxmax()])',
        'df.nlargest(1, "income").iloc[0]',
        'print(df.nlargest(1, "income").to_string(index=False))',
        'df.nlargest(1, "income").to_dict("records")',
        'df.nlargest(1, "income").reset_index()',
    ],
)
def test_a_record_stays_on_the_screen_and_the_user_is_told(server, tmp_path, step):
    server.script(fenced(step), "Done.")
    notebook = Notebook(tmp_path)
    answer = notebook.ask(ignore=["creed"])
    assert "Zebulon" in notebook.screen
    assert "It printed:\n<withheld: what line 1 printed comes from single rows" in report(server)
    assert "holder" not in report(server)
    assert any("withheld in part" in remark for remark in answer.remarks)


def test_rows_are_sent_when_asked_for_but_never_an_ignored_column(server, tmp_path):
    server.script(fenced('df.to_dict("records")[0]'), fenced('df["creed"].str[1:]'), "Done.")
    Notebook(tmp_path).ask(share="rows", ignore=["creed"])
    assert "Zebulonaa" in report(server) and "KeyError" in report(server)
    assert not [word for word in ("edi", "Sith", "'creed'") if word in report(server)]


def test_a_step_that_raises_its_data_sends_none(server, tmp_path):
    server.script(fenced('raise ValueError(df["creed"][0])'), "Done.")
    Notebook(tmp_path).ask()
    assert "ValueError: <withheld>" in report(server)


def test_means_are_sent_exactly_under_a_name_and_in_a_later_question(server, tmp_path):
    server.script(fenced(MEANS), "Done.", fenced("means.to_dict()"), "Done.")
    notebook = Notebook(tmp_path)
    assert not notebook.ask().remarks + notebook.ask("And again?").remarks
    means = notebook.variables["means"]
    assert str(means) in report(server, 1) and str(means.to_dict()) in report(server)


@pytest.mark.parametrize("step", ['d2 = df\nd2["debt"] = 0', 'd2 = {"a": df}\nd2["a"]["debt"] = 0'])
def test_no_step_changes_the_users_frame(server, tmp_path, step):
    server.script(fenced(step), fenced('print(df["debt"].sum() > 0)'), "Done.")
    notebook = Notebook(tmp_path)
    answer = notebook.ask()
    assert notebook.variables["df"].equals(loans()) and "d2" not in notebook.variables
    assert "it changes the user's df" in report(server) and "True" in report(server)
    assert len(answer.cells) == 1


@pytest.mark.parametrize("name", ["y", "other"])
def test_an_answer_never_stands_under_figures_that_have_changed(server, tmp_path, name):
    def notebook(value):
        y = pd.Series([value] * 20)
        return Notebook(tmp_path, **{name: y if name == "y" else y.to_frame()})

    server.answer = lambda request: (
        f"It is {report(server).split('printed:')[1].split()[0]}."
        if report(server)
        else fenced(f"print({name}.to_numpy().mean())")
    )
    answers = [notebook(value).ask() for value in (0.5, 0.25, 0.5, 0.25)]
    assert [answer.text for answer in answers] == ["It is 0.5.", "It is 0.25."] * 2
    assert [answer.replayed for answer in answers] == [False, False, True, True]


def test_an_edited_helper_is_used_by_the_next_question(server, tmp_path):
    (knowledge := tmp_path / "kb").mkdir()
    server.script(fenced('print(twice(df["late"]).sum())'), "Done.")
    notebook = Notebook(tmp_path / "work")
    for factor in (2, 3):
        (knowledge / "h.py").write_text(f"def twice(x):\n    return {factor} * x\n")
        assert not notebook.ask(knowledge=knowledge).replayed
        assert notebook.variables["twice"](1) == factor
        assert f"{factor * loans()['late'].sum()}\n" in notebook.screen
        server.script(fenced('print(twice(df["late"]).sum())'), "Done.")


def test_a_replay_inserts_its_cells_where_they_have_not_been(server, tmp_path):
    server.script(fenced(MEANS))
    asked = [Notebook(tmp_path, cell).ask(run=False) for cell in ("a", "a", "b", "b")]
    assert [answer.has_cells for answer in asked] == [False, True, False, True]
    assert len(server.requests) == 1


def test_a_refusal_is_asked_again(server, tmp_path):
    server.script("I cannot help with that.", "Because.")
    with pytest.raises(Refused):
        Notebook(tmp_path).ask()
    assert Notebook(tmp_path).ask().text == "Because."


def test_an_answer_of_the_first_release_replays(server, tmp_path):
    notebook, frames = Notebook(tmp_path), {"df": loans()}
    key = digest("Why?", [], fingerprint([loans()]), ("m", "stats", True, False))
    kept = {"question": "Why?", "text": "Because.", "cells": (MEANS,)}
    notebook.ledger.remember(key, (digest([], fingerprint(frames)), kept))
    for each in (notebook, Notebook(tmp_path)):
        answer = each.ask()
        assert (answer.text, answer.has_cells, "means" in each.variables) == (
            "Because.",
            True,
            True,
        )
    assert not server.requests


def test_two_runs_of_one_folder_have_their_own_answers(server, tmp_path):
    server.script("Late.", "Debt.")
    options = QUICK | {"llm": None, "workdir": tmp_path, "jobs": 1}
    for target in ("late", "debt"):
        assert solve(loans(), target, **options).ask("What?", llm="m").text == f"{target.title()}."
    again = load(tmp_path).ask("What?", llm="m")
    assert (again.text, again.replayed) == ("Debt.", True)
    assert "Zebulon" not in json.dumps(server.requests)
