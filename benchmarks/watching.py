"""How often `check` passes unchanged rows of real tables, and fails rows that were changed.

python -m benchmarks.watching SUITE.json [--splits 4] [--budget 0] [--tables NAME ...]

Each split trains on 70% of a table. The rest is checked whole, and in samples of 50 and 200 rows.
The changes are made to the whole rest, in a numeric column drawn at random or in the target.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.quality.suite import read_suite
from jupyter_dsagent import solve

MOST_ROWS = 5000


def trials(table, seed, budget):
    """Yield the name of each trial, and whether the check passed."""
    train, test = (
        rows.sample(min(len(rows), MOST_ROWS), random_state=seed).sort_index()
        for rows in table.train_and_test(seed)
    )
    settings = {"metric": table.metric, "kind": table.kind, "seed": seed, "progress": "off"}
    run = solve(train, table.target, budget=budget, jobs=1, **settings)
    check = run.check(test)
    yield "unchanged", check
    for rows in (50, 200):
        yield (
            f"unchanged, {rows} rows",
            run.check(test.sample(min(rows, len(test)), random_state=0)),
        )
    watched = [drift.column for drift in check.columns]
    numbers = sorted(name for name in watched if test[name].dtype.kind in "if")
    if numbers := [name for name in numbers if test[name].nunique() > 10]:
        name = np.random.default_rng(seed).choice(numbers)
        shifted = test[name] + test[name].std() / 2
        yield "shifted by half a deviation", run.check(test.assign(**{name: shifted}))
        yield "inches for centimetres", run.check(test.assign(**{name: test[name] / 2.54}))
    if table.kind == "binary":
        labels = test[table.target[0]]
        common = test.index[labels == labels.mode()[0]]
        yield "odds of the rare class tripled", run.check(test.drop(common[len(common) // 3 :]))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("suite", type=Path)
    parser.add_argument("--splits", type=int, default=4)
    parser.add_argument("--budget", type=float, default=0)
    parser.add_argument("--tables", nargs="*")
    flags = parser.parse_args()
    warnings.simplefilter("ignore")
    results = []
    for table in read_suite(flags.suite):
        if table.split != "random" or table.name not in (flags.tables or [table.name]):
            continue
        for seed in range(flags.splits):
            for trial, check in trials(table, seed, flags.budget):
                results.append({"trial": trial, "passed": check.ok})
                if check.ok != trial.startswith("unchanged"):
                    print(f"{table.name}, seed {seed}, {trial}:", *check.findings or ["passed"])
    print(pd.DataFrame(results).groupby("trial")["passed"].agg(["size", "sum", "mean"]).round(3))


if __name__ == "__main__":
    main()
