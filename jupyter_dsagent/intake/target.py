"""Find the target, where no flag names it."""

import os
from pathlib import Path
from typing import Any

import pandas as pd

from ..runtime.errors import DSAgentError, listed
from ..runtime.reading.files import FORMATS, check_file
from ..runtime.reading.workbook import rival_headings
from ..settings import Options
from ..tables.competition import Source
from ..task.findings import flag
from .words import target_candidates

USUAL_TARGETS = ("target", "label", "y")
ASKS_YES_OR_NO = ("whether", "who", "which", "if", "will")


def target_of(source: Source, words: str) -> tuple[str, ...]:
    columns = list(source.frame.columns)
    withheld = source.competition.targets if source.competition else ()
    found, is_list = target_candidates(words, columns)
    if withheld and (not found or set(found) & set(withheld)) and not is_list:
        chosen = [name for name in found if name in withheld]
        return tuple(chosen) if len(found) == 1 else withheld
    if len(found) > 1 and not is_list:
        found = _likeliest(source.frame[found], words)
    found = found or [name for name in columns if name.strip().casefold() in USUAL_TARGETS]
    if len(found) == 1 or is_list:
        return tuple(found)
    if found:
        raise DSAgentError(
            f"Which column is the target: {listed(found)}? Say so: {flag('target', found[0])}."
        )
    cause = "The words name no column to predict" if words.strip() else "No target is named"
    raise DSAgentError(f"{cause}. Give `--target COL`, with one of {listed(columns)}.")


def named_on_sheets(data: Any, words: str, options: Options) -> list[str]:
    """Return the headings in a workbook that the words may ask to predict, to choose its sheet."""
    if not isinstance(data, str | os.PathLike) or options.sheet is not None or options.table:
        return []
    if not words.strip() or FORMATS.get(Path(data).suffix.lower()) != "workbook":
        return []
    check_file(path := Path(data).expanduser())
    return target_candidates(words, rival_headings(path))[0]


def _likeliest(candidates: pd.DataFrame, words: str) -> list[str]:
    """In "whether a customer will churn", the answer is the column of two values."""
    counts = candidates.astype(str).nunique()
    if set(words.casefold().split()) & set(ASKS_YES_OR_NO) and (counts == 2).any():
        return list(counts.index[counts == 2])
    texts = candidates.select_dtypes(exclude="number")
    names = {name for name in texts if counts[name] == len(candidates)}
    return [name for name in counts.index if name not in names] or list(counts.index)
