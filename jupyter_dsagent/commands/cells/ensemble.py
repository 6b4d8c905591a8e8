"""Choosing the ensemble, and fitting it."""

import keyword
from dataclasses import replace
from typing import Annotated

from ...outputs.cells.layout import plans_in
from ...outputs.markup.panel import Panel
from ...outputs.standings.blend_summary import blend_panel
from ...outputs.standings.summaries import add_notices
from ...plans.ensemble_cell import ensemble_to_cell, parse_ensemble
from ...runtime.errors import DSAgentError, suggest
from .context import CellContext
from .defining import overridden


def pick(context: CellContext) -> None:
    """Rank every path, and choose which of them the ensemble cell lists."""
    context.synced()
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
    session = context.synced()
    text = body if body.strip() else context.ensemble_text() or ""
    text = _with_features(context, text, add)
    context.check_cells_of(text)
    with context.measuring() as events:
        snapshot = session.ensemble(text)
        model = snapshot.model()
    assert snapshot.blend is not None
    panel = add_notices(blend_panel(snapshot.table, snapshot.blend), events)
    warnings = [line for path in snapshot.blend.spec.paths for line in overridden(session, path)]
    warnings += [finding.message for finding in snapshot.findings if finding.kind == "stricter"]
    for warning in dict.fromkeys(filter(None, [*warnings, context.bind(as_, model)])):
        panel.line(warning, "warning")
    _reconcile(context, text, panel, rewritten=bool(add))
    done = f"`{as_}` is fitted: try `{as_}.predict(new_rows)`."
    if not context.has_extension:
        done += " It uses each plan as its cell was last run."
    context.present(panel.line(done, "quiet"))


def _with_features(context: CellContext, text: str, names: tuple[str, ...]) -> str:
    features = [name for name in context.session.plans if name.startswith("features/")]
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
    return ensemble_to_cell(replace(spec, paths=tuple(weights), weights=typed))


def _reconcile(context: CellContext, text: str, panel: Panel, *, rewritten: bool) -> None:
    """Make the notebook hold what the model is made of, and name what it leaves out."""
    session, used, present = context.session, plans_in(text), context.plan_texts()
    if context.has_extension and (missing := [name for name in used if name not in present]):
        context.insert_plans(missing)
        panel.line(f"Inserted above, since the ensemble names it: {', '.join(missing)}.")
    if rewritten and len(context.cells("ensemble")) == 1:
        context.write([context.head("ensemble").block(text, force=True)])
    elif rewritten:
        panel.line("To keep this, put these lines in the ensemble cell:").code(text)
    edited = {cell.head.subject for cell in context.cells("plan") if cell.edited}
    unused = [
        name
        for name, plan in session.plans.items()
        if plan.author == "you" and name not in used
        if name in edited or not context.has_extension
    ]
    if unused:
        panel.line(f"Yours, and not in this ensemble: {', '.join(unused)}.")
