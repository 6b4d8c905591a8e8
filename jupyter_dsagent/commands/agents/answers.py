"""What an agent is told: only what `--share` allows, and little enough for its context."""

import json
from collections.abc import Callable, Iterator
from typing import Any

from ...llm.privacy import Privacy
from ..scripts.document import Document

LONGEST_ANSWER = 8_000  # characters
DIGITS = 6
# Our own words and the plans' names, in which a rare value could be found only by chance.
OWN_WORDS = frozenset({"path", "name", "against", "status", "author", "metric", "verdict", "kind"})
ALREADY_SHARED = frozenset({"columns_described", "contract", "remedy", "folder", "file"})
WHOLE = frozenset({"source", "contract", "cell"})  # of no use in part


def shared(document: Document, privacy: Privacy, given: str, has_new_rows: bool) -> dict[str, Any]:
    """`given` is all that the agent sent. With `has_new_rows`, `privacy` lacks their values."""

    def text(key: str, value: str) -> str:
        if key in OWN_WORDS | ALREADY_SHARED:
            return value
        if key == "source":
            return privacy.code(value)
        if key == "error" and (" raised " in value or not privacy.frames):
            return privacy.error(value, given)  # a plan's own error, which may say anything
        if has_new_rows and privacy.share != "rows":
            value = privacy.quotes(value, given)
        return "\n".join(map(privacy.prose, value.split("\n")))

    data = document.data()
    del data["tables"]  # the text has them
    found = {finding["message"] for finding in data.get("findings", ())}
    data["warnings"] = [warning for warning in data["warnings"] if warning not in found]
    return {k: _mapped(k, v, text) for k, v in data.items() if v not in ("", []) or k == "paths"}


def _mapped(key: str, value: Any, text: Callable[[str, str], str]) -> Any:
    if isinstance(value, dict):
        return {name: _mapped(name, item, text) for name, item in value.items()}
    if isinstance(value, list):
        return [_mapped(key, item, text) for item in value]
    if isinstance(value, float):
        return float(f"{value:.{DIGITS}g}")
    return text(key, value) if isinstance(value, str) else value


def fitted(data: dict[str, Any]) -> dict[str, Any]:
    """Shorten the longest list or text until the answer fits, and say what went."""
    left_out: dict[str, int] = {}
    while _size({k: v for k, v in data.items() if k not in WHOLE}) > LONGEST_ANSWER:
        holder, key = max(_long_parts(data), key=lambda p: _size(p[0][p[1]]), default=(None, ""))
        if holder is None:
            break
        whole, kept = holder[key], holder[key][: len(holder[key]) * 3 // 4]
        what = f"{key} ({'items' if isinstance(whole, list) else 'characters'})"
        holder[key], left_out[what] = kept, left_out.get(what, 0) + len(whole) - len(kept)
    return data | ({"left_out_at_the_end": left_out} if left_out else {})


def _long_parts(data: dict[str, Any]) -> Iterator[tuple[dict[str, Any], str]]:
    for key, value in data.items():
        if isinstance(value, dict):
            yield from _long_parts(value)
        elif isinstance(value, str | list) and len(value) > 1 and key not in WHOLE:
            yield data, key


def _size(value: Any) -> int:
    return len(json.dumps(value, ensure_ascii=False))
