"""What one server accepts, learned from its objections: the fields, and the sizes in tokens."""

import math
import re
from typing import Any

from . import completion
from .endpoint import Endpoint
from .ledger import Messages
from .prompt import Prompt, estimate_tokens
from .rejection import Rejection

PROMPT_TOKENS = 3_800
SMALL_REPLY_TOKENS = 1_000
REPLY_TOKENS = 2_000
LONG_REPLY_TOKENS = 8_000
REASONING_TOKENS = 25_000  # the room that OpenAI advises for reasoning and answer together
LEAST_REPLY_TOKENS = 100
COUNT_MARGIN = 1.1
CAP_NAMES = ("max_tokens", "max_completion_tokens")
REASONING_MODEL = re.compile(r"(.*/)?(o\d|gpt-[5-9])")
# Ollama thinks unless it is told not to, and some of its models can only think less.
LESS_THINKING = {"none": "low"}


def size(messages: Messages) -> int:
    return sum(estimate_tokens(message["content"]) for message in messages)


class Habits:
    def __init__(self, endpoint: Endpoint, reply_tokens: int | None) -> None:
        self.context: int | None = None  # the tokens that prompt and reply share, where known
        self._is_cap_chosen = reply_tokens is not None
        reasons = REASONING_MODEL.match(endpoint.model)
        self._reply_tokens = reply_tokens or (REASONING_TOKENS if reasons else REPLY_TOKENS)
        self._longest_reply = math.inf
        self._prompt_tokens = PROMPT_TOKENS
        self._inflation = 1.0  # the server's count of a prompt, over ours
        self._cap_name = CAP_NAMES[endpoint.service in ("openai", "azure")]
        self._takes_schema = True
        # Only what is needed: servers refuse temperatures, seeds and fields they do not know.
        self._fields: dict[str, Any] = {}
        if endpoint.service == "openai":
            self._fields["store"] = False
        if endpoint.is_ollama:
            self._fields["reasoning_effort"] = "none"

    @property
    def prompt_tokens(self) -> int:
        if self.context is None:
            return self._prompt_tokens
        room = self.context - min(SMALL_REPLY_TOKENS, self.context // 2)
        return min(self._prompt_tokens, int(room / self._inflation))

    def reply_tokens(self, messages: Messages) -> int:
        room = min(self._reply_tokens, self._longest_reply)
        if self.context is not None:
            left = self.context - math.ceil(size(messages) * self._inflation)
            room = min(room, max(left, LEAST_REPLY_TOKENS))
        return int(room)

    def fields(self, prompt: Prompt, cap: int) -> dict[str, Any]:
        fields = {self._cap_name: cap, **self._fields}
        if prompt.schema and self._takes_schema:
            schema = {"name": prompt.role, "schema": prompt.schema, "strict": True}
            fields["response_format"] = {"type": "json_schema", "json_schema": schema}
        return fields

    def is_cramped(self, messages: Messages) -> bool:
        """Whether it is the context that limits the reply."""
        return self.reply_tokens(messages) < min(self._reply_tokens, self._longest_reply)

    def learn_length(self, body: completion.Body) -> None:
        """Make room for a model that reasons, or that writes at length."""
        if self._is_cap_chosen:
            return
        if completion.has_reasoned(body):
            self._reply_tokens = REASONING_TOKENS
        elif body["choices"][0].get("finish_reason") == "length":
            self._reply_tokens = max(self._reply_tokens, LONG_REPLY_TOKENS)

    def adapt(self, error: Rejection, request: dict[str, Any], changed: set[str]) -> None:
        """Change what the server objects to, for this call and all later ones.

        `changed` holds the guesses of this call, each of which is made once.
        """
        if error.is_final:
            return
        sent, cap = size(request["messages"]), request[self._cap_name]
        if error.context and (error.prompt_tokens or error.context != self.context):
            self.context = error.context
            counted = COUNT_MARGIN * (error.prompt_tokens or 0)
            self._inflation = max(self._inflation, counted / sent)
            if self.prompt_tokens < sent:
                changed.add("shortened")
            if self.prompt_tokens < sent or self.reply_tokens(request["messages"]) < cap:
                return
        if lower := error.cap_below(cap):
            self._longest_reply = lower
        elif error.overflowed:
            self._shorten(sent, cap, changed)
        elif error.status in (400, 422, 500, 501):
            self._change_fields(error, request, changed)

    def _shorten(self, sent: int, cap: int, changed: set[str]) -> None:
        """The server gave no figures. If we raised the cap, that is the likelier cause."""
        if cap > REPLY_TOKENS:
            self._longest_reply = max(cap // 3, REPLY_TOKENS)
        elif _first_time("shortened", changed):
            self._prompt_tokens = int(sent * 0.6)
            self._longest_reply = SMALL_REPLY_TOKENS

    def _change_fields(self, error: Rejection, request: dict[str, Any], changed: set[str]) -> None:
        if self._cap_name in error.text and _first_time("swapped", changed):
            self._cap_name = CAP_NAMES[self._cap_name == CAP_NAMES[0]]
        elif "reasoning_effort" in self._fields and re.search("think|reasoning", error.text):
            if less := LESS_THINKING.get(self._fields.pop("reasoning_effort")):
                self._fields["reasoning_effort"] = less
        elif "store" in self._fields and "store" in error.text:
            del self._fields["store"]
        elif "response_format" in request:
            is_named = "schema" in error.text or "response_format" in error.text
            self._takes_schema = error.status == 500 and not is_named


def _first_time(change: str, changed: set[str]) -> bool:
    new = change not in changed
    changed.add(change)
    return new
