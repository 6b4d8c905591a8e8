"""What a notebook shows of a run: the lines that errors name, and names on the magic's line."""

import nbformat
import numpy as np
import pandas as pd
import pytest

from jupyter_dsagent import DSAgentError, solve
from jupyter_dsagent.commands.arguments import split_line
from jupyter_dsagent.measure.failures import blaming
from jupyter_dsagent.outputs.cells.blocks import join_sections
from jupyter_dsagent.outputs.cells.lines import as_in_cells
from jupyter_dsagent.runtime.cells import Cell
from jupyter_dsagent.task.cell import task_from_cell

PLAN, TASK = "ready = True\nstep = 1 / 0", 'target = "y"\nignore = ['
PLAN_CELL, TASK_CELL = f"%%dsagent plan model/mine\n{PLAN}", f"%%dsagent task\n{TASK}"


@pytest.mark.parametrize(
    "cell", [PLAN_CELL, f"\n\n{PLAN_CELL}", join_sections([TASK_CELL, PLAN_CELL], "")]
)
def test_a_plans_error_names_the_line_that_the_user_sees(cell):
    with pytest.raises(DSAgentError, match="line 2: step") as raised, blaming("model/mine"):
        Cell("model/mine", PLAN).run()
    seen = cell.split("\n").index("step = 1 / 0") + 1
    assert f"line {seen}: step" in as_in_cells(str(raised.value), cell)
    assert "line 3: step" in as_in_cells(str(raised.value), "%%dsagent ensemble\n...")


def test_so_does_the_task_cells():
    with pytest.raises(DSAgentError, match="Line 2") as raised:
        task_from_cell(TASK)
    assert as_in_cells(str(raised.value), TASK_CELL).startswith("Line 3 of the task cell")


def test_names_and_labels_with_line_breaks_survive_in_a_written_notebook(tmp_path):
    x = np.random.default_rng(0).normal(size=60)
    frame = pd.DataFrame(
        {"x": x, "row\r\nnote": 1, "Paid\nlate": np.where(x > 0, "too\nlate", "no")}
    )
    options = {"positive": "too\nlate", "ignore": "row\r\nnote", "progress": "off"}
    run = solve(frame, "Paid\nlate", budget=0, folds=2, repeats=1, **options)
    run.notebook(tmp_path / "run.ipynb")
    words = split_line(nbformat.read(tmp_path / "run.ipynb", 4).cells[1].source)
    given = {name: words[words.index(f"--{name}") + 1] for name in ("target", "positive", "ignore")}
    assert not any("\n" in word for word in words)
    again = solve(frame, **given, budget=0, folds=2, repeats=1, progress="off")
    assert again.task == run.task
