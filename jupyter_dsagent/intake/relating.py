"""Read links and stamps from words: "orders.customer refers to customers.id"."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

import pandas as pd

from ..runtime.related.links import MAIN
from ..settings import Options
from ..tables.competition import Source
from .grammar import clauses
from .words import mentions, sentences

STAMP_CUE = r"\b(?:time.?)?stamp|\bcut.?off|\bbec[oa]mes? known|\bdated by"
LINK_CUE = r"->|\bforeign key|\b(?:join|link)(?:s|ed)?\b|\b(?:refers?|points?|belongs?) to\b"
DENIAL = r"\b(?:no|not|never|without|ignore|instead)\b|n't\b"


def with_relations(options: Options, words: str, source: Source) -> Options:
    """Add what the words state plainly. A flag for the same column or table decides first."""
    if not source.tables:
        return options
    frames = {MAIN: source.frame, source.name or MAIN: source.frame, **source.tables}
    links, stamps = list(options.links), list(options.stamps)
    for text in (part for sentence in sentences(words) for part in clauses(sentence, ())):
        if re.search(DENIAL, text, re.I):
            continue
        if re.search(STAMP_CUE, text, re.I):
            stamps += _unless_given(_stamp(text, source.tables), stamps, "=")
        elif re.search(LINK_CUE, text, re.I):
            links += _unless_given(_link(text, frames), links, "->")
    return replace(options, links=tuple(links), stamps=tuple(stamps))


def is_stated(text: str, links: tuple[str, ...], stamps: tuple[tuple[str, str], ...]) -> bool:
    """Whether a clause names all the parts of one of a task's links or stamps."""
    if re.search(DENIAL, text, re.I):
        return False
    named: list[tuple[str, ...]] = [*stamps]
    if not re.search(STAMP_CUE, text, re.I):
        named = [tuple(name for name in re.split(r" -> |\.", k) if name != MAIN) for k in links]
    return any(all(mentions(text, [name]) for name in names) for names in named)


def _unless_given(found: Iterator[str], given: list[str], mark: str) -> list[str]:
    taken = {each.partition(mark)[0].strip() for each in given}
    return [each for each in found if each.partition(mark)[0].strip() not in taken]


def _dotted(text: str, frames: Mapping[str, pd.DataFrame]) -> list[tuple[str, str]]:
    """Return each `table.column` of the text, in its order."""
    places = {
        match.start(): (table, name)
        for table, frame in frames.items()
        for name in sorted(frame, key=len)
        for match in re.finditer(rf"(?<![\w.]){re.escape(f'{table}.{name}')}(?!\w)", text, re.I)
    }
    return [places[start] for start in sorted(places)]


def _stamp(text: str, tables: Mapping[str, pd.DataFrame]) -> Iterator[str]:
    pairs = _dotted(text, tables)
    if not pairs and len(named := mentions(text, tables)) == 1:
        rest = re.sub(rf"{STAMP_CUE}|\b{re.escape(named[0])}\b", " ", text, count=2, flags=re.I)
        columns = mentions(rest, tables[named[0]])
        pairs = [(named[0], columns[0])] if len(columns) == 1 else []
    yield from (f"{table}={name}" for table, name in pairs)


def _link(text: str, frames: Mapping[str, pd.DataFrame]) -> Iterator[str]:
    ends = _dotted(text, frames)
    tables, _, key = text.partition(" on ")
    if not ends and len(named := mentions(tables, frames)) == 2:  # "Join orders to shops on code"
        ends = [(table, name) for table in named for name in mentions(key, frames[table])]
    if len(ends) == 2 and ends[0][0] != ends[1][0]:
        # "Join" has no direction. The key that is named does not repeat.
        if not re.search(r"->|\b(?:refers?|points?|belongs?) to\b", text, re.I):
            ends.sort(key=lambda end: frames[end[0]][end[1]].dropna().is_unique)
        yield " -> ".join(map(".".join, ends))
