"""What an export of a forecast does in its own way."""

from ...record.snapshot import Snapshot
from ...task.kinds import as_for_rows
from ..deploy import export as for_rows
from ..deploy.data_inside import Inside


def export_template(snapshot: Snapshot, name: str) -> str:
    return f"forecast/{name}.jinja"


def export_cautions(snapshot: Snapshot, inside: Inside) -> list[str]:
    own = "The export contains the history of every series, which forecasts start from."
    return [own, *as_for_rows(for_rows.export_cautions)(snapshot, inside)]
