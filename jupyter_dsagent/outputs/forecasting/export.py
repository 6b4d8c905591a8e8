"""What an export of a forecast does in its own way."""

from collections.abc import Iterator

from ...record.snapshot import Snapshot
from ...runtime.coercion import type_of
from ...runtime.forecasting.model import QUANTILES
from ...task.kinds import as_for_rows
from ..deploy import export as for_rows
from ..deploy.data_inside import Inside


def export_cautions(snapshot: Snapshot, inside: Inside) -> Iterator[str]:
    yield "The export contains the history of every series, which forecasts start from."
    yield from as_for_rows(for_rows.export_cautions)(snapshot, inside)


def columns_exchanged(snapshot: Snapshot) -> dict[str, dict[str, str]]:
    task, frame = snapshot.task, snapshot.table.frame
    ids, known = (
        {name: str(type_of(frame[name])) for name in names}
        for names in ((*task.series, *task.time), task.known)
    )
    outputs = [task.target[0], *(f"{task.target[0]}_q{level:g}" for level in QUANTILES)]
    return {"inputs": ids | known, "ids": ids, "outputs": dict.fromkeys(outputs, "number")}
