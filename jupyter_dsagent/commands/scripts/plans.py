"""A run's plans without cells: read, add, change and delete them."""

from typing import TYPE_CHECKING, Annotated, Any

from ...outputs.markup.panel import Panel
from ...plans.plan import Plan, check_name, split_label
from ...runtime.errors import DSAgentError, suggest
from ...settings import Options
from ..arguments import Settings
from ..context import Context
from .running import working

if TYPE_CHECKING:
    from ...api import Run
    from ...record.result import Entry
    from ...record.snapshot import Snapshot

Name = Annotated[str, "The plan's name, such as features/ratios.", "STAGE/NAME"]


def show(
    context: Context,
    name: Annotated[str | None, "Default: list all the plans.", "STAGE/NAME"] = None,
) -> None:
    """Give a plan's source, whether it won, lost or failed. With no name, list the plans."""
    from ...planners.written.agents import authors

    snapshot = context.run.snapshot()
    names = authors(snapshot)
    listed = {
        plan.name: {
            "name": plan.name,
            "author": names.get(plan.name, plan.author),
            "summary": plan.summary,
        }
        for plan in snapshot.plans.values()
    }
    if name is None:
        rows = [list(each.values()) for each in listed.values()]
        context.tell(Panel().table(("plan", "author", ""), rows), plans=list(listed.values()))
        return
    if (name := split_label(name)[0]) not in listed:
        raise DSAgentError(f"There is no plan {name!r}. {suggest(name, listed)}")
    source = snapshot.plans[name].source
    context.tell(Panel().code(source), **listed[name], source=source)


def new(context: Context, name: Name) -> None:
    """Give the rules for a plan of this name, and the columns that it would receive.

    The stages are preprocess, features, model and tune. Nothing is added to the run.
    """
    from ...planners.written.agents import brief

    check_name(name)
    run = context.run
    with working(context, run):
        task, contract, columns = brief(run.snapshot(), name, run.input, context.share)
    panel = Panel().line(task, "lead").code(contract).code(columns)
    context.tell(panel, task=task, contract=contract, columns_described=columns)


def plan(
    context: Context,
    name: Name,
    *,
    author: Annotated[str | None, "The model that wrote it. Its code is checked.", "NAME"] = None,
    settings: Annotated[dict[str, Any], Settings("allow_import")],
    body: str = "",
) -> None:
    """Add or change a plan, and measure it on the run's folds, on the best path that can hold it.

    A plan is a short cell of Python that imports what it uses and opens with a docstring.
    - preprocess/NAME, features/NAME: `def step(X)` returns a DataFrame with the same rows. X has
      no target. A row must give the same result alone as in a batch, so to learn from the data
      (means, counts, encodings), make `step` a scikit-learn transformer: it is fitted in each fold.
    - model/NAME: `step` is an unfitted scikit-learn estimator or Pipeline, which imputes and
      encodes the numbers, text and dates of X for itself.
    - tune/NAME: `def space(trial)` returns Optuna's suggestions for the parameters of model/NAME.
    Forecasts and related tables have rules of their own.
    `new` gives the full rules and the columns. `difference` is from the best path without this
    plan; trust a gain only where it is `more_than_luck`.
    """
    from ...planners.written.agents import objection
    from .facts import failure_facts

    check_name(name)
    run, author = context.run, context.agent or author
    if body.strip():
        draft = Plan(name, body, "model" if author else "you")
        _spare_users_plan(context, run, name)
        options = context.options(**settings)
        imports = (*options.allow_import, *run.options.allow_import)
        if author and (cause := objection(draft, run.snapshot(), imports)):
            refused = {"path": name, "score": None, "status": "failed", "error": cause}
            facts = failure_facts(name, cause)
            context.tell(Panel().line(cause, "warning"), paths=[refused], **facts)
            return
        run.define(name, body, draft.author, by=author)
    elif name not in run.plans:
        raise DSAgentError(f"{name} has no code. Give it with --file FILE.")
    _measure(context, run, name, _awaits_review(run.options, run.plans[name], bool(author)))


def delete(context: Context, name: Name) -> None:
    """Delete a plan and its paths. No search brings it back, and `plan` can."""
    from ...outputs.cells.layout import plans_in

    run, panel = context.run, Panel().line(f"Deleted {name}.")
    _spare_users_plan(context, run, name)
    run.delete(name)
    if name in plans_in(run.state.ensemble_text):
        panel.line("The ensemble names it, so choose again with `ensemble`.", "warning")
    context.tell(panel, name=name)


def _spare_users_plan(context: Context, run: "Run", name: str) -> None:
    if context.agent and name in run.plans and run.plans[name].author == "you":
        raise DSAgentError(f"The user wrote {name}, so it stays. Give your version another name.")


def _awaits_review(options: Options, plan: Plan, is_agent: bool) -> bool:
    return options.review and is_agent and plan.author == "model"


def _measure(context: Context, run: "Run", name: str, awaits_review: bool) -> None:
    from .facts import failure_facts, ranking_facts

    with working(context, run) as panel:
        verdict = None if awaits_review else run.measure(name)
    snapshot = run.snapshot()
    facts = ranking_facts(snapshot, lambda entry: name in entry.path)
    if verdict is None:
        cause = "the run is under --review" if awaits_review else "it has no code, or no path yet"
        panel.line(f"{name} is kept, and not measured: {cause}.", "warning")
    elif (result := verdict.entry.result) and verdict.entry.score is None:
        panel.line(f"{name} failed on {verdict.entry.path}", "lead").code(result.failure or "")
        facts |= failure_facts(name, result.failure or "")
    else:
        facts |= _standing(panel, snapshot, name, verdict.entry, verdict.before)
        for note in result.notes if result else ():
            panel.line(note, "warning")
        if verdict.plan.stage == "tune":  # the search has written `best`
            facts["source"] = verdict.plan.source
    context.tell(panel, name=name, **facts)


def _standing(
    panel: Panel, snapshot: "Snapshot", name: str, entry: "Entry", before: "Entry | None"
) -> dict[str, Any]:
    from ...run.ranking import difference
    from .facts import difference_facts

    assert entry.score is not None
    metric, facts = snapshot.table.metric, {}
    panel.line(f"{name}: {metric.name} {metric.format(entry.score)} on {entry.path}", "lead")
    best = next((other for other in snapshot.ranked if name not in other.path), None)
    was_edited = before is not None and before.path == entry.path
    rivals = {
        "difference": (best, "the best path without it"),
        "gain": (before, "its earlier text" if was_edited else "the same path without it"),
    }
    for key, (rival, words) in rivals.items():
        if rival is not None and (gap := difference(snapshot.table, entry, rival)):
            facts[key] = difference_facts(snapshot, gap, rival)
            panel.line(f"{gap} against {words} ({facts[key]['verdict']}).")
    return facts
