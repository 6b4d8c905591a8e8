"""Sentence embeddings, where the `pretrained` extra is installed and the budget affords them."""

import re

from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from jupyter_dsagent.planners.base import YARDSTICK
from jupyter_dsagent.planners.recipes.downloads import Weights, download, has_arrived
from jupyter_dsagent.planners.recipes.features.text import FEWEST_ROWS, MOST_CLASSES, text_columns
from jupyter_dsagent.planners.recipes.naming import new_stem
from jupyter_dsagent.planners.recipes.recipe import Context, Values, recipe
from jupyter_dsagent.plans.libraries import EMBEDDING, is_left_out
from jupyter_dsagent.tables.profile import ColumnProfile

MINILM = Weights("Xenova/all-MiniLM-L6-v2", ("onnx/model_quantized.onnx", "tokenizer.json"), 24)
MOST_TOKENS, CHARACTERS_PER_TOKEN = 128, 4
TEXT_SECONDS, TOKEN_SECONDS = 1.4e-3, 1.8e-4  # of one core
SHARE = 0.2  # of the budget; each worker embeds all texts
# Of the words. English prose has about half, and names, codes and other languages have few.
FEWEST_FUNCTION_WORDS = 0.2
TEXTS_READ = 300


def _cost(context: Context) -> float:
    column, snapshot = _column(context), context.snapshot
    entry = snapshot.entry(snapshot.trunk.plus(YARDSTICK)) if snapshot else None
    if column is None or snapshot is None or entry is None or entry.result is None:
        return 1.5
    return 1.5 + snapshot.cores * _seconds(column, context) / max(entry.result.seconds, 0.01)


@recipe("features/meaning", cost=_cost)
def meaning(context: Context) -> Values | None:
    column, snapshot, probe = _column(context), context.snapshot, context.probe
    if column is None or snapshot is None or probe is None or context.task.latency is not None:
        return None
    is_affordable = _seconds(column, context) <= SHARE * snapshot.options.budget
    if not is_affordable or any(map(is_left_out, EMBEDDING)):
        return None
    if not has_arrived("features/meaning", download(MINILM, probe.notify), probe):
        return None
    return {
        **vars(MINILM),
        "name": column.name,
        "prefix": new_stem(f"{column.name}_meaning", context.profile) + "_",
        "tokens": MOST_TOKENS,
        "milliseconds": round(1000 * _text_seconds(column)),
        "classes": MOST_CLASSES if context.problem.kind == "multiclass" else None,
        "in_blocks": bool(context.task.time),
    }


def _column(context: Context) -> ColumnProfile | None:
    """Return the wordiest column of English sentences. On names, the model adds nothing."""
    for column in text_columns(context) if context.profile.rows >= FEWEST_ROWS else ():
        texts = context.frame[column.name].dropna()
        words = re.findall(r"\w\w+", " ".join(texts.iloc[:: 1 + len(texts) // TEXTS_READ]).lower())
        common = sum(word in ENGLISH_STOP_WORDS for word in words)
        if column.role == "text" and common > FEWEST_FUNCTION_WORDS * len(words):
            return column
    return None


def _text_seconds(column: ColumnProfile) -> float:
    return TEXT_SECONDS + TOKEN_SECONDS * min(column.length / CHARACTERS_PER_TOKEN, MOST_TOKENS)


def _seconds(column: ColumnProfile, context: Context) -> float:
    return _text_seconds(column) * column.distinct * context.rows / context.profile.rows
