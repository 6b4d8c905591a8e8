"""All that the training rows show about how one column of text is written."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from difflib import get_close_matches
from itertools import filterfalse, islice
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
from .levels import MOST_LEVELS, Levels
from .numbers import WrittenNumbers

ROWS_READ = 2_000
LONGEST_VALUE = 40
DIGIT = re.compile(r"\d")


@dataclass(frozen=True)
class Spelling:
    levels: Levels
    written: WrittenNumbers | WrittenDates | None = None
    words: tuple[str, ...] = ()  # values in training that a file's reader would take for gaps
    composes: bool = True  # False where training had its accents apart throughout
    has_gaps: bool = False

    @classmethod
    def of(cls, text: pd.Series) -> Self:
        has_gaps = text.hasnans
        is_vast = (
            len(text) > 2 * MOST_LEVELS and text.iloc[: 2 * MOST_LEVELS].nunique() > MOST_LEVELS
        )
        if is_vast := is_vast and _written(text, []) is None:
            text = _peculiar(text)
        counts = text.value_counts()
        values = counts.index.to_numpy(object).tolist()
        foreign = {value: composed(value) for value in _foreign(values)}
        apart = {value: joined for value, joined in foreign.items() if value != joined}
        composes = not apart or any(joined in foreign for joined in apart.values())
        if apart and composes:
            counts = (text := replaced(text, apart)).value_counts()
            values = counts.index.to_numpy(object).tolist()
        written = None if is_vast else _written(text, [*values, *map(narrow, foreign)])
        if written:
            counts = counts.loc[list(filterfalse(DIGIT.search, values))]
        levels = Levels() if is_vast else Levels.of(counts)
        return cls(
            Levels(levels.names) if written else levels,
            written,
            tuple(sorted(gaps.WRITTEN.intersection(values))),
            composes,
            has_gaps,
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
        is_free = not (self.written or self.levels.names or self.levels.case)
        values = _distinct(_peculiar(text) if is_free and len(text) > ROWS_READ else text)
        plain: dict[str, str | None] = {v: self._plain(v) for v in _foreign(values)}
        plain |= dict.fromkeys(gaps.WRITTEN.intersection(values).difference(self.words))
        if (tidy := replaced(text, plain)) is not text:
            text, values = tidy, _distinct(tidy)
        if self.written:
            text = self.written.changes(values, are_numbers).apply(text, name)
            values = list(filterfalse(DIGIT.search, values)) if self.levels.names else []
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
        return narrow(value) if self.written and DIGIT.search(value) else value


def _distinct(text: pd.Series) -> list[str]:
    values = text.unique()
    return np.asarray(values[~pd.isna(values)], dtype=object).tolist()


def _peculiar(text: pd.Series) -> pd.Series:
    """Keep all that can change in a column of ids or sentences, without a look at each value."""
    return text[text.isin(gaps.WRITTEN) | text.str.contains(r"[^\x00-\x7f]", na=False)]


def _foreign(values: list[str]) -> list[str]:
    return list(filterfalse(str.isascii, values))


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
        return WrittenDates.of(dates, sample, values)
    if numbers := number_form(sample):
        return WrittenNumbers.of(numbers, sample, values)
    return None
