"""Run `python -m benchmarks.portfolio --help`. Fits are kept, so a second run only chooses."""

import argparse
import os
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Memory
from threadpoolctl import threadpool_limits

from benchmarks.quality.suite import read_suite
from jupyter_dsagent.planners.recipes.models.catalog import RECIPES
from jupyter_dsagent.planners.recipes.models.trees import yardstick
from jupyter_dsagent.plans.libraries import is_left_out

from .choosing import YARDSTICK, Measured, excess, learned_order
from .fitting import fit
from .folds import prepare

SHARES = (0.15, 0.3, 0.5)


def main() -> None:
    parser = argparse.ArgumentParser(description="Learn the order of the built-in models.")
    parser.add_argument("--suite", type=Path, default=Path("benchmarks/quality/suite.json"))
    parser.add_argument("--tables", nargs="+", help="some of the suite's tables")
    parser.add_argument("--rows", type=int, default=3000, help="the most to train on, and to test")
    parser.add_argument("--out", type=Path, default=Path("benchmark-results/portfolio"))
    arguments = parser.parse_args()
    os.environ["LOKY_MAX_CPU_COUNT"] = "1"  # which LightGBM takes for its count of threads
    kept = Memory(arguments.out, verbose=0).cache
    designs = {YARDSTICK: yardstick} | {
        recipe.name: recipe.design for recipe in RECIPES if not is_left_out(recipe.family)
    }
    tables = []
    for source in read_suite(arguments.suite):
        if source.name in (arguments.tables or [source.name]):
            table = kept(prepare)(source, arguments.rows)
            with threadpool_limits(1):
                fits = {
                    name: kept(fit)(design.source(table.shape), design.search_rounds, table)
                    for name, make in designs.items()
                    if (design := make(table.shape))
                }
            tables.append(Measured(table, fits))
    report(tables, list(designs))


def report(tables: list[Measured], listed: list[str]) -> None:
    print("Learned order:", ", ".join(learned_order(tables, listed)))
    orders = {
        "the catalogue's order": [listed] * len(tables),
        "learned on the other tables": [
            learned_order([other for other in tables if other is not table], listed)
            for table in tables
        ],
    }
    excesses = {
        f"{share:.0%} of the time": {
            label: np.mean([excess(*pair, share) for pair in zip(tables, each, strict=True)])
            for label, each in orders.items()
        }
        for share in SHARES
    }
    print("\nMean test loss above that of all models:")
    print(pd.DataFrame(excesses).map("{:.2%}".format))


if __name__ == "__main__":
    main()
