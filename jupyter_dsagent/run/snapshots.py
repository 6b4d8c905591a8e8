"""Build a run's Snapshot, with its ensemble and findings, without measuring anything."""

import copy
import functools
import pickle
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ..ensemble.blending import blend
from ..measure.harness import Harness
from ..plans.compiling import CompiledPath
from ..plans.ensemble_cell import parse_ensemble
from ..record.blend import Blend
from ..record.result import Entry
from ..record.snapshot import Snapshot
from ..record.store import Store
from ..runtime.cells import PlanError
from ..runtime.errors import DSAgentError
from ..runtime.fitting import FittedPath
from ..runtime.model import Model
from ..tables.profile import profile_table
from ..task.checks.review import findings_for
from ..task.findings import Finding
from ..workers.executor import WorkerFailure
from .evaluator import Bench
from .stricter import stricter_findings


class View:
    """Each costly part is kept until something that it depends on changes."""

    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self._kept: dict[str, tuple[object, Any]] = {}

    def snapshot(self) -> Snapshot:
        bench, record = self._bench, self._bench.record
        entries = bench.entries()
        ensemble = self._blend(entries)
        return Snapshot(
            source=bench.source,
            words=bench.words,
            options=bench.options,
            cores=bench.slots,
            table=bench.table,
            profile=self._keep("profile", bench.table, lambda: profile_table(bench.table.X)),
            findings=self._findings(entries),
            plans=dict(record.plans),
            entries=entries,
            trunk=record.trunk,
            blend=ensemble,
            events=tuple(record.events),
            notes=tuple(record.notes),
            model=self._model_of(ensemble),
            fold_model=lambda fold: self._model_of(ensemble, fold)(),
        )

    def single(self, snapshot: Snapshot) -> Snapshot:
        """Return a snapshot whose model is the best path alone, fitted once on all rows."""
        bench, table = self._bench, snapshot.table
        assert snapshot.blend is not None
        path, results = snapshot.blend.best_single.path, snapshot.results
        spec = replace(snapshot.blend.spec, paths=(path,), weights=None, rows=None)
        alone = blend(table, spec, [result for result in results if result.path == path], results)
        # A store of its own, since the run's holds the fold models under this path's key.
        once = replace(table, split=replace(table.split, refits=True))
        harness = Harness(once, Store(None), bench.dispatcher)
        model = self._assemble(harness, [bench.compile(path)], alone, None).set_params(scheme=None)
        return replace(snapshot, blend=alone, model=lambda: model)

    def know_findings(self, findings: tuple[Finding, ...]) -> None:
        """Take the table's findings from understanding, which has just made them."""
        self._kept["findings"] = self._bench.table, findings

    def _findings(self, entries: tuple[Entry, ...]) -> tuple[Finding, ...]:
        bench = self._bench
        remarks = [Finding(**values) for values in bench.record.understanding.get("remarks", ())]
        of_table = self._keep(
            "findings",
            bench.table,
            lambda: findings_for(bench.source.frame, bench.table.task, bench.source),
        )
        notes = [note for entry in entries if entry.result for note in entry.result.notes]
        of_plans = [Finding("contract", None, note) for note in notes]
        return tuple(dict.fromkeys([*remarks, *of_table, *stricter_findings(bench), *of_plans]))

    def _blend(self, entries: tuple[Entry, ...]) -> Blend | None:
        bench, text = self._bench, self._bench.record.ensemble_cell
        if text is None:
            return None
        spec = parse_ensemble(text)
        pool = {e.path: e.result for e in entries if e.status == "current" and e.result}
        if not spec.paths or any(path not in pool for path in spec.paths):
            return None
        members = [pool[path] for path in spec.paths]
        state = bench.table, spec, [result.key for result in pool.values()]
        return self._keep(
            "blend", state, lambda: blend(bench.table, spec, members, list(pool.values()))
        )

    def _model_of(self, ensemble: Blend | None, fold: int | None = None) -> Callable[[], Model]:
        if ensemble is None:
            return _no_model
        paths = [self._bench.compile(member.path) for member in ensemble.used]
        weights = [member.weight for member in ensemble.used]
        cells = [(path.key, path.cells) for path in paths]
        state = cells, weights, ensemble.decision, ensemble.spec.rows
        assemble = functools.partial(self._assemble, self._bench.harness, paths, ensemble, fold)
        if fold is not None:
            return assemble
        kept = functools.partial(self._keep, "model", (self._bench.table, state), assemble)
        # The user may fit their model again, or set its parameters.
        return lambda: copy.copy(kept())

    def _assemble(
        self, harness: Harness, paths: list[CompiledPath], ensemble: Blend, fold: int | None
    ) -> Model:
        table = self._bench.table
        try:
            with self._bench.working():
                fits = harness.fits(paths, fold, ensemble.spec.rows)
        except (PlanError, WorkerFailure) as error:
            raise DSAgentError(f"The ensemble could not be fitted. {error}") from None
        # Equal bytes give one object, which lets the model run a shared step once.
        load = functools.cache(pickle.loads)
        members = [
            [
                [FittedPath(tuple(map(load, parts[:-1])), load(parts[-1])) for parts in folds]
                for folds in targets
            ]
            for targets in fits
        ]
        model = Model(
            [path.cells for path in paths],
            [member.weight for member in ensemble.used],
            table.problem,
            replace(table.scheme, final_rows=ensemble.spec.rows),
            ensemble.decision,
            table.schema.columns,
            table.task.weight,
        )
        return model._adopt(members, table.schema, table.problem)

    def _keep(self, name: str, state: object, make: Callable[[], Any]) -> Any:
        if name not in self._kept or self._kept[name][0] != state:
            self._kept[name] = state, make()
        return self._kept[name][1]


def _no_model() -> Model:
    raise DSAgentError("The ensemble is not up to date with the cells. Run the ensemble cell.")
