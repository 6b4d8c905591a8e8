"""The SDK's own client, against `dsagent mcp` in a process of its own."""

import json
import os
import subprocess
import sys
from concurrent.futures import CancelledError
from functools import partial
from pathlib import Path
from threading import Event

import nbformat
import pandas as pd
import psutil
import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp.types import Implementation

from jupyter_dsagent import load
from jupyter_dsagent.cli import main
from jupyter_dsagent.commands.agents.answers import LONGEST_ANSWER, fitted
from jupyter_dsagent.commands.agents.workplace import Workplace
from tests.scripts.conftest import BROKEN, RATIO

ROOT = Path(__file__).parents[2]
PRIVATE = ("Zebulon", "Jedi", "Sith")
ENDLESS = "def step(X):\n    while True:\n        pass\n"


class Agent:
    def __init__(self, portal, client):
        self.portal, self.client, self.heard = portal, client, []

    def start(self, tool, arguments, **details):
        return self.portal.start_task_soon(
            partial(self.client.call_tool, tool, arguments, **details)
        )

    def __call__(self, tool, fails=False, **arguments):
        result = self.start(tool, arguments).result(timeout=300)
        self.heard.append(result.content[0].text)
        assert result.is_error == fails, self.heard[-1]
        assert json.loads(self.heard[-1]) == result.structured_content
        return result.structured_content


@pytest.fixture(scope="module")
def agent(project):
    words = ["-m", "jupyter_dsagent.cli", "mcp", "--jobs", "1"]
    variables = os.environ | {"PYTHONPATH": str(ROOT)}
    server = StdioServerParameters(command=sys.executable, args=words, env=variables, cwd=project)
    client = Client(server, client_info=Implementation(name="test-agent", version="1"))
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(client):
        agent = Agent(portal, client)
        quick = {"budget": 0, "folds": 2, "repeats": 1, "ignore": ["creed"]}
        agent.started = agent("run", file="loans.csv", target="late", out="run", **quick)
        yield agent


def workers():
    running = (each for each in psutil.Process().children() if each.status() != "zombie")
    [server] = [each for each in running if "mcp" in each.cmdline()]
    return {child.pid for child in server.children(recursive=True)}


def test_the_tools_teach_the_contract_and_hide_what_is_the_users(agent):
    tools = {tool.name: tool for tool in agent.portal.call(agent.client.list_tools).tools}
    assert "`def step(X)`" in tools["plan"].description
    assert tools["plan"].input_schema["required"] == ["dir", "name", "source"]
    assert not {"share", "llm", "trust", "cluster"} & set(tools["run"].input_schema["properties"])
    assert "same result alone" in agent("new", dir="run", name="features/a")["contract"]
    assert "no 'share'" in agent("profile", fails=True, data="loans.csv", share="rows")["error"]
    assert "whole number" in agent("ranking", fails=True, dir="run", top="many")["error"]


def test_from_a_file_to_an_export_and_a_notebook(agent, project):
    assert agent.started["folder"] == "run"
    warm = workers()
    added = agent("plan", dir="run", name="features/ratio", source=RATIO)
    assert warm and workers() == warm
    assert (added["difference"]["verdict"], added["paths"][0]["author"]) == ("better", "test-agent")
    assert agent("plan", fails=True, dir="run", name="features/typo", source=BROKEN)["line"] == 3
    estimate = agent("ensemble", dir="run", suggest=True)["estimate"]
    assert estimate["value"] == pytest.approx(load(project / "run").estimate.value, rel=1e-5)

    agent("export", dir="run", folder="model")
    subprocess.run(
        [sys.executable, "model/predict.py", "loans.csv", "p.csv"], cwd=project, check=True
    )
    truth, predicted = (pd.read_csv(project / name)["late"] for name in ("loans.csv", "p.csv"))
    assert (truth == predicted).mean() > 0.85

    cells = nbformat.read(project / agent("notebook", dir="run")["file"], as_version=4).cells
    sources = [cell.source for cell in cells]
    at = sources.index(f"%%dsagent plan features/ratio\n{RATIO.rstrip()}")
    assert "test-agent" in sources[at - 1] and cells[at].cell_type == "code"
    [failed] = [cell for cell in cells if 'X["dept"]' in cell.source]
    assert failed.cell_type == "markdown" and "KeyError" in failed.source


def test_no_answer_holds_a_row_or_a_rare_value(agent, project):
    peek = "def step(X):\n    raise ValueError(X.head(3).to_dict())"
    cast = 'def step(X):\n    return X.assign(n=X["holder"].astype(float))'
    assert (
        "<withheld>"
        in agent("plan", fails=True, dir="run", name="features/p", source=peek)["error"]
    )
    assert (
        "convert" in agent("plan", fails=True, dir="run", name="features/c", source=cast)["error"]
    )
    profile = agent("profile", data="loans.csv", target="late", ignore="creed")
    assert "'debt': number" in profile["columns_described"]
    explained = agent("explain", dir="run")["text"]
    assert "standard error" in explained and "single rows is withheld" in explained
    assert "--row" not in explained and agent("explain", dir="run", by="holder")["ok"]
    assert "no 'row'" in agent("explain", fails=True, dir="run", row="3")["error"]
    assert "withheld" in agent("predict", dir="run", data="loans.csv", out="new.csv")["text"]
    loans = pd.read_csv(project / "loans.csv")
    loans.assign(holder="Zebulon the new", debt=-loans["debt"]).to_csv(project / "later.csv")
    assert agent("check", dir="run", data="later.csv")["findings"]
    agent("ranking", dir="run")
    debts = pd.read_csv(project / "loans.csv", dtype=str)["debt"]
    values = [*PRIVATE, *debts[debts.str.len() > 5]]
    assert not [value for value in values if value in "".join(agent.heard)]


def test_the_user_may_share_rows_or_only_names(agent, project, monkeypatch):
    monkeypatch.chdir(project)

    def profile(share):
        return json.dumps(
            Workplace(project, {"share": share}).call("profile", {"data": "loans.csv"}, "a", print)
        )

    assert "Zebulon" in profile("rows") and "Jedi" in profile("stats")
    assert "Jedi" not in profile("schema") and "creed" in profile("schema")


def test_it_works_only_under_its_folder(agent, project, tmp_path):
    (tmp_path / "other.csv").write_text("a,b\n1,2\n")
    (project / "link").symlink_to(tmp_path)
    for tool, arguments in [
        ("profile", {"data": str(tmp_path / "other.csv")}),
        ("profile", {"data": "link/other.csv"}),
        ("ranking", {"dir": os.path.relpath(tmp_path, project)}),
        ("export", {"dir": "run", "folder": "link/model"}),
        ("predict", {"dir": "run", "data": "loans.csv", "out": str(tmp_path / "p.csv")}),
        ("compare", {"runs": ["run", str(tmp_path)]}),
    ]:
        assert "outside the folder" in agent(tool, fails=True, **arguments)["error"]
    assert [file.name for file in tmp_path.iterdir()] == ["other.csv"]


def test_submitted_code_is_guarded_and_the_users_plans_stay(agent, project):
    writing = f"open({str(project / 'marker')!r}, 'w')\n{RATIO}"
    assert (
        "`open`" in agent("plan", fails=True, dir="run", name="features/w", source=writing)["error"]
    )
    assert not (project / "marker").exists()
    load(project / "run").define("features/mine", RATIO)
    assert agent("show", dir="run", name="features/mine")["author"] == "you"
    assert "user wrote" in agent("delete", fails=True, dir="run", name="features/mine")["error"]


def test_a_call_reports_progress_and_can_be_cancelled(agent):
    measuring = Event()

    async def on_progress(progress, total, message):
        if "features/endless" in message:
            measuring.set()

    plan = {"dir": "run", "name": "features/endless", "source": ENDLESS}
    call = agent.start("plan", plan, progress_callback=on_progress)
    assert measuring.wait(120)
    busy = workers()
    call.cancel()
    with pytest.raises(CancelledError):
        call.result()
    assert not agent("ranking", dir="run", plan="features/endless")["paths"]  # it never timed out
    assert busy - workers()
    agent("delete", dir="run", name="features/endless")
    assert agent("plan", dir="run", name="features/next", source=RATIO.replace("/", "-"))["ok"]


def test_a_long_answer_is_cut_and_says_so():
    paths = [{"path": f"preprocess/base > features/plan_{n} > model/base"} for n in range(500)]
    answer = fitted({"paths": paths, "source": "x" * 20_000})
    assert len(json.dumps(answer["paths"])) < LONGEST_ANSWER < len(answer["source"])
    assert len(answer["paths"]) + answer["left_out_at_the_end"]["paths (items)"] == 500


def test_without_the_extra_it_is_named(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "mcp", None)
    assert main(["mcp"]) == 2
    assert 'the extra `mcp`. Install it with `pip install "mcp' in capsys.readouterr().err
