"""Choosing the ensemble, and fitting it."""

import keyword
from dataclasses import replace
from typing import Annotated

from ...outputs.markup.panel import Panel
from ...outputs.standings.blend_summary import blend_panel
from ...outputs.standings.summaries import add_notices
from ...plans.ensemble_cell import parse_ensemble, plans_in, rewritten
from ...runtime.errors import DSAgentError, suggest
from .context import CellContext
from .defining import overridden
from .once import has_acted, mark_acted


def pick(context: CellContext) -> None:
    """Rank every path, and choose which of them the ensemble cell lists."""
    context.show_picker()


def ensemble(
    context: CellContext,
    *,
    as_: Annotated[str, "The variable that receives the model.", "NAME"] = "model",
    add: Annotated[tuple[str, ...], "A feature plan to add to every path.", "PLAN"] = (),
    body: str = "",
) -> None:
    """Fit the listed paths, weigh them, and bind `model`, a scikit-learn estimator.

    Write one path per line, as in `preprocess/base > features/dates > model/xgboost`. Weights are
    found greedily, unless each line starts with one (`0.6 * ...`) or a line says `finish: equal`
    or `finish: best`. With no lines, the current ensemble is fitted.
    """
    if not as_.isidentifier() or keyword.iskeyword(as_):
        raise DSAgentError(f"--as takes the name of a variable, such as final_model, not {as_!r}.")
    run, deed = context.run, " ".join(f"--add {name}" for name in add)
    add = () if add and has_acted(context, deed) else add
    text = _with_features(context, body if body.strip() else run.state.ensemble_text or "", add)
    with context.measuring() as events:
        snapshot = run.fit(text)
        model = snapshot.model()
    assert snapshot.blend is not None
    panel = add_notices(blend_panel(snapshot.table, snapshot.blend), events)
    warnings = [line for path in snapshot.blend.spec.paths for line in overridden(run, path)]
    warnings += [finding.message for finding in snapshot.findings if finding.kind == "stricter"]
    for warning in dict.fromkeys(filter(None, [*warnings, context.bind(as_, model)])):
        panel.line(warning, "warning")
    _complete_cells(context, text, panel, is_changed=bool(add))
    if add:
        mark_acted(context, deed)
        if as_ != "model" and len(context.cells("ensemble")) == 1 and not body.strip():
            panel.line("The ensemble cell lists these paths now, so its next run fits them too.")
    done = f"`{as_}` is fitted: try `{as_}.{snapshot.table.first_call}`."
    if not context.has_extension:
        done += " It uses each plan as its cell was last run."
    context.present(panel.line(done, "quiet"))


def _with_features(context: CellContext, text: str, names: tuple[str, ...]) -> str:
    features = [name for name in context.run_as_left.plans if name.startswith("features/")]
    for name in names:
        if name not in features:
            raise DSAgentError(f"There is no feature plan {name!r}. {suggest(name, features)}")
    spec = parse_ensemble(text)
    paths = [path.plus(*names) for path in spec.paths]
    if tuple(paths) == spec.paths:
        return text
    # Paths that differed only in this plan become one.
    weights = dict.fromkeys(paths, 0.0)
    for path, weight in zip(paths, spec.weights or (), strict=False):
        weights[path] += weight
    typed = spec.weights and tuple(weights.values())
    return rewritten(text, replace(spec, paths=tuple(weights), weights=typed))


def _complete_cells(context: CellContext, text: str, panel: Panel, *, is_changed: bool) -> None:
    """Make the notebook hold what the model is made of, and name what it leaves out."""
    run, used, present = context.run_as_left, plans_in(text), context.plan_texts()
    if context.has_extension and (missing := [name for name in used if name not in present]):
        context.insert_plans(missing, reveal=False)
        panel.line(f"Inserted above, since the ensemble names it: {', '.join(missing)}.")
    if is_changed and len(context.cells("ensemble")) == 1:
        context.write([context.head("ensemble").block(text, force=True)])
    elif is_changed:
        panel.line("To keep this, put these lines in the ensemble cell:").code(text)
    edited = {cell.head.subject for cell in context.cells("plan") if cell.edited}
    unused = [
        name
        for name, plan in run.plans.items()
        if plan.author == "you" and name not in used
        if name in edited or not context.has_extension
    ]
    if unused:
        panel.line(f"Yours, and not in this ensemble: {', '.join(unused)}.")
