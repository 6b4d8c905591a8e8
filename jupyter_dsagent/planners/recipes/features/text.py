"""Free text and wordy labels, as the score of a linear model on their words."""

from jupyter_dsagent.planners.recipes.naming import new_suffix
from jupyter_dsagent.planners.recipes.recipe import Context, Values, recipe
from jupyter_dsagent.tables.nested import nested_columns
from jupyter_dsagent.tables.profile import ColumnProfile

MOST_COLUMNS = 4
MOST_CLASSES = 12
FEWEST_LEVELS = 50
FEWEST_ROWS = 50
SENTENCE_WORDS = 8
MOST_WORDS_FOR_PAIRS = 1_500_000
MOST_CHARACTERS = 25_000_000  # over all rows; longer texts are cut to fit


def _cost(context: Context) -> float:
    return 1.5 + sum(column.words for column in _columns(context)) / 20


@recipe("features/text", cost=_cost)
def text(context: Context) -> Values | None:
    columns = _columns(context)
    if not columns or context.profile.rows < FEWEST_ROWS:
        return None
    rows, names = context.rows, [column.name for column in columns]
    longest = max(100, MOST_CHARACTERS // rows // 100 * 100)
    multiclass = context.problem.kind == "multiclass"
    return {
        "names": names,
        "sizes": [f"{c.name} has {c.words:.0f} words on average" for c in columns],
        "suffix": new_suffix("_score", names, context.profile),
        "ngrams": (1, 2 if rows * sum(c.words for c in columns) < MOST_WORDS_FOR_PAIRS else 1),
        "longest": longest if max(column.length for column in columns) > longest else None,
        "classes": MOST_CLASSES if multiclass else None,
        "alpha": 3.0 if context.problem.is_classification else 1.0,
        "in_blocks": bool(context.task.time),
    }


def has_prose(context: Context) -> bool:
    """Whether a column holds sentences, from which no other plan can learn."""
    return any(c.role == "text" and c.words >= SENTENCE_WORDS for c in _columns(context))


def _columns(context: Context) -> list[ColumnProfile]:
    wordy = [
        column
        for column in context.profile.values()
        if column.role == "text" or (column.words >= 2.2 and column.distinct >= FEWEST_LEVELS)
    ]
    arrays = [name for name, n in nested_columns(context.frame, context.profile).items() if n]
    usable = [column for column in wordy if column.name not in (*context.problem.ids, *arrays)]
    return sorted(usable, key=lambda column: -column.words)[:MOST_COLUMNS]
