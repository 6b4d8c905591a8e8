"""The picker: tick paths, watch the ensemble's score, and write the choice into its cell."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import ipywidgets as widgets
from IPython.display import display

from ..commands.cells.context import CellContext
from ..ensemble.stacking import can_stack
from ..outputs.markup.panel import Panel
from ..outputs.standings.ranking import ROWS_SHOWN, Abbreviation, ranking_panel
from ..plans.plan import PlanPath
from ..record.result import Entry
from .picker_choice import Choice
from .picker_rows import footer, header, row

TOP = range(1, ROWS_SHOWN + 1)
FINISHES = {"Greedy weights": "greedy", "Equal vote": "equal", "Best single": "best"}
WITH_STACK = {"Stacked": "stack", **FINISHES}


class Picker:
    """Two outputs: a plain ranking, which a saved notebook keeps, and controls that cover it.

    `with_current_cells` calls a function once the context knows the cells as they are now.
    """

    def __init__(
        self, context: CellContext, with_current_cells: Callable[[Callable[[], None]], None]
    ) -> None:
        self._context, self._run = context, context.run_name
        self._can_write = context.has_extension
        self._choice = Choice()
        self._rows: dict[PlanPath, widgets.HBox] = {}
        self._ranking: Any = None
        self._is_drawing = False
        self._header, self._footer, self._verdict, self._kept = (widgets.HTML() for _ in range(4))
        self._list = widgets.VBox()
        self._all = widgets.ToggleButton(description="Show all")
        self._top = widgets.Dropdown(
            options={"–": 0} | {str(k): k for k in TOP}, description="Tick the top"
        )
        self._finish = widgets.ToggleButtons(options=FINISHES)
        label = "Write to the ensemble cell" if self._can_write else "Show the ensemble's lines"
        self._write = widgets.Button(description=label, button_style="primary")
        self._all.observe(lambda change: self._draw_rows(), "value")
        self._top.observe(self._tick_top, "value")
        self._finish.observe(self._choose, "value")
        self._write.on_click(lambda button: with_current_cells(self._deliver))
        controls = widgets.HBox([self._top, self._finish, self._all, self._write])
        parts = [self._header, self._list, self._footer, controls.add_class("dsagent-controls")]
        self._box = _Box([*parts, self._verdict, self._kept]).add_class("dsagent-picker")

    def open(self, *, with_controls: bool) -> None:
        self.refresh()
        if with_controls:
            display(self._box)
        # Last, because a collaborator's JupyterLab moves an output that is updated to the end.
        self._ranking = display(self._plain_ranking(), raw=True, display_id=True)

    def refresh(self) -> None:
        """Follow the run and its cells, so that no stale score stays on screen."""
        context = self._context
        context.run_name = self._run
        cells = context.read_cells()
        for written_to in context.cells("ensemble")[:1]:
            cells = replace(cells, ensemble=written_to.body.strip() or None)
        if not self._choice.follow(context.run_as_left, cells, context.namespace):
            return
        self._close_rows()
        self._draw_rows()
        if self._ranking and self._can_write:
            self._ranking.update(self._plain_ranking(), raw=True)

    def close(self) -> None:
        self._close_rows()
        _close(self._box)

    def _plain_ranking(self) -> dict[str, str]:
        panel = ranking_panel(self._choice.snapshot, self._choice.entries)
        return {"text/plain": panel.text, "text/html": panel.html}

    def _draw_rows(self) -> None:
        snapshot, entries = self._choice.snapshot, self._choice.entries
        ticked = self._choice.spec.paths
        shown = [
            (rank, entry)
            for rank, entry in enumerate(entries, 1)
            if self._all.value or rank <= ROWS_SHOWN or entry.path in ticked
        ]
        short = Abbreviation(snapshot, entries[:ROWS_SHOWN])
        for rank, entry in shown:
            if entry.path not in self._rows:
                self._rows[entry.path] = self._row(rank, entry, short)
        self._list.children = [self._rows[entry.path] for _, entry in shown]
        self._header.value = header(snapshot, entries)
        self._footer.value = footer(short)
        self._all.description = f"Show all {len(entries)}"
        self._all.layout.display = "none" if len(entries) <= ROWS_SHOWN else None
        self._draw_choice()

    def _row(self, rank: int, entry: Entry, short: Abbreviation) -> widgets.HBox:
        is_usable = entry.status != "failed" or entry.path in self._choice.spec.paths
        tick = widgets.Checkbox(indent=False, disabled=not is_usable)
        tick.tooltip = str(entry.path)  # ipywidgets 7 has none, and warns of it as an argument
        tick.observe(self._choose, "value")
        text = widgets.HTML(row(self._choice.snapshot, rank, entry, short))
        return widgets.HBox([tick, widgets.Label(), text]).add_class("dsagent-row")

    def _choose(self, change: object) -> None:
        if self._is_drawing:
            return
        ticked = [path for path, line in self._rows.items() if line.children[0].value]
        # A path that was typed and never measured has no row, and must not be lost.
        kept = [p for p in self._choice.spec.paths if p in ticked or p not in self._rows]
        self._choice.tick([*kept, *(p for p in ticked if p not in kept)], self._finish.value)
        self._kept.value = ""
        self._draw_choice()

    def _tick_top(self, change: Any) -> None:
        if change.new and not self._is_drawing:
            self._choice.tick(self._choice.best(change.new), self._finish.value)
            self._kept.value = ""
            self._draw_rows()

    def _draw_choice(self) -> None:
        spec, (verdict, weights) = self._choice.spec, self._choice.preview()
        with self._drawing():
            stacks = spec.finish == "stack" or can_stack(self._choice.snapshot.table)
            self._finish.options = WITH_STACK if stacks else FINISHES
            self._finish.value = None if spec.weights else spec.finish
            count = len(spec.paths)
            is_top = count in TOP and set(spec.paths) == set(self._choice.best(count))
            self._top.value = count if is_top else 0
            for path, line in self._rows.items():
                tick, weight, _ = line.children
                tick.value = path in spec.paths
                weight.value = f"{weights[path]:.0%}" if path in weights else ""
        self._verdict.value = verdict.html
        self._write.disabled = not spec.paths

    def _deliver(self) -> None:
        context = self._context
        self.refresh()
        if not self._choice.spec.paths:
            return  # its plans were deleted a moment ago, as the picker now says
        text = self._choice.cell
        cell = context.head("ensemble").block(text, force=True)
        if not self._can_write:
            panel = Panel().line("Put this in a cell and run it:").code(str(cell.source))
            self._kept.value = panel.html
            return
        names = dict.fromkeys(name for path in self._choice.spec.paths for name in path.names)
        context.insert_plans([n for n in names if n in context.run_as_left.plans], reveal=False)
        context.write([replace(context.head("pick").block(), source=None), cell])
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
