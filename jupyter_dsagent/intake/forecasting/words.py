"""What plain words say of a forecast: how far, for each what, and what is known ahead."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from ...runtime.forecasting.grid import DAY, Grid
from ...task.checks.signal import name_words
from ...task.forecasting.metrics import OWN, SPELLINGS
from ..words import mentions, sentences, stems

COUNTS = "one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
# Each with its spacing and its seconds.
UNITS = {
    "minute": ("min", 60),
    "hour": ("h", 3_600),
    "day": ("D", DAY),
    "week": ("W", 7 * DAY),
    "fortnight": ("2W", 14 * DAY),
    "month": ("M", 365.25 / 12 * DAY),
    "quarter": ("Q", 365.25 / 4 * DAY),
    "year": ("Y", 365.25 * DAY),
}
COUNT = rf"(?P<count>\d+|{'|'.join(COUNTS)})[ -]"
UNIT = rf"(?:(?:business|working|trading) )?(?P<unit>{'|'.join(UNITS)}|step|period)s?\b"
HORIZONS = tuple(
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"(?:\b(?:for|over|in|during) )?(?:\bthe )?\b(?:next|coming|upcoming|following) "
        rf"(?:{COUNT})?{UNIT}(?:'s?)?(?: of\b)?",
        rf"\b{COUNT}{UNIT}[ -](?:ahead|out|forward|into the future|horizon)\b",
        rf"\b(?:with )?(?:an? )?horizon (?:of |is |= ?)?{COUNT}?(?:{UNIT})?",
        rf"\b{COUNT}{UNIT}(?= (?:\w+ )?forecast)",
        r"\b(?:for )?tomorrow(?:'s)?\b(?P<count>)(?P<unit>)",
    )
)
FORECASTS = re.compile(r"\b(?:forecast|project|extrapolat)\w*", re.IGNORECASE)
ASKS_OF_ROWS = re.compile(r"\b(?:whether|which|who|if)\b", re.IGNORECASE)
# The names in "for each store and item" end where another phrase starts.
EACH_END = (
    r"for|over|from|in|on|at|to|as|with|without|but|except|given|where|when|that|which|use|"
    r"ignore|exclude|drop|keep|do|don|is|are|\w{3,}ed|(?<=, )\w+ing|using|ignoring|excluding"
    r"|knowing"
)
EACH = re.compile(
    r"\b(?:(?:for|at|in|of) (?:each|every|all)|per|(?<!ed )(?<!en )by)\b"
    rf"(?P<names>(?:(?!\b(?:{EACH_END})\b)[^.;:(])*)",
    re.IGNORECASE,
)
KNOWN = re.compile(
    r"\b(?:know[ns]?|knowing|planned|scheduled|in advance|ahead of time|given)\b",
    re.IGNORECASE,
)
UNKNOWN = re.compile(r"\bnot\b|n't\b|\bunknown\b|\bafterwards\b|\bonly\b", re.IGNORECASE)
PACES = {"hourly": "h", "daily": "D", "weekly": "W", "monthly": "M", "quarterly": "Q"}
PACES |= {"yearly": "Y", "annual": "Y"}


@dataclass(frozen=True)
class Reach:
    """How far the words ask to look."""

    count: int
    unit: str | None  # None for steps
    quote: str

    def steps(self, grid: Grid) -> int:
        seconds = grid.seconds or _numbered_seconds(grid)
        if self.unit is None or seconds is None or (grid.unit, self.unit) == ("B", "day"):
            return self.count
        # Three months of weeks are 13 steps and a fraction, which asks for no 14th.
        return max(math.ceil(self.count * UNITS[self.unit][1] / seconds - 0.2), 1)


def _numbered_seconds(grid: Grid) -> float | None:
    """Return the length of a step of numbered times, where a name such as "week" tells it."""
    words = {word.removesuffix("s") for word in name_words(grid.columns[-1])}
    return next((grid.stride * size for unit, (_, size) in UNITS.items() if unit in words), None)


def asks_of_rows(words: str, reach: Reach) -> bool:
    """As "which will rise" does. An "if" after a whole request to forecast is an aside."""
    asked = ASKS_OF_ROWS.search(words)
    request = words[: asked.start()] if asked else words
    return asked is not None and not (reach.quote in request and FORECASTS.search(request))


def reach_named(words: str) -> Reach | None:
    for pattern in HORIZONS:
        if match := pattern.search(words):
            count = (match["count"] or "1").lower()
            unit = "day" if match["unit"] == "" else (match["unit"] or "").lower()
            number = int(count) if count.isdecimal() else COUNTS.index(count) + 1
            return Reach(number, unit if unit in UNITS else None, match[0]) if number else None
    return None


def series_named(words: str, columns: Sequence[str]) -> list[str]:
    """Return the columns in "for each store and item". "Store" may stand for "store_id"."""
    found = []
    for match in EACH.finditer(words):
        text = match["names"]
        named = mentions(text, columns)
        wanted = set(stems(text)) - {stem for name in named for stem in stems(name)}
        keys = {"id", "nbr", "no", "number", "cod", "nam", "key"}
        found += named + [n for n in columns if (own := set(stems(n)) - keys) and own <= wanted]
    return list(dict.fromkeys(found))


def known_named(words: str, columns: Sequence[str]) -> list[str]:
    parts = (part for each in sentences(words) for part in re.split(r"\bbut\b|\bwhile\b", each))
    told = [part for part in parts if KNOWN.search(part) and not UNKNOWN.search(part)]
    return mentions(" . ".join(told), columns)


def metric_named(words: str) -> str | None:
    text = re.sub(r"[\s-]+", "_", words.lower())
    names = {name: name for name in OWN} | SPELLINGS
    return next(
        (own for n, own in names.items() if re.search(rf"(?<![a-z]){n}(?![a-z])", text)), None
    )


def pace_named(words: str, columns: Sequence[str]) -> str | None:
    """Return the spacing in "monthly sales", unless a column is so named."""
    taken = " ".join(columns).lower()
    named = (pace for pace in PACES if re.search(rf"\b{pace}\b", words, re.I) and pace not in taken)
    return PACES.get(next(named, ""))


def without_reach(words: str) -> str:
    reach = reach_named(words)
    return " ".join(words.replace(reach.quote, " ", 1).split(" ")) if reach else words


def goal_of(words: str) -> str:
    """Return the words without those on the horizon and the series, which name no target."""
    return re.sub(" +", " ", EACH.sub(" ", without_reach(words))).replace(" .", ".")
