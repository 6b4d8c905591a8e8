"""Prompts: a text file, its values, and the long parts that shrink to fit a context."""

import functools
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import jinja2

# Tokenizers split digits one by one and long words into pieces. This errs on the high side.
PIECE = re.compile(r"[A-Z]?[a-z]{1,7}|[A-Z]{1,3}|\d|[!-/:-@\[-`{-~]{1,2}|\n *|[^\s]")

Elastic = Callable[[int], str]
"""A part of a prompt: given a number of tokens, it says as much as fits in them."""


def estimate_tokens(text: str) -> int:
    return max(len(PIECE.findall(text)), round(len(text) / 3.6))


def clipped(text: str) -> Elastic:
    """A text that gives up its end."""

    def within(tokens: int) -> str:
        kept = text[: tokens * 4]
        while kept and estimate_tokens(kept) > tokens:
            kept = kept[: int(len(kept) * 0.9)]
        return text if kept == text else f"{kept} […]" if kept else ""

    return within


def leading(items: Sequence[str], separator: str = "\n") -> Elastic:
    """A list, most useful first, that gives up its last items and says so."""

    def within(tokens: int) -> str:
        room = tokens
        for count, item in enumerate(items):
            room -= estimate_tokens(item) + 1
            if room < 0:
                return separator.join([*items[:count], f"({len(items) - count} more not shown)"])
        return separator.join(items)

    return within


@functools.cache
def _templates() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader("jupyter_dsagent.llm", "prompts"),
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )


@dataclass(frozen=True)
class Prompt:
    """The prompt of `prompts/<role>.txt`. Values that are callable are elastic."""

    role: str
    values: Mapping[str, Any] = field(default_factory=dict)
    schema: Mapping[str, Any] | None = None

    def essence(self, tokens: int) -> list[dict[str, str]]:
        """The messages less the `history`, which the clock decides. Replies are cached by these."""
        return Prompt(self.role, {**self.values, "history": ""}).messages(tokens)

    def messages(self, tokens: int) -> list[dict[str, str]]:
        """Render within `tokens`. Short parts stay whole, and long ones share what is left."""
        system = _templates().get_template("system.txt").render().strip()
        template = _templates().get_template(f"{self.role}.txt")
        elastic = {name: part for name, part in self.values.items() if callable(part)}
        bare = template.render({**self.values, **{name: f"<{name}>" for name in elastic}})
        parts = {name: part for name, part in elastic.items() if f"<{name}>" in bare}
        room = max(tokens - estimate_tokens(system + bare) - 10 * len(parts), 0)
        wishes = {name: estimate_tokens(part(room)) for name, part in parts.items()}
        texts = dict.fromkeys(elastic, "")
        for done, name in enumerate(sorted(parts, key=wishes.__getitem__)):
            texts[name] = parts[name](max(room, 0) // (len(parts) - done))
            room -= estimate_tokens(texts[name])
        text = re.sub(r"\n{3,}(?=## )", "\n\n", template.render({**self.values, **texts}))
        return [{"role": "system", "content": system}, {"role": "user", "content": text.strip()}]


def record(**fields: Mapping[str, Any]) -> dict[str, Any]:
    """An object schema as strict servers want it: every field required, and no others."""
    return {
        "type": "object",
        "properties": fields,
        "required": list(fields),
        "additionalProperties": False,
    }


def array(items: Mapping[str, Any]) -> dict[str, Any]:
    return {"type": "array", "items": items}


TEXT = {"type": "string"}
