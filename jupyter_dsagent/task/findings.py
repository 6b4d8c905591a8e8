"""Something that the user should know about the table or a plan."""

from dataclasses import dataclass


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
