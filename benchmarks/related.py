"""Measure related tables beside the baselines, and at a million rows with 20 million events.

    python benchmarks/related.py FOLDER [SET ...] [--budget 60] [--out related.jsonl]
    python benchmarks/related.py --scale 1000000 [--budget 300] [--out related.jsonl]

FOLDER holds suite.json, peers.csv and a folder of Parquet files for each set. Links and stamps
are not given, and `found` says whether the proposed ones cover the suite's. Each case gets a
process of its own and appends one line of JSON as it ends. Run it on a quiet machine.
"""

import argparse
import json
import multiprocessing
import statistics
import time
import traceback
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from scale import PeakMemory
from sklearn.metrics import log_loss, roc_auc_score, root_mean_squared_error

from jupyter_dsagent import solve

EVENTS_PER_ROW, DATES = 20, 5


def loss(model, rows, target, metric):
    X, y = rows.drop(columns=target), rows[target]
    if metric == "rmse":
        return root_mean_squared_error(y, model.predict(X))
    chances = model.predict_proba(X)
    if metric == "roc_auc":
        return 1 - roc_auc_score(y, chances[:, 1])
    return log_loss(y, chances.clip(1e-7, 1), labels=model.classes_)


def timed(train, test, target, metric, **options):
    (memory := PeakMemory()).start()
    started = time.monotonic()
    run = solve(train, target, metric=metric, jobs=2, progress="off", **options)
    model, seconds = run.model, time.monotonic() - started
    figure = loss(model, test, target, metric)
    memory.stopped.set()
    cells = [plan.source for plan in run.plans.values() if "look_up" in plan.source]
    return run, {
        "loss": round(float(figure), 5),
        "seconds": round(seconds, 1),
        "peak_gib": round(memory.gib, 2),
        "paths": int(run.leaderboard["score"].notna().sum()),
        "failed": int((run.leaderboard["status"] == "failed").sum()),
        "longest_cell": max((len(cell.splitlines()) for cell in cells), default=0),
        "ensemble": [line.strip() for line in repr(model).splitlines()[1:-1]],
    }


def real(folder, name, budget):
    about = json.loads((folder / "suite.json").read_text())[name]
    tables = {
        file.stem: pd.read_parquet(file) for file in sorted((folder / name).glob("*.parquet"))
    }
    for table, _, column in (each.partition(".") for each in about["drop"]):
        tables[table] = tables[table].drop(columns=column)
    rows, when = tables.pop(about["main"]), about["time"]
    trains = np.random.RandomState(0).rand(len(rows)) < 0.7
    if when:
        trains = (rows[when] < rows[when].quantile(0.7, interpolation="lower")).to_numpy()
    options = {"time": when, "tables": tables, "budget": budget}
    run, figures = timed(rows[trains], rows[~trains], about["target"], about["metric"], **options)
    spelled = "{table}.{key_in_table} -> {parent}.{key_in_parent}"
    links = {spelled.format(**k).replace(f"{about['main']}.", "main.") for k in about["links"]}
    stamps = {link["table"]: link["time"] for link in about["links"] if link["time"]}
    best = pd.read_csv(folder / "peers.csv", index_col="set").loc[name, "best"]
    found = links <= set(run.task.links) and stamps == dict(run.task.stamps)
    return {"ratio": round(figures["loss"] / best, 4), "best": best, "found": found, **figures}


def scale(count, budget):
    """Customers order at their own pace over two years, and some of them stop."""
    rng, size, start = np.random.default_rng(0), count // DATES, np.datetime64("2023-01-01", "s")
    pace, stops = rng.gamma(1.5, size=size), np.minimum(rng.uniform(200, 1_500, size), 730)
    owners = rng.choice(size, count * EVENTS_PER_ROW, p=pace * stops / (pace * stops).sum())
    days = rng.random(len(owners)) * stops[owners]
    orders = pd.DataFrame({"customer_id": owners, "placed_at": start + (days * 86_400).astype(int)})
    orders["amount"] = rng.gamma(2, 20, len(orders)).round(2)
    orders["channel"] = pd.Categorical.from_codes(rng.integers(3, size=len(orders)), list("abc"))
    customers = pd.DataFrame({"id": np.arange(size), "age": rng.integers(18, 90, size)})
    parts = []
    for day in np.linspace(300, 700, DATES + 1).astype(int):
        active = np.bincount(owners[(days >= day) & (days < day + 30)], minlength=size) > 0
        values = {"customer_id": customers["id"], "date": start + np.timedelta64(day, "D")}
        parts.append(pd.DataFrame(values | {"churned": (~active).astype(int)}))
    del owners, days
    train, tables = (
        pd.concat(parts[:-1], ignore_index=True),
        {"customers": customers, "orders": orders},
    )
    _, figures = timed(
        train, parts[-1], "churned", "roc_auc", time="date", tables=tables, budget=budget
    )
    return {"rows": len(train), "events": len(orders), **figures}


def alone(function, *arguments):
    try:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            return pool.submit(function, *arguments).result()
    except Exception as error:  # noqa: BLE001 - the other cases still get their turn
        traceback.print_exc()
        return {"error": repr(error)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("sets", nargs="*")
    parser.add_argument("--scale", type=int, metavar="ROWS")
    parser.add_argument("--budget", type=float, help="default: 60, or 300 with --scale")
    parser.add_argument("--out", type=Path, default=Path("related.jsonl"))
    given = parser.parse_args()
    if bool(given.folder) == bool(given.scale):
        parser.error("give FOLDER or --scale")
    budget = (300 if given.scale else 60) if given.budget is None else given.budget
    cases = {"scale": (scale, given.scale)}
    if given.folder:
        names = given.sets or json.loads((given.folder / "suite.json").read_text())
        cases = {name: (real, given.folder, name) for name in names}
    ratios = []
    for name, call in cases.items():
        result = {"set": name, "budget": budget, **alone(*call, budget)}
        with given.out.open("a") as file:
            print(json.dumps(result), file=file)
        print(json.dumps(result), flush=True)
        ratios += [result["ratio"]] if "ratio" in result else []
    if ratios:
        median = statistics.median(ratios)
        print(f"Loss ratio of {len(ratios)} sets: median {median:.3f}, worst {max(ratios):.3f}")


if __name__ == "__main__":
    main()
