"""Find a sum or a product of a few columns that equals a target."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ...runtime.errors import listed

MOST_TERMS = 8
ROWS_SEARCHED = 3_000
ROWS_PER_TERM = 10
# The share of the target's variance that rounding may leave.
RESIDUE = 1e-5
LARGEST_VALUE = 1e100


@dataclass(frozen=True)
class Formula:
    columns: list[str]
    text: str
    is_plain: bool  # a total, a difference, a mean, a product or a ratio, as people compute them


def find_formula(columns: Mapping[str, np.ndarray], target: np.ndarray) -> Formula | None:
    """Return the exact formula of two or more of the columns, if there is one."""
    if len(columns) < 2:
        return None
    names, y = np.array(list(columns), dtype=object), target[:ROWS_SEARCHED]
    X = np.column_stack([values[:ROWS_SEARCHED] for values in columns.values()])
    X[np.abs(X) > LARGEST_VALUE] = np.nan
    if terms := _exact_terms(X, y):
        return _formula({names[i]: factor for i, factor in terms.items()}, "+−")
    rows = y > 0
    logs = np.log(np.where(X[rows] > 0, X[rows], np.nan))
    if rows.mean() > 0.5 and (terms := _exact_terms(logs, np.log(y[rows]))):
        return _formula({names[i]: power for i, power in terms.items()}, "×÷")
    return None


def _formula(terms: dict[str, float], signs: str) -> Formula:
    names = sorted(terms, key=lambda name: terms[name] < 0)
    sizes = np.abs(list(terms.values()))
    if np.allclose(sizes, 1, atol=0.01) and terms[names[0]] > 0:
        rest = "".join(f" {signs[terms[name] < 0]} {name!r}" for name in names[1:])
        return Formula(names, f"{names[0]!r}{rest}", True)
    is_mean = np.allclose(list(terms.values()), 1 / len(terms), atol=0.001)
    return Formula(names, f"{'the mean' if is_mean else 'a formula'} of {listed(names)}", is_mean)


def _exact_terms(X: np.ndarray, y: np.ndarray) -> dict[int, float]:
    """Return the factor of each column in an exact linear fit, or nothing."""
    if len(y) < 2 * ROWS_PER_TERM or y.min() == y.max():
        return {}
    chosen = _select_forward(X, y)
    # Gaps were filled in for the selection. Judge it on whole rows, dropping late picks for more.
    for count in range(len(chosen), 1, -1):
        terms = _fit(X[:, chosen[:count]], y)
        if len(terms) > 1:
            return {
                chosen[i]: factor for i, factor in sorted(terms.items(), key=lambda t: chosen[t[0]])
            }
    return {}


def _select_forward(X: np.ndarray, y: np.ndarray) -> list[int]:
    """Pick the column that most reduces the residual, again and again."""
    present = ~np.isnan(X)
    means = np.nansum(X, axis=0) / np.maximum(present.sum(axis=0), 1)
    free, residual = np.where(present, X - means, 0), y - y.mean()
    floor, total = 1e-12 * (free**2).sum(axis=0), residual @ residual
    chosen: list[int] = []
    while len(chosen) < MOST_TERMS and residual @ residual > 1e-12 * total:
        sizes = np.einsum("ij,ij->j", free, free)
        gains = (residual @ free) ** 2 / np.where(sizes > floor, sizes, np.inf)
        if gains.max() <= 0:
            break
        chosen.append(int(gains.argmax()))
        direction = free[:, chosen[-1]] / np.sqrt(sizes[chosen[-1]])
        residual = residual - direction * (direction @ residual)
        free -= np.outer(direction, direction @ free)
    return chosen


def _fit(X: np.ndarray, y: np.ndarray) -> dict[int, float]:
    whole = ~np.isnan(X).any(axis=1)
    if whole.sum() < max(ROWS_PER_TERM * X.shape[1], len(y) / 2):
        return {}
    X, y = X[whole] - X[whole].mean(axis=0), y[whole] - y[whole].mean()
    scales = np.where(X.any(axis=0), X.std(axis=0), 1)
    effects = np.linalg.lstsq(X / scales, y, rcond=None)[0]
    if not y.any() or (y - X / scales @ effects).var() > RESIDUE * y.var():
        return {}
    needed = np.flatnonzero(effects**2 > RESIDUE * y.var())
    return {int(i): float(effects[i] / scales[i]) for i in needed}
