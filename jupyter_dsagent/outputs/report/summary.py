"""The report's first part, for a reader who will not look at code or know a metric's name."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from ...plans.ensemble_cell import Costs
from ...plans.plan import stage_of
from ...record.blend import DecisionCounts
from ...record.snapshot import Snapshot
from ...task.findings import percent
from ..explaining.columns import Curve, natural, output_names, outputs_shown
from ..explaining.drawing import bars_chart
from ..explaining.explain import Analysis
from ..explaining.fairness import fairness_cautions
from ..explaining.influence import blend_of, overruling_costs
from ..explaining.search import plans_in_model
from ..markup.labels import MISSING, amount, amounts, labels, shown
from ..markup.page import Page
from ..standings.blend_summary import beats_guessing, count, saving_line
from ..standings.costs import policy_costs

DRIVERS = 3
LEAST_DRIVER = 0.03  # of the strongest column's importance
CHART_BARS = 8
WEAK_SPOTS = 2
# A full stop inside a quoted name, as in 'No. of days', does not end a sentence.
FIRST_SENTENCE = re.compile(r"(?:'[^']*'|(?!\. ).)*")
NO_BETTER = "The model is not clearly better than guessing. Do not rely on it."
NO_SAVING = "Following the model is not clearly cheaper than a simple rule. Do not rely on it."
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
    blend = blend_of(snapshot)
    page.heading("Summary", 2)
    for sentence in _verdict(snapshot):
        page.line(sentence, "warning")
    if blend.outcome and blend.spec.cost:
        _add_costs(page, snapshot, blend.outcome, blend.spec.cost)
    page.line(_purpose(snapshot))
    page.heading("How good it is")
    for sentence in (*_quality(analysis), _expectation(snapshot)):
        page.line(sentence)
    rounding = ["Counts are scaled to 1,000 rows, and rounded."] if blend.outcome else []
    if caveats := " ".join([*rounding, *analysis.judged.caveats(snapshot)]):
        page.line(caveats, "quiet")
    _add_drivers(page, analysis)
    page.heading("Where to be careful")
    for sentence in _cautions(analysis):
        page.line(sentence)


def main_facts(analysis: Analysis) -> list[str]:
    """Return the summary's sentences that a language model may see: none describes single rows."""
    snapshot = analysis.snapshot
    table, blend = snapshot.table, blend_of(snapshot)
    facts = [*_verdict(snapshot), _purpose(snapshot), _expectation(snapshot)]
    if len(drivers := _drivers(analysis)):
        facts.append(_reliance(drivers))
    if snapshot.options.share == "schema":
        return facts
    if blend.outcome and blend.spec.cost:
        facts.append(saving_line(table, blend))
    return [*facts, *_quality(analysis), *_doubts(snapshot)]


def _verdict(snapshot: Snapshot) -> list[str]:
    blend = blend_of(snapshot)
    if beats_guessing(snapshot.table, blend):
        return []
    return [NO_SAVING if blend.spec.cost else NO_BETTER]


def _add_costs(page: Page, snapshot: Snapshot, outcome: DecisionCounts, costs: Costs) -> None:
    model, nobody, everybody = policy_costs(outcome, costs)
    page.line(saving_line(snapshot.table, blend_of(snapshot)), "lead")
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


def _missed(outcome: DecisionCounts) -> float:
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
    if problem.quantile:
        covered = (actual <= natural(problem, judged.predictions)).T
        for name, is_covered in zip(output_names(problem), covered, strict=True):
            yield (
                f"It predicts the {problem.quantile:g} quantile of {name}, and not its usual "
                f"value: {judged.mean(is_covered):.1%} of the rows lie at or below it."
            )
    elif not problem.is_classification:
        errors = np.abs(natural(problem, judged.predictions) - actual)
        for name, own, truth in zip(output_names(problem), errors.T, actual.T, strict=True):
            guess, half, most = map(judged.quantile, (truth, own, own), (0.5, 0.5, 0.9))
            yield (
                f"Half of its predictions of {name} are within {amount(half)} of the "
                f"truth, and nine in ten within {amount(most)}. On average it is "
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
    value, low, high, constant = amounts(
        estimate.value, estimate.low, estimate.high, blend.constant
    )
    guessing = (
        f". Its threshold serves the costs and not {metric.name}, so judge it by them"
        if overruling_costs(snapshot)
        else f"; guessing scores {constant}"
    )
    if blend.when_new.value != estimate.value and not overruling_costs(snapshot):
        fresh, constant = amounts(blend.when_new.value, blend.constant)
        guessing = (
            f". That allows for its ageing: {fresh} at first, where guessing scores {constant}"
        )
    meaning = f" ({MEANINGS[metric.name]})" if metric.name in MEANINGS else ""
    return (
        f"The measure used to choose it is {metric.name}{meaning}, where "
        f"{'higher' if metric.higher_is_better else 'lower'} is better. On new rows, expect about "
        f"{value}, most likely between {low} and {high}{guessing}."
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
    for sentence in _preparation(snapshot):
        page.line(sentence, "quiet")
    for curve in [each for each in analysis.effects if each.column in clear][:DRIVERS]:
        page.line(_effect(snapshot, curve))
    shares = 100 * clear[:CHART_BARS] / clear.max()
    titles = ("The columns that matter most", "How much the model relies on each column")
    page.chart(bars_chart(*titles, shares, "the strongest = 100", among=snapshot.table.X.columns))


def _preparation(snapshot: Snapshot) -> Iterator[str]:
    """Describe the feature plans, each with the share of the model that uses it."""
    members, by_share = blend_of(snapshot).used, defaultdict(list)
    whole = sum(abs(member.weight) for member in members)
    for name in plans_in_model(snapshot):
        if stage_of(name) == "features" and (summary := snapshot.plans[name].summary):
            weight = sum(abs(member.weight) for member in members if name in member.path)
            by_share[round(weight / whole, 6)].append(summary)
    for share, summaries in sorted(by_share.items(), reverse=True):
        part = "it" if share == 1 else f"a part of it that has {percent(share)} of the weight"
        yield f"How the columns are prepared for {part}: {' '.join(summaries)}"


def _effect(snapshot: Snapshot, curve: Curve) -> str:
    problem = snapshot.table.problem
    output = int(np.ptp(curve.y, axis=0).argmax()) if problem.is_classification else 0
    y, name = curve.y[:, output], output_names(problem)[output]
    ends = [y.argmax(), y.argmin()]
    high, low = (
        f"{figure} when {shown(curve.column)} is {value}"
        for figure, value in zip(
            outputs_shown(problem, *y[ends]), labels(curve.x[ends]), strict=True
        )
    )
    what = f"chance of {name}" if problem.is_classification else f"predicted {name}"
    return f"With all else the same, the {what} averages {high}, and {low}."


def _cautions(analysis: Analysis) -> Iterator[str]:
    problem, judged = analysis.snapshot.table.problem, analysis.judged
    usual = judged.miss_shown(judged.mean(judged.misses))
    for segment in analysis.segments[:WEAK_SPOTS]:
        miss = judged.miss_shown(segment.miss)
        how = f"is wrong {miss} of the time" if problem.is_classification else f"is off by {miss}"
        how = f"costs {miss} per 1,000 rows" if judged.has_costs else how
        level = segment.level.replace(MISSING, "missing")
        yield (
            f"Where {shown(segment.column)} is {level} ({percent(segment.share)} of the rows), "
            f"it {how}, against {usual} overall."
        )
    yield from fairness_cautions(analysis.snapshot, judged)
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
