"""Set new rows against a run's model. Nothing is fitted and nothing is changed."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..record.snapshot import FittedRun, Snapshot
from ..runtime.errors import counted
from ..runtime.watching.outcomes import Expected
from ..runtime.watching.reference import Check, Reference, known_labels
from ..task.kinds import by_kind
from .new_rows import alike, overlap, read_new

# So few rows may equal training rows by chance, and would not flatter a score.
COINCIDENCES = 0.05


@by_kind
def check(snapshot: FittedRun, data: Any, reading: Mapping[str, Any]) -> Check:
    reference = reference_of(snapshot)
    assert reference is not None
    new = read_new(snapshot.source, snapshot.table, data, reading).frame
    known, model = _trained_on(snapshot, new), snapshot.model()
    if not known.any() or known.mean() <= COINCIDENCES:
        return reference.check(model, new)
    if not known.all():
        found = reference.check(model, new, trained_on=known)
        note = (
            f"The outcomes of {counted(int(known.sum()), 'row')} that it trained on are left out."
        )
        return replace(found, notes=[*found.notes, f"The model has seen some of these. {note}"])
    found = reference.check(model, new)
    findings = [each for each in found.findings if each.kind != "calibration"]
    note = "The model was trained on all of these rows, so their score flatters it."
    return replace(found, findings=findings, notes=[*found.notes, note])


@by_kind
def reference_of(snapshot: FittedRun) -> Reference | None:
    """Describe the model's training rows and its out-of-fold predictions."""
    table, task, blend, model = snapshot.table, snapshot.task, snapshot.blend, snapshot.model()
    skipped = frozenset({*task.ids, *task.time, *filter(None, [task.group])})
    reference = Reference(expected_of(snapshot), skipped, task.group)
    predictions = blend.decision.calibrate(blend.predictions)
    return reference.of_training(model, table.frame).with_predictions(
        model, table.frame.iloc[table.split.rows], predictions, table.scored_truth
    )


def expected_of(snapshot: Snapshot) -> Expected:
    table, blend = snapshot.table, snapshot.blend
    assert blend is not None
    figures = blend.estimate.value, blend.estimate.low, blend.estimate.high, blend.constant
    return Expected(table.metric, *figures, len(table.split.rows))


def _trained_on(snapshot: Snapshot, new: pd.DataFrame) -> np.ndarray:
    table = snapshot.table
    if not len(new) or known_labels(table.schema, table.problem, new) is None:
        return np.zeros(len(new), dtype=bool)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the check itself notes them
        return overlap(table, *alike(table, table.frame, new)).known
