"""The commands' context in a running IPython shell."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING, Any

from IPython.display import display

from ..commands.cells.context import CellContext
from ..commands.context import Executed
from ..outputs.cells.blocks import Block, Head, join_sections
from ..outputs.cells.lines import as_in_cells
from ..outputs.markup.panel import Panel
from ..outputs.standings.progress import terminal_progress
from ..record.events import Event, Listener
from ..run.reconcile import Cells
from ..runtime.errors import DSAgentError
from ..settings import Options
from .bridge import Bridge, Request
from .execution import execute
from .messages import Update
from .progress import notebook_progress, passing_line, waiting_line

if TYPE_CHECKING:
    from .picker import Picker


class Notebook(CellContext):
    def __init__(self, shell: Any, defaults: Callable[[], dict[str, Any]]) -> None:
        super().__init__()
        self.namespace = shell.user_ns
        self._shell, self._defaults = shell, defaults
        self._bridge = Bridge(shell)
        self._request = Request()
        self._count = 0  # the shell's execution count at the last request
        self._pickers: dict[str, Picker] = {}
        self._waiting: list[Callable[[], None]] = []

    @contextmanager
    def serving(self) -> Iterator[Request]:
        """Read the notebook for one magic, and afterwards bring the run's picker up to date."""
        self._read_request()
        try:
            yield self._request
        except DSAgentError:
            self._refresh_picker()
            raise
        self._refresh_picker()

    def follow(self) -> None:
        """Serve the extension's word that cells have changed. No run changes by it."""
        self._read_request()
        for picker in self._pickers.values():
            picker.refresh()
        while self._waiting:
            self._waiting.pop(0)()

    def options(self, **typed: Any) -> Options:
        return super().options(**{**self._defaults(), **typed})

    def show(self, text: str, *, html: str | None = None, markdown: str | None = None) -> None:
        bundle = {"text/plain": text.rstrip(), "text/html": html, "text/markdown": markdown}
        display({kind: value for kind, value in bundle.items() if value is not None}, raw=True)

    def progress(self, style: str = "live") -> AbstractContextManager[Listener]:
        if style == "off":
            return nullcontext(lambda event: None)
        if not self._bridge.has_kernel:
            return terminal_progress(style)
        return notebook_progress(style, self.cell_id if self.has_extension else None)

    @contextmanager
    def measuring(self) -> Iterator[list[Event]]:
        events: list[Event] = []
        run = self.run_as_left
        is_shown = self._bridge.has_kernel and run.options.progress != "off"
        waiting = waiting_line() if is_shown else nullcontext(lambda event: None)
        with waiting as show, run.listening(show), run.listening(events.append):
            yield events

    def waiting(self, text: str) -> AbstractContextManager[None]:
        return passing_line(text) if self._bridge.has_kernel else nullcontext()

    def execute(self, source: str, step: Callable[[], object]) -> Executed:
        return execute(self._shell, source, step)

    def write(self, blocks: Sequence[Block], *, prune: bool = False, above: bool = False) -> None:
        if not blocks:
            return
        self._note_cells(blocks)
        if self.live_cells is None:
            self._bridge.send_payloads(self._as_payloads(blocks))
            return
        update = Update(
            blocks,
            anchor=self.cell_id,
            above=f"{self.head('pick').pattern}|{self.head('ensemble').pattern}" if above else None,
            prune=self.head("plan").pattern if prune else None,
            origin=self.run_as_left.state.request["key"] if self.has_run else None,
        )
        self._bridge.send(update)
        self.live_cells = update.applied_to(self.live_cells)

    def replace_cell(self, blocks: Sequence[Block]) -> None:
        if self.has_extension:
            self.write(blocks, above=True)
            return
        self._note_cells(blocks)
        # As with %load, the line gives way to what it asked for, unless the cell holds more.
        is_alone = len(self.running_code.strip().splitlines()) == 1
        self._bridge.send_payloads(self._as_payloads(blocks), replace=is_alone)

    def show_picker(self) -> None:
        from .picker import Picker

        if fault := self.look():
            self.present(Panel().line(as_in_cells(fault), "warning"))
        if old := self._pickers.pop(self.run_name, None):
            old.close()
        picker = Picker(self, self._with_current_cells)
        picker.open(with_controls=self._bridge.has_kernel)
        self._pickers[self.run_name] = picker

    def _read_request(self) -> None:
        request = self._request = self._bridge.request()
        self.run_name, self.running_code = "", request.code
        count = self._shell.execution_count
        if count != self._count:  # else a second magic in one cell
            self.is_rerun = (request.cell_id, count) == (self.cell_id, self._count + 1)
        self.cell_id, self.live_cells, self._count = request.cell_id, request.cells, count

    def _with_current_cells(self, action: Callable[[], None]) -> None:
        """A widget's message carries no cells, so the extension has to be asked for them."""
        if self._request.follows:
            self._waiting.append(action)
            self._bridge.ask_for_cells()
        else:
            action()

    def _note_cells(self, blocks: Sequence[Block]) -> None:
        """From now on, the lack of one of these cells means that it was deleted."""
        heads = [Head.of(block.source) for block in blocks if block.source and block.type == "code"]
        if self.has_run and (names := [head.subject for head in heads if head.kind == "plan"]):
            self.run_as_left.follow(Cells(plans=dict.fromkeys(names, ())))
            self.run_as_left.state.save()

    def _refresh_picker(self) -> None:
        if picker := self._pickers.get(self.run_name):
            picker.refresh()

    def _as_payloads(self, blocks: Sequence[Block]) -> list[str]:
        sources = [block.source for block in blocks if block.source and block.type == "code"]
        if len(sources) < 2 or self._request.takes_several_payloads:
            return sources
        if not sources[0].startswith("%"):
            return ["\n\n".join(sources)]
        # A picker or a `next` in the same cell would run again with every edit.
        return [join_sections((s for s in sources if s.startswith("%%")), self.run_name)]
