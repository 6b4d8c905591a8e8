import re
from pathlib import Path

import nbformat
import pytest

from tests.notebook.kernel import started_kernel

SETUP = f"""%load_ext jupyter_dsagent
import runpy
helpers = runpy.run_path({str(Path(__file__).with_name("shop.py"))!r})
rows, parts = helpers["shop"]()
orders, customers = parts["orders"], parts["customers"]
helpers["write_sqlite"]("shop.db", **parts)"""
QUICK = "--budget 0 --jobs 1 --progress off"


@pytest.fixture
def kernel(tmp_path):
    with started_kernel(tmp_path) as kernel:
        kernel.run(SETUP)
        yield kernel


def test_from_variables_to_an_edited_window_a_written_notebook_and_a_made_target(kernel, tmp_path):
    first = f"%%dsagent rows --target churned --tables orders --tables customers {QUICK}\nChurn."
    [cells] = kernel.run(first).inserted
    assert '"orders": "placed_at"' in cells
    kernel.run(cells)
    chances = "run.model.predict_proba(rows)[:, 1].round(9).tolist()"
    before = kernel.value(chances)
    kernel.run(re.sub(r'within\("\d+ days"\)', 'within("11 days")', cells, count=1))
    edited = kernel.value(chances)
    assert edited != before
    assert "600 predictions" in kernel.run("%dsagent predict rows --tables shop.db").text

    kernel.run('run.notebook("again.ipynb")')
    kernel.restart()
    for cell in nbformat.read(tmp_path / "again.ipynb", 4).cells:
        if cell.cell_type == "code":
            kernel.run(cell.source)
    assert kernel.value(chances.replace("rows", "table")) == edited

    reply = kernel.run('%dsagent snapshots shop.db "no order in the next 60 days"')
    build, search = "\n".join(reply.inserted).split("%%dsagent")[-2:]
    kernel.run(build)
    kernel.run("%%dsagent" + search.replace("\n", f" --name made {QUICK}\n", 1))
    assert (
        "150 predictions" in kernel.run("%dsagent predict upcoming --name made --out up.csv").text
    )
