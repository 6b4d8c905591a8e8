"""Turn a model's replies into named plans with a docstring."""

import re
import textwrap
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from ...llm.failures import BadReply
from ...llm.prompt import TEXT, array, record
from ...llm.replies import cells_defining, code_blocks, items_in, json_in
from ...plans.plan import Plan

IDEAS = record(plans=array(record(name=TEXT, what=TEXT, how=TEXT, why=TEXT, suits=TEXT)))
UNREADABLE = "A reply of the language model held no plan, and was skipped."
NO_REASON = "Written by the language model."
FILLER = re.compile(r"an?|and|adds?|as|by|for|from|in|of|on|the|to|use|try|with")
DOCSTRING = re.compile(
    r"""\s*(?:#[^\n]*\n\s*)*(r?("{3}|'{3})(?:\\.|(?!\2)[^\\])*\2)[ \t]*(?:\n+|\Z)""", re.DOTALL
)
WIDTH = 93
LONGEST_FIELD = 2_000


def ideas_in(reply: str, stage: str) -> list[Plan]:
    """The plans that a planner's reply proposes: in words, or already coded."""
    if cells := cells_defining(defined_name(stage), reply):
        drafts = [coded(Plan(f"{stage}/written", ""), cell) for cell in cells]
        names = ["written" if d.reason == NO_REASON else slug(d.summary) for d in drafts]
        return [replace(d, name=f"{stage}/{n}") for d, n in zip(drafts, names, strict=True)]
    ideas = [plan for item in items_in(reply, "plans") if (plan := _idea(item, stage))]
    if not ideas and json_in(reply) not in ([], {"plans": []}):
        raise BadReply(UNREADABLE)
    return ideas


def code_in(reply: str, stage: str) -> str:
    """The cell in a coder's reply. The checks will say what is wrong with it."""
    cells = cells_defining(defined_name(stage), reply) or code_blocks(reply) or [""]
    return re.sub(r"\A%%dsagent.*\n", "", cells[-1])


def coded(plan: Plan, source: str, keep_reason: bool = True) -> Plan:
    """Give a plan new code, under its own docstring or under the one that came with the code."""
    new = replace(plan, source=re.sub(r"\r\n?", "\n", source), author="model")
    old_text, new_text = _split(plan)[0], _split(new)[0]
    head = (old_text or new_text) if keep_reason else (new_text or old_text)
    return replace(new, source=f"{head or docstring(NO_REASON)}{_split(new)[1]}")


def refused(plan: Plan, cause: str) -> Plan:
    """Keep a plan's code as comments, so that no later measuring can run it."""
    comments = "".join(f"# {line}".rstrip() + "\n" for line in _split(plan)[1].splitlines())
    head = docstring(*(plan.reason or NO_REASON).split("\n\n"))
    source = f"{head}{comments}raise ValueError({cause!r})\n".replace("\0", "")
    return replace(plan, source=source, author="model")


def without_code(plan: Plan) -> Plan:
    return replace(plan, source=_split(plan)[0])


def docstring(*paragraphs: str) -> str:
    escaped = (re.sub(r'(["\\])', r"\\\1", _one_line(text)) for text in paragraphs if text.strip())
    lines = [textwrap.fill(text, WIDTH, break_long_words=False) for text in escaped]
    return '"""' + "\n\n".join(lines) + "\n" * (len(lines) > 1) + '"""\n'


def defined_name(stage: str) -> str:
    return "space" if stage == "tune" else "step"


def slug(text: str, words: int = 2) -> str:
    found = [word for word in re.findall(r"[a-z0-9]+", text.lower()) if not FILLER.fullmatch(word)]
    return "_".join(found[:words])[:32] or "written"


def free_name(name: str, taken: Collection[str]) -> str:
    stem, number = re.sub(r"_\d+$", "", name), 1
    while name in taken:
        number += 1
        name = f"{stem}_{number}"
    return name


def _idea(item: Any, stage: str) -> Plan | None:
    fields = item if isinstance(item, dict) else {"what": item}

    def text(*keys: str) -> str:
        return next((fields[key] for key in keys if isinstance(fields.get(key), str)), "").strip()

    what = text("what", "title", "summary", "description", "plan", "idea") or text("how")
    if not what:
        return None
    why, suits = text("why", "rationale", "reason"), text("suits", "when")
    reasons = [f"{label}: {t.rstrip('.')}." for label, t in (("Why", why), ("Suits", suits)) if t]
    source = docstring(what.rstrip(".") + ".", text("how"), " ".join(reasons))
    name = slug(text("name").rpartition("/")[2] or what, 3)
    return Plan(f"{stage}/{name}", source, "model")


def _split(plan: Plan) -> tuple[str, str]:
    """A plan's docstring as it is spelled, and the rest, even if that has a syntax error."""
    match = DOCSTRING.match(plan.source)
    return (match[1] + "\n", plan.source[match.end() :]) if match else ("", plan.source)


def _one_line(text: str) -> str:
    return "".join(filter(str.isprintable, " ".join(text.split())))[:LONGEST_FIELD]
