"""Decide how each column is read: the statements that every preprocess cell starts with."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from jupyter_dsagent.planners.recipes.naming import new_suffix
from jupyter_dsagent.planners.recipes.recipe import Context
from jupyter_dsagent.planners.recipes.rendering import Code, literal
from jupyter_dsagent.runtime.parsing import number_forms
from jupyter_dsagent.runtime.parsing.date_formats import ISO
from jupyter_dsagent.runtime.parsing.number_forms import MINUS_SIGNS, NumberForm
from jupyter_dsagent.runtime.parsing.numbers import ANSWERS
from jupyter_dsagent.tables.examples import SOME_DAY, common_or_made_up, other_digits
from jupyter_dsagent.tables.profile import TOP_LEVELS, ColumnProfile, sentinel

ROWS_READ = 5_000


@dataclass(frozen=True)
class Conversion:
    """One call that a column goes through. Columns with equal conversions share a loop."""

    function: str
    arguments: str = ""  # source for those after the column
    suffix: str = ""  # the result is a new column, named with this ending


Round: TypeAlias = tuple[int, Conversion]  # with its place in the cell
LOWER = Conversion("tidy", "lower=True")


def conversions(context: Context) -> dict[str, Any]:
    """Return the values of `conversions.jinja`, and the facts that a docstring can cite."""
    columns = [c for c in context.profile.values() if c.name not in context.problem.ids]
    rounds: dict[Round, list[str]] = defaultdict(list)
    head = context.frame.head(ROWS_READ)
    for column in columns:
        for position, conversion in _convert(column, head):
            rounds[position, conversion].append(column.name)
    if dates := _dates_as_numbers(columns):
        rounds[4, Conversion("years", suffix="_in_years")] = dates
    statements = []
    used: dict[str, list[str]] = defaultdict(list)
    for (_, conversion), names in sorted(rounds.items(), key=lambda item: item[0][0]):
        suffix = conversion.suffix and new_suffix(conversion.suffix, names, context.profile)
        statements.append((names, Code(conversion.function), Code(conversion.arguments), suffix))
        used[conversion.function] += names
    return {
        "statements": statements,
        "used": dict(used),
        **_level_values([context.profile[name] for name in used.get("tidy", [])], rounds),
        "answers": _answers(context, used.get("yes_no", [])),
        **_number_values(
            {column.name: column.numbers for column in columns if column.numbers}, head
        ),
        **_date_values([column for column in columns if column.role == "date"]),
    }


def _level_values(columns: list[ColumnProfile], rounds: Iterable[Round]) -> dict[str, Any]:
    return {
        "gaps": sorted({"", *(value for column in columns for value in column.placeholders)}),
        "lowers": any(conversion == LOWER for _, conversion in rounds),
    }


def _number_values(forms: dict[str, NumberForm], head: pd.DataFrame) -> dict[str, Any]:
    minus = {MINUS_SIGNS[sign] for form in forms.values() for sign in form.minus}
    dotted = any(form.clock and ":" not in form.example for form in forms.values())
    return {
        "typed": [f'{name} ("{other_digits(form.example)}")' for name, form in forms.items()],
        "words": [name for name, form in forms.items() if form.words and not form.worded],
        "kept_words": [
            f'"{common_or_made_up(form.words[0], head[name])}" in {name}'
            for name, form in forms.items()
            if form.worded
        ],
        "marks": {decimal: _marks(forms.values(), decimal) for decimal in ".,"},
        "minus": "|".join(sorted(minus)),
        "patterns": {
            "number": number_forms.NUMBER,
            "unit": number_forms.UNIT,
            "piece": number_forms.PIECE,
            "time_of_day": number_forms.TIME_OF_DAY,
            "clock": number_forms.clock_pattern(dotted),
        },
        "reads_units": any(form.sizes and not form.compound for form in forms.values()),
    }


def _date_values(columns: list[ColumnProfile]) -> dict[str, Any]:
    return {
        "some_day": SOME_DAY,
        "ambiguous": [column for column in columns if column.dates and column.dates.rival],
        "compact_dates": any(column.storage == "number" for column in columns),
    }


def _dates_as_numbers(columns: list[ColumnProfile]) -> list[str]:
    """Leave out a date that orders the rows, by which trees memorise days that never return."""
    is_alone = not any(column.role in ("number", "category") for column in columns)
    return [c.name for c in columns if c.role == "date" and (is_alone or not c.order)]


def _convert(column: ColumnProfile, head: pd.DataFrame) -> Iterator[Round]:
    if column.role == "date":
        if column.dates:
            # New rows may come with real dates, which reach the cell in ISO spelling.
            spellings = dict.fromkeys([*column.dates.formats, ISO])
            yield 3, Conversion("date", ", ".join(map(literal, spellings)))
    elif column.numbers:
        if column.numbers.labelled or column.numbers.worded:
            kept = "unit" if column.numbers.labelled else "word"
            yield 0, Conversion(kept, suffix=f"_{kept}")
        yield 1, _number(column.numbers)
    elif _is_yes_no(column):
        yield 0, Conversion("yes_no")
    elif column.storage == "string" and column.role == "category":
        if _differs_in_case(column, head[column.name]):
            yield 0, LOWER
        elif column.placeholders or column.padded:
            yield 0, Conversion("tidy")
    if (unknown := _sentinel(column, head)) is not None:
        yield 2, Conversion("without", literal(int(unknown) if unknown % 1 == 0 else unknown))


def _number(form: NumberForm) -> Conversion:
    sizes = literal({unit: int(size) if size % 1 == 0 else size for unit, size in form.sizes})
    if form.plain:
        return Conversion("plain_number")
    if form.clock:
        return Conversion("time_of_day" if form.halves else "clock")
    if form.compound:
        return Conversion("total", sizes)
    function = "number" if form.decimal == "." else "comma_number"
    return Conversion(function, sizes if form.sizes else "")


def _marks(forms: Iterable[NumberForm], decimal: str) -> str:
    marks = {mark for form in forms if form.decimal == decimal for mark in form.marks}
    return number_forms.marks_pattern(marks)


def _is_yes_no(column: ColumnProfile) -> bool:
    if column.storage != "string" or column.distinct > TOP_LEVELS:
        return False
    levels = {value.lower() for value, _ in column.top}
    return levels <= set(ANSWERS) and len({ANSWERS[level] for level in levels}) == 2


def _answers(context: Context, names: list[str]) -> dict[str, int]:
    seen = {value.lower() for name in names for value, _ in context.profile[name].top}
    return {word: number for word, number in ANSWERS.items() if word in {"yes", "no", *seen}}


def _differs_in_case(column: ColumnProfile, values: pd.Series) -> bool:
    """Tell "london" beside "London" from short codes, whose case may carry meaning."""
    levels = {value.strip() for value in values.dropna().unique()}
    levels = {value for value in levels if len(value) > 2 and value not in column.placeholders}
    merged = len(levels) - len({value.lower() for value in levels})
    return merged > 0.01 * len(levels) and column.length < 40


def _sentinel(column: ColumnProfile, head: pd.DataFrame) -> float | None:
    if column.role != "number":
        return None
    if column.numbers and not (column.numbers.sizes or column.numbers.clock):
        return sentinel(np.sort(column.numbers.parse(head[column.name]).dropna().to_numpy()))
    return column.sentinel
