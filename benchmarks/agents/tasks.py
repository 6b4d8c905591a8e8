"""Write each attempt's files and task, and score it when it is finished."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..quality.suite import SuiteTable, read_suite, scores
from .attempt import ARMS, GRACE_SECONDS, SETUP, TOOLS, Attempt, Refusal
from .keeper import describe_tools

SEED = 0
MEANS = {
    "tools": "You have only the dsagent tools, whose folder holds these files. `predict` writes "
    "such a file. A search may not ask for more seconds than are left. Once they are spent, only "
    "`predict` and the tools that read results still answer.",
    "python": "You have only Python, with numpy, pandas, scipy, scikit-learn, lightgbm, xgboost "
    "and catboost. Each script is a new process in the folder that holds these files, where what "
    "you write stays. Imports at a script's top level count as start-up. Once the time is "
    "spent, no script runs, so write predictions early.",
}


def prepare(out: Path, suite: Path, names: list[str], seconds: float) -> None:
    tables = {table.name: table for table in read_suite(suite)}
    if unknown := [name for name in names if name not in tables or len(tables[name].target) > 1]:
        raise Refusal(f"The suite has no table {unknown[0]!r} with one target.")
    if out.exists():
        raise Refusal(f"{out} exists already. Choose a new --out.")
    (out / "records").mkdir(parents=True)
    tasks = {}
    for name in names:
        train, test = tables[name].train_and_test(SEED)
        tasks[name] = task = _task(tables[name], train, test)
        for attempt in (Attempt(out, arm, name) for arm in ARMS):
            attempt.folder.mkdir(parents=True)
            train.to_csv(attempt.folder / "train.csv", index=False)
            test.drop(columns=task["target"]).to_csv(attempt.folder / "test.csv", index=False)
            attempt.record("jsonl").touch()
        template = Path(__file__).with_name("task.txt").read_text("utf-8")
        task["texts"] = {
            arm: template.format(**task, seconds=seconds, grace=GRACE_SECONDS, means=means).strip()
            for arm, means in MEANS.items()
        }
    (out / TOOLS).write_text(describe_tools(out / "work"), "utf-8")
    setup = {"suite": str(suite.resolve()), "seconds": seconds, "tables": tasks}
    (out / SETUP).write_text(json.dumps(setup, indent=1), "utf-8")


def _task(table: SuiteTable, train: pd.DataFrame, test: pd.DataFrame) -> dict[str, Any]:
    """The columns asked for are those that `dsagent predict` writes."""
    [target], positive = table.target, None
    columns, meaning = [target], "on the target's own scale"
    if table.kind == "binary":
        positive = str(max(train[target]))
        columns, meaning = [f"{target}_probability"], f"the probability of {positive}"
    elif table.kind == "multiclass":
        columns = [f"{target}_probability_{label}" for label in sorted(train[target].unique())]
        meaning = "which add up to 1"
    names = ", ".join(f"`{name}`" for name in columns)
    return {
        "table": table.name,
        "target": target,
        "kind": table.kind,
        "metric": table.metric,
        "positive": positive,
        "train_rows": len(train),
        "test_rows": len(test),
        "columns": columns,
        "wanted": f"the column{'s' * (len(columns) > 1)} {names}, {meaning}",
    }


def finish(attempt: Attempt, claim: float) -> None:
    """Keep the result. Unusable predictions are refused while there is time to mend them."""
    result: dict[str, Any] = {"claim": claim}
    try:
        predictions = np.array(attempt.predictions())
    except Refusal as fault:
        if attempt.left > 0:
            raise
        result["failure"] = str(fault)
    else:
        [table] = [t for t in read_suite(Path(attempt.setup["suite"])) if t.name == attempt.table]
        found = scores(table, *table.train_and_test(SEED), predictions)
        result |= {"loss": found["loss"], "score": found[table.metric]}
    attempt.record("result").write_text(json.dumps(result), "utf-8")
