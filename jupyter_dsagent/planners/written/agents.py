"""Plans that a coding agent writes: what it is told, what it may run, and whose they are."""

from collections.abc import Callable, Iterable

import pandas as pd

from ...llm.columns import SAMPLE_ROWS
from ...llm.prompt import Prompt
from ...plans.plan import Plan, stage_of
from ...record.snapshot import Snapshot
from . import writer
from .briefing import COLUMN_TOKENS, Briefing


def brief(
    snapshot: Snapshot, name: str, input_of: Callable[[str, int], pd.DataFrame], share: str
) -> tuple[str, str, str]:
    """The task, the stage's rules and the plan's input, as our own prompts give them."""
    briefing, model = Briefing(snapshot, share), name.replace("tune/", "model/")
    values = writer.contract_values(snapshot, stage_of(name), model, *snapshot.options.allow_import)
    values |= briefing.columns(input_of(name, SAMPLE_ROWS))
    contract, columns = (
        Prompt(part, values).messages(2 * COLUMN_TOKENS)[-1]["content"]
        for part in ("_contract", "_columns")
    )
    return briefing.task(), contract, columns


def objection(plan: Plan, snapshot: Snapshot, imports: Iterable[str]) -> str | None:
    helpers = Briefing(snapshot, "schema").knowledge.helpers
    return writer.objection(plan, snapshot, imports, helpers)


def authors(snapshot: Snapshot) -> dict[str, str]:
    """The agent that wrote each plan, for those that nobody has edited since."""
    named = {note["plan"]: note["by"] for note in snapshot.notes if note["kind"] == "author"}
    plans = snapshot.plans
    return {
        name: by for name, by in named.items() if name in plans and plans[name].author == "model"
    }
