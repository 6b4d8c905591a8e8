"""The comparison of coding agents, through its commands and a real server."""

import io
import json
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from benchmarks.agents.__main__ import main
from benchmarks.agents.attempt import Attempt, Reply
from benchmarks.quality.suite import read_suite

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="counts CPU time as Linux does")

SCRIPT = """
import pandas as pd
test = pd.read_csv("test.csv")
print(list(test))
test["x"].rank(pct=True).rename("y_probability").to_csv("predictions.csv")
"""


def test_both_model_arms_are_metered_and_scored(tmp_path, capsys, monkeypatch):
    x, noise = np.random.default_rng(0).normal(size=(2, 200))
    pd.DataFrame({"x": x, "y": np.where(x > noise, "yes", "no")}).to_csv(
        tmp_path / "t.csv", index=False
    )
    entry = {"name": "toy", "file": "t.csv", "target": ["y"], "kind": "binary", "metric": "roc_auc"}
    suite, out = tmp_path / "suite.json", tmp_path / "out"
    suite.write_text(json.dumps([entry]))

    def say(*words, stdin=""):
        monkeypatch.setattr(sys, "stdin", io.StringIO(stdin))
        main(["--out", str(out), *words])
        return capsys.readouterr().out

    monkeypatch.setattr("benchmarks.agents.tasks.describe_tools", str)  # spares a second server
    say("prepare", str(suite), "--tables", "toy", "--seconds", "500")
    assert "`y_probability`, the probability of yes" in say("task", "python", "toy")

    assert "no predictions.csv" in say("finish", "python", "toy", "0.99")
    assert "['x']" in say("python", "toy", stdin=SCRIPT)
    python = Attempt(out, "python", "toy")
    python.log("", Reply("", cpu=python.left - 0.01))
    monkeypatch.setattr("benchmarks.agents.script.GRACE_SECONDS", 0)
    assert "Stopped: the time is spent" in say("python", "toy", stdin="while True: pass")
    assert "Refused" in say("python", "toy", stdin="print(1)")
    assert say("finish", "python", "toy", "0.99").startswith("Finished.\n")

    run = {"file": "train.csv", "target": "y", "out": "run", "budget": 0}
    assert "Refused" in say("call", "toy", "run", json.dumps(run | {"budget": 501}))
    assert '"estimate"' in say("call", "toy", "run", stdin=json.dumps(run))
    tools = Attempt(out, "tools", "toy")
    assert tools.spent > 0
    tools.log("", Reply("", cpu=tools.left + 1))
    assert "Refused" in say("call", "toy", "ensemble", '{"dir": "run"}')
    say("call", "toy", "predict", '{"dir": "run", "data": "test.csv"}')
    say("finish", "tools", "toy", "0.8")
    assert json.loads(tools.record("result").read_text())["score"] > 0.6
    assert {entry["label"] for entry in tools.entries} == {"model-written"}

    _, test = read_suite(suite)[0].train_and_test(0)
    auc, report = roc_auc_score(test["y"], test["x"]), say("report")
    assert f"| model with Python | {1 - auc:.4g} |" in report
    assert f"| {0.99 - auc:+.3g} |" in report
    assert "Not finished: builtin toy." in report
