"""The one exception that a user's mistake raises, and the wording that messages share."""

import difflib
from collections.abc import Iterable

NAMES_LISTED = 12


class DSAgentError(ValueError):
    """A mistake that the user can mend. The message names the cause and the remedy."""


class PredictionNote(UserWarning):
    """Something to know before relying on predictions."""


class LostValues(PredictionNote):
    """Values that cannot be read, and so count as gaps."""


def counted(count: int, noun: str) -> str:
    """Write "1 row" or "1,200 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('s') else 's'}"


def suggest(word: object, choices: Iterable[object]) -> str:
    """Return a sentence that offers the choices nearest to a mistyped word."""
    names = [str(choice) for choice in choices]
    folded = {name.strip().casefold(): name for name in names}
    near = difflib.get_close_matches(str(word).strip().casefold(), folded, n=3)
    if near:
        return f"Did you mean {' or '.join(repr(folded[name]) for name in near)}?"
    return f"Choose from {listed(names)}." if names else "There is none to choose from."


def listed(names: Iterable[object]) -> str:
    """Quote names for a message, cutting a long list short."""
    quoted = [repr(name) for name in names]
    hidden = len(quoted) - NAMES_LISTED
    return ", ".join(quoted[:NAMES_LISTED]) + (f" and {hidden:,} more" if hidden > 0 else "")
