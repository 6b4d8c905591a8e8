"""Whether the chances can be taken at their word, and what `calibrate` did about it."""

import numpy as np

from ...ensemble.rows import Scored
from ...record.blend import Blend
from ...task.table import Table
from ..markup.labels import amounts


def brier_score(rows: Scored, chances: np.ndarray) -> float:
    """Return the mean squared error of the chances: summed over classes, averaged over labels."""
    if rows.truth.shape[1] < chances.shape[1]:
        errors = ((chances - (rows.truth == np.arange(chances.shape[1]))) ** 2).sum(axis=1)
    else:
        errors = ((chances - rows.truth) ** 2).mean(axis=1)
    return float(rows.shares @ errors / len(errors))


def calibration_line(table: Table, blend: Blend) -> str:
    spec, temperatures = blend.spec, blend.decision.temperatures
    if temperatures or blend.decision.ladder:
        rows = Scored.of(table)
        raw = rows.read(blend.predictions)
        both = (brier_score(rows, each) for each in (raw, blend.decision.calibrate(raw)))
        before, after = amounts(*both)
        how = _scaled(temperatures) if temperatures else "by an ordered logit on the expected class"
        return f"Chances are calibrated, {how}. The Brier score goes from {before} to {after}."
    if spec.calibrate or (spec.calibrate is None and table.metric.reads == "chances"):
        return "Calibration left the chances as they were, since no temperature clearly helped."
    return "Chances are not calibrated. The line `calibrate: yes` in the ensemble cell tries that."


def _scaled(temperatures: tuple[float, ...]) -> str:
    ways = " or ".join(sorted({"less" if t > 1 else "more" for t in temperatures if t != 1}))
    values = ", ".join(f"{value:g}" for value in temperatures)
    return f"with a temperature of {values}, which makes them {ways} extreme"
