"""Reading a chat completion: its answer, and what it cost."""

import re
from typing import Any

from .failures import BadReply, Refused, quote, without_keys
from .replies import without_thoughts

REFUSAL = re.compile(
    r"[^\d{\n]{0,60}\bi(['’]m| am)? (can['’]?t|cannot|can not|won['’]t|will not|(un|not )able to)"
    r" (be able to )?(help|assist|comply|do (that|this)|fulfil|(provide|write) (that|this))"
    r"|[^\d{\n]{0,60}\bi (must|have to) (decline|refuse)",
    re.IGNORECASE,
)
LONGEST_REFUSAL = 500

Body = dict[str, Any]


class CutOff(BadReply):
    """The reply ran out of tokens."""


def sendable(text: str) -> str:
    """No key, and no lone surrogate, which neither JSON nor a file can encode."""
    return without_keys(text).encode(errors="replace").decode()


def content(body: Body) -> str:
    """The reply's text. Reasoning, which has fields of its own, is never the answer."""
    text = body["choices"][0]["message"].get("content")
    if isinstance(text, list):
        parts = [part.get("text") for part in text if isinstance(part, dict)]
        text = "".join(part for part in parts if isinstance(part, str))
    return sendable(text) if isinstance(text, str) else ""


def answer(body: Body) -> str:
    choice = body["choices"][0]
    text = without_thoughts(content(body))
    if refusal := choice["message"].get("refusal") or (text and is_refusal(text) and text):
        raise Refused(f"The language model refused: {quote(refusal)}")
    if choice.get("finish_reason") == "content_filter":
        raise Refused("The server's content filter blocked the reply.")
    if text is None or choice.get("finish_reason") == "length":
        raise CutOff("The language model's reply was cut off at its token limit, so it is unused.")
    if not text:
        raise CutOff("The language model's reply was empty.")
    return text


def is_refusal(text: str) -> bool:
    """Most servers have no field for one, so it comes as the reply."""
    return len(text) < LONGEST_REFUSAL and "```" not in text and bool(REFUSAL.match(text))


def has_reasoned(body: Body) -> bool:
    """Whether the model thought first, which spends the same cap as its answer."""
    message, counts = body["choices"][0]["message"], _counts(body)
    details = counts.get("completion_tokens_details")
    return bool(
        message.get("reasoning")
        or message.get("reasoning_content")
        or (isinstance(details, dict) and details.get("reasoning_tokens"))
        or usage(body).get("reply_tokens") not in (None, counts.get("completion_tokens"))
        or without_thoughts(content(body)) != content(body).strip()
        or not content(body)
    )


def usage(body: Body) -> dict[str, Any]:
    prompt, reply, total = (
        _counts(body).get(f"{name}_tokens") for name in ("prompt", "completion", "total")
    )
    if not (isinstance(prompt, int) and isinstance(reply, int) and prompt > 0):
        return {}
    # Some servers bill reasoning in the total alone.
    hidden = total - prompt - reply if isinstance(total, int) else 0
    return {"prompt_tokens": prompt, "reply_tokens": reply + max(hidden, 0)}


def _counts(body: Body) -> dict[str, Any]:
    return body["usage"] if isinstance(body.get("usage"), dict) else {}
