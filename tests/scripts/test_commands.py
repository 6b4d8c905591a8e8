"""A script does with a run's folder what a notebook does with its cells."""

import io
import json
from contextlib import chdir, redirect_stdout
from pathlib import Path

import pytest

from jupyter_dsagent import load
from jupyter_dsagent.cli import main
from tests.scripts.conftest import BROKEN, RATIO


def call(*words, status=0, text=None):
    if text is not None:
        Path("cell.txt").write_text(text)
        words += ("--file", "cell.txt")
    with redirect_stdout(io.StringIO()) as printed:
        assert main([*words, "--json"]) == status, printed.getvalue()
    return json.loads(printed.getvalue())


@pytest.fixture(scope="module", autouse=True)
def started(project):
    with chdir(project):
        quick = ("--budget", "0", "--folds", "2", "--repeats", "1")
        yield call("run", "loans.csv", "--target", "late", "--out", "run", *quick)


def test_a_new_run_gives_its_paths_its_estimate_and_its_findings(started):
    [path] = started["paths"]
    assert (path["path"], path["status"]) == ("preprocess/base > model/base", "current")
    assert call("ranking", "run")["paths"][0]["score"] == load("run").leaderboard["score"][0]
    assert started["estimate"]["value"] == load("run").estimate.value
    assert call("findings", "run")["findings"] == started["findings"]
    columns = call("profile", "loans.csv", "--target", "late")["columns"]
    assert {"name": "late", "role": "target", "missing": 0, "distinct": 2} in columns


def test_a_plan_is_added_compared_ensembled_and_deleted():
    assert "'debt': number" in call("new", "run", "features/ratio")["columns_described"]
    added = call("plan", "run", "features/ratio", text=RATIO)
    [path], gap = added["paths"], added["difference"]
    base = call("ranking", "run", "--plan", "model/base")["paths"][-1]
    assert gap["value"] == pytest.approx(path["score"] - base["score"])
    assert gap["more_than_luck"] and gap["value"] > 2 * gap["standard_error"] > 0
    assert call("show", "run", "features/ratio")["source"] == RATIO
    assert "features/ratio" in call("ensemble", "run", "--suggest")["cell"]

    chosen = call("ensemble", "run", text=path["path"])
    assert chosen["estimate"] == vars(load("run").estimate)
    assert "now holds the new model" in chosen["warnings"][-1]
    assert Path("run/plans/features/ratio.py").read_text() == RATIO

    assert "choose again" in call("delete", "run", "features/ratio")["warnings"][0]
    assert "features/ratio" not in {plan["name"] for plan in call("show", "run")["plans"]}
    assert "features/ratio" in call("export", "run", "model", status=2)["error"]
    assert "features/ratio" not in call("ensemble", "run", "--suggest")["cell"]


def test_a_failure_gives_the_line_of_the_file_and_a_remedy():
    failed = call("plan", "run", "features/typo", text=BROKEN, status=1)
    assert "KeyError: 'dept'" in failed["paths"][0]["error"]
    assert (failed["line"], failed["paths"][0]["score"]) == (3, None)
    assert 'line 3: return X.assign(a=X["dept"])' in failed["error"]


def test_a_named_author_has_its_code_checked():
    failed = call(
        "plan", "run", "features/x", "--author", "bot", text=f"import os\n{RATIO}", status=1
    )
    assert failed["line"] == 1 and "importing `os`" in failed["error"]
    assert "features/x" not in load("run").plans


def test_a_further_search_answers_like_the_ranking():
    found = call("more", "run", "0")
    assert found["paths"] == call("ranking", "run", "--top", "10")["paths"]


@pytest.mark.parametrize(
    ("words", "remedy"),
    [
        (("show", "run", "model/bass"), "Did you mean 'model/base'"),
        (("plan", "run", "features/none"), "--file"),
        (("plan", "run", "features/none", "--file", "absent.py"), "absent.py"),
        (("plan", "run", "feature/a"), "Did you mean 'features'"),
        (("delete", "run", "features/none"), "no plan"),
        (("more", "run", "-1"), "at least 0"),
        (("ranking", "nowhere"), "not a folder"),
    ],
)
def test_a_mistake_is_a_document_with_the_remedy(words, remedy):
    assert remedy in call(*words, status=2)["error"]
