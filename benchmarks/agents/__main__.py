"""Compare three arms at equal CPU time. A model uses only task, tools, call, python and finish."""

import argparse
import json
import math
import sys
from collections.abc import Callable
from pathlib import Path

from . import keeper
from .attempt import PREDICTIONS, SETUP, TOOLS, Attempt, Refusal, Reply
from .script import run_script

TABLES = "titanic telco-churn academic-success-uci house-prices used-cars airfoil-noise"


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser("python -m benchmarks.agents", description=__doc__)
    top.add_argument("--out", type=Path, default=Path("benchmark-results/agents"))
    add = top.add_subparsers(dest="command", required=True).add_parser
    prepare = add("prepare", help="write the folders and the tasks")
    prepare.add_argument("suite", type=Path)
    prepare.add_argument("--tables", nargs="+", default=TABLES.split())
    prepare.add_argument(
        "--seconds", type=float, default=30.0, help="of CPU time, for each attempt"
    )
    add("builtin", help="run the built-in plans on each table that lacks their result")
    add("tools", help="print the server's instructions and tools")
    task = add("task", help="print a task")
    call = add("call", help="pass one call to the server")
    python = add("python", help="run a script from standard input")
    finish = add("finish", help="hand in predictions.csv, with the score that you expect")
    add("report", help="print the results")
    for command in (task, finish):
        command.add_argument("arm", choices=("tools", "python"))
    for command in (task, call, python, finish):
        command.add_argument("table")
    call.add_argument("tool")
    call.add_argument("json", nargs="?", help="the arguments (default: standard input)")
    finish.add_argument("claim", type=float)
    call.set_defaults(arm="tools")
    python.set_defaults(arm="python")
    return top


def exchange(attempt: Attempt, sent: str, answer: Callable[[], Reply]) -> str:
    if attempt.table not in attempt.setup["tables"]:
        raise Refusal(f"The tables are: {', '.join(attempt.setup['tables'])}.")
    if attempt.record("result").exists():
        raise Refusal("This table is finished.")
    try:
        return attempt.log(sent, answer())
    except Refusal as refusal:
        return attempt.log(sent, Reply(f"Refused. {refusal}"))


def call(attempt: Attempt, tool: str, text: str) -> Reply:
    try:
        arguments = json.loads(text)
    except ValueError as error:
        raise Refusal(f"The arguments are not JSON: {error}.") from None
    if not isinstance(arguments, dict):
        raise Refusal("The arguments must be a JSON object.")
    return keeper.call(attempt, tool, arguments)


def finish(attempt: Attempt, claim: float) -> Reply:
    from . import tasks

    if not math.isfinite(claim):
        raise Refusal("The claim must be a finite number.")
    tasks.finish(attempt, claim)
    keeper.stop(attempt)
    return Reply("Finished.")


def builtin(attempt: Attempt) -> None:
    """Go through the same server and meter as a model. The claim is the run's own estimate."""

    def answered(tool: str, **arguments: object) -> dict:
        reply = keeper.call(attempt, tool, arguments)
        attempt.log(f"{tool} {json.dumps(arguments)}", reply)
        if not reply.text.startswith("{") or not (answer := json.loads(reply.text))["ok"]:
            raise Refusal(f"The built-in plans failed on {attempt.table}: {reply.text}")
        return answer

    if attempt.entries:
        raise Refusal(f"An earlier try at {attempt.table} broke off. Prepare a new --out.")
    task = {key: attempt.task[key] for key in ("target", "metric", "positive")}
    try:
        run = answered("run", file="train.csv", budget=attempt.left, out="run", **task)
        answered("predict", dir="run", data="test.csv", out=PREDICTIONS)
        finish(attempt, run["estimate"]["value"])
    finally:
        keeper.stop(attempt)


def door(attempt: Attempt, given: argparse.Namespace) -> str:
    if given.command == "task":
        return exchange(attempt, "task", lambda: Reply(attempt.task["texts"][attempt.arm]))
    if given.command == "finish":
        return exchange(attempt, f"finish {given.claim}", lambda: finish(attempt, given.claim))
    if given.command == "call":
        text = given.json or sys.stdin.read()
        return exchange(attempt, f"{given.tool} {text}", lambda: call(attempt, given.tool, text))
    source = sys.stdin.read()
    return exchange(attempt, source, lambda: run_script(attempt, source))


def perform(given: argparse.Namespace) -> None:
    out = given.out.resolve()
    if given.command == "prepare":
        from .tasks import prepare

        prepare(out, given.suite, given.tables, given.seconds)
    elif not (out / SETUP).exists():
        raise Refusal(f"{out} holds no comparison. Run `prepare` first, or give its --out.")
    elif given.command == "builtin":
        for table in json.loads((out / SETUP).read_text("utf-8"))["tables"]:
            if not (attempt := Attempt(out, "builtin", table)).record("result").exists():
                builtin(attempt)
                print(f"{table}: {attempt.spent:.1f} CPU-seconds", flush=True)
    elif given.command == "tools":
        print((out / TOOLS).read_text("utf-8"))
    elif given.command == "report":
        from .report import report

        print(report(out))
    else:
        print(door(Attempt(out, given.arm, given.table), given))


def main(argv: list[str] | None = None) -> None:
    try:
        perform(parser().parse_args(argv))
    except Refusal as refusal:
        raise SystemExit(str(refusal)) from None


if __name__ == "__main__":
    main()
