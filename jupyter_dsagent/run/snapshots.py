"""A run as plain data. Taking a Snapshot measures nothing, writes nothing and does not fail."""

import os
from collections.abc import Sequence

from ..ensemble.blending import blend
from ..ensemble.estimate import Tries
from ..ensemble.latency import speed_in_words, with_speed
from ..plans.compiling import kernel_names
from ..plans.ensemble_cell import parse_ensemble
from ..plans.plan import PlanPath
from ..record.blend import Blend
from ..record.result import Entry, Result
from ..record.snapshot import Snapshot
from ..runtime.errors import DSAgentError
from ..tables.profile import profile_table
from ..task.checks.review import findings_for
from ..task.findings import Finding
from .constraints import constraint_findings, sentinel_findings
from .evaluator import Evaluator
from .state import RunState
from .stricter import stricter_findings


def take_snapshot(evaluator: Evaluator) -> Snapshot:
    state, table, entries = evaluator.state, evaluator.table, evaluator.entries()
    ensemble, fault = None, None
    try:
        ensemble = _blend(evaluator, entries)
    except DSAgentError as error:
        fault = str(error)
    profile = evaluator.kept("profile", table, lambda: profile_table(table.X))
    return Snapshot(
        source=evaluator.source,
        words=state.request["words"],
        options=evaluator.options,
        cores=evaluator.slots,
        table=table,
        profile=profile,
        findings=(
            *_findings(evaluator, entries),
            *sentinel_findings(profile, table),
            *_prices(evaluator, ensemble),
        ),
        plans=dict(state.plans),
        entries=entries,
        trunk=state.trunk,
        blend=ensemble,
        events=tuple(state.events),
        notes=tuple(state.notes),
        ensemble_fault=fault,
        kernel_texts=_kernel_texts(evaluator),
    )


def _kernel_texts(evaluator: Evaluator) -> tuple[str, ...]:
    used = (kernel_names(plan, evaluator.namespace) for plan in evaluator.state.plans.values())
    values = (value for names in used for value in names.values())
    return tuple(str(value) for value in values if isinstance(value, str | os.PathLike))


def _findings(evaluator: Evaluator, entries: Sequence[Entry]) -> tuple[Finding, ...]:
    source, table = evaluator.source, evaluator.table
    remarks = [Finding(**values) for values in evaluator.state.understanding.get("remarks", ())]
    of_table = evaluator.kept(
        "findings", table, lambda: findings_for(source.frame, table.task, source)
    )
    notes = [note for entry in entries if entry.result for note in entry.result.notes]
    of_plans = [Finding("contract", None, note) for note in notes]
    return tuple(dict.fromkeys([*remarks, *of_table, *stricter_findings(evaluator), *of_plans]))


def _prices(evaluator: Evaluator, ensemble: Blend | None) -> list[Finding]:
    speed = ensemble and ensemble.speed
    words = [speed_in_words(evaluator.table, speed)] if speed else []
    return [*constraint_findings(evaluator), *(Finding("latency", None, text) for text in words)]


def _blend(evaluator: Evaluator, entries: Sequence[Entry]) -> Blend | None:
    table, text = evaluator.table, evaluator.state.ensemble_text
    if text is None:
        return None
    spec = parse_ensemble(text)
    scored = {e.path: e.result for e in entries if e.score is not None and e.result}
    if any(path not in scored for path in spec.paths):
        return None
    members = [scored[path] for path in spec.paths]
    pool = [e.result for e in entries if e.result and e.status == "current"] or members
    basis = table, spec, [(result.key, result.path) for result in (*members, *pool)]
    tries = tries_behind(evaluator.state, spec.paths, pool)

    def make() -> Blend:
        return with_speed(table, blend(table, spec, members, pool, tries), members, pool)

    return evaluator.kept("blend", (*basis, tries.count), make)


def tries_behind(state: RunState, paths: Sequence[PlanPath], pool: Sequence[Result]) -> Tries:
    """Say how much trying may have gone into these paths. `pool` comes best first."""

    def is_submitted(path: PlanPath) -> bool:
        return any(state.plans[name].source in state.submitted for name in path.names)

    if not any(map(is_submitted, paths)):
        return Tries()
    rivals = (result for result in pool if not is_submitted(result.path))
    return Tries(len(state.submitted), next(rivals, None))
