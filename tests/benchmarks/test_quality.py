"""The quality benchmark: its split, its losses, and one command from a suite file to a report."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss, roc_auc_score

from benchmarks.quality.__main__ import main
from benchmarks.quality.suite import read_suite, scores


@pytest.fixture
def suite(tmp_path):
    x = np.random.default_rng(0).normal(size=(200, 3))
    frame = pd.DataFrame({"row": range(200), "x": x[:, 0], "leak": x[:, 1]})
    frame["answer"] = np.where(x[:, 0] + x[:, 1] / 2 > 0, "yes", "no")
    frame["size"] = pd.cut(x[:, 2], [-9, -0.5, 0.5, 9], labels=["small", "medium", "large"])
    frame.to_csv(tmp_path / "table.csv", index=False)
    entry = {"name": "toy", "file": "table.csv", "target": ["answer"], "leaks": ["leak"]}
    file = tmp_path / "suite.json"
    file.write_text(json.dumps([{**entry, "kind": "binary", "metric": "roc_auc"}]))
    return file


def test_split_follows_the_seed_or_the_order_of_time(suite):
    [table] = read_suite(suite)
    train, test = table.train_and_test(1)
    assert list(train["row"]) == sorted(np.random.RandomState(1).permutation(200)[:140])
    assert set(test["row"]) == set(range(200)) - set(train["row"])
    assert "leak" not in train
    assert list(replace(table, split="time").train_and_test(1)[0]["row"]) == list(range(140))


def test_losses_agree_with_scikit_learn(suite):
    [table] = read_suite(suite)
    train, test = table.train_and_test(0)
    chances = np.random.default_rng(0).dirichlet([1, 1, 1], len(test))
    auc = roc_auc_score(test["answer"], chances[:, 0])
    assert scores(table, train, test, chances[:, :1])["loss"] == pytest.approx(1 - auc)
    sizes = replace(table, target=["size"], kind="multiclass", metric="log_loss")
    expected = log_loss(test["size"], chances)
    assert scores(sizes, train, test, chances)["loss"] == pytest.approx(expected)


def test_failed_system_is_reported_and_not_scored(suite, tmp_path, capsys):
    """AutoGluon is not installed beside the tests."""
    main(["--suite", str(suite), "--systems", "autogluon", "--out", str(tmp_path / "out")])
    assert "exit status 1" in capsys.readouterr().out
    assert pd.read_csv(tmp_path / "out" / "results.csv")["loss"].isna().all()


@pytest.mark.slow
def test_one_command_runs_reports_and_resumes(suite, tmp_path):
    out, peers = tmp_path / "out", tmp_path / "peers.csv"
    peers.write_text("task,autogluon,xgboost_default\ntoy,0.01,0.001\n")
    command = ["--suite", str(suite), "--budgets", "0", "--ablations", "--out", str(out)]
    main([*command, "--peers", str(peers)])
    results = pd.read_csv(out / "results.csv", index_col="system")
    assert 0 < results["loss"].max() < 0.25
    # The peer that ran replaces its figure in the file.
    assert results.loc["dsagent", "ratio"] == pytest.approx(results.loc["dsagent", "loss"] / 0.01)
    assert "best single path" in (out / "report.md").read_text(encoding="utf-8")
    assert results.loc["dsagent", ["row_ratio", "batch_ratio"]].min() > 0
    assert (out / "ratios.png").stat().st_size
    assert "%%dsagent plan model/base" in next(out.glob("*/toy/cells.txt")).read_text("utf-8")
    written = {file: file.stat().st_mtime_ns for file in out.glob("*/*/*")}
    main(command)
    assert written == {file: file.stat().st_mtime_ns for file in written}
