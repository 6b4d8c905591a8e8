"""Quote each instruction in the user's words that the task does not carry out."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ..runtime.engines.catalog import ENGINES
from ..runtime.problem import Problem
from ..settings import Options, as_tuple
from ..task.findings import Finding, flag
from ..task.metrics.metric import metric_name
from ..task.task import Task
from .aims import asked
from .grammar import Mood, clauses, is_english, mood
from .methods import methods_unmet
from .relating import LINK_CUE, STAMP_CUE, is_stated
from .words import mentions, metrics_named, sentences, target_candidates

LONGEST_QUOTE = 160
GOAL = r"\b(?:predict|forecast|classify|estimate)\b"
# These state the goal where they go on to name the target: "Build a model of churn".
WEAK_GOAL = (
    r"\b(?:model|classifier|predictor|detect|guess|identify|flag|find|tell|learn|regress|know|"
    r"predicting|prediction of)\b"
)
NAMES_TARGET = (
    r"\b(?:target|label|outcome)\w*(?: \w+)?(?: is| are| ?[:=])|\b(?:is|are|as) \w+ target"
)
# "Never predict below zero" and "predict for adults only" ask for more than the goal.
RIDER = (
    r"(?:\bnever|\bnot|n't) (?:\w+ )?(?:predict|forecast)|\b(?:only|except|unless|but)\b|"
    r"\b(?:keep|mak|treat|avoid|weight|allow|account|assum|ensur|favou?r)ing (?:it|the|for|sure)"
)
ASKS_NOTHING = (
    r"^\W*(?:(?:please )?(?:do your best|go ahead|help(?: me)?|see \w+)|please|"
    r"(?:build|train|fit|make|find|get) (?:me )?(?:an?|the) (?:(?:best|good) )?model)\W*$"
)
SEED = r"\b(?:seed|random.state)(?: of| to| is)?[ :=]+(\d+)"
COSTS = r"\b(?:false (?:negative|positive|alarm)|miss)\w*.*\b(?:cost|worse|expensive)"
# Of a statement, only these parts bear on the task: "duration is not known in advance".
BEARING = (
    rf"\bleak|(?:\bnot|n't|\bnever) (?:be )?(?:known|available)|\bpositive (?:class|label|one)|"
    rf"\bis (?:the )?positive|\b(?:regression|classification) (?:task|problem)|\bgrouped by|"
    rf"\bsample weights?|\bonly (?:known|available) after|{COSTS}|{SEED}"
)
ABOUT_MODEL = (
    r"^\W*(?:the |our |my |all )?(?:final )?(?:model(?= is| has| will| can| may| runs)|predictions|"
    r"validation|loss|objective|(?:interpret|explain)ability|fairness|calibration|speed)\b"
)
FAMILIES = {
    "lightgbm": r"light ?gbm|lgbm?",
    "xgboost": r"xgb\w*",
    "catboost": r"cat ?boost",
    "extra_trees": r"extra.?trees|random forests?",
    "linear": r"linear (?:model|regression)s?|logistic|ridge|lasso",
    "network": r"neural|mlp",
    "kernel": r"svm|support vector",
}
# Even a statement about these has to be answered.
RELATING = {"stamps": (STAMP_CUE, "TABLE=COLUMN"), "links": (LINK_CUE, "TABLE.COLUMN -> TABLE.KEY")}
# "Predict who drops out" leaves nothing out, and "ignore the ids" does.
LEAVE_OUT = (
    r"\b(?:ignor|exclud|remov|omit|skip|discard|disregard|avoid|leak)\w*|\bdrop(?:ped)?\b(?! out)|"
    r"\ble(?:ave|ft)\b.*\bout\b|\bwithout\b|\boff.limits|\bonly (?:known|available) after|"
    r"(?:\bnot|n't|\bnever|\bno circumstances)\s+(?:to )?(?:be\s+)?"
    r"(?:use|includ|known|available)\w*"
)


@dataclass(frozen=True)
class Clause:
    text: str
    columns: list[str]  # those that it names, other than the targets
    task: Task
    problem: Problem
    options: Options
    mood: Mood

    def says(self, pattern: str) -> bool:
        return re.search(pattern, self.text, re.IGNORECASE) is not None


# The values that a flag would take to carry a clause out, and those that are in force.
Request = tuple[Sequence[Any], Sequence[Any]]


def _families(clause: Clause) -> Request:
    named = [name for name, pattern in FAMILIES.items() if clause.says(pattern)]
    if clause.says(rf"{LEAVE_OUT}|\bno\b"):
        allowed = [name for name in clause.task.models or FAMILIES if name not in named]
        return allowed, allowed if allowed == list(clause.task.models) else []
    return named, clause.task.models


def _ignored(clause: Clause) -> Request:
    vague = clause.says(r"\b(?:column|feature|variable|field)s?\b") and not clause.task.ignore
    return clause.columns or ["COL"] * vague, clause.task.ignore


def _kept(clause: Clause) -> Request:
    if clause.says(r"\b(?:all|every)(?: of)?(?: the)? (?:column|feature|variable)"):
        return ["all", *clause.task.ignore, *clause.task.ids], ["all"]
    return clause.columns, clause.task.model_inputs(clause.columns)


def _all_others_ignored(clause: Clause) -> Request:
    return ["COL"] * bool(clause.columns), ["COL"] * bool(clause.options.ignore)


def _kind(clause: Clause) -> Request:
    classes = clause.task.kind if clause.problem.is_classification else "multiclass"
    return ["regression" if clause.says("regression") else classes], [clause.task.kind]


def _positive(clause: Clause) -> Request:
    labels = [str(label) for labels in clause.problem.classes[:1] for label in labels]
    named = [label for label in labels if clause.says(rf"(?<!\w){re.escape(label)}(?!\w)")]
    return named[:1] or ["LABEL"], [str(label) for label in clause.problem.positive]


def _column_of(setting: str) -> Callable[[Clause], Request]:
    def request(clause: Clause) -> Request:
        value = getattr(clause.task, setting)
        given = [name for name in (value if isinstance(value, tuple) else [value]) if name]
        return clause.columns[:1] or given or ["COL"], given

    return request


def _folds(clause: Clause) -> Request:
    return [int(re.findall(r"(?i)(\d+)[ -]fold", clause.text)[0])], [clause.task.folds]


def _holdout(clause: Clause) -> Request:
    return [int(re.findall(r"(\d+) ?%", clause.text)[0]) / 100], [clause.task.holdout]


def _budget(clause: Clause) -> Request:
    count, unit = re.findall(r"(\d+) (second|minute)", clause.text.lower())[0]
    return [int(count) * (60 if unit == "minute" else 1)], [clause.options.budget]


def _seed(clause: Clause) -> Request:
    return [int(re.findall(rf"(?i){SEED}", clause.text)[0])], [clause.task.seed]


def _costs(clause: Clause) -> Request:
    example = ["fn=5,fp=1"] * (clause.task.kind == "binary")
    return example, example if clause.options.cost else []


# The first whose pattern matches, and that has something to ask for, speaks for a clause.
RULES: tuple[tuple[str, str, Callable[[Clause], Request]], ...] = (
    ("models", rf"\b(?:{'|'.join(FAMILIES.values())})\b", _families),
    ("ignore", LEAVE_OUT, _ignored),
    ("positive", r"\bpositive (?:class|label|one)|\b(?:is|as) (?:the )?positive", _positive),
    ("kind", r"\b(?:regression|classification|as (?:classes|categories))\b", _kind),
    ("group", r"\bgroup(?:ed)?(?: \w+){0,2} by\b|\b(?:one|same) fold\b", _column_of("group")),
    ("time", r"\bchronolog|\btime.(?:series|order|based)|\b(?:in|by) time\b", _column_of("time")),
    ("weight", r"\bweight(?:ed)?(?: \w+){0,2} by\b|\b(?:sample|as) weights?", _column_of("weight")),
    ("folds", r"\d[ -]folds?\b", _folds),
    ("holdout", r"\bh[oe]ld.*\d ?%|\d ?%.*\bh[oe]ld", _holdout),
    ("budget", r"\b(?:within|at most|under|spend|take) \d+ (?:second|minute)", _budget),
    ("seed", SEED, _seed),
    ("cost", COSTS, _costs),
    ("ignore", r"\bonly (?:use|from)\b|\b(?:use|using|from) only\b", _all_others_ignored),
    ("keep", r"\b(?:keep|retain|include|use)\b", _kept),
)


def unheeded(
    words: str, columns: Sequence[str], task: Task, problem: Problem, options: Options
) -> Iterator[Finding]:
    """Yield a finding for each clause that asks for something other than the task does."""
    inputs = [name for name in columns if name not in task.target]
    for text in (part for sentence in sentences(words) for part in clauses(sentence, columns)):
        is_about_model = re.search(ABOUT_MODEL, text, re.I) and not mentions(text, inputs)
        found = "request" if is_about_model else mood(text, columns)
        clause = Clause(text, mentions(text, inputs), task, problem, options, found)
        if remedy := _overruled(clause, columns) or _remedy(clause, columns):
            quote = text[:LONGEST_QUOTE].rstrip(".;") + "…" * (len(text) > LONGEST_QUOTE)
            yield Finding("instruction", None, f'Not acted on: "{quote}". {remedy}')


def _overruled(clause: Clause, columns: Sequence[str]) -> str | None:
    metrics, metric = metrics_named(clause.text, columns), metric_name(clause.task.metric)
    if metrics and metric not in metrics:
        return f"The metric is {metric}. To change it, use {flag('metric', metrics[0])}."
    if clause.says(GOAL) and not _names_target(clause):
        named = [n for n in target_candidates(clause.text, columns)[0] if n in clause.columns]
        # "Predict which tenants will leave" names a column, but not as the target.
        if named and not clause.says(r"\b(?:whether|which|who|if|how|when)\b"):
            return f"Another target was given. To change it, use {flag('target', named[0])}."
    return None


def _names_target(clause: Clause) -> bool:
    return bool(target_candidates(clause.text, clause.task.target)[0])


def _remedy(clause: Clause, columns: Sequence[str]) -> str | None:
    flags = _flags_wanted(clause, columns)
    if flags:
        return f"To ask for that, use {' '.join(flags)}."
    if not is_english(clause.text):
        cause = "No flag expresses it, since only English is read."
    elif clause.mood == "statement":
        return None
    elif flags is None and clause.mood == "request" and not _states_task(clause, columns):
        cause = "No flag expresses it."
    elif unmet := methods_unmet(clause.text, clause.columns, clause.task):
        cause = f"No flag expresses {unmet[0]!r} as it is put here."
    elif flags is None and clause.says(GOAL) and clause.says(RIDER):
        cause = "No flag expresses more of it than the target."
    else:
        return None
    if clause.options.llm:
        return f"{cause} The language model reads it; the built-in plans do not."
    return f"{cause} Edit the cells, or let a language model read it with `--llm`."


def _flags_wanted(clause: Clause, columns: Sequence[str]) -> list[str] | None:
    """Return the flags that a clause asks for and lacks, or None if no flag bears on it."""
    if aims := asked(clause.text, [name for name in columns if name not in clause.task.target]):
        return [
            flag(name, *as_tuple(wanted))
            for name, wanted in aims.items()
            if not set(as_tuple(wanted)) <= set(as_tuple(getattr(clause.task, name)))
        ]
    relating = [flag(name, form) for name, (cue, form) in RELATING.items() if clause.says(cue)]
    if relating and clause.task.links and not clause.says(f"{GOAL}|{LEAVE_OUT}"):
        return [] if is_stated(clause.text, clause.task.links, clause.task.stamps) else relating
    if clause.mood == "statement" and not clause.says(BEARING):
        return None
    for name, pattern, request in RULES:
        wanted, in_force = request(clause) if clause.says(pattern) else ((), ())
        if wanted:
            missing = [value for value in wanted if value not in in_force]
            return [flag(name, *missing)] if missing else []
    return None


def _states_task(clause: Clause, columns: Sequence[str]) -> bool:
    """Whether a request is for the target, the metric or an engine, which are read elsewhere."""
    is_goal = clause.says(GOAL) or (
        clause.says(WEAK_GOAL)
        and bool(mentions(clause.text, clause.task.target) or _names_target(clause))
    )
    is_known = clause.says(rf"{NAMES_TARGET}|{ASKS_NOTHING}|\b(?:{'|'.join(ENGINES)})\b")
    return is_goal or is_known or bool(metrics_named(clause.text, columns))
