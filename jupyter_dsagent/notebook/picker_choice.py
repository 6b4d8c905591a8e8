"""What the picker offers and what is ticked, kept true to cells that have not been run."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ..ensemble.blending import preview, settings_from
from ..outputs.markup.panel import Panel
from ..plans.ensemble_cell import EnsembleSpec, ensemble_to_cell, parse_ensemble, rewritten
from ..plans.plan import PlanPath
from ..record.result import Entry
from ..record.snapshot import Snapshot
from ..run.reconcile import Cells, changed_plans, deleted_plans
from ..runtime.errors import DSAgentError
from ..task.cell import task_from_cell

if TYPE_CHECKING:
    from ..api import Run


class Choice:
    snapshot: Snapshot

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self._text: str | None = None
        self._typed = self._ticked = EnsembleSpec(())
        self._deleted: set[str] = set()
        self._basis: object = None

    def follow(self, run: "Run", cells: Cells, namespace: Mapping[str, Any]) -> bool:
        """Take in the run and its cells, and say whether anything on show has changed."""
        state, self.snapshot = run.state, run.snapshot()
        self._deleted = deleted_plans(cells, state) | (state.deleted.keys() - cells.plans.keys())
        changed = set(state.plans) if _task_differs(run, cells, namespace) else set()
        changed |= changed_plans(cells, state)
        entries = [
            entry
            if changed.isdisjoint(entry.path.names)
            else Entry(entry.path, "edited", entry.author)
            for entry in self.snapshot.entries
            if self._deleted.isdisjoint(entry.path.names)
        ]
        self.entries = sorted(entries, key=lambda entry: entry.score is None)
        self._read(cells.ensemble or state.ensemble_cell)
        rows = [(entry.path, entry.status, entry.score) for entry in self.entries]
        before, self._basis = self._basis, (self._text, dict(state.plans), rows)
        return before != self._basis

    @property
    def spec(self) -> EnsembleSpec:
        """The ticked paths, with the cell's own settings. A deleted plan's paths cannot count."""
        ticked = self._ticked
        kept = [self._deleted.isdisjoint(path.names) for path in ticked.paths]
        paths = tuple(path for path, keep in zip(ticked.paths, kept, strict=True) if keep)
        weights = ticked.weights if all(kept) else None
        return replace(self._typed, paths=paths, weights=weights, finish=ticked.finish)

    @property
    def cell(self) -> str:
        return rewritten(self._text, self.spec) if self._text else ensemble_to_cell(self.spec)

    def tick(self, paths: Sequence[PlanPath], finish: str | None) -> None:
        self._ticked = EnsembleSpec(tuple(paths), finish=finish or "greedy")

    def best(self, count: int) -> list[PlanPath]:
        return [entry.path for entry in self.entries if entry.status == "current"][:count]

    def preview(self) -> tuple[Panel, dict[PlanPath, float]]:
        panel, spec, table = Panel(), self.spec, self.snapshot.table
        named = {name for path in self._typed.paths for name in path.names}
        if gone := sorted(named & self._deleted):
            text = f"The ensemble cell names {', '.join(gone)}, whose cell is gone."
            panel.line(f"{text} Writing a choice takes those lines out.", "warning")
        results = {e.path: e.result for e in self.entries if e.score is not None and e.result}
        if not spec.paths:
            return panel.line("Tick the paths that should make up the model."), {}
        if stale := [path for path in spec.paths if path not in results]:
            text = f"{len(stale)} of the chosen paths must be measured."
            return panel.line(f"{text} The ensemble cell does that."), {}
        try:
            outcome = preview(table, spec, [results[path] for path in spec.paths])
        except DSAgentError as error:
            return panel.line(str(error), "warning"), {}
        text = f"This choice: {table.metric.name} {table.metric.format(outcome.score)}"
        text += f", cost {outcome.cost:,.0f} per 1,000 rows" if outcome.cost is not None else ""
        panel.line(text, "lead")
        if min(outcome.weights) < 0:
            panel.line("A negative weight takes away errors that the other paths share.", "quiet")
        return panel, dict(zip(spec.paths, outcome.weights, strict=True))

    def _read(self, text: str | None) -> None:
        """Ticks give way to the cell only when its own choice of paths has changed."""
        before, self._text = self._typed, text
        if self._basis is None:
            self._typed = settings_from(self.snapshot.table, self.snapshot.options)
        with suppress(DSAgentError):  # the ensemble cell reports its own mistakes
            self._typed = parse_ensemble(text or "")
        if _choice_in(self._typed) != _choice_in(before):
            self._ticked = _choice_in(self._typed)


def _choice_in(spec: EnsembleSpec) -> EnsembleSpec:
    return EnsembleSpec(spec.paths, spec.weights, spec.finish)


def _task_differs(run: "Run", cells: Cells, namespace: Mapping[str, Any]) -> bool:
    if cells.task is None or cells.task.strip() == run.state.task_cell.strip():
        return False
    try:
        return task_from_cell(cells.task, namespace) != run.task
    except DSAgentError:  # half typed, so no score is known to hold for it
        return True
