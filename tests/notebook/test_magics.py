"""The loop in a real kernel, with no extension: as in VS Code, Colab or nbclient."""

import re

import pytest

from tests.notebook.kernel import FIRST, PARITY, PREDICT, QUICK

BASE = "preprocess/base > model/base"
LOGISTIC = """%%dsagent plan model/mine
from sklearn.linear_model import LogisticRegression
from skrub import tabular_pipeline
step = tabular_pipeline(LogisticRegression(C=0.5))"""


def score(text):
    return float(re.search(r"roc_auc (\d\.\d+)", text)[1])


def test_one_cell_of_sections_arrives_and_gives_the_model(kernel, searched):
    [cell] = searched.inserted
    assert "Predicting 'bought'" in searched.text and "Expect roc_auc" in searched.text
    for mark in ("task", "plan preprocess/base", "plan model/base", "ensemble"):
        assert f"# ===== dsagent {mark} " in cell
    assert "as its cell was last run" in kernel.run(cell).text
    assert kernel.value("model.members_ is run.model.members_")
    before = kernel.run(PREDICT).text

    again = kernel.run(FIRST)
    assert not again.payloads and "Replayed" in again.text

    mark = "# ===== dsagent plan model/base"
    edited = cell.replace(mark, f'def step(X):\n    return X.drop(columns="age")\n{mark}')
    assert "against before (worse)" in kernel.run(edited).text
    assert kernel.run(PREDICT).text != before


def test_vs_code_gets_separate_cells_in_reverse(kernel):
    reply = kernel.run(FIRST, cellId="vscode-notebook-cell:/a.ipynb#W1")
    heads = [cell.partition("\n")[0] for cell in reversed(reply.inserted)]
    assert heads[:2] == ["%%dsagent task", "%%dsagent plan preprocess/base"]
    assert heads[-2:] == ["%dsagent pick", "%%dsagent ensemble"]
    assert all(payload["replace"] is False for payload in reply.payloads)


def test_a_new_plan_is_measured_named_while_unused_and_added_in_one_step(kernel, searched):
    text = kernel.run(PARITY).text
    assert "against leaving it out (better)" in text and "--add features/parity" in text
    assert "not in this ensemble: features/parity" in kernel.run("%dsagent ensemble").text
    before = kernel.value("run.estimate.value")
    assert "not in this ensemble" not in kernel.run("%dsagent ensemble --add features/parity").text
    assert kernel.value("run.estimate.value") > before + 0.03
    assert kernel.value("all('features/parity' in [c.name for c in p] for p in model.paths)")


@pytest.mark.parametrize("stage", ["preprocess", "features", "model"])
def test_a_template_lists_its_columns_and_works(kernel, searched, stage):
    [payload] = kernel.run(f"%dsagent new {stage}/mine").payloads
    assert payload["replace"] and "'spend $'" in payload["text"]
    assert score(kernel.run(payload["text"]).text) > 0.6


def test_a_tune_template_is_written_from_its_model(kernel, searched):
    kernel.run(LOGISTIC)
    [cell] = kernel.run("%dsagent new tune/mine").inserted
    assert '"C": trial.suggest_float("C", 0.25, 1)' in cell
    text = kernel.run(f'{cell}\nbest = [{{"C": 0.01}}]').text
    assert "tune/mine overrides your C=0.5 in model/mine with 0.01" in text


def test_show_gives_the_cell_of_a_plan(kernel, searched):
    [cell] = kernel.run("%dsagent show model/base").inserted
    assert cell.partition("\n")[2] == kernel.value("run.plans['model/base'].source").rstrip()
    assert "Did you mean 'model/base'" in kernel.mistake("%dsagent show model/bse")


def test_show_alone_brings_back_every_cell(kernel, searched):
    assert "`%dsagent show` inserts them" in kernel.run(FIRST).text
    assert kernel.run("%dsagent show").inserted == searched.inserted
    payloads = kernel.run("%dsagent show", cellId="vscode-notebook-cell:/a.ipynb#W1").payloads
    assert [each["text"].partition("\n")[0] for each in payloads if each["replace"]] == [
        "%%dsagent task"
    ]


def test_a_slow_cell_says_what_it_measures_and_can_be_interrupted(kernel, searched):
    stops = []

    def stop_once_told(message):
        if "Measuring preprocess/base &gt; features/slow" in str(message["content"]) and not stops:
            stops.append(kernel.manager.interrupt_kernel())

    slow = "%%dsagent plan features/slow\nimport time\ndef step(X):\n    time.sleep(200)"
    text = kernel.mistake(slow, on_message=stop_once_told)
    assert "Interrupted" in text and len(text.splitlines()) == 1
    assert "is fitted" in kernel.run("%dsagent ensemble").text


def test_a_failing_plan_names_its_line_and_fails_alone(kernel, searched):
    text = kernel.mistake('%%dsagent plan features/bad\ndef step(X):\n    return X["agee"]')
    assert "KeyError" in text and 'X["agee"]' in text
    assert re.search(r"failed .* you .*features/bad", kernel.run("%dsagent pick").text)
    kernel.run("%dsagent ensemble")


def test_a_changed_constant_is_noticed(kernel, searched):
    kernel.run("MODULUS = 2")
    good = score(kernel.run(PARITY.replace("% 2", "% MODULUS")).text)
    kernel.run("MODULUS = 7")
    assert re.search(r"edited .*features/parity", kernel.run("%dsagent pick").text)
    assert score(kernel.run(PARITY.replace("% 2", "% MODULUS")).text) < good - 0.03


def test_changed_data_keeps_the_cells_and_measures_them_again(kernel, searched):
    before = kernel.value("run.estimate.value")
    kernel.run("df = df.iloc[:200]")
    reply = kernel.run(FIRST)
    assert "The data has changed" in reply.text and not reply.payloads
    assert "200 rows" in reply.text
    assert kernel.value("run.estimate.value") != before


def test_an_edited_task_changes_the_model(kernel, searched):
    task = 'target = "bought"\nkind = "binary"\nmetric = "log_loss"\nignore = ["age"]\nfolds = 3'
    assert "from 3 columns" in kernel.run(f"%%dsagent task\n{task}").text
    assert "Expected log_loss" in kernel.run(f"%%dsagent ensemble\n{BASE}").text
    assert kernel.value("len(model.predict(df.drop(columns='age')))") == 240


def test_pause_goes_stage_by_stage_on_the_edited_cells(kernel):
    first = kernel.run(f"{FIRST} --pause")
    assert "%dsagent next features" in first.text and "dsagent ensemble" not in first.inserted[0]
    kernel.run(PARITY)
    second = kernel.run("%dsagent next features")
    assert "features/parity" in second.text and "dsagent plan" not in "".join(second.inserted)
    again = kernel.run("%dsagent next features")
    assert "is done" in again.text and not again.payloads
    kernel.run("%dsagent next")
    [last] = kernel.run("%dsagent next").inserted
    assert "preprocess/base > features/parity > model/" in last
    assert "Every stage is done" in kernel.run("%dsagent next").text
    kernel.run(last)


def test_several_runs_keep_apart(kernel, searched):
    [cell] = kernel.run(f"%%dsagent df --target age --name ages {QUICK}").inserted
    assert "dsagent ensemble --name ages" in cell
    kernel.run("%dsagent ensemble --as buyers")
    kernel.run(cell)
    assert kernel.value("(buyers.classes_.tolist(), hasattr(model, 'classes_'))") == ([0, 1], False)
    assert "`model` belonged to the run ages" in kernel.run("%dsagent ensemble").text
    status = kernel.run("%dsagent status").text
    assert "The unnamed run" in status and "Predicting 'age'" in status
    compared = kernel.run("%dsagent compare ages unnamed").text
    assert re.search(r"\nages +age .*\nunnamed +bought", compared)
    assert "Did you mean 'ages'" in kernel.mistake("%dsagent pick --name age")


def test_the_users_own_model_variable_is_kept(kernel, searched):
    kernel.run("model = 'mine'")
    assert "now in `previous_model`" in kernel.run("%dsagent ensemble").text
    assert kernel.value("previous_model") == "mine"


def test_names_and_words_stay_text(kernel):
    name = "price $usd {x} <b>'s"
    kernel.run(f"usd = x = 1\ndf = df.rename(columns={{'bought': {name!r}}})")
    reply = kernel.run(f'%%dsagent df --target "{name}" --budget 0\nMind {{"a": $x}}.')
    assert kernel.value("run.task.target") == (name,)
    assert "<b>" not in reply.html and "&lt;b&gt;" in reply.html
    kernel.run(reply.inserted[0])


def test_an_unheeded_instruction_shows_while_there_is_time_to_stop(kernel):
    shown = []
    reply = kernel.run(f"{FIRST}\nDo not use region.", on_message=lambda m: shown.append(str(m)))
    assert any("dsagent-progress" in each and "--ignore region" in each for each in shown)
    assert re.search(r"tune +Skipped", reply.text)


def test_stopping_keeps_what_has_finished(kernel):
    stops = []

    def stop_at_the_first_score(message):
        if "best so far" in str(message["content"].get("data")) and not stops:
            stops.append(kernel.manager.interrupt_kernel())

    reply = kernel.run(
        "%%dsagent df --target bought --budget 600", on_message=stop_at_the_first_score
    )
    assert stops and "Stopped" in reply.text
    kernel.run(reply.inserted[0])
    assert kernel.value("len(model.predict(df))") == 240


def test_reloading_and_cleaning_lose_nothing(kernel, searched):
    kernel.run("%dsagent ensemble")
    before = kernel.run(PREDICT).text
    kernel.run("%reload_ext jupyter_dsagent")
    assert re.match(r"Freed \d", kernel.run("%dsagent clean").text)
    kernel.run("del model\n%dsagent ensemble")
    assert kernel.run(PREDICT).text == before
    assert kernel.complete("%dsagent ens") == ["ensemble"]


def test_config_sets_defaults_and_refuses_nonsense(kernel):
    kernel.run("%config DSAgent.folds = 4")
    try:
        assert "4 stratified folds" in kernel.run("%dsagent df --target bought --budget 0").text
    finally:
        kernel.run("%config DSAgent.folds = None")
    assert "Did you mean 'greedy'" in kernel.send("%config DSAgent.finish = 'gredy'").text


@pytest.mark.parametrize(
    ("cell", "remedy"),
    [
        ("%%dsagent dff --target bought", "Did you mean 'df'"),
        ("%%dsagent df --target bougt", "Did you mean 'bought'"),
        ("%%dsagent df --targt bought", "Did you mean '--target'"),
        ("%%dsagent df --target spend $", "Put quotes around"),
        ("%%dsagent df --target 'bought", "not closed"),
        ("%%dsagent df --target bought --budget soon", "takes a number"),
        ("%%dsagent df --target bought --fresh --no-search", "Remove one"),
        ("%%dsagent df\nWhich customers bought?", "To predict a column instead, add --target"),
        ("%dsagent ensemle", "Did you mean 'ensemble'"),
        ("%%dsagent plan feature/x\nstep = 1", "Did you mean 'features'"),
        ("%%dsagent pick\nx = 1", "single %"),
        (f"%%dsagent ensemble\n{BASE}", "Run the `%%dsagent DATA --target COL` cell first"),
    ],
)
def test_a_mistake_gets_one_line_with_the_remedy(kernel, cell, remedy):
    text = kernel.mistake(cell)
    assert remedy in text and len(text.splitlines()) == 1


def test_help_and_completion(kernel, searched):
    assert "--budget S" in (text := kernel.run("%dsagent --help").text) and "pick " in text
    assert "--as NAME" in kernel.run("%%dsagent ensemble --help").text
    assert kernel.complete("%%dsagent df --tar") == ["--target"]
    assert "df" in kernel.complete("%%dsagent d")
    assert kernel.complete("%%dsagent df --target sp") == ["'spend $'"]
    assert kernel.complete("%%dsagent df --metric roc") == ["roc_auc"]
    assert kernel.complete("%dsagent show model/b") == ["model/base"]


def test_a_newer_extension_is_refused_clearly(kernel):
    assert "same release" in kernel.mistake("%dsagent status", dsagent_live={"v": 2})
