"""Models without trees. They need scaled inputs, and get other rows wrong than trees do."""

import math
from dataclasses import replace
from itertools import pairwise
from typing import Any

from ..rendering import NETWORKS_TAKE_WEIGHTS
from .design import Design, significant
from .shape import MOST_FLAGS, Shape

MOST_COLUMNS = 300  # past this, only the columns most related to the target are kept
MOST_KERNEL_ROWS = 6_000
MOST_PROCESS_COLUMNS = 1_000
PROCESS_RAMPS = 4
ROUGH = 0.2  # of the variance unexplained
FEWEST_TILED_ROWS, MOST_TILED_ROWS = 500, 80_000
MOST_TILED_COLUMNS = 250  # each slows prediction
MOST_TILED_CELLS = 5_000_000  # the fitted model holds them
MOST_TILE_DISTANCES = 12_000_000  # from each row to each tile's centre
TILE_ROWS = 200
TILED_SHARE = 0.17  # of the core-seconds
NOISE_IN_CLASSES = 0.02
CENTRES = 25  # neighbourhoods that are found at once, in one turn
FEWEST_TURNS, MOST_TURNS = 12, 60
ROWS_FOR_A_TURN = 500
LANDMARKS = 500
MOST_LANDMARK_ROWS = 10_000  # past this, a network does the same for less
RAMPS = 6
MOST_RAMPED = 60
SAMPLE_ROWS = 1_200  # from which the relevance of columns is learned
FEWEST_PASSES = 5
LONG_PASSES = 50
NOISY = 0.48  # with more of the variance unexplained, fine detail is mostly noise
SHARE = 0.12  # of the core-seconds, for one model


def scaled_inputs(shape: Shape) -> dict[str, Any] | None:
    """Return the values for encoding every column, or None if the matrix would be too large."""
    return {**_inputs(shape), "keep": None} if shape.holds(_width(shape)) else None


def linear(shape: Shape) -> Design | None:
    if (values := scaled_inputs(shape)) is None:
        return None
    values["strength"] = _strength(shape, 15)
    return Design("linear", values, _linear_seconds(shape, _width(shape)))


def additive(shape: Shape) -> Design | None:
    if not 0 < shape.numbers <= MOST_COLUMNS or not shape.holds(_width(shape, RAMPS)):
        return None
    values = {**_inputs(shape, RAMPS), "keep": None, "strength": _strength(shape, 5)}
    return Design("linear", values, _linear_seconds(shape, _width(shape, RAMPS)))


def kernel(shape: Shape) -> Design | None:
    if not shape.holds(_width(shape)):
        return None
    values, unexplained = {**_inputs(shape), "spread": 1}, shape.unexplained
    if not shape.is_regression:
        return _landmarks(shape, values)
    if shape.most_rows > MOST_KERNEL_ROWS or gaussian_process(shape):  # which leaves it no use
        return None
    noise = significant(0.002 + 0.3 * unexplained**2 / (1 - unexplained))
    seconds = _solving_seconds(shape, shape.rows) + _relevance_seconds(shape)
    return Design("kernel", {**values, "noise": noise}, seconds)


def gaussian_process(shape: Shape) -> Design | None:
    """What trees cannot explain is often detail, which only a rough surface follows."""
    return _process(shape, ranks=False, rough=shape.unexplained >= ROUGH)


def rank_process(shape: Shape) -> Design | None:
    return _process(shape, ranks=True, rough=False) if shape.numbers else None


def _process(shape: Shape, ranks: bool, rough: bool) -> Design | None:
    width = _width(shape, PROCESS_RAMPS)
    if not shape.is_regression or shape.weighted or shape.most_rows > MOST_KERNEL_ROWS:
        return None
    if not 0 < width <= MOST_PROCESS_COLUMNS:
        return None
    values = {**_inputs(shape), "ranks": ranks, "rough": rough, "noise": _noise(shape, rough)}
    learning = 0.12 + 2e-7 * shape.rows * width
    return Design("process", values, learning + 1.5 * _solving_seconds(shape, shape.rows))


def tiled_process(shape: Shape) -> Design | None:
    """Many small processes take time in proportion to the rows."""
    width = _width(shape)
    if shape.weighted or not FEWEST_TILED_ROWS < shape.most_rows <= MOST_TILED_ROWS:
        return None
    if not 0 < width <= min(MOST_TILED_COLUMNS, MOST_TILED_CELLS / shape.most_rows):
        return None
    own = max(TILE_ROWS, int(significant(shape.most_rows**2 / MOST_TILE_DISTANCES)))
    for near, steps, share in ((6 * own, 100, SHARE / 3), (3 * own, 50, TILED_SHARE)):
        design = _directions(shape) if shape.is_regression else _scales(shape, steps)
        solving = min(near, shape.rows) ** 2 * (2e-8 + 3e-10 * width + 1e-11 * near)
        tiles = {"rough": shape.unexplained >= ROUGH, "own": own, "near": near}
        values = {**_inputs(shape), **design.values, **tiles}
        design = replace(design, values=values, seconds=design.seconds + solving * shape.rows / own)
        if design.total_seconds(shape) <= share * shape.core_seconds:
            return design
    return None


def _scales(shape: Shape, steps: int) -> Design:
    """For classes, learned directions gained nothing over a scale for each column."""
    values = {"noise": NOISE_IN_CLASSES, "steps": steps}
    return Design("tiles", values, steps * (3e-3 + 6e-9 * shape.rows * _width(shape)))


def _directions(shape: Shape) -> Design:
    """More turns pay only with more rows: on a few thousand, the directions follow the noise."""
    per_turn = CENTRES * (1.5e-3 + 2e-5 * _width(shape) + 3e-8 * shape.rows)
    affordable = SHARE / 3 * shape.core_seconds / shape.fits / per_turn
    turns = int(max(min(shape.rows / ROWS_FOR_A_TURN, affordable, MOST_TURNS), FEWEST_TURNS))
    noise = _noise(shape, shape.unexplained >= ROUGH)
    values = {"noise": noise, "turns": turns, "centres": CENTRES}
    return Design("mixing_tiles", values, turns * per_turn)


def _noise(shape: Shape, rough: bool) -> float:
    """The learned scales make up for a noise level that is wrong by a few times."""
    return 0.003 if rough else significant(shape.unexplained / 15 / (1 - shape.unexplained))


def _landmarks(shape: Shape, values: dict[str, Any]) -> Design | None:
    if shape.most_rows > MOST_LANDMARK_ROWS:
        return None
    # A fold can have a few rows less than the largest.
    count = min(LANDMARKS, max(shape.rows * 3 // 4, 1))
    strength = significant(3 * (1 - shape.unexplained) / shape.unexplained**2)
    seconds = 6e-10 * count**3 + _linear_seconds(shape, count) + _relevance_seconds(shape)
    return Design("landmarks", {**values, "landmarks": count, "strength": strength}, seconds)


def network(shape: Shape) -> Design | None:
    return _network(shape, (128, 64), ramps=0)


def wide_network(shape: Shape) -> Design | None:
    return _network(shape, (256, 64), RAMPS if shape.numbers <= MOST_RAMPED else 0)


def wave_network(shape: Shape) -> Design | None:
    if shape.unexplained > NOISY or not 0 < shape.numbers <= MOST_RAMPED:
        return None
    return _network(shape, (128, 64), RAMPS, waves=True)


def long_network(shape: Shape) -> Design | None:
    """It learns the training rows by heart: of use beside smoother models, but not for chances."""
    if not shape.is_regression or wave_network(shape) is None:
        return None
    design = _network(shape, (192, 192, 96), RAMPS, waves=True, passes=LONG_PASSES)
    if design is None or design.total_seconds(shape) > SHARE * shape.core_seconds:
        return None
    return replace(design, values={**design.values, "alpha": 0.001, "rate": 0.004})


def _network(
    shape: Shape, layers: tuple[int, ...], ramps: int, waves: bool = False, passes: int = 0
) -> Design | None:
    if not shape.holds(_width(shape, ramps)) or (shape.weighted and not NETWORKS_TAKE_WEIGHTS):
        return None
    batch = min(2 ** int(math.log2(max(shape.rows / 12, 2))), 128 if shape.rows < 10_000 else 256)
    sizes = min(_width(shape, ramps), 2 * MOST_COLUMNS), *layers
    weights = sum(before * after for before, after in pairwise(sizes))
    per_pass = 2e-3 + shape.rows * (2e-6 + 1.3e-10 * weights + (2e-4 + 1e-8 * weights) / batch)
    # The noisier the target, the sooner a network starts to learn the noise.
    wanted = 6 + 40 * (1 - shape.unexplained) ** 2
    affordable = SHARE * shape.core_seconds / shape.fits / per_pass
    passes = passes or max(round(min(wanted, affordable)), FEWEST_PASSES)
    values = {
        **_inputs(shape, ramps),
        "spread": 3,
        "layers": layers,
        "alpha": significant(0.6 * shape.unexplained**2 * min(1, 3000 / shape.rows)),
        "batch": batch,
        "passes": passes,
        "waves": waves,
        "rate": 0.005 if passes >= 25 else 0.01,
    }
    return Design("network", values, passes * per_pass + _relevance_seconds(shape, ramps))


def _inputs(shape: Shape, ramps: int = 0) -> dict[str, Any]:
    stride = max(round(shape.rows / SAMPLE_ROWS), 1)
    return {
        "flags": MOST_FLAGS,
        "ramps": ramps if shape.numbers else 0,
        "waves": False,
        "keep": MOST_COLUMNS // 2 if shape.numbers > MOST_COLUMNS else None,
        "sample": f"[::{stride}]" if stride > 1 else "",
    }


def _width(shape: Shape, ramps: int = 0) -> int:
    return shape.width(MOST_FLAGS) + ramps * shape.numbers


def _strength(shape: Shape, freedom: float) -> float:
    """Return `C`: the stronger the signal and the fewer the columns, the larger each weight."""
    return significant(freedom * (1 - shape.unexplained) / shape.unexplained / shape.columns)


def _linear_seconds(shape: Shape, width: int) -> float:
    passes = min(width, shape.rows) / 8 if shape.is_regression else 20 * shape.outputs**0.7
    return 1e-3 * shape.numbers + shape.rows * width * (1e-7 + 2e-9 * passes)


def _solving_seconds(shape: Shape, rows: int) -> float:
    return rows**2 * (2.5e-8 + 1e-10 * min(_width(shape), MOST_COLUMNS) + 1e-11 * rows)


def _relevance_seconds(shape: Shape, ramps: int = 0) -> float:
    width = min(_width(shape, ramps), MOST_COLUMNS)
    return 0.03 + 1.5e-6 * min(shape.rows, SAMPLE_ROWS) * width
