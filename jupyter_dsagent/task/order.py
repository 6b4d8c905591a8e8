"""The order of an ordinal target's classes: as given, or where the labels leave no doubt."""

import re
from collections.abc import Sequence
from typing import Any

import pandas as pd

from ..runtime.coercion import spell
from ..runtime.errors import DSAgentError, listed
from ..runtime.labels import clean_labels
from ..runtime.problem import sorted_labels

SCALES = (
    "none, very low, low, medium, mid, middle, moderate, high, very high",
    "none, mild, moderate, severe, critical",
    "small, medium, large",
    "very bad, very poor, bad, poor, fair, average, good, very good, excellent",
    "strongly disagree, disagree, neutral, agree, strongly agree",
    "never, rarely, sometimes, often, always",
    "negative, neutral, positive",
)


def class_order(column: pd.Series, given: Sequence[Any]) -> tuple[Any, ...]:
    """Return the classes from lowest to highest, spelled as the column spells them."""
    labels = sorted_labels(clean_labels(column))
    if not (given := given or evident_order(column)):
        raise DSAgentError(
            f"The classes of {column.name!r} have no evident order: {listed(labels)}. List them "
            "from lowest to highest, with `--order` for each, or as `order=[...]`."
        )
    if len(given) == 1:
        given = re.split(r"\s*[,<]\s*", str(given[0]))
    are_numbers = not any(isinstance(label, str) for label in labels)
    known = {_plain(label, are_numbers): label for label in labels}
    order = tuple(
        name if name in labels else known.get(_plain(name, are_numbers), name) for name in given
    )
    # As the column has them, where 3 was typed for 3.0.
    order = tuple(labels[labels.index(name)] if name in labels else name for name in order)
    if left_out := [label for label in labels if label not in order]:
        raise DSAgentError(
            f"`order` lacks {listed(left_out)}, which {column.name!r} holds. List every class, "
            "from lowest to highest."
        )
    if twice := [label for label in labels if order.count(label) > 1]:
        raise DSAgentError(f"`order` lists {listed(twice)} twice. Give each class one place.")
    return tuple(label if label in labels else _like(label, labels[0]) for label in order)


def evident_order(column: pd.Series) -> tuple[Any, ...]:
    """Return the order that the column's type or labels show, or nothing."""
    if isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered:
        return tuple(column.dtype.categories.tolist())
    labels = sorted_labels(clean_labels(column))
    if not any(isinstance(label, str) for label in labels):
        return labels
    texts = {label: _plain(label, False).replace("_", " ") for label in labels}
    for scale in (scale.split(", ") for scale in SCALES):
        if set(texts.values()) <= set(scale):
            return tuple(sorted(labels, key=lambda label: scale.index(texts[label])))
    if all(len(text) == 1 for text in texts.values()):
        letters = sorted(map(ord, texts.values()))
        # A to G is a scale; L, M and H are not in the alphabet's order.
        if letters[-1] - letters[0] <= len(letters):
            return labels
    numbers = {label: re.search(r"(?:^-)?\d+(?:\.\d+)?", text) for label, text in texts.items()}
    firsts = {label: float(found[0]) for label, found in numbers.items() if found}
    if len(set(firsts.values())) == len(labels):
        return tuple(sorted(labels, key=firsts.__getitem__))
    return ()


def _plain(label: Any, is_number: bool) -> str:
    text = spell(label).strip().casefold()
    number = pd.to_numeric(text, errors="coerce") if is_number else float("nan")
    return text if pd.isna(number) else repr(float(number))


def _like(label: Any, example: Any) -> Any:
    """Give a class that no row has the type of the others."""
    if isinstance(example, str):
        return spell(label)
    if not isinstance(example, int | float):
        return label
    if pd.isna(number := pd.to_numeric(label, errors="coerce")):
        raise DSAgentError(f"`order` lists {label!r}, but the classes are numbers. Remove it.")
    return type(example)(number) if number % 1 == 0 else float(number)
