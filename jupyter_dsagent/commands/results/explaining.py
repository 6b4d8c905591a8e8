"""Commands that look at the table and the model: explore, explain and report."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from ...runtime.errors import DSAgentError
from ...settings import READING, RELATED, Options
from ..arguments import Settings
from ..context import Context
from .profile import TASK

if TYPE_CHECKING:
    from ...outputs.markup.page import Page

Out = Annotated[Path | None, "Write it, with its charts, to an .html or .md file.", "FILE"]


def explore(
    context: Context,
    data: Annotated[str | None, "A table or a file. Default: the run's table.", "DATA"] = None,
    *,
    target: Annotated[tuple[str, ...], "With DATA: the column to predict.", "COL"] = (),
    out: Out = None,
    settings: Annotated[dict[str, Any], Settings(*TASK, *READING, *RELATED)],
) -> None:
    """Show the target, the columns most related to it, the findings and the table itself."""
    if data is not None:
        page = _explore_data(context.data(data), target, context.options(**settings))
    elif target or settings or not context.has_run:
        raise DSAgentError(
            "Name the table to explore, as in `explore DATA --target COL`. To change a run's task, "
            "give such flags where the run starts, or edit its task cell."
        )
    else:
        page = context.run.explore()
    _deliver(context, page, out)


def explain(
    context: Context,
    *,
    by: Annotated[str | None, "Only show scores and error rates by this column.", "COL"] = None,
    row: Annotated[
        str | None, "Only explain the row with this id, or draw this series.", "LABEL"
    ] = None,
    out: Out = None,
) -> None:
    """Show what the model relies on, how well it fits, and where it goes wrong."""
    _deliver(context, context.run.explain(by=by, row=row), out)


def simple(context: Context, *, out: Out = None) -> None:
    """Measure a sparse linear model, a scorecard and additive curves beside the ensemble."""
    page: Any = context.run.simple()
    context.answer(prices=page.prices, terms=page.terms)
    _deliver(context, page, out)


def report(
    context: Context,
    file: Annotated[Path, "An .html or .md file.", "FILE"] = Path("report.html"),
) -> None:
    """Write a summary in plain words and the full technical account."""
    context.say(f"Wrote {context.run.report(file)}.")


def _explore_data(data: Any, target: tuple[str, ...], options: Options) -> "Page":
    from ...intake.understanding import understand
    from ...outputs.explaining.explore import add_glance, explore
    from ...outputs.markup.page import Page
    from ...runtime.writing import Spared
    from ...tables.profile import profile_table
    from ...tables.related.source import open_source
    from ...task.table import table_of

    source = open_source(data, options, target)
    spared = Spared(source.read)
    if not target and source.competition is None:
        page = Page(spared=spared).line(
            "Add `--target COL` to see what goes with the target.", "quiet"
        )
        add_glance(page, source.frame)
        return page
    understood = understand(source, target, None, options)
    table = table_of(source, understood.task)
    return explore(table, profile_table(table.X), understood.findings, spared)


def _deliver(context: Context, page: "Page", out: Path | None) -> None:
    if out is None:
        context.present(page)
    else:
        context.say(f"Wrote {page.save(out)}.")
