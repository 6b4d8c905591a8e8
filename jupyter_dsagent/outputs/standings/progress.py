"""The words of live progress, and its bar for a terminal."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from ...record.events import Event, Listener, Progress

PLAIN_STAGES = {
    "preprocess": "Cleaning the table",
    "features": "Looking for useful new columns",
    "model": "Comparing kinds of model",
    "tune": "Fine-tuning the best models",
    "ensemble": "Combining the best models",
}


def activity(event: Progress, style: str) -> str:
    """Say what is going on now, in the plain or the technical voice."""
    if style == "plain":
        return PLAIN_STAGES.get(event.stage, "Working")
    return f"Measuring {', '.join(event.measuring)}" if event.measuring else "Planning"


def standing(event: Progress) -> str:
    best = f"best so far {event.best}" if event.best else "no score yet"
    return f"{best} · {event.left:.0f} s left" if event.left >= 0.5 else best


def share_done(event: Progress) -> float:
    total = event.elapsed + max(event.left, 0)
    return event.elapsed / total if total else 1.0


@contextmanager
def terminal_progress(style: str = "live") -> Iterator[Listener]:
    """Draw a bar on standard error, if that is a terminal, and remove it at the end."""
    if style == "off" or not sys.stderr.isatty():
        yield lambda event: None
        return
    from rich import console, progress, table

    def words(template: str, width: int | None = None) -> progress.TextColumn:
        column = table.Column(no_wrap=True, width=width)
        return progress.TextColumn(template, markup=False, table_column=column)

    with progress.Progress(
        words("{task.fields[stage]}", 10),
        progress.BarColumn(bar_width=20),
        words("{task.description}"),
        console=console.Console(stderr=True, force_jupyter=False),
        transient=True,
    ) as bar:
        row = bar.add_task("Reading the table", total=1, stage="")

        def listen(event: Event) -> None:
            if isinstance(event, Progress):
                text = f"{standing(event)}. {activity(event, style)}"
                bar.update(row, completed=share_done(event), description=text, stage=event.stage)

        yield listen
