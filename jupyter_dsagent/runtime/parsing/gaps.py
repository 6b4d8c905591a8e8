"""The words that stand for a missing value. Each set holds the one above it, "NA" aside."""

from collections.abc import Collection

# What programs write for a gap, in their own case: "Nan" is a name, and "Na" is sodium.
WRITTEN = frozenset(
    {"", "NA", "N/A", "n/a", "#N/A", "#NA", "<NA>", "NaN", "nan", "NULL", "null"},
)
# The other sets are in lower case. "NA" and "-" can be real classes.
AMONG_LABELS = frozenset({word.lower() for word in WRITTEN} - {"na"} | {"?"})
# "None" and "unknown" are often real answers.
AMONG_LEVELS = AMONG_LABELS | (
    {"na", "n.a.", "(null)", "\\n", "??", "-", "--", "---", "–", "—", ".", ".."}
    | {"#div/0!", "#name?", "#null!", "#num!", "#ref!", "#value!"}
)
AMONG_NUMBERS = AMONG_LEVELS | {"none", "missing", "nat"}

# pandas takes these for gaps wherever they stand, and `read_table` does not.
LOST_BY_PANDAS = ("None", "NA")


def is_gap(text: str) -> bool:
    """Say whether text marks a gap in a column of numbers or dates."""
    return text.strip().lower() in AMONG_NUMBERS


def placeholders_among(levels: Collection[str]) -> tuple[str, ...]:
    """Return those of a column's stripped levels that mark a gap there."""
    found = [level for level in levels if len(level) < 8 and level.lower() in AMONG_LEVELS]
    others = [level for level in levels if level not in found] if found else []
    if others and all(len(level) <= 2 and level.isalpha() for level in others):
        found = [level for level in found if len(level) != 2]  # Namibia, or sodium
    if "+" in levels:
        found = [level for level in found if level.strip("-") or not level]
    return tuple(sorted(found))
