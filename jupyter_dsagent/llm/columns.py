"""Describe a table's columns for a prompt, within what `--share` allows."""

import math
import re
import unicodedata
import warnings
from collections.abc import Callable, Collection, Sequence

import numpy as np
import pandas as pd
from pandas.api import types

from .prompt import Elastic, estimate_tokens, leading

COMMON = 10  # rows that must hold a value before it may be shown
SAMPLE_ROWS = 5_000
LEAST_FOR_QUANTILES = 30
LEVELS_SHOWN = 8
FORMATS_SHOWN = 3
ROWS_SHOWN = 4
LONGEST_VALUE = 40
PROSE_WORDS = 6
DETAILED_SHARE = 0.6  # of the room, where names alone must do for the other columns
_LEGEND = (
    "Numbers show their 5th/50th/95th percentiles, and r is a rank correlation with the target. "
    "In a format, A is a run of letters and 9 a run of digits. Rare values are withheld. "
    "Models never see an id, but plans may derive columns from one."
)
LEGENDS = {"schema": "Values are withheld.", "stats": _LEGEND, "rows": _LEGEND}


def describe(
    frame: pd.DataFrame,
    share: str,
    *,
    ids: Collection[str] = (),
    y: np.ndarray | None = None,
    focus: Sequence[str] = (),
) -> Elastic:
    """A line per column where that fits, else lines for the most telling and names for the rest.

    `y` is a numeric target. With `focus`, only those columns get a line.
    """
    positions = np.sort(np.random.default_rng(0).permutation(len(frame))[:SAMPLE_ROWS])
    sample = frame.iloc[positions].reset_index(drop=True)
    columns = {name: comparable(column) for name, column in sample.items()}
    links = _links(columns, y[positions]) if y is not None and share != "schema" else {}
    # Text comes first, since it hides more from a model than numbers do.
    order = sorted(
        columns, key=lambda n: -abs(links.get(n, float(kind_of(columns[n]) != "number")))
    )
    wanted = [name for name in focus if name in columns] or order
    lines: dict[object, str] = {}

    def line(name: str) -> str:
        if name not in lines:
            lines[name] = _line(columns[name], share, name in ids, links.get(name))
        return lines[name]

    def within(tokens: int) -> str:
        shown = _fitting(wanted, line, tokens)
        if len(shown) < len(columns):
            shown = _fitting(wanted, line, int(tokens * DETAILED_SHARE))
        text = "\n".join(line(name) for name in columns if name in shown)
        if others := [column for name, column in columns.items() if name not in shown]:
            names = leading(_names(others), "; ")(tokens - estimate_tokens(text) - 10)
            text += f"\n{'Other columns' if shown else 'Columns'}: {names}"
        return text.strip()

    return within


def example_rows(frame: pd.DataFrame, share: str) -> Elastic:
    """The first rows, under `--share rows` alone."""
    head = frame.iloc[: ROWS_SHOWN if share == "rows" else 0, :30]
    return leading(
        [
            ", ".join(f"{_short(name)}={_short(value)}" for name, value in row.items())
            for row in head.to_dict("records")
        ]
    )


def mask(text: str) -> str:
    """A string's format: `A` for a run of letters and `9` for a run of digits."""
    symbols = (
        "9" if c.isnumeric() else c if c.isascii() or unicodedata.category(c) == "Sc" else "A"
        for c in text[:200]
    )
    return re.sub(r"9+", "9", re.sub(r"[A-Za-z]+", "A", "".join(symbols)))[:LONGEST_VALUE]


def kind_of(column: pd.Series) -> str:
    if types.is_bool_dtype(column):
        return "boolean"
    if types.is_numeric_dtype(column):
        return "number"
    return "datetime" if types.is_datetime64_any_dtype(column) else "text"


def comparable(column: pd.Series) -> pd.Series:
    """Numbers as floats and all else but dates as strings, whatever the user's dtype."""
    kind = kind_of(column)
    if kind == "number" and not types.is_complex_dtype(column):
        return column.astype(float).replace([np.inf, -np.inf], np.nan)
    if kind in ("datetime", "boolean"):
        return column
    return column.astype(object).map(str, na_action="ignore").astype(object)


def _fitting(names: Sequence[str], line: Callable[[str], str], tokens: int) -> set[str]:
    shown = set()
    for name in names:
        tokens -= estimate_tokens(line(name)) + 1
        if tokens < 0:
            break
        shown.add(name)
    return shown


def _links(columns: dict[str, pd.Series], y: np.ndarray) -> dict[str, float]:
    numbers = pd.DataFrame({n: c for n, c in columns.items() if kind_of(c) == "number"})
    with warnings.catch_warnings(action="ignore"):  # constant columns have no correlation
        return numbers.rank().corrwith(pd.Series(y).rank()).dropna().to_dict()


def _names(columns: list[pd.Series]) -> list[str]:
    """Names with their kinds. A numbered series of names is cut to its ends."""
    series: dict[tuple[str, str], list[object]] = {}
    for column in columns:
        pattern = re.sub(r"\d+", "#", str(column.name))
        series.setdefault((pattern, kind_of(column)), []).append(column.name)
    entries = []
    for (_, kind), names in series.items():
        suffix = "" if kind == "number" else f" ({kind})"
        if len(names) > 4:
            entries.append(f"{len(names)} named like {names[0]!r} to {names[-1]!r}{suffix}")
        else:
            entries += [f"{name!r}{suffix}" for name in names]
    return entries


def _line(column: pd.Series, share: str, is_id: bool, link: float | None) -> str:
    kind, present = kind_of(column), column.dropna()
    facts = [f"{kind} id" if is_id else kind]
    if share != "schema":
        if len(present) < len(column):
            facts.append(f"{_percent(1 - len(present) / len(column))} missing")
        facts += _statistics(present, kind, is_id)
        if link is not None and abs(link) >= 0.05 and not is_id:
            facts.append(f"r={link:.2f}")
    return f"{column.name!r}: {', '.join(facts)}"


def _statistics(present: pd.Series, kind: str, is_id: bool) -> list[str]:
    counts = present.value_counts()
    common = counts[(counts >= max(COMMON, len(present) / 100)) & (not is_id)].head(LEVELS_SHOWN)
    levels = [f"{_short(value)} {_percent(n / len(present))}" for value, n in common.items()]
    distinct = f"{len(counts)} distinct"
    if kind == "text":
        mostly_shown = common.sum() >= 0.9 * len(present)
        rest = present[~present.isin(common.index)]
        return [distinct, *levels, *([] if mostly_shown else [_formats(rest)])]
    if len(counts) <= 4 or is_id or len(present) < LEAST_FOR_QUANTILES:
        return [distinct, *levels]
    # Never the extremes: each is one row's own value.
    low, middle, high = present.quantile([0.05, 0.5, 0.95])
    if kind == "datetime":
        timed = (present.dt.hour != 0).any()
        return [f"mostly {low.year} to {high.year}", *(["with times of day"] if timed else [])]
    spread = _spread(low, middle, high)
    spike = levels[:1] if len(counts) > 30 and counts.iloc[0] > len(present) / 10 else []
    return [*([distinct] if len(counts) <= 30 else []), spread, *(f"exactly {s}" for s in spike)]


def _spread(low: float, middle: float, high: float) -> str:
    """Keep three digits, or two of the range where that is narrow, as it is for years."""
    narrowness = max(abs(low), abs(high)) / (high - low) if 0 < high - low < math.inf else 1
    digits = max(3, 2 + int(math.log10(narrowness)))
    rounded = (float(f"{value:.{digits}g}") for value in (low, middle, high))
    return "/".join(f"{value:.{max(digits, 6)}g}" for value in rounded)


def _formats(values: pd.Series) -> str:
    words = values.map(lambda text: len(text.split())).mean()
    if words > PROSE_WORDS:
        return f"prose of about {words:.0f} words"
    shares = values.map(mask).value_counts(normalize=True).head(FORMATS_SHOWN)
    return "formats " + " ".join(f"{form!r} {_percent(share)}" for form, share in shares.items())


def _percent(share: float) -> str:
    return "<1%" if share < 0.005 else f"{share:.0%}"


def _short(value: object) -> str:
    if isinstance(value, float):
        return f"{value:g}"
    return repr(value[:LONGEST_VALUE]) if isinstance(value, str) else str(value)[:LONGEST_VALUE]
