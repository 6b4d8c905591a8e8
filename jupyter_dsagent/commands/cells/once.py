"""A line that edits cells acts once, or Run All would undo what the user has chosen since.

The line's own cell keeps a comment that says so, since the notebook is the record.
"""

import re

from ...outputs.cells.blocks import Block, exactly
from ...outputs.markup.panel import Panel
from ...settings import Options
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


def has_searched(context: CellContext, deed: str, options: Options) -> bool:
    """Like `has_acted`, for a search, which the work folder notes where no comment can be left.

    Run All never runs one cell twice in a row, so whoever does that means it.
    """
    if context.has_extension:
        return has_acted(context, deed)
    if context.cell_id is None or context.is_rerun or options.workdir is None:
        return False
    from ...record.folder import WorkFolder
    from ...run.state import RunState

    # Opening the run tells of any trouble with the folder.
    folder = WorkFolder(options.workdir, trust=options.trust, warn=lambda message: None)
    if not any(_note(context, deed) in state.notes for state in RunState.restore_all(folder)):
        return False
    text = f"This cell has done `{deed}` before. To repeat it, run the cell once more."
    context.present(Panel().line(text, "quiet"))
    return True


def mark_searched(context: CellContext, deed: str) -> None:
    if context.has_extension:
        mark_acted(context, deed)
    elif context.cell_id is not None:
        context.run_as_left.state.put_note(_note(context, deed))


def _note(context: CellContext, deed: str) -> dict[str, str | None]:
    return {"kind": "deed", "deed": deed, "cell": context.cell_id}


def without_marks(text: str) -> str:
    return ANY_MARK.sub("", text)
