"""From the ensemble cell's text to a run whose model is up to date with every cell."""

from collections.abc import Sequence
from dataclasses import replace

from ..ensemble.blending import blend
from ..ensemble.latency import suggest_in_time
from ..measure.harness import Harness
from ..plans.ensemble_cell import EnsembleSpec, ensemble_to_cell, parse_ensemble, plans_in
from ..record.result import Entry
from ..record.snapshot import FittedRun
from ..record.store import Store
from ..runtime import errors
from ..runtime.errors import DSAgentError
from .assembly import assemble, fold_model_of, model_of
from .evaluator import Evaluator
from .measuring import acting, measure_paths
from .reconcile import how_to_restore, twice
from .snapshots import take_snapshot, tries_behind
from .state import RunState


def fit_ensemble(evaluator: Evaluator, text: str | None = None) -> FittedRun:
    """Measure what an ensemble cell's paths lack, and choose it. By default, the run's own."""
    state = evaluator.state
    is_chosen, text = text is not None, state.ensemble_text if text is None else text
    if text is None and evaluator.ranked():  # the search was killed before it suggested one
        text = ensemble_to_cell(suggested(evaluator, evaluator.ranked()))
    if text is None:
        raise DSAgentError("This run has no ensemble yet. Run its ensemble cell.")
    paths = parse_ensemble(text).paths
    for name in (name for path in paths for name in path.names):
        _check_plan(state, name)
    with acting(evaluator):
        for entry in measure_paths(evaluator, paths):
            if entry.result is not None and entry.result.failure is not None:
                raise DSAgentError(
                    f"{entry.result.failure}\nMend the plan, or take this line out of the "
                    f"ensemble: {entry.path}"
                )
        typed, state.typed_ensemble = state.typed_ensemble, text
        try:
            snapshot = take_snapshot(evaluator)
        finally:
            state.typed_ensemble = typed
        if (ensemble := snapshot.blend) is None:
            raise DSAgentError(snapshot.ensemble_fault or "A path of the ensemble has no score.")
        state.choose(text)
        if is_chosen:
            state.restate(plans_in(text))
    model, fold_model = model_of(evaluator, ensemble), fold_model_of(evaluator, ensemble)
    return FittedRun(**vars(snapshot), model=model, fold_model=fold_model)


def fit_single(evaluator: Evaluator, snapshot: FittedRun) -> FittedRun:
    """Cut a fitted ensemble to the best of its own paths, fitted once. The run's choice stays."""
    table, ensemble = snapshot.table, snapshot.blend
    path = max(ensemble.used, key=lambda member: table.metric.sign * member.score).path
    result = evaluator.entry(path).result
    assert result is not None
    spec = replace(ensemble.spec, paths=(path,), weights=None, rows=None)
    tries = tries_behind(evaluator.state, spec.paths, snapshot.results)
    alone = blend(table, spec, [result], snapshot.results, tries)
    # A store of its own, since the run's holds the fold models under this path's key.
    once = replace(table, split=replace(table.split, refits=True))
    harness = Harness(once, Store(None), evaluator.dispatcher)
    model = assemble(evaluator, harness, [evaluator.compile(path)], alone)
    model.scheme = None
    return replace(snapshot, blend=alone, model=lambda: model)


def suggested(evaluator: Evaluator, entries: Sequence[Entry]) -> EnsembleSpec:
    results = [entry.result for entry in entries if entry.result is not None]
    return suggest_in_time(evaluator.table, results, evaluator.options)


def _check_plan(state: RunState, name: str) -> None:
    if name in state.ambiguous:
        raise DSAgentError(twice(name))
    if name in state.deleted:
        twins = [new for new, plan in state.plans.items() if plan.is_twin_of(state.deleted[name])]
        remedy = f"Write {twins[0]} in its place" if twins else "Take its lines out of the ensemble"
        raise DSAgentError(
            f"The ensemble names {name}, whose cell was deleted or renamed, so there is no such "
            f"plan. {remedy}, or {how_to_restore(state, name)}."
        )
    if name not in state.plans:
        raise DSAgentError(
            f"The ensemble names {name}, and there is no such plan. Restore or run its cell, or "
            f"take it out of the ensemble. {errors.suggest(name, state.plans)}"
        )
    if not state.plans[name].is_coded:
        raise DSAgentError(
            f"{name} is only a docstring. Write its `step`, or take it out of the ensemble."
        )
