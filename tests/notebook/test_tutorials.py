"""Every tutorial runs under nbval, with its scores compared."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[2] / "example_notebooks"
FIRST, *OTHERS = sorted(file.name for file in FOLDER.glob("*.ipynb"))


@pytest.fixture
def tutorials(tmp_path):
    return runpy.run_path(str(FOLDER / "execute.py"))["copy_tutorials"](tmp_path)


def nbval(folder, name, *flags):
    command = [sys.executable, "-m", "pytest", "--nbval", "--nbval-current-env", name, *flags]
    command += ["--nbval-sanitize-with", "sanitize.cfg", "-q"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    "name", [FIRST, *(pytest.param(n, marks=pytest.mark.slow) for n in OTHERS)]
)
def test_a_tutorial_shows_what_it_computes(tutorials, name):
    outcome = nbval(tutorials, name)
    assert outcome.returncode == 0, outcome.stdout


@pytest.mark.slow
def test_an_altered_score_is_caught(tutorials):
    file = tutorials / FIRST
    text = re.sub(r"Expect roc_auc 0\.\d", "Expect roc_auc 0.1", file.read_text(encoding="utf-8"))
    file.write_text(text, encoding="utf-8")
    outcome = nbval(tutorials, FIRST, "--exitfirst", "-vvv")
    assert outcome.returncode == 1 and "Expect roc_auc 0.1" in outcome.stdout
