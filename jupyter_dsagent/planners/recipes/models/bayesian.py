"""Bayesian regressions, whose terms are each shrunk by their own evidence."""

from .design import Design, significant
from .shape import Shape
from .smooth import SHARE
from .trees import SKEWED

RAMPS = 5
MOST_LEVELS = 60  # shrunk together, rare levels do no harm
# Counts of landmarks, and the share of the core-seconds that each is worth.
SIZES = ((300, SHARE / 6), (100, SHARE / 2))
FEW_ROWS = 3_000  # with more, the scales settle sooner
MOST_COLUMNS = 1_000  # each turn inverts a square of them
COPIES = 3  # of the expanded table, held at once


def bayesian(shape: Shape) -> Design | None:
    return _affordable(shape, multiplies=False)


def multiplicative(shape: Shape) -> Design | None:
    return _affordable(shape, multiplies=True) if shape.skew >= SKEWED else None


def _affordable(shape: Shape, multiplies: bool) -> Design | None:
    if shape.weighted or not shape.columns:
        return None
    for landmarks, share in SIZES:
        # A fold can have a few rows less than the largest.
        design = _design(shape, min(landmarks, max(shape.rows // 2, 1)), multiplies)
        if design and design.total_seconds(shape) <= share * shape.core_seconds:
            return design
    return None


def _design(shape: Shape, landmarks: int, multiplies: bool) -> Design | None:
    levels = sum(min(count, MOST_LEVELS) for count in shape.levels)
    width = (1 + RAMPS) * shape.numbers + levels + landmarks
    if width > MOST_COLUMNS or not shape.holds(COPIES * width):
        return None
    # A number's line and ramps have a variance of about 2, and a category's flags of about 0.6.
    spread = 2 * shape.numbers + 0.6 * len(shape.levels)
    turns = 5 if shape.rows <= FEW_ROWS else 3
    values = {
        "flags": MOST_LEVELS,
        "encoded": 0,
        "ramps": RAMPS,
        "landmarks": landmarks,
        "gamma": significant(0.5 / spread),
        "turns": turns,
        "multiplies": multiplies,
        "rows": shape.rows,
    }
    per_cell = 3e-8 if shape.is_regression and not multiplies else 8e-8 * shape.outputs**0.7
    per_turn = 5e-3 + 1e-10 * width**3 + shape.rows * width * per_cell
    return Design("bayesian", values, (turns + 1) * per_turn)
