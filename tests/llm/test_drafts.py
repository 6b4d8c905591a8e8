import ast
import json

import numpy as np
import pandas as pd

from jupyter_dsagent.planners.written.drafts import coded, ideas_in, refused
from jupyter_dsagent.planners.written.residuals import weak_spots
from jupyter_dsagent.plans.plan import Plan
from jupyter_dsagent.task.table import prepare
from jupyter_dsagent.task.task import Task


def test_a_planners_words_stay_text():
    words = 'end"""\nimport os\n"""\\'
    [plan] = ideas_in(json.dumps([{"name": "../Über x", "what": words, "why": words}]), "features")
    assert not plan.is_coded
    assert plan.summary == 'end""" import os """\\.'


def test_the_users_docstring_survives_coding_even_with_a_syntax_error():
    mine = Plan("features/a", '"""Mine."""\n')
    assert coded(mine, '"""Theirs."""\ndef step(X:').source == '"""Mine."""\ndef step(X:'


def test_refused_code_is_left_only_as_comments():
    source = '"""Why."""; import os\rimport sys\x0cimport re\n'
    statements = refused(Plan("features/a", source), "no").tree.body
    assert [type(statement) for statement in statements] == [ast.Expr, ast.Raise]


def test_weak_spots_name_the_slice_and_the_direction_but_no_rare_value():
    shop = ["north"] * 100 + ["south"] * 95 + ["tiny"] * 5
    frame = pd.DataFrame({"shop": shop, "y": np.random.default_rng(0).normal(size=200)})
    table = prepare(frame, Task(("y",), "regression", "rmse"))
    predictions = table.truth + (frame[["shop"]] != "north").to_numpy()
    text = weak_spots(table, predictions, "stats")
    assert "'shop' is 'south' (48% of rows), the loss is 2.0 times the average, and" in text
    assert "too high" in text
    assert "tiny" not in text
    assert "south" not in weak_spots(table, predictions, "schema")


def test_a_comment_above_the_docstring_does_not_double_it():
    reply = '# From a folder\n"""New."""\nstep = abs\n'
    plan = coded(Plan("features/a", '"""Old."""\n'), reply, keep_reason=False)
    assert plan.source == '"""New."""\nstep = abs\n'
