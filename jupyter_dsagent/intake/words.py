"""Read the target and the metric from a task in plain words, with no language model."""

import re
from collections.abc import Iterable, Sequence

from sklearn.metrics import get_scorer_names

from ..task.checks.signal import name_words
from ..task.metrics.names import DEFINITIONS, plain_name

SENTENCE_END = re.compile(r"(?<=[.!?;])\s+|\n")
# Tried in this order, since "the target is y" says more than "predict", and that more than "model".
GOALS = tuple(
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"\b(?:target|label|outcome|response|dependent)s?(?: (?:column|variable)s?)?"
        r"\s*(?:is|are|:|=)(?P<goal>.+)",
        r"(?P<goal>.+)\b(?:is|are|as) (?:the|my|our) (?:target|label|outcome|response)",
        r"\b(?:predict\w*|forecast\w*|estimat\w+|classif\w+|detect\w*|guess)\b(?:\s+of\b)?"
        r"(?P<goal>.+)",
        r"\b(?:model|identify|flag|find|tell|learn|explain|regress)\b(?P<goal>.+)",
        r"(?P<goal>.+)",
    )
)
# What follows these words is an input or the score, not the target.
GOAL_END = re.compile(
    r"(?<![\w'\"`])(?:from|using|use|given|based on|without|ignor\w+|exclud\w+|but|scored?|"
    r"evaluat\w+|optimi[sz]\w+|(?:do not|don't))\s(?!(?:of|for|and|from)\b)",
    re.IGNORECASE,
)
# "The price of each house": what follows these counts only if nothing before them does.
QUALIFIERS = frozenset({"of", "for", "in", "per", "by", "on", "at", "with", "to", "into"})
FILLERS = QUALIFIERS | frozenset(
    {"a", "an", "the", "and", "or", "is", "are", "be", "will", "who", "which", "what", "whether"}
    | {"if", "each", "every", "how", "much", "many", "i", "it", "this", "that", "has", "have", "s"}
    | {"both", "column", "columns", "no", "not", "was", "their", "do", "does"}
)
NEGATION = re.compile(r"\b(?:not|never|rather than|instead of|don't \w+)(?: \w+){0,2} $")
LOGGED = re.compile(r"\blog(?:arithms?|ged|1p)?\b(?![ _-]?loss)")
# Spellings of a metric that more often mean something else in a sentence.
NOT_METRICS = frozenset({"f", "l1", "l2", "ap", "acc", "matthews"})
LONGEST_METRIC = 6
PHRASES = (
    (r"\barea under (?:the )?(?:roc|receiver operating characteristic)(?: curve)?", "roc_auc"),
    (r"\barea under (?:the )?(?:pr|precision.recall)(?: curve)?", "average_precision"),
    (r"\barea under the curve", "roc_auc"),
    (r"\b(macro|micro|weighted)[ -]averaged?\b", r"\1"),
    (r"\bf1[ -]score\b", "f1"),
    (
        r"^\W*(?:use )?gamma(?=\W*$|,| with)|\bgamma (?=loss|objective|regression|glm)",
        "gamma_deviance ",
    ),
    (r"\bcompound poisson(?:[ -]gamma)?", "tweedie"),
    (r"\bcoefficient of determination", "r2"),
)


def sentences(text: str) -> list[str]:
    return [part.strip() for part in SENTENCE_END.split(text) if part.strip()]


def stems(text: str) -> tuple[str, ...]:
    """Return words so cut that "survival" meets "Survived", and "prices" meets "SalePrice"."""
    words = (re.sub(r"ies$", "y", word) for word in name_words(text))
    return tuple(re.sub(r"(?<=\w{3})(?:ing|ed|al|es|e|(?<!s)s)$", "", word) for word in words)


FILLER_STEMS = frozenset(stem for word in FILLERS for stem in stems(word))


def mentions(text: str, columns: Iterable[str]) -> list[str]:
    """Return the columns that the text names in full, in its order. The longest name wins."""
    words = stems(text)
    starts: dict[str, list[int]] = {}
    for position, word in enumerate(words):
        starts.setdefault(word, []).append(position)
    spans = []
    for name in columns:
        parts = stems(name)
        is_quoted = any(f"{mark}{name}{mark}" in text for mark in "'\"`")
        if parts and (is_quoted or not FILLER_STEMS.issuperset(parts)):
            ends = [(i, i + len(parts)) for i in starts.get(parts[0], ())]
            spans += [(i, j, name) for i, j in ends if words[i:j] == parts]
    kept = [
        name
        for i, j, name in sorted(spans)
        if not any(_outranks(other, (i, j, name), text) for other in spans)
    ]
    return list(dict.fromkeys(kept))


def _outranks(one: tuple[int, int, str], other: tuple[int, int, str], text: str) -> bool:
    if one[:2] == other[:2]:
        spelled = [bool(re.search(rf"(?<!\w){re.escape(n)}(?!\w)", text)) for *_, n in (one, other)]
        return spelled[0] and not spelled[1]
    return one[0] <= other[0] and other[1] <= one[1]


def target_candidates(text: str, columns: Sequence[str]) -> tuple[list[str], bool]:
    """Return the columns that the text may ask to predict, and whether it asks for them all."""
    for pattern in GOALS:
        for sentence in sentences(text):
            match = pattern.search(sentence)
            if match and (found := _candidates(match["goal"], columns, pattern is GOALS[-1])):
                return found, _is_list(match["goal"], found)
    return [], False


def _candidates(goal: str, columns: Sequence[str], in_full: bool) -> list[str]:
    quoted = [name for name in columns if re.match(rf"\s*['\"`]{re.escape(name)}['\"`]", goal)]
    goal = goal if quoted else GOAL_END.split(goal)[0]
    named = mentions(goal, columns)
    words = name_words(goal)
    cut = next((i for i, word in enumerate(words) if i and word in QUALIFIERS), len(words))
    head = set(stems(" ".join(words[:cut]))) - FILLER_STEMS
    first = [name for name in named if head & set(stems(name))]
    if first or in_full:
        return first
    return _partly_named(head, columns) or named


def _partly_named(words: set[str], columns: Sequence[str]) -> list[str]:
    shared = {name: len(words & set(stems(name))) for name in columns}
    most = max(shared.values(), default=0)
    return [name for name, count in shared.items() if count == most > 0]


def _is_list(goal: str, names: list[str]) -> bool:
    """Whether the names stand in a row, as in "a, b and c"."""
    parts = re.split(r",|&|\band\b", GOAL_END.split(goal)[0])
    return len(names) > 1 and [mentions(part, names) for part in parts if part.strip()][
        : len(names)
    ] == [[name] for name in names]


def metrics_named(text: str, columns: Iterable[str] = ()) -> list[str]:
    """Return the metrics that the text asks for, in its order."""
    taken = NOT_METRICS | {plain_name(name) for name in columns if name.lower() in text.lower()}
    scorers = {name.removeprefix("neg_") for name in get_scorer_names() if "_" in name}
    found = []
    for sentence in sentences(text.lower()):
        for pattern, plain in PHRASES:
            sentence = re.sub(pattern, plain, sentence)
        words = re.findall(r"[\w^']+", sentence)
        start = 0
        while start < len(words):
            length, name = _metric_at(words[start : start + LONGEST_METRIC], scorers)
            spelled = " ".join(words[start : start + length])
            negated = NEGATION.search(" ".join(words[max(start - 4, 0) : start]) + " ")
            if name and not negated and not {name, spelled} & taken:
                found.append("rmsle" if name == "rmse" and LOGGED.search(sentence) else name)
            start += length
    return list(dict.fromkeys(found))


def _metric_at(words: list[str], scorers: set[str]) -> tuple[int, str | None]:
    for length in range(len(words), 0, -1):
        name = plain_name(" ".join(words[:length]))
        if name in DEFINITIONS or name in scorers:
            return length, name
    return 1, None
