"""Write the chosen summaries of one route as a cell."""

import keyword
import re
from collections.abc import Sequence
from pathlib import Path

from ....runtime.related.window import column_name
from ..recipe import Context, Recipe, Values
from ..rendering import literal
from .candidates import Reach
from .scouting import Candidate
from .summaries import Call, Formula, spelled

LOOK_UP, WORDS = (Path(__file__).with_name(name) for name in ("look_up.jinja", "words.jinja"))
MOST_LINES = 30
# The docstring, the lines around the list, and one to spare for a long docstring.
FIXED_LINES = 11
LINE_WIDTH, WORDS_WIDTH = 86, 68
MOST_CLASSES = 12
FEWEST_WORDY_LEVELS, FEWEST_WORDS = 50, 2
MOST_WORDS_PER_ROW = 200


def look_up_recipe(
    name: str, ranked: Sequence[Candidate], why: str
) -> tuple[Recipe, list[Candidate]]:
    """Return a recipe for as many of the best candidates as a cell holds, and those."""
    chosen = list(ranked[:MOST_LINES])
    while len(chosen) > 1 and _length(_values(chosen, why)) > MOST_LINES:
        chosen.pop()
    values = _values(chosen, why)
    return Recipe(name, LOOK_UP, lambda _: values, 1.1 + len(chosen) / 30), chosen


def words_recipe(name: str, reach: Reach) -> Recipe | None:
    words = {text: reach.values[text].dropna().str.count(r"\w+").mean() for text in reach.texts}
    wordy = [
        text
        for text, count in words.items()
        if count >= FEWEST_WORDS and reach.values[text].nunique() >= FEWEST_WORDY_LEVELS
    ][:4]
    if not wordy:
        return None
    rows = int(MOST_WORDS_PER_ROW / sum(words[text] for text in wordy)) + 1
    recent = f".last({rows})" if reach.counts.max() > rows and rows < 50 else ""

    while len(wordy) > 1 and len(f"{_opening(reach)}{recent}{wordy}") > WORDS_WIDTH:
        wordy.pop()

    def decide(context: Context) -> Values:
        classes = f"pd.get_dummies(y).iloc[:, :{MOST_CLASSES}]"
        return {
            "table": reach.table,
            "window": _opening(reach) + recent,
            "arguments": ", ".join(map(literal, wordy)),
            "outcome": classes if context.problem.kind == "multiclass" else "",
            "alpha": 3.0 if context.problem.is_classification else 10.0,
            "prefix": column_name(reach.window.name[-22:], "words_"),
        }

    return Recipe(name, WORDS, decide, 3.0)


def _values(chosen: Sequence[Candidate], why: str) -> Values:
    reach = chosen[0].reach
    whole = _identifier(reach.table)
    narrowings = sorted(
        {part.narrowing for c in chosen for part in c.feature.parts} - {()}, key=_size
    )
    variables: dict[tuple[Call, ...], str] = {(): whole}
    # Named by rank and not by length, so that a name stays true when its window is edited.
    for method, names in (
        ("within", ("recent", "medium", "long", "longest")),
        ("last", ("few", "more", "many")),
    ):
        own = [narrowing for narrowing in narrowings if narrowing[0][0] == method]
        variables |= {n: name + "_" * (name == whole) for n, name in zip(own, names, strict=False)}
    windows = [(variables[n], whole + spelled(n[0])) for n in variables if n]
    order = list(variables)
    features = sorted(
        (each.feature for each in chosen),
        key=lambda f: (isinstance(f, Formula), order.index(f.parts[0].narrowing), repr(f)),
    )
    return {
        "what": _what(reach),
        "why": why,
        "windows": [(whole, _opening(reach)), *windows],
        "lines": [feature.source(variables, reach.window.name) for feature in features],
    }


def _size(narrowing: tuple[Call, ...]) -> tuple[str, float]:
    method, size = narrowing[0]
    number, _, unit = str(size).partition(" ")
    return method, float(number) * {"h": 60, "d": 1440}.get(unit[:1], 1)


def _length(values: Values) -> int:
    lines = [*(f"{a} = {b}" for a, b in values["windows"]), *values["lines"]]
    return FIXED_LINES + sum(
        1 if len(line) <= LINE_WIDTH else 3 + len(line) // LINE_WIDTH for line in lines
    )


def _opening(reach: Reach) -> str:
    if reach.across:
        return "tables" + spelled(("across", *reach.across))
    return f"tables[{', '.join(map(literal, reach.names))}]"


def _what(reach: Reach) -> str:
    if reach.across:
        whose = f"with the same {reach.across[1]}" if reach.across[1:] else "of everybody"
        return f"Summarise the recent {reach.table} {whose}."
    *between, table = (hop.name for hop in reach.route)
    way = f", through {' and '.join(between)}" if between else ""
    if reach.is_single:
        return f"Add each row's columns from {table}{way}."
    return f"Summarise each row's {'earlier ' * reach.is_stamped}{table}{way}."


def _identifier(table: str) -> str:
    name = re.sub(r"\W+", "_", table).strip("_").lower()[:24]
    is_free = name.isidentifier() and not keyword.iskeyword(name) and name != "tables"
    return name if is_free else "rows"
