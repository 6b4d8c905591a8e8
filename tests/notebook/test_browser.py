"""The loop in real JupyterLab and Notebook 7, in Chromium."""

import html
import json
import re
import shutil
from pathlib import Path

import pytest

from tests.notebook.browser import jupyter_server
from tests.notebook.kernel import FIRST, PARITY, PREDICT, SETUP

SAMPLES = Path(__file__).with_name("samples")
PREPROCESS = "%%dsagent plan preprocess/base"
ENSEMBLE = "%%dsagent ensemble"
LINEAR = "preprocess/base > model/linear"
AGELESS = f'{PREPROCESS}\ndef step(X):\n    return X.drop(columns="age")'
AUTHORS = "print(run.plans['preprocess/base'].author, run.plans['model/base'].author)"
USES_AGE = "print((model.predict_proba(df) != model.predict_proba(df.assign(age=20))).any())"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with jupyter_server(tmp_path_factory.mktemp("lab")) as server:
        yield server


def started(server, page, name, first=FIRST, app="lab"):
    notebook = server.open(page, f"{name}/{name}.ipynb", [SETUP, first], app)
    notebook.run_all()
    notebook.wait_until_idle()  # for the picker, which the extension runs
    return notebook


@pytest.mark.parametrize("app", ["lab", pytest.param("notebook", marks=pytest.mark.slow)])
def test_an_unrun_edit_and_a_pick_reach_the_model_and_survive_a_restart(server, page, app):
    notebook = started(server, page, app, app=app)
    assert "%%dsagent plan model/linear" in [s.partition("\n")[0] for s in notebook.sources]
    assert notebook.cells[notebook.index(ENSEMBLE)]["execution_count"] is None
    notebook.append(USES_AGE)
    notebook.append(PREDICT)
    notebook.run(ENSEMBLE)
    assert notebook.run(USES_AGE).strip() == "True"

    picker = page.locator(".dsagent-picker")
    picker.get_by_role("button", name="Equal vote").click()
    picker.locator("select").select_option("2")
    notebook.wait_until_idle()
    notebook.sees(picker, "50%")
    picker.locator(".dsagent-row input").nth(1).click()
    notebook.sees(picker, "100%")
    picker.get_by_role("button", name="Write to the ensemble cell").click()
    notebook.sees(picker, "Written")
    best = re.search(r"preprocess/base > model/\w+", notebook.output("%dsagent pick"))[0]
    assert notebook.source(ENSEMBLE) == f"{ENSEMBLE}\n{best}\nfinish: equal"
    notebook.edit(PREPROCESS, AGELESS)
    notebook.run(ENSEMBLE)
    assert notebook.run(USES_AGE).strip() == "False"
    notebook.sees(picker.locator(".dsagent-row").last, "edited")
    predictions, sources = notebook.run(PREDICT), notebook.sources

    notebook.restart()
    assert f"Run the cell that starts `{FIRST}`" in notebook.run(ENSEMBLE)
    notebook.run_all()
    assert "Replayed" in notebook.output(FIRST)
    assert (notebook.output(PREDICT), notebook.sources) == (predictions, sources)

    saved = notebook.save()
    assert "dsagent_live" not in notebook.file.read_text(encoding="utf-8")
    assert (
        html.escape(best)
        in saved.cells[notebook.index("%dsagent pick")].outputs[-1].data["text/html"]
    )


@pytest.mark.slow
def test_cells_can_be_undone_deleted_copied_and_renamed(server, page):
    notebook = started(server, page, "cells")
    sources = notebook.sources
    notebook.command("notebook:undo-cell-action")
    assert notebook.sources == [SETUP, FIRST]
    notebook.run(FIRST)
    assert notebook.sources == sources

    notebook.edit(ENSEMBLE, f"{ENSEMBLE}\n{LINEAR}")
    notebook.append("%dsagent show model/linear")
    notebook.delete("%%dsagent plan model/linear")
    assert "model/linear, whose cell was deleted" in notebook.run(ENSEMBLE)
    notebook.run("%dsagent show")
    assert notebook.index("%%dsagent plan model/linear") < notebook.index("### Ensemble")

    notebook.append(notebook.source(PREPROCESS) + "\n")
    assert "is fitted" in notebook.run(ENSEMBLE)
    notebook.edit(PREPROCESS, AGELESS)
    assert "Two cells define preprocess/base" in notebook.run(ENSEMBLE)
    notebook.edit(PREPROCESS, AGELESS.replace("/base", "/ageless"))
    assert "not in this ensemble: preprocess/ageless" in notebook.run(ENSEMBLE)

    notebook.append("%%dsagent df --target age --budget 0")
    assert "--name second" in notebook.run("%%dsagent df --target age")


@pytest.mark.slow
def test_a_renamed_notebook_with_reordered_cells_gives_the_same_model(server, page):
    notebook = started(server, page, "moved")
    notebook.append(PREDICT)
    slow = AGELESS.replace("    return", "    import time; time.sleep(0.5)\n    return")
    notebook.edit(PREPROCESS, slow)
    notebook.start(PREPROCESS)
    notebook.sees(notebook.cell(PREPROCESS), "Measuring preprocess/base")
    notebook.wait_until_idle()
    shown = notebook.cell(PREPROCESS).locator(".jp-OutputArea").inner_text()
    assert shown.strip().startswith("roc_auc")
    notebook.run(ENSEMBLE)
    predictions = notebook.run(PREDICT)

    move = notebook.index(PREPROCESS), len(notebook.sources) - 1
    page.evaluate(f"{notebook.PANEL}.content.moveCell{move}")
    page.evaluate(f"{notebook.PANEL}.context.rename('renamed.ipynb')")
    sources = notebook.sources
    assert sources[-1] == slow and notebook.file.with_name("renamed.ipynb").exists()
    notebook.restart()
    notebook.run_all()
    assert "Replayed" in notebook.output(FIRST)
    assert (notebook.output(PREDICT), notebook.sources) == (predictions, sources)


@pytest.mark.slow
def test_a_changed_flag_rewrites_only_unedited_cells_under_run_all(server, page):
    notebook = started(server, page, "flag")
    notebook.edit(PREPROCESS, AGELESS)
    notebook.edit(FIRST, f"{FIRST} --metric log_loss")
    notebook.append(USES_AGE)
    count = len(notebook.sources)
    notebook.run_all()
    assert 'metric = "log_loss"' in notebook.source("%%dsagent task")
    assert notebook.source(PREPROCESS) == AGELESS and len(notebook.sources) == count
    assert "Expected log_loss" in notebook.output(ENSEMBLE)
    assert notebook.output(USES_AGE).strip() == "False"


@pytest.mark.slow
def test_pause_and_a_notebook_that_has_lost_its_work_folder(server, page):
    notebook = started(server, page, "pause", f"{FIRST} --pause")
    notebook.edit(PREPROCESS, AGELESS)
    for stage in ("features", "model", "tune"):
        notebook.run(f"%dsagent next {stage}")
    notebook.append(AUTHORS)
    notebook.append(USES_AGE)
    notebook.append(PREDICT)
    notebook.run(ENSEMBLE)
    assert notebook.run(USES_AGE).strip() == "False"
    predictions, sources = notebook.run(PREDICT), notebook.sources

    notebook.restart()
    shutil.rmtree(notebook.file.parent / ".dsagent")
    notebook.run_all()
    assert notebook.output(AUTHORS).split() == ["you", "built-in"]
    assert (notebook.output(PREDICT), notebook.sources) == (predictions, sources)


@pytest.mark.slow
def test_the_stop_button_keeps_what_has_finished(server, page):
    first = "%%dsagent df --target bought --budget 600"
    notebook = server.open(page, "stop/stop.ipynb", [SETUP, first])
    notebook.run(SETUP)
    notebook.start(first)
    notebook.sees(page.locator(".dsagent-progress"), "best so far")
    page.get_by_role("button", name="Stop and keep the results").click()
    notebook.wait_until_idle()
    assert "Stopped" in notebook.output(first)
    assert "is fitted" in notebook.run(ENSEMBLE)


@pytest.mark.slow
def test_the_saved_samples_are_understood_and_a_newer_stamp_is_refused(server, page):
    shutil.copy(SAMPLES / "stamps-1.ipynb", server.root)
    notebook = server.open(page, "stamps-1.ipynb")
    survey = "get_ipython().kernel.get_parent()['metadata']['dsagent_live']"
    notebook.append(f"import json; print(json.dumps({survey}))")
    released = json.loads((SAMPLES / "survey-1.json").read_text())
    assert json.loads(notebook.run("import")) == released | {"follows": True}

    update = {"dsagent": json.loads((SAMPLES / "update-1.json").read_text())}
    notebook.append(f"display({{'text/plain': ''}}, raw=True, metadata={update})")
    notebook.run("display")
    assert [source[-8:] for source in notebook.sources[:2]] == ["seed = 2", "step = 2"]

    page.evaluate(f"{notebook.PANEL}.model.cells.get(0).setMetadata('dsagent', {{v: 2}})")
    assert "format 2 by a newer jupyter_dsagent" in notebook.run("%%dsagent task")


@pytest.mark.slow
def test_without_the_extension(tmp_path, page):
    with jupyter_server(tmp_path, extension=False) as server:
        notebook = started(server, page, "plain")
        assert len(notebook.sources) == 3
        notebook.run(FIRST)
        assert len(notebook.sources) == 3
        assert "is fitted" in notebook.run("%%dsagent cells")

        notebook.append("%dsagent new features/parity")
        notebook.run_last()
        notebook.edit("%%dsagent plan features/parity", PARITY)
        assert "(better)" in notebook.run(PARITY)
        notebook.append("%dsagent pick")
        notebook.run_last()
        picker = page.locator(".dsagent-picker")
        picker.locator("select").select_option("1")
        notebook.sees(picker, "100%")
        picker.get_by_role("button", name="Show the ensemble's lines").click()
        notebook.sees(picker, "Put this in a cell")
        lines = picker.locator("pre").last.inner_text()
        assert lines.startswith(f"{ENSEMBLE}\npreprocess/base > features/parity > model/")
        notebook.append(lines)
        notebook.append(PREDICT)
        notebook.run(ENSEMBLE)
        predictions, sources = notebook.run(PREDICT), notebook.sources

        notebook.restart()
        notebook.run_all()
        assert (notebook.output(PREDICT), notebook.sources) == (predictions, sources)


@pytest.mark.slow
def test_the_picker_follows_cells_that_were_not_run(server, page):
    notebook = started(server, page, "unrun")
    notebook.append(PARITY)
    notebook.run(PARITY)
    notebook.append("%dsagent ensemble --add features/parity")
    notebook.run_last()
    picker = page.locator(".dsagent-picker")
    notebook.edit("%%dsagent plan features/parity", PARITY.replace("% 2", "% 3"))
    notebook.sees(picker.locator(".dsagent-row").last, "edited")

    page.set_viewport_size({"width": 800, "height": 1000})
    path = picker.locator(".dsagent-row .columns > :last-child").last
    assert path.bounding_box()["width"] > 150
    assert path.evaluate("each => each.scrollWidth <= each.clientWidth")

    notebook.delete("%%dsagent plan features/parity")
    notebook.sees(picker, "whose cell is gone")
    for tick in picker.locator(".dsagent-row input").all()[:2]:
        tick.click()
    notebook.edit(ENSEMBLE, notebook.source(ENSEMBLE) + "\n# agreed\nrecall: 0.9")
    picker.get_by_role("button", name="Write to the ensemble cell").click()
    notebook.sees(picker, "Written")
    notebook.wait_until_idle()
    *paths, comment, recall = notebook.source(ENSEMBLE).splitlines()[1:]
    assert (len(paths), comment, recall) == (2, "# agreed", "recall: 0.9")
    assert not [source for source in notebook.sources[:-1] if "features/parity" in source]

    notebook.restart()
    notebook.sees(notebook.cell("%dsagent pick").locator(".dsagent-ranking:visible"), "Ranking")
    assert "kernel has restarted" in picker.evaluate("e => getComputedStyle(e, '::before').content")
    assert not picker.locator(".dsagent-row:visible").count()
    sources = notebook.sources
    notebook.run_all()
    assert notebook.sources == sources and "To repeat it" in notebook.output(sources[-1])


@pytest.mark.slow
def test_a_page_that_is_reloaded_during_a_search_goes_on_with_it(server, page):
    # The search waits in the user's own plan until the test lets it go.
    wait = "while not os.path.exists('go'): time.sleep(0.1)"
    held = f"%%dsagent plan features/held\nimport os, time\ndef step(X):\n    {wait}\n    return X"
    notebook = server.open(page, "reload/reload.ipynb", [SETUP, FIRST, held])
    notebook.run(SETUP)
    notebook.start(FIRST)
    notebook.sees(page.locator(".dsagent-progress"), "features/held")
    notebook.save()
    page.reload()
    notebook.sees(page.locator(".dsagent-progress"), "features/held")
    notebook.file.with_name("go").touch()
    notebook.sees(page.locator(".jp-Notebook"), "Expect roc_auc")
    notebook.wait_until_idle()
    assert not page.locator(".dsagent-progress").count()
    assert "is fitted" in notebook.run(ENSEMBLE)
