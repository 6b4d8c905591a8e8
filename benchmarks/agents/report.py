"""The finished attempts as Markdown tables."""

import json
import statistics
from pathlib import Path
from typing import Any

from jupyter_dsagent.llm.prompt import estimate_tokens

from .attempt import ARMS, SETUP, TOOLS, Attempt

NAMES = {"builtin": "built-in plans", "tools": "model with tools", "python": "model with Python"}
HIGHER_IS_BETTER = ("roc_auc", "accuracy")


def report(out: Path) -> str:
    tables = json.loads((out / SETUP).read_text("utf-8"))["tables"]
    attempts = [Attempt(out, arm, table) for table in tables for arm in ARMS]
    results = {(a.table, a.arm): _result(a) for a in attempts if a.record("result").exists()}
    each = _markdown(
        "table | metric | arm | held-out loss | CPU s | wall s | calls | tokens in | tokens out"
        " | claimed − true",
        [_row(*key, result) for key, result in results.items()],
    )
    together = _markdown(
        "arm | tables scored | loss against built-in, geometric mean | lowest loss on"
        " | claim's mean error, of the loss | mean flattery, of the loss",
        [row for arm in ARMS if (row := _summary(arm, results))],
    )
    waiting = [f"{a.arm} {a.table}" for a in attempts if (a.table, a.arm) not in results]
    return f"{each}\n\n{together}" + f"\n\nNot finished: {', '.join(waiting)}." * bool(waiting)


def _result(attempt: Attempt) -> dict[str, Any]:
    entries = attempt.entries
    # A client sends the tools with every conversation, so each table bears them.
    tools = (attempt.out / TOOLS).read_text("utf-8") if attempt.arm == "tools" else ""
    return json.loads(attempt.record("result").read_text("utf-8")) | {
        "metric": attempt.task["metric"],
        "cpu": attempt.spent,
        "wall": sum(entry["wall"] for entry in entries),
        "calls": sum(entry["wall"] > 0 for entry in entries),
        "in": sum(map(estimate_tokens, [tools, *(entry["shown"] for entry in entries)])),
        "out": sum(estimate_tokens(entry["sent"]) for entry in entries),
    }


def _row(table: str, arm: str, result: dict[str, Any]) -> list[object]:
    loss, error = "no predictions", ""
    if "loss" in result:
        loss, error = f"{result['loss']:.4g}", f"{result['claim'] - result['score']:+.3g}"
    tokens = ["" if arm == "builtin" else f"{result[way]:,}" for way in ("in", "out")]
    times = f"{result['cpu']:.1f}", f"{result['wall']:.1f}"
    return [table, result["metric"], NAMES[arm], loss, *times, result["calls"], *tokens, error]


def _summary(arm: str, results: dict[tuple[str, str], dict[str, Any]]) -> list[object]:
    losses = {key: result["loss"] for key, result in results.items() if "loss" in result}
    own = {table: results[table, arm] for table, each in losses if each == arm}
    if not own:
        return []
    ratios = [own[t]["loss"] / losses[t, "builtin"] for t in own if (t, "builtin") in losses]
    wins = sum(own[t]["loss"] == min(v for k, v in losses.items() if k[0] == t) for t in own)
    flattery = [
        (r["claim"] - r["score"]) * (1 if r["metric"] in HIGHER_IS_BETTER else -1) / r["loss"]
        for r in own.values()
    ]
    ratio = f"{statistics.geometric_mean(ratios):.3f}" if ratios else ""
    errors = f"{statistics.mean(map(abs, flattery)):.1%}", f"{statistics.mean(flattery):+.1%}"
    return [NAMES[arm], len(own), ratio, wins, *errors]


def _markdown(header: str, rows: list[list[object]]) -> str:
    lines = [f"| {' | '.join(map(str, row))} |" for row in rows]
    return "\n".join([f"| {header} |", "|---" * (header.count("|") + 1) + "|", *lines])
