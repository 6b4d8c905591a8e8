"""Each way to install works outside the checkout, with no Node, on old and new dependencies."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from tests.bytecode import lend_bytecode
from tests.one_worker import on_one_core

ROOT = Path(__file__).resolve().parents[1]
NEWEST_PYTHON = "3.13"  # and Colab's
COLAB = ROOT / "tests/platforms/colab.txt"
MOST_MEGABYTES = 900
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
    uv("pip", "install", "--python", python_in(environment), *requirements)


def newest_python():
    managed = sorted(Path.home().glob(f".pyenv/versions/{NEWEST_PYTHON}*/bin/python"))
    return managed[-1] if managed else NEWEST_PYTHON  # which uv finds, or else downloads


def packages_in(environment):
    return {folder.name for folder in environment.glob("**/site-packages/*.dist-info")}


def megabytes_in(environment):
    """As installed: the bytecode that Python writes later is left out."""
    files = (file for file in environment.rglob("*") if file.suffix != ".pyc")
    return sum(file.lstat().st_size for file in files) / 1e6


def run_python(environment, folder, *arguments):
    unset = {"PYTHONPATH": "", "PYTHONDONTWRITEBYTECODE": ""}
    only_python = on_one_core() | unset | {"PATH": str(python_in(environment).parent)}
    subprocess.run([python_in(environment), *arguments], check=True, cwd=folder, env=only_python)


def run_main_job(environment, folder, budget):
    run_python(environment, folder, "-c", MAIN_JOB, str(budget))


def run_other_jobs(environment, folder):
    install(environment, "ipykernel")
    run_python(environment, folder, ROOT / "tests/platforms/other_jobs.py")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """uv builds it from the sdist, so that is tested too."""
    folder = tmp_path_factory.mktemp("dist")
    uv("build", "--out-dir", folder, cwd=ROOT)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    return tmp_path_factory.mktemp("shared") / "environment"


@pytest.mark.slow
@pytest.mark.parametrize("form", ["wheel", "git"])
def test_each_form_installs_and_runs(form, wheel, environment, tmp_path):
    if form == "git" and not (ROOT / ".git").exists():
        pytest.skip("needs a git checkout")
    source = wheel if form == "wheel" else f"jupyter_dsagent @ git+{ROOT.as_uri()}"
    install(environment, "--reinstall-package", "jupyter_dsagent", source)
    assert megabytes_in(environment) < MOST_MEGABYTES
    lend_bytecode(environment)
    run_main_job(environment, tmp_path, budget=0)


@pytest.mark.optin
def test_the_lowest_allowed_versions_run(tmp_path):
    environment = tmp_path / "environment"
    declared = "-r", ROOT / "pyproject.toml", "--extra=catboost", "--extra=xgboost"
    install(environment, "--resolution", "lowest-direct", *declared, ROOT)
    run_main_job(environment, tmp_path, budget=20)
    run_other_jobs(environment, tmp_path)


@pytest.mark.optin
def test_colabs_packages_stay_as_they_are_and_run(wheel, tmp_path):
    environment = tmp_path / "environment"
    install(environment, "-r", COLAB, python=newest_python())
    before = packages_in(environment)
    install(environment, wheel)
    assert before <= packages_in(environment)
    run_main_job(environment, tmp_path, budget=20)
    run_other_jobs(environment, tmp_path)


def test_no_floor_is_above_colabs_version():
    pins = [line.split("==") for line in COLAB.read_text().splitlines() if "==" in line]
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    needs = {need.name: need.specifier for need in map(Requirement, project["dependencies"])}
    assert [name for name, version in pins if name in needs and version not in needs[name]] == []


def test_nobody_is_told_to_install_us_by_a_name_that_is_not_published():
    files = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("jupyter_dsagent/**/*.py")]
    by_name = re.compile(r"jupyter.dsagent\[|install \W?jupyter.dsagent(?! @)")
    assert [file.name for file in files if by_name.search(file.read_text("utf-8"))] == []


@pytest.mark.optin
def test_the_newest_python_runs(wheel, tmp_path):
    install(tmp_path / "environment", wheel, python=newest_python())
    run_main_job(tmp_path / "environment", tmp_path, budget=10)
