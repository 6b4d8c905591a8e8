"""The report's first part, for a reader who will not look at code or know a metric's name."""

import re
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from ...plans.ensemble_cell import Costs
from ...plans.plan import stage_of
from ...record.blend import Outcome
from ...record.snapshot import Snapshot
from ...task.findings import percent
from ..explaining.columns import MISSING, Curve, natural, output_names, output_shown, shown
from ..explaining.drawing import bars, chart
from ..explaining.explain import Analysis
from ..explaining.influence import blend_of
from ..explaining.search import plans_in_model
from ..markup.page import Page
from ..standings.blend_summary import amount, beats_guessing, count, policy_costs

DRIVERS = 3
LEAST_DRIVER = 0.03  # of the strongest column's importance
CHART_BARS = 8
WEAK_SPOTS = 2
# A full stop inside a quoted name, as in 'No. of days', does not end a sentence.
FIRST_SENTENCE = re.compile(r"(?:'[^']*'|(?!\. ).)*")
NO_BETTER = "The model is not clearly better than guessing. Do not rely on it."
# The findings that bear on whether the figures can be trusted.
CAUTIONS = (
    "leak",
    "time",
    "group",
    "duplicates",
    "stricter",
    "drift",
    "small",
    "conflict",
    "dropped",
    "contract",
)


MEANINGS = {
    "roc_auc": "how often it ranks a real case above another row",
    "average_precision": "how well it puts real cases at the top of the list",
    "accuracy": "the share of right answers",
    "balanced_accuracy": "the share of right answers, with each class counting equally",
    "f1": "a balance of cases found and false alarms",
    "f1_macro": "a balance of cases found and false alarms, over all classes",
    "log_loss": "a penalty that grows when it is sure and wrong",
    "rmse": "an average error in which large misses count more",
    "rmsle": "roughly the average error as a share of the true value",
    "mae": "the average error",
    "r2": "the share of the variation that it explains",
}


def add_summary(page: Page, analysis: Analysis) -> None:
    snapshot = analysis.snapshot
    table, blend = snapshot.table, blend_of(snapshot)
    page.heading("Summary", 2)
    if not beats_guessing(table, blend):
        page.line(NO_BETTER, "warning")
    if blend.outcome and blend.spec.cost:
        _add_costs(page, snapshot, blend.outcome, blend.spec.cost)
    page.line(_purpose(snapshot))
    page.heading("How good it is")
    for sentence in (*_quality(analysis), _expectation(snapshot)):
        page.line(sentence)
    _add_drivers(page, analysis)
    page.heading("Where to be careful")
    for sentence in _cautions(analysis):
        page.line(sentence)


def main_facts(analysis: Analysis) -> list[str]:
    """Return the summary's sentences that a language model may see: none describes single rows."""
    snapshot = analysis.snapshot
    table, blend = snapshot.table, blend_of(snapshot)
    facts = [] if beats_guessing(table, blend) else [NO_BETTER]
    facts += [_purpose(snapshot), _expectation(snapshot)]
    if len(drivers := _drivers(analysis)):
        facts.append(_reliance(drivers))
    if snapshot.options.share == "schema":
        return facts
    if blend.outcome and blend.spec.cost:
        facts.append(_saving(blend.outcome, blend.spec.cost))
    return [*facts, *_quality(analysis), *_doubts(snapshot)]


def _saving(outcome: Outcome, costs: Costs) -> str:
    model, nobody, everybody = policy_costs(outcome, costs)
    saving = min(nobody, everybody) - model
    verdict = f"saves {amount(saving)}" if saving > 0 else "saves nothing"
    simple = "nobody" if nobody <= everybody else "everybody"
    return f"Following the model {verdict} per 1,000 rows, against flagging {simple}."


def _add_costs(page: Page, snapshot: Snapshot, outcome: Outcome, costs: Costs) -> None:
    model, nobody, everybody = policy_costs(outcome, costs)
    page.line(_saving(outcome, costs), "lead")
    [case] = output_names(snapshot.table.problem)
    page.line(
        f"A case is a row with {case}. Missing one costs {amount(costs.fn)}, and a false alarm "
        f"{amount(costs.fp)}. Cases are {outcome.lift:.1f} times as common among the flagged rows "
        "as among all (the lift)."
    )
    figures = {
        "Follow the model": (outcome.flagged, outcome.caught, _missed(outcome), model),
        "Flag nobody": (0, 0, outcome.cases, nobody),
        "Flag everybody": (1000, outcome.cases, 0, everybody),
    }
    header = ["Per 1,000 rows", "Rows flagged", "Cases caught", "Cases missed", "Cost"]
    rows = [[name, *map(count, row[:-1]), amount(row[-1])] for name, row in figures.items()]
    page.table(header, rows, header[1:])


def _missed(outcome: Outcome) -> float:
    """Round so that the cases caught and missed add up to all cases, as a reader will check."""
    is_rounded = min(outcome.caught, outcome.missed) >= 10
    return round(outcome.cases) - round(outcome.caught) if is_rounded else outcome.missed


def _purpose(snapshot: Snapshot) -> str:
    table, problem = snapshot.table, snapshot.table.problem
    names = output_names(problem)
    does = {
        "binary": f"gives each row its chance of {names[0]}",
        "multiclass": f"says which of {len(names):,} values {problem.targets[0]} has",
        "multilabel": f"answers yes or no for each of {_and(problem.targets)}",
        "regression": f"predicts {_and(names)}",
    }
    return (
        f"The model {does[problem.kind]}. It learned from {len(table.X):,} rows and "
        f"{table.X.shape[1]:,} columns. Its scores come from testing it on rows that it "
        "had not learned from."
    )


def _quality(analysis: Analysis) -> Iterator[str]:
    snapshot, judged = analysis.snapshot, analysis.judged
    blend, problem = blend_of(snapshot), snapshot.table.problem
    actual = natural(problem, judged.rows.truth)
    if not problem.is_classification:
        errors = np.abs(natural(problem, judged.predictions) - actual)
        for name, own, truth in zip(output_names(problem), errors.T, actual.T, strict=True):
            guess = np.median(truth)
            yield (
                f"Half of its predictions of {name} are within {amount(np.median(own))} of the "
                f"truth, and nine in ten within {amount(np.quantile(own, 0.9))}. On average it is "
                f"off by {amount(judged.mean(own))}; always guessing the typical value, "
                f"{amount(guess)}, would be off by {amount(judged.mean(np.abs(truth - guess)))}."
            )
    elif not blend.spec.cost:
        shares = np.array([judged.mean(column) for column in actual.T])
        common = (
            shares.max() if problem.kind == "multiclass" else np.maximum(shares, 1 - shares).mean()
        )
        yield (
            f"{1 - judged.mean(judged.misses):.1%} of its answers are right. Always giving the "
            f"commonest answer would get {common:.1%} right."
        )
    if outcome := blend.outcome:
        yield (
            f"Of every 1,000 rows, {count(outcome.cases)} have {output_names(problem)[0]}. The "
            f"model finds {count(outcome.caught)} of them and misses {count(_missed(outcome))}; "
            f"it also flags {count(outcome.false_alarms)} others by mistake."
        )


def _expectation(snapshot: Snapshot) -> str:
    metric, blend = snapshot.table.metric, blend_of(snapshot)
    estimate = blend.estimate
    meaning = f" ({MEANINGS[metric.name]})" if metric.name in MEANINGS else ""
    return (
        f"The measure used to choose it is {metric.name}{meaning}, where "
        f"{'higher' if metric.higher_is_better else 'lower'} is better. On new rows, expect about "
        f"{amount(estimate.value)}, most likely between {amount(estimate.low)} and "
        f"{amount(estimate.high)}; guessing scores {amount(blend.constant)}."
    )


def _drivers(analysis: Analysis) -> pd.Series:
    found = analysis.importance
    least = (2 * found["error"]).clip(lower=LEAST_DRIVER * found["importance"].max())
    return found["importance"][found["importance"] > least]


def _reliance(drivers: pd.Series) -> str:
    return f"It relies most on {_and(drivers.index[:DRIVERS])}."


def _add_drivers(page: Page, analysis: Analysis) -> None:
    clear = _drivers(analysis)
    if clear.empty:
        return
    page.heading("What drives it")
    page.line(_reliance(clear))
    snapshot = analysis.snapshot
    derived = [name for name in plans_in_model(snapshot) if stage_of(name) == "features"]
    if summaries := " ".join(snapshot.plans[name].summary for name in derived).strip():
        page.line(f"How the columns are prepared for it: {summaries}", "quiet")
    for curve in [each for each in analysis.effects if each.column in clear][:DRIVERS]:
        page.line(_effect(snapshot, curve))
    shares = 100 * clear[:CHART_BARS] / clear.max()
    drawing = bars("How much the model relies on each column", shares, "the strongest = 100")
    page.chart(chart("The columns that matter most", [drawing], height=0.9 + 0.2 * len(shares)))


def _effect(snapshot: Snapshot, curve: Curve) -> str:
    problem = snapshot.table.problem
    output = int(np.ptp(curve.y, axis=0).argmax()) if problem.is_classification else 0
    y, name = curve.y[:, output], output_names(problem)[output]
    high, low = (
        f"{output_shown(problem, y[at])} when {shown(curve.column)} is {shown(curve.x[at])}"
        for at in (y.argmax(), y.argmin())
    )
    what = f"chance of {name}" if problem.is_classification else f"predicted {name}"
    return f"With all else the same, the {what} averages {high}, and {low}."


def _cautions(analysis: Analysis) -> Iterator[str]:
    problem, judged = analysis.snapshot.table.problem, analysis.judged
    usual = output_shown(problem, judged.mean(judged.misses))
    for segment in analysis.segments[:WEAK_SPOTS]:
        miss = output_shown(problem, segment.miss)
        how = f"is wrong {miss} of the time" if problem.is_classification else f"is off by {miss}"
        level = segment.level.replace(MISSING, "missing")
        yield (
            f"Where {shown(segment.column)} is {level} ({percent(segment.share)} of the rows), "
            f"it {how}, against {usual} overall."
        )
    yield from _doubts(analysis.snapshot)
    yield (
        "The model finds patterns, not causes: changing a column need not change the outcome. Its "
        "figures hold only while new rows resemble the ones that it learned from."
    )


def _doubts(snapshot: Snapshot) -> Iterator[str]:
    for finding in snapshot.findings:
        if finding.kind in CAUTIONS:
            evidence = FIRST_SENTENCE.findall(finding.message)[0].rstrip(".")
            is_out = finding.column in snapshot.task.ignore
            yield f"{evidence}.{' The model does not use it.' if is_out else ''}"


def _and(names: Iterable[object]) -> str:
    *rest, last = map(shown, names)
    return f"{', '.join(rest)} and {last}" if rest else last
