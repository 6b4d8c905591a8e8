"""Something that the user should know about the table or a plan."""

from dataclasses import dataclass

from ..runtime.shell import quoted


@dataclass(frozen=True)
class Finding:
    """kind: a word from docs/validation.md, such as "leak" or "id". column: None for the table.

    The message's first sentence gives the evidence; the rest says what was done and the remedy.
    """

    kind: str
    column: str | None
    message: str

    def __str__(self) -> str:
        return self.message


def flag(name: str, *values: object) -> str:
    """Spell a flag as the user would type it, on one line and once for each value."""
    texts = (" ".join(str(value).splitlines()) for value in values)
    return "`" + " ".join(f"--{name} {quoted(text)}" for text in texts) + "`"


def percent(share: float) -> str:
    """Spell a share without rounding it to none or all."""
    digits = 0 if 0.095 <= share <= 0.985 or share in (0, 1) else 1
    text = f"{share:.{digits}%}"
    return {"0.0%": "under 0.1%", "100.0%": "over 99.9%"}.get(text, text)
