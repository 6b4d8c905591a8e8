"""`new` and `show`: put one more plan in the notebook."""

import ast
import textwrap
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from ...outputs.cells.blocks import Block
from ...outputs.markup.panel import Panel
from ...plans.ensemble_cell import plans_in
from ...plans.literals import keyword_literals
from ...plans.plan import Plan, check_name, split_label, stage_of
from ...record.snapshot import Snapshot
from ...runtime.errors import DSAgentError, suggest
from ...task.kinds import by_kind
from .context import CellContext
from .once import has_acted, mark_acted

if TYPE_CHECKING:
    from ...api import Run

COLUMNS_LISTED = 60
SAMPLE_ROWS = 2_000
DOCSTRING = '"""What this plan does, in one line.\n\nWhy: what makes you expect it to help.\n"""'
FEATURES = """def step(X):
    return X.assign(missing_values=X.isna().sum(axis=1))"""
MODEL = """from sklearn.ensemble import RandomForest{kind}
from skrub import tabular_pipeline

step = tabular_pipeline(RandomForest{kind}(n_estimators=200, min_samples_leaf=3))"""


def new(context: CellContext, name: Annotated[str, "The new plan's name.", "STAGE/NAME"]) -> None:
    """Insert a working template for a plan of your own, with the columns that it receives."""
    check_name(name)
    run, deed = context.run, f"new {name}"
    if has_acted(context, deed):
        return
    if not context.has_extension and name in (run.state.shown or ()):
        again = context.line("show", name)
        context.present(Panel().line(f"{name} was given a cell. `{again}` gives it again."))
    elif name in run.plans:
        _show_plans(context, [name])
    else:
        block = context.head("plan", name).block(_template(run, name), reveal=True)
        context.replace_cell([*context.landmark(name), block])
        context.present(Panel().line(f"Edit the cell of {name}, and run it to have it measured."))
    mark_acted(context, deed)


def show(
    context: CellContext,
    names: Annotated[tuple[str, ...], "By default, all of the run's cells.", "PLAN"] = (),
) -> None:
    """Insert the cells of plans, whether they won, lost, failed or were deleted."""
    state, deed = context.run.state, " ".join(("show", *names))
    if has_acted(context, deed):
        return
    wanted, known = [split_label(name)[0] for name in names], state.plans | state.deleted
    for name in wanted:
        if name not in known:
            raise DSAgentError(f"There is no plan {name!r}. {suggest(name, known)}")
    for name in state.deleted.keys() & (wanted or plans_in(state.ensemble_text)):
        context.run_as_left.define(name, known[name].source)
    if wanted:
        _show_plans(context, wanted)
    else:
        _show_all(context)
    mark_acted(context, deed)


def _show_plans(context: CellContext, wanted: list[str]) -> None:
    panel, present = Panel(), context.plan_texts()
    for name in wanted:
        if name in present:
            panel.line(f"{name} has a cell already.")
        elif context.has_extension:
            panel.line(f"Inserted {name}.")
        else:
            panel.line(name, "lead").code(context.run_as_left.plans[name].source)
    marks = [Block(None, context.head("plan", n).pattern, reveal=True) for n in wanted[:1]]
    context.replace_cell(context.missing_blocks(wanted) or marks)
    context.present(panel)


def _show_all(context: CellContext) -> None:
    from ...outputs.cells.layout import layout

    run = context.run_as_left
    blocks = layout(run.snapshot(), run.state.task_cell, run.state.ensemble_text, context.run_name)
    if context.has_extension:
        context.write([replace(block, run=False) for block in blocks])
    else:
        context.replace_cell(blocks)
    context.present(Panel().line("The task, the plans and the ensemble have their cells."))


def _template(run: "Run", name: str) -> str:
    snapshot, stage = run.snapshot(), stage_of(name)
    if stage == "tune":
        return f"{DOCSTRING}\n{_space(run, name)}"
    if stage == "preprocess":
        # It takes the place of the present one, so it starts as a copy.
        current = snapshot.trunk.of("preprocess")
        code = _code(run.plans[current[0]]) if current else "def step(X):\n    return X"
    else:
        code = starter(snapshot, stage)
    return f"{DOCSTRING}\n{_columns(run, name)}\n{code}"


@by_kind
def starter(snapshot: Snapshot, stage: str) -> str:
    """Return working code for a feature or model plan."""
    is_classification = snapshot.table.problem.is_classification
    model = MODEL.format(kind="Classifier" if is_classification else "Regressor")
    return model if stage == "model" else FEATURES


def _columns(run: "Run", name: str) -> str:
    frame = run.input(name, SAMPLE_ROWS)
    numbers = list(frame.select_dtypes("number"))
    dates = list(frame.select_dtypes("datetime"))
    text = list(frame.columns.difference([*numbers, *dates], sort=False))
    lines = [f"# X holds the columns below. `run.input({name!r})` gives it to an ordinary cell."]
    for title, columns in (("Numbers", numbers), ("Dates", dates), ("Text", text)):
        listing = ", ".join(map(repr, columns[:COLUMNS_LISTED]))
        listing += ", ..." * (len(columns) > COLUMNS_LISTED)
        wrapped = textwrap.wrap(f"{title}: {listing}", 86, subsequent_indent="  ")
        lines += [f"# {line}" for line in wrapped if columns]
    return "\n".join(lines)


def _code(plan: Plan) -> str:
    start = plan.tree.body[0].end_lineno if plan.tree and plan.reason else 0
    return "\n".join(plan.source.split("\n")[start:]).strip()


def _space(run: "Run", name: str) -> str:
    model = name.replace("tune/", "model/")
    if model not in run.plans:
        known = [n.replace("model/", "tune/") for n in run.plans if n.startswith("model/")]
        raise DSAgentError(f"A tune plan is named after its model plan. {suggest(name, known)}")
    lines = []
    for key, value in _parameters(run.plans[model]).items():
        if type(value) is int:
            lines.append(f'"{key}": trial.suggest_int("{key}", {-(-value // 2)}, {2 * value}),')
        else:
            high = min(2 * value, 1) if value <= 1 else 2 * value
            lines.append(f'"{key}": trial.suggest_float("{key}", {value / 2:g}, {high:g}),')
    body = textwrap.indent("\n".join(lines) or '# "C": trial.suggest_float("C", 0.1, 10),', " " * 8)
    return f"def space(trial):\n    return {{\n{body}\n    }}"


def _parameters(model: Plan) -> dict[str, float]:
    """The positive numbers in the last call of a model plan, which is its estimator's."""
    calls = (
        [node for node in ast.walk(model.tree) if isinstance(node, ast.Call)] if model.tree else []
    )
    last = max(calls, key=lambda call: (call.lineno, call.col_offset), default=None)
    own = {keyword.arg for keyword in last.keywords} if last else set()
    literals = keyword_literals(model).items()
    return {k: v for k, v in literals if k in own and type(v) in (int, float) and v > 0}
