import numpy as np
import pytest

from jupyter_dsagent import DSAgentError, Engine, solve
from jupyter_dsagent.cli import main
from jupyter_dsagent.planners.engines.planner import with_engines
from jupyter_dsagent.runtime.engines import estimator, process
from jupyter_dsagent.runtime.engines.catalog import ENGINES, Spec, environment, variable
from jupyter_dsagent.settings import Options
from jupyter_dsagent.workers.environments import install
from tests.engines.exported import exported_predictions
from tests.llm.server import fenced, serving

pytestmark = pytest.mark.usefixtures("stand_in")
PATH = "preprocess/base > model/tabicl"


@pytest.fixture(scope="module")
def run(stand_in, rows):
    frame = rows[0].assign(label=rows[1]["multiclass"])
    return solve(frame, "label", "Use TabICL.", budget=0, folds=2, repeats=1, progress="off")


def test_an_engine_named_in_words_is_a_measured_cell(run):
    entry = run.leaderboard.set_index("path").loc[PATH]
    assert (entry["status"], entry["author"]) == ("current", "engine")
    assert '"tabicl"' in run.plans["model/tabicl"].source
    assert not [finding for finding in run.findings if finding.kind == "instruction"]


def test_an_export_predicts_without_this_package(run, rows, tmp_path):
    X, labels = rows[0].dropna(), rows[1]["multiclass"][rows[0].notna().all(axis=1)]
    run.ensemble(PATH)
    assert (exported_predictions(run, X, tmp_path)["label"] == labels).mean() > 0.75
    assert (tmp_path / "requirements-tabicl.txt").read_text().count("==") > 3


def test_a_language_model_can_propose_an_engines_settings(run):
    cell = run.plans["model/tabicl"].source.replace('"n_estimators": 8', '"n_estimators": 2')
    with serving(lambda request: fenced(cell)) as server:
        revision = run.revise("model/tabicl", "Make it quicker.", llm="scripted")
    assert "`settings` holds literal keywords" in server.prompts[0]
    assert (str(revision.before.path), revision.entry.status) == (PATH, "current")
    assert '"n_estimators": 2' in revision.plan.source


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("raise", "TabICL failed: OSError: the weights could not be fetched"),
        ("crash", "ended with status 3.*out of luck"),
        ("hang", "stopped after 1 s"),
    ],
)
def test_a_fault_comes_with_the_engines_own_words(rows, fault, message, monkeypatch):
    if fault == "hang":
        monkeypatch.setattr(estimator, "GRACE_SECONDS", 0)
    engine = Engine("tabicl", "regression", seconds=0.5, settings={"fault": fault})
    with pytest.raises(DSAgentError, match=message):
        engine.fit(rows[0], rows[1]["regression"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"engine": "fedot"}, "dsagent engines install fedot"),
        ({"description": "Try AutoGluon too."}, "dsagent engines install autogluon"),
        ({"engine": "autogluten"}, "Did you mean 'autogluon'"),
        ({"engine": "auto"}, "found no engine"),
    ],
)
def test_a_missing_engine_is_refused_before_any_search(rows, options, message):
    with pytest.raises(DSAgentError, match=message):
        solve(rows[0], "y", **options)


@pytest.mark.parametrize("words", ["Do not use FEDOT.", "Try to beat AutoGluon.", "FEDOT got 0.8."])
def test_a_mere_mention_adds_no_engine(words):
    assert with_engines(Options(), words).engine == ()


def test_auto_says_why(rows, stand_in, monkeypatch, caplog):
    monkeypatch.setenv(variable("fedot"), str(stand_in))
    frame = rows[0].assign(label=rows[1]["binary"])
    solve(frame, "label", budget=0, engine="auto", engine_budget=20, folds=2, progress="off")
    assert "leaves out AutoGluon: it is not installed" in caplog.text
    assert "leaves out FEDOT: it needs 30 s a fit" in caplog.text


def test_the_list_gives_interpreters_and_commands(stand_in, capsys):
    main(["engines"])
    listing = capsys.readouterr().out
    assert str(stand_in) in listing and "dsagent engines install fedot" in listing


@pytest.mark.slow
def test_a_failed_install_keeps_the_old_environment(monkeypatch):
    monkeypatch.setitem(ENGINES, "fedot", Spec("FEDOT", "", ("./no/such/folder",), 1))
    kept = environment("fedot") / "kept"
    kept.mkdir(parents=True)
    with pytest.raises(DSAgentError, match=r"Installing FEDOT failed.*no/such/folder"):
        install("fedot")
    assert kept.exists()


def test_an_engine_that_needs_an_older_python_looks_for_one(monkeypatch, tmp_path):
    monkeypatch.setitem(ENGINES, "fedot", Spec("FEDOT", "", (), 1, newest_python=(3, 10)))
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(DSAgentError, match=r"Put python3\.10 on the PATH"):
        install("fedot")
    (tmp_path / "python3.10").write_text("#!/bin/sh\necho the older one ran\nexit 1\n")
    (tmp_path / "python3.10").chmod(0o755)
    with pytest.raises(DSAgentError, match="the older one ran"):
        install("fedot")


def test_weights_are_refused_where_they_would_be_ignored(rows):
    with pytest.raises(DSAgentError, match="takes no sample weights"):
        Engine("tabicl", "regression").fit(rows[0], rows[1]["regression"], np.ones(300))


def test_an_interpreter_that_was_just_killed_is_replaced(rows, stand_in):
    engine = Engine("tabicl", "regression").fit(rows[0], rows[1]["regression"])
    process._kept.processes[stand_in].child.kill()
    assert engine.predict(rows[0]).shape == (300,)
