"""For the person who reviews an agent's run: all of its plans, and who wrote each."""

from itertools import groupby

from ...planners.written.agents import authors
from ...plans.plan import Plan
from ...record.snapshot import Snapshot
from ...settings import STAGES
from ..markup.page import fenced, markdown_cell
from .blocks import Block, Head
from .layout import heading, plan_block

AUTHORS = {
    "built-in": "Built in",
    "you": "By you",
    "model": "By the language model",
    "knowledge": "From the knowledge folder",
    "engine": "By an engine",
}


def with_authors(snapshot: Snapshot, blocks: list[Block]) -> list[Block]:
    """Lay the plans out again by author, where an agent wrote any. The other cells stay."""
    if not (agents := authors(snapshot)):
        return blocks
    heads = {block: Head.of(block.source or "") for block in blocks if block.type == "code"}
    chosen = {head.subject: block for block, head in heads.items() if head.kind == "plan"}
    titles = {
        name: f"By {markdown_cell(agents[name])}" if name in agents else AUTHORS[plan.author]
        for name, plan in snapshot.plans.items()
        if name in chosen or name in agents or plan.author == "you"
    }
    plans = []
    for stage in STAGES:
        names = [name for name in titles if snapshot.plans[name].stage == stage]
        names.sort(key=lambda name: (name in agents, titles[name]))
        plans += [heading(stage, "")] if names else []
        for title, group in groupby(names, titles.__getitem__):
            written = [chosen.get(name) or _block(snapshot, snapshot.plans[name]) for name in group]
            plans.append(Block(f"#### {title}", type="markdown"))
            plans += sorted(written, key=lambda block: block.type != "code")
    first = min(
        blocks.index(heading(stage, "")) for stage in STAGES if heading(stage, "") in blocks
    )
    return [*blocks[:first], *plans, *blocks[blocks.index(heading("ensemble", "")) :]]


def _block(snapshot: Snapshot, plan: Plan) -> Block:
    """A plan that fails is shown as text, or it would stop Run All."""
    entries = [entry for entry in snapshot.entries if plan.name in entry.path]
    if {entry.status for entry in entries} != {"failed"}:
        return plan_block(plan, "", collapsed=True)
    cause = markdown_cell(entries[0].result and entries[0].result.failure)
    return Block(f"`{plan.name}` failed: {cause}\n\n{fenced(plan.source)}", type="markdown")
