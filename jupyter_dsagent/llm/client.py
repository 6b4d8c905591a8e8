"""Ask a model for one reply, whatever the habits of its server."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

from ..plans.fingerprint import digest
from ..settings import Options
from . import completion, ollama
from .endpoint import Endpoint
from .failures import BadReply, ModelError, OutOfTime, Unavailable
from .habits import LEAST_REPLY_TOKENS, PROMPT_TOKENS, Habits, size
from .ledger import Call, Ledger, Messages
from .prompt import Prompt, estimate_tokens
from .rejection import Rejection
from .transport import POLL_SECONDS, Abandoned, post

LEAST_PATIENCE = 120
SLOW_CALL_SECONDS = 20  # a quicker call says more about the delay than about the speed
CAP_MARGIN = 1.25  # a small tokenizer and a chat template can pass our estimate of a prompt
MOST_CHANGES = 8  # to one request
WORTH_REPEATING = 1.25  # times the room that cut a reply off
PAUSES = (2, 4, 8, 16, 32)  # together they outlast a limit per minute
LONGEST_PAUSE = 120
SHARED = {
    "schema": "column names and types, but no values",
    "stats": "column names and summary statistics, but no rows or rare values",
    "rows": "column names, statistics and a few rows",
}

Clock = Callable[[], float]


class Client:
    """The model that `options.llm` names. `say` gets what went wrong, and `inform` the rest."""

    def __init__(
        self,
        options: Options,
        ledger: Ledger,
        say: Callable[[str], None],
        inform: Callable[[str], None] | None = None,
    ) -> None:
        self.options, self.ledger, self.say, self.inform = options, ledger, say, inform or say
        self.endpoint = Endpoint.named(options.llm or "")
        self.failure: Unavailable | None = None  # once set, nothing more is sent
        self.replays = True  # whether a recorded reply will do
        self.waited = 0.0
        self.tokens_per_second = 1_000.0  # as the last call found it
        self._habits = Habits(self.endpoint, options.llm_reply_tokens)
        self._keys: list[str] = []
        self._silence = 0.0  # seconds waited since the server last answered
        self._warned = False

    def ask(self, prompt: Prompt, left: Clock = lambda: math.inf) -> str:
        """Return the whole reply to a prompt, or raise a ModelError once no seconds are `left`."""
        key = digest(self.endpoint.model, self.endpoint.written, prompt.essence(PROMPT_TOKENS))
        self._keys.append(key)
        if reply := self.replays and self._recorded(prompt, key):
            return reply
        if self.failure:
            raise self.failure
        started = time.monotonic()
        try:
            self.endpoint.check()
            reply = self._negotiate(prompt, left)
        except Unavailable as failure:
            self.failure = failure
            self.ledger.add_setback(prompt.role, str(failure))
            raise
        finally:
            self.waited += time.monotonic() - started
        self.ledger.remember(key, reply)
        return reply

    def forget(self) -> None:
        """Have this client's prompts sent again next time: their replies were of no use."""
        for key in self._keys:
            self.ledger.forget(key)

    def _recorded(self, prompt: Prompt, key: str) -> str | None:
        call, cached = self._call(prompt), self.ledger.recall(key)
        inherited = self.ledger.inherit(call)  # also when cached, so that the two keep in step
        if not (reply := cached or inherited) or completion.is_refusal(reply):
            return None
        if not cached:
            self.ledger.remember(key, reply)
        self.ledger.add(replace(call, reply=reply, cached=True))
        return reply

    def _negotiate(self, prompt: Prompt, left: Clock) -> str:
        """A request is repeated only after a change, and a cut-off one only with more room."""
        changed: set[str] = set()
        refused: list[dict[str, Any]] = []
        failure: ModelError | None = None
        cut_at = 0
        while True:
            self._learn_context()
            call = self._call(prompt)
            cap = self._cap(call.messages)
            request = {"model": call.model, "messages": call.messages}
            request |= self._habits.fields(prompt, cap)
            if cap < WORTH_REPEATING * cut_at:
                raise self._cut_off(call, cut_at)
            if failure and (request in refused or len(refused) > MOST_CHANGES):
                raise failure
            try:
                answer = self._wait_out(call, request, left)
            except completion.CutOff:
                cut_at = cap
                continue
            if isinstance(answer, str):
                return answer
            refused.append(request)
            failure = answer.error(self.endpoint)
            self._habits.adapt(answer, request, changed)

    def _wait_out(self, call: Call, request: dict[str, Any], left: Clock) -> str | Rejection:
        """Send a request, and again while the server's objection is one that passes."""
        answer = self._exchange(call, request, left)
        for pause in PAUSES:
            if not (isinstance(answer, Rejection) and answer.may_pass):
                break
            seconds = answer.seconds_to_wait or pause
            if seconds > min(LONGEST_PAUSE, self.options.llm_budget):
                break
            if seconds >= left():
                raise OutOfTime(
                    f"{call.place} asks for a wait of {seconds:.0f} s, which is more than this "
                    "stage has left. Raise --llm-budget."
                )
            self.inform(f"{call.place} is busy or limits the rate, so calls wait their turn.")
            end = time.monotonic() + seconds
            while time.monotonic() < end and left() > 0:
                time.sleep(POLL_SECONDS)
            answer = self._exchange(call, request, left)
        return answer

    def _call(self, prompt: Prompt) -> Call:
        messages = [
            {**message, "content": completion.sendable(message["content"])}
            for message in prompt.messages(self._habits.prompt_tokens)
        ]
        model, place = self.endpoint.model, self.endpoint.place
        return Call(prompt.role, model, place, self.options.share, messages, key=self._keys[-1])

    def _exchange(self, call: Call, request: dict[str, Any], left: Clock) -> str | Rejection:
        """Send one request and log it, however it ends."""
        if left() <= 0:
            raise OutOfTime(self.endpoint.timed_out)
        self._disclose(call)
        call = replace(call, failure="Interrupted.")
        try:
            body = self._post(request, left)
            if isinstance(body, Rejection):
                call = replace(call, failure=str(body.error(self.endpoint)))
                return body
            call = replace(
                call, reply=completion.content(body), failure="", **completion.usage(body)
            )
            self._warn_of_lost_prompt(call)
            self._habits.learn_length(body)
            return completion.answer(body)
        except ModelError as error:
            abandoned = isinstance(error.__context__, Abandoned)
            call = replace(call, failure=str(error), abandoned=abandoned)
            raise
        finally:
            self.ledger.add(call)

    @cached_property
    def _is_cloud(self) -> bool:
        return ollama.is_cloud(self.endpoint)

    def _learn_context(self) -> None:
        """Ollama's cloud gives a model all the context that it can use."""
        if self.endpoint.is_ollama and not self._is_cloud:
            known = ollama.loaded_context(self.endpoint) or self._habits.context
            self._habits.context = known or ollama.LEAST_CONTEXT

    def _disclose(self, call: Call) -> None:
        same = call.model, call.place, call.share
        if any((old.model, old.place, old.share) == same for old in self.ledger.calls):
            return
        fate = "That server decides what it keeps. "
        if self._is_cloud:
            fate = f"It runs in Ollama's cloud, so all that leaves this machine. {fate}"
        elif self.endpoint.is_ollama and self.endpoint.is_loopback:
            fate = ""
        self.inform(
            f"{call.model} at {call.place} is sent your words, any description file, the plans' "
            f"code and scores, and {SHARED[call.share]} (--share {call.share}). {fate}"
            "The command `status --prompts` shows every prompt."
        )

    def _cap(self, messages: Messages) -> int:
        room, limit = self._habits.reply_tokens(messages), self.options.llm_tokens
        if limit is None:
            return room
        unspent = limit - self.ledger.spent - int(CAP_MARGIN * size(messages))
        if unspent < LEAST_REPLY_TOKENS:
            raise Unavailable(
                f"The language model's next call would pass the cap of {limit:,} tokens "
                f"({self.ledger.spent:,} are spent). Raise --llm-tokens to go on."
            )
        return min(room, unspent)

    def _cut_off(self, call: Call, cap: int) -> BadReply:
        remedy = "Raise --llm-reply-tokens"
        if self._cap(call.messages) < self._habits.reply_tokens(call.messages):
            remedy = "Raise --llm-tokens"
        elif self._habits.is_cramped(call.messages):
            how = " (OLLAMA_CONTEXT_LENGTH)" * self.endpoint.is_ollama
            remedy = f"Serve the model with a longer context{how}"
        return BadReply(
            f"The language model's reply was empty or cut off at {cap:,} tokens, so it is unused. "
            f"{remedy}."
        )

    def _post(self, request: dict[str, Any], left: Clock) -> dict[str, Any] | Rejection:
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
            counted = completion.usage(body).get("reply_tokens")
            self.tokens_per_second = (counted or estimate_tokens(completion.content(body))) / waited
        return body

    def _warn_of_lost_prompt(self, call: Call) -> None:
        sent = size(call.messages)
        if self._warned or not (self.endpoint.is_ollama and call.prompt_tokens):
            return
        if sent > 1_000 and call.prompt_tokens < sent / 2:
            self._warned = True
            self.say(
                f"The server read {call.prompt_tokens:,} tokens of a prompt of about {sent:,}, so "
                "it may have cut the prompt. Raise OLLAMA_CONTEXT_LENGTH."
            )
