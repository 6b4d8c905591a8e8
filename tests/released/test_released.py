"""All that the release stored opens whole, and gives the predictions that it gave."""

import ast
import json
import pickle
import shutil
import subprocess
import sys
from contextlib import nullcontext

import nbformat
import pandas as pd
import pytest

from jupyter_dsagent import DSAgentError, load, solve
from jupyter_dsagent.cli import main
from jupyter_dsagent.record.plain import from_plain, loads
from jupyter_dsagent.record.signing import FORMAT
from jupyter_dsagent.tables.competition import Source
from tests.notebook.kernel import started_kernel

NEW_ROWS = {".dsagent": "new.csv", "out": "contest/test.csv"}


def assert_predicts(table, columns, close_to):
    for name, values in columns.items():
        is_text = isinstance(values[0], str)
        assert table[name].tolist() == (values if is_text else close_to(values)), name


def printed(notebook):
    """The probabilities that the notebook printed before and after its refit."""
    cells = [cell for cell in notebook.cells if cell.source.startswith("print(")]
    return [ast.literal_eval(cell.outputs[0].text) for cell in cells]


def survey(notebook):
    """What the extension tells the kernel of these cells."""
    cells = [
        {
            "id": cell.id,
            "source": cell.source,
            "edited": cell.metadata.get("dsagent", {}).get("written") != cell.source,
            "origin": cell.metadata.get("dsagent", {}).get("origin"),
        }
        for cell in notebook.cells
        if cell.source.lstrip("%").startswith("dsagent")
    ]
    return {"v": 1, "seen": None, "stamps": 1, "cells": cells}


@pytest.mark.parametrize("folder", NEW_ROWS)
def test_a_work_folder_opens_whole(
    sample, expected, folder, close_to, same_versions, readable_tables, caplog
):
    stored, files = expected[folder], set((sample / folder / "cache").iterdir())
    run = load(folder)
    assert {name: [p.author, p.source] for name, p in run.plans.items()} == stored["plans"]
    if same_versions:
        board = run.leaderboard
        assert board["path"].tolist() == stored["paths"]
        scores = board.dropna(subset="score").set_index("path")["score"]
        assert scores.to_dict() == close_to(stored["scores"])
        assert set((sample / folder / "cache").iterdir()) == files, "something was fitted again"
    assert_predicts(run.predict(NEW_ROWS[folder]), stored["predictions"], close_to)
    assert run.estimate.value == close_to(stored["estimate"]["value"])
    assert len(run.input("preprocess/base")) == stored["rows"]
    assert not caplog.records


def test_without_its_results_a_work_folder_is_fitted_to_the_same_model(
    expected, close_to, readable_tables
):
    assert main(["clean", ".dsagent"]) == 0
    predictions = load(".dsagent").predict("new.csv")
    assert_predicts(predictions, expected[".dsagent"]["predictions"], close_to)


@pytest.mark.parametrize("folder", ["kept", pytest.param("deleted", marks=pytest.mark.slow)])
def test_the_notebook_runs_to_the_same_models(sample, folder, close_to):
    if folder == "deleted":
        shutil.rmtree(sample / ".dsagent")
    notebook = nbformat.read("loans.ipynb", as_version=4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    with started_kernel(sample) as kernel:
        replies = [
            kernel.run(cell.source, cellId=cell.id, dsagent_live=survey(notebook)) for cell in code
        ]
    assert "Replayed" in replies[1].text
    pairs = zip(code, replies, strict=True)
    now = [
        ast.literal_eval(reply.text) for cell, reply in pairs if cell.source.startswith("print(")
    ]
    before, after = printed(notebook)
    assert now == [close_to(before), close_to(after)]


def test_the_knowledge_folder_gives_its_plan_and_its_helper(sample):
    quick = {"folds": 2, "repeats": 1, "models": "linear", "progress": "off"}
    skip = ("preprocess", "model", "tune")
    run = solve(
        "loans.csv", "late", budget=600, knowledge="knowledge", skip=skip, alternatives=2, **quick
    )
    assert 'X["debt"] / X["income"]' in run.plans["features/ratio"].source
    scored = run.leaderboard.dropna(subset="score")["path"]
    for name in ("features/ratio", "features/headroom"):
        assert run.plans[name].author == "knowledge"
        assert f"preprocess/base > {name} > model/base" in scored.tolist()


def test_the_export_and_the_replaced_model_predict(sample, expected, close_to, same_versions):
    if not same_versions:
        pytest.skip("a pickled model needs the versions that wrote it")
    subprocess.run([sys.executable, "out/predict.py", "contest/test.csv", "p.csv"], check=True)
    assert_predicts(pd.read_csv("p.csv"), expected["out"]["predictions"], close_to)
    [file] = (sample / ".dsagent").glob("previous-model-*.pkl")
    previous = pickle.loads(file.read_bytes()).predict_proba(pd.read_csv("new.csv"))[:, 1]
    assert previous.tolist() == close_to(printed(nbformat.read("loans.ipynb", as_version=4))[0])


def test_the_export_can_be_replaced(expected, close_to, readable_tables):
    assert main(["export", "out", "out"]) == 0
    subprocess.run([sys.executable, "out/predict.py", "contest/test.csv", "p.csv"], check=True)
    assert_predicts(pd.read_csv("p.csv"), expected["out"]["predictions"], close_to)


def test_a_folder_of_format_1_takes_a_refit_and_is_marked_as_newer(
    sample, expected, close_to, readable_tables
):
    done = load(".dsagent").refit("new.csv", append=True)
    assert (done.scored_rows, done.seen.split()[0]) == (20, "320")
    before = done.previous.predict_table(pd.read_csv("new.csv"))["late_probability"]
    assert before.tolist() == close_to(expected[".dsagent"]["predictions"]["late_probability"])
    assert len(load(".dsagent").input("preprocess/base")) == 340
    assert json.loads((sample / ".dsagent" / "dsagent.json").read_text()) == {"format": FORMAT}


def test_the_classes_that_format_1_pickled_may_move(sample, readable_tables, monkeypatch):
    monkeypatch.delattr("jupyter_dsagent.tables.competition.Competition")
    monkeypatch.delattr("jupyter_dsagent.settings.Options")
    [file] = (sample / "out" / "cache").glob("*.inputs")
    source = from_plain(loads(file.read_bytes().partition(b"\n")[2])[0], Source)
    assert (source.competition.id, len(source.frame)) == ("loan_id", 200)


@pytest.mark.parametrize(("kind", "opens"), [("plan", False), ("set", False), ("event", True)])
def test_a_damaged_line_of_format_1_is_refused_unless_it_is_harmless(
    sample, readable_tables, kind, opens
):
    journal = sample / ".dsagent" / "journal.jsonl"
    start, mark, end = journal.read_text().rpartition(f'"type": "{kind}", ')
    journal.write_text(f"{start}{mark}#{end}")
    with nullcontext() if opens else pytest.raises(DSAgentError, match="damaged"):
        assert load(".dsagent").plans
