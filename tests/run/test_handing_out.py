"""The model and the scores that a run hands out stay true to its cells."""

import importlib
import math
import random
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.metrics import root_mean_squared_error

from jupyter_dsagent import DSAgentError, load, solve
from jupyter_dsagent.api import start
from jupyter_dsagent.cli import main
from jupyter_dsagent.run.reconcile import Cells
from jupyter_dsagent.settings import Options

FRAME = pd.DataFrame(np.random.default_rng(0).normal(size=(120, 3)), columns=["a", "b", "y"])
FRAME["y"] += 2 * FRAME["a"]
QUICK = {"budget": 0, "folds": 2, "repeats": 1, "models": "linear", "progress": "off"}
PATH = "preprocess/base > features/mine > model/ridge"


@pytest.fixture
def kernel():
    return {"math": math}


@pytest.fixture
def run(kernel):
    run, _ = start(FRAME, ("y",), "", Options(**QUICK), namespace=kernel)
    run.next()
    run.define("model/ridge", "from sklearn.linear_model import Ridge\nstep = Ridge()")
    return run


def test_a_clone_fits_alike_with_a_notebooks_module_and_global_randomness(run):
    noisy = "def train_rows(X, y):\n    return np.random.rand(len(X)) < math.pi / 4\n"
    run.plan("preprocess/some", f"{noisy}def step(X):\n    return X")
    model = run.ensemble("preprocess/some > model/ridge")
    states = random.getstate(), np.random.get_state()[1:3]
    np.testing.assert_allclose(
        clone(model).fit(FRAME, FRAME.y).predict(FRAME), model.predict(FRAME)
    )
    np.testing.assert_equal((random.getstate(), np.random.get_state()[1:3]), states)


def test_fitting_the_model_again_leaves_the_runs_alone(run):
    before = run.model.predict(FRAME)
    np.testing.assert_allclose(run.model.fit(FRAME, -FRAME.y).predict(FRAME), -before)
    np.testing.assert_array_equal(run.model.predict(FRAME), before)


def test_code_beside_best_counts(run):
    best = 'best = [{"alpha": 1.0}]\n'
    before = run.plan("tune/ridge", best).score.item()
    assert run.plan("tune/ridge", f'{best}best[0]["alpha"] = 1e6').score.item() > 1.5 * before


@pytest.mark.parametrize("line", ["import own_outer\n", ""], ids=["in the plan", "in the kernel"])
def test_an_edit_to_the_users_own_module_is_measured(run, kernel, line, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    name = f"own_{len(line)}"
    (inner := tmp_path / f"{name}_inner.py").write_text("def change(X):\n    return X\n")
    (tmp_path / f"{name}.py").write_text(f"from {name}_inner import change\n")
    kernel[name] = importlib.import_module(name)
    source = f"{line.replace('own_outer', name)}def step(X):\n    return {name}.change(X)"
    run.plan("features/mine", source)
    run.ensemble(PATH)
    before = run.estimate.value
    inner.write_text("def change(X):\n    return X.assign(a=0.0)\n")
    assert set(run.leaderboard.query("path.str.contains('mine')").status) == {"edited"}
    assert run.estimate.value > 1.5 * before
    del sys.modules[name], sys.modules[f"{name}_inner"]


def test_the_holdout_is_scored(run):
    assert run.holdout_score is None
    held = solve(FRAME, "y", holdout=0.25, **QUICK)
    rows = held.snapshot().table.holdout
    assert len(rows) == 30
    expected = root_mean_squared_error(rows.y, held.model.predict(rows))
    assert held.holdout_score == pytest.approx(expected)


def test_mistakes_are_named_in_pythons_words(run):
    mistakes = {
        r"run\.improve": run.next,
        "seconds must be": lambda: run.improve(-1),
        "'budget' is no option": lambda: run.ask("Why?", budget=5),
        "'folds' is no option": lambda: run.revise("model/base", "Shrink it.", folds=3),
        "timeout must be above 0": lambda: Options(timeout=0),
        "memory must be above 0": lambda: Options(memory=0),
    }
    for words, call in mistakes.items():
        with pytest.raises(DSAgentError, match=words):
            call()


def test_a_folder_is_trusted_described_and_cleaned(tmp_path, monkeypatch, capsys):
    folder = str(tmp_path / "work")
    run = solve(FRAME, "y", workdir=folder, **QUICK)
    run.follow(Cells(task=run.state.task_cell.replace('"rmse"', '"mae"')))
    run.fit()
    assert main(["clean", folder]) == 0
    assert load(folder).task.metric == "mae"
    monkeypatch.setenv("DSAGENT_KEY_FILE", str(tmp_path / "another key"))
    assert main(["status", folder]) == 2
    assert main(["status", folder, "--trust"]) == 0
    assert "Scored by mae" in capsys.readouterr().out
