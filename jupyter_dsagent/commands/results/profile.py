"""`dsagent profile`: what was read, each column's role, and the findings."""

from typing import TYPE_CHECKING, Annotated, Any

from ...outputs.markup.panel import Panel
from ...settings import READING, RELATED
from ..arguments import Settings
from ..context import Context

if TYPE_CHECKING:
    from ...tables.profile import ColumnProfile
    from ...task.task import Task

TASK = ("metric", "kind", "positive", "ignore", "keep", "weight", "group", "time", "protected")
MOST_COLUMNS = 200
DESCRIPTION_TOKENS = 900
LONGEST_VALUE = 24
WARNINGS = ("leak", "time", "group", "duplicates", "unavailable", "drift", "dates")


def profile(
    context: Context,
    data: Annotated[str, "A file, a competition folder or a variable.", "DATA"],
    *,
    target: Annotated[tuple[str, ...], "The column to predict, to check for leaks.", "COL"] = (),
    settings: Annotated[dict[str, Any], Settings(*READING, *RELATED, *TASK)],
) -> None:
    """Print what was read, the role of each column and the findings. No model is fitted."""
    from ...intake.understanding import understand
    from ...runtime.schema import Schema
    from ...tables.profile import profile_table
    from ...tables.related.source import open_source
    from ...task.checks.review import findings_without_target

    options = context.options(**settings)
    source = open_source(context.data(data), options, target)
    frame = source.frame
    panel = Panel().line(
        f"{source.address or data}: {len(frame):,} rows, {frame.shape[1]:,} columns", "lead"
    )
    if target or settings.keys() & set(TASK) or (source.competition and source.competition.targets):
        understood = understand(source, target, "", options)
        task, findings, summary = understood.task, understood.findings, understood.summary
    else:
        task, findings = None, findings_without_target(source)
        summary = "Add `--target COL` to check for leaks and imbalance."
    shown = frame.iloc[:, :MOST_COLUMNS]
    columns = profile_table(Schema.of(shown).conform(shown)).values()
    header = ("column", "role", "empty", "distinct", "values")
    panel.table(header, [_row(column, task) for column in columns], numbers=header[2:4])
    if frame.shape[1] > MOST_COLUMNS:
        panel.line(f"{frame.shape[1] - MOST_COLUMNS:,} more columns are not listed.", "quiet")
    panel.line(summary)
    for finding in findings:
        panel.line(finding.message, "warning" if finding.kind in WARNINGS else "plain")
    facts: dict[str, Any] = {"columns": [_facts(column, task, context.share) for column in columns]}
    if context.agent:  # who is shown no table
        from ...llm.columns import describe, example_rows

        hidden = (*options.ignore, *((*task.ignore, *task.protected) if task else ()))
        open_ = frame.loc[:, ~frame.columns.isin(hidden)]
        parts = describe(open_, context.share), example_rows(open_, context.share)
        facts["columns_described"] = "\n".join(part(DESCRIPTION_TOKENS) for part in parts).strip()
    context.tell(panel, rows=len(frame), task=summary, findings=findings, **facts)


def _facts(column: "ColumnProfile", task: "Task | None", share: str) -> dict[str, Any]:
    counts = {} if share == "schema" else {"missing": column.missing, "distinct": column.distinct}
    return {"name": column.name, "role": _row(column, task)[1], **counts}


def _row(column: "ColumnProfile", task: "Task | None") -> list[str]:
    from ...task.findings import percent

    role: str = column.role
    if task is not None and column.name in (*task.target, *task.ignore, *task.protected):
        role = "target" if column.name in task.target else "left out"
    empty = percent(column.missing) if column.missing else ""
    return [column.name, role, empty, f"{column.distinct:,}", _values(column)]


def _values(column: "ColumnProfile") -> str:
    from ...outputs.markup.labels import labels

    if column.dates:
        return f"{column.dates.example}, read as {column.dates.formats[0]}"
    if column.numbers:
        return f"text such as {column.numbers.example!r}"
    if column.storage == "number" and column.distinct:
        unknown = "" if column.sentinel is None else f", where {column.sentinel:g} is a gap"
        return " to ".join(labels([column.minimum, column.maximum])) + unknown
    return ", ".join(labels((value for value, _ in column.top), LONGEST_VALUE)[:3])
