"""How large a column's numbers were in training, which tells two readings of a value apart."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

NARROW = 30  # with the usual sizes so close together, a far smaller one is no chance
FAR = 10


class Span(NamedTuple):
    """Sizes are without sign, leave out 0, and are rounded so that none is a row's value."""

    low: float
    high: float
    most: float
    whole: bool

    def is_foreign(self, numbers: list[float]) -> bool:
        """Say whether most of these numbers look like another unit."""
        sizes = [abs(number) for number in numbers if number and number == number]
        least = self.low / (2 * FAR) if self.high <= NARROW * self.low else 0
        return 2 * sum(not least <= size <= FAR * self.most for size in sizes) > len(sizes)


def span_of(numbers: np.ndarray) -> Span | None:
    sizes = np.abs(numbers[np.isfinite(numbers) & (numbers != 0)])
    if not len(sizes):
        return None
    usual = np.quantile(sizes[:: len(sizes) // 5_000 + 1], [0.02, 0.98])
    low, high, most = (float(f"{size:.2g}") for size in (*usual, sizes.max()))
    return Span(low, high, most, bool((sizes == np.floor(sizes)).all()))


def percent_scale(span: Span | None) -> float:
    """Return what 12% is multiplied by in a column of bare numbers: shares, or percentages."""
    return 0.01 if span is None or span.high <= 1.5 else 1.0


def fits_better(reading: ArrayLike, usual: ArrayLike, span: Span | None) -> bool:
    """Say whether a reading puts more values among the training's sizes than the usual one."""
    if span is None:
        return False
    sizes = np.abs(np.array([reading, usual]))
    inside, usually = ((sizes >= span.low / 2) & (sizes <= span.high * 2)).sum(axis=1)
    return bool(inside > usually)
