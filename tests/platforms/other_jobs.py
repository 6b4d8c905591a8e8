"""What test_install.py runs on old libraries, beyond the main job. Run it in an empty folder."""

import runpy
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from jupyter_dsagent import read_table, solve

TESTS = Path(__file__).parents[1]
QUICK = {"budget": 0, "jobs": 1, "folds": 2, "progress": "off"}
TICK = """
import gc
from jupyter_dsagent.notebook.picker import Picker
picker = next(each for each in gc.get_objects() if type(each) is Picker)
picker._top.value = 1
picker._write.click()
print(picker._kept.value)"""


def files():
    names = ["Müller", "Besançon", "Tromsø", "Düsseldorf", "crème brûlée", "it’s 5 €"]
    for encoding in ("cp1252", "utf-8", "utf-8-sig", "utf-16"):
        pd.DataFrame({"name": names * 5, "n": 1}).to_csv("t.csv", index=False, encoding=encoding)
        assert list(read_table("t.csv")["name"][:6]) == names, encoding


def many_levels():
    random = np.random.default_rng(0)
    shop = random.integers(60, size=1200)
    table = pd.DataFrame({"shop": [f"s{n}" for n in shop], "y": shop % 7 + random.random(1200)})
    run = solve(table, "y", metric="r2", **QUICK)
    assert "TargetEncoder" in run.plans["model/base"].source and run.estimate.value > 0.8
    with warnings.catch_warnings(action="error", category=UserWarning):
        run.model.predict(table)


def weighted_rows():
    table = pd.DataFrame(np.random.default_rng(0).random((300, 2)), columns=["x", "w"])
    options = QUICK | {"budget": 20, "models": ["linear", "network"], "skip": ["features", "tune"]}
    run = solve(table.assign(y=np.sin(9 * table["x"])), "y", weight="w", **options)
    assert "failed" not in set(run.leaderboard.status)


def forecast():
    weeks = pd.date_range("2022-01-03", periods=80, freq="7D")
    sales = pd.DataFrame({"week": weeks, "units": 50 + np.random.default_rng(0).normal(size=80)})
    run = solve(sales, "units", time="week", horizon=4, **QUICK)
    assert "failed" not in set(run.leaderboard.status)
    assert run.forecast()["units"].between(45, 55).sum() == 4


def related_tables():
    shop = runpy.run_path(str(TESTS / "related/shop.py"))
    snapshots, tables = shop["shop"]()
    related = {"tables": tables, "links": shop["LINKS"], "stamps": {"orders": "placed_at"}}
    assert 0.65 < solve(snapshots, "churned", time="date", **related, **QUICK).estimate.value < 0.93


def magics():
    helpers = runpy.run_path(str(TESTS / "notebook/kernel.py"))
    with helpers["started_kernel"](Path.cwd()) as kernel:
        kernel.run(helpers["SETUP"])
        reply = kernel.run("%%dsagent df --target bought --budget 0 --jobs 1")
        assert "model/base" in reply.inserted[0] and "Warning" not in reply.text, reply.text
        assert kernel.complete("%%dsagent df --tar") == ["--target"]
        assert "Warning" not in kernel.run("%dsagent pick").text
        assert "model/base" in kernel.run(TICK).text


if __name__ == "__main__":
    for job in (files, many_levels, weighted_rows, forecast, related_tables, magics):
        print(job.__name__, flush=True)
        job()
