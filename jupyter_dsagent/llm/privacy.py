"""Take the table's private values out of code, errors and outputs before a prompt holds them.

A word, or a pair of words, is private if the table holds it in fewer than ten distinct rare
values and in no common one. All that an ignored column holds is private, and so is its name.
"""

import ast
import io
import math
import re
import tokenize
from collections.abc import Collection, Iterator, Sequence
from functools import cache, cached_property
from importlib.resources import files

import numpy as np
import pandas as pd

from .columns import COMMON, comparable, kind_of

WORD = re.compile(r"[^\W_]+")
COMPOUND = re.compile(r"[^\W_]+(?:[-./:@_'+][^\W_]+)*")
NUMBER = re.compile(r"(?<![\w.<])\d+(?:\.\d+)?(?:e[-+]?\d+)?(?!\w|\.\d)")
QUOTED = re.compile(r"""(?<!\w)b?(?:'(?:[^'\\\n]|\\.|'(?=\w))*'|"(?:[^"\\\n]|\\.)*")""")
COUNT = re.compile(r"line [\d,]+|[\d,]+ (?:rows?|columns?|features|samples|s\b)|rows into [\d,]+")
OWN_MESSAGE = re.compile(
    r"""line \d+: (?:assert\b|raise (?!\w+\((['"])[^{'"]*\1\)$))""", re.MULTILINE
)
PLACEHOLDER = re.compile(r"\bPRIVATE_\d+\b")
LONGEST_TEXT = 3_000
TELLING_DIGITS = 4
VALUE, COLUMN = "<value>", "<ignored column>"


class Privacy:
    """The filter for some frames. Under `--share rows` it hides the ignored columns alone."""

    def __init__(
        self,
        frames: Sequence[pd.DataFrame],
        share: str,
        ignored: Collection[str] = (),
        public: str = "",
        hides_names: bool = True,
    ) -> None:
        self._hides_names = hides_names  # of the ignored columns
        self._public = public  # a text whose words say nothing about the table
        self.frames, self.share, self.ignored = frames, share, frozenset(ignored)
        self._placeholders: dict[str, str] = {}
        self._verdicts: dict[str, bool] = {}

    def names(self, text: str) -> str:
        """Hide the names of ignored columns, leaving longer names that contain them."""
        longer = [n for n in self._visible if any(name in n for name in self.ignored)]
        names = sorted(filter(str.strip, [*self.ignored, *longer]), key=len, reverse=True)
        if not (names and self._hides_names):
            return text
        pattern = rf"(?<!\w)(?:{'|'.join(map(re.escape, names))})(?!\w)"
        return re.sub(pattern, lambda m: COLUMN if m[0] in self.ignored else m[0], text)

    def notes(self, text: str) -> str:
        """Drop the lines of a description file that name an ignored column."""
        return "\n".join(line for line in self.names(text).splitlines() if COLUMN not in line)

    def prose(self, text: str) -> str:
        """Filter a text that may quote the table, such as a built-in plan's reason."""
        return NUMBER.sub(self._blurred, self._masked(text))

    def _masked(self, text: str) -> str:
        text = self.names(text[:LONGEST_TEXT])
        pieces, position = [], 0
        for start, end in sorted(self._private_spans(text)):
            if start >= position:
                pieces += [text[position:start], VALUE]
            position = max(position, end)
        return "".join([*pieces, text[position:]])

    def error(self, text: str, shown: str = "") -> str:
        """Filter an error. Quotes and numbers pass only if the code that was `shown` has them."""
        if self.share == "rows":
            return self.prose(text)

        if shown and OWN_MESSAGE.search(text):  # code that raises its data, to have a look at it
            text = re.sub(r"(?s)(?<=: ).*?(?=\n.{0,80}?line \d+:)", "<withheld>", text, count=1)
        lines = []
        own = {line.strip() for line in shown.splitlines()}
        numbers = set(NUMBER.findall(shown + " ".join(self._visible)))
        for line in text[:LONGEST_TEXT].splitlines():
            if re.sub(r"^.*?line \d+[^:]*:", "", line).strip() not in own:
                line = self.prose(self.quotes(line, shown))
                line = re.sub(
                    f"({COUNT.pattern})|{NUMBER.pattern}",
                    lambda m: m[0] if m[1] or m[0] in numbers else "<number>",
                    line,
                )
            lines.append(line)
        return "\n".join(lines)

    def quotes(self, text: str, shown: str = "") -> str:
        """Hide what is in quotes, unless it is a name, a common value or in what was `shown`."""

        def quoted(match: re.Match[str]) -> str:
            inner = match[0].lstrip("b")[1:-1]
            known = inner in self._visible or (len(inner) > 1 and inner in shown)
            public = set(_words(inner).split()) <= _vocabulary() or self._is_common(inner)
            return match[0] if known or public else repr(VALUE)

        return QUOTED.sub(quoted, self.names(text))

    def output(self, text: str, exact: bool = False) -> str:
        """Filter printed text. Its numbers stay `exact` where none is a row's own value."""
        cut = "\n[…]" if len(text) > LONGEST_TEXT else ""
        return (self._masked(text) if exact else self.prose(text)) + cut

    def code(self, source: str) -> str:
        """Swap private literals for names, which `restore` swaps back."""
        lines = source.splitlines(keepends=True)
        starts = np.cumsum([0, *map(len, lines)])
        pieces, position = [], 0
        try:
            for token in tokenize.generate_tokens(iter(lines).__next__):
                if (text := self._token(token)) != token.string:
                    pieces += [source[position : starts[token.start[0] - 1] + token.start[1]], text]
                    position = starts[token.end[0] - 1] + token.end[1]
        except (tokenize.TokenError, SyntaxError):  # a user's cell that needs mending
            return "".join(pieces) + self.prose(source[position:])
        return "".join([*pieces, source[position:]])

    def withhold(self, source: str) -> str:
        """Undo `restore`."""
        for literal in sorted(self._placeholders, key=len, reverse=True):
            source = source.replace(literal, self._placeholders[literal])
        return self.names(source)

    def restore(self, source: str) -> str:
        literals = {name: literal for literal, name in self._placeholders.items()}
        return PLACEHOLDER.sub(lambda match: literals.get(match[0], match[0]), source)

    def _token(self, token: tokenize.TokenInfo) -> str:
        text, kind = token.string, tokenize.tok_name[token.type]
        if kind in ("COMMENT", "FSTRING_MIDDLE") or text.startswith(('"""', "'''")):
            return self.prose(text)
        if kind == "STRING" and text[0] in "'\"":
            value = ast.literal_eval(text)
            private = value not in self._visible and self.prose(value) != value
        else:
            private = kind in ("STRING", "NUMBER") and self.prose(text) != text
        if not private:
            return text
        return self._placeholders.setdefault(text, f"PRIVATE_{len(self._placeholders) + 1}")

    def _private_spans(self, text: str) -> Iterator[tuple[int, int]]:
        compounds = list(COMPOUND.finditer(text))
        for before, match in zip([None, *compounds], compounds, strict=False):
            if NUMBER.fullmatch(match[0]):
                long_code = match[0].isdigit() and len(match[0]) >= TELLING_DIGITS
                spans = [match.span()] if long_code else []
            else:
                words = WORD.finditer(text, *match.span())
                spans = [match.span(), *(w.span() for w in words if not w[0].isdigit())]
            if before and re.fullmatch(r"[,.]? ", text[before.end() : match.start()]):
                pair = before.start(), match.end()
                spans += [pair] if re.search(r"[^\W\d]", text[slice(*pair)]) else []
            yield from (span for span in spans if self._is_private(text[slice(*span)]))

    def _is_private(self, phrase: str) -> bool:
        words = _words(phrase)
        if words not in self._verdicts:
            secret, rare, common = self._texts
            needle = f" {words} "
            self._verdicts[words] = (
                len(words) > 1
                and not set(words.split()) <= self._public_words
                and needle not in common
                and (needle in secret or 0 < rare.count(needle) < COMMON)
            )
        return self._verdicts[words]

    def _is_common(self, value: str) -> bool:
        return f"\n {_words(value)} \n" in self._texts[2]

    def _blurred(self, match: re.Match[str]) -> str:
        """Round a long number that one of the table's rare values could have printed as."""
        mantissa, _, exponent = match[0].partition("e")
        if len(mantissa.replace(".", "").strip("0")) < TELLING_DIGITS:
            return match[0]
        value, half = float(match[0]), _half_unit(mantissa, exponent)
        first, last = np.searchsorted(self._numbers, [value - half, value + half * 1.001])
        return match[0] if first == last else f"about {float(f'{value:.2g}'):g}"

    @cached_property
    def _visible(self) -> frozenset[str]:
        names = frozenset(str(n) for frame in self.frames for n in frame.columns)
        return names - self.ignored if self._hides_names else names

    @cached_property
    def _public_words(self) -> frozenset[str]:
        return _vocabulary() | set(_words(" ".join([*self._visible, self._public])).split())

    def _values(self, numeric: bool) -> Iterator[tuple[bool, pd.Index, pd.Index]]:
        """Per column: whether all of it is secret, its rare values and its common ones."""
        for frame in self.frames:
            labelled = not isinstance(frame.index, pd.RangeIndex | pd.MultiIndex)
            index = [(frame.index.name, frame.index.to_series())] if labelled else []
            for name, column in [*frame.items(), *index]:
                if (kind_of(column) == "number") == numeric:
                    counts = comparable(column).value_counts()
                    secret = name in self.ignored or self.share == "schema"
                    least = math.inf if secret else 0 if self.share == "rows" else COMMON
                    yield secret, counts.index[counts < least], counts.index[counts >= least]

    @cached_property
    def _texts(self) -> tuple[str, str, str]:
        """The secret, rare and common values, as words between spaces, a value on each line."""
        groups = [io.StringIO(), io.StringIO(), io.StringIO()]
        for secret, rare, common in self._values(numeric=False):
            groups[0 if secret else 1].writelines(f" {_words(str(v))} \n" for v in rare)
            groups[2].writelines(f" {_words(str(v))} \n" for v in common)
        return groups[0].getvalue(), groups[1].getvalue(), "\n" + groups[2].getvalue()

    @cached_property
    def _numbers(self) -> np.ndarray:
        rare = [values.to_numpy() for _, values, _ in self._values(numeric=True)]
        return np.unique(np.abs(np.concatenate([np.empty(0), *rare])))


def _words(text: str) -> str:
    return " ".join(WORD.findall(text.casefold()))


@cache
def _vocabulary() -> frozenset[str]:
    """Words of Python's errors and our own, which say nothing about a table that also has them."""
    return frozenset(files(__package__).joinpath("vocabulary.txt").read_text("utf-8").split())


def _half_unit(mantissa: str, exponent: str = "") -> float:
    return float(f"5e{int(exponent or 0) - len(mantissa.partition('.')[2]) - 1}")
