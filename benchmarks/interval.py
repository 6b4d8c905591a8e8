"""Check that `run.estimate` and its interval are honest, against rows that the run never saw.

python -m benchmarks.interval SUITE.json [--runs 100] [--budget 4] [--out FILE]

Each run trains on 70% of a table and gives z = (estimate - held-out) / sqrt(SE² + SE_held-out²),
signed so that above zero is flattery. A stopped benchmark goes on from its file.
"""

import argparse
import itertools
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.quality.suite import read_suite, scores
from jupyter_dsagent import solve

Z90 = 1.645
RESAMPLES = 100
NOISE_ROWS, NOISE_COLUMNS = 500, 150


def table_run(table, seed, budget):
    train, test = table.train_and_test(seed)
    run = solve(train, table.target, metric=table.metric, kind=table.kind, budget=budget, seed=seed)
    model, inputs = run.model, test.drop(columns=table.target)
    predict = model.predict if table.kind == "regression" else model.predict_proba
    predictions = predict(inputs).reshape(len(test), -1)[:, table.kind == "binary" :]

    def score(rows):
        return scores(table, train, test.iloc[rows], predictions[rows])[table.metric]

    resamples = np.random.default_rng(0).integers(len(test), size=(RESAMPLES, len(test)))
    held_out, its_error = score(np.arange(len(test))), np.std([score(rows) for rows in resamples])
    estimate = run.estimate
    error = (estimate.high - estimate.low) / (2 * Z90)
    sign = 1 if table.metric in ("roc_auc", "accuracy") else -1
    z = sign * (estimate.value - held_out) / np.hypot(error, its_error)
    return {**vars(estimate), "held_out": held_out, "z": z, "paths": len(run.leaderboard)}


def noise_run(seed, budget):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(NOISE_ROWS, NOISE_COLUMNS))).add_prefix("x")
    run = solve(frame.assign(y=rng.integers(2, size=NOISE_ROWS)), "y", budget=budget, seed=seed)
    return {**vars(run.estimate), "held_out": 0.5, "z": np.nan, "paths": len(run.leaderboard)}


def summarise(done):
    real, noise = done[done["table"] != "noise"], done[done["table"] == "noise"]
    print(real.groupby("table")["z"].agg(["size", "mean"]).round(2).to_string())
    print(
        f"{len(real)} runs, with a median of {real['paths'].median():.0f} paths: "
        f"|z| < {Z90} in {(real['z'].abs() < Z90).mean():.0%} (the aim is 82 to 97%), and the mean "
        f"z is {real['z'].mean():+.2f} (the aim is under +0.3).\n"
        f"On noise, {((noise['low'] <= 0.5) & (noise['high'] >= 0.5)).sum()} of {len(noise)} "
        f"intervals include an AUC of 0.5, and the mean estimate is {noise['value'].mean():.3f}."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("suite", type=Path)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--noise-runs", type=int, default=10)
    parser.add_argument("--budget", type=float, default=4)
    parser.add_argument("--out", type=Path, default=Path("benchmark-results/interval.csv"))
    arguments = parser.parse_args()
    out, budget = arguments.out, arguments.budget
    # The estimate is for rows like the training rows, which a later period is not.
    tables = {each.name: each for each in read_suite(arguments.suite) if each.split == "random"}
    every = ((name, seed) for seed in itertools.count(arguments.first_seed) for name in tables)
    wanted = [*itertools.islice(every, arguments.runs)]
    wanted += [("noise", seed) for seed in range(arguments.noise_runs)]
    done = pd.read_csv(out).to_dict("records") if out.exists() else []
    finished = {(row["table"], row["seed"], row["budget"]) for row in done}
    out.parent.mkdir(parents=True, exist_ok=True)
    for name, seed in wanted:
        if (name, seed, budget) not in finished:
            is_noise = name == "noise"
            found = noise_run(seed, budget) if is_noise else table_run(tables[name], seed, budget)
            done.append({"table": name, "seed": seed, "budget": budget, **found})
            pd.DataFrame(done).to_csv(out, index=False, float_format="%.6g")
    summarise(pd.DataFrame(done).query("budget == @budget"))


if __name__ == "__main__":
    main()
