"""Read which columns a task's plain words protect."""

import re
from collections.abc import Sequence

from .words import mentions

NOUN = r"(?:attribute|characteristic|column|variable|feature|field|group|class)(?:e?s)?"
MARKED = r"(?:protected|sensitive(?! to\b))"
DENIED = r"(?:\bnot|n't|\bnever|\bno|\bwithout|\bavoid\w*|\bprevent\w*)\W+(?:\w+\W+){0,2}?"
BY = r"(?:by|on|against|across|between|among|for|to|towards?|in|over|(?:with )?re(?:spect|gard)\w*)"
# Each finds the part of a clause that names the columns.
PHRASES = tuple(
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"{MARKED}(?: {NOUN})?\s*(?:\b(?:is|are|includes?|such as|like)\b|[:=(])(.+)",
        rf"\b(?:treat|mark|regard|consider|keep)\b(.+?)\b(?:as )?(?:an? |the )?{MARKED}\b",
        rf"(.+?)\b(?:is|are|as|be) (?:an? |the |both |all |legally )*{MARKED}\b",
        rf"\b(?:the|a) {MARKED} {NOUN}\b(.+)",
        r"(?:^\W*|\b(?:please|and|to|must|should) )protect\b(?! against| from)(.+)",
        rf"{DENIED}(?:discriminat\w+|bias(?:ed)?|unfair\w*) (?:based )?{BY}\b(.+)",
        rf"\b(?:fair(?:ness|ly)?|unbiased|disparate impact|parity) (?:\w+ ){{0,2}}?{BY}\b(.+)",
    )
)
# What follows these asks for something else, as in "protect sex, and use income".
NEXT_REQUEST = re.compile(
    r"[;)]|\bbut\b|(?:,|\band\b) (?:then )?(?=(?:predict|use|keep|ignore|drop|group|split|score|"
    r"optimi[sz]e|weight|validate|treat|protect|do not|don't|be fair)\b)|"
    r", and (?=.+\b(?:is|are)\b)",
    re.IGNORECASE,
)
NOT_ASKED = re.compile(r"(?i)(?:\bnot|n't|\bno need to)\s+(?:\w+\s+)?(?:protect|treat|sensitive)")


def protected_in(sentence: str, columns: Sequence[str]) -> list[str]:
    """Return the columns of "sex and race are protected", or of "do not discriminate by age"."""
    found: list[str] = []
    for clause in NEXT_REQUEST.split(sentence):
        if not NOT_ASKED.search(clause):
            matches = (match for phrase in PHRASES if (match := phrase.search(clause)))
            found += next((names for m in matches if (names := mentions(m[1], columns))), [])
    return list(dict.fromkeys(found))
