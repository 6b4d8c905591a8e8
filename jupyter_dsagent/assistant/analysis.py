"""Run a model's analysis step by step, on copies, and tell it only what `--share` allows."""

import ast
import copy
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from types import ModuleType
from typing import Any, Protocol

import numpy as np
import pandas as pd

from ..llm.columns import COMMON
from ..llm.privacy import Privacy
from ..llm.provenance.aggregates import Origin
from ..llm.provenance.watching import Printed, Watcher
from ..plans.fingerprint import digest, fingerprint
from ..plans.guard import bound_names

CAUSES = {
    Origin.FEW: f"sums up a group of fewer than {COMMON} rows",
    Origin.ROWS: "comes from single rows, or is not known to sum many up",
}
ADVICE = (
    f"The user saw it. Print aggregates that pandas, SciPy or scikit-learn compute from {COMMON} "
    "rows or more, outside any `def`, and leave out small groups before you aggregate."
)
ALL_WITHHELD = "(The user saw the output. It is withheld from you under --share schema.)"
# Addresses, and the time that statsmodels prints, differ each time that the same step is run.
PASSING = re.compile(r"0x[0-9a-f]+|\d\d:\d\d:\d\d|\w{3}, \d\d \w{3} \d{4}")
DATA = (pd.DataFrame, pd.Series, np.ndarray)

Summaries = dict[str, tuple[str, Origin]]
"""The variables in which steps left summaries, each with a hash of its value."""


class StepResult(Protocol):
    """What the front end saw of one step."""

    @property
    def output(self) -> str: ...
    @property
    def error(self) -> str | None: ...
    @property
    def images(self) -> tuple[bytes, ...]: ...


Show = Callable[[str, Callable[[], object]], StepResult]
"""Shows a step's source, calls the function that runs it, and shows what that gives."""


@dataclass(frozen=True)
class Step:
    report: str  # for the model
    is_good: bool = False
    images: tuple[bytes, ...] = ()


class Analysis:
    """The steps of one answer. They never hold the user's own objects, nor an ignored column."""

    def __init__(
        self,
        variables: Mapping[str, Any],
        users: Collection[str],
        known: Mapping[str, Origin],
        privacy: Privacy,
        show: Show,
    ) -> None:
        self._variables, self._users, self._privacy, self._show = variables, users, privacy, show
        modules = {n: value for n, value in variables.items() if isinstance(value, ModuleType)}
        self._watcher = Watcher({"__name__": "__main__", **modules}, known)
        self._copies: dict[str, Any] = {}
        self._steps = 0
        self.made: dict[str, Any] = {}  # by the good steps
        self.printed = ""  # a hash of what they printed
        self.remarks: list[str] = []  # for the user

    def run(self, cell: str) -> Step:
        self._steps += 1
        self._copy_what_it_names(cell)
        result, scope = self._show(cell, lambda: self._watcher.run(cell)), self._watcher.scope
        if changed := [name for name, own in self._copies.items() if self._is_changed(name, own)]:
            for name in {*changed, *bound_names(cell)}:
                self._copies.pop(name, None)
                scope.pop(name, None)
            names = ", ".join(changed)
            self._remark(f"is dropped, since it would change {names}. It ran on a copy")
            return Step(f"It was refused: it changes the user's {names}; change a .copy()")
        if result.error:
            return Step(f"It failed: {self._privacy.error(result.error, cell)}")
        self.made |= {name: scope[name] for name in bound_names(cell) if name in scope}
        texts = [PASSING.sub("", each.text) for each in self._watcher.printed]
        self.printed = digest(self.printed, texts)
        drawn = f"\nIt drew {len(result.images)} chart(s)." if result.images else ""
        return Step(f"It printed:\n{self._sent(result) or '(nothing)'}{drawn}", True, result.images)

    @property
    def summaries(self) -> Summaries:
        return {
            name: (fingerprint(value), self._watcher.origins[name])
            for name, value in self.made.items()
            if self._watcher.origins[name] < Origin.FEW and isinstance(value, (*DATA, int, float))
        }

    def _sent(self, result: StepResult) -> str:
        share, printed = self._privacy.share, self._watcher.printed
        if share == "rows" or not result.output.strip():
            return self._privacy.output(result.output)
        if share == "schema":
            self._remark("printed what the model is not sent under --share schema")
            return ALL_WITHHELD
        if not printed:
            return "(Only what `print`, `display` or the last line shows is sent to you.)"
        parts = [self._part(each) for each in printed]
        unrepeated = [new for old, new in zip(["", *parts], parts, strict=False) if new != old]
        origins = {each.origin for each in printed}
        text = "".join(unrepeated).strip()
        sent = self._privacy.output(text, exact=Origin.EXTREME not in origins)
        if sent != text:
            self._remark("was sent with its rare values hidden or rounded")
        return f"{sent}\n{ADVICE}" if origins & CAUSES.keys() else sent

    def _part(self, printed: Printed) -> str:
        if printed.origin not in CAUSES:
            return printed.text
        cause = f"what line {printed.line} printed {CAUSES[printed.origin]}"
        self._remark(f"was withheld in part from the model: {cause}. --share rows would send it")
        return f"<withheld: {cause}>\n"

    def _remark(self, text: str) -> None:
        if (remark := f"Step {self._steps} {text}.") not in self.remarks:
            self.remarks.append(remark)

    def _copy_what_it_names(self, cell: str) -> None:
        named = {node.id for node in ast.walk(ast.parse(cell)) if isinstance(node, ast.Name)}
        for name in (named & self._variables.keys()) - self._watcher.scope.keys():
            value = self._variables[name]
            self._watcher.scope[name] = own = _copy(self._without_ignored(value))
            if name in self._users and isinstance(value, DATA):
                self._copies[name] = own
            if getattr(own, "shape", None) != getattr(value, "shape", None):
                self._remark(f"got a copy of {name} without the ignored columns")

    def _is_changed(self, name: str, own: Any) -> bool:
        original = self._without_ignored(self._variables[name])
        if isinstance(own, np.ndarray):
            return own.shape != original.shape or own.tobytes() != original.tobytes()
        return not own.equals(original)

    def _without_ignored(self, value: Any) -> Any:
        ignored = self._privacy.ignored
        if not (ignored and isinstance(value, pd.DataFrame | pd.Series)):
            return value
        if levels := [name for name in value.index.names if name in ignored]:
            value = value.reset_index(levels, drop=True)
        if isinstance(value, pd.Series):
            return value.iloc[:0] if value.name in ignored else value
        return value.loc[:, ~value.columns.isin(ignored)]


def _copy(value: Any) -> Any:
    if isinstance(value, DATA):
        return value.copy()
    try:
        return copy.deepcopy(value)
    except TypeError:  # it holds a module or a lock
        return copy.copy(value)
