import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from jupyter_dsagent import DSAgentError, solve
from jupyter_dsagent.cli import main
from jupyter_dsagent.llm.privacy import Privacy
from jupyter_dsagent.outputs.remember import remember
from jupyter_dsagent.planners.knowledge.folder import Knowledge
from jupyter_dsagent.planners.written.briefing import team_notes

DOCS = Path(__file__).parents[2] / "docs" / "extending.md"
FILES = {
    "signals.py": '''
def phase(Flow_Rate, *, pressure, period=0.37, **ignored):
    """Where the pump is in its cycle."""
    return _wrapped(Flow_Rate * pressure, period)

def _wrapped(values, period):
    return values % period

def wear(hours):
    """Bearing wear after some hours of running."""
'''
    + "    hours = hours + 1\n" * 15
    + "    return hours\n",
    "features/other_table.py": "def step(X):\n    return X.assign(twice=2 * X['salary'])\n",
    "trees.py": """%%dsagent plan model/stump
from sklearn.tree import DecisionTreeRegressor
step = DecisionTreeRegressor(max_depth=3)
""",
    "notes.md": "# Pumps\nPressure is in bar.\n\n# Payroll\nSalaries are monthly.\n",
}
# No built-in alternatives, so the search ends as soon as the folder's plans are measured.
SEARCH = {"budget": 600, "alternatives": 0, "folds": 2, "repeats": 1, "progress": "off"}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True, parents=True)
        (folder / name).write_text(text, encoding="utf-8")
    return folder


def pumps(seed):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.uniform(1, 9, (200, 2)), columns=["flow rate", "pressure"])
    return frame.assign(noise=frame.prod(axis=1) % 0.37 + random.normal(0, 0.04, 200))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write(tmp_path_factory.mktemp("knowledge"), FILES)


@pytest.fixture(scope="module")
def run(folder):
    return solve(pumps(0), "noise", knowledge=folder, workdir=folder / ".run", **SEARCH)


def test_what_fits_is_tried_and_says_where_it_came_from(run):
    assert "features/phase" in run.leaderboard["path"][0]
    assert "signals.py: phase" in run.plans["features/phase"].source
    assert "trees.py" in run.plans["model/stump"].source
    assert not {"features/other_table", "features/wear"} & set(run.plans)
    assert run.model.score(pumps(1), pumps(1)["noise"]) > 0.6


def test_remembered_plans_serve_a_second_table(run, folder, tmp_path, caplog):
    write(tmp_path, {"signals.py": FILES["signals.py"]})
    main(["remember", str(folder / ".run"), "features/phase", "--knowledge", str(tmp_path)])
    [known] = Knowledge(tmp_path).plans
    assert known.gain > 0.5 and known.columns == ("flow rate", "pressure")
    write(tmp_path, {"features/absent.py": FILES["features/other_table.py"]})
    second = solve(pumps(2), "noise", knowledge=tmp_path, **SEARCH)
    assert "features/phase.py" in second.plans["features/phase"].source
    assert "features/phase" in second.leaderboard["path"][0]
    assert re.search("features/absent does not fit this table.*salary", caplog.text)


def test_winners_are_remembered_only_with_their_helpers(run, tmp_path):
    snapshot = run.snapshot()
    with pytest.raises(DSAgentError, match="uses 'phase' from this notebook"):
        remember(snapshot, tmp_path)
    lines = remember(snapshot, write(tmp_path, {"signals.py": FILES["signals.py"]}))
    assert lines[0].startswith("Wrote features/phase.py: rmse -0.0")
    write(tmp_path, {"features/phase.py": "step = abs\n"})
    with pytest.raises(DSAgentError, match="holds another plan"):
        remember(snapshot, tmp_path)


def test_an_export_carries_the_helpers(run, tmp_path):
    run.export(tmp_path)
    pumps(1).to_csv(tmp_path / "in.csv", index=False)
    subprocess.run([sys.executable, "predict.py", "in.csv", "out.csv"], cwd=tmp_path, check=True)
    written = pd.read_csv(tmp_path / "out.csv")["noise"]
    np.testing.assert_allclose(written, run.model.predict(pumps(1)), rtol=1e-5)


def test_retrieval_ranks_and_shortens(folder):
    knowledge = Knowledge(folder)
    assert [item.text for item in knowledge.relevant("salary")] == [
        "# Payroll\nSalaries are monthly."
    ]
    [wear] = knowledge.relevant("worn bearings")
    assert (
        wear.text
        == 'def wear(hours):\n    """Bearing wear after some hours of running."""\n    ...'
    )


def test_neither_a_long_note_nor_a_wide_table_hides_the_note_that_is_asked_about(tmp_path):
    sensors = [f"sensor {a}{b}{a}{b}" for a in "bcdfgh" for b in "aeiou"]
    notes = {f"{n}.md": " ".join(sensors[n::6] * 500) for n in range(6)}
    knowledge = Knowledge(write(tmp_path, notes | {"pay.md": "Salaries are monthly."}))
    shown = team_notes(knowledge, Privacy([], "stats"), "salary", " ".join(sensors))(900)
    assert "Salaries are monthly." in shown and "sensor" in shown


def test_a_known_model_is_held_to_the_tasks_families(folder, caplog):
    run = solve(pumps(0), "noise", knowledge=folder, models="linear", **SEARCH)
    assert "model/stump" not in run.plans
    assert "rules out DecisionTreeRegressor" in caplog.text


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.py": "def f(:"}, r"a\.py is not Python"),
        ({"a.py": "import not_there"}, r"a\.py raised ModuleNotFoundError"),
        ({"a.py": "def f(): ...", "b.py": "def f(): ..."}, "helper f again"),
        ({}, "does not exist"),
    ],
)
def test_a_faulty_folder_is_refused(tmp_path, files, message):
    with pytest.raises(DSAgentError, match=message):
        solve(pumps(0), "noise", knowledge=write(tmp_path / "k", files), budget=0)


def test_the_plugin_in_the_docs_is_installed_and_runs(tmp_path, monkeypatch):
    blocks = re.findall(r"```\w+\n# (\S+)\n(.*?)```", DOCS.read_text(encoding="utf-8"), re.DOTALL)
    package = write(tmp_path / "package", {name: text for name, text in blocks if "/" not in name})
    build = "import hatchling.build as backend; print(backend.build_wheel('.'))"
    wheel = subprocess.check_output([sys.executable, "-c", build], cwd=package, text=True)
    pip = [sys.executable, "-m", "pip", "install", "--no-index", "--target", tmp_path / "site"]
    subprocess.run([*pip, wheel.strip()], cwd=package, check=True)
    monkeypatch.syspath_prepend(tmp_path / "site")
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"wind direction": random.uniform(0, 360, 100)})
    frame["power"] = np.cos(np.radians(frame["wind direction"])) + random.normal(0, 0.5, 100)
    run = solve(frame, "power", **SEARCH)
    assert "['wind direction']" in run.plans["features/compass"].source
    board = run.leaderboard
    assert (board["status"][board["path"].str.contains("features/compass")] == "current").any()
