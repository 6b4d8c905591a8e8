"""The front ends without cells: a terminal, and a script that reads JSON."""

import logging
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...outputs.markup.panel import Panel
from ...outputs.standings.progress import terminal_progress
from ...record.events import Listener
from ..context import Context
from ..table import TERMINAL
from .document import Document

if TYPE_CHECKING:
    from ...api import Run


class Terminal(Context):
    place = TERMINAL

    def __init__(self) -> None:
        self.namespace = {}
        self.document = Document()

    @cached_property
    def run(self) -> "Run":
        from ...api import load

        return load(Path(self.run_name), trust=self.trust)

    @property
    def has_run(self) -> bool:
        return bool(self.run_name)

    def show(self, text: str, *, html: str | None = None, markdown: str | None = None) -> None:
        # A column's name may hold characters that the terminal's encoding lacks.
        encoding = sys.stdout.encoding or "utf-8"
        print(text.rstrip().encode(encoding, "replace").decode(encoding), flush=True)

    def answer(self, **fields: Any) -> None:
        self.document.fields |= fields

    def progress(self, style: str = "live") -> AbstractContextManager[Listener]:
        return terminal_progress(style)


class Script(Terminal):
    """Keeps what a terminal would show in its `document`."""

    def show(self, text: str, *, html: str | None = None, markdown: str | None = None) -> None:
        self.document.texts.append(text.rstrip())

    def present(self, panel: Panel) -> None:
        self.document.warnings += panel.warnings
        self.document.tables += panel.tables
        super().present(panel)

    @contextmanager
    def keeping_notices(self) -> Iterator[None]:
        """A notice that no command shows is logged, where a script would miss it."""
        logger, handler = logging.getLogger("jupyter_dsagent"), _Keeper(self.document.warnings)
        logger.addHandler(handler)
        try:
            yield
        finally:
            logger.removeHandler(handler)


class _Keeper(logging.Handler):
    def __init__(self, kept: list[str]) -> None:
        super().__init__(logging.WARNING)
        self._kept = kept

    def emit(self, record: logging.LogRecord) -> None:
        self._kept.append(record.getMessage())
