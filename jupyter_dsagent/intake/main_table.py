"""Make the main table from events: "no order in the next 90 days, as of each quarter"."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..planners.recipes.naming import new_name
from ..planners.recipes.rendering import code, render
from ..runtime.errors import DSAgentError, counted, listed, suggest
from ..runtime.related.clocks import Clock
from ..runtime.related.sources import Gathered, gather
from ..runtime.related.sql import is_url, public_address
from ..runtime.related.window import column_name
from ..settings import OUTCOME_FLAGS, Options
from ..tables.competition import Source
from ..tables.related.links import is_key_name, proposed_links, stem_of
from ..tables.related.source import holds_tables, open_source, with_found
from ..tables.related.stamps import date_columns, likeliest_stamp
from ..task.findings import flag
from .grammar import clauses
from .target import named_on_sheets
from .words import sentences

TEMPLATE = Path(__file__).with_suffix(".jinja")
FREQUENCIES = {"day": "D", "week": "W-MON", "month": "MS", "quarter": "QS", "year": "YS"}
DAYS = {"day": 1, "week": 7, "month": 30, "quarter": 91, "year": 365}
UNIT = f"(?P<unit>{'|'.join(DAYS)})"
COUNTS = "one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
SPAN = re.compile(rf"(?:(?P<count>\d+|{'|'.join(COUNTS)})[ -]?)?{UNIT}s?\b", re.I)
AHEAD = r"(?:within(?: the next)?|the (?:next|following|coming))"
WITHIN = re.compile(rf"\b{AHEAD} {SPAN.pattern}", re.I)
EVERY = re.compile(rf"\b(?:each|every) {UNIT}\b|\b(?P<pace>dai|week|month|quarter|year)ly\b", re.I)
OUTCOME_WORDS = {
    "count": r"\b(?:how many|number of|count of)\b",
    "sum": r"\b(?:how much|total|sum of)\b",
    "none": r"\b(?:no|not|without|never|stops?)\b|n't\b",
}
CONDITION = re.compile(
    r"\d|\b(?:over|above|under|below|than|at (?:least|most)|only|except|unless|where|whose)\b", re.I
)
OWN_OUTCOMES = ("none", "any", "count")
MOST_ROWS = 20_000_000


@dataclass(frozen=True)
class Outcome:
    """What the target tells of each key's events in the window after each date."""

    events: str
    key: str
    stamp: str
    what: str  # "none", "any", "count", or a column to add up
    days: int
    every: str

    @property
    def target(self) -> str:
        start = {"none": "no", "any": "any", "count": "number_of"}.get(self.what)
        return column_name(start, self.events) if start else column_name("total", self.what)

    @property
    def time(self) -> str:
        return new_name("as_of", [self.key])

    @property
    def meaning(self) -> str:
        events = self.events
        said = {"none": f"whether it has no {events}", "any": f"whether it has any {events}"}
        said["count"] = f"how many {events} it has"
        return said.get(self.what, f"the total {self.what} of its {events}")

    def cell(self, frame: pd.DataFrame, place: str = "") -> str:
        """Write the pandas that builds `snapshots`. `place` is source for where the tables are."""
        key, clock = self.key, Clock.of(f"{self.events}.{self.stamp}", frame[self.stamp])
        outcome = {
            "none": code("~rows[{}].isin(later[{}])", key, key),
            "any": code("rows[{}].isin(later[{}])", key, key),
            "count": code("rows[{}].map(later[{}].value_counts()).fillna(0)", key, key),
        }.get(
            self.what,
            code("rows[{}].map(later.groupby({})[{}].sum()).fillna(0)", key, key, self.what),
        )
        parsing = (
            ', format="ISO8601"'
            if clock.day_first is None
            else f', format="mixed", dayfirst={clock.day_first}'
        )
        values = {
            **{name: getattr(self, name) for name in ("events", "key", "stamp", "every")},
            **{name: getattr(self, name) for name in ("target", "time", "meaning")},
            "within": f"{self.days} days",
            "frequency": FREQUENCIES[self.every],
            "outcome": outcome,
            "parsing": ""
            if frame[self.stamp].dtype.kind == "M"
            else parsing + ", utc=True" * bool(clock.zone),
            "place": place,
        }
        return render(TEMPLATE, values)

    def built(self, tables: Mapping[str, pd.DataFrame]) -> tuple[pd.DataFrame, int, str]:
        """Run the cell. Return its table, the gap that keeps windows out of folds, and a remark."""
        frame = tables[self.events]
        setup, _, rest = self.cell(frame).partition("\nsnapshots = ")
        names: dict[str, Any] = {"tables": tables}
        try:
            exec(setup, names)
        except ValueError as error:
            raise DSAgentError(
                f"{self.stamp!r} of {self.events!r} is not all dates: {error}"
            ) from None
        dates = names["dates"]
        reach = np.searchsorted(dates, dates + names["window"]) - np.arange(len(dates)) - 1
        gap = int(reach.max(initial=0))
        if len(dates) < gap + 2:
            raise DSAgentError(
                f"{self.events!r} spans too little time: only {len(dates)} {self.every}s have "
                f"{self.days} days after them, and validation needs {gap + 2}. Use a shorter "
                "--within or --every."
            )
        if len(dates) * frame[self.key].nunique() > MOST_ROWS:
            raise DSAgentError(
                f"A row for each {self.key!r} and {self.every} could make over {MOST_ROWS:,} rows. "
                "Use a longer --every."
            )
        exec(f"snapshots = {rest}", names)
        return names["snapshots"], gap, self._strays(names["when"], names["end"])

    def _strays(self, when: pd.Series, end: pd.Timestamp) -> str:
        if (late := when[when >= end]).empty:
            return ""
        return (
            f" {self.events!r} is taken to end before {end:%Y-%m-%d}. It has only "
            f"{counted(len(late), 'row')} on later days, up to {late.max():%Y-%m-%d}, and no "
            "window reaches those."
        )


def open_data(
    data: Any, target: tuple[Any, ...], words: str, options: Options
) -> tuple[Source, tuple[Any, ...], str, Options]:
    """Return the source, the target, the words that are left to understand, and the options."""
    is_flagged = any(getattr(options, name) for name in OUTCOME_FLAGS)
    if is_flagged and (target or options.table or options.query or options.time):
        raise DSAgentError(
            "`events`, `within`, `every`, `per` and `outcome` make the main table, with its target "
            "and time. Leave them out, or leave out `target`, `time`, `table` and `query`."
        )
    is_open = not (target or options.table or options.query or options.time)
    if not (is_flagged or (is_open and WITHIN.search(words) and holds_tables(data, options))):
        wanted = target or named_on_sheets(data, words, options)
        return open_source(data, options, wanted), target, words, options
    found = gather(data, *options.tables)
    # "Predict churned in the next 90 days" names a target that is there already.
    columns = {
        name
        for frame in found.frames.values()
        for name in frame
        if frame[name].head(1_000).nunique() == 2
    }
    if not is_flagged and _named(words, columns):
        return open_source(data, options, target), target, words, options
    outcome = outcome_of(found, words, options)
    frame, gap, remark = outcome.built(found.frames)
    note = (
        f"The main table was made from {outcome.events!r}: a row for each {outcome.key!r} with "
        f"earlier rows there, at the start of each {outcome.every}. {outcome.target!r} tells "
        f"{outcome.meaning} in the {outcome.days} days from then. To see and edit the code, run "
        "the command `snapshots` with the same words."
    )
    note += remark + unheeded_condition(outcome, found.frames[outcome.events], words)
    path = (
        Path(data).expanduser().resolve()
        if isinstance(data, str | Path) and not is_url(data)
        else None
    )
    address = public_address(data) if is_url(data) else None
    source = Source(frame, f"snapshots of {outcome.events}", (note,), path=path, address=address)
    source = with_found(source, found, None)
    stamps = (*options.stamps, f"{outcome.events}={outcome.stamp}")
    links = options.links or own_link(found, outcome)
    settled: dict[str, Any] = {"time": (outcome.time,), "gap": max(options.gap, gap)}
    # A notebook that is written for the run takes the table as it was made.
    settled |= {"stamps": stamps, "links": links, "tables": tuple(found.frames)}
    settled |= dict.fromkeys(OUTCOME_FLAGS)
    options = replace(options, **settled)
    rest = (part for part in _parts(words) if not WITHIN.search(part))
    return source, (outcome.target,), "\n".join(rest), options


def unheeded_condition(outcome: Outcome, frame: pd.DataFrame, words: str) -> str:
    """Every event counts, so "no refunded order" or "no order over 100" must not pass unsaid."""
    asking = _asking(words)
    rest = EVERY.sub("", WITHIN.sub("", asking))
    others = frame.drop(columns=[outcome.key, outcome.stamp, outcome.what], errors="ignore")
    levels = [
        level
        for _, column in others.head(1_000).items()
        for level in column.dropna().unique()
        if isinstance(level, str) and len(level) > 3
    ]
    own = {stem_of(name) for name in (outcome.events, outcome.key)}
    named = [name for name in _named(rest, [*others, *levels]) if stem_of(name) not in own]
    if not (named or CONDITION.search(rest)):
        return ""
    return (
        f' Not acted on: any condition in "{asking.rstrip(".;")}". Every row of '
        f"{outcome.events!r} counts; to change that, filter `events` in the code."
    )


def _parts(words: str) -> list[str]:
    return [part for sentence in sentences(words) for part in clauses(sentence, ())]


def _asking(words: str) -> str:
    """Return the clause that states the outcome. A "not" in another one does not negate it."""
    return next((part for part in _parts(words) if WITHIN.search(part)), words)


def outcome_of(found: Gathered, words: str, options: Options) -> Outcome:
    """Flags decide first, and then the words."""
    frames = found.frames
    dated = {name: frame for name, frame in frames.items() if date_columns(frame)}
    within = WITHIN.search(words)
    before, _, after = _asking(words).partition(within[0]) if within else (words, "", "")
    starts = {start for start, _ in _links(found)}
    owned = [name for name in dated if _keys(found, name, starts)]
    if not _named(before, owned):
        before += after  # "In the next 90 days, no order"
    events = options.events or _one(
        (_named(before, owned) or _named(words, owned))[-1:] or owned,
        "events",
        "table of events",
        dated,
    )
    if events not in dated:
        raise DSAgentError(f"There is no table {events!r} with dates. {suggest(events, dated)}")
    frame = frames[events]
    stamps = dict(text.partition("=")[::2] for text in options.stamps)
    stamp = stamps.get(events) or likeliest_stamp(frame, date_columns(frame)) or ""
    keys = _keys(found, events, starts)
    key = options.per or _one(_named(words, keys) or keys, "per", f"key of {events!r}", frame)
    what = options.outcome or _what(before, frame)
    for name in (stamp, key, *([] if what in OWN_OUTCOMES else [what])):
        if name not in frame:
            raise DSAgentError(f"{events!r} has no column {name!r}. {suggest(name, frame)}")
    if what in frame and what not in OWN_OUTCOMES and frame[what].dtype.kind not in "iuf":
        raise DSAgentError(f"{what!r} holds no numbers to add up. Name another --outcome.")
    span = SPAN.fullmatch(options.within.strip()) if options.within else within
    if span is None:
        raise DSAgentError(f"How far ahead? Say so, as in {flag('within', '90 days')}.")
    count = (span["count"] or "1").lower()
    days = (int(count) if count.isdecimal() else COUNTS.index(count) + 1) * DAYS[
        span["unit"].lower()
    ]
    pace = EVERY.search(words)
    every = pace and (pace["unit"] or pace["pace"]).lower().replace("dai", "day")
    fitting = next((unit for unit in ("week", "month") if days <= 1.5 * DAYS[unit]), "quarter")
    return Outcome(events, key, stamp, what, days, options.every or every or fitting)


def own_link(found: Gathered, outcome: Outcome) -> tuple[str, ...]:
    """Return the links from the made table to its events, through their parent if any."""
    own = f"{outcome.events}.{outcome.key}"
    parents = [end for start, end in _links(found) if start == own]
    if not parents:
        return (f"{own} -> main.{outcome.key}",)
    return f"main.{outcome.key} -> {parents[0]}", f"{own} -> {parents[0]}"


def _links(found: Gathered) -> list[tuple[str, str]]:
    declared = [
        (f"{t}.{c[0]}", f"{p}.{k[0]}") for t, c, p, k in found.foreign_keys if len(c) == len(k) == 1
    ]
    proposed = proposed_links(found.frames, None)
    return [*declared, *((f"{k.table}.{k.column}", f"{k.parent}.{k.key}") for k in proposed)]


def _keys(found: Gathered, events: str, starts: Collection[str]) -> list[str]:
    """Return the columns by which a table's rows belong to somebody."""
    frame = found.frames[events]
    names = [n for n in frame if f"{events}.{n}" in starts or is_key_name(n)]
    return [name for name in names if not frame[name].is_unique]


def _what(words: str, frame: pd.DataFrame) -> str:
    what = next((w for w, cue in OUTCOME_WORDS.items() if re.search(cue, words, re.I)), "any")
    if what != "sum":
        return what
    numbers = [name for name in frame.select_dtypes("number") if not is_key_name(name)]
    return _one(_named(words, numbers) or numbers, "outcome", "column to add up", frame)


def _named(words: str, names: Any) -> list[str]:
    """Return the names that the words hold, singular or plural, in the words' order."""
    said = [stem_of(word) for word in re.findall(r"\w+", words)]
    said = [
        *said,
        *(
            a + stem_of(b)
            for a, b in zip(re.findall(r"\w+", words.lower()), said[1:], strict=False)
        ),
    ]
    found = [name for name in names if stem_of(name) and stem_of(name) in said]
    return sorted(found, key=lambda name: said.index(stem_of(name)))


def _one(choices: Sequence[str], option: str, what: str, every: Any) -> str:
    if len(choices) != 1:
        raise DSAgentError(f"Which {what} is meant? Give --{option}: {listed(choices or every)}.")
    return choices[0]
