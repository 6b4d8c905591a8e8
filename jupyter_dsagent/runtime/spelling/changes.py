"""What the kinds of spelling share: the shapes of known values, and the words for a change."""

import warnings
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

from ..errors import LostValues, PredictionNote
from ..parsing.sizes import Span

_DIGITS = str.maketrans("012345678", "9" * 9)


def shape(text: str) -> int:
    """Number a value by all but its digits. As a checksum, it keeps nobody's text in a model."""
    return zlib.crc32(text.translate(_DIGITS).encode(errors="replace"))


def shapes(texts: list[str]) -> frozenset[int]:
    # As one string, a million values take a tenth of the time.
    return frozenset(map(shape, set("\0".join(texts).translate(_DIGITS).split("\0"))))


def oddly_shaped(texts: list[str], known: frozenset[int]) -> list[str]:
    return [] if shapes(texts) <= known else [text for text in texts if shape(text) not in known]


@dataclass
class Changes:
    """New values of one column with their training spellings, where None is a gap."""

    to: dict[str, str | None] = field(default_factory=dict)
    told: dict[str, list[str]] = field(default_factory=dict)  # the values, by what is said of them

    def add(self, text: str, spelling: str | None, remark: str = "") -> None:
        """`remark` ends a warning, with {} for the spelling. Without one, nothing was assumed."""
        self.to[text] = spelling
        if remark and spelling != text:
            self.told.setdefault(remark, []).append(text)

    def apply(self, text: pd.Series, name: str) -> pd.Series:
        for remark, values in self.told.items():
            spelling = self.to[values[0]]
            said = sentence(name, text, values, remark.format(repr(spelling)))
            warnings.warn(said, LostValues if spelling is None else PredictionNote, stacklevel=2)
        return replaced(text, self.to)


def replaced(text: pd.Series, to: Mapping[str, str | None]) -> pd.Series:
    if not (to := {old: new for old, new in to.items() if old != new}):
        return text
    gone = [old for old, new in to.items() if new is None]
    return text.mask(text.isin(list(to)), text.map(to).astype(text.dtype)).mask(text.isin(gone))


def sentence(name: str, text: pd.Series, values: list[str], remark: str) -> str:
    count = text.isin(values).sum()
    return f"In {name!r}, {count:,} of {len(text):,} values, such as {values[0][:60]!r}, {remark}"


def size_surprises(name: str, numbers: list[float], span: Span | None) -> list[str]:
    if span is None or not span.is_foreign(numbers):
        return []
    example = next(number for number in numbers if span.is_foreign([number]))
    sizes = " to ".join(dict.fromkeys(f"{size:g}" for size in (span.low, span.high)))
    return [
        f"{name!r} holds numbers such as {example:.6g}, where training had sizes of about "
        f"{sizes}. Check their unit."
    ]


def flag_surprises(name: str, numbers: list[float]) -> list[str]:
    """Databases and surveys also write yes and no as -1 and 0, or as 1 and 2."""
    odd = [number for number in numbers if number < 0 or number > 1]
    return [f"{name!r} holds {number:g}, where training had true and false." for number in odd[:1]]


def warn_of(name: str, text: pd.Series, values: list[str], remark: str) -> None:
    warnings.warn(sentence(name, text, values, remark), PredictionNote, stacklevel=2)
