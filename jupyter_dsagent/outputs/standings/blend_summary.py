"""An ensemble in a few lines: its members, its score and its decision."""

from collections.abc import Iterator

from ...ensemble.decisions import USUAL_COVERAGE
from ...ensemble.latency import speed_in_words
from ...record.blend import Blend
from ...task.kinds import by_kind
from ...task.table import Table
from ..markup.labels import amount, amounts
from ..markup.panel import Panel
from .calibration import calibration_line
from .costs import policy_costs, saving


def blend_panel(table: Table, blend: Blend, panel: Panel | None = None) -> Panel:
    """Describe an ensemble, at the end of `panel` if one is given."""
    panel, shown, estimate = panel or Panel(), table.metric.format, blend.estimate
    name = table.metric.name
    panel.line(
        f"Expected {name} on {table.scored_on}: {shown(estimate.value)} "
        f"(90% interval {shown(estimate.low)} to {shown(estimate.high)})",
        "lead",
    )
    rows = [[f"{each.weight:.2f}", shown(each.score), str(each.path)] for each in blend.members]
    rows += [
        ["", shown(blend.score), "this ensemble, out of fold"],
        ["", shown(blend.best_single.score), f"best single path: {blend.best_single.path}"],
        ["", shown(blend.constant), table.guess],
    ]
    panel.table(["weight", name, "path"], rows, numbers=["weight", name])
    if abs(blend.when_new.value - estimate.value) > (estimate.high - estimate.low) / 10:
        panel.line(
            f"The model worsens as it ages. Expect {shown(blend.when_new.value)} at first; the "
            "figure at the top is for the next rows, a third as many as the table has. Refit often."
        )
    if blend.before_ageing:
        panel.line("The interval allows for drift like the table's own, not for a break.", "quiet")
    for line in decision_lines(table, blend):
        panel.line(line)
    if blend.speed:
        is_late = blend.speed.milliseconds > (table.task.latency or 0)
        panel.line(speed_in_words(table, blend.speed), "warning" if is_late else "plain")
    if not beats_guessing(table, blend):
        merit = "cheaper to follow" if blend.spec.cost else "better"
        panel.line(f"This model is not clearly {merit} than {table.guess}.", "warning")
    if blend.spec.weights is None and blend.spec.finish == "greedy" and blend.used != blend.members:
        panel.line(
            "A path with weight 0 added nothing to the others, and is not in the model. To count "
            "it anyway, type weights or add the line `finish: equal`.",
            "warning",
        )
    return panel


@by_kind
def beats_guessing(table: Table, blend: Blend) -> bool:
    """Judge in costs where there are any, since the threshold serves them and not the metric."""
    if saved := saving(table, blend):
        return saved.low > 0
    if table.metric.higher_is_better:
        return blend.when_new.low > blend.constant
    return blend.when_new.high < blend.constant


@by_kind
def decision_lines(table: Table, blend: Blend) -> Iterator[str]:
    spec, decision, outcome = blend.spec, blend.decision, blend.outcome
    if decision.temperatures or spec.calibrate:
        yield calibration_line(table, blend)
    if decision.thresholds:
        yield f"Threshold {_joined(decision.thresholds)}, {_purpose(table, blend)}."
    if decision.cuts:
        cuts = ", ".join(amounts(*decision.cuts))
        yield f"To suit kappa, `predict` cuts the expected class, counted from 0, at {cuts}."
    if decision.shifts:
        yield (
            f"Predictions are shifted by {', '.join(amounts(*decision.shifts))}, so that "
            f"{table.problem.quantile:.1%} of held-out rows lie at or below them."
        )
    if decision.class_weights:
        yield (
            f"To suit {table.metric.name}, `predict` multiplies the classes' chances by "
            f"{_joined(decision.class_weights)} before it chooses."
        )
    if outcome and decision.thresholds:
        weighted = f", weighted by {table.task.weight!r}," if table.task.weight else ""
        yield (
            f"Of 1,000 rows{weighted} it flags {count(outcome.flagged)} and catches "
            f"{count(outcome.caught)} of {count(outcome.cases)} cases: precision "
            f"{outcome.precision:.1%}, recall {outcome.recall:.1%}, lift {outcome.lift:.1f}."
        )
    if outcome and spec.cost:
        model, nobody, everybody = map(amount, policy_costs(outcome, spec.cost))
        yield (
            f"Cost per 1,000 rows: {model}, against {nobody} for flagging nobody and "
            f"{everybody} for flagging everybody."
        )
        yield saving_line(table, blend)
    if blend.coverage is not None:
        yield (
            f"`predict_interval` gives {spec.interval or USUAL_COVERAGE:.0%} intervals, which "
            f"held the true value in {blend.coverage:.1%} of held-out rows."
        )


def saving_line(table: Table, blend: Blend) -> str:
    saved = saving(table, blend)
    assert saved and blend.outcome and blend.spec.cost
    _, nobody, everybody = policy_costs(blend.outcome, blend.spec.cost)
    simple = "nobody" if nobody <= everybody else "everybody"
    if saved.value <= 0:
        return f"Following the model saves nothing, against flagging {simple}."
    value, low, high = amounts(saved.value, saved.low, saved.high)
    return (
        f"Following the model saves {value} per 1,000 rows, against flagging {simple} "
        f"(90% interval {low} to {high})."
    )


def count(rows: float) -> str:
    """Write a number of rows per 1,000, with decimals only where there are very few."""
    return f"{rows:,.0f}" if rows >= 10 else f"{rows:.2g}"


def _purpose(table: Table, blend: Blend) -> str:
    spec = blend.spec
    if spec.threshold not in (None, "auto"):
        return "as typed"
    if spec.precision:
        return f"chosen for a precision of at least {spec.precision:g}"
    if spec.recall:
        return f"chosen for a recall of at least {spec.recall:g}"
    return f"chosen for the costs {spec.cost}" if spec.cost else f"chosen for {table.metric.name}"


def _joined(values: tuple[float, ...]) -> str:
    return ", ".join(f"{value:g}" for value in values)
