"""A built-in plan of a forecast, before it is written."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ....plans.plan import Plan
from ..rendering import render
from .shape import Shape


@dataclass(frozen=True)
class Draft:
    name: str
    values: Mapping[str, Any]
    seconds: float = 0.0  # of one core, over all backtests; 0 is too little to count
    family: str = ""  # as `models` names it
    template: str = ""  # by default, the last part of the name
    learns: bool = False  # from feature plans

    def plan(self, shape: Shape, parent: str | None = None) -> Plan:
        template = Path(__file__).with_name(f"{self.template or self.name.split('/')[1]}.jinja")
        source = render(template, {"target": shape.layout.target, **self.values})
        return Plan(self.name, source, "built-in", parent)
