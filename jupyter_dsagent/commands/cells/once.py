"""A line that edits cells acts once, or Run All would undo what the user has chosen since.

The line's own cell keeps a comment that says so, since the notebook is the record.
"""

import re

from ...outputs.cells.blocks import Block, exactly
from ...outputs.markup.panel import Panel
from .context import CellContext

MARK = "# Done once: {}. To repeat it, delete this comment."
ANY_MARK = re.compile("^" + ".+".join(map(re.escape, MARK.split("{}"))) + "$\n?", re.MULTILINE)


def has_acted(context: CellContext, deed: str) -> bool:
    """Say whether the running cell has done this before, and tell the user if so."""
    if MARK.format(deed) not in context.running_code:
        return False
    text = f"This cell has done `{deed}` before. To repeat it, delete the cell's comment on that."
    context.present(Panel().line(text, "quiet"))
    return True


def mark_acted(context: CellContext, deed: str) -> None:
    if not context.has_extension:
        return
    # The command may have rewritten its own cell.
    own = (cell.source for cell in context.live_cells or () if cell.id == context.cell_id)
    source = next(own, context.running_code)
    context.running_code = f"{source.rstrip()}\n{MARK.format(deed)}"
    context.write([Block(context.running_code, exactly(source), replaces=source)])


def is_replayed(context: CellContext, deed: str) -> bool:
    """Without the extension no comment can be left, so the journal notes which cell acted.

    That cell's first run in a later kernel may be a Run All, and a second is meant.
    """
    if context.has_extension or context.cell_id is None:
        return False
    state, note = context.run_as_left.state, {"kind": "deed", "deed": deed, "cell": context.cell_id}
    is_first = note not in context.deeds
    context.deeds.append(note)
    if note not in state.notes:
        state.put_note(note)
    elif is_first:
        text = f"This cell has done `{deed}` before. To repeat it, run the cell once more."
        context.present(Panel().line(text, "quiet"))
        return True
    return False


def without_marks(text: str) -> str:
    return ANY_MARK.sub("", text)
