"""Settle a task's objective and constraints, from the flags, the metric and plain words."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from ..runtime.labels import clean_targets
from ..settings import DEFAULTS, Options
from ..task.metrics.metric import metric_name
from ..task.metrics.names import POWERS
from .protection import protected_in
from .words import mentions, sentences

DENIAL = r"\b(?:not|never|no|cannot)\b|n't\b"
UP = r"increas\w+|ris(?:e|es|ing)|rais\w+|grow\w*|go(?:es)? up|higher|larger|greater|bigger|more"
DOWN = r"decreas\w+|fall\w*|drop\w*|declin\w+|reduc\w+|go(?:es)? down|lower\w*|smaller|less|fewer"
MOVE = rf"\b(?:{UP}|{DOWN})\b"
DEMAND = r"\b(?:must|should|shall|may|can|cannot|never|only|always|ha(?:s|ve) to|needs? to)\b"
CONSTRAINT = rf"{DEMAND}|monoton|constrain|creasing (?:in|with)\b"
NEXT_CONSTRAINT = (
    rf"(?:,? (?:and|but|or|nor)|,) (?=(?:it |{DEMAND} |not |be |monoton\w+ |non-?)*"
    rf"(?:{UP}|{DOWN})\b)"
)
# "It must not fall as income rises", and "a higher income must not lower it".
MOVES_WITH = (
    rf"(?P<lead>.*?)(?P<move>{UP}|{DOWN})\b(?: monoton\w+)? (?:with|in|as|when|if) (?P<by>.+)"
)
CAUSES_MOVE = rf"(?P<by>.*{MOVE}.+?)(?P<lead>{DEMAND}.*?)(?P<move>{MOVE})"
OFFSET = r"(?:log[ -]?)?(?:offset|exposure)"
IS_OFFSET = rf"(.+?)\b(?:as|is|for) (?:the |an? |my |our )?{OFFSET}\b"
OFFSET_IS = (
    rf"(?:{OFFSET}(?: column| variable)?(?: is | of | by |\s*[:=])|\boffset |\bper unit of )(.+)"
)
LEVEL = r"(0?\.\d+|\d\d?(?:\.\d+)?)"
QUANTILE = (
    rf"(?<![\d.]){LEVEL}(?:st|nd|rd|th| ?%)?[ -](?:quantile|percentile)|"
    rf"\b(?:quantile|pinball)(?: loss| regression)?(?: at| of| ?[:=])? ?{LEVEL}|\bp(\d\d)\b"
)
ASKS_QUANTILE = (
    rf"\b(?:predict|estimat|forecast|want|model|give)\w*\W+(?:\w+\W+){{0,4}}?(?:{QUANTILE})|"
    rf"^\W*(?:the |use )?(?:{QUANTILE})|pinball|quantile (?:loss|regression)"
)
ORDINAL = r"\bordinal\b(?![ -]?encod)|\bordered (?:class|categor|label|level)|\bclasses are ordered"
MILLISECONDS = r"(\d*\.?\d+) ?(?:ms|milliseconds?)\b"
ASKS_SPEED = r"latency|prediction|\brow|\b(?:within|in under|in at most|in less than) [\d.]+ ?m"
LIBRARY_METRICS = {"mean_poisson_deviance": 1.0, "mean_gamma_deviance": 2.0}


def asked(text: str, columns: Sequence[str]) -> dict[str, Any]:
    """Return the options that plain words ask for. `columns` are those other than the target."""
    found: dict[str, Any] = {}
    for sentence in sentences(text):
        for name, column in _constraints(sentence, columns):
            found[name] = (*found.get(name, ()), column)
        if protected := protected_in(sentence, columns):
            found["protected"] = (*found.get("protected", ()), *protected)
        if (limit := _search(MILLISECONDS, sentence)) and _search(ASKS_SPEED, sentence):
            found["latency"] = float(limit[1])
        if not _search(DENIAL, sentence):
            found |= dict(_objective(sentence, columns))
    return found


def without_offset(words: str) -> str:
    """Leave out "with years as the offset", whose column could be taken for a second target."""
    return re.sub(rf"(?i)\b(?:with|using) [^,.;]+ as (?:the |an? )?{OFFSET}\b", "", words)


def with_words(options: Options, words: str, y: pd.DataFrame, columns: Sequence[str]) -> Options:
    """Fill in the options that no flag has set."""
    found = asked(words, [name for name in columns if name not in y])
    if not options.kind and (order := _order(words, y)):
        found["order"] = order
    options = replace(options, protected=(*options.protected, *found.pop("protected", ())))
    flagged = {*options.increasing, *options.decreasing}
    for name in found.keys() & {"increasing", "decreasing"}:
        more = [column for column in found.pop(name) if column not in flagged]
        options = replace(options, **{name: (*getattr(options, name), *more)})  # type: ignore[arg-type]
    return replace(
        options, **{n: v for n, v in found.items() if getattr(options, n) == DEFAULTS[n]}
    )


def with_objective(options: Options, metric: Any, y: pd.DataFrame) -> Options:
    """Choose the metric that the options imply, and know scikit-learn's for our own."""
    name = "" if metric is None else metric_name(metric)
    function = getattr(metric, "_score_func", getattr(metric, "func", metric))
    if isinstance(metric, str) or getattr(function, "__module__", "").startswith("sklearn."):
        given = getattr(metric, "_kwargs", None) or getattr(metric, "keywords", {})
        power = given.get("power") if name == "mean_tweedie_deviance" else LIBRARY_METRICS.get(name)
        if name == "mean_pinball_loss":
            quantile = given.get("alpha", options.quantile or 0.5)
            return replace(options, metric="pinball", quantile=options.quantile or quantile)
        if power and 1 <= power <= 2:
            metric = next((n for n, known in POWERS.items() if known == power), None)
            options = options if metric else replace(options, power=power)
    if metric is None and options.quantile:
        metric = "pinball"
    elif metric is None and options.power:
        metric = "tweedie_deviance"
    elif metric is None and options.exposure and options.kind in (None, "regression"):
        metric = _deviance_for(clean_targets(y, classification=False).dropna())
    return replace(options, metric=metric)


def _deviance_for(y: pd.DataFrame) -> str:
    if (y < 0).any(axis=None):
        return "rmse"
    if (y % 1 == 0).all(axis=None):
        return "poisson_deviance"
    return "tweedie_deviance" if (y == 0).any(axis=None) else "gamma_deviance"


def _objective(sentence: str, columns: Sequence[str]) -> Iterator[tuple[str, Any]]:
    before, after = _search(IS_OFFSET, sentence), _search(OFFSET_IS, sentence)
    named = mentions(before[1], columns)[-1:] if before else []
    for name in named or (mentions(after[1], columns)[:1] if after else []):
        yield "exposure", name
    level = _search(ASKS_QUANTILE, sentence) and _search(QUANTILE, sentence)
    if level and not mentions(level[0], columns):
        number = float(next(filter(None, level.groups())))
        is_share = number < 1 and not _search("%|percentile", level[0])
        yield "quantile", number if is_share else round(number / 100, 10)
    if _search(r"\b(?:predict|estimate) the (?:conditional median|median of)\b", sentence):
        yield "quantile", 0.5
    if power := _search(r"tweedie\b.*?\b(?:power|p)(?: of| ?[:=])? ?(1\.\d+)", sentence):
        yield "power", float(power[1])
    if _search(ORDINAL, sentence) and not mentions(sentence, columns):
        yield "kind", "ordinal"


def _constraints(sentence: str, columns: Sequence[str]) -> Iterator[tuple[str, str]]:
    if not _search(CONSTRAINT, sentence):
        return
    is_denied = False
    for clause in re.split(NEXT_CONSTRAINT, sentence, flags=re.IGNORECASE):
        # Column names may hold words of movement, as "fall_risk" and "price drop" do.
        bare = clause
        for name in sorted(mentions(clause, columns), key=len, reverse=True):
            bare = re.sub(rf"(?<!\w){re.escape(name)}(?!\w)", "it", bare, flags=re.IGNORECASE)
        if not (match := _search(CAUSES_MOVE, clause) or _search(MOVES_WITH, clause)):
            continue
        # "Never fall with age or rise with debt" denies both.
        if _search(rf"{DEMAND}|{DENIAL}|monoton|creasing", match["lead"] + match["move"]):
            is_denied = bool(_search(rf"{DENIAL}|non-?$", match["lead"]))
        is_condition = _search(rf"{match['move']} (?:as|when|if) ", clause)
        if is_condition and not _search(MOVE, match["by"]):  # "drop if income is missing"
            continue
        same = _search(CAUSES_MOVE, bare) or _search(MOVES_WITH, bare) or match
        downs = [_search(rf"\b(?:{DOWN})\b", same[part]) is not None for part in ("move", "by")]
        for name in mentions(match["by"], columns):
            yield "decreasing" if (sum(downs) + is_denied) % 2 else "increasing", name


def _order(words: str, y: pd.DataFrame) -> tuple[str, ...]:
    """Read "low < medium < high", or a sentence on order that names each class."""
    telling = [each for each in sentences(words) if _search(r"<|>|\border|\bordinal", each)]
    if not telling or y.shape[1] > 1:
        return ()
    labels = [str(label) for label in clean_targets(y, classification=True).iloc[:, 0].unique()]
    known = {label.strip().casefold(): label for label in labels if label != "nan"}
    if not 2 < len(known) <= 100:
        return ()
    longest_first = "|".join(map(re.escape, sorted(known, key=len, reverse=True)))
    for sentence in telling:
        named = re.findall(rf"(?<!\w)(?:{longest_first})(?!\w)", sentence.casefold())
        if sorted(named[-len(known) :]) == sorted(known):
            order = tuple(known[label] for label in named[-len(known) :])
            descends = _search(r">|\b(?:highest|best) to (?:the )?(?:lowest|worst)", sentence)
            return order[::-1] if descends else order
    return ()


def _search(pattern: str, text: str) -> re.Match[str] | None:
    return re.search(pattern, text, re.IGNORECASE)
