"""Reading replies liberally: models wrap what was asked for in thoughts, prose and fences."""

import ast
import json
import re
import textwrap
from typing import Any

THINKING = r"think|thinking|thought|reasoning"
FENCE = re.compile(
    r"(?P<indent>^[ \t]*)?(?P<fence>`{3,}|~{3,})[ \t]*(?P<language>[\w+-]*)[^\n`]*\n"
    r"(?P<body>.*?)(?P=fence)[ \t]*$",
    re.DOTALL | re.MULTILINE,
)
PYTHON = ("", "python", "python3", "py", "ipython")
JSON_ATTEMPTS = 50


def without_thoughts(text: str) -> str | None:
    """The answer that follows any inline reasoning, or None if the reasoning never ended."""
    answer = re.split(rf"</(?:{THINKING})>", text)[-1]
    return None if re.match(rf"\s*<(?:{THINKING})>", answer) else answer.strip()


def code_blocks(text: str) -> list[str]:
    """The fenced blocks that may be Python, in order."""
    return [
        textwrap.dedent(match["body"]).strip("\n").rstrip() + "\n"
        for match in FENCE.finditer(text.replace("\r\n", "\n"))
        if match["language"].lower() in PYTHON and match["body"].strip()
    ]


def prose(text: str) -> str:
    """A reply without its Python blocks."""
    kept = FENCE.sub(lambda m: "" if m["language"].lower() in PYTHON else m[0], text)
    return re.sub(r"\n{3,}", "\n\n", kept).strip()


def cells_defining(name: str, text: str) -> list[str]:
    """Code in a reply that defines `name`: fenced, inside JSON, or the bare reply itself."""
    defines = re.compile(rf"^(?:def |class ){name}\b|^{name}\s*(?::[^=\n]+)?=", re.MULTILINE)
    inside_json = [block for value in _strings(json_in(text)) for block in _code(value)]
    for candidates in (code_blocks(text), inside_json, _code(text)):
        if cells := [block for block in candidates if defines.search(block)]:
            return cells
    return []


def _code(text: str) -> list[str]:
    try:
        ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return code_blocks(text)
    return [text.strip() + "\n"]


def _strings(value: Any) -> list[str]:
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return [text for item in items for text in _strings(item)]
    return [value] if isinstance(value, str) else []


def json_in(text: str) -> Any:
    """The longest JSON object or array in a reply, or None."""
    decoder, best, longest, position = json.JSONDecoder(strict=False), None, 0, 0
    text = re.sub(r",(\s*[}\]])", r"\1", text)  # trailing commas
    for _ in range(JSON_ATTEMPTS):
        if not (opening := re.compile(r"[{\[]").search(text, position)):
            break
        try:
            value, position = decoder.raw_decode(text, opening.start())
        except (ValueError, RecursionError):
            position = opening.end()
            continue
        if position - opening.start() > longest:
            best, longest = value, position - opening.start()
    return best


def items_in(text: str, key: str) -> list[Any]:
    """The list under `key`, under some other key, or standing alone."""
    value = json_in(text)
    if isinstance(value, dict):
        if isinstance(value.get(key), list):
            return value[key]
        lists = [v for v in value.values() if isinstance(v, list) and v and isinstance(v[0], dict)]
        return lists[0] if lists else [value]
    return value or []
