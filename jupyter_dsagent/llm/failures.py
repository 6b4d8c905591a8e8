"""What can go wrong in a call, and how servers word it."""

import os
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..runtime.errors import DSAgentError

if TYPE_CHECKING:
    from .endpoint import Endpoint

KEY_VARIABLES = ("OPENAI_API_KEY", "AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN")
SHORTEST_KEY = 8
QUOTED_CHARACTERS = 200
OVERFLOW = re.compile(
    r"context[ _](length|size|window|limit)|maximum context|(prompt|input) is too long"
    r"|too many (input )?tokens|reduce the length|token count.{0,40}exceeds|max_model_len"
    r"|exceeds? the (maximum|max)( allowed)? (input length|number of tokens)|string too long",
    re.IGNORECASE,
)
FILTERED = re.compile(r"content[ _](filter|management policy|policy)", re.IGNORECASE)
NO_QUOTA = re.compile(r"insufficient[ _](quota|credits|balance)|current quota", re.IGNORECASE)
BAD_KEY = re.compile(r"(invalid|incorrect).{0,12}api[ _]key|api[ _]key not valid", re.IGNORECASE)


class ModelError(DSAgentError):
    """A call to the language model gave nothing usable."""


class Unavailable(ModelError):
    """No later call would fare better: the server, key, quota, time or token cap is at fault."""


class OutOfTime(ModelError):
    """The time for this piece of work is up, though the server may be sound."""


class BadReply(ModelError):
    """This reply is lost, but the next may be good."""


class Refused(BadReply):
    """The model or its filter declined, so asking again is pointless."""


@dataclass(frozen=True)
class Rejection:
    """A server's error, whether it came with an error status or inside a 200."""

    status: int
    text: str  # the whole body, since codes and messages have no fixed place in it
    message: str

    @classmethod
    def of(cls, status: int, body: object) -> "Rejection":
        detail = body[0] if isinstance(body, list) and body else body
        if isinstance(detail, dict):
            detail = detail.get("error", detail)
        if isinstance(detail, dict):
            code = detail.get("code")
            status = code if status == 200 and isinstance(code, int) else status
            detail = detail.get("message") or detail.get("detail") or detail
        return cls(status, str(body), quote(detail))

    @property
    def overflowed(self) -> bool:
        return self.status == 413 or bool(OVERFLOW.search(self.text))

    @property
    def is_final(self) -> bool:
        """Whether it objects to something that no change to the request would mend."""
        return any(pattern.search(self.text) for pattern in (FILTERED, NO_QUOTA, BAD_KEY))

    def error(self, endpoint: "Endpoint") -> ModelError:
        """Name the cause and the remedy."""
        place, said = endpoint.place, f"It said: {self.message}"
        if self.status == 402 or NO_QUOTA.search(self.text):
            return Unavailable(f"The quota at {place} is used up; add credit or change model.")
        if self.status == 401 or BAD_KEY.search(self.text):
            # The server's own words are left out, because they often quote part of the key.
            return Unavailable(f"{place} refused the API key; check {endpoint.key_variable}.")
        if FILTERED.search(self.text):
            return Refused(f"The content filter at {place} blocked the prompt.")
        if self.overflowed:
            return Unavailable(
                f"Even a shortened prompt overflows the context of {endpoint.model!r}; "
                f"serve it with 4,000 tokens or more. {said}"
            )
        if self.status == 404:
            remedy = "check the name and that OPENAI_BASE_URL ends in /v1"
            if endpoint.service == "ollama":
                remedy = f"run `ollama pull {endpoint.model}`"
            return Unavailable(f"{place} has no model {endpoint.model!r}; {remedy}. {said}")
        if self.status == 429:
            return Unavailable(f"{place} still limits the rate after retries; try later. {said}")
        if self.status == 200:
            return BadReply(f"{place} answered with an error in place of a reply. {said}")
        return Unavailable(f"{place} answered with HTTP {self.status}. {said}")


def without_keys(text: str) -> str:
    """Blank every key in a text: servers quote a key that they refuse."""
    for variable in KEY_VARIABLES:
        key = os.environ.get(variable, "").strip()
        if len(key) >= SHORTEST_KEY:
            text = text.replace(key, "<key>")
    return text


def quote(text: object) -> str:
    """One short line of a server's words, safe to print."""
    line = " ".join(without_keys(str(text)).split())
    line = "".join(character for character in line if character.isprintable())
    return line if len(line) <= QUOTED_CHARACTERS else line[:QUOTED_CHARACTERS] + "…"
