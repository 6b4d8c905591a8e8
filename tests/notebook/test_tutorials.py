"""Every tutorial runs under nbval, with its scores compared."""

import os
import runpy
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

FOLDER = Path(__file__).parents[2] / "example_notebooks"
FIRST, *OTHERS = sorted(file.name for file in FOLDER.glob("*.ipynb"))


@pytest.fixture
def tutorials(tmp_path):
    return runpy.run_path(str(FOLDER / "execute.py"))["copy_tutorials"](tmp_path)


def nbval(folder, name, *flags):
    command = [sys.executable, "-m", "pytest", "-p", "nbval.plugin", "--nbval", name, *flags]
    command += ["--nbval-current-env", "--nbval-sanitize-with", "sanitize.cfg", "-q"]
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize(
    "name", [FIRST, *(pytest.param(n, marks=pytest.mark.slow) for n in OTHERS)]
)
def test_a_tutorial_shows_what_it_computes(tutorials, name):
    outcome = nbval(tutorials, name)
    assert outcome.returncode == 0, outcome.stdout


@pytest.mark.slow
def test_an_altered_score_is_caught(tutorials):
    """Both cells show a tutorial's real output, and the second has stored another score."""
    said = "Expect roc_auc 0."
    cells = nbformat.read(tutorials / FIRST, as_version=4).cells
    texts = (o.get("data", {}).get("text/plain", "") for c in cells for o in c.get("outputs", ()))
    real = next(text for text in texts if said in text)
    cells = [
        nbformat.v4.new_code_cell(
            f"display({ {'text/plain': real}!r}, raw=True)",
            outputs=[nbformat.v4.new_output("display_data", {"text/plain": stored})],
            execution_count=1,
        )
        for stored in (real, real.replace(said, f"{said}1"))
    ]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), tutorials / "altered.ipynb")
    outcome = nbval(tutorials, "altered.ipynb", "-vvv")
    assert "1 failed, 1 passed" in outcome.stdout and f"{said}1" in outcome.stdout
