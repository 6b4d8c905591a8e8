"""Score the engines beside the built-in plans: python -m benchmarks.engines SUITE.json TABLE...

Prints a Markdown table of scores on the 30% of rows that the search never saw.
"""

import argparse
from itertools import chain
from pathlib import Path

from jupyter_dsagent import solve
from jupyter_dsagent.runtime.engines.catalog import ENGINES

from .quality.suite import SuiteTable, read_suite, scores

NAMES = ("autogluon", "lightautoml", "fedot")


def compare(table: SuiteTable, **options: float) -> list[str]:
    train, test = table.train_and_test(seed=0)
    run = solve(train, table.target, metric=table.metric, engine=NAMES, progress="off", **options)
    board = run.leaderboard
    for failure in board.loc[board["author"] == "engine", "failure"].dropna():
        print(f"{table.name}: {failure}")
    current = board[board["status"] == "current"]
    lines = [
        current.loc[current["author"] == "built-in", "path"],
        *(current.loc[current["path"].str.endswith(f"model/{name}"), "path"] for name in NAMES),
        current["path"],
    ]

    def held_out(paths: list[str]) -> str:
        if not paths:
            return "no model"
        model = run.ensemble("\n".join(paths))
        predict = model.predict if table.kind == "regression" else model.predict_proba
        predictions = predict(test).reshape(len(test), -1)[:, int(table.kind == "binary") :]
        return f"{scores(table, train, test, predictions)[table.metric]:.3f}"

    return [table.name, table.metric, *(held_out(list(paths)) for paths in lines)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", type=Path)
    parser.add_argument("tables", nargs="+")
    parser.add_argument("--budget", type=float, default=60)
    parser.add_argument("--engine-budget", type=float, default=600)
    parser.add_argument("--folds", type=int, default=5)
    options = vars(parser.parse_args())
    names, suite = options.pop("tables"), read_suite(options.pop("suite"))
    header = ["table", "metric", "built-in", *(ENGINES[name].title for name in NAMES), "blend"]
    rows = (compare(table, repeats=1, **options) for table in suite if table.name in names)
    for row in chain([header, ["---"] * len(header)], rows):
        print("|", " | ".join(row), "|", flush=True)
