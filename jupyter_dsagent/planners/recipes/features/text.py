"""Free text and wordy labels, as the score of a linear model on their words."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer
from sklearn.linear_model import Ridge

from jupyter_dsagent.planners.recipes.features.evidence import evidence
from jupyter_dsagent.planners.recipes.naming import new_suffix
from jupyter_dsagent.planners.recipes.recipe import Context, Values, as_many_as_fit, recipe
from jupyter_dsagent.planners.recipes.rendering import Code, code
from jupyter_dsagent.tables.nested import nested_columns
from jupyter_dsagent.tables.profile import ColumnProfile

MOST_COLUMNS = 4
MOST_CLASSES = 12
FEWEST_LEVELS = 50
FEWEST_ROWS = 50
SENTENCE_WORDS = 8
FEWEST_MINUTES = 0.25
# Over all rows, for each minute of the budget; longer texts are cut to fit.
MOST_WORDS_FOR_PAIRS = 1_500_000
MOST_CHARACTERS = 30_000_000
MOST_CHARACTERS_IN_PIECES = 2_000_000
TALLY_PENALTY = 30  # times that of weighed words, whose rows are scaled to a length of 1
FEWEST_REPEATS = 0.3  # of the words in a text
CHARACTERS_TRIED = 1_000_000
CLEARLY_BETTER = 1.03


def _cost(context: Context) -> float:
    columns = text_columns(context)
    return 1.2 + _longest_phrase(context, columns) * sum(column.words for column in columns) / 60


def _minutes(context: Context) -> float:
    budget = context.snapshot.options.budget if context.snapshot else 60
    return max(budget / 60, FEWEST_MINUTES)


def _longest_phrase(context: Context, columns: Sequence[ColumnProfile]) -> int:
    """Pairs of words double the work."""
    words = context.rows * sum(column.words for column in columns)
    return 2 if words < MOST_WORDS_FOR_PAIRS * _minutes(context) else 1


@recipe("features/text", cost=_cost)
def text(context: Context) -> Values | None:
    columns = text_columns(context) if context.profile.rows >= FEWEST_ROWS else []
    return as_many_as_fit(columns, partial(_values, context))


def _values(context: Context, columns: Sequence[ColumnProfile]) -> Values:
    rows, names = context.rows, [column.name for column in columns]
    longest = max(100, int(_minutes(context) * MOST_CHARACTERS) // rows // 100 * 100)
    alpha = 3.0 if context.problem.is_classification else 1.0
    short = [
        column.name
        for column in columns
        if column.words < SENTENCE_WORDS and rows * column.length <= MOST_CHARACTERS_IN_PIECES
    ]
    tallied = [c.name for c in columns if c.name not in short and _adds_up(c, context, alpha)]
    return {
        "names": names,
        "sizes": [f"{c.name} has {c.words:.0f} words on average" for c in columns],
        "scores": [_score(name, alpha, name in short, name in tallied) for name in names],
        "short": short,
        "tallied": tallied,
        "suffix": new_suffix("_score", names, context.profile),
        "ngrams": (1, _longest_phrase(context, columns)),
        "longest": longest if max(column.length for column in columns) > longest else None,
        "classes": MOST_CLASSES if context.problem.kind == "multiclass" else None,
        "in_blocks": bool(context.task.time),
    }


def has_prose(context: Context) -> bool:
    """Whether a column holds sentences, which as a category teach nothing."""
    return any(c.role == "text" and c.words >= SENTENCE_WORDS for c in text_columns(context))


def text_columns(context: Context) -> list[ColumnProfile]:
    """Return the columns whose words are worth reading, the wordiest first."""
    wordy = [
        column
        for column in context.profile.values()
        if column.role == "text" or (column.words >= 2.2 and column.distinct >= FEWEST_LEVELS)
    ]
    arrays = [name for name, n in nested_columns(context.frame, context.profile).items() if n]
    usable = [column for column in wordy if column.name not in (*context.problem.ids, *arrays)]
    return sorted(usable, key=lambda column: -column.words)[:MOST_COLUMNS]


def _score(name: str, alpha: float, in_pieces: bool, is_tallied: bool) -> Code:
    if in_pieces:  # they spread a text over more terms, each of which is then smaller
        return code("WordScore({}, alpha={}, pieces=True)", name, alpha / 2)
    if is_tallied:
        return code("WordScore({}, alpha={}, tally=True)", name, alpha * TALLY_PENALTY)
    return code("WordScore({}, alpha={})", name, alpha)


def _adds_up(column: ColumnProfile, context: Context, alpha: float) -> bool:
    """Whether plain counts predict better than tf-idf, as for baskets and logs, and not prose."""
    seen = evidence(context)
    texts = seen.frame[column.name].fillna("").iloc[: int(CHARACTERS_TRIED / column.length)]
    hashed = HashingVectorizer(token_pattern=r"\w+", alternate_sign=False, norm=None)
    if len(texts) < FEWEST_ROWS or not seen.target.size:
        return False
    glance = hashed.transform(texts.iloc[:FEWEST_ROWS])
    if glance.nnz >= (1 - FEWEST_REPEATS) * glance.sum():
        return False
    counts, y = hashed.transform(texts), seen.target[: len(texts), -1]
    tried = np.arange(len(texts)) % 3 == 0

    def fit(matrix: np.ndarray, penalty: float) -> float:
        scores = Ridge(penalty, tol=0.01).fit(matrix[~tried], y[~tried]).predict(matrix[tried])
        return float(y[tried] @ (scores - scores.mean()) / (scores.std() or np.inf))

    weighed = TfidfTransformer(sublinear_tf=True).fit_transform(counts)
    return fit(counts, alpha * TALLY_PENALTY) > CLEARLY_BETTER * abs(fit(weighed, alpha))
