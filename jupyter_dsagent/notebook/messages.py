"""What the kernel and the JupyterLab extension say to each other.

labextension/src/messages.ts describes each field.
"""

import re
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from ..commands.cells.context import LiveCell
from ..outputs.cells.blocks import KEY, VERSION, Block, body_of
from ..runtime.errors import DSAgentError

SURVEY_KEY = "dsagent_live"
PROGRESS_KEY = "dsagent_progress"
ASK_FOR_CELLS = {"dsagent_ask": True}


@dataclass(frozen=True)
class Survey:
    cells: tuple[LiveCell, ...]
    seen: str | None
    follows: bool = False

    @classmethod
    def read(cls, message: Mapping[str, Any]) -> "Survey":
        if message.get("v") != VERSION:
            raise DSAgentError(
                f"The JupyterLab extension speaks version {message.get('v')} and this kernel's "
                f"jupyter_dsagent speaks version {VERSION}. Install the same release for the "
                "server and the kernel, restart the kernel and reload the page."
            )
        if message.get("stamps", 0) > VERSION:
            raise DSAgentError(
                f"This notebook's cells were written in format {message['stamps']} by a newer "
                f"jupyter_dsagent; this one reads format {VERSION}. Upgrade jupyter_dsagent."
            )
        cells = (
            LiveCell(c["id"], c["source"], c["edited"], c["origin"], c.get("author"))
            for c in message["cells"]
        )
        return cls(tuple(cells), message["seen"], message.get("follows", False))


@dataclass(frozen=True)
class Update:
    cells: Sequence[Block]
    anchor: str | None = None
    above: str | None = None
    prune: str | None = None
    origin: str | None = None
    id: str = field(default_factory=lambda: uuid.uuid4().hex)

    def message(self) -> dict[str, Any]:
        update = asdict(self)
        for cell in update["cells"]:
            if cell["author"] is None:
                del cell["author"]
        return {KEY: {"v": VERSION, **update}}

    def applied_to(self, cells: Sequence[LiveCell]) -> tuple[LiveCell, ...]:
        """Foresee what the extension makes of these cells, order aside."""
        result, kept = list(cells), set()
        for block in self.cells:
            if block.find is None or block.type != "code":
                continue
            found = (i for i, cell in enumerate(result) if re.search(block.find, cell.source))
            index = next(found, len(result))
            kept.add(index)
            if block.source is None:
                continue
            if index == len(result):
                result.append(LiveCell("", block.source, False, self.origin, block.author))
            else:
                cell = _rewritten(result[index], block.source, block)
                result[index] = replace(cell, origin=self.origin or cell.origin)
        return tuple(
            cell
            for index, cell in enumerate(result)
            if index in kept
            or cell.edited
            or not (self.prune and re.search(self.prune, cell.source))
        )


def _rewritten(cell: LiveCell, source: str, block: Block) -> LiveCell:
    if block.force:
        first_line = cell.source.lstrip().partition("\n")[0]
        return replace(cell, source=f"{first_line}\n{body_of(source)}", edited=True)
    if not cell.edited or cell.source == block.replaces:
        return replace(cell, source=source, author=block.author)
    return cell
