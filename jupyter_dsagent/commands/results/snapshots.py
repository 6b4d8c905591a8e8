"""`snapshots`: write the cell that makes a main table and its target from events."""

import shlex
from typing import Annotated, Any

from ...settings import OUTCOME_FLAGS
from ..arguments import Settings
from ..context import Context


def snapshots(
    context: Context,
    data: Annotated[str, "A database, a folder, a workbook or a dict of tables.", "DATA"],
    words: Annotated[str, "Such as 'no order in the next 90 days, each quarter'.", "WORDS"] = "",
    *,
    settings: Annotated[dict[str, Any], Settings(*OUTCOME_FLAGS, "stamps")],
    body: str = "",
) -> None:
    """Write the pandas that builds a main table from events, and the cell that searches on it."""
    from ...intake.main_table import outcome_of, own_link, unheeded_condition
    from ...runtime.related.sources import gather
    from ...runtime.related.sql import is_url, public_address

    found = gather(context.data(data))
    outcome = outcome_of(found, f"{words} {body}", context.options(**settings))
    frame, gap, remark = outcome.built(found.frames)
    place = (
        data if data in context.namespace else repr(public_address(data) if is_url(data) else data)
    )
    flags = ["--tables", "tables", "--target", outcome.target, "--time", outcome.time]
    flags += ["--gap", str(gap)] if gap else []
    flags += ["--stamps", f"{outcome.events}={outcome.stamp}"]
    flags += [word for link in own_link(found, outcome) for word in ("--links", link)]
    search = f"%%dsagent --data snapshots {shlex.join(flags)}\nPredict {outcome.target}."
    cell = outcome.cell(found.frames[outcome.events], place)
    dates = frame[outcome.time].nunique()
    unheeded = unheeded_condition(outcome, found.frames[outcome.events], f"{words} {body}")
    context.say(f"The cell below makes {len(frame):,} rows at {dates:,} dates.{remark}{unheeded}")
    context.insert([cell.rstrip(), search])
    context.answer(source=cell, target=outcome.target, time=outcome.time, gap=gap)
