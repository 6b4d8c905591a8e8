"""`%dsagent remember`: save plans to the knowledge folder."""

from pathlib import Path
from typing import Annotated, Any

from ...runtime.errors import DSAgentError
from ..arguments import Settings
from ..context import Context


def remember(
    context: Context,
    plan: Annotated[str | None, "Default: the best path's plans that gained.", "STAGE/NAME"] = None,
    *,
    settings: Annotated[dict[str, Any], Settings("knowledge")],
) -> None:
    """Write a plan, or the run's winning plans, into the knowledge folder.

    Each is saved with its measured gain. Later runs with --knowledge try first those that fit.
    """
    from ...outputs import remember as remembering

    snapshot = context.run.snapshot()
    folder = settings.get("knowledge") or snapshot.options.knowledge or context.options().knowledge
    if folder is None:
        raise DSAgentError("This run has no knowledge folder. Name one with --knowledge DIR.")
    lines = remembering.remember(snapshot, Path(folder).expanduser(), [plan] if plan else [])
    context.say("\n".join(lines))
