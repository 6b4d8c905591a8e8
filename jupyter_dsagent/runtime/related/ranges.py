"""Work on many stretches [low, high) of one array at once, without spelling out their rows."""

import numpy as np

# Up to this length, a stretch is reduced by itself, whatever surrounds it.
SHORT = 256


def bisect(values: np.ndarray, wanted: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Return where in each sorted stretch the values stop being below the wanted one."""
    low, high = low.copy(), high.copy()
    live = np.flatnonzero(low < high)
    while len(live):
        middle = (low[live] + high[live]) // 2
        below = values[middle] < wanted[live]
        low[live[below]] = middle[below] + 1
        high[live[~below]] = middle[~below]
        live = live[low[live] < high[live]]
    return low


def spelled_out(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Return the positions of every stretch, one after another."""
    lengths = high - low
    return np.arange(lengths.sum()) + np.repeat(high - np.cumsum(lengths), lengths)


def compacted(low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the positions that any stretch covers, and the stretches within those."""
    order = np.argsort(low, kind="stable")
    reach = np.maximum.accumulate(high[order])
    starts = np.maximum(low[order], np.append(0, reach[:-1])) if len(low) else low
    covered = spelled_out(starts, reach)
    moved = np.empty_like(low)
    moved[order] = np.cumsum(reach - starts) - (reach - low[order])
    return covered, moved, moved + (high - low)


def reduced(
    operation: np.ufunc, empty: float, values: np.ndarray, low: np.ndarray, high: np.ndarray
) -> np.ndarray:
    """Reduce each stretch. `empty` is the value that changes nothing."""
    result = np.full(len(low), empty)
    lengths = high - low
    short = np.flatnonzero((lengths > 0) & (lengths <= SHORT))
    if len(short):
        # `reduceat` also reduces what lies between two stretches, which is little once sorted.
        short = short[np.argsort(low[short], kind="stable")]
        edges = np.column_stack([low[short], high[short]]).ravel()
        result[short] = operation.reduceat(np.append(values, empty), edges)[::2]
    # A long stretch takes a block of each size from either end, as in a segment tree.
    live = np.flatnonzero(lengths > SHORT)
    low, high = low[live], high[live]
    while len(live):
        for odd, edge in ((low % 2 == 1, low), (high % 2 == 1, high - 1)):
            result[live[odd]] = operation(result[live[odd]], values[edge[odd]])
        low, high = (low + 1) // 2, high // 2
        going = low < high
        live, low, high = live[going], low[going], high[going]
        values = operation(values[: len(values) // 2 * 2 : 2], values[1::2])
    return result
