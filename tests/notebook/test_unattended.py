"""Notebooks that run with nobody there: under nbclient and papermill, and after a restart."""

import nbformat
import papermill
import pytest
from nbclient import NotebookClient

from tests.llm.server import by_title, serving
from tests.notebook.kernel import FIRST, PARITY, PREDICT, SETUP, started_kernel
from tests.one_worker import on_one_core


def printed(notebook):
    return notebook.cells[-1].outputs[0].text


def test_a_written_notebook_gives_the_same_model_with_no_search(kernel, searched, tmp_path):
    kernel.run("MODULUS = 2\ndef is_odd(codes):\n    return codes % MODULUS")
    kernel.run(PARITY.replace('X["code"] % 2', 'is_odd(X["code"])'))
    kernel.run("%dsagent ensemble --add features/parity\nrun.notebook('sent/run.ipynb')")
    notebook = nbformat.read(tmp_path / "sent" / "run.ipynb", as_version=4)
    notebook.cells.append(nbformat.v4.new_code_cell(f"df = table\n{PREDICT}"))
    NotebookClient(notebook).execute(cwd=str(tmp_path / "sent"), env=on_one_core())
    assert "No search" in notebook.cells[1].outputs[-1].data["text/plain"]
    assert printed(notebook) == kernel.run(PREDICT).text


@pytest.mark.slow
def test_papermill_needs_no_work_folder_and_the_cells_decide(kernel, searched, tmp_path):
    sources = [SETUP, FIRST, searched.inserted[0], PARITY, "%dsagent pick"]
    sources += ["%dsagent ensemble --add features/parity", PREDICT]
    expected = [kernel.run(source) for source in sources][-1].text
    cells = [nbformat.v4.new_code_cell(source) for source in sources]
    (folder := tmp_path / "elsewhere").mkdir()
    nbformat.write(nbformat.v4.new_notebook(cells=cells), folder / "in.ipynb")
    notebook = papermill.execute_notebook(
        folder / "in.ipynb", None, kernel_name="python3", language="python", cwd=folder
    )
    assert printed(notebook) == expected and len(notebook.cells) == len(sources)


@pytest.mark.slow
def test_running_all_again_asks_the_language_model_nothing(tmp_path):
    first = "%%dsagent df --target bought --llm scripted --folds 3 --models linear --skip tune"
    with serving(by_title({})) as server, started_kernel(tmp_path) as kernel:
        kernel.run(SETUP)
        [cell] = kernel.run(first).inserted
        kernel.run(cell)
        predictions, asked = kernel.run(PREDICT).text, len(server.requests)
        assert asked

        kernel.restart()
        replies = [kernel.run(source) for source in (SETUP, first, cell, PREDICT)]
        assert not any(reply.payloads for reply in replies)
        assert (replies[-1].text, len(server.requests)) == (predictions, asked)


@pytest.mark.slow
def test_two_notebooks_share_a_folder_across_a_restart(kernel, searched, tmp_path):
    ageless = "%%dsagent df --target bought --budget 0 --ignore age"
    with started_kernel(tmp_path) as other:
        other.run(SETUP)
        [cell] = other.run(ageless).inserted
        other.run(cell)
        own = other.run(PREDICT).text
        kernel.run(searched.inserted[0])
        assert kernel.run(PREDICT).text != own

        other.restart()
        other.run(SETUP)
        assert "cell first" in other.mistake(cell)
        assert not other.run(ageless).payloads
        other.run(cell)
        assert other.run(PREDICT).text == own
