"""The levels of a category, and the other ways in which each can be written."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Self

import pandas as pd

from ..parsing import gaps
from ..parsing.characters import bare, folded, narrow
from ..parsing.numbers import ANSWERS
from .changes import Changes

MOST_LEVELS = 100_000
FEW_LEVELS = 20
MOST_DISTINCT = 0.8  # of the rows; more are names or ids, which a model must not carry
MOST_SINGLE = 0.1  # of the rows; with more that are one of a kind, new levels are no news
LONGEST = 60
CASES = ("upper", "lower", "title")
MATCHED = "are spelled otherwise than in training, and were matched: that one to {}."


@dataclass(frozen=True)
class Levels:
    """The training values, commonest first. Of names, ids and sentences, only their case."""

    names: Mapping[str, None] = field(default_factory=dict, hash=False)  # an ordered set
    complete: bool = False  # new rows are not expected to bring others
    case: str = ""  # the method of `str` that changes no training value
    _indexes: list[dict[str, str]] = field(default_factory=list, compare=False, repr=False)

    @classmethod
    def of(cls, counts: pd.Series) -> Self:
        names, rows = counts.index.to_numpy(object).tolist(), counts.sum()
        joined = "\n".join(names)
        cases = [case for case in CASES if getattr(joined, case)() == joined]
        case = cases[0] if 0 < len(cases) < len(CASES) else ""
        few = len(names) <= FEW_LEVELS
        repeats = len(names) <= min(MOST_LEVELS, MOST_DISTINCT * rows)
        if not few and not (repeats and sum(map(len, names)) <= LONGEST * len(names)):
            return cls(case=case)
        complete = few or bool((counts == 1).sum() <= MOST_SINGLE * rows)
        # Full-width letters or a no-break space do not make a level of their own.
        plain = {name: narrow(name).replace("\xa0", " ") for name in names}
        kept = [name for name in names if plain[name] == name or plain[name] not in plain]
        return cls(dict.fromkeys(kept), complete, case)

    def unseen(self, texts: Iterable[str]) -> list[str]:
        return [text for text in texts if text not in self.names]

    def changes(self, texts: list[str]) -> Changes:
        changes = Changes()
        if not self.names:
            if self.case and getattr(joined := "\n".join(texts), self.case)() != joined:
                changes.to = {text: getattr(text, self.case)() for text in texts}
            return changes
        if not (unseen := self.unseen(texts)):
            return changes
        if not self._indexes:  # made at first need, since most batches hold only known levels
            by_key = self._index(_key)
            self._indexes[:] = _answers(by_key) | by_key, self._index(bare)
        by_key, by_letters = self._indexes
        for text in unseen:
            if level := by_key.get(_key(text)):
                changes.add(text, level)
            elif gaps.placeholders_among([text.strip()]):
                changes.add(text, None)
            elif level := by_letters.get(bare(text)):
                changes.add(text, level, MATCHED)
        return changes

    def _index(self, key_of: Callable[[str], str]) -> dict[str, str]:
        """Give each key its commonest level, unless training tells its levels apart."""
        alike: dict[str, list[str]] = {}
        for name in self.names:
            alike.setdefault(key_of(name), []).append(name)
        # Where "a" stands beside "A", the case of a short code means something.
        cased = any(len(k) <= 2 and len({n.strip() for n in v}) > 1 for k, v in alike.items())
        return {
            key: names[0]
            for key, names in alike.items()
            if len(set(map(folded, names))) == 1 and not (cased and len(key) <= 2)
        }


def _answers(by_key: Mapping[str, str]) -> dict[str, str]:
    """Map every word for yes and no to the training's, where it has such a pair."""
    words, meanings = list(ANSWERS), ANSWERS | {"1": 1, "0": 0}
    has_others = bool(set(by_key) - {*words, *gaps.AMONG_LEVELS})
    for yes, no in zip(words[::2], words[1::2], strict=True):
        if yes in by_key and no in by_key and not (len(yes) == 1 and has_others):
            return {word: by_key[yes if bit else no] for word, bit in meanings.items()}
    return {}


def _key(text: str) -> str:
    """Fold a level, also over what a spreadsheet does to a code: 007, 7 and 7.0."""
    text = folded(text)
    number = re.fullmatch(r"0*([0-9]+)(?:\.0+)?", text)
    return number[1] if number else text
