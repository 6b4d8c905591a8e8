"""The first cell meets earlier runs, and takes from them only what is its own."""

import shutil

import pytest

from tests.notebook.kernel import FIRST, FORGET_RUNS, PARITY, PREDICT
from tests.notebook.surveying import SurveyingNotebook

PLAN, TASK, ENSEMBLE, PICK = (
    "%%dsagent plan ",
    "%%dsagent task",
    "%%dsagent ensemble",
    "%dsagent pick",
)
BASE = "preprocess/base > model/base"


def rerun(notebook, flags):
    notebook.cells[0].source = f"{FIRST} {flags}".strip()
    return notebook.run(notebook.cells[0])


def test_going_back_to_earlier_flags_goes_back_to_their_task(notebook, kernel):
    sources = notebook.sources
    rerun(notebook, "--metric f1")
    rerun(notebook, "")
    assert kernel.value("run.task.metric") != "f1" and notebook.sources == sources


@pytest.mark.parametrize("restarts", [False, True])
def test_a_deletion_outlasts_a_changed_flag(notebook, kernel, restarts):
    notebook.delete(f"{PLAN}model/linear")
    kernel.run(FORGET_RUNS * restarts)
    assert "model/linear" in rerun(notebook, "--timeout 700 --finish equal")
    assert "model/linear" not in "".join(notebook.sources)
    rerun(notebook, "--fresh")
    assert f"{PLAN}model/linear" in notebook.heads


def test_fresh_searches_the_edited_task_and_acts_once(notebook, kernel):
    task = notebook.cell(TASK)
    task.source = task.source.replace("folds = 3", "folds = 2")
    rerun(notebook, "--fresh")
    assert kernel.value("(run.task.folds, {*run.leaderboard.status})") == (2, {"current"})
    notebook.cell(ENSEMBLE).source = f"{ENSEMBLE}\n{BASE}"
    notebook.delete(f"{PLAN}model/linear")
    sources = notebook.sources
    assert "Replayed" in notebook.restart_and_run_all() and notebook.sources == sources
    notebook.cells[0].source = f"{FIRST} --fresh".replace("--folds 3", "--folds 4")
    assert "delete the task cell" in notebook.mistake(notebook.cells[0])


def test_a_further_search_gives_the_figure_of_the_users_own_ensemble(notebook, kernel):
    notebook.cell(ENSEMBLE).source = f"{ENSEMBLE}\npreprocess/base > model/linear\nrecall: 0.9"
    notebook.run(ENSEMBLE)
    before = kernel.run(PREDICT).text
    text = notebook.run(notebook.add("%dsagent --more 600"))
    assert "Your own ensemble is kept" in text
    kernel.run("import jupyter_dsagent; loaded = jupyter_dsagent.load('.dsagent')")
    assert "recall: 0.9" in kernel.value("loaded.state.ensemble_cell")
    assert kernel.run(f"model = loaded.model\n{PREDICT}").text == before


def test_runs_that_differ_only_in_name_share_nothing_but_results(notebook, kernel):
    notebook.run(notebook.add(PARITY, above=PICK))
    notebook.run(notebook.add(f"{FIRST} --name other"))
    assert "features/parity" not in kernel.value("list(run.plans)")
    notebook.cell(f"{ENSEMBLE} --name").source = f"{ENSEMBLE} --name other\n{BASE}"
    notebook.delete(f"{PLAN}model/base --name")
    assert "`%dsagent show model/base --name other`" in notebook.mistake(f"{ENSEMBLE} --name")


def test_a_new_notebook_on_another_table_has_a_search_of_its_own(notebook, kernel):
    notebook.run(notebook.add(PARITY, above=PICK))
    first = kernel.value("run.state.id")
    kernel.run(f"{FORGET_RUNS}\nwhole, df = df, df.assign(age=df.age + 1)")
    other = SurveyingNotebook(kernel, FIRST)
    assert "The data has changed" not in other.run(FIRST) and "parity" not in str(other.sources)
    kernel.run("df = whole")
    assert "The data has changed" not in notebook.restart_and_run_all()
    assert kernel.value("run.state.id") == first


def test_load_gives_the_model_last_fitted_whoever_else_wrote_to_the_run(notebook, kernel):
    notebook.run(notebook.add(PARITY, above=PICK))
    notebook.run(notebook.add("%dsagent ensemble --add features/parity"))
    kernel.run(
        "from jupyter_dsagent import load; other = load('.dsagent')\n"
        "other.delete('features/parity')\n"
        "other.plan('preprocess/base', 'def step(X):\\n    return X.drop(columns=\"age\")')"
    )
    notebook.cell(f"{PLAN}model/base").source += "\nUNUSED = 1"
    notebook.run(f"{PLAN}model/base")
    kernel.run("load('.dsagent').leaderboard")
    notebook.run(ENSEMBLE)
    before = kernel.run(PREDICT).text
    assert kernel.run(f"model = load('.dsagent').model\n{PREDICT}").text == before


def test_a_paused_run_goes_on_from_its_cells_when_the_work_folder_is_lost(kernel):
    notebook = SurveyingNotebook(kernel, f"{FIRST} --pause")
    notebook.run(FIRST)
    notebook.run("%dsagent next features")
    shutil.rmtree(kernel.value("str(run.state.folder.path)"))
    notebook.restart_and_run_all()
    assert f"{PLAN}model/linear" in notebook.heads and notebook.heads[-1] == "%dsagent next tune"


def test_authors_outlast_the_work_folder(notebook, kernel):
    notebook.run(notebook.add(PARITY, above=PICK))
    notebook.cell(f"{PLAN}model/linear").source += "\nUNUSED = 1"
    shutil.rmtree(kernel.value("str(run.state.folder.path)"))
    notebook.restart_and_run_all()
    authors = kernel.value("{name: plan.author for name, plan in run.plans.items()}")
    assert [authors.pop(name) for name in ("model/linear", "features/parity")] == ["you", "you"]
    assert set(authors.values()) == {"built-in"}


@pytest.mark.parametrize("helps", [False, True])
def test_a_plan_further_down_draws_only_an_ensemble_that_needs_it(kernel, helps):
    own = PARITY if helps else f"{PLAN}features/parity\ndef step(X):\n    return 1 / 0"
    notebook = SurveyingNotebook(kernel, FIRST, "# The user's own text", own, "# The end")
    notebook.run(FIRST)
    place = notebook.heads.index
    assert ("features/parity" in notebook.cell(ENSEMBLE).source) == helps
    assert place(f"{PLAN}model/linear") < place("# The user's own text")
    assert (place(ENSEMBLE) > place(f"{PLAN}features/parity")) == helps
    assert "### Features" not in notebook.heads
