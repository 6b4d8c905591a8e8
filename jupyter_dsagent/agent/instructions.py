"""Quote each instruction in the user's words that the task does not carry out."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ..runtime.problem import Problem
from ..settings import Options
from ..task.findings import Finding, flag
from ..task.metrics import metric_name
from ..task.task import Task
from .words import mentions, metrics_named, sentences, target_candidates

LONGEST_QUOTE = 160
IMPERATIVE = (
    r"(?:please|do not|don't|never|always|only|use|try|make|keep|avoid|add|create|drop|remove|"
    r"ignore|exclude|leave|include|treat|consider|prefer|limit|ensure|tune|impute|scale|encode|"
    r"validate|split|hold|weight|stop|finish|explain|plot|show|handle|fill|oversample|balance)\b"
)
ORDER = re.compile(rf"^\W*{IMPERATIVE}|\b(?:must|should|needs? to|ha(?:s|ve) to|i want)\b", re.I)
CLAUSE_START = re.compile(
    rf"(?:,? (?:and|but|then)|,) (?={IMPERATIVE})|,? (?=(?:without|ignoring|excluding) )", re.I
)
FAMILIES = {
    "xgboost": r"xgb\w*",
    "lightgbm": r"light ?gbm|lgbm?",
    "catboost": r"cat ?boost",
    "linear": r"linear|logistic|ridge|lasso",
    "extra_trees": r"extra.?trees|random forests?",
    "network": r"neural|mlp",
    "kernel": r"svm|support vector",
}
LEAVE_OUT = (
    r"\b(?:ignor|exclud|drop|remov|omit|skip|discard|disregard|avoid|leak)\w*|\bleave\b.*\bout\b|"
    r"\bwithout\b|(?:\bnot|n't|\bnever)\s+(?:be\s+)?(?:use|includ|known|available)\w*"
)


@dataclass(frozen=True)
class Clause:
    text: str
    columns: list[str]  # those that it names, other than the targets
    task: Task
    problem: Problem
    options: Options


# A rule returns the values that its flag would take, and those that are in force.
Rule = Callable[[Clause], tuple[Sequence[Any], Sequence[Any]]]


def _model_families(clause: Clause) -> tuple[Sequence[Any], Sequence[Any]]:
    named = [name for name, words in FAMILIES.items() if re.search(words, clause.text, re.I)]
    if re.search(rf"{LEAVE_OUT}|\bno\b", clause.text, re.I):
        return ["NAME"], ["NAME"] if clause.task.models else []
    return named, clause.task.models


def _kind(clause: Clause) -> tuple[Sequence[Any], Sequence[Any]]:
    if "regression" in clause.text.lower():
        return ["regression"], [clause.task.kind]
    kind = clause.task.kind if clause.problem.is_classification else "multiclass"
    return [kind], [clause.task.kind]


def _positive(clause: Clause) -> tuple[Sequence[Any], Sequence[Any]]:
    labels = [label for labels in clause.problem.classes[:1] for label in labels]
    named = mentions(clause.text, [str(label) for label in labels])
    return named[:1] or ["LABEL"], [str(label) for label in clause.problem.positive]


def _columns(setting: str) -> Rule:
    def rule(clause: Clause) -> tuple[Sequence[Any], Sequence[Any]]:
        value = getattr(clause.task, setting)
        given = [name for name in (value if isinstance(value, tuple) else [value]) if name]
        return clause.columns or (given if setting != "ignore" else []) or ["COL"], given

    return rule


def _kept(clause: Clause) -> tuple[Sequence[Any], Sequence[Any]]:
    return clause.columns, clause.task.model_inputs(clause.columns)


def _number(setting: str, unit: Callable[[str], float]) -> Rule:
    def rule(clause: Clause) -> tuple[Sequence[Any], Sequence[Any]]:
        digits = re.search(r"\d+(?:\.\d+)?", clause.text)
        owner = clause.task if hasattr(clause.task, setting) else clause.options
        wanted = [f"{float(digits[0]) * unit(clause.text):g}"] if digits else []
        return wanted, [str(getattr(owner, setting)).removesuffix(".0")]

    return rule


RULES: tuple[tuple[str, str, Rule], ...] = (
    ("models", rf"\b(?:{'|'.join(FAMILIES.values())})\b", _model_families),
    ("ignore", LEAVE_OUT, _columns("ignore")),
    ("positive", r"\bpositive (?:class|label|one|case)|\b(?:is|as) (?:the )?positive", _positive),
    ("kind", r"\b(?:regression|classification|as (?:classes|categories))\b", _kind),
    ("group", r"\bgroup(?:ed|ing)?(?: \w+)? (?:by|on)\b|\bsame fold\b|\btogether\b", _columns("group")),
    ("time", r"\bchronolog|\btime.(?:series|order|based|split)|\b(?:in|by) time\b", _columns("time")),
    ("weight", r"\bweight(?:ed)?(?: \w+){0,2} by\b|\b(?:sample|row|as) weights?\b", _columns("weight")),
    ("folds", r"\d[ -]folds?\b", _number("folds", lambda text: 1)),
    ("holdout", r"\bh[oe]ld.*\d ?%|%.*\bh[oe]ld", _number("holdout", lambda text: 0.01)),
    (
        "budget",
        r"\b(?:within|at most|under|spend|take) \d+ (?:second|minute)",
        _number("budget", lambda text: 60 if "minute" in text else 1),
    ),
    ("keep", r"\b(?:keep|retain|include|(?<!only )use(?! only))\b", _kept),
    ("ignore", r"\bonly\b.*\b(?:use|columns|features)\b|\bus(?:e|ing) only\b", lambda _: (["COL"], [])),
)  # fmt: skip


def unheeded(
    words: str, columns: Sequence[str], task: Task, problem: Problem, options: Options
) -> Iterator[Finding]:
    """Yield a finding for each clause that asks for something else than the task does."""
    inputs = [name for name in columns if name not in task.target]
    for text in (part for sentence in sentences(words) for part in CLAUSE_START.split(sentence)):
        clause = Clause(text, mentions(text, inputs), task, problem, options)
        if remedy := _overruled(clause, columns) or _remedy(clause, columns):
            quote = text if len(text) <= LONGEST_QUOTE else text[:LONGEST_QUOTE] + "…"
            yield Finding(
                "instruction", None, f'Not acted on: "{quote}". {remedy}'.replace('.".', '."')
            )


def _overruled(clause: Clause, columns: Sequence[str]) -> str | None:
    metrics, task = metrics_named(clause.text, columns), clause.task
    if metrics and metric_name(task.metric) not in metrics:
        return f"The metric is {metric_name(task.metric)}. To change it, use {flag('metric', metrics[0])}."
    if re.search(r"\b(?:predict|forecast)\b", clause.text, re.I):
        named = set(target_candidates(clause.text, columns)[0]) & set(clause.columns)
        if named and not mentions(clause.text, task.target) and not _near(clause):
            return f"Another target was given. To change it, use {flag('target', min(named))}."
    return None


def _near(clause: Clause) -> bool:
    """Whether the clause could be about the task's own target."""
    return bool(target_candidates(clause.text, clause.task.target)[0])


def _remedy(clause: Clause, columns: Sequence[str]) -> str | None:
    is_order = ORDER.search(clause.text)
    states_goal = _near(clause) and re.search(
        r"predict|forecast|classif|estimat", clause.text, re.I
    )
    for name, pattern, rule in RULES:
        if re.search(pattern, clause.text, re.I):
            wanted, in_force = rule(clause)
            # "Predict who drops out" leaves nothing out.
            if not wanted or (name == "ignore" and wanted == ["COL"] and not _has_object(clause)):
                continue
            missing = [value for value in wanted if value not in in_force]
            return f"To ask for that, use {flag(name, *missing)}." if missing else None
    if not is_order or states_goal or metrics_named(clause.text, columns):
        return None
    if clause.options.llm:
        return "No flag expresses it. The language model reads it; the built-in plans do not."
    return (
        "No flag expresses it. Edit the plan cells, or let a language model read it with `--llm`."
    )


def _has_object(clause: Clause) -> bool:
    return bool(re.search(r"\b(?:column|feature|variable|field|only)s?\b", clause.text, re.I))
