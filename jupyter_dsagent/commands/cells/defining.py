"""The cells that define a run: the task and the plans."""

from typing import TYPE_CHECKING, Annotated

from ...outputs.cells.blocks import Head, body_of, split_sections
from ...outputs.markup.panel import Panel
from ...outputs.standings.summaries import add_notices, task_line
from ...plans.ensemble_cell import names_plan
from ...plans.literals import best_parameters, has_best, keyword_literals
from ...plans.plan import PlanPath, check_name, split_label
from ...run.reconcile import Cells, how_to_restore, twice
from ...runtime.errors import DSAgentError
from ...runtime.estimators import spellings
from ..arguments import split_line
from ..dispatch import dispatch
from .context import CellContext

if TYPE_CHECKING:
    from ...api import Run
    from ...run.measuring import Verdict


def task(context: CellContext, body: str = "") -> None:
    """Define or change the task: the target, the metric, the folds and the ignored columns.

    Each line below the magic is `name = value`. With none, the task is shown.
    """
    run = context.run
    if body.strip():
        run.follow(Cells(task=body))
        run.state.save()
    snapshot = run.snapshot()
    panel = Panel().line(task_line(snapshot.table))
    if not body.strip():
        panel.code(run.state.task_cell)
    if snapshot.entries and not snapshot.ranked:
        panel.line("No score holds for this task yet. The ensemble cell measures its paths again.")
    context.present(panel)


def plan(
    context: CellContext, name: Annotated[str, "The plan's name.", "STAGE/NAME"], *, body: str = ""
) -> None:
    """Define or change a plan, and measure it on the best path that can hold it.

    A preprocess or features plan defines `step`, a function from DataFrame to DataFrame or a
    scikit-learn transformer. A model plan's `step` is an estimator. A tune plan defines
    `space(trial)`, and is searched while it has no `best`.
    """
    check_name(name)
    run = context.run
    if body.strip():
        run.follow(Cells(plans={name: [body]}))
    elif name not in run.plans:
        raise DSAgentError(
            f"{name} has no code. Write it below the line, or get a template with "
            f"`{context.line('new', name)}`."
        )
    panel = Panel()
    if len(context.plan_texts().get(name, ())) > 1:
        panel.line(twice(name), "warning")
    context.present(_measure(context, name, panel))


def cells(context: CellContext, body: str = "") -> None:
    """Run several cells that are kept as marked sections of one.

    Front ends without the extension can be given only one cell at a time, so the task, the plans
    and the ensemble arrive in this form.
    """
    preamble, sections = split_sections(body)
    if not sections or any(line.strip()[:1] not in ("", "#") for line in preamble.splitlines()):
        raise DSAgentError(
            "Each part of this cell starts with a mark such as `# ===== dsagent plan model/mine`."
        )
    run, changed, others = context.run_as_left, [], []
    for section in sections:
        head, text = Head.of(section), body_of(section)
        if head.kind == "task":
            run.follow(Cells(task=text))
        elif head.kind == "plan":
            before = run.plans.get(head.subject)
            run.follow(Cells(plans={head.subject: [text]}))
            changed += [head.subject] * (run.plans[head.subject] != before)
        else:
            others.append(section)
    run.state.save()
    for name in changed:
        context.present(_measure(context, name, Panel().line(name, "lead")))
    for section in others:
        dispatch(context, split_line(section.partition("\n")[0])[1:], body_of(section))


def _measure(context: CellContext, name: str, panel: Panel) -> Panel:
    run = context.run_as_left
    before = run.plans[name]
    if not before.is_coded:
        run.state.save()
        return panel.line(f"{name} has only a docstring. Define `step` to have it measured.")
    if before.stage == "tune" and not has_best(before):
        context.say(f"{name} has no `best`, so its space is being searched.")
    with context.measuring() as events:
        verdict = run.measure(name)
    add_notices(panel, events)
    if verdict is None and before.stage == "tune" and before.parent in run.state.deleted:
        remedy = f"Delete this cell too, or {how_to_restore(run.state, str(before.parent))}."
        return panel.line(
            f"Not measured: it tunes the deleted {before.parent}. {remedy}", "warning"
        )
    if verdict is None:
        return panel.line("Defined. It is measured with the first path that holds it.", "quiet")
    result = verdict.entry.result
    if verdict.entry.score is None:
        raise DSAgentError(f"{name} failed on {verdict.entry.path}\n{result and result.failure}")
    panel.line(_worded(run, verdict)).code(str(verdict.entry.path))
    for note in (*(result.notes if result else ()), *overridden(run, verdict.entry.path)):
        panel.line(note, "warning")
    if verdict.plan.source != before.source:
        _write_best(context, name, panel)
    if before.author == "you" and not (verdict.cached or names_plan(run.state.ensemble_text, name)):
        panel.line(_how_to_use(context, name), "quiet")
    return panel


def _worded(run: "Run", verdict: "Verdict") -> str:
    metric = run.snapshot().table.metric
    assert verdict.entry.score is not None
    score = f"{metric.name} {metric.format(verdict.entry.score)}"
    if (gap := verdict.difference) is None or verdict.before is None:
        return f"{score} on"
    if verdict.is_edit:
        against = "before"
    elif others := [n for n in verdict.before.path.labels if n not in verdict.entry.path.labels]:
        against = " > ".join(others)
    else:
        against = "leaving it out"
    word = "within noise" if gap.is_noise else "better" if metric.sign * gap.value > 0 else "worse"
    return f"{score}, {gap} against {against} ({word}), on"


def overridden(run: "Run", path: PlanPath) -> list[str]:
    """Name the values that the user typed in a model cell and the path's tune cell replaces."""
    if not path.of("tune"):
        return []
    model = run.plans[path.of("model")[0]]
    tune, choice = split_label(path.labels[-1])
    tuned = (best_parameters(run.plans[tune]) or [])[choice - 1 : choice]
    originals = [plan for plan in run.state.written if plan.name == model.name]
    if model.author != "you":
        return []
    written = keyword_literals(originals[-1]) if originals else {}
    return [
        f"{tune} overrides your {key}={value!r} in {model.name} with {parameters[name]!r}. "
        f"Remove {name} from its `best`, or {tune} from the path."
        for parameters in tuned
        for key, value in keyword_literals(model).items()
        for name in spellings(key) & parameters.keys()
        if value not in (parameters[name], written.get(key))
    ]


def _write_best(context: CellContext, name: str, panel: Panel) -> None:
    plan = context.run_as_left.plans[name]
    for cell in context.cells("plan", name)[:1]:
        head = context.head("plan", name)
        context.write([head.block(plan.source, replaces=cell.source, author=plan.author)])
        panel.line("The best parameters are now written in the cell.", "quiet")
        return
    panel.line("Add the result to the cell, or running it will search again:")
    panel.code(plan.source[plan.source.rindex("best = ") :])


def _how_to_use(context: CellContext, name: str) -> str:
    how = "It is not in the ensemble. Add the line above to the ensemble cell"
    if name.startswith("features/"):
        return f"{how}, or the plan to every path with `{context.line('ensemble', '--add', name)}`."
    return f"{how}, or tick it in the picker."
