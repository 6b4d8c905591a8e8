"""Propose a cell for each engine that the user asked for."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...plans.compiling import imported_modules
from ...plans.plan import Plan
from ...record.snapshot import Snapshot
from ...runtime.engines.catalog import ENGINES, engine_name, find_interpreter, interpreter
from ...runtime.errors import DSAgentError
from ...settings import Options
from ..base import Probe, Proposal
from ..recipes.rendering import render

TEMPLATE = Path(__file__).with_name("cell.jinja")
PACKAGE = "jupyter_dsagent"
AUTOMATIC = [name for name, spec in ENGINES.items() if not spec.weights_note]
START_SECONDS = 8  # imports, saving and predicting, around each fit
# Engines overrun, and one that is stopped has nothing to show.
SHARE_PLANNED = 0.65
ASKS = re.compile(r"(?i)\b(use|using|with|try|add|run|include)\b")
DECLINES = re.compile(r"(?i)\b(not|no|never|without|avoid|than|beat|except)\b|n['’]t\b")
# Each engine's spelling of our metrics. For any other, it optimises its own default.
METRICS = {
    "autogluon": {"rmse": "root_mean_squared_error", "mae": "mean_absolute_error"}
    | {name: name for name in ("roc_auc", "log_loss", "average_precision", "r2")},
    "lightautoml": {"roc_auc": "auc", "log_loss": "logloss", "mae": "mae", "r2": "r2"},
    "fedot": {"roc_auc": "roc_auc", "log_loss": "neg_log_loss", "rmse": "rmse", "mae": "mae"},
}


def with_engines(options: Options, words: str) -> Options:
    """Add the engines that the words ask for, and refuse any that is not installed."""
    clauses = re.split(r"[.;\n]|\bbut\b", words)
    asking = " ".join(c for c in clauses if ASKS.search(c) and not DECLINES.search(c))
    worded = [name for name in ENGINES if re.search(rf"(?i)\b{name}\b", asking)]
    flagged = [name if name == "auto" else engine_name(name) for name in options.engine]
    names = tuple(dict.fromkeys(flagged + worded))
    for name in names:
        if name != "auto":
            interpreter(name)
    if names == ("auto",) and not any(map(find_interpreter, AUTOMATIC)):
        raise DSAgentError(
            "--engine auto found no engine. Install one with `dsagent engines install autogluon`."
        )
    return replace(options, engine=names)


def runs_engine(plan: Plan) -> bool:
    """Whether this is an engine's cell, whoever wrote it. No other cell imports this package."""
    return plan.stage == "model" and PACKAGE in imported_modules(plan)


class EnginePlanner:
    """Puts each engine behind the preprocess and feature plans that were kept."""

    def __init__(self, options: Options) -> None:
        self.allowance = options.engine_budget
        self._proposed = False

    def propose(self, stage: str, snapshot: Snapshot, probe: Probe) -> Iterator[Proposal]:
        if stage != "model" or self._proposed:
            return
        self._proposed = True
        names = self._chosen(snapshot, probe)
        for name in names:
            spec, seconds = ENGINES[name], max(self._seconds(snapshot, len(names)), 1)
            if seconds < spec.least_seconds:
                probe.notify(
                    f"{spec.title} gets {seconds} s a fit and needs about {spec.least_seconds:g}, "
                    "so it may not finish. Raise --engine-budget."
                )
            if spec.weights_note:
                probe.notify(f"{spec.title}: {spec.weights_note}")
            plan = Plan(f"model/{name}", _cell(name, seconds, snapshot), "engine")
            cost = (seconds + START_SECONDS) * _fits(snapshot)
            yield Proposal((plan,), snapshot.trunk.plus(plan.name), cost)

    def _chosen(self, snapshot: Snapshot, probe: Probe) -> list[str]:
        asked = snapshot.options.engine
        chosen = [name for name in asked if name != "auto"]
        for name in AUTOMATIC if "auto" in asked else ():
            if name in chosen:
                continue
            title, seconds = ENGINES[name].title, self._seconds(snapshot, len(chosen) + 1)
            if objection := _objection(name, seconds, snapshot):
                probe.notify(f"--engine auto leaves out {title}: {objection}.")
            else:
                probe.notify(
                    f"--engine auto takes {title}: it suits {snapshot.table.split.train_rows:,} "
                    f"training rows, and has the {ENGINES[name].least_seconds:g} s a fit needs."
                )
                chosen.append(name)
        return chosen

    def _seconds(self, snapshot: Snapshot, engines: int) -> int:
        """Return the time for one fit, when this many engines share the allowance."""
        turns = math.ceil(engines * _fits(snapshot) / snapshot.cores)
        return int(SHARE_PLANNED * self.allowance / turns - START_SECONDS)


def _fits(snapshot: Snapshot) -> int:
    split = snapshot.table.split
    return (len(split.folds) + split.refits) * len(snapshot.task.target)


def _objection(name: str, seconds: int, snapshot: Snapshot) -> str | None:
    spec = ENGINES[name]
    if find_interpreter(name) is None:
        return f"it is not installed (`dsagent engines install {name}`)"
    if snapshot.task.models:
        return "it would try models that the task's `models` rules out"
    if snapshot.table.problem.signs or snapshot.task.quantile:
        return "it cannot be given constraints or a quantile"
    if (snapshot.task.weight or snapshot.task.exposure) and not spec.takes_weights:
        return "it takes no sample weights"
    if spec.most_rows and snapshot.table.split.train_rows > spec.most_rows:
        return f"it is too slow beyond {spec.most_rows:,} rows"
    if seconds < spec.least_seconds:
        return f"it needs {spec.least_seconds:g} s a fit, and --engine-budget leaves less"
    return None


def _cell(name: str, seconds: int, snapshot: Snapshot) -> str:
    problem = snapshot.table.problem
    values = {
        "spec": ENGINES[name],
        "name": name,
        "task": "classification" if problem.is_classification else "regression",
        "seconds": seconds,
        "metric": _metric(name, snapshot),
        "settings": _settings(name, seconds),
    }
    return render(TEMPLATE, values)


def _metric(name: str, snapshot: Snapshot) -> str | None:
    """Probabilities are blended and thresholded here, so label metrics become log loss."""
    problem, metric = snapshot.table.problem, snapshot.table.metric.name
    spellings = METRICS.get(name, {})
    if problem.kind == "multiclass":
        return "crossentropy" if name == "lightautoml" else spellings.get("log_loss")
    return spellings.get(metric) or spellings.get(
        "log_loss" if problem.is_classification else "rmse"
    )


def _settings(name: str, seconds: int) -> dict[str, Any]:
    if name == "autogluon":
        return {"presets": "medium_quality"}
    if name == "lightautoml":
        tuned = ["lgb_tuned", "cb_tuned"] if seconds >= 120 else []
        return {"general_params": {"use_algos": [["linear_l2", "lgb", "cb", *tuned]]}}
    if name == "fedot":
        return {"preset": "auto", "with_tuning": seconds >= 60}
    return {"n_estimators": 8}
