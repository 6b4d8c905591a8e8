import sys

import nbformat
import pandas as pd
import pytest
from nbclient import NotebookClient

from jupyter_dsagent import load
from jupyter_dsagent.cli import main
from jupyter_dsagent.outputs.standings.progress import terminal_progress
from jupyter_dsagent.record.events import Progress
from tests.one_worker import on_one_core


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_run_writes_a_model_predictions_a_report_and_a_notebook(tmp_path, capsys):
    sizes = [0.37 * number for number in range(120)]
    frame = pd.DataFrame({"size": sizes, "kind": ["small"] * 60 + ["large"] * 60})
    frame.sample(frac=1, random_state=0).to_csv("my data.csv", index=False)
    pd.DataFrame({"size": [1.0, 43.0]}).to_csv("new.csv", index=False)
    flags = ["--test", "new.csv", "--out", "out", "--budget", "0", "--keep", "size"]
    assert main(["run", "my data.csv", "--target", "kind", *flags]) == 0
    assert "preprocess/base > model/base" in capsys.readouterr().out
    assert pd.read_csv("out/predictions.csv")["kind"].tolist() == ["small", "large"]
    assert {"predict.py", "report.html"} <= {file.name for file in (tmp_path / "out").iterdir()}
    first = nbformat.read("out/notebook.ipynb", as_version=4).cells[1].source
    assert first.startswith("%%dsagent --data '../my data.csv' --target kind")
    assert main(["status", "out"]) == 0
    assert "1 path measured" in capsys.readouterr().out


def test_the_demo_shows_the_leaks_and_keeps_an_earlier_notebook(tmp_path, capsys):
    (tmp_path / "dsagent-demo").mkdir()
    (mine := tmp_path / "dsagent-demo" / "titanic.ipynb").write_text("edited")
    assert main(["demo", "--budget", "0"]) == 0
    printed = capsys.readouterr().out
    assert "Vanderbilt" in printed and "'boat'" in printed and "titanic-2.ipynb" in printed
    assert mine.read_text() == "edited"
    assert 0.8 < load("dsagent-demo/.dsagent").estimate.value < 0.92


@pytest.mark.slow
def test_the_demos_notebook_runs():
    assert main(["demo", "--budget", "0"]) == 0
    notebook = nbformat.read("dsagent-demo/titanic.ipynb", as_version=4)
    NotebookClient(notebook).execute(cwd="dsagent-demo", env=on_one_core())
    assert "`model` is fitted" in notebook.cells[-1].outputs[-1].data["text/plain"]


@pytest.mark.parametrize(
    ("words", "remedy"),
    [
        (["rn"], "Did you mean 'run'"),
        (["run"], "required: FILE"),
        (["run", "trian.csv", "--target", "y"], "Did you mean 'train.csv'"),
        (["run", "train.csv", "--target", "y", "--test", "no.csv"], "'no.csv'"),
        (["run", "train.csv", "--target", "yy"], "Did you mean 'y'"),
        (["status", "nowhere"], "is not a folder"),
    ],
)
def test_a_mistake_is_one_line_and_status_2(tmp_path, capsys, words, remedy):
    (tmp_path / "train.csv").write_text("x,y\n1,2\n")
    assert main(words) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert remedy in line
    assert [file.name for file in tmp_path.iterdir()] == ["train.csv"]


def test_a_terminal_gets_a_progress_bar_and_a_pipe_does_not(capsys, monkeypatch):
    def drawn():
        with terminal_progress() as listen:
            listen(Progress("model", ("model/[bold]",), "rmse 1.5", elapsed=3, left=7))
        return capsys.readouterr().err

    assert drawn() == ""
    for name, value in {"TERM": "xterm", "COLUMNS": "120"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert "best so far rmse 1.5 · 7 s left. Measuring model/[bold]" in drawn()


def test_doctor_reports_the_settings_and_never_the_key(capsys, monkeypatch):
    monkeypatch.setenv("DSAGENT_LLM", "small")
    monkeypatch.setenv("OPENAI_API_KEY", "sk-very-secret")
    assert main(["doctor"]) == 0
    printed = capsys.readouterr().out
    assert pd.__version__ in printed and "small at 127.0.0.1" in printed
    assert "installed in" in printed and "secret" not in printed
