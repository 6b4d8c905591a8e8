"""Targets as people type them: " Yes" and "yes" are one class, and "$4.99" is a number."""

import numpy as np
import pandas as pd

from .coercion import plain_values, spell, to_numbers, type_of
from .errors import DSAgentError, listed

# "None" and "NA" can be real classes, so they are gaps only among numbers.
NO_LABEL = frozenset({"", "?", "nan", "n/a", "#n/a", "<na>", "null"})
NO_NUMBER = NO_LABEL | {"-", "--", ".", "na", "none", "missing"}
AMOUNT = (
    r"^(?P<sign>[-−(]?)(?P<before>[^\w\s.,+−-]?|[A-Z]{1,2}\$|(?:[A-Z]{3}|Rs\.?)(?= ))\s?"
    r"(?P<digits>[-+−]?(?:\d[\d.,' \u00a0\u202f]*\d|\d|\.\d+)(?:[eE][-+]?\d+)?)\+?\s?"
    r"(?P<after>[^\d.,)]{0,8})\)?$"
)
# Each spelling of a number: its pattern, and its decimal mark.
SPELLINGS = (
    (r"[-+]?(?:\d*|\d{1,3}(?:,\d{2,3})*,\d{3})(?:\.\d+)?(?:[eE][-+]?\d+)?", "."),
    (r"[-+]?(?:\d+|\d{1,3}(?:\.\d{3})+)(?:,\d+)?", ","),
)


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
    texts = [spell(label).strip() for label in labels]
    # Single letters such as "a" and "A" are often codes for different things.
    fold = str.casefold if len(texts) <= 8 or any(len(text) > 1 for text in texts) else str
    usual: dict[str, object] = {}
    for position in np.argsort(-counts, kind="stable"):
        usual.setdefault(fold(texts[position]), texts[position])
    if len(usual) == len(labels) and set(map(type, labels)) in ({str}, {pd.Interval}):
        usual = {fold(text): label for text, label in zip(texts, labels, strict=True)}
    merged = [np.nan if text.casefold() in NO_LABEL else usual[fold(text)] for text in texts]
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
    texts = pd.Series([spell(label).strip() for label in labels], dtype=object)
    numbers = _amounts(texts[~texts.str.casefold().isin(NO_NUMBER)], column.name)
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
    parts = texts.str.extract(AMOUNT)
    if (unread := texts[parts["digits"].isna()]).size:
        raise DSAgentError(
            f"The target {name!r} should be a number, but holds {listed(unread.head(3))}. "
            "Correct or blank those values, or use --kind multiclass if they are classes."
        )
    units = set((parts["before"] + parts["after"]).str.strip().str.casefold())
    # Beside "5k", a bare 700 is on another scale; beside "$5", it is not.
    if len(units - {""}) > 1 or (len(units) > 1 and units & {"k", "m", "b", "bn", "%"}):
        raise DSAgentError(
            f"The target {name!r} mixes the units {listed(sorted(units))}. Convert it to one unit."
        )
    digits = parts["digits"].str.replace(r"[' \u00a0\u202f]", "", regex=True).str.replace("−", "-")
    for pattern, mark in SPELLINGS:
        if digits.str.fullmatch(pattern).all():
            digits = digits.str.replace("," if mark == "." else ".", "").str.replace(mark, ".")
            return digits.astype(float) * np.where(parts["sign"] == "", 1, -1)
    raise DSAgentError(
        f"The target {name!r} uses points and commas in more than one way, as in "
        f"{listed(texts[digits.str.contains(',|[.].*[.]')].head(3))}. Convert it to numbers first."
    )
