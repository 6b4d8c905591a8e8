"""The user's names and values as text. What is shortened still differs from its neighbours."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd

MISSING = "(missing)"
# A number with more digits than TYPED was computed, and is shown with USUAL of them.
TYPED_DIGITS, USUAL_DIGITS, ALL_DIGITS = 10, 5, 17
LONGEST_VALUE = 100


def shown(value: Any, digits: int = USUAL_DIGITS) -> str:
    """Write a name or value in full, on one line. A number may be a code, so it gets no commas."""
    if pd.isna(value) is True:
        return MISSING
    if isinstance(value, np.datetime64 | pd.Timestamp):
        text = str(pd.Timestamp(value).tz_localize(None))
        return text.removesuffix(":00").removesuffix(" 00:00")
    if isinstance(value, float | np.floating):
        return _number(float(str(value)), digits)
    return "".join(char if char.isprintable() else " " for char in spaced(str(value)))


def brief(value: Any) -> str:
    """Write one row's value, which may be a page of text."""
    return _cut(shown(value), LONGEST_VALUE)


def labels(values: Iterable[Any], longest: int = LONGEST_VALUE) -> list[str]:
    """Write values that are seen together, so that those that differ look different."""
    values = list(values)
    for digits in range(USUAL_DIGITS, ALL_DIGITS + 1):
        texts = [shown(value, digits) for value in values]
        if not _clashes(values, texts):
            break
    clashes = _clashes(values, texts)  # what is left differs in type or in white space
    texts = [_exactly(v) if _look(t) in clashes else t for v, t in zip(values, texts, strict=True)]
    short = _shortened(sorted(set(texts)), longest)
    return [short[text] for text in texts]


def amount(value: float, digits: int = 3) -> str:
    """Write a figure as people say it: whole from 100 on, else to three digits."""
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e15 else f"{value:,.{digits}g}"


def amounts(*values: float) -> list[str]:
    """Write figures that are read together, with the digits that it takes to tell them apart."""
    for digits in range(3, TYPED_DIGITS):
        texts = [amount(value, digits) for value in values]
        if len(set(texts)) == len({amount(value, TYPED_DIGITS) for value in values}):
            break
    return texts


def _number(value: float, digits: int) -> str:
    if not 1e-6 <= abs(value) < 1e16:
        return f"{value:z.{digits}g}"
    if math.isclose(value, float(f"{value:.{TYPED_DIGITS}g}"), rel_tol=1e-15):
        digits = max(digits, TYPED_DIGITS)
    digits = max(digits, len(f"{abs(value):.0f}"))
    return np.format_float_positional(value, digits, fractional=False, trim="-")


def _exactly(value: Any) -> str:
    return spaced(repr(value))


def spaced(text: str) -> str:
    """Mark repeated spaces inside a text, which a page would show as one."""
    return re.sub(r"(?<=\S ) +(?=\S)", lambda spaces: "␣" * len(spaces[0]), text)


def _look(text: str) -> str:
    return " ".join(text.split())


def _clashes(values: list[Any], texts: list[str]) -> set[str]:
    pairs = {(_look(text), repr(value)) for value, text in zip(values, texts, strict=True)}
    return {text for text, count in Counter(text for text, _ in pairs).items() if count > 1}


def _shortened(texts: list[str], longest: int) -> dict[str, str]:
    """Keep both ends; where that is not enough, the part that differs; at last, everything."""
    short = {text: _cut(text, longest) for text in texts}
    for group in _alike(short):
        parting = sum(
            1 for _ in takewhile(lambda chars: len(set(chars)) == 1, zip(*group, strict=False))
        )
        start = max(group[0].rfind(" ", 0, parting) + 1, parting - longest // 4)
        for text in group:
            head, rest = text[: min(longest // 3, start)], text[start:]
            short[text] = f"{head}…{_cut(rest, longest - len(head) - 1)}"
    return short | {text: text for group in _alike(short) for text in group}


def _alike(short: dict[str, str]) -> list[list[str]]:
    groups: dict[str, list[str]] = {}
    for text, label in short.items():
        groups.setdefault(label, []).append(text)
    return [group for group in groups.values() if len(group) > 1]


def _cut(text: str, longest: int) -> str:
    """Drop the middle, and with it the stumps of short words."""
    if len(text) <= longest:
        return text
    head, tail = text[: longest - longest // 3 - 1], text[-(longest // 3) :]
    return re.sub(r" \S{1,5}$", " ", head) + "…" + re.sub(r"^\S{1,3} ", " ", tail)
