"""A summary of a related table, which can be both computed and written as a line of a cell."""

import functools
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ....runtime.related.window import Window
from ..rendering import literal

Call = tuple[Any, ...]  # a method of Window, and its arguments
KEYWORDS = {"sum": "times", "mean": "times", "top": "by", "across": "same"}


@dataclass(frozen=True)
class Summary:
    call: Call
    narrowing: tuple[Call, ...] = ()

    def of(self, windows: "Windows") -> pd.Series:
        return _called(windows[self.narrowing], self.call)

    def source(self, variables: dict[tuple[Call, ...], str], stem: str = "") -> str:
        return variables[self.narrowing] + spelled(self.call)

    @property
    def parts(self) -> tuple["Summary", ...]:
        return (self,)


@dataclass(frozen=True)
class Formula:
    """Summaries in a pattern of our own, such as "{} / ({} + 1)"."""

    name: str
    pattern: str
    parts: tuple[Summary, ...]

    def of(self, windows: "Windows") -> pd.Series:
        values = [part.of(windows) for part in self.parts]
        source = self.pattern.format(*(f"values[{i}]" for i in range(len(values))))
        return eval(source, {"values": values}).rename(f"{windows[()].name}_{self.name}")

    def source(self, variables: dict[tuple[Call, ...], str], stem: str) -> str:
        formula = self.pattern.format(*(part.source(variables) for part in self.parts))
        return f"({formula}).rename({literal(f'{stem}_{self.name}')})"


Feature = Summary | Formula


class Windows(dict[tuple[Call, ...], Window]):
    """A route's window, under (), and each narrowing of it that is asked for."""

    def __missing__(self, narrowing: tuple[Call, ...]) -> Window:
        self[narrowing] = functools.reduce(_called, narrowing, self[()])
        return self[narrowing]


def _called(window: Window, call: Call) -> Any:
    return getattr(window, call[0])(*call[1:])


def spelled(call: Call) -> str:
    method, *arguments = call
    if method == "__getitem__":
        return f"[{literal(arguments[0])}]"
    texts = [literal(argument) for argument in arguments]
    if len(texts) == 2 and method in KEYWORDS:
        texts[1] = f"{KEYWORDS[method]}={texts[1]}"
    return f".{method}({', '.join(texts)})"
