"""Check that `run.estimate` and its interval are honest, against rows that the run never saw.

python -m benchmarks.interval [SUITE.json] [--runs 100] [--budget 4] [--minutes M] [--out FILE]

With a suite, each run trains on 70% of a real table. Without, the tables are made up, with groups,
time or a trend, or are tuned on. Each run gives z = (estimate - held-out) / sqrt(SE² +
SE_held-out²), signed so that above zero is flattery. A stopped benchmark goes on from its file.
"""

import argparse
import itertools
import math
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score, root_mean_squared_error

from benchmarks.interval_tables import CASES
from benchmarks.quality.suite import read_suite, scores
from jupyter_dsagent import solve

Z90 = 1.645
PURE_NOISE = ("noise", "groups, noise")
RESAMPLES = 100
NOISE_ROWS, NOISE_COLUMNS = 500, 150
SPACE = """def space(trial):
    return {
        "num_leaves": trial.suggest_int("num_leaves", 2, 32, log=True),
        "min_child_samples": trial.suggest_int("min_child_samples", 1, 40, log=True),
        "colsample_bytree": trial.suggest_float("colsample_bytree", 0.2, 1),
        "learning_rate": trial.suggest_float("learning_rate", 0.05, 0.5, log=True),
    }
"""


def table_run(table, seed, budget):
    train, test = table.train_and_test(seed)
    run = solve(train, table.target, metric=table.metric, kind=table.kind, budget=budget, seed=seed)
    model, inputs = run.model, test.drop(columns=table.target)
    predict = model.predict if table.kind == "regression" else model.predict_proba
    predictions = predict(inputs).reshape(len(test), -1)[:, table.kind == "binary" :]

    def score(rows):
        return scores(table, train, test.iloc[rows], predictions[rows])[table.metric]

    return judged(run, score, len(test), table.metric)


def made_up_run(name, seed, budget):
    case = CASES[name](np.random.default_rng(seed))
    options = {"metric": case.metric, "seed": seed, "progress": "off", **case.options}
    if name == "tuned":
        # A short budget would never come to tuning, and a tune plan is searched to its end.
        run = solve(case.train, "y", budget=0, folds=4, repeats=1, **options)
        run.plan("tune/base", SPACE)
        run.ensemble("\n".join(run.leaderboard.dropna(subset="score")["path"]))
    else:
        run = solve(case.train, "y", budget=budget, **options)
    truth, inputs = case.test["y"].to_numpy(), case.test.drop(columns="y")
    if case.metric == "roc_auc":
        formula, predictions = roc_auc_score, run.model.predict_proba(inputs)[:, 1]
    else:
        formula, predictions = root_mean_squared_error, run.model.predict(inputs)
    return judged(
        run, lambda rows: formula(truth[rows], predictions[rows]), len(truth), case.metric
    )


def noise_run(seed, budget):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(NOISE_ROWS, NOISE_COLUMNS))).add_prefix("x")
    run = solve(frame.assign(y=rng.integers(2, size=NOISE_ROWS)), "y", budget=budget, seed=seed)
    return {**vars(run.estimate), "held_out": 0.5, "z": np.nan, "paths": len(run.leaderboard)}


def judged(run, score, rows, metric):
    resamples = np.random.default_rng(0).integers(rows, size=(RESAMPLES, rows))
    held_out, its_error = score(np.arange(rows)), np.std([score(each) for each in resamples])
    estimate = run.estimate
    error = (estimate.high - estimate.low) / (2 * Z90)
    sign = 1 if metric in ("roc_auc", "accuracy") else -1
    z = sign * (estimate.value - held_out) / np.hypot(error, its_error)
    return {**vars(estimate), "held_out": held_out, "z": z, "paths": len(run.leaderboard)}


def summarise(done):
    real, noise = done.dropna(subset="z"), done[done["table"].isin(PURE_NOISE)]
    inside = real["held_out"].between(real["low"], real["high"])
    real = real.assign(holds=real["z"].abs() < Z90, inside=inside)
    columns = {"runs": ("z", "size"), "holds": ("holds", "sum"), "inside": ("inside", "sum")}
    columns["mean z"] = ("z", "mean")
    print(real.groupby("table").agg(**columns).round(2).to_string())
    print(
        f"{len(real)} runs, with a median of {real['paths'].median():.0f} paths: "
        f"|z| < {Z90} in {real['holds'].mean():.0%} (the aim is 82 to 97%), and the mean "
        f"z is {real['z'].mean():+.2f} (the aim is under +0.3).\n"
        f"On noise, {((noise['low'] <= 0.5) & (noise['high'] >= 0.5)).sum()} of {len(noise)} "
        f"intervals include an AUC of 0.5, and the mean estimate is {noise['value'].mean():.3f}."
    )


def wanted_runs(arguments):
    """Return the name, the function and the seed of each run."""
    if arguments.suite is None:
        runs, noise_runs = {name: partial(made_up_run, name) for name in CASES}, 0
    else:
        # These runs are not told of any time, so later rows are not what they estimate.
        tables = (each for each in read_suite(arguments.suite) if each.split == "random")
        runs, noise_runs = {t.name: partial(table_run, t) for t in tables}, arguments.noise_runs
    every = ((*run, seed) for seed in itertools.count(arguments.first_seed) for run in runs.items())
    noise = [("noise", noise_run, seed) for seed in range(noise_runs)]
    return [*itertools.islice(every, arguments.runs), *noise]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("suite", type=Path, nargs="?")
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--noise-runs", type=int, default=10)
    parser.add_argument("--budget", type=float, default=4)
    parser.add_argument("--minutes", type=float, default=math.inf, help="Start no run after this.")
    parser.add_argument("--out", type=Path)
    arguments = parser.parse_args()
    usual = "interval.csv" if arguments.suite else "interval-made-up.csv"
    out, budget = arguments.out or Path("benchmark-results", usual), arguments.budget
    done = pd.read_csv(out).to_dict("records") if out.exists() else []
    finished = {(row["table"], row["seed"], row["budget"]) for row in done}
    out.parent.mkdir(parents=True, exist_ok=True)
    deadline = time.monotonic() + 60 * arguments.minutes
    for name, run, seed in wanted_runs(arguments):
        if (name, seed, budget) not in finished and time.monotonic() < deadline:
            done.append({"table": name, "seed": seed, "budget": budget, **run(seed, budget)})
            pd.DataFrame(done).to_csv(out, index=False, float_format="%.6g")
    summarise(pd.DataFrame(done).query("budget == @budget"))


if __name__ == "__main__":
    main()
