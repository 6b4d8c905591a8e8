"""Numbers that training held as text, such as "$4.99" or "12 kg", and new ones written alike."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..parsing.number_forms import NumberForm, pieces
from ..parsing.numbers import Amount, amount, decimal_mark
from ..parsing.sizes import Span, fits_better, percent_scale, span_of
from ..parsing.units import MULTIPLES, TIMES, families_of
from .changes import Changes, oddly_shaped, shapes

CLOCK = re.compile(
    r"(?:(?P<days>\d+) days?,? |\d{4}-\d\d-\d\d[ T])?(?P<hours>\d+)(?P<colon>[:.])"
    r"(?P<minutes>\d\d(?:\.\d+)??)(?:(?P=colon)(?P<seconds>\d\d(?:\.\d+)?))? ?(?P<half>[ap]m)?",
    re.IGNORECASE,
)
CONVERTED = "are written unlike the training rows, and were converted: that one to {}."
UNREAD = (
    "do not convert to the unit or currency of the training rows, so they are treated as "
    "missing. Write them like {example!r}."
)


@dataclass(frozen=True)
class Style:
    """What stands around the digits, for one currency and unit."""

    currency: str
    unit: str
    before: str = ""
    after: str = ""


@dataclass(frozen=True)
class WrittenNumbers:
    """Values of a shape that training had pass as they are, so its rows never change."""

    form: NumberForm
    shapes: frozenset[int]
    styles: tuple[Style, ...]  # commonest first
    span: Span | None  # of the numbers that the preprocess cell reads

    @classmethod
    def of(cls, form: NumberForm, sample: Mapping[str, int], texts: list[str]) -> Self:
        styles: Counter[Style] = Counter()
        for text, rows in sample.items():
            if not form.compound and (parts := amount(text)) and parts.after != "-":
                after = text.partition(parts.digits + parts.exponent)[2].rstrip(")")
                before = re.sub("[-+−(<>=~≤≥]", "", parts.before).lstrip()
                styles[Style(parts.currency, parts.unit, before, after)] += rows
        if form.compound:
            styles.update(Style("", unit, "", unit) for unit, _ in form.sizes[::-1])
        span = span_of(np.array([form.value(text) for text in sample]))
        form = replace(form, example=re.sub("[0-9{}]", "1", form.example), words=())
        return cls(form, shapes(texts), tuple(style for style, _ in styles.most_common()), span)

    def changes(self, texts: list[str], are_numbers: bool) -> Changes:
        """With `are_numbers`, another reader has converted them, and a point is a decimal mark."""
        if not are_numbers or self.form.decimal == ".":
            texts = oddly_shaped(texts, self.shapes)
        texts = [text for text in texts if re.search("[0-9]", text)]
        amounts = {text: parts for text in texts if (parts := amount(text.strip()))}
        decimal = "." if are_numbers else self._decimal(list(amounts.values()))
        bare = [parts.number(decimal) for parts in amounts.values() if not parts.unit]
        # A spreadsheet stores 12% as 0.12.
        is_percent = bool(bare) and bool(self.styles) and self.styles[0].unit == "%"
        are_shares = is_percent and fits_better(100 * np.array(bare), bare, self.span)
        changes, unread = Changes(), UNREAD.format(example=self.form.example)
        for text in texts:
            if self.form.clock:
                spelling, assumed = self._clock(text.strip()), True
            elif (parts := amounts.get(text)) is None:
                spelling, assumed = self._in_units(self._pieces(text.strip())), True
            elif is_percent and not parts.unit:
                number = parts.number(decimal) * (100 if are_shares else 1)
                spelling = self._written(number, self.styles[0])
                assumed = are_shares or max(map(abs, bare)) <= 1
            else:
                spelling, assumed = self._amount(parts, decimal)
                assumed |= (
                    not are_numbers and "," in (decimal, self.form.decimal) and parts.doubtful
                )
            changes.add(text, spelling, unread if spelling is None else CONVERTED * assumed)
        return changes

    def _decimal(self, amounts: list[Amount]) -> str:
        return decimal_mark(amounts, self.form.decimal, None if self.form.sizes else self.span)

    def _amount(self, parts: Amount, decimal: str) -> tuple[str | None, bool]:
        """Return the training's spelling of an amount, and whether its unit was converted."""
        number, bound = parts.number(decimal), "".join(re.findall("[<>≤≥]", parts.before))
        currencies = {style.currency for style in self.styles} - {""}
        unit = parts.unit.removesuffix("s") or parts.unit
        styles = sorted(self.styles, key=lambda style: style.currency != parts.currency)
        is_foreign = parts.currency and currencies and parts.currency not in currencies
        same = [] if is_foreign else [s for s in styles if s.unit in (parts.unit, unit, f"{unit}s")]
        if same:
            style = min(same, key=lambda style: style.unit != parts.unit)
            return bound * self.form.labelled + self._written(number, style), False
        if self.form.labelled:  # the cell gives the unit a column of its own
            own = Style("", "", parts.currency, f" {parts.after.strip('-)')}".rstrip())
            return bound + self._written(number, own), False
        if is_foreign:
            return None, False
        if not parts.unit and not self.form.sizes:
            return self._written(number, self.styles[0]), False
        if parts.unit == "%" and not currencies and not any(style.unit for style in styles):
            return self._written(number * percent_scale(self.span), self.styles[0]), True
        return self._in_units([(number, parts.unit)]), True

    def _pieces(self, text: str) -> list[tuple[float, str]]:
        if not (clock := CLOCK.fullmatch(text)):
            return [(float(number), unit) for number, unit in pieces(text)]
        return [(_seconds(clock), "s")]

    def _in_units(self, quantities: list[tuple[float, str]]) -> str | None:
        units = [unit for _, unit in quantities]
        for style in self.styles if units else ():
            for family in families_of([*units, style.unit, *dict(self.form.sizes)]):
                # "5 m" among plain numbers could as well be metres.
                if family is not MULTIPLES or style.currency or self.form.sizes or units == ["k"]:
                    total = sum(number * family[unit] for number, unit in quantities)
                    return self._written(total / family[style.unit], style)
        return None

    def _clock(self, text: str) -> str | None:
        parts, clock = self._pieces(text), CLOCK.fullmatch(text)
        if not parts or any(unit not in TIMES for _, unit in parts):
            return None
        seconds = sum(number * TIMES[unit] for number, unit in parts)
        # The cell reads 18:30 as minutes and seconds, and a spreadsheet makes it 18:30:00.
        is_short, was_short = clock is not None and not clock["seconds"], self.form.clock == 2
        usual, other = seconds, seconds / 60
        if was_short and (is_short or seconds % 60 == 0):
            usual, other = other, usual
        is_other = (
            is_short != was_short
            and not self.form.halves
            and fits_better([other], [usual], self.span)
        )
        minutes, rest = divmod(other if is_other else usual, 60)
        if self.form.halves:
            half = "AM" if minutes < 720 else "PM"
            return f"{(minutes // 60 - 1) % 12 + 1:02.0f}:{minutes % 60:02.0f}:{rest:02.0f} {half}"
        fields = [f"{field:02.0f}" for field in ((minutes,) if was_short else divmod(minutes, 60))]
        colon = ":" if ":" in self.form.example else "."
        return colon.join([*fields, f"{rest:06.3f}".removesuffix(".000")])

    def _written(self, number: float, style: Style) -> str:
        digits = np.format_float_positional(float(f"{abs(number):.15g}"), trim="-")
        if Amount("", digits, "", "").doubtful:
            digits += "0"  # so that 7.155 cannot be taken for 7155 when it is read again
        digits = digits.replace(".", self.form.decimal)
        return f"{'-' * (number < 0)}{style.before}{digits}{style.after}"


def _seconds(clock: re.Match[str]) -> float:
    days, hours, minutes, seconds = (
        float(clock[name] or 0) for name in ("days", "hours", "minutes", "seconds")
    )
    if half := clock["half"]:
        hours = hours % 12 + 12 * (half.lower() == "pm")
    return ((days * 24 + hours) * 60 + minutes) * 60 + seconds
