"""Reading and writing the notebook's cells: through the extension, else through payloads."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..commands.cells.context import LiveCell
from .messages import ASK_FOR_CELLS, SURVEY_KEY, Survey, Update


@dataclass(frozen=True)
class Request:
    """The execution that is under way."""

    code: str = ""
    cell_id: str | None = None
    cells: tuple[LiveCell, ...] | None = None  # None without the extension
    was_surveyed: bool = False  # the running cell is one of ours
    follows: bool = False  # the extension sends the cells when they change, and when it is asked

    def current_body(self, queued: str) -> str | None:
        """Run All queues each cell's text up front. Since then, a search may have rewritten the
        cell or deleted it, which gives None."""
        if not (self.was_surveyed and queued.strip()):
            return queued
        return next((cell.body for cell in self.cells or () if cell.id == self.cell_id), None)

    @property
    def takes_several_payloads(self) -> bool:
        """VS Code inserts a cell for each payload. Jupyter's front ends take the first alone."""
        return (self.cell_id or "").startswith("vscode-notebook-cell:")


class Bridge:
    def __init__(self, shell: Any) -> None:
        self.shell = shell
        self._client: str | None = None
        self._unconfirmed: list[Update] = []

    @property
    def has_kernel(self) -> bool:
        return getattr(self.shell, "kernel", None) is not None

    def request(self) -> Request:
        if not self.has_kernel:
            return Request()
        message = self.shell.kernel.get_parent()
        metadata, content = message.get("metadata") or {}, message.get("content") or {}
        code, cell_id = content.get("code", ""), metadata.get("cellId")
        if SURVEY_KEY not in metadata:
            return Request(code, cell_id)
        survey = Survey.read(metadata[SURVEY_KEY])
        cells = self._caught_up(survey, message["header"]["session"])
        was_surveyed = code.lstrip().startswith("%%") and cell_id in [c.id for c in survey.cells]
        return Request(code, cell_id, cells, was_surveyed, survey.follows)

    def _caught_up(self, survey: Survey, client: str) -> tuple[LiveCell, ...]:
        """Run All surveys the notebook before its first cell runs, so add what we wrote since."""
        ids = [update.id for update in self._unconfirmed]
        if client != self._client:
            self._client, self._unconfirmed = client, []
        elif survey.seen in ids:
            del self._unconfirmed[: ids.index(survey.seen) + 1]
        cells = survey.cells
        for update in self._unconfirmed:
            cells = update.applied_to(cells)
        return cells

    def send(self, update: Update) -> None:
        """Ask the extension to write cells. This works from a widget's callback too."""
        self._unconfirmed.append(update)
        self._publish(update.message())

    def ask_for_cells(self) -> None:
        self._publish(ASK_FOR_CELLS)

    def _publish(self, message: dict[str, Any]) -> None:
        # An update to a display that does not exist shows nothing and is never saved.
        nowhere = {"display_id": uuid.uuid4().hex}
        self.shell.display_pub.publish({}, message, transient=nowhere, update=True)

    def send_payloads(self, sources: Sequence[str], *, replace: bool = False) -> None:
        if not self.has_kernel:  # IPython in a terminal
            self.shell.set_next_input("\n\n".join(sources))
            return
        # Each lands directly below the running cell, so the last must go first.
        for place, source in reversed(list(enumerate(sources))):
            payload = {"source": "set_next_input", "text": source, "replace": replace and not place}
            self.shell.payload_manager.write_payload(payload, single=False)
