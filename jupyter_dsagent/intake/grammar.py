"""Tell English that asks for something from English that describes the table."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal

from .words import mentions

Mood = Literal["request", "statement", "fragment"]


def _any_of(words: str) -> str:
    return rf"(?:{'|'.join(words.split())})\b"


VERB = _any_of(
    "account add adjust aggregate aim allow apply assume average avoid balance be bin blend boost "
    "bootstrap bucket build calibrate cap center centre change check choose clamp classify clean "
    "clip cluster collapse combine compare compute consider constrain convert correct count "
    "create cross-validate cut decode dedupe deduplicate delete derive detrend discard disregard "
    "divide do downsample downweight drop embed encode enforce engineer ensemble ensure estimate "
    "evaluate exclude expand explain export extract favor favour fill filter find finish fit fix "
    "flag floor focus force forecast forget get give go group handle hide hold ignore impute "
    "include interpolate join keep lag lean leave let limit list log look make map mask match "
    "merge mind model multiply omit order output oversample parse pay pick plot pool predict "
    "prefer prevent print produce protect prune put rank recode reduce remove rename replace "
    "report resample rescale respect restrict retain retrain return reweight round run sample "
    "save scale score search select send set show shrink shuffle skip smooth sort spend split "
    "square stack start stay stick stop subsample subtract switch take tell test throw train "
    "transform treat trim truncate try tune turn undersample upsample upweight use validate watch "
    "weigh weight write "
    r"\w{3,}(?:i[sz]e|ify) \w+-(?:encode|transform|scale|sample|weight|fill)"
)
AUXILIARY = _any_of(
    "is are was were isn't aren't wasn't weren't has have had hasn't haven't does did doesn't "
    r"didn't will won't can could may might \w+'re (?:it|that|there|here)'s"
)
TELLING = _any_of(
    "means contains? holds comes? came gives shows tells records? describes? represents? covers? "
    "includes indicates? refers? stands? lists counts measures ranges? runs goes varies vary "
    "differs? depends? follows? tends? seems? looks? appears? consists? equals? denotes? marks "
    "identifies starts ends spans? sells? collected got took"
)
FINITE = rf"(?:{AUXILIARY}|{TELLING})"
OBJECT = _any_of("the a an all any every each both its their our my it them me us these those this")
FUNCTION_WORD = _any_of(
    "a about above across after all also although among an and around as at because before below "
    "between both but by data during each either every few for from half here how i if in it its "
    "like many more most much my neither no not now of on once one only or our over per quite "
    "rather roughly since so some such than that the their then there these they this those though "
    "through throughout today twice under unlike until we what when where whether which while who "
    "why with within without yesterday you"
)
OPENING = (
    r"^\W*(?:\d+[.)]\s*)?(?:(?:also|and|but|so|then|next|first|finally|lastly|just|simply|now|"
    r"ideally|maybe|perhaps|optionally|kindly|note(?: that)?|remember(?: that)?|n\.?b|fyi)\b\W*)*"
)
COMMAND = r"(?:please|do not|don't|never|always|let's|no need|feel free|beware|careful)\b"
WISH = (
    r"\b(?:should(?:n't)?|shall|ought|mustn't|please|prefer(?:red|ably|able)|ideally|if possible|"
    r"if you can|(?:i|we)(?:'d| would| really| also| only| do not| don't)* (?:want|need|like|"
    r"prefer|wish|expect|require|rather|care|must|have to|cannot|can't|love|hope)|"
    r"(?:can|could|would|will) (?:you|we)|you(?:'ll| will| can| may| might| could| must| need|"
    r" have to)|(?:would|'d) (?:be (?:nice|good|great|better|best|useful|helpful|ideal)|help)|"
    r"(?:is|are|'s) (?:\w+ )?(?:required|essential|mandatory|crucial|vital|needed|desirable|"
    r"desired|wanted|a must|a priority|(?:un)?acceptable|forbidden|prohibited|allowed|"
    r"off.limits|fine|enough|important (?:that|to)|(?:best|better) to|to be)|"
    r"(?:aim|goal|objective|priority|idea|task) is to|under no circumstances|is better|"
    r"(?:can|may|could) be (?:ignored|dropped|removed|skipped|left out|treated|used)|"
    r"(?:might|may|could) help|needs? \w+ing|as (?:bad|costly) as|what drives|"
    r"(?:how|what) about|why not|worth (?:trying|a try))\b"
)
# These bind us, unless the people in the table are bound: "Customers must pay monthly".
DUTY = r"\b(?:must|needs?|ha(?:s|ve) to|requires?|insists?|may not|cannot|can't|matters?)\b"
OUR_WORK = (
    r"\b(?:it|models?|predictions?|forecasts?|outputs?|results?|solution|pipeline|validation|"
    r"folds?|training|features?|columns?|scores?|probabilit\w+|errors?|rows|classes|be \w+ed)\b"
)
LIMIT = (
    r"^(?:no|not|nothing|none|only|without|ignoring|excluding|using|at most|at least)\b|only\W*$"
)
PREFERENCE = (
    r"rather than|instead of|\bas (?:an? )?(?:categor|numer|number|text|date|factor)|"
    r"^(?:quick|fast|simple|missing values:|outliers:|(?:down|up|over|under)[a-z]+[^gds\W] )"
)
SOURCE = r"^(?:\w+ )?(?:data|results|records|logs) (?:from|of)\b"
NOTHING_TO_DO = r"^no (?:\w+ ){0,2}(?:missing|gaps|nulls|duplicates|header)"
NOT_ENGLISH = _any_of(
    "bitte nicht und der das den mit ohne keine pas les des avec sans pour une los las del sin "
    "para por una não com uma che non della senza het niet een zonder"
)
JOINT = re.compile(r"(?P<mark>[,:]| [-–—])? (?P<word>(?:(?:and|but|then|so) )*)", re.IGNORECASE)


def mood(text: str, columns: Sequence[str]) -> Mood:
    """A fragment has no verb, as in "Telco customers" and "Monotone in age"."""
    text = text.replace("’", "'")
    bare = re.sub(OPENING, "", text, flags=re.IGNORECASE)
    if _has(WISH, text) or _is_command(bare, columns):
        return "request"
    if _has(DUTY, bare):
        subject = re.split(DUTY, bare, flags=re.IGNORECASE)[0]
        is_of_others = _has(r"s\b|\ban? ", subject) and not _has(OUR_WORK, bare)
        return "statement" if is_of_others and not mentions(subject, columns)[1:] else "request"
    is_definition = re.match(r"[^:=]{1,40}[:=]", bare) and mentions(
        re.split("[:=]", bare)[0], columns
    )
    if _has(rf"\b{FINITE}", bare) or is_definition:
        return "statement"
    if _has(PREFERENCE, bare):
        return "request"
    if _has(LIMIT, bare) and not _has(NOTHING_TO_DO, bare) and len(bare.split()) <= 8:
        return "request"
    # "Customers without a contract leave sooner" has a verb that no list holds.
    return "statement" if _has(r"^\w+s (?:who|that|which|without)\b", bare) else "fragment"


def clauses(sentence: str, columns: Sequence[str]) -> Iterator[str]:
    """Cut a sentence where another command starts."""
    start = 0
    for joint in JOINT.finditer(sentence):
        before, after = sentence[start : joint.start()], sentence[joint.end() :]
        if _has(r"^(?:without|ignoring|excluding) ", after):
            is_cut = mood(before, columns) != "statement" and len(before.split()) > 1
        elif joint["mark"] or joint["word"]:
            # After a plain "and", a statement goes on: "They call and cancel the card".
            goes_on = not joint["mark"] and "so" not in joint["word"].casefold()
            is_open = not goes_on or (
                mood(before, columns) == "request" and _has(f"^{VERB}", after)
            )
            is_cut = is_open and _is_command(after, columns, is_first=False)
        else:
            is_cut = False
        if is_cut:
            yield before
            start = joint.end()
    yield sentence[start:]


def is_english(text: str) -> bool:
    letters = re.findall(r"[^\W\d_]", text)
    is_latin = 2 * sum(letter.isascii() for letter in letters) >= len(letters)
    return is_latin and len(re.findall(rf"(?<![\w-]){NOT_ENGLISH}(?!-)", text.casefold())) < 2


def _is_command(text: str, columns: Sequence[str], is_first: bool = True) -> bool:
    if _has(rf"^(?:{COMMAND}|only {VERB})", text):
        return True
    first, _, rest = text.partition(" ")
    if _has(rf"^{OBJECT}", rest) and re.fullmatch(r"[A-Za-z-]+", first):
        # Only a verb stands right before "the" or "them", whether it is listed or not.
        is_other = _has(rf"^(?:{FUNCTION_WORD}|{FINITE})|(?:[^s]s|ed|ing|ly)$", first)
        return _has(rf"^{VERB}$", first) or (not is_other and not mentions(first, columns))
    if not _has(rf"^{VERB}[.!]?$", first):
        return False
    # Many verbs are nouns too: "Weight is in kg", "Scale of 1 to 5", "age, rank and size".
    head = re.split(rf"(?i)\b(?:that|sure|if|whe\w+|wh[oi]\w*|what|how|as|so|{OBJECT})\b", rest)[0]
    is_subject = _has(rf"^(?:\S+ ){{0,3}}{AUXILIARY}|^(?:\S+ )?{TELLING} {OBJECT}", head + "the")
    is_noun = is_subject or _has(rf"^(?:of|and|or)\b|^[-–=(:]|{SOURCE}", rest)
    is_column = any(text.casefold().startswith(n.casefold()) for n in mentions(text, columns))
    is_noun |= is_column and not _has(rf"^by |{OUR_WORK}", rest)
    return not is_noun and (is_first or bool(rest))


def _has(pattern: str, text: str) -> bool:
    return re.search(pattern, text, re.IGNORECASE) is not None
