"""Text that looks the same, and that a computer tells apart."""

import html
import re
import unicodedata

from .units import usual_name

# NFKC would do this too, but it also turns 10² into 102.
_NARROW = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {0x3000: " ", 0xFFE5: "¥"}
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200e\u200f\u2060\ufeff\xad"))
_TYPOGRAPHY = str.maketrans("‘’“”‐‑–—", "''\"\"----")
_STROKED = str.maketrans({"ł": "l", "ø": "o", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
_CALENDAR = (
    "monday tuesday wednesday thursday friday saturday sunday "
    "january february march april june july august september october november december"
)
_SHORT_NAMES = {name: name[:3] for name in _CALENDAR.split()} | {"sept": "sep"}
_OTHER_DIGIT = re.compile(r"(?![0-9])\d")


def composed(text: str) -> str:
    """Join accents to their letters, as macOS does not."""
    return unicodedata.normalize("NFC", text)


def narrow(text: str) -> str:
    """Write full-width characters, and the digits of any script, in ASCII."""
    if text.isascii():
        return text
    return _OTHER_DIGIT.sub(lambda digit: str(int(digit[0])), text.translate(_NARROW | _INVISIBLE))


def folded(text: str) -> str:
    """Return what stays the same under any case, padding or Unicode form."""
    if not text.isascii():
        text = composed(narrow(text)).translate(_TYPOGRAPHY)
    return " ".join(text.casefold().split())


def bare(text: str) -> str:
    """Fold text, and drop its accents, quotes, a full stop, and what stands between its words."""
    text = unicodedata.normalize("NFD", folded(html.unescape(text))).translate(_STROKED)
    text = re.sub("[\u0300-\u036f]|[.]$|^'(?=[^']*$)", "", text).replace("&", " and ")
    text = re.sub(r"""^(["'])(.+)\1$""", r"\2", text)
    text = re.sub(r"(?<=\d) to (?=\d)", "-", re.sub(r" *([-+/<>=,()]) *", r"\1", text))
    text = re.sub(r"(?<=[\d+]) ?([a-z]+)", lambda found: usual_name(found[1]), text)
    text = _SHORT_NAMES.get(text, text)
    return re.sub(r"(?<=[^\W\d_])[-_ ]+(?=[^\W_])|(?<=\d)[_ ]+(?=[^\W\d_])", "", text)
