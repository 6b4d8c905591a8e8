"""All that the training rows show about how one column of text is written."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from difflib import get_close_matches
from itertools import islice
from typing import Self

import numpy as np
import pandas as pd

from ..errors import counted
from ..parsing import gaps
from ..parsing.characters import composed, narrow
from ..parsing.dates import compact_form, date_form
from ..parsing.number_forms import number_form
from .changes import replaced, sentence, size_surprises
from .dates import WrittenDates
from .levels import Levels
from .numbers import WrittenNumbers

ROWS_READ = 2_000
LONGEST_VALUE = 40


@dataclass(frozen=True)
class Spelling:
    levels: Levels
    written: WrittenNumbers | WrittenDates | None = None
    words: tuple[str, ...] = ()  # values in training that a file's reader would take for gaps
    composes: bool = True  # False where training had its accents apart throughout
    has_gaps: bool = False

    @classmethod
    def of(cls, text: pd.Series) -> Self:
        counts = text.value_counts()
        foreign = {value: composed(value) for value in counts.index.tolist() if not value.isascii()}
        apart = {value: joined for value, joined in foreign.items() if value != joined}
        composes = not apart or any(joined in foreign for joined in apart.values())
        if apart and composes:
            counts = (text := replaced(text, apart)).value_counts()
        values = counts.index.tolist()
        written = _written(text, values)
        if written:
            counts = counts[[not re.search(r"\d", value) for value in values]]
        levels = Levels.of(counts)
        return cls(
            Levels(levels.names) if written else levels,
            written,
            tuple(sorted(gaps.WRITTEN.intersection(values))),
            composes,
            text.hasnans,
        )

    @classmethod
    def compact(cls, numbers: np.ndarray) -> Self | None:
        """Return the spelling of numbers that are dates, such as 20240304."""
        if not (form := compact_form(numbers)):
            return None
        return cls(Levels(), WrittenDates.of(form, {form.example: 1}, [form.example]))

    def without_levels(self) -> Self:
        return replace(self, levels=Levels(case=self.levels.case))

    def apply(self, text: pd.Series, name: str, are_numbers: bool) -> pd.Series:
        """Write values as training wrote them. Its own rows keep theirs, Unicode forms aside."""
        values = _distinct(text)
        plain: dict[str, str | None] = {v: self._plain(v) for v in values if not v.isascii()}
        plain |= dict.fromkeys(gaps.WRITTEN.intersection(values).difference(self.words))
        if (tidy := replaced(text, plain)) is not text:
            text, values = tidy, _distinct(tidy)
        if self.written:
            text = self.written.changes(values, are_numbers).apply(text, name)
            values = [value for value in values if not re.search("[0-9]", value)]
        return self.levels.changes(values).apply(text, name)

    def surprises(self, text: pd.Series, name: str) -> Iterator[str]:
        """Yield sentences on what rewritten values hold that training did not."""
        if self.levels.complete and (unseen := self.levels.unseen(_distinct(text))):
            names = {name.casefold(): name for name in islice(self.levels.names, 1_000)}
            near = get_close_matches(unseen[0].casefold(), names, n=1, cutoff=0.75)
            hint = f" Did you mean {names[near[0]]!r}?" if near else ""
            yield sentence(name, text, unseen, f"were not seen in training.{hint}")
        if isinstance(self.written, WrittenNumbers):
            numbers = [self.written.form.value(value) for value in _distinct(text.iloc[:100])]
            yield from size_surprises(name, numbers, self.written.span)
        lost = [word for word in gaps.LOST_BY_PANDAS if word in self.levels.names]
        if lost and not self.has_gaps and text.hasnans:
            yield (
                f"{name!r} is empty in {counted(text.isna().sum(), 'row')}. Training had no gaps "
                f"there, but had the level {lost[0]!r}, which pandas reads as one. If that "
                "happened, read the file with read_table or with keep_default_na=False."
            )

    def _plain(self, value: str) -> str:
        value = composed(value) if self.composes else value
        return narrow(value) if self.written and re.search(r"\d", value) else value


def _distinct(text: pd.Series) -> list[str]:
    return [value for value in text.unique().tolist() if isinstance(value, str)]


def _written(text: pd.Series, values: list[str]) -> WrittenNumbers | WrittenDates | None:
    rows = text.iloc[:: len(text) // ROWS_READ + 1].dropna().tolist()
    if not rows or sum(map(len, rows)) >= LONGEST_VALUE * len(rows):
        return None
    sample = Counter(narrow(value).strip() for value in rows)
    for placeholder in gaps.placeholders_among(sample):
        del sample[placeholder]
    if not any(re.search("[0-9]", value) for value in sample):
        return None
    if dates := date_form(sample):
        return WrittenDates.of(dates, sample, list(map(narrow, values)))
    if numbers := number_form(sample):
        return WrittenNumbers.of(numbers, sample, list(map(narrow, values)))
    return None
