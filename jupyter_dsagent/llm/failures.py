"""What can go wrong in a call, and how to quote a server safely."""

import os

from ..runtime.errors import DSAgentError

KEY_VARIABLES = ("OPENAI_API_KEY", "AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN")
SHORTEST_KEY = 8
QUOTED_CHARACTERS = 200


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
