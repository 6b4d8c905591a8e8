"""Models without trees. They need scaled inputs, and get wrong other rows than trees do."""

from typing import Any

from .design import Design, significant
from .shape import MOST_FLAGS, Shape

MOST_COLUMNS = 300
CURVE_TERMS = 7


def linear(shape: Shape) -> Design | None:
    if not shape.columns:
        return None
    values = {**_inputs(shape), "keep": None, "strength": _strength(shape)}
    return Design("linear", values, _linear_seconds(shape, shape.width(MOST_FLAGS)))


def additive(shape: Shape) -> Design | None:
    if not 0 < shape.numbers <= MOST_COLUMNS:
        return None
    values = {**_inputs(shape, curves=True), "keep": None, "strength": _strength(shape)}
    width = shape.width(MOST_FLAGS) + shape.numbers * CURVE_TERMS
    return Design("linear", values, _linear_seconds(shape, width))


def _inputs(shape: Shape, curves: bool = False) -> dict[str, Any]:
    return {
        "flags": MOST_FLAGS,
        "curves": curves,
        "quantiles": min(100, shape.rows // 2 + 1),
        "keep": MOST_COLUMNS // 2 if shape.numbers > MOST_COLUMNS else None,
    }


def _strength(shape: Shape) -> float:
    """Return `C`: the stronger the signal and the fewer the columns, the larger each weight."""
    return significant(5 * (1 - shape.unexplained) / shape.unexplained / shape.columns)


def _linear_seconds(shape: Shape, width: int) -> float:
    passes = min(width, shape.rows) / 8 if shape.is_regression else 20 * shape.outputs**0.7
    return 1e-3 * shape.numbers + shape.rows * width * (3e-8 + 2e-9 * passes)
