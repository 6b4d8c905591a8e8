"""Answers, and when a recorded one still holds."""

import base64
import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from ..llm.completion import is_refusal
from ..llm.ledger import Ledger
from ..plans.guard import bound_names
from .analysis import Summaries

KEPT_PER_QUESTION = 8


@dataclass(frozen=True)
class Answer:
    question: str
    text: str
    cells: tuple[str, ...] = ()  # analysis code, one step each
    images: tuple[bytes, ...] = field(default=(), repr=False)
    replayed: bool = False  # given before, so no model was called
    remarks: tuple[str, ...] = ()  # what was withheld from the model, and what has changed since
    has_cells: bool = False  # the cell that asks has inserted them before
    summaries: Summaries = field(default_factory=dict, repr=False, compare=False)

    def __str__(self) -> str:
        return "\n\n".join([self.text, *self.cells]).strip()

    def as_note(self) -> dict[str, Any]:
        images = [base64.b64encode(image).decode() for image in self.images]
        code = "\n".join(self.cells)
        return {"question": self.question, "answer": self.text, "code": code, "images": images}


@dataclass(frozen=True)
class Recorded:
    """An answer, with hashes of all that it rests on."""

    text: str
    cells: tuple[str, ...]
    record: str
    variables: dict[str, str]
    printed: str | None = None  # None where no step was run, or where that was not recorded
    askers: tuple[str | None, ...] = ()  # the cells that have inserted its code

    def holds_for(self, record: str, variables: Mapping[str, str]) -> bool:
        return (self.record, self.variables) == (record, without_made(variables, self.cells))

    def suits(self, question: str, variables: Mapping[str, str]) -> bool:
        """Whether this may be the same notebook, with other cells run above it."""
        now, then = without_made(variables, self.cells), self.variables
        words = set(re.findall(r"\w+", " ".join([question, self.text, *self.cells])))
        is_part = now.items() <= then.items() or then.items() <= now.items()
        return is_part and not words & (now.keys() ^ then.keys())


class Answers:
    """Those recorded for one question. Notebooks that share a folder may each have their own."""

    def __init__(self, ledger: Ledger, key: str) -> None:
        self._ledger, self._key = ledger, key
        self.all = [Recorded(**each) for each in ledger.recall(f"answers-{key}") or ()]

    def first_format(self) -> tuple[str, Recorded] | None:
        """An answer as release 0.1.0 kept it, under one hash of the record and the tables."""
        state, kept = self._ledger.recall(self._key) or ("", None)
        if kept is None or is_refusal(kept["text"]):
            return None
        if any(each.text == kept["text"] for each in self.all):
            return None
        return state, Recorded(kept["text"], tuple(kept["cells"]), "", {})

    def keep(self, new: Recorded, asker: str | None, instead_of: Recorded | None = None) -> None:
        new = replace(new, askers=tuple(dict.fromkeys([*new.askers, asker])))
        if new != instead_of or instead_of not in self.all:
            others = [each for each in self.all if each != instead_of]
            self.all = [new, *others][:KEPT_PER_QUESTION]
            self._ledger.remember(f"answers-{self._key}", [asdict(each) for each in self.all])


def without_made(variables: Mapping[str, Any], cells: Iterable[str]) -> dict[str, Any]:
    made = {name for cell in cells for name in bound_names(cell)}
    return {name: value for name, value in variables.items() if name not in made}
