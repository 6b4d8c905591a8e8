"""Sentence embeddings: when they are offered, and what the real model adds."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from jupyter_dsagent.planners.recipes.features import meaning as module
from jupyter_dsagent.planners.recipes.recipe import Context
from jupyter_dsagent.planners.recipes.rendering import code_lines
from jupyter_dsagent.runtime.cells import Cell
from jupyter_dsagent.runtime.fitting import Rows, fit_step
from jupyter_dsagent.runtime.problem import Problem
from jupyter_dsagent.tables.profile import profile_table
from jupyter_dsagent.task.task import Task

GOOD, BAD = ["great", "lovely", "superb"], ["awful", "terrible", "poor"]


def context_of(pattern="it was a {} stay in room {}", budget=60, rows=120):
    words = np.resize(GOOD + BAD, rows)
    X = pd.DataFrame({"note": [pattern.format(word, i) for i, word in enumerate(words)]})
    snapshot = SimpleNamespace(table=SimpleNamespace(X=X), options=SimpleNamespace(budget=budget))
    probe = SimpleNamespace(notify=print, seconds_left=lambda: 3000)
    truth, task = np.isin(words, GOOD)[:, None] * 1.0, Task(("y",), "regression", "rmse")
    problem = Problem(("y",), "regression")
    return Context(X, profile_table(X), truth, problem, task, None, snapshot, probe)


@pytest.fixture
def installed(monkeypatch):
    monkeypatch.setattr(module, "is_left_out", lambda _: False)
    monkeypatch.setattr(module, "download", lambda *_: None)
    monkeypatch.setattr(module, "has_arrived", lambda *_: True)


def test_it_is_offered_for_affordable_sentences_only(installed, monkeypatch):
    context = context_of()
    assert module.meaning.write(context)
    assert not module.meaning.write(context_of(budget=1))
    assert not module.meaning.write(context_of("Acme {} Widget XL {}"))
    assert not module.meaning.write(replace(context, task=replace(context.task, latency=50)))
    monkeypatch.setattr(module, "is_left_out", lambda library: library == "onnxruntime")
    assert not module.meaning.write(context)


def test_its_longest_cell_has_thirty_lines_or_fewer(installed):
    context = replace(context_of(), problem=Problem(("y",), "multiclass", ((0, 1, 2),)))
    assert code_lines(module.meaning.write(context)) <= 30


@pytest.mark.optin
def test_it_scores_words_that_training_never_had():
    """Needs the `pretrained` extra, and downloads the weights."""
    context = context_of()
    cell = Cell("features/meaning", module.meaning.write(context))
    step, _ = fit_step(cell, Rows(context.frame, context.truth[:, 0]), context.problem)
    new = pd.DataFrame({"note": ["a wonderful visit", "a horrible visit", "long " * 600, None]})
    scores = step.transform(new)["note_meaning_0"]
    assert scores[0] > scores[1] + 0.3 and scores.notna().all()
    assert step.transform(new[:1])["note_meaning_0"][0] == pytest.approx(scores[0], abs=1e-5)
