"""Whether a row's figures are the sums, or the means, of the rows next to it."""

import numpy as np

BLOCKS_TRIED = 50


def proven_sums(values: np.ndarray, labelled: np.ndarray, bare: np.ndarray) -> np.ndarray:
    """Mark the suspects that add up. Those that are `bare` have no label, and must fit exactly."""
    found = np.zeros(len(values), bool)
    # Labelled rows are first left out of the sums, and then only those that proved to be totals.
    left_out = labelled
    for _ in range(3):
        for way in (slice(None), slice(None, None, -1)):
            found[way] |= _add_up(values[way], labelled[way], bare[way], left_out[way])
        if (found == left_out).all():
            break
        left_out = found.copy()
    return found


def _add_up(
    values: np.ndarray, labelled: np.ndarray, bare: np.ndarray, left_out: np.ndarray
) -> np.ndarray:
    """Mark the suspects that sum the rows above them, from the top or from an earlier total."""
    present = np.isfinite(values) & ~left_out[:, None]
    zero = np.zeros((1, values.shape[1]))
    sums = np.vstack([zero, np.where(present, values, 0).cumsum(axis=0)])
    counts = np.vstack([zero, present.cumsum(axis=0)])
    above, further = np.roll(values, 1, axis=0), np.roll(values, 2, axis=0)
    # Most rows with a gap are turned away at once: a sum is no smaller than its last two terms.
    smaller = (values < np.fmax(above, further)) & ~(values < 0).any(axis=0)
    found, starts = np.zeros(len(values), bool), [0]
    for row in np.flatnonzero(labelled | (bare & ~smaller.any(axis=1))):
        since = [0, *starts[-BLOCKS_TRIED:]]
        # A figure that only repeats the one above, such as a year, proves nothing either way.
        telling = np.isfinite(values[row]) & (values[row] != 0) & (values[row] != above[row])
        block = ((part[row] - part[since])[:, telling] for part in (sums, counts))
        found[row] = _fits(values[row, telling], next(block), next(block), labelled[row])
        if found[row] or labelled[row]:
            starts.append(int(row) + 1)
    return found


def _fits(row: np.ndarray, sums: np.ndarray, counts: np.ndarray, is_labelled: bool) -> bool:
    """Compare a row with each block above it. The more digits agree, the less else has to."""
    means = sums / np.maximum(counts, 1)
    error = np.minimum(np.abs(sums - row), np.abs(means - row) if is_labelled else np.inf)
    if not (error <= 0.01 * np.abs(row)).any():
        return False
    written = [np.format_float_positional(float(f"{value:.10g}"), trim="-") for value in row]
    steps = np.array([10.0 ** -len(text.partition(".")[2]) for text in written])
    digits = np.array([len(text.replace(".", "").strip("-0")) for text in written])
    # A sheet adds unrounded figures, and shows rounded ones.
    slack = np.minimum(steps * np.sqrt(counts), 1e-3 * np.abs(row)) * is_labelled
    are_sums = (np.abs(sums - row) <= np.maximum(slack, 1e-9 * np.abs(row))) & (counts > 1)
    are_sums &= is_labelled | (counts > 2)
    most, sure = are_sums.sum(axis=1), (are_sums * digits).sum(axis=1)
    if not is_labelled:
        return bool(((most == len(row)) & (sure >= 5)).any())
    are_means = (np.abs(means - row) <= steps / 2 + 1e-9) & (counts > 1)
    is_mean = are_means.all(axis=1) & (digits.sum() >= 4) & (steps < 1).any()
    is_sum = (most == len(row)) | ((2 * most >= len(row)) & (sure >= 3)) | (sure >= 4)
    return bool((is_sum | is_mean).any())
