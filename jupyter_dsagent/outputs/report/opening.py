"""The report's first paragraph, by the run's language model. It may word figures, not make them."""

import re
from collections.abc import Sequence

from ...llm.failures import BadReply, ModelError
from ...llm.privacy import COLUMN, VALUE
from ...llm.prompt import Prompt, clipped, leading
from ...llm.replies import prose
from ...planners.written.briefing import Briefing
from ...run.evaluator import Evaluator
from ...run.snapshots import take_snapshot
from ..markup.page import Page

FIGURE = re.compile(r"\d+(?:[.,]\d+)*%?")
LONGEST = 1_500  # characters


def add_opening(page: Page, evaluator: Evaluator, facts: Sequence[str]) -> None:
    try:
        paragraph = _written(evaluator, facts)
    except ModelError as error:
        page.line(f"This report has no opening by the language model. {error}", "quiet")
        return
    page.line(paragraph)
    page.line("A language model wrote that paragraph, from the measurements below.", "quiet")


def _written(evaluator: Evaluator, facts: Sequence[str]) -> str:
    snapshot, options = take_snapshot(evaluator), evaluator.options
    privacy = Briefing(snapshot, options.share).privacy
    shared = [privacy.prose(fact) for fact in facts]
    values = {"words": clipped(privacy.names(snapshot.words)), "facts": leading(shared)}
    with evaluator.working():
        reply = evaluator.client(options).ask(Prompt("summary", values))
    paragraph = " ".join(prose(reply).split())
    if invented := sorted(_figures(paragraph) - _figures(" ".join(shared))):
        raise BadReply(f"It gave the figure {invented[0]}, which the run did not measure.")
    if not 0 < len(paragraph) <= LONGEST or VALUE in paragraph or COLUMN in paragraph:
        raise BadReply("Its reply was not one finished paragraph.")
    return paragraph


def _figures(text: str) -> set[str]:
    return {figure.replace(",", "") for figure in FIGURE.findall(text)}
