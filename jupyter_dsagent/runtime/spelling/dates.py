"""Dates that training held as text or as 20240304, and new ones written alike."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import pandas as pd

from ..parsing.date_formats import ISO
from ..parsing.dates import DateForm, counted_dates, date_readings
from .changes import Changes, oddly_shaped, shapes

DAY_AND_MONTH = re.compile(r"\s*([0-9][0-9]?)([-/.])([0-9][0-9]?)\2[0-9]")
CONVERTED = "are written unlike the training dates, and were converted: that one to {}."
SWAPPED = "have the day and the month the other way round, and were converted: that one to {}."
UNCLEAR = (
    "could have the day or the month first, so they are treated as missing. Write them as "
    "YYYY-MM-DD."
)


@dataclass(frozen=True)
class WrittenDates:
    """Values of a shape that training had pass as they are, so its rows never change."""

    form: DateForm
    shapes: frozenset[int]
    year: float  # the middle of the training dates

    @classmethod
    def of(cls, form: DateForm, sample: Mapping[str, int], texts: list[str]) -> Self:
        year = form.parse(pd.Series(list(sample), dtype=object)).dt.year.median()
        return cls(replace(form, example=""), shapes(texts), float(year))

    def changes(self, texts: list[str], are_numbers: bool = False) -> Changes:
        changes, day_first = Changes(), self.form.day_first
        numbered = {found.string: found for found in map(DAY_AND_MONTH.match, texts) if found}
        swapped = self._are_swapped(list(numbered.values()))
        odd = list(
            dict.fromkeys([*oddly_shaped(texts, self.shapes), *(numbered if swapped else ())])
        )
        if not (odd := [text for text in odd if re.search("[0-9]", text)]):
            return changes
        values = pd.Series([text.strip() for text in odd], odd, dtype=object)
        are_iso = values.str.match(r"[0-9]{4}-[0-9][0-9]-[0-9][0-9]")
        if swapped:
            day_first = not day_first
        else:
            values = values[self.form.parse(values).isna() | are_iso]
        if day_first is False and any(found[2] == "." for found in numbered.values()):
            day_first = None  # those who write 03.04.2024 put the day first, and training did not
        dates, *others = date_readings(values, day_first, self.year)
        unclear = dates.ne(others[0]) & dates.notna() if others else dates.isna() & False
        dates = dates.fillna(counted_dates(pd.to_numeric(values, errors="coerce"))).dropna()
        for text, spelling in self._written(dates, numbered).items():
            if unclear[text]:
                changes.add(text, None, UNCLEAR)
            else:
                remark = SWAPPED if swapped and text in numbered else CONVERTED
                changes.add(text, spelling, "" if are_iso[text] else remark)
        return changes

    def _are_swapped(self, numbered: list[re.Match[str]]) -> bool:
        """Say whether these dates can only be read the other way round from training's."""
        if self.form.day_first is None or self.form.rival or not numbered:
            return False
        first, second = (max(int(found[group]) for found in numbered) for group in (1, 3))
        day, month = (first, second) if self.form.day_first else (second, first)
        return day <= 12 < month <= 31

    def _written(self, dates: pd.Series, numbered: Mapping[str, object]) -> pd.Series:
        """Write dates in the training's format where that loses nothing, and otherwise in ISO."""
        iso = dates.map(lambda date: date.isoformat(" ").removesuffix(" 00:00:00")).astype(object)
        if self.form.formats[0] == ISO or dates.empty:
            return iso
        usual = dates.dt.strftime(self.form.formats[0]).astype(object)
        is_exact = self.form.parse(usual) == dates
        if self.form.rival:  # the user may have turned the day and the month round in the cell
            is_exact &= dates.index.isin(list(numbered))
        return usual.where(is_exact, iso)
