"""The cells alone say which plans exist and what `model` is, and no mistake is a dead end."""

import re
from pathlib import Path

import pytest

from tests.notebook.kernel import FIRST, PARITY
from tests.notebook.surveying import SurveyingNotebook

PLAN, ENSEMBLE, PICK = "%%dsagent plan ", "%%dsagent ensemble", "%dsagent pick"
PREPROCESS, BASE = f"{PLAN}preprocess/base", "preprocess/base > model/base"
PATHS = "[' > '.join(cell.name for cell in path) for path in model.paths]"


@pytest.fixture
def paused(kernel):
    notebook = SurveyingNotebook(kernel, f"{FIRST} --pause")
    notebook.run(FIRST)
    return notebook


def gain(text):
    return re.search(r"(\S+) ± \S+ against leaving it out", text)[1]


def test_a_deleted_plan_is_gone_after_a_restart_and_no_search_brings_it_back(notebook, kernel):
    notebook.run(notebook.add(PARITY, above=PICK))
    notebook.cell(ENSEMBLE).source = f"{ENSEMBLE}\n{BASE}"
    notebook.delete(f"{PLAN}features/parity")
    notebook.delete(f"{PLAN}model/linear")
    notebook.restart_and_run_all()
    notebook.run(notebook.add("%dsagent --more 600"))
    known = kernel.value("[*run.plans, *run.leaderboard.path]") + notebook.heads
    assert not [text for text in known if "parity" in text or "model/linear" in text]
    notebook.run(notebook.add("%dsagent show model/linear"))
    assert f"{PLAN}model/linear" in notebook.heads
    assert kernel.value("run.leaderboard.query('path.str.contains(\"linear\")').status.item()") == (
        "current"
    )


def test_a_renamed_plan_keeps_its_gain_and_its_rows(notebook, kernel):
    cell = notebook.add(PARITY, above=PICK)
    before = gain(notebook.run(cell))
    rows = kernel.value("list(run.leaderboard.path)")
    cell.source = PARITY.replace("parity", "odd")
    assert gain(notebook.run(cell)) == before and float(before) > 0.03
    assert kernel.value("list(run.leaderboard.path)") == [r.replace("parity", "odd") for r in rows]


def test_a_copy_is_not_measured_on_top_of_its_original(kernel, searched):
    before = gain(kernel.run(PARITY).text)
    assert gain(kernel.run(PARITY.replace("parity", "odd")).text) == before


def test_lines_that_edit_cells_act_once(notebook, kernel):
    notebook.run(notebook.add(PARITY, above=PICK))
    for line in ("ensemble --add features/parity", "new features/other", "--more 600"):
        notebook.run(notebook.add(f"%dsagent {line}"))
    assert "features/parity" in notebook.cell(ENSEMBLE).source
    notebook.delete(f"{PLAN}features/other")
    notebook.cell(ENSEMBLE).source = f"{ENSEMBLE}\n{BASE}"
    sources = notebook.sources
    assert notebook.restart_and_run_all().count("To repeat it") == 3
    assert notebook.sources == sources and kernel.value(PATHS) == [BASE]

    again = notebook.cell("%dsagent new")
    again.source = again.source.partition("\n")[0]
    notebook.run(again)
    assert f"{PLAN}features/other" in notebook.heads


def test_adding_a_plan_under_another_name_says_that_the_ensemble_cell_follows(notebook):
    notebook.run(notebook.add(PARITY, above=PICK))
    told = notebook.run(notebook.add("%dsagent ensemble --add features/parity --as other"))
    assert "features/parity" in notebook.cell(ENSEMBLE).source
    assert "The ensemble cell lists these paths now" in told


def test_the_picker_leaves_out_a_deleted_plan_and_keeps_what_was_typed(notebook, kernel):
    notebook.run(notebook.add(PARITY, above=PICK))
    notebook.run(notebook.add("%dsagent ensemble --add features/parity"))
    notebook.cell(ENSEMBLE).source += "\n# agreed with sales\nrecall: 0.9  # unrun"
    notebook.delete(f"{PLAN}features/parity")
    notebook.pick(2)
    *paths, comment, recall = notebook.cell(ENSEMBLE).source.splitlines()[1:]
    assert len(paths) == 2 and (comment, recall) == ("# agreed with sales", "recall: 0.9  # unrun")
    assert "parity" not in "".join([*paths, *notebook.heads[:-1]])
    assert "a recall of at least 0.9" in notebook.run(ENSEMBLE)


def test_looking_at_a_run_writes_nothing(notebook, kernel):
    journal = Path(kernel.value("str(run.state.folder.path)"), "journal.jsonl")
    before = journal.read_bytes()
    notebook.cell(PREPROCESS).source += "\nUNUSED = 1"
    notebook.cell(ENSEMBLE).source += "\nfinish: equal"
    assert "edited" in notebook.run(notebook.add("%dsagent status"))
    notebook.run(PICK)
    assert journal.read_bytes() == before


def test_a_precision_that_goes_out_of_reach_stops_only_the_ensemble(notebook, kernel):
    dummy = f"{PLAN}model/mine\nfrom sklearn.dummy import DummyClassifier\nstep = DummyClassifier()"
    mine = notebook.add(
        notebook.cell(f"{PLAN}model/linear").source.replace("/linear", "/mine", 1), PICK
    )
    notebook.cell(ENSEMBLE).source = f"{ENSEMBLE}\npreprocess/base > model/mine\nprecision: 0.8"
    notebook.run(ENSEMBLE)
    mine.source = dummy
    notebook.run(mine)
    assert "precision" in notebook.mistake(ENSEMBLE)
    notebook.run(PICK)
    notebook.run(notebook.add("%dsagent status"))
    assert "The ensemble cell needs mending" in notebook.run(FIRST)
    kernel.run("import jupyter_dsagent; print(jupyter_dsagent.load('.dsagent').leaderboard)")


@pytest.mark.parametrize("fault", ["typo", "deletion"])
def test_a_broken_baseline_uses_up_no_stage(paused, fault):
    sources = paused.sources
    if fault == "typo":
        cell = paused.cell(PREPROCESS)
        good, cell.source = cell.source, f"{PREPROCESS}\ndef step(X):\n    return X.drp()"
        assert "drp" in paused.mistake("%dsagent next features")
        cell.source = good
    else:
        paused.delete(f"{PLAN}model/base")
        assert "%dsagent show model/base" in paused.mistake("%dsagent next features")
        paused.run(paused.add("%dsagent show model/base"))
        paused.delete("%dsagent show")
    assert paused.sources == sources
    for stage in ("features", "model", "tune"):
        paused.run(f"%dsagent next {stage}")
    assert "is fitted" in paused.run(ENSEMBLE)


def test_a_stopped_stage_adds_its_cells_in_order_when_it_is_finished(paused, kernel):
    paused.run("%dsagent next features")
    heads = paused.heads
    kernel.run(
        "from jupyter_dsagent.search import loop\n"
        "def stop(*given):\n    loop.reflect = real\n    raise KeyboardInterrupt\n"
        "real, loop.reflect = loop.reflect, stop"
    )
    assert "Stopped" in paused.run("%dsagent next model")
    assert paused.heads == heads
    paused.run("%dsagent next model")
    heading, *models, last = paused.heads[len(heads) :]
    assert paused.heads[: len(heads)] == heads and f"{PLAN}model/linear" in models
    assert (heading, last) == ("### Models", "%dsagent next tune")


def test_the_users_failing_plan_is_named_with_its_error(paused):
    paused.add(f'{PLAN}features/bad\ndef step(X):\n    return X["agee"]', "%dsagent next")
    text = paused.run("%dsagent next features")
    assert "Your features/bad failed" in text and "agee" in text


def test_the_first_good_run_after_an_error_is_compared_with_the_last(notebook):
    cell = notebook.cell(PREPROCESS)
    cell.source = f"{PREPROCESS}\ndef step(X):\n    return X.drp()"
    notebook.mistake(cell)
    cell.source = f'{PREPROCESS}\ndef step(X):\n    return X.drop(columns="age")'
    assert "against before (worse)" in notebook.run(cell)


def test_the_ranking_names_the_users_plan_and_each_paths_own_author(notebook, kernel):
    notebook.run(notebook.add(PARITY, above=PICK))
    notebook.run(notebook.add("%dsagent ensemble --add features/parity"))
    notebook.cell(PREPROCESS).source += "\nUNUSED = 1"
    rows = [line for line in notebook.run(PICK).splitlines() if "> model/" in line]
    assert not [row for row in rows if "…" in row]
    assert "built-in" in next(row for row in rows if "preprocess/base > model/linear" in row)


def test_one_path_has_one_score(kernel):
    kernel.run(f"{FIRST} --metric f1")
    paths = kernel.value("list(run.leaderboard.path)")
    scores = [f"{score:.4f}" for score in kernel.value("run.leaderboard.score.tolist()")]
    text = kernel.run("\n".join([ENSEMBLE, *paths, "finish: best"])).text
    for path, score, weight in zip(paths, scores, ["1.00", *["0.00"] * len(paths)], strict=False):
        assert re.search(rf"{weight} +{score} +{path}\n", text)
    assert f"{scores[0]}  this ensemble" in text


def test_a_half_typed_task_stops_no_look(notebook):
    notebook.cell("%%dsagent task").source += "\nmetric = "
    for line in (PICK, notebook.add("%dsagent status")):
        assert "The task cell needs mending" in notebook.run(line)


def test_a_tune_cell_stays_with_its_model_and_never_moves_to_another(notebook, kernel):
    model = f"{PLAN}model/near\nfrom sklearn.dummy import DummyClassifier\nstep = DummyClassifier()"
    tune = f"{PLAN}tune/near\ndef space(trial):\n    return {{}}\nbest = [{{'random_state': 1}}]"
    model, tune = notebook.add(model, above=PICK), notebook.add(tune, above=PICK)
    notebook.run(model)
    notebook.run(tune)
    model.source = model.source.replace("near", "far")
    notebook.run(model)
    copy = notebook.add(tune.source.replace("near", "copy"), above=PICK)
    assert "model/far > tune/copy" in notebook.run(copy)
    notebook.cells.remove(model)
    assert notebook.restart_and_run_all().count("it tunes the deleted model/far") == 2
    assert "tune/" not in kernel.value("str(list(run.leaderboard.path))")


def test_a_plan_that_gets_its_old_name_back_keeps_the_rows_it_gained_meanwhile(notebook, kernel):
    cell = notebook.add(PARITY, above=PICK)
    notebook.run(cell)
    cell.source = PARITY.replace("parity", "odd")
    notebook.cell(ENSEMBLE).source = f"{ENSEMBLE}\n{BASE}\npreprocess/base > model/linear"
    notebook.run(notebook.add("%dsagent ensemble --add features/odd"))
    rows = kernel.value("sorted(run.leaderboard.path)")
    cell.source = PARITY
    notebook.run(cell)
    assert kernel.value("sorted(run.leaderboard.path)") == [
        r.replace("odd", "parity") for r in rows
    ]


def test_the_picker_keeps_the_lines_of_the_cell_that_it_writes_to(notebook):
    notebook.cell(ENSEMBLE).source += "\nrecall: 0.9"
    notebook.run(notebook.add(f"{ENSEMBLE} --as small\n{BASE}\nthreshold: 0.2"))
    notebook.pick(1)
    assert notebook.cell(ENSEMBLE).source.endswith("\nrecall: 0.9")
