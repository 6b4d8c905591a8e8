"""Live progress in a cell's output, with a button that stops the search."""

import html
import time
from collections.abc import Iterator
from contextlib import contextmanager

from IPython.display import DisplayHandle, display

from ..outputs.markup.panel import Panel, inline, wrap
from ..outputs.standings.progress import activity, share_done, standing
from ..record.events import Event, Listener, Notice, Progress, Reflected, Started
from ..settings import STAGES
from .messages import PROGRESS_KEY

REDRAW_SECONDS = 0.4
NOTHING = {"text/plain": ""}
STYLE = """<style>
.dsagent .stages { display: flex; gap: 18px; max-width: 54em; margin-top: 8px; }
.dsagent .stages .now { font-weight: 600; color: var(--jp-brand-color1, #1976d2); }
.dsagent .stages .standing { margin-left: auto; font-variant-numeric: tabular-nums; }
.dsagent .track { max-width: 54em; height: 6px; margin: 4px 0; border-radius: 3px;
  background: #8883; overflow: hidden; }
.dsagent .track div { height: 100%; background: var(--jp-brand-color1, #1976d2); }
</style>"""
# A widget's click would wait for the cell to end. This is the front end's own command.
STOP_BUTTON = (
    '<button class="jp-mod-styled jp-mod-reject" '
    'style="font-size: 13px; letter-spacing: 0; cursor: pointer" '
    'data-commandlinker-command="notebook:interrupt-kernel">Stop and keep the results</button>'
)
STOP_HINT = '<p class="quiet">Interrupt the kernel to stop. What has finished is kept.</p>'


class ProgressPanel:
    """Two outputs, so that redrawing the first never swallows a click on the second.

    Both start and end empty, so a saved notebook holds no trace of them. With the extension they
    name their cell, so that a page that was reloaded can go on showing them.
    """

    def __init__(self, style: str, cell_id: str | None) -> None:
        self._style = style
        self._stop = STOP_BUTTON if cell_id else STOP_HINT
        self._marked = {PROGRESS_KEY: cell_id} if cell_id else {}
        self._lines: list[str] = []
        self._progress: Progress | None = None
        self._outputs: list[DisplayHandle] = []
        self._drawn_at = 0.0

    def listen(self, event: Event) -> None:
        if isinstance(event, Started):
            self._lines.append(f"<p>{inline(event.summary)}</p>")
        elif isinstance(event, Notice):
            tone = "quiet" if event.is_routine else "warning"
            self._lines.append(f'<p class="{tone}">{inline(event.text)}</p>')
        elif isinstance(event, Reflected) and self._style != "plain":
            self._lines.append(f'<p class="quiet">{event.stage}: {inline(event.text)}</p>')
        elif isinstance(event, Progress):
            self._progress = event
            if time.monotonic() - self._drawn_at < REDRAW_SECONDS:
                return
        else:
            return
        self._draw()

    def open(self) -> None:
        self._outputs = [display(NOTHING, raw=True, display_id=True) for _ in range(2)]
        self._draw()

    def close(self) -> None:
        # A collaborator's JupyterLab moves an updated output to the end, and would miss the first.
        for output in reversed(self._outputs):
            output.update(NOTHING, raw=True)

    def _draw(self) -> None:
        status, stop = self._outputs
        if not self._drawn_at:
            stop.update({"text/html": wrap(self._stop)}, raw=True, metadata=self._marked)
        self._drawn_at = time.monotonic()
        markup = STYLE + "".join(self._lines) + self._bar()
        text = standing(self._progress) if self._progress else "Starting"
        bundle = {"text/html": wrap(markup, "dsagent-progress"), "text/plain": text}
        status.update(bundle, raw=True, metadata=self._marked)

    def _bar(self) -> str:
        event = self._progress
        if event is None:
            return '<p class="quiet">Reading the table</p>'
        stages = "".join(
            f'<span class="{"now" if stage == event.stage else "quiet"}">{stage}</span>'
            for stage in (*STAGES, "ensemble")
        )
        return (
            f'<div class="stages">{stages}'
            f'<span class="standing">{html.escape(standing(event))}</span></div>'
            f'<div class="track"><div style="width: {share_done(event):.1%}"></div></div>'
            f'<p class="quiet">{html.escape(activity(event, self._style))}</p>'
        )


@contextmanager
def notebook_progress(style: str, cell_id: str | None) -> Iterator[Listener]:
    panel = ProgressPanel(style, cell_id)
    panel.open()
    try:
        yield panel.listen
    finally:
        panel.close()


@contextmanager
def passing_line(text: str) -> Iterator[None]:
    """Show a line until the block ends."""
    output, line = display({}, raw=True, display_id=True), Panel().line(text, "quiet")
    output.update({"text/html": line.html, "text/plain": line.text}, raw=True)
    try:
        yield
    finally:
        output.update({}, raw=True)


@contextmanager
def waiting_line() -> Iterator[Listener]:
    """Say what a slow cell is measuring. A quick one reports no progress, and shows nothing."""
    outputs: list[DisplayHandle] = []

    def listen(event: Event) -> None:
        if not isinstance(event, Progress):
            return
        if not outputs:
            # With no data at all, an output that depends on the clock is not compared by nbval.
            outputs.append(display({}, raw=True, display_id=True))
        line = Panel().line(f"{activity(event, 'live')} · {event.elapsed:.0f} s", "quiet")
        outputs[0].update({"text/html": line.html}, raw=True)

    try:
        yield listen
    finally:
        for output in outputs:
            output.update({}, raw=True)
