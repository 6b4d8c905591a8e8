"""Every prompt that was sent, what it cost, and the replies that need not be bought again."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from ..record.folder import WorkFolder
from .prompt import estimate_tokens

Messages = list[dict[str, str]]
# The roles of a search whose replies are checked and measured, whichever prompt they answer.
INHERITED = ("understand", "plan", "code", "repair", "improve")


@dataclass(frozen=True)
class Call:
    """One request. The counts are the server's own, and None where it gave none."""

    role: str
    model: str
    place: str
    share: str
    messages: Messages
    reply: str = ""
    failure: str = ""
    cached: bool = False
    abandoned: bool = False  # the server may have gone on writing, and billed for it
    prompt_tokens: int | None = None
    reply_tokens: int | None = None
    key: str = ""  # under which its reply is cached. Release 0.1.0 recorded none

    @property
    def subject(self) -> tuple[str, ...]:
        """What was asked of whom, in whatever words. A prompt's first line is its title."""
        title = self.messages[-1]["content"].partition("\n")[0]
        return self.model, self.share, self.role, title

    @property
    def billed(self) -> bool:
        """Whether the server wrote anything, usable or not."""
        wrote = self.reply or self.prompt_tokens or self.abandoned or not self.failure
        return not self.cached and bool(wrote)

    @property
    def cost(self) -> int:
        """Tokens against the cap: the server's count, else our estimate."""
        if not self.billed:
            return 0
        sent = self.prompt_tokens or sum(estimate_tokens(m["content"]) for m in self.messages)
        return sent + (self.reply_tokens or estimate_tokens(self.reply))


class Ledger:
    """The calls among a run's notes. New ones go to `note`, and replies to the folder's cache."""

    def __init__(
        self,
        notes: Iterable[Mapping[str, Any]] = (),
        note: Callable[[dict[str, Any]], None] = lambda note: None,
        folder: WorkFolder | None = None,
        earlier_runs: Callable[[], Iterable[Iterable[Mapping[str, Any]]]] = tuple,
    ) -> None:
        """`earlier_runs` gives the notes of the folder's runs of the same request, latest first."""
        self._earlier_runs = earlier_runs
        notes = list(notes)
        setbacks = (entry for entry in notes if entry["kind"] == "setback")
        self._setbacks = [entry["cause"] for entry in setbacks if entry["role"] in INHERITED]
        self.calls = [Call(**entry["call"]) for entry in notes if entry["kind"] == "call"]
        self._note, self._folder = note, folder

    def add(self, call: Call) -> None:
        self.calls.append(call)
        self._note({"kind": "call", "call": asdict(call)})

    def recall(self, key: str) -> Any:
        return self._folder.get(f"reply-{key}") if self._folder else None

    def remember(self, key: str, reply: object) -> None:
        if self._folder:
            self._folder.put(f"reply-{key}", reply)

    def inherit(self, call: Call) -> str | None:
        """The reply that release 0.1.0 got at this point of the same search, to other wording."""
        known = self._inherited if call.role in INHERITED else []
        if (found := next((old for old in known if old.subject == call.subject), None)) is None:
            return None
        self._inherited.remove(found)
        return found.reply

    @cached_property
    def _inherited(self) -> list[Call]:
        """Only the first rerun inherits. From then on the cache has the replies."""
        calls = next(filter(None, (Ledger(notes).calls for notes in self._earlier_runs())), [])
        return [call for call in calls if call.reply and not (call.failure or call.key)]

    def add_setback(self, role: str, cause: str) -> None:
        """Note why no more is sent, which may be known before any call."""
        self._note({"kind": "setback", "role": role, "cause": cause})

    def setback(self) -> str | None:
        """Why the search got no more replies, unless its time simply ran out after some."""
        calls = [call for call in self.calls if call.role in INHERITED]
        if not calls:
            return next(reversed(self._setbacks), None)
        has_replies = any(not call.failure for call in calls)
        return None if calls[-1].abandoned and has_replies else calls[-1].failure or None

    def forget(self, key: str) -> None:
        self.remember(key, None)

    @property
    def spent(self) -> int:
        return sum(call.cost for call in self.calls)

    def summary(self) -> str:
        """Tokens per role, in one line."""
        if not self.calls:
            return "No language model has been called."
        roles = ", ".join(
            f"{role} {_tokens([call for call in self.calls if call.role == role])}"
            for role in dict.fromkeys(call.role for call in self.calls)
        )
        cached = sum(call.cached for call in self.calls)
        calls = f"{len(self.calls)} call{'s' * (len(self.calls) > 1)}"
        calls += f", {cached} from the cache" if cached else ""
        total = _tokens(self.calls).replace("about", "unknown, about")
        return f"Language model tokens: {total} in {calls} ({roles})."

    def exchanges(self) -> list[tuple[str, str]]:
        """Each call's title, and exactly what was sent and what came back."""
        found = []
        for number, call in enumerate(self.calls, 1):
            where = "not sent: answered from the cache" if call.cached else f"sent to {call.place}"
            fate = ", failed" * bool(call.failure)
            title = f"{number}. {call.subject[-1].lstrip('# ')} ({call.model}, {where}{fate})"
            parts = [f"--- {m['role']}\n{m['content']}" for m in call.messages]
            parts += [f"--- reply\n{call.reply}"] if call.reply else []
            parts += [f"--- failed\n{call.failure}"] if call.failure else []
            found.append((title, "\n".join(parts)))
        return found

    def transcript(self) -> str:
        parts = [f"===== call {title}\n{text}" for title, text in self.exchanges()]
        return "\n".join(parts) or "Nothing has been sent to a language model."


def _tokens(calls: list[Call]) -> str:
    """A count that the server withheld is unknown, never 0."""
    total = f"{sum(call.cost for call in calls):,}"
    withheld = any(call.billed and call.prompt_tokens is None for call in calls)
    return f"about {total}" if withheld else total
