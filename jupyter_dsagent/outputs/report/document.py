"""`report`: a summary in plain words, then the technical account, as one file."""

import base64
import importlib.metadata
import platform
from collections.abc import Iterator
from pathlib import Path

from ...ensemble.blending import score_holdout
from ...plans.ensemble_cell import ensemble_to_cell
from ...record.events import Notice, Reflected
from ...record.snapshot import FittedRun, Snapshot
from ...run.ensemble import fit_ensemble
from ...run.evaluator import Evaluator
from ...task.aims import aims_in_words
from ...task.kinds import by_kind
from ..explaining.explain import Analysis, add_fit, add_influence, add_search
from ..explaining.explore import add_findings, add_target
from ..explaining.fairness import add_fairness
from ..explaining.influence import blend_of
from ..explaining.search import plans_in_model
from ..markup.labels import shown
from ..markup.page import Chart, Page, check_page_path
from ..spared import spared_by
from ..standings.blend_summary import blend_panel
from .opening import add_opening
from .summary import add_summary, main_facts

LISTED_COLUMNS = 60
LIBRARIES = {
    *("jupyter-dsagent", "numpy", "pandas", "scipy", "scikit-learn", "skrub"),
    *("xgboost", "lightgbm", "catboost", "optuna"),
}


def write_report(evaluator: Evaluator, file: Path) -> Path:
    """Write HTML, or Markdown with its charts in a folder beside it."""
    check_page_path(file)
    return report(evaluator).save(file)


def report(evaluator: Evaluator) -> Page:
    snapshot = fit_ensemble(evaluator)
    page = Page(spared=spared_by(snapshot))
    page.heading(f"Predicting {', '.join(map(shown, snapshot.task.target))}", 1)
    if snapshot.words.strip():
        page.line(f"The task, as it was put: {snapshot.words.strip()}", "quiet")
    add_account(page, snapshot, evaluator)
    add_search(page, snapshot)
    _add_tried(page, snapshot)
    _add_code(page, snapshot)
    page.heading("Limits")
    for limit in _limits(snapshot):
        page.line(limit)
    return page.heading("Versions").line(", ".join(_versions()) + ".")


@by_kind
def add_account(page: Page, snapshot: FittedRun, evaluator: Evaluator) -> None:
    """Add the summary, and the technical account of the data and the model."""
    analysis = Analysis.of(snapshot)
    if evaluator.options.llm and evaluator.options.llm_budget:
        add_opening(page, evaluator, main_facts(analysis))
    add_summary(page, analysis)
    add_answers(page, snapshot)
    page.heading("Technical account", 2)
    _add_data(page, snapshot)
    add_target(page, snapshot.table)
    add_findings(page, snapshot.findings)
    _add_validation(page, snapshot)
    add_influence(page, analysis)
    add_fit(page, analysis)
    add_fairness(page, snapshot, analysis.judged)


def add_answers(page: Page, snapshot: Snapshot) -> None:
    answers = {note["question"]: note for note in snapshot.notes if note["kind"] == "answer"}
    if answers:
        page.heading("Questions asked", 2).line("A language model wrote these answers.", "quiet")
    for question, note in answers.items():
        page.heading(" ".join(question.split())).line(note["answer"])
        for image in note.get("images", ()):
            page.chart(Chart(question, base64.b64decode(image), "png"))
        if note.get("code"):
            page.code(note["code"])


def _add_data(page: Page, snapshot: Snapshot) -> None:
    source, task, profile = snapshot.source, snapshot.task, snapshot.profile
    page.heading("Data")
    page.line(
        f"From {source.label}: {len(source.frame):,} rows and {source.frame.shape[1]:,} columns, "
        f"of which plans received {profile.rows:,} rows and {len(profile):,} columns."
    )
    if task.ignore:
        page.line(f"Left out: {', '.join(map(shown, task.ignore))}.")
    for sentence in aims_in_words(task):
        page.line(sentence)
    rows = [
        [shown(name), column.role, f"{column.missing:.0%}", f"{column.distinct:,.0f}"]
        for name, column in list(profile.items())[:LISTED_COLUMNS]
    ]
    page.table(["column", "holds", "missing", "distinct"], rows, ["missing", "distinct"])
    if len(profile) > LISTED_COLUMNS:
        page.line(f"And {len(profile) - LISTED_COLUMNS:,} more columns.", "quiet")


def _add_validation(page: Page, snapshot: FittedRun) -> None:
    table = snapshot.table
    page.heading("Validation and score")
    page.line(
        f"Every path was scored on the same {table.scheme.describe()} (seed {table.task.seed}), "
        f"which cover {len(table.split.rows):,} rows. The expected score is corrected for having "
        f"chosen the best of the paths tried ({len(snapshot.ranked):,})."
    )
    blend_panel(table, blend_of(snapshot), page)
    if table.holdout is not None:
        score = table.metric.format(score_holdout(table, snapshot.model()))
        page.line(f"On the {len(table.holdout):,} rows that the search never saw: {score}.")


def _add_tried(page: Page, snapshot: Snapshot) -> None:
    metric, used = snapshot.table.metric, plans_in_model(snapshot)
    page.heading("Every plan tried")
    for event in snapshot.events:
        if isinstance(event, Reflected):
            page.line(f"{event.stage}: {event.text}")
    rows = []
    for name, plan in snapshot.plans.items():
        best = next((entry for entry in snapshot.entries if name in entry.path), None)
        fate = "used" if name in used else "untried" if best is None else "unused"
        if best and best.result and best.result.failure:
            fate = f"{best.status}: {best.result.failure.splitlines()[0]}"
        score = "" if best is None or best.score is None else metric.format(best.score)
        rows.append([name, plan.summary, plan.author, score, fate])
    page.table(["plan", "what it does", "author", "best path", "outcome"], rows, ["best path"])


def _add_code(page: Page, snapshot: Snapshot) -> None:
    page.heading("The final code").code(ensemble_to_cell(blend_of(snapshot).spec))
    for name in plans_in_model(snapshot):
        page.heading(name, 4).code(snapshot.plans[name].source)


def _limits(snapshot: Snapshot) -> Iterator[str]:
    table = snapshot.table
    if not (table.scheme.time or table.scheme.group or table.scheme.fold_column):
        yield (
            "The folds are random. If the model will meet later dates or unseen groups, expect "
            "less, and measure again with `--time` or `--group`."
        )
    yield (
        "The interval covers the luck of the rows and of the choice among paths. It does not "
        "cover a change in the data, or a leak that the checks missed."
    )
    yield from dict.fromkeys(e.text for e in snapshot.events if isinstance(e, Notice))


def _versions() -> list[str]:
    installed = {each.name.replace("_", "-"): each for each in importlib.metadata.distributions()}
    found = [f"{name} {installed[name].version}" for name in sorted(LIBRARIES & set(installed))]
    return [f"Python {platform.python_version()}", *found]
