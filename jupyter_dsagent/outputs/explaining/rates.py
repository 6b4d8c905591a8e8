"""How often something holds among some of the scored rows, with a 90% interval."""

import math
from statistics import NormalDist

import numpy as np

from ...record.blend import Estimate
from ..standings.costs import mean_error
from .mistakes import Judged

Z = NormalDist().inv_cdf(0.95)


def rate(judged: Judged, holds: np.ndarray, among: np.ndarray) -> Estimate | None:
    """Return Wilson's interval, for as many independent rows as these are worth."""
    if not (size := _worth(judged, among)):
        return None
    share = min(judged.mean(holds, among), 1.0)
    if (margin := _margin_of_blocks(judged, holds, among)) > 1e-9:
        size = min(size, share * (1 - share) * (Z / margin) ** 2)
    centre = (share + Z**2 / (2 * size)) / (1 + Z**2 / size)
    reach = Z * math.sqrt(share * (1 - share) / size + (Z / (2 * size)) ** 2) / (1 + Z**2 / size)
    return Estimate(share, max(centre - reach, 0.0), min(centre + reach, 1.0))


def mean(judged: Judged, values: np.ndarray, among: np.ndarray) -> Estimate | None:
    if (size := _worth(judged, among)) < 2:
        return None
    value = judged.mean(values, among)
    margin = Z * math.sqrt(judged.mean((values - value) ** 2, among) / (size - 1))
    margin = max(margin, _margin_of_blocks(judged, values, among))
    return Estimate(value, value - margin, value + margin)


def _worth(judged: Judged, among: np.ndarray) -> float:
    """Return Kish's effective number of rows, which unequal weights make smaller."""
    shares = judged.rows.shares[among]
    return float(shares.sum() ** 2 / (shares @ shares)) if shares.any() else 0.0


def _margin_of_blocks(judged: Judged, values: np.ndarray, among: np.ndarray) -> float:
    """Rows of one group or period err together, which widens an interval."""
    if not judged.is_clustered:
        return 0.0
    rows = judged.rows
    _, margin = mean_error(values[among].astype(float), rows.shares[among], rows.blocks[among])
    return margin if math.isfinite(margin) else 0.0
