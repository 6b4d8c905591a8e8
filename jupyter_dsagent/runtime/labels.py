"""Targets as people type them: " Yes" and "yes" are one class, and "$4.99" is a number."""

import re

import numpy as np
import pandas as pd

from .coercion import plain_values, spell, to_numbers, type_of
from .errors import DSAgentError, listed
from .parsing import gaps
from .parsing.characters import composed, narrow
from .parsing.numbers import amount, shown_marks

# A target is known to be a number, so any sign or code before it is its currency.
CURRENCY = re.compile(r"^([-−(]?)([^\w\s.,+−(-]|[A-Z]{3}(?= ))")
LONGEST_UNIT = 8


def clean_targets(y: pd.DataFrame, classification: bool) -> pd.DataFrame:
    """Return the target columns as labels or floats, with NaN where a row has none."""
    clean = clean_labels if classification else clean_numbers
    return pd.DataFrame(
        {name: clean(column.reset_index(drop=True)) for name, column in y.items()}
    ).set_axis(y.index)


def clean_labels(column: pd.Series) -> pd.Series:
    """Give labels that differ only in padding or case the spelling that most rows use."""
    values = plain_values(column)
    if type_of(values) == "number":
        return values.mask(values.isin([np.inf, -np.inf]))
    if type_of(values) != "text":
        return values
    codes, labels = _factorized(values)
    counts = np.bincount(codes[codes >= 0], minlength=len(labels))
    texts = [composed(spell(label)).strip() for label in labels]
    # Single letters such as "a" and "A" are often codes for different things.
    fold = str.casefold if len(texts) <= 8 or any(len(text) > 1 for text in texts) else str
    usual: dict[str, object] = {}
    for position in np.argsort(-counts, kind="stable"):
        usual.setdefault(fold(texts[position]), texts[position])
    if len(usual) == len(labels) and set(map(type, labels)) in ({str}, {pd.Interval}):
        usual = {fold(text): label for text, label in zip(texts, labels, strict=True)}
    merged = [
        np.nan if text.casefold() in gaps.AMONG_LABELS else usual[fold(text)] for text in texts
    ]
    if merged == labels:
        return values
    by_code = np.array([*merged, np.nan], dtype=object)
    return pd.Series(by_code[codes], values.index, name=values.name)


def clean_numbers(column: pd.Series) -> pd.Series:
    """Read a target as floats, without its currency sign, unit and thousands separators."""
    values = plain_values(column)
    found = type_of(values)
    if found in ("datetime", "duration"):
        raise DSAgentError(
            f"The target {column.name!r} holds {found}s. Convert it to a number first, such as "
            "days from a start: (end - start).dt.days."
        )
    if found != "text":
        return to_numbers(values, str(column.name))
    codes, labels = _factorized(values)
    texts = pd.Series([narrow(spell(label)).strip() for label in labels], dtype=object)
    numbers = _amounts(texts[~texts.str.casefold().isin(gaps.AMONG_NUMBERS)], column.name)
    by_code = np.append(numbers.reindex(texts.index).to_numpy(dtype=float), np.nan)
    return to_numbers(pd.Series(by_code[codes], values.index), str(column.name))


def _factorized(values: pd.Series) -> tuple[np.ndarray, list[object]]:
    try:
        codes, labels = pd.factorize(values)
    except TypeError as error:
        raise DSAgentError(
            f"The target {values.name!r} holds lists or other collections. Give each label a "
            "column of 0 and 1, and name them all as targets."
        ) from error
    return codes, labels.tolist()


def _amounts(texts: pd.Series, name: object) -> pd.Series:
    plain = pd.to_numeric(texts, errors="coerce")
    if plain.notna().all():
        return plain
    amounts, units = {}, set()
    for position, text in texts.items():
        prefix = CURRENCY.match(text)
        parts = amount(CURRENCY.sub(r"\1", text))
        if parts and len(parts.unit) <= LONGEST_UNIT:
            amounts[position] = parts
            units.add((prefix[2] if prefix else parts.currency).casefold() + parts.unit)
    if (unread := texts.drop(list(amounts))).size:
        raise DSAgentError(
            f"The target {name!r} should be a number, but holds {listed(unread.head(3))}. "
            "Correct or blank those values, or use --kind multiclass if they are classes."
        )
    # Beside "5k", a bare 700 is on another scale; beside "$5", it is not.
    if len(units - {""}) > 1 or (len(units) > 1 and units & {"k", "m", "b", "bn", "%"}):
        raise DSAgentError(
            f"The target {name!r} mixes the units {listed(sorted(units))}. Convert it to one unit."
        )
    if len(marks := shown_marks(amounts.values())) > 1:
        ways = {parts.marks: texts[position] for position, parts in amounts.items()}
        raise DSAgentError(
            f"The target {name!r} uses points and commas in more than one way, as in "
            f"{listed([ways['.'], ways[',']])}. Convert it to numbers first."
        )
    decimal = next(iter(marks), ".")
    return pd.Series({position: parts.number(decimal) for position, parts in amounts.items()})
