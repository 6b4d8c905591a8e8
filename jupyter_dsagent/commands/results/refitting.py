"""`refit`: judge the model on new rows, and train it on them."""

from typing import TYPE_CHECKING, Annotated

from ...outputs.markup.panel import Panel
from ..cells.context import CellContext
from ..context import Context
from .deploy import Reading, showing

if TYPE_CHECKING:
    from ...run.refit import Refit
    from ...task.metrics.metric import Metric

FINDINGS_SHOWN = 6
OF_THE_MODEL = ("base_rate", "calibration", "score")


def refit(
    context: Context,
    data: Annotated[str, "The new rows, with their target.", "DATA"],
    *,
    append: Annotated[bool, "Train on the old rows too."] = False,
    fresh: Annotated[bool, "Forget earlier refits, and start from the run's own table."] = False,
    reading: Reading,
) -> None:
    """Check the model on rows that it has not seen, then train the same cells on them.

    Nothing is searched. In a notebook, the old model stays in `previous_model`.
    """
    run = context.run
    reading["tables"] = context.tables(reading.get("tables", ()))
    with showing(context) as panel:
        done = run.refit(context.data(data), append=append, fresh=fresh, **reading)
        table, estimate = run.snapshot().table, run.estimate
        low, value, high = map(table.metric.format, (estimate.low, estimate.value, estimate.high))
        if done.is_repeat:
            panel.line("The model already has these rows, and stays as it is.", "lead")
        else:
            _judge(panel, done, table.metric)
            rows = f"{len(table.frame):,} rows"
            panel.line(f"Refitted on {rows}: expect {value} ({low} to {high}).", "lead")
        panel.line(f"The model has seen {done.seen}.")
        if done.saved_as:
            panel.line(f"The previous model is in the work folder: {done.saved_as.name}.", "quiet")
        facts = {name: item for name, item in vars(done).items() if name != "previous"}
        context.answer(**facts | {"check": done.check and done.check.plain(), "estimate": estimate})
        if isinstance(context, CellContext):
            for name, model in (("previous_model", done.previous), ("model", run.model)):
                if remark := context.bind(name, model):
                    panel.line(remark, "warning")
            panel.line("`model` is the new model, and `previous_model` the old one.", "quiet")


def _judge(panel: Panel, done: "Refit", metric: "Metric") -> None:
    findings = done.check.findings if done.check else []
    has_failed = any(finding.kind in OF_THE_MODEL for finding in findings)
    if done.known_rows:
        panel.line(f"{done.known_rows:,} of these rows were already in the run's table.")
    if findings:
        verdict = "The previous model did not hold on" if has_failed else "Training differs from"
        panel.line(f"{verdict} the unseen rows.", "warning")
    for finding in findings[:FINDINGS_SHOWN]:
        panel.line(finding.message, "warning")
    if len(findings) > FINDINGS_SHOWN:
        panel.line(f"There are {len(findings) - FINDINGS_SHOWN:,} more findings.", "quiet")
    if done.score is None:
        panel.line("Too few unseen rows have a known target to score the previous model.")
        return
    gain = metric.sign * (done.score - done.expected.value)
    is_worse = gain < -done.luck
    # A ranking can hold while every probability is wrong, and must not pass for a verdict then.
    level = "beside" if has_failed else "within"
    verdict = "worse than" if is_worse else "better than" if gain > done.luck else level
    panel.line(
        f"On {done.scored_rows:,} unseen rows, the previous model's {metric.name} is "
        f"{metric.format(done.score)}: {verdict} the expected {metric.format(done.expected.value)} "
        f"± {metric.format(done.luck)} for so many rows.",
        "warning" if is_worse else "plain" if has_failed else "lead",
    )
