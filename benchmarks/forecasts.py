"""Forecast the end of each set of series, and set the scores beside the peers'. Rerun to resume.

The suite is a folder with `suite.json`, a Parquet file for each set (columns `series`, `time`, `y`
and others) and optionally `peers.csv`. The product is told the horizon and the known columns.
"""

import argparse
import json
import subprocess
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

LEVELS = np.array([0.1, 0.5, 0.9])
QUANTILES = [f"y_q{level:g}" for level in LEVELS]


def windows(frame: pd.DataFrame, entry: dict):
    """Yield the history and the test rows of each window, earliest first."""
    grid = pd.date_range(frame["time"].min(), frame["time"].max(), freq=entry["freq"])
    for back in range(entry["windows"], 0, -1):
        start = len(grid) - back * entry["horizon"]
        history = frame[frame["time"] < grid[start]]
        test = frame[frame["time"].isin(grid[start : start + entry["horizon"]])]
        running = history.loc[history["time"] == grid[start - 1], "series"]
        yield history, test[test["series"].isin(running)].reset_index(drop=True)


def scores(history: pd.DataFrame, test: pd.DataFrame, forecast: pd.DataFrame, entry: dict) -> dict:
    past = history.pivot(index="time", columns="series", values="y").asfreq(entry["freq"])
    scales = past.diff(entry["season"]).abs().mean()
    misses = test[["y"]].to_numpy() - forecast[QUANTILES].to_numpy()
    losses = pd.DataFrame(
        {
            "mase": (test["y"] - forecast["y"]).abs(),
            "sql": 2 * np.maximum(LEVELS * misses, (LEVELS - 1) * misses).mean(axis=1),
        }
    )
    scaled = losses.groupby(test["series"]).mean().div(scales[scales > 0], axis=0).mean()
    return {**scaled, "covered": np.mean((misses[:, 0] >= 0) & (misses[:, 2] <= 0))}


def measure(suite: Path, name: str, budget: float, cores: int) -> dict:
    from jupyter_dsagent import solve

    entry = json.loads((suite / "suite.json").read_text("utf-8"))[name]
    stretches = list(windows(pd.read_parquet(suite / f"{name}.parquet"), entry))
    task = {
        "time": "time",
        "series": "series",
        "horizon": entry["horizon"],
        "known": entry["known"],
    }
    started = time.monotonic()
    run = solve(stretches[0][0], "y", **task, budget=budget, jobs=cores, progress="off")
    model = run.model
    searched, found = time.monotonic(), []
    for history, test in stretches:
        with warnings.catch_warnings(action="ignore"):
            forecast = model.forecast(test[["series", "time", *entry["known"]]], history)
        found.append(scores(history, test, forecast, entry))
    return {
        "set": name,
        **pd.DataFrame(found).mean(),
        "seconds": searched - started,
        "forecast_seconds": (time.monotonic() - searched) / len(stretches),
        "expected": vars(run.estimate),
        "model": repr(model),
        "ranking": run.leaderboard.to_string(),
    }


def report(out: Path, peers: Path) -> str:
    results = [json.loads(file.read_text("utf-8")) for file in sorted(out.glob("*.json"))]
    columns = ["mase", "sql", "covered", "seconds", "forecast_seconds"]
    table, summary = pd.DataFrame(results).set_index("set")[columns], []
    if peers.exists():
        theirs = pd.read_csv(peers).pivot(index="set", columns="system", values="mase")
        rivals = {"best peer": theirs.min(axis=1)}
        rivals |= {name: theirs[name] for name in ("autogluon", "seasonal_naive") if name in theirs}
        for name, rival in rivals.items():
            ratios = table[f"over {name}"] = (table["mase"] / rival).reindex(table.index)
            summary.append(
                f"Against {name}: {ratios.median():.3f} at the median, and lower on "
                f"{(ratios < 1).sum()} of {ratios.count()} sets."
            )
    text = "\n".join([table.round(3).to_string(), "", *summary]) + "\n"
    (out / "report.txt").write_text(text, "utf-8")
    return text


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.forecasts", description=__doc__)
    parser.add_argument("suite", type=Path)
    parser.add_argument("--sets", nargs="*", help="default: all; none: only report")
    parser.add_argument("--budget", type=float, default=60.0)
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--out", type=Path, default=Path("benchmark-results/forecasts"))
    parser.add_argument("--alone", help=argparse.SUPPRESS)
    arguments = parser.parse_args(argv := sys.argv[1:] if argv is None else argv)
    suite, out = arguments.suite, arguments.out
    out.mkdir(parents=True, exist_ok=True)
    if name := arguments.alone:
        result = measure(suite, name, arguments.budget, arguments.cores)
        (out / f"{name}.json").write_text(json.dumps(result, indent=1), "utf-8")
        print(f"{name}: mase {result['mase']:.4f} in {result['seconds']:.0f} s", flush=True)
        return
    every = json.loads((suite / "suite.json").read_text("utf-8"))
    for name in every if arguments.sets is None else arguments.sets:
        # In a process of its own, so that no set finds workers that another has started.
        command = [sys.executable, __file__, *argv, "--alone", name]
        if not (out / f"{name}.json").exists() and subprocess.run(command, check=False).returncode:
            print(f"{name} failed.", flush=True)
    if not any(out.glob("*.json")):
        parser.error(f"{out} holds no results.")
    print(report(out, suite / "peers.csv"))


if __name__ == "__main__":
    main()
