"""The picker: tick paths, watch the ensemble's score, and write the choice into its cell."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import ipywidgets as widgets
from IPython.display import display

from ..commands.cells.context import CellContext
from ..ensemble.blending import preview, settings_from
from ..outputs.cells.blocks import Head
from ..outputs.cells.layout import plan_block
from ..outputs.markup.panel import Panel
from ..outputs.standings.ranking import ROWS_SHOWN, Abbreviation, ranking_panel
from ..plans.ensemble_cell import EnsembleSpec, ensemble_to_cell, parse_ensemble
from ..plans.plan import PlanPath, stage_of
from ..record.result import Entry
from ..record.snapshot import Snapshot
from ..runtime.errors import DSAgentError
from ..settings import STAGES
from .bridge import Bridge
from .messages import Update
from .picker_rows import footer, header, row

TOP = range(1, ROWS_SHOWN + 1)
FINISHES = {"Greedy weights": "greedy", "Equal vote": "equal", "Best single": "best"}


class Picker:
    """Two outputs: a plain ranking, which a saved notebook keeps, and controls that cover it."""

    _snapshot: Snapshot
    _spec: EnsembleSpec

    def __init__(self, run: str, bridge: Bridge | None) -> None:
        self._run, self._bridge = run, bridge
        self._entries: list[Entry] = []
        self._rows: dict[PlanPath, widgets.HBox] = {}
        self._state: object = None
        self._text: str | None = None
        self._ranking: Any = None
        self._is_drawing = False
        self._header, self._footer, self._verdict, self._kept = (widgets.HTML() for _ in range(4))
        self._list = widgets.VBox()
        self._all = widgets.ToggleButton(description="Show all")
        self._top = widgets.Dropdown(
            options={"–": 0} | {str(k): k for k in TOP}, description="Tick the top"
        )
        self._finish = widgets.ToggleButtons(options=FINISHES)
        label = "Write to the ensemble cell" if bridge else "Show the ensemble's lines"
        self._write = widgets.Button(description=label, button_style="primary")
        self._all.observe(lambda change: self._draw_rows(), "value")
        self._top.observe(self._tick_top, "value")
        self._finish.observe(self._choose, "value")
        self._write.on_click(self._deliver)
        controls = widgets.HBox([self._top, self._finish, self._all, self._write])
        parts = [self._header, self._list, self._footer, controls.add_class("dsagent-controls")]
        self._box = _Box([*parts, self._verdict, self._kept]).add_class("dsagent-picker")

    def open(self, desk: CellContext, *, with_controls: bool) -> None:
        self.refresh(desk)
        self._ranking = display(self._plain_ranking(), raw=True, display_id=True)
        if with_controls:
            display(self._box)

    def refresh(self, desk: CellContext) -> None:
        """Follow the run, so that no stale score stays on screen."""
        self._snapshot = snapshot = desk.session.snapshot()
        deleted, text = desk.deleted(), desk.ensemble_text()
        self._entries = [e for e in snapshot.entries if deleted.isdisjoint(e.path.names)]
        state = text, dict(snapshot.plans), [(e.path, e.status, e.score) for e in self._entries]
        if state == self._state:
            return
        if self._state is None or text != self._text:
            self._spec = settings_from(snapshot.table, snapshot.options)
            with suppress(DSAgentError):  # the ensemble cell reports its own mistakes
                self._spec = parse_ensemble(text or "")
        self._state, self._text = state, text
        self._close_rows()
        self._draw_rows()
        if self._ranking and self._bridge:
            self._ranking.update(self._plain_ranking(), raw=True)

    def close(self) -> None:
        self._close_rows()
        _close(self._box)

    def _plain_ranking(self) -> dict[str, str]:
        panel = ranking_panel(self._snapshot, self._entries)
        return {"text/plain": panel.text, "text/html": panel.html}

    def _draw_rows(self) -> None:
        ranked = enumerate(self._entries, 1)
        shown = [
            (rank, entry)
            for rank, entry in ranked
            if self._all.value or rank <= ROWS_SHOWN or entry.path in self._spec.paths
        ]
        short = Abbreviation(entry.path for entry in self._entries[:ROWS_SHOWN])
        for rank, entry in shown:
            if entry.path not in self._rows:
                self._rows[entry.path] = self._row(rank, entry, short)
        self._list.children = [self._rows[entry.path] for _, entry in shown]
        self._header.value = header(self._snapshot, self._entries)
        self._footer.value = footer(short)
        self._all.description = f"Show all {len(self._entries)}"
        self._all.layout.display = "none" if len(self._entries) <= ROWS_SHOWN else None
        self._draw_choice()

    def _row(self, rank: int, entry: Entry, short: Abbreviation) -> widgets.HBox:
        is_usable = entry.status != "failed" or entry.path in self._spec.paths
        tick = widgets.Checkbox(indent=False, disabled=not is_usable, tooltip=str(entry.path))
        tick.observe(self._choose, "value")
        text = widgets.HTML(row(self._snapshot, rank, entry, short))
        return widgets.HBox([tick, widgets.Label(), text]).add_class("dsagent-row")

    def _choose(self, change: object) -> None:
        if self._is_drawing:
            return
        ticked = [path for path, line in self._rows.items() if line.children[0].value]
        # A path that was typed and never measured has no row, and must not be lost.
        kept = [path for path in self._spec.paths if path in ticked or path not in self._rows]
        self._set([*kept, *(path for path in ticked if path not in kept)])
        self._draw_choice()

    def _tick_top(self, change: Any) -> None:
        if change.new and not self._is_drawing:
            self._set(self._best(change.new))
            self._draw_rows()

    def _best(self, count: int) -> list[PlanPath]:
        return [entry.path for entry in self._entries if entry.score is not None][:count]

    def _set(self, paths: Sequence[PlanPath]) -> None:
        finish = self._finish.value or "greedy"
        self._spec = replace(self._spec, paths=tuple(paths), weights=None, finish=finish)

    def _draw_choice(self) -> None:
        verdict, weights = self._preview()
        with self._drawing():
            self._finish.value = None if self._spec.weights else self._spec.finish
            count = len(self._spec.paths)
            is_top = count in TOP and set(self._spec.paths) == set(self._best(count))
            self._top.value = count if is_top else 0
            for path, line in self._rows.items():
                tick, weight, _ = line.children
                tick.value = path in self._spec.paths
                weight.value = f"{weights[path]:.0%}" if path in weights else ""
        self._verdict.value, self._kept.value = verdict.html, ""
        self._write.disabled = not self._spec.paths

    def _preview(self) -> tuple[Panel, dict[PlanPath, float]]:
        snapshot, spec = self._snapshot, self._spec
        results = {result.path: result for result in snapshot.results}
        if not spec.paths:
            return Panel().line("Tick the paths that should make up the model."), {}
        if stale := [path for path in spec.paths if path not in results]:
            text = (
                f"{len(stale)} of the chosen paths must be measured. The ensemble cell does that."
            )
            return Panel().line(text), {}
        try:
            outcome = preview(snapshot.table, spec, [results[path] for path in spec.paths])
        except DSAgentError as error:
            return Panel().line(str(error), "warning"), {}
        metric = snapshot.table.metric
        text = f"This choice: {metric.name} {metric.format(outcome.score)}"
        text += f", cost {outcome.cost:,.0f} per 1,000 rows" if outcome.cost is not None else ""
        return Panel().line(text, "lead"), dict(zip(spec.paths, outcome.weights, strict=True))

    def _deliver(self, button: object) -> None:
        cell = Head("ensemble", run=self._run).block(ensemble_to_cell(self._spec), force=True)
        if self._bridge is None:
            self._kept.value = (
                Panel().line("Put this in a cell and run it:").code(str(cell.source)).html
            )
            return
        names = dict.fromkeys(name for path in self._spec.paths for name in path.names)
        known = [name for name in names if name in self._snapshot.plans]
        known.sort(key=lambda name: STAGES.index(stage_of(name)))
        plans = [plan_block(self._snapshot.plans[name], self._run) for name in known]
        picker = Head("pick", run=self._run)
        self._bridge.send(Update(plans, above=f"{picker.pattern}|{cell.find}"))
        self._bridge.send(Update([replace(picker.block(), source=None), cell]))
        self._kept.value = Panel().line("Written. Run the ensemble cell to fit it.", "quiet").html

    @contextmanager
    def _drawing(self) -> Iterator[None]:
        self._is_drawing = True
        try:
            yield
        finally:
            self._is_drawing = False

    def _close_rows(self) -> None:
        self._list.children = ()
        while self._rows:
            _close(self._rows.popitem()[1])


class _Box(widgets.VBox):
    def __repr__(self) -> str:
        return "To tick paths, run this cell in a notebook."


def _close(widget: widgets.Widget) -> None:
    """ipywidgets keeps every widget alive until it is closed, with its layout and its style."""
    for part in getattr(widget, "children", ()):
        _close(part)
    for part in (getattr(widget, "layout", None), getattr(widget, "style", None), widget):
        if part is not None:
            part.close()
