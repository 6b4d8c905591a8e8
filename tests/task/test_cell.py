import pytest

from jupyter_dsagent import DSAgentError
from jupyter_dsagent.task.cell import task_from_cell, task_to_cell
from jupyter_dsagent.task.findings import Finding
from jupyter_dsagent.task.task import Task

AWKWARD = ('say "hi"', "it's", "a\nb", "back\\slash", "# $x {y}", "Größe ", "'\"")
HEAD = 'target = "y"\nkind = "binary"\nmetric = "f1"\n'


def profit(y_true, y_pred):
    return (y_true == y_pred).sum()


@pytest.mark.parametrize(
    "task",
    [
        Task(("y",), "binary", "roc_auc", positive=True, ignore=AWKWARD, weight="it's"),
        Task(AWKWARD, "multilabel", "f1_macro", ids=tuple(f"column {i}" for i in range(40))),
        Task(("y",), "regression", "rmsle", transform=None, time=("a", "b"), gap=2, holdout=0.2),
        Task(("y",), "regression", "rmse", transform="log", folds="fold", sample=1000),
        Task(("y",), "binary", profit, models=("linear",), repeats=2, group_duplicates=True),
    ],
)
def test_a_task_survives_its_cell(task):
    names = {"profit": profit}
    findings = [Finding("leak", name, "") for name in AWKWARD[:3]]
    assert task_from_cell(task_to_cell(task, findings, names), names) == task


def test_a_leak_is_marked_and_deleting_its_line_keeps_the_column():
    task = Task(("y",), "binary", "f1", ignore=("refund", "note"))
    lines = task_to_cell(task, [Finding("leak", "refund", "")]).splitlines()
    lines.remove('    "refund",  # gives the target away')
    assert task_from_cell("\n".join(lines)).ignore == ("note",)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD + "ignor = []", "Did you mean 'ignore'"),
        (HEAD + "ignore = [Name]", "names in quotes"),
        (HEAD + "ignore = [", "Line 4"),
        (HEAD + "folds = 0", "a count or a column"),
        (HEAD + "keep = ['a']", "delete its name"),
        (HEAD + "metric = 'mae'", "twice"),
        (HEAD + "import os", "cell of its own"),
        (HEAD.replace('"f1"', "accuracy"), 'metric = "accuracy"'),
        ("kind = 'binary'", "needs a line such as `target"),
    ],
)
def test_a_faulty_cell_says_what_to_write(text, message):
    with pytest.raises(DSAgentError, match=message):
        task_from_cell(text)
