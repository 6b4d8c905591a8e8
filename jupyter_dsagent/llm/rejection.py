"""A server's error, and what it means. Every server has its own wording."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from .endpoint import Endpoint
from .failures import BadReply, ModelError, Refused, Unavailable, quote


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


OVERFLOW = _words(
    r"context[ _](length|size|window|limit)|maximum context|(prompt|input) is too long"
    r"|too many (input )?tokens|reduce the length|token count.{0,40}exceeds|max_model_len"
    r"|exceeds? the (maximum|max)( allowed)? (input length|number of tokens)|string too long"
    r"|request too large|max_new_tokens` must be"
)
CONTEXT = _words(r"(?:context (?:length|size) (?:is|of)(?: only)?|must be <=|n_ctx\W+) ?(\d+)")
COUNTED = _words(r"(\d+) (?:input tokens|in the messages|of text input|`inputs` tokens)")
CAP_TOO_LARGE = _words(
    r"max_(completion_)?tokens.*(too large|at most|less than|valid range|maximum|exceed|<=)"
)
FILTERED = _words(r"content[ _](filter|management policy|policy)")
BAD_KEY = _words(r"(invalid|incorrect).{0,12}api[ _]key|api[ _]key not valid")
NO_CREDIT = _words(r"insufficient[ _](quota|credits|balance)")
# Gemini says this of a minute's limit too, with the same words as OpenAI has for no credit.
QUOTA = _words(r"current quota")
MINUTE = _words(r"per[ _-]?minute")
DAY = _words(r"per[ _-]?day")
THROTTLED = _words(r"throttl|please wait|rate[ _-]?limit|too many requests")
PLEASE_WAIT = _words(r"please wait")
WAIT = _words(
    r"(?:retry|try again)(?: in| after|_?delay)\W+(?:(\d+)m(?!s))?(\d+(?:\.\d+)?) ?(ms|s)"
)
SMALLEST_CAP = 1_000  # a smaller number in a message is a status or an index


@dataclass(frozen=True)
class Rejection:
    """A server's error, whether it came with an error status or inside a 200."""

    status: int
    text: str  # the whole body, since codes and messages have no fixed place in it
    message: str
    inside_200: bool = False  # so the SDK has not retried it
    has_retry_after: bool = False  # so the SDK has waited as long as the server asked

    @classmethod
    def of(cls, status: int, body: object, headers: Mapping[str, str] | None = None) -> "Rejection":
        detail, inside = body[0] if isinstance(body, list) and body else body, status == 200
        if isinstance(detail, dict):
            detail = detail.get("error", detail)
        if isinstance(detail, dict):
            code = str(detail.get("code"))
            status = int(code) if inside and re.fullmatch(r"[45]\d\d", code) else status
            detail = detail.get("message") or detail.get("detail") or detail
        told = any(name.lower().startswith("retry-after") for name in headers or ())
        return cls(status, str(body), quote(detail), inside, told)

    @property
    def is_out_of_quota(self) -> bool:
        if self.status == 402 or self._has(NO_CREDIT):
            return True
        return self._has(QUOTA) and not (self._has(MINUTE, DAY) or self.seconds_to_wait)

    @property
    def is_rate_limit(self) -> bool:
        """A request that is too large for a minute's tokens will be so in every minute."""
        too_large = self.status == 413 or "request too large" in self.text.lower()
        limited = self.status == 429 or (self.status in (200, 400) and self._has(THROTTLED))
        return limited and not (too_large or self.is_out_of_quota)

    @property
    def may_pass(self) -> bool:
        """Whether a wait may cure it, beyond the waits of the SDK, which reads only headers."""
        if not self.is_rate_limit:
            return self.inside_200 and self.status >= 500
        waited_out = self.has_retry_after and not (self.seconds_to_wait or self._has(PLEASE_WAIT))
        return not (waited_out or self._has(DAY))

    @property
    def seconds_to_wait(self) -> float | None:
        if not (asked := WAIT.search(self.text)):
            return None
        return 60 * int(asked[1] or 0) + float(asked[2]) / (1_000 if asked[3] == "ms" else 1)

    @property
    def overflowed(self) -> bool:
        return not self.is_rate_limit and (self.status == 413 or self._has(OVERFLOW))

    @property
    def context(self) -> int | None:
        """The tokens that prompt and reply must share, if an overflow names them."""
        return _number(CONTEXT, self.text) if self.overflowed else None

    @property
    def prompt_tokens(self) -> int | None:
        """The server's count of the prompt, or a lower bound on it."""
        return _number(COUNTED, self.text)

    def cap_below(self, refused: int) -> int | None:
        """A cap to try next, if the objection is that this one is more than the model writes."""
        if self.status not in (400, 422) or not self._has(CAP_TOO_LARGE):
            return None
        named = [int(n) for n in re.findall(r"\d+", self.message)]
        return max((n for n in named if SMALLEST_CAP <= n < refused), default=refused // 2)

    @property
    def is_final(self) -> bool:
        """Whether it objects to something that no change to the request would mend."""
        return self.is_out_of_quota or self.is_rate_limit or self._has(FILTERED, BAD_KEY)

    def error(self, endpoint: Endpoint) -> ModelError:
        """Name the cause and the remedy."""
        place, said = endpoint.place, f"It said: {self.message}"
        if self.is_out_of_quota:
            return Unavailable(f"The quota at {place} is used up; add credit or change model.")
        if self.status == 401 or self._has(BAD_KEY):
            # The server's own words are left out, because they often quote part of the key.
            remedy = (
                "run `ollama signin`" if endpoint.is_ollama else f"check {endpoint.key_variable}"
            )
            return Unavailable(f"{place} refused the API key; {remedy}.")
        if self._has(FILTERED):
            return Refused(f"The content filter at {place} blocked the prompt.")
        if self.is_rate_limit:
            limit = "has reached its daily limit" if self._has(DAY) else "still limits the rate"
            return Unavailable(f"{place} {limit}; try later. {said}")
        if self.overflowed:
            return Unavailable(
                f"Even a shortened prompt overflows the context of {endpoint.model!r}; "
                f"serve it with 4,000 tokens or more. {said}"
            )
        if self.status == 404:
            remedy = "check the name and that OPENAI_BASE_URL ends in /v1"
            if endpoint.is_ollama:
                remedy = f"run `ollama pull {endpoint.model}`"
            return Unavailable(f"{place} has no model {endpoint.model!r}; {remedy}. {said}")
        if self.status == 200:
            return BadReply(f"{place} answered with an error in place of a reply. {said}")
        return Unavailable(f"{place} answered with HTTP {self.status}. {said}")

    def _has(self, *patterns: re.Pattern[str]) -> bool:
        return any(pattern.search(self.text) for pattern in patterns)


def _number(pattern: re.Pattern[str], text: str) -> int | None:
    return int(found[1]) if (found := pattern.search(text)) else None
