"""Let a language model read the task's words into the settings that flags have left open."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..llm.client import Client
from ..llm.columns import describe
from ..llm.failures import ModelError
from ..llm.privacy import Privacy
from ..llm.prompt import TEXT, Prompt, array, clipped, record
from ..llm.replies import items_in
from ..runtime.errors import DSAgentError
from ..settings import DEFAULTS, Options
from ..tables.competition import Source
from ..task.metrics.metric import metric_kinds
from ..task.metrics.names import DEFINITIONS
from ..task.table import named_columns
from .forecasting.understanding import is_forecast
from .instructions import FAMILIES
from .understanding import Understanding, understand

SETTINGS = (
    "target",
    "metric",
    "positive",
    "ignore",
    "group",
    "time",
    "weight",
    "folds",
    "models",
    "protected",
)
SEVERAL = ("target", "ignore", "time", "models", "protected")
COLUMN_SETTINGS = ("target", "ignore", "group", "time", "weight", "protected")
READINGS = record(settings=array(record(setting=TEXT, value=TEXT, quote=TEXT)))
SHARE_OF_ALLOWANCE = 0.15
SHORTEST_QUOTE = 3


@dataclass(frozen=True)
class Reading:
    setting: str
    value: str
    quote: str  # the words that ask for it


def interpret(source: Source, target: Sequence[Any], words: str, client: Client) -> Understanding:
    """Understand the task with the model's help, or without it where that is of no use."""
    options = client.options
    settled = _settled(source, target, options)
    if is_forecast(source, target, words, options):
        settled |= {"positive", "group", "weight", "folds", "metric"}
    try:
        readings = _read(source, words, settled, client)
    except ModelError as error:
        client.say(str(error))
        readings = []
    for reading in list(readings):
        # One misspelt metric must not cost the user a "do not use gender".
        if fault := _fault(reading, source):
            client.say(f'The language model\'s reading of "{reading.quote}" was not used. {fault}')
            readings.remove(reading)
    if readings:
        try:
            return _understand_with(readings, source, target, words, options)
        except DSAgentError as error:
            client.say(f"The language model's reading of the task was not used. {error}")
    return understand(source, target, words, options)


def _settled(source: Source, target: Sequence[Any], options: Options) -> set[str]:
    """The settings that flags have decided. Ignored and protected columns add up, and stay open."""
    flagged = {name for name in SETTINGS[1:] if getattr(options, name) != DEFAULTS[name]}
    if options.group or options.time or isinstance(options.folds, str):
        flagged |= {"group", "time"}
    has_target = target or (source.competition and source.competition.targets)
    return (flagged - {"ignore", "protected"}) | ({"target"} if has_target else set())


def _read(source: Source, words: str, settled: set[str], client: Client) -> list[Reading]:
    if not (words.strip() or source.description.strip()):
        return []
    frame, options = source.frame, client.options
    ignored = [name for name in frame if name.strip() in {str(n).strip() for n in options.ignore}]
    privacy = Privacy([], options.share, ignored)
    values = {
        # Names and types alone, since the words may be about to rule a column out.
        "columns": describe(frame.drop(columns=ignored), "schema"),
        "description": clipped(privacy.notes(source.description)),
        "words": clipped(privacy.names(words)),
        "metrics": ", ".join(DEFINITIONS),
        "families": ", ".join(FAMILIES),
        "settled": ", ".join(sorted(settled)),
    }
    deadline = time.monotonic() + SHARE_OF_ALLOWANCE * options.llm_budget
    reply = client.ask(Prompt("understand", values, READINGS), lambda: deadline - time.monotonic())
    entries = [entry for entry in items_in(reply, "settings") if isinstance(entry, dict)]
    readings = [
        Reading(*(str(entry.get(key) or "").strip() for key in ("setting", "value", "quote")))
        for entry in entries
    ]
    # A weak model makes settings up, and seldom the words for them.
    text = _plain(f"{words} {source.description}")
    return [
        reading
        for reading in readings
        if reading.setting in set(SETTINGS) - settled and reading.value not in ("", *options.keep)
        if len(reading.quote) >= SHORTEST_QUOTE and _plain(reading.quote) in text
    ]


def _fault(reading: Reading, source: Source) -> str | None:
    """Say why a reading names nothing that exists."""
    if reading.setting == "models" and reading.value not in FAMILIES:
        return f"There is no family of models called {reading.value!r}."
    try:
        if reading.setting == "metric":
            metric_kinds(reading.value)
        elif reading.setting in COLUMN_SETTINGS:
            named_columns([reading.value], source.frame.columns, reading.setting)
    except DSAgentError as error:
        return str(error)
    return None


def _understand_with(
    readings: list[Reading], source: Source, target: Sequence[Any], words: str, options: Options
) -> Understanding:
    found: dict[str, list[Any]] = defaultdict(
        list, ignore=list(options.ignore), protected=list(options.protected)
    )
    for reading in readings:
        is_count = reading.setting == "folds" and reading.value.isdecimal()
        found[reading.setting].append(int(reading.value) if is_count else reading.value)
    settings: dict[str, Any] = {n: v if n in SEVERAL else v[0] for n, v in found.items()}
    target = settings.pop("target", target)
    understood = understand(source, target, words, replace(options, **settings))
    quotes = [_plain(reading.quote) for reading in readings]
    findings = tuple(
        finding
        for finding in understood.findings
        if finding.kind != "instruction" or not _is_heeded(_plain(finding.message), quotes)
    )
    read = "; ".join(f'{each.setting} {each.value} ("{each.quote}")' for each in readings)
    summary = f"{understood.summary} The language model read: {read}."
    return replace(understood, findings=findings, summary=summary)


def _is_heeded(remark: str, quotes: list[str]) -> bool:
    """Whether a remark says that no flag expresses words which the model did turn into one."""
    clause = remark.partition('"')[2].rpartition('"')[0]
    return "no flag expresses" in remark and any(q in clause or clause in q for q in quotes)


def _plain(text: str) -> str:
    return " ".join(text.casefold().split()).rstrip(".")
