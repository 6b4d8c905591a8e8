"""A model recipe turns a table's shape into a design: a template's values, and what it costs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..rendering import pack_arguments, render
from .shape import Shape


@dataclass(frozen=True)
class Design:
    template: str
    values: Mapping[str, Any]
    seconds: float  # for one fit on one core, encoding aside
    search_rounds: bool = False
    packed: bool = False  # several keyword arguments share a line

    def source(self, shape: Shape) -> str:
        template = Path(__file__).with_name(f"{self.template}.jinja")
        source = render(template, {**shape.template_values, **self.values})
        return pack_arguments(source) if self.packed or shape.is_aimed else source

    def total_seconds(self, shape: Shape) -> float:
        return (self.seconds + shape.encoding_seconds) * shape.fits


@dataclass(frozen=True)
class ModelRecipe:
    """`design` returns None where the model does not suit the table."""

    name: str
    family: str
    design: Callable[[Shape], Design | None]


def significant(value: float) -> float:
    """Round a computed parameter to what a person would have typed."""
    return float(f"{value:.1g}")
