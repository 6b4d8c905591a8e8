"""Ask a model for one reply, whatever the habits of its server."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ..plans.fingerprint import digest
from ..settings import Options
from .endpoint import Endpoint
from .failures import (
    BadReply,
    ModelError,
    OutOfTime,
    Refused,
    Rejection,
    Unavailable,
    quote,
    without_keys,
)
from .ledger import Call, Ledger, Messages
from .prompt import Prompt, estimate_tokens
from .replies import without_thoughts
from .transport import Abandoned, post

PROMPT_TOKENS = 3_800
REPLY_TOKENS = 2_000
SMALL_REPLY_TOKENS = 1_000
LEAST_REPLY_TOKENS = 100
LEAST_PATIENCE = 120
SLOW_CALL_SECONDS = 20  # a quicker call says more about the delay than about the speed
CAP_MARGIN = 1.25  # a small tokenizer and a chat template can pass our estimate of a prompt
CAP_NAMES = ("max_tokens", "max_completion_tokens")
SHARED = {
    "schema": "column names and types, but no values",
    "stats": "column names and summary statistics, but no rows or rare values",
    "rows": "column names, statistics and a few rows",
}


class _CutOff(BadReply):
    """The reply ran out of tokens."""


class Client:
    """The model that `options.llm` names, with what its server has refused so far."""

    def __init__(self, options: Options, ledger: Ledger, say: Callable[[str], None]) -> None:
        self.options, self.ledger, self.say = options, ledger, say
        self.endpoint = Endpoint.named(options.llm or "")
        self.failure: Unavailable | None = None  # once set, nothing more is sent
        context, service = self.endpoint.context, self.endpoint.service
        self._prompt_tokens = context - SMALL_REPLY_TOKENS if context else PROMPT_TOKENS
        self._reply_tokens = REPLY_TOKENS
        self._cap_name = CAP_NAMES[service in ("openai", "azure")]
        self._optional = {"response_format"} | ({"store"} if service == "openai" else set())
        self._silence = 0.0  # seconds waited since the server last answered
        self._warned = False
        self.waited = 0.0
        self.tokens_per_second = 1_000.0  # as the last call found it

    def ask(self, prompt: Prompt, left: Callable[[], float] = lambda: math.inf) -> str:
        """Return the whole reply to a prompt, or raise a ModelError once no seconds are `left`."""
        key = digest(self.endpoint.model, self.endpoint.place, prompt.essence(PROMPT_TOKENS))
        if reply := self.ledger.recall(key):
            self.ledger.add(replace(self._call(prompt), reply=reply, cached=True))
            return reply
        if self.failure:
            raise self.failure
        started = time.monotonic()
        try:
            reply = self._negotiate(prompt, left)
        except Unavailable as failure:
            self.failure = failure
            raise
        finally:
            self.waited += time.monotonic() - started
        self.ledger.remember(key, reply)
        return reply

    def _negotiate(self, prompt: Prompt, left: Callable[[], float]) -> str:
        """The SDK retries what time may cure. Here a request is repeated only after a change."""
        changed: set[str] = set()
        while True:
            call = self._call(prompt)
            try:
                answer = self._exchange(call, prompt, left)
            except _CutOff:
                if not self._raise_cap(changed):
                    raise
                continue
            if isinstance(answer, str):
                return answer
            if not self._adapt(answer, prompt, call.messages, changed):
                raise answer.error(self.endpoint)

    def _call(self, prompt: Prompt) -> Call:
        messages = [
            {**message, "content": _sendable(message["content"])}
            for message in prompt.messages(self._prompt_tokens)
        ]
        model, place = self.endpoint.model, self.endpoint.place
        return Call(prompt.role, model, place, self.options.share, messages)

    def _exchange(self, call: Call, prompt: Prompt, left: Callable[[], float]) -> str | Rejection:
        """Send one request and log it, however it ends."""
        self.endpoint.check()
        request = self._request(call.messages, prompt)
        if left() <= 0:
            raise OutOfTime(self.endpoint.timed_out)
        self._disclose(call)
        call = replace(call, failure="Interrupted.")
        try:
            body = self._post(request, left)
            if isinstance(body, Rejection):
                call = replace(call, failure=str(body.error(self.endpoint)))
                return body
            call = replace(call, reply=_content(body), failure="", **_usage(body))
            self._warn_of_lost_prompt(call)
            return _answer(body)
        except ModelError as error:
            abandoned = isinstance(error.__context__, Abandoned)
            call = replace(call, failure=str(error), abandoned=abandoned)
            raise
        finally:
            self.ledger.add(call)

    def _disclose(self, call: Call) -> None:
        if any((old.place, old.share) == (call.place, call.share) for old in self.ledger.calls):
            return
        hosted = self.endpoint.service != "ollama"
        self.say(
            f"{call.model} at {call.place} is sent your words, any description file, the plans' "
            f"code and scores, and {SHARED[call.share]} (--share {call.share}). "
            f"{'That server decides what it keeps. ' * hosted}"
            "`%dsagent status --prompts` shows every prompt."
        )

    def _request(self, messages: Messages, prompt: Prompt) -> dict[str, Any]:
        """Only what is needed: servers refuse temperatures, seeds and fields they do not know."""
        request: dict[str, Any] = {"model": self.endpoint.model, "messages": messages}
        request[self._cap_name] = self._reply_room(_size(messages))
        if "store" in self._optional:
            request["store"] = False
        if prompt.schema and "response_format" in self._optional:
            schema = {"name": prompt.role, "schema": prompt.schema, "strict": True}
            request["response_format"] = {"type": "json_schema", "json_schema": schema}
        return request

    def _reply_room(self, prompt_tokens: int) -> int:
        room, cap = self._reply_tokens, self.options.llm_tokens
        if self.endpoint.context:
            room = min(room, max(self.endpoint.context - prompt_tokens, LEAST_REPLY_TOKENS))
        if cap is None:
            return room
        unspent = cap - self.ledger.spent - int(CAP_MARGIN * prompt_tokens)
        if unspent < LEAST_REPLY_TOKENS:
            raise Unavailable(
                f"The language model's next call would pass the cap of {cap:,} tokens "
                f"({self.ledger.spent:,} are spent). Raise --llm-tokens to go on."
            )
        return min(room, unspent)

    def _post(
        self, request: dict[str, Any], left: Callable[[], float]
    ) -> dict[str, Any] | Rejection:
        # A silent server gets half the allowance, not all of it.
        allowance = self.options.llm_budget
        patience = min(allowance, max(LEAST_PATIENCE, allowance / 2)) - self._silence
        started, allowed = time.monotonic(), left()
        try:
            body = post(self.endpoint, request, patience, lambda: left() <= 0)
        except Abandoned:
            waited = time.monotonic() - started
            if waited < min(patience, allowed) - 1:
                raise OutOfTime("The call to the language model was stopped.") from None
            self._silence += waited
            self.tokens_per_second = 0.0
            failure = Unavailable if waited >= patience else OutOfTime
            raise failure(self.endpoint.timed_out) from None
        self._silence, waited = 0.0, time.monotonic() - started
        if isinstance(body, dict) and waited > SLOW_CALL_SECONDS:
            written = _usage(body).get("reply_tokens") or estimate_tokens(_content(body))
            self.tokens_per_second = written / waited
        return body

    def _raise_cap(self, changed: set[str]) -> bool:
        if changed & {"raised", "shrunk"} or self.endpoint.context:
            return False
        changed.add("raised")
        self._reply_tokens = 4 * REPLY_TOKENS
        return True

    def _adapt(self, error: Rejection, prompt: Prompt, sent: Messages, changed: set[str]) -> bool:
        """Change what the server objects to, for this call and all later ones."""
        if error.overflowed:
            self._prompt_tokens = int(_size(sent) * 0.6)
            self._reply_tokens = SMALL_REPLY_TOKENS
            return _first_time("shrunk", changed)
        if error.status not in (400, 422, 500, 501) or error.is_final:
            return False
        if self._cap_name in error.text and _first_time("swapped", changed):
            self._cap_name = CAP_NAMES[self._cap_name == CAP_NAMES[0]]
            return True
        sent_fields = self._optional - (set() if prompt.schema else {"response_format"})
        named = {name for name in sent_fields if name in error.text}
        if not named and (error.status != 500 or "schema" in error.text):
            named = sent_fields & {"response_format"}
        self._optional -= named
        return bool(named)

    def _warn_of_lost_prompt(self, call: Call) -> None:
        size = _size(call.messages)
        if self._warned or not (self.endpoint.context and call.prompt_tokens):
            return
        if size > 1_000 and call.prompt_tokens < size / 2:
            self._warned = True
            self.say(
                f"The server read {call.prompt_tokens:,} tokens of a prompt of about {size:,}, so "
                "it may have cut the prompt. Raise OLLAMA_CONTEXT_LENGTH."
            )


def _first_time(change: str, changed: set[str]) -> bool:
    new = change not in changed
    changed.add(change)
    return new


def _size(messages: Messages) -> int:
    return sum(estimate_tokens(message["content"]) for message in messages)


def _sendable(text: str) -> str:
    """No key, and no lone surrogate, which neither JSON nor a file can encode."""
    return without_keys(text).encode(errors="replace").decode()


def _content(body: dict[str, Any]) -> str:
    """The reply's text. Reasoning, which has fields of its own, is never the answer."""
    content = body["choices"][0]["message"].get("content")
    if isinstance(content, list):
        parts = [part.get("text") for part in content if isinstance(part, dict)]
        content = "".join(part for part in parts if isinstance(part, str))
    return _sendable(content) if isinstance(content, str) else ""


def _answer(body: dict[str, Any]) -> str:
    choice = body["choices"][0]
    if refusal := choice["message"].get("refusal"):
        raise Refused(f"The language model refused: {quote(refusal)}")
    if choice.get("finish_reason") == "content_filter":
        raise Refused("The server's content filter blocked the reply.")
    answer = without_thoughts(_content(body))
    if answer is None or choice.get("finish_reason") == "length":
        raise _CutOff("The language model's reply was cut off at its token limit, so it is unused.")
    if not answer:
        raise _CutOff("The language model's reply was empty.")
    return answer


def _usage(body: dict[str, Any]) -> dict[str, Any]:
    usage = body["usage"] if isinstance(body.get("usage"), dict) else {}
    prompt, reply, total = (
        usage.get(f"{name}_tokens") for name in ("prompt", "completion", "total")
    )
    if not (isinstance(prompt, int) and isinstance(reply, int) and prompt > 0):
        return {}
    # Some servers bill reasoning in the total alone.
    hidden = total - prompt - reply if isinstance(total, int) else 0
    return {"prompt_tokens": prompt, "reply_tokens": reply + max(hidden, 0)}
