"""When the first cell replays, searches again, or refuses."""

import numpy as np
import pandas as pd
import pytest

from jupyter_dsagent import DSAgentError, load
from jupyter_dsagent.api import start
from jupyter_dsagent.intake.opening import Earlier
from jupyter_dsagent.run.reconcile import Cells
from jupyter_dsagent.settings import Options

FRAME = pd.DataFrame(np.random.default_rng(0).normal(size=(120, 3)), columns=["a", "b", "y"])
NEW_KERNEL = Earlier()


@pytest.fixture
def first_cell(tmp_path):
    def run(frame=FRAME, earlier=NEW_KERNEL, previous=None, **flags):
        options = Options(budget=0, workdir=tmp_path, **flags)
        run, opening = start(frame, ("y",), "", options, earlier=earlier, previous=previous)
        return (run.next() if opening.needs_search else run), opening

    return run


def test_the_same_request_replays_from_the_folder(first_cell):
    old, _ = first_cell()
    new, opening = first_cell()
    assert not opening.needs_search
    assert not opening.data_changed
    assert new.plans == old.plans
    assert first_cell(earlier=None)[1].needs_search


def test_changed_data_keeps_the_plans_and_shows_no_old_score(first_cell):
    old, _ = first_cell()
    new, opening = first_cell(FRAME.assign(a=FRAME.a * FRAME.y))
    assert opening.data_changed
    assert not opening.needs_search
    assert new.plans == old.plans
    assert {entry.status for entry in new.snapshot().entries} == {"edited"}


def test_another_table_in_the_same_folder_is_another_run(first_cell):
    first_cell()
    assert first_cell(FRAME.rename(columns={"a": "p", "b": "q"}))[1].needs_search
    assert not first_cell()[1].needs_search


def test_a_changed_flag_updates_an_unedited_task_and_keeps_the_users_plans(first_cell):
    old, _ = first_cell()
    old.define("features/mine", "def step(X):\n    return X")
    new, opening = first_cell(previous=old, metric="mae")
    assert opening.needs_search
    assert 'metric = "mae"' in new.state.task_cell
    assert new.plans["features/mine"].author == "you"


def test_a_changed_flag_against_an_edited_task_names_both_values(first_cell):
    old, _ = first_cell()
    old.follow(Cells(task=old.state.task_cell.replace('"rmse"', '"r2"')))
    with pytest.raises(DSAgentError, match=r"metric = 'mae', but your edited .* metric = 'r2'"):
        first_cell(previous=old, metric="mae")


def test_load_says_when_there_is_no_run(tmp_path):
    with pytest.raises(DSAgentError, match="holds no run"):
        load(tmp_path)
