"""Each way to install works outside the checkout, with no Node, on old and new dependencies."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
NEWEST_PYTHON = "3.13"
MAIN_JOB = """
import pathlib, sys
import jupyter_dsagent
import jupyter_dsagent.notebook.magics
from jupyter_dsagent.cli import main

assert main(["doctor"]) == 0
assert pathlib.Path(jupyter_dsagent.__file__).is_relative_to(sys.prefix)
extension = pathlib.Path(sys.prefix, "share/jupyter/labextensions/jupyter-dsagent")
assert list(extension.glob("static/remoteEntry*.js"))

package = pathlib.Path(jupyter_dsagent.__file__).parent
table = jupyter_dsagent.read_table(next(package.rglob("titanic3.csv")))
run = jupyter_dsagent.solve(table, "survived", budget=float(sys.argv[1]), ignore=["boat", "body"])
failed = run.leaderboard.query("status == 'failed'")
assert failed.empty, list(failed.failure)
assert 0.8 < run.estimate.value < 0.95
assert run.model.predict_proba(table).shape == (len(table), 2)
assert len(run.predict(table[:30], reasons=True)) == 30 and run.explore().html
run.report("report.html")
run.export("export")
"""


def uv(*arguments, cwd=None):
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *arguments], check=True, cwd=cwd)


def python_in(environment):
    return environment / ("Scripts" if os.name == "nt" else "bin") / "python"


def install(environment, *requirements, python=sys.executable):
    if not environment.exists():
        uv("venv", "--python", python, environment)
    uv("pip", "install", "--compile-bytecode", "--python", python_in(environment), *requirements)


def run_main_job(environment, folder, budget):
    only_python = os.environ | {"PATH": str(python_in(environment).parent)}
    command = [python_in(environment), "-c", MAIN_JOB, str(budget)]
    subprocess.run(command, check=True, cwd=folder, env=only_python)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    uv("build", "--out-dir", folder, cwd=ROOT)
    return {"wheel": next(folder.glob("*.whl")), "sdist": next(folder.glob("*.tar.gz"))}


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    return tmp_path_factory.mktemp("shared") / "environment"


@pytest.mark.slow
@pytest.mark.parametrize("form", ["wheel", "sdist", "git"])
def test_each_form_installs_and_runs(form, built, environment, tmp_path):
    if form == "git" and not (ROOT / ".git").exists():
        pytest.skip("needs a git checkout")
    source = built.get(form, f"jupyter_dsagent @ git+{ROOT.as_uri()}")
    install(environment, "--reinstall-package", "jupyter_dsagent", source)
    run_main_job(environment, tmp_path, budget=0)


@pytest.mark.optin
def test_the_lowest_allowed_versions_run(tmp_path):
    environment = tmp_path / "environment"
    install(environment, "--resolution", "lowest-direct", "-r", ROOT / "pyproject.toml", ROOT)
    run_main_job(environment, tmp_path, budget=20)


@pytest.mark.optin
def test_the_newest_python_runs(built, tmp_path):
    managed = sorted(Path.home().glob(f".pyenv/versions/{NEWEST_PYTHON}*/bin/python"))
    python = managed[-1] if managed else NEWEST_PYTHON  # which uv finds, or else downloads
    install(tmp_path / "environment", built["wheel"], python=python)
    run_main_job(tmp_path / "environment", tmp_path, budget=10)
