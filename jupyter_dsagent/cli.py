"""The `dsagent` command."""

import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from .commands.context import Context
from .commands.dispatch import dispatch
from .commands.table import TERMINAL
from .outputs.standings.progress import terminal_progress
from .record.events import Listener
from .runtime.errors import DSAgentError

if TYPE_CHECKING:
    from .api import Run

MISTAKE, INTERRUPTED = 2, 130


class Terminal(Context):
    place = TERMINAL

    def __init__(self) -> None:
        self.namespace = {}

    @cached_property
    def run(self) -> "Run":
        from .api import load

        return load(Path(self.run_name), trust=self.trust)

    @property
    def has_run(self) -> bool:
        return bool(self.run_name)

    def show(self, text: str, *, html: str | None = None, markdown: str | None = None) -> None:
        # A column's name may hold characters that the terminal's encoding lacks.
        encoding = sys.stdout.encoding or "utf-8"
        print(text.rstrip().encode(encoding, "replace").decode(encoding), flush=True)

    def progress(self, style: str = "live") -> AbstractContextManager[Listener]:
        return terminal_progress(style)


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    if words == ["--version"]:
        print(f"dsagent {version('jupyter_dsagent')}")
        return 0
    try:
        dispatch(Terminal(), words)
    except (DSAgentError, OSError) as error:
        print("dsagent:", *str(error).split(), file=sys.stderr)
        return MISTAKE
    except KeyboardInterrupt:
        print("dsagent: interrupted.", file=sys.stderr)
        return INTERRUPTED
    return 0


if __name__ == "__main__":
    sys.exit(main())
