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
    contract = Prompt("_contract", values).messages(COLUMN_TOKENS)[-1]["content"]
    columns = briefing.columns(input_of(name, SAMPLE_ROWS))
    parts = (
        columns["legend"],
        columns["columns"](COLUMN_TOKENS),
        columns["rows"](COLUMN_TOKENS // 3),
    )
    return briefing.task(), contract, "\n".join(filter(None, parts))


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
