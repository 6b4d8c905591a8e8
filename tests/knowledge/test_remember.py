import numpy as np
import pandas as pd
import pytest

from jupyter_dsagent import solve
from jupyter_dsagent.outputs.remember import remember
from jupyter_dsagent.tables.examples import example_of

TITLES = '''"""Split name into parts.

Why: the values of name ("Lind7, Dr.
Åsa") and town ("Hull") are made of pieces.
"""
def step(X):
    return X.assign(odd=X["name"] == "Lind9, Dr. Åsa", hull=X["town"] == "Hull")
'''


@pytest.fixture(scope="module")
def run():
    rng = np.random.default_rng(0)
    names = [f"Lind{number}, Dr. Åsa" for number in range(60)]
    frame = pd.DataFrame({"name": names, "town": ["Hull", "York"] * 30, "x": rng.normal(size=60)})
    frame["pay"] = [f"${80_000 + 37 * number:,}" for number in range(60)]
    frame["born"] = [f"{1 + n % 12:02}/{1 + n % 7:02}/{1940 + n}" for n in range(60)]
    return solve(frame.assign(y=frame["x"] * 2), "y", budget=0, folds=2, repeats=1)


def test_an_example_is_common_or_made_up():
    assert example_of(pd.Series([None, "Lind, Dr. Åsa 47", "Berg"])) == "Xxxx, Xx. Xxx 99"
    assert example_of(pd.Series(["Lind", *["Hull"] * 10])) == "Hull"


def test_a_built_in_cell_shows_nobodys_pay_or_birthday(run):
    source, frame = run.plans["preprocess/base"].source, run.input("preprocess/base")
    assert '"$12,345"' in source and "/2001" in source
    assert not [value for value in (*frame["pay"], *frame["born"]) if value in source]


def test_a_rare_value_stays_out_of_the_prose_and_is_named_in_the_code(run, tmp_path):
    run.plan("features/titles", TITLES)
    [line] = remember(run.snapshot(), tmp_path, ["features/titles"])
    text = (tmp_path / "features" / "titles.py").read_text(encoding="utf-8")
    assert '("Xxxx9, Xx.\nXxx") and town ("Hull")' in text
    assert line.endswith("names 'Lind9, Dr. Åsa', which few rows hold. Check before you share it.")


def test_a_failing_plan_is_said_to_fail(run, tmp_path):
    run.plan("features/broken", "def step(X):\n    return X.assign(z=X['absent'])")
    [line] = remember(run.snapshot(), tmp_path, ["features/broken"])
    assert "failed in this run" in line and "absent" in line
    assert '"failed": true' in (tmp_path / "features" / "broken.py").read_text()
