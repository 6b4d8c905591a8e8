"""Labels that look like spellings of one another. Only the user can say whether they are."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from itertools import combinations
from string import ascii_lowercase

ANSWERS = (
    frozenset({"yes", "y", "true", "t", "1", "ja", "j", "oui"}),
    frozenset({"no", "n", "false", "f", "0", "nein", "non"}),
)
NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)")
# Signs are kept, as in "A+" and "A-", and so is a mark between digits, as in "1-2" and "1.2".
SEPARATOR = re.compile(r"""(?<!\d)[\s_.,'’"!/]|[\s_.,'’"!/](?!\d)|(?<=[^\W\d])-(?=\w)""")
COUNTING = (
    "one two three four five six seven eight nine ten",
    "i ii iii iv v vi vii viii ix x",
    "first second third fourth fifth sixth seventh eighth ninth tenth",
    "1st 2nd 3rd 4th 5th 6th 7th 8th 9th 10th",
)
SAME_WORDS = {
    **{word: str(n) for words in COUNTING for n, word in enumerate(words.split(), 1)},
    **{"zero": "0", "non": "not", "no": "not", "without": "not", "plus": "+"},
    **{"pos": "positive", "neg": "negative", "unk": "unknown", "med": "medium"},
}
NEGATION = re.compile(r"^(?:not|non|un)(?=[^\W\d]{4})")
WORD = re.compile(r"\d+(?:st|nd|rd|th)\b|\d+(?:\.\d+)?|[^\W\d_]+|-(?![^\W\d])|[^\w\s.,'’/()-]")
SHORTEST_WORD = 4
LONGEST_LABEL = 60
MOST_INITIALS = 30
# One letter apart, "house" and "mouse" are two things, unless one is this many times rarer.
RARER = 5
LONG_WORD = 7

Pair = tuple[str, str]


def look_alikes(counts: Mapping[str, int]) -> list[Pair]:
    """Return pairs of labels that may mean the same, the commoner one first."""
    labels = sorted(counts, key=lambda label: -counts[label])
    found = (
        *_same_letters(labels),
        *_same_words(labels),
        *_answers(labels),
        *_initials(labels),
        *_short_forms(counts),
        *_slips(counts),
        *_past_forms(labels),
    )
    place = {label: position for position, label in enumerate(labels)}
    pairs = {tuple(sorted((place[one], place[other]))) for one, other in found}
    return [(labels[first], labels[second]) for first, second in sorted(pairs)]


def _plain(label: str) -> str:
    letters = unicodedata.normalize("NFKD", label.strip().casefold())
    # Only accents go: in other scripts, a combining mark makes another word.
    text = re.sub("[\u0300-\u036f]", "", letters)
    if NUMBER.fullmatch(text):
        return f"{Decimal(text).normalize():f}"
    return SEPARATOR.sub("", text.replace("&", "and")) or text


def _sharing(keyed: Iterable[tuple[object, str]]) -> Iterator[list[str]]:
    groups = defaultdict(list)
    for key, label in keyed:
        groups[key].append(label)
    return (list(dict.fromkeys(group)) for group in groups.values())


def _same_letters(labels: list[str]) -> Iterator[Pair]:
    # Single letters such as "a" and "A" were kept apart on purpose.
    keyed = ((label if len(label) == 1 else _plain(label), label) for label in labels)
    for usual, *others in _sharing(keyed):
        yield from ((usual, other) for other in others)


def _same_words(labels: list[str]) -> Iterator[Pair]:
    """Pair "Type 1" with "Type I", "Grade 01" with "grade one", and "not spam" with "non-spam"."""

    def meaning(label: str) -> str:
        words = (_plain(word) for word in WORD.findall(label[:LONGEST_LABEL]))
        text = " ".join(SAME_WORDS.get(word, word) for word in words)
        return NEGATION.sub("not ", text) + label[LONGEST_LABEL:]

    # Among other letters, "I", "V" and "X" are letters too.
    has_letters = any(re.search(r"\b[B-HJ-UWYZ]$", label) for label in labels)
    numbered = (each for each in labels if not (has_letters and re.search(r"\b[IVX]$", each)))
    for usual, *others in _sharing((meaning(label), label) for label in numbered):
        yield from ((usual, other) for other in others if len(usual) + len(other) > 2)


def _initials(labels: list[str]) -> Iterator[Pair]:
    """Pair "USA" with "US" and with "United States"."""
    short = {_plain(label): label for label in labels if re.fullmatch(r"(?:[A-Z]\.?){2,3}", label)}
    names = (label for label in labels if re.fullmatch(r"[A-Z][a-z]+ [A-Z][a-z]+", label))
    forms = {"".join(word[0] for word in name.lower().split()): name for name in names} | short
    # In a long list of codes, some start alike by chance.
    for letters, label in short.items() if len(short) <= MOST_INITIALS else ():
        # "AAA", "VII" and "ABC" are codes.
        is_code = len(set(letters)) < 3 or letters in ascii_lowercase or letters in SAME_WORDS
        if not is_code and letters[:2] in forms:
            yield forms[letters[:2]], label


def _answers(labels: list[str]) -> Iterator[Pair]:
    only_answers = all(_plain(label) in ANSWERS[0] | ANSWERS[1] for label in labels)
    for words in ANSWERS:
        alike = [label for label in labels if _plain(label) in words]
        # Among other letters or digits, "Y", "T" and "1" are codes.
        if only_answers or any(len(_plain(label)) > 1 for label in alike):
            yield from ((alike[0], other) for other in alike[1:])


def _short_forms(counts: Mapping[str, int]) -> Iterator[Pair]:
    """Pair "M" with "Male", "pos" with "positive" and "NY" with "New York"."""
    words = {label: re.findall(r"[^\W\d_]+", label.casefold()) for label in counts}
    longs = [
        label
        for label, parts in words.items()
        # "AA", "IV" and "ABC" are codes.
        if len(set("".join(parts))) >= 3 and (len(label) >= SHORTEST_WORD or not label.isupper())
    ]
    starts, pairs = defaultdict(list), []
    for long in longs:
        parts = words[long]
        forms = {parts[0][:size] for size in range(1, min(len(parts[0]) - 1, SHORTEST_WORD + 1))}
        for form in forms if len(parts) == 1 else ["".join(part[0] for part in parts)]:
            starts[form].append(long)
    for short in counts:
        if len(fitting := starts.get(_plain(short), [])) == 1:
            pairs.append((short, fitting[0]))
    # "car" beside "carpet" is chance, unless most labels pair up so.
    is_habit = 4 * len(pairs) >= len(counts) and len(pairs) > 1
    for short, long in pairs:
        is_marked = len(short) == 1 or short.endswith(".") or len(words[long]) > 1
        if is_habit or is_marked or RARER * counts[short] <= counts[long]:
            yield short, long


def _slips(counts: Mapping[str, int]) -> Iterator[Pair]:
    """Pair labels in which one letter of a word is added, changed or swapped with the next."""
    keyed = (
        ((_plain(label[: word.start()]), form, _plain(label[word.end() :])), label)
        for label in counts
        for word in re.finditer(rf"[^\W\d_]{{{SHORTEST_WORD - 1},}}", label[:LONGEST_LABEL])
        # Capitals inside a word mark a code, as in "GasA" and "GasW".
        if word[0].isupper() or word[0][1:].islower()
        for form in _less_a_letter(_plain(word[0]))
    )
    for group in _sharing(keyed):
        for one, other in combinations(group, 2):
            few, many = sorted((counts[one], counts[other]))
            short, long = sorted((_plain(one), _plain(other)), key=len)
            is_close = len(short) >= LONG_WORD or len(long) > len(short) >= SHORTEST_WORD
            # A last letter often numbers things, as in "clustera" and "clusterb".
            is_series = len(short) == len(long) and short[:-1] == long[:-1]
            is_plural = long == f"{short}s"
            if is_plural or RARER * few <= many or (is_close and not is_series):
                yield one, other


def _past_forms(labels: list[str]) -> Iterator[Pair]:
    """Pair "churn" with "churned"."""
    plain = {_plain(label): label for label in labels}
    for text, label in plain.items():
        if len(text) >= SHORTEST_WORD and (past := plain.get(f"{text}ed")):
            yield label, past


def _less_a_letter(word: str) -> set[str]:
    """The first letter stays, since "typical" is no slip for "atypical"."""
    shorter = range(1, len(word)) if len(word) >= SHORTEST_WORD else ()
    return {word, *(word[:at] + word[at + 1 :] for at in shorter)}
